"""Servers and requests for the tests. Every address is a loopback port that a test opened."""

import base64
import io
import os
import socket
import subprocess
import sys
import threading
import time
from contextlib import contextmanager
from pathlib import Path

import httpx2
import uvicorn
from PIL import Image

from tests.integrations.upstream import WAIT

ASKED = "How do I reset my password?"
# The same words, so the same vector from the fake encoder, and nothing for the guard.
REWORDED = "how do I reset my password"
TOOLS = [{"type": "function", "function": {"name": "f", "parameters": {"type": "object"}}}]

# Making a client's TLS context takes longer than most tests.
HTTP = httpx2.Client(timeout=WAIT, trust_env=False)


def user(content):
    return {"role": "user", "content": content}


def system(content):
    return {"role": "system", "content": content}


def assistant(content):
    return {"role": "assistant", "content": content}


def data_url(image, kind="PNG", **options):
    if not isinstance(image, Image.Image):
        image = Image.new("RGB", (16, 16), image)
    file = io.BytesIO()
    image.save(file, kind, **options)
    return f"data:image/{kind.lower()};base64,{base64.b64encode(file.getvalue()).decode()}"


def about(url, text=ASKED, **detail):
    return [
        {"type": "text", "text": text},
        {"type": "image_url", "image_url": {"url": url, **detail}},
    ]


def until(condition, seconds=WAIT):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.01)


@contextmanager
def running(app):
    """Serve an ASGI app from a thread, and yield its URL."""
    config = uvicorn.Config(app, host="127.0.0.1", port=0, log_config=None, access_log=False)
    server = uvicorn.Server(config)
    thread = threading.Thread(target=server.run, daemon=True)
    thread.start()
    until(lambda: server.started)
    try:
        yield f"http://127.0.0.1:{server.servers[0].sockets[0].getsockname()[1]}"
    finally:
        server.should_exit = True
        thread.join(WAIT)


@contextmanager
def spawned(program, *arguments, log, env=()):
    """Run a server's command on a free port, and yield its process and URL once it is healthy."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    url = f"http://127.0.0.1:{port}"
    command = [Path(sys.executable).with_name(program), *map(str, arguments), "--port", str(port)]
    with log.open("w") as output:
        process = subprocess.Popen(
            command, stdout=output, stderr=output, env=os.environ | dict(env)
        )

    def healthy():
        assert process.poll() is None, log.read_text()
        try:
            return "startup complete" in log.read_text() and HTTP.get(f"{url}/health").is_success
        except httpx2.TransportError:
            return False

    try:
        until(healthy, 5 * WAIT)
        yield process, url
    finally:
        process.terminate()
        process.wait(WAIT)
