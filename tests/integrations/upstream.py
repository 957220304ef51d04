"""A scripted OpenAI-compatible server on loopback. Each answer is new: "answer 1", "answer 2"."""

import gzip
import json
import threading
from collections import deque
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

WAIT = 120
CALL = {"id": "call_1", "type": "function", "function": {"name": "f", "arguments": '{"a": 1}'}}


@dataclass
class Step:
    """How to answer the next request."""

    text: str | None = None
    finish: str | None = "stop"
    refusal: bool = False
    tool: bool = False
    status: int = 200
    headers: dict | None = None
    raw: bytes | None = None
    gzipped: bool = False
    # For streams: "end" or "drop" after the first text, an "error" event, or "no_done".
    fault: str | None = None
    # The response waits for this: a stream after its first text, a plain one before it starts.
    gate: threading.Event | None = None


@dataclass
class Seen:
    method: str
    path: str
    headers: dict
    body: bytes

    @property
    def json(self):
        return json.loads(self.body)


class Upstream(ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.lock = threading.Lock()
        self.reset()
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()

    def reset(self):
        self.seen, self.steps, self.refused = [], deque(), set()
        self.arrived, self.hung_up = threading.Event(), threading.Event()

    def then(self, **step):
        self.steps.append(Step(**step))

    @property
    def calls(self):
        return len(self.seen)

    def handle_error(self, request, client_address):
        self.hung_up.set()


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        server = self.server
        headers = {name.lower(): value for name, value in self.headers.items()}
        seen = Seen(self.command, self.path, headers, self.body())
        with server.lock:
            server.seen.append(seen)
            number, step = server.calls, server.steps.popleft() if server.steps else Step()
        server.arrived.set()
        if headers.get("authorization", "").removeprefix("Bearer ") in server.refused:
            step = Step(status=401)
        path = self.path.partition("?")[0]
        if step.raw is not None:
            return self.plain(step, step.raw)
        if step.status != 200:
            return self.plain(step, {"error": {"message": f"scripted {step.status}"}})
        if self.command != "POST" or not path.endswith(("/chat/completions", "/responses")):
            return self.plain(step, {"object": "list", "data": [], "path": self.path})
        request = seen.json
        build = response if path.endswith("/responses") else completion
        reply, events = build(
            request, step, f"answer {number}" if step.text is None else step.text, number
        )
        return self.stream(step, events) if request.get("stream") else self.plain(step, reply)

    do_GET = do_DELETE = do_POST

    def body(self):
        if "transfer-encoding" not in self.headers:
            return self.rfile.read(int(self.headers.get("content-length", 0)))
        chunks = []
        while size := int(self.rfile.readline(), 16):
            chunks.append(self.rfile.read(size + 2)[:-2])
        self.rfile.readline()
        return b"".join(chunks)

    def start(self, step, headers):
        self.send_response(step.status)
        for name, value in (headers | {"x-request-id": "req_1"} | (step.headers or {})).items():
            self.send_header(name, value)
        self.end_headers()

    def plain(self, step, reply):
        assert step.gate is None or step.gate.wait(WAIT)
        body = reply if isinstance(reply, bytes) else json.dumps(reply).encode()
        headers = {"content-type": "application/json"}
        if step.gzipped:
            body, headers["content-encoding"] = gzip.compress(body), "gzip"
        self.start(step, headers | {"content-length": len(body)})
        self.wfile.write(body)

    def stream(self, step, events):
        self.start(step, {"content-type": "text/event-stream", "transfer-encoding": "chunked"})
        for event in events:
            if event is not PAUSE:
                self.event(event)
                continue
            assert step.gate is None or step.gate.wait(WAIT)
            if step.fault == "endless":
                while not self.server.hung_up.wait(0.01):
                    self.chunk(b": still here\n\n")
            if step.fault == "drop":
                self.close_connection = True
                return
            if step.fault == "error":
                self.event({"type": "error", "error": {"message": "scripted"}})
            if step.fault == "end":
                break
        self.chunk(b"")

    def event(self, event):
        data = event if isinstance(event, str) else json.dumps(event, ensure_ascii=False)
        line = f"data: {data}\r\n\r\n".encode()
        self.chunk(line[:9])
        self.chunk(line[9:])

    def chunk(self, data):
        self.wfile.write(b"%x\r\n%s\r\n" % (len(data), data))

    def log_message(self, *_):
        pass


PAUSE = object()


def completion(request, step, text, number):
    head = {"id": f"chatcmpl-{number}", "created": 1, "model": request["model"]}
    usage = {"prompt_tokens": 5, "completion_tokens": 2, "total_tokens": 7}
    field = "refusal" if step.refusal else "content"
    message, deltas = {field: text}, [{field: text[:3]}, {field: text[3:]}]
    finish = step.finish
    if step.tool:
        message, finish = {"content": None, "tool_calls": [CALL]}, "tool_calls"
        deltas = [
            {"tool_calls": [CALL | {"index": 0, "function": {"name": "f", "arguments": '{"a"'}}]},
            {"tool_calls": [{"index": 0, "function": {"arguments": ": 1}"}}]},
        ]
    indexes = range(request.get("n", 1))
    choice = {
        "message": {"role": "assistant", "annotations": []} | message,
        "finish_reason": finish,
    }
    reply = head | {
        "object": "chat.completion",
        "choices": [choice | {"index": index} for index in indexes],
        "usage": usage,
    }
    head |= {"object": "chat.completion.chunk"}

    def chunks(delta, finish=None):
        choice = {"delta": delta, "finish_reason": finish}
        return [head | {"choices": [choice | {"index": index}]} for index in indexes]

    events = [*chunks({"role": "assistant"} | deltas[0]), PAUSE, *chunks(deltas[1])]
    events += chunks({}, finish)
    if request.get("stream_options", {}).get("include_usage"):
        events.append(head | {"choices": [], "usage": usage})
    return reply, events if step.fault == "no_done" else [*events, "[DONE]"]


def response(request, step, text, number):
    part = {"type": "output_text", "text": text, "annotations": []}
    if step.refusal:
        part = {"type": "refusal", "refusal": text}
    item = {"id": f"msg_{number}", "type": "message", "role": "assistant", "status": "completed"}
    output = [item | {"content": [part]}]
    if step.tool:
        summary = [{"type": "summary_text", "text": "I need f."}]
        output = [
            {"id": "rs_1", "type": "reasoning", "summary": summary},
            {"id": "fc_1", "type": "function_call", "call_id": "call_1", **CALL["function"]},
        ]
    status = "completed" if step.finish == "stop" else "incomplete"
    reply = {
        "id": f"resp_{number}",
        "object": "response",
        "created_at": 1,
        "model": request["model"],
        "status": status,
        "output": output,
        "parallel_tool_calls": True,
        "tool_choice": "auto",
        "tools": [],
        "usage": {"input_tokens": 5, "output_tokens": 20, "total_tokens": 25},
    }
    place = {"output_index": 0, "content_index": 0, "item_id": item["id"]}
    delta = place | {"type": "response.output_text.delta", "logprobs": []}
    return reply, [
        {"type": "response.created", "response": reply | {"status": "in_progress", "output": []}},
        place | {"type": "response.output_item.added", "item": item | {"content": []}},
        place | {"type": "response.content_part.added", "part": part | {"text": ""}},
        delta | {"delta": text[:3]},
        PAUSE,
        delta | {"delta": text[3:]},
        {"type": f"response.{status}", "response": reply},
    ]
