"""`multicache serve` as a process."""

import signal
import subprocess
import sys
import threading

import pytest
from click.testing import CliRunner

from multicache import Cache
from multicache.cli import main
from tests.integrations.harness import ASKED, HTTP, REWORDED, spawned, system, until, user
from tests.integrations.upstream import Upstream


def chat(url, *messages):
    # A new connection each time, so that any worker may take it.
    body = {"model": "m", "messages": messages}
    return HTTP.post(f"{url}/v1/chat/completions", json=body, headers={"connection": "close"})


@pytest.fixture
def judge():
    with Upstream() as server:
        yield server
        server.shutdown()


@pytest.mark.parametrize("workers", [1, 2])
def test_it_serves_a_faq_and_stops_gracefully(upstream, judge, tmp_path, workers):
    faq, store, log, temporary = (tmp_path / name for name in ("faq.csv", "c.db", "log", "tmp"))
    faq.write_text(f"question,answer\n{ASKED},Open Settings.\n")
    temporary.mkdir()
    options = ["--upstream", upstream.url, "--store", store, "--workers", workers, "--ttl", 500]
    options += ["--faq", faq, "--system-prompt", "Be brief.", "--scope", "tenant=acme"]
    options += ["--judge-model", "judge", "--judge-url", judge.url]
    env = {"MULTICACHE_ADMIN_TOKEN": "secret", "TMPDIR": str(temporary)}
    with spawned("multicache", "serve", *options, log=log, env=env) as (process, url):
        until(lambda: log.read_text().count("startup complete") == workers)
        assert "http://127.0.0.1:" in log.read_text()
        chat(url, user("Hello"))
        for _ in range(10):
            assert chat(url, user("Hello")).headers["x-multicache-status"] == "hit"
        assert "Open Settings." in chat(url, system("Be brief."), user(REWORDED)).text
        assert 'cause="exact",status="hit"} 10.0' in HTTP.get(f"{url}/metrics").text
        assert HTTP.get(f"{url}/admin/stats", headers={"authorization": "Bearer secret"}).is_success

        chat(url, user("I forgot my password, what now?"))
        until(lambda: judge.calls)

        gate = threading.Event()
        upstream.then(gate=gate, text="To the end")
        body = {"model": "m", "input": "Who wrote Hamlet?", "stream": True}
        with HTTP.stream("POST", f"{url}/v1/responses", json=body) as stream:
            process.send_signal(signal.SIGTERM)
            until(lambda: "Waiting for connections" in log.read_text())
            gate.set()
            assert b"response.completed" in stream.read()
        assert process.wait(60) == 0
    assert "Traceback" not in log.read_text()
    assert not list(temporary.glob("multicache-*"))
    with Cache(store) as cache:
        assert "To the end" in [entry.value for entry in cache.entries()]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--upstream", "nowhere"], "must be a URL"),
        (["--workers", "2"], "--store"),
        (["--faq", "missing.csv"], "missing.csv"),
        (["--any-system-prompt"], "--faq"),
        (["--encoder", "unheard-of"], "unheard-of"),
    ],
)
def test_a_wrong_option_stops_the_start(upstream, options, message):
    result = CliRunner().invoke(main, ["serve", "--upstream", upstream.url, *options])
    assert result.exit_code in (1, 2)
    assert message in result.output


@pytest.mark.parametrize(
    ("module", "absent"),
    [
        ("proxy", ["openai", "langchain_core", "pydantic", "fastapi", "cv2"]),
        ("langchain", ["openai", "starlette", "prometheus_client", "cv2"]),
        ("openai", ["langchain_core", "starlette", "prometheus_client", "cv2"]),
    ],
)
def test_each_front_end_needs_only_its_own_extra(module, absent):
    hide = f"import sys; sys.modules.update(dict.fromkeys({absent}))"
    code = f"{hide}; import multicache.integrations.{module}, multicache.cli.serve"
    subprocess.run([sys.executable, "-c", code], check=True)
