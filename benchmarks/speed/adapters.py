"""The other ways in: the OpenAI wrapper, LangChain, the command line, replay and Redis."""

import shutil
import time
from pathlib import Path

from benchmarks.speed.bench import MULTICACHE, free_port
from benchmarks.speed.proxy import chat_request, upstream
from benchmarks.speed.sides import Multicache
from benchmarks.speed.table import Line, alone, growth, show
from benchmarks.speed.timing import latency
from benchmarks.speed.workload import TRACES, Workload, answer


def adapters(bench):
    with upstream() as (url, _):
        direct, wrapper, langchain = (
            bench.measure(time_way_in, "multicache", folder=bench.folder(), way=way, url=url)
            for way in ("direct", "wrapper", "langchain")
        )
    for name, run in (("OpenAI wrapper", wrapper), ("LangChain's `invoke`", langchain)):
        for kind in bench.workload.hits:
            notes = f"hits: {run[kind]['hits']:.0%}"
            work, base = f"{name}, {kind}", direct[kind]["median"]
            yield growth(work, run[kind]["median"], "called directly", base, notes=notes)


def redis(bench):
    if not shutil.which("redis-server"):
        yield Line("Redis", "not run", notes="`redis-server` is not installed")
        return
    port = free_port()
    server = ["redis-server", "--bind", "127.0.0.1", "--port", str(port), "--dir", bench.folder()]
    with bench.server(server, port):
        runs = [
            bench.measure(
                time_way_in, "multicache", folder=bench.folder(), way="direct", store=store
            )
            for store in (f"redis://127.0.0.1:{port}", None)
        ]
    for kind in runs[0]:
        ours, sqlite = (run[kind]["median"] for run in runs)
        yield growth(f"Redis on this host, {kind}", ours, "SQLite", sqlite)


def command_line(bench):
    store = ["--store", str(Path(bench.filled("multicache"), "cache.db"))]
    notes = f"{bench.sizes.entries:,} entries"
    yield alone("`multicache --help`", _time_command(bench, "--help"))
    yield alone("`multicache stats`", _time_command(bench, "stats", *store), notes=notes)
    seconds = _time_command(bench, "explain", "Where is my new card?", *store)
    yield alone("`multicache explain`", seconds, notes=notes)
    count, trace = 2 * bench.sizes.requests, str(Path(bench.data, TRACES[0]))
    seconds = _time_command(bench, "replay", trace, "--limit", str(count))
    notes = f"{show(seconds / count)} a request, for all its policies"
    yield alone(f"`multicache replay` of {count:,} requests", seconds, notes=notes)


def time_way_in(side, data, sizes, folder, way, url=None, store=None):
    hits = Workload(data, sizes).hits
    side = Multicache(folder, store=store)
    ask = _WAYS[way](side.cache, url)
    figures = {"storing": latency(side.put if way == "direct" else ask, hits["repeats"])}
    for kind, prompts in hits.items():
        before = side.cache.stats().hits
        figures[kind] = latency(ask, prompts)
        figures[kind]["hits"] = (side.cache.stats().hits - before) / len(prompts)
    side.close()
    return figures


def _direct(cache, url):
    return lambda prompt: cache.get_or_compute(prompt, answer)


def _wrapper(cache, url):
    from openai import OpenAI

    from multicache.integrations.openai import wrap

    client = wrap(OpenAI(base_url=url, api_key="benchmark"), cache)
    return lambda prompt: client.chat.completions.create(**chat_request(prompt))


def _langchain(cache, url):
    from langchain_openai import ChatOpenAI

    from multicache.integrations.langchain import LangChainCache

    return ChatOpenAI(
        model="chat", base_url=url, api_key="benchmark", cache=LangChainCache(cache)
    ).invoke


_WAYS = {"direct": _direct, "wrapper": _wrapper, "langchain": _langchain}


def _time_command(bench, *arguments):
    start = time.perf_counter()
    bench.output([MULTICACHE, *arguments])
    return time.perf_counter() - start
