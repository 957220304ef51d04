import csv
import json
from html.parser import HTMLParser
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

import pytest
from click.testing import CliRunner

from multicache.cli import main

MARKUP = "<script>alert(1)</script> Where is my parcel?"
ROWS = [
    ("How do I reset my password?", "password"),
    ("What are your opening hours?", "hours"),
    ("how do I reset my password", "password"),
    (MARKUP, "<img src=x>"),
    (MARKUP, "refund"),
]


@pytest.fixture
def trace(tmp_path):
    with (tmp_path / "trace.csv").open("w", newline="") as file:
        csv.writer(file).writerows([("asked", "kind"), *ROWS])
    return tmp_path / "trace.csv"


class RejectingJudge(BaseHTTPRequestHandler):
    def do_POST(self):
        self.rfile.read(int(self.headers["Content-Length"]))
        self.send_response(200 if self.path.startswith("/v1/") else 401)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps({"choices": [{"message": {"content": "no"}}]}).encode())

    def log_message(self, *_):
        pass


@pytest.fixture
def judge_host():
    with ThreadingHTTPServer(("127.0.0.1", 0), RejectingJudge) as server:
        Thread(target=server.serve_forever, args=(0.01,)).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def replay(trace, *options):
    arguments = ["replay", trace, "--prompt-column", "asked", "--threshold", "0.9", *options]
    return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)


def test_each_policy_is_counted_and_priced(trace):
    prices = ["--model-price", "2", "--judge-price", "0.25"]
    facts = json.loads(replay(trace, "--label-column", "kind", "--json", *prices).stdout)
    policies = {each["policy"]: each for each in facts["policies"]}
    exact, fixed, krites = (
        policies[name] for name in ("Exact match", "Fixed threshold", "Krites as published")
    )
    assert (exact["requests"], exact["hits"], exact["error"]["estimate"]) == (4, 1, 0.25)
    assert (fixed["hits"], fixed["curated"], fixed["net_saving"]) == (2, 1, 4)
    assert krites["net_saving"] == 4 - 0.25 * krites["judge_calls"] < 4
    assert "Learned rule" in policies


def test_the_page_shows_wrong_hits_as_text(trace, tmp_path):
    result = replay(trace, "--label-column", "kind", "--report", tmp_path / "page.html")
    assert "Recommended" in result.stdout
    tags, texts = [], []
    parser = HTMLParser()
    parser.handle_starttag = lambda tag, attributes: tags.append(tag)
    parser.handle_data = texts.append
    parser.feed((tmp_path / "page.html").read_text(encoding="utf-8"))
    assert {MARKUP, "<img src=x>", "Hits against errors", "Curated share over time"} <= set(texts)
    assert not {"script", "img"} & set(tags)


def test_without_labels_or_a_judge_it_claims_no_error_rate(trace, tmp_path):
    result = replay(trace, "--report", tmp_path / "page.html")
    assert "wrong hits are unknown" in result.stdout
    assert "0.00%" not in result.stdout + (tmp_path / "page.html").read_text(encoding="utf-8")


def test_without_labels_the_judge_grades_all_but_repeats(trace, judge_host):
    result = replay(trace, "--judge-model", "m", "--judge-url", f"{judge_host}/v1", "--json")
    policies = {each["policy"]: each for each in json.loads(result.stdout)["policies"]}
    assert policies["Exact match"]["error"]["estimate"] == 0
    assert policies["Fixed threshold"]["error"]["estimate"] == 1 / len(ROWS)
    refused = replay(trace, "--judge-model", "m", "--judge-url", judge_host)
    assert refused.exit_code == 1
    assert "401" in refused.stderr


def test_the_report_cannot_overwrite_the_trace(trace):
    before = trace.read_bytes()
    assert replay(trace, "--report", trace).exit_code == 2
    assert trace.read_bytes() == before
