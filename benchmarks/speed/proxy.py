"""Hits through `multicache serve` and through GPTCache's server, over 32 connections."""

import asyncio
import json
import statistics
import threading
import time
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from benchmarks.speed.bench import MULTICACHE, free_port
from benchmarks.speed.sides import GptCache, Multicache
from benchmarks.speed.table import Line, beside, show, yes
from benchmarks.speed.timing import CALLERS, in_tasks
from benchmarks.speed.workload import Workload, answer

_ALLOWANCE = 0.002


def proxy(bench):
    hits = bench.workload.hits
    stored = hits["repeats"]
    direct = bench.measure(time_direct, "multicache", folder=bench.folder())
    with upstream() as (url, calls):
        port, store = free_port(), str(Path(bench.folder(), "cache.db"))
        command = [MULTICACHE, "serve", "--upstream", url, "--store", store, "--port", str(port)]
        with bench.server(command, port):
            asyncio.run(_load(port, stored, {"Cache-Control": "no-cache"}))
            ours = {kind: _time_hits(port, prompts, calls) for kind, prompts in hits.items()}
        port = free_port()
        command = bench.command(
            serve_gptcache,
            True,
            folder=bench.folder(),
            data=bench.data,
            sizes=bench.sizes,
            port=port,
            url=url,
        )
        with bench.server(command, port, peer=True):
            asyncio.run(_load(port, stored[:CALLERS]))
            theirs = {kind: _time_hits(port, prompts, calls) for kind, prompts in hits.items()}
    for kind, run in ours.items():
        work = f"Proxy, {CALLERS} connections, {kind}: time per request"
        extra = run["each"] - direct[kind]
        figures = show(run["each"]), f"called directly: {show(direct[kind])}", f"{show(extra)} more"
        notes = f"median wait {show(run['median'])}; {run['misses']} misses"
        yield Line(
            work, *figures, f"at most {show(_ALLOWANCE)} more", yes(extra <= _ALLOWANCE), notes
        )
        notes = f"its median wait {show(theirs[kind]['median'])}; {theirs[kind]['misses']} misses"
        yield beside(work, run["each"], "GPTCache's server", theirs[kind]["each"], notes=notes)


def time_direct(side, data, sizes, folder):
    hits = Workload(data, sizes).hits
    cache = Multicache(folder)
    cache.fill(hits["repeats"])
    figures = {kind: asyncio.run(in_tasks(cache.aget, hits[kind]))["each"] for kind in hits}
    cache.close()
    return figures


def serve_gptcache(folder, data, sizes, port, url):
    """Its own app, started here because its command line cannot choose these weights."""
    import openai
    import uvicorn
    from gptcache_server import server

    cache = GptCache(folder, chat=True)
    cache.fill(Workload(data, sizes).hits["repeats"])
    openai.api_base, server.openai_cache = url, cache.cache
    uvicorn.run(server.app, host="127.0.0.1", port=port, access_log=False)


@contextmanager
def upstream():
    """A chat server that answers at once. Yields its URL and the list of prompts that it got."""
    calls = []

    class Chat(BaseHTTPRequestHandler):
        def do_POST(self):
            request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            prompt = request["messages"][-1]["content"]
            calls.append(prompt)
            message = {"role": "assistant", "content": answer(prompt)}
            choice = {"index": 0, "message": message, "finish_reason": "stop"}
            reply = {"id": "1", "object": "chat.completion", "created": 0, "model": "chat"}
            body = json.dumps(reply | {"choices": [choice]}).encode()
            self.send_response(200)
            self.send_header("Content-Type", "application/json")
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_):
            pass

    class Server(ThreadingHTTPServer):
        request_queue_size = 4 * CALLERS

    with Server(("127.0.0.1", 0), Chat) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/v1", calls
        finally:
            server.shutdown()


def chat_request(prompt):
    return {"model": "chat", "messages": [{"role": "user", "content": prompt}]}


def _time_hits(port, prompts, calls):
    calls.clear()
    return asyncio.run(_load(port, prompts)) | {"misses": len(calls)}


async def _load(port, prompts, headers=None):
    """Plain sockets, because an HTTP client would take more of the cores than the server."""
    headers = {
        "Host": f"127.0.0.1:{port}",
        "Authorization": "Bearer benchmark",
        "Content-Type": "application/json",
    } | (headers or {})
    head = "POST /v1/chat/completions HTTP/1.1\r\n" + "".join(
        f"{k}: {v}\r\n" for k, v in headers.items()
    )
    remaining, waits = iter(prompts), []

    async def connection():
        reader, writer = await asyncio.open_connection("127.0.0.1", port)
        for prompt in remaining:
            body = json.dumps(chat_request(prompt))
            sent = time.perf_counter()
            writer.write(f"{head}Content-Length: {len(body)}\r\n\r\n{body}".encode())
            reply = (await reader.readuntil(b"\r\n\r\n")).lower()
            if not reply.startswith(b"http/1.1 200"):
                raise RuntimeError(
                    f"The server refused a request: {reply + await reader.read(500)}"
                )
            await reader.readexactly(int(reply.split(b"content-length:")[1].split()[0]))
            waits.append(time.perf_counter() - sent)
        writer.close()

    start = time.perf_counter()
    await asyncio.gather(*(connection() for _ in range(CALLERS)))
    return {"each": (time.perf_counter() - start) / len(waits), "median": statistics.median(waits)}
