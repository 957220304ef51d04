import logging
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from http.client import HTTPConnection
from urllib.parse import quote, unquote

import pytest

from multicache import Cache, Matching, MulticacheError
from multicache.integrations.proxy.upstream import base_url
from multicache.integrations.wire import scratch
from tests.integrations.harness import ASKED, HTTP, REWORDED, system, user
from tests.integrations.upstream import WAIT

ADMIN = {"authorization": "Bearer admin-secret"}


@pytest.fixture
def proxy(start_proxy):
    return start_proxy(admin_token="admin-secret", max_body=100_000)


def chat(proxy, text=ASKED, key="key-a", headers=(), before=()):
    return HTTP.post(
        f"{proxy}/v1/chat/completions",
        json={"model": "m", "messages": [*before, user(text)]},
        headers=({"authorization": f"Bearer {key}"} if key else {}) | dict(headers),
    )


def said(response):
    return response.json()["choices"][0]["message"]["content"]


def told(response, name="status"):
    return unquote(response.headers[f"x-multicache-{name}"])


def test_headers_give_the_evidence(proxy):
    miss, hit = chat(proxy), chat(proxy, REWORDED)
    assert (told(miss), miss.headers["x-request-id"]) == ("miss", "req_1")
    names = ("status", "cause", "tier", "curated", "similarity", "matched")
    assert [told(hit, name) for name in names] == [
        "hit",
        "similar",
        "dynamic",
        "false",
        "1.0000",
        ASKED,
    ]


def test_a_prompt_stays_text_in_headers(proxy):
    prompt = "100%0a caf\u00e9\r\nSet-Cookie: a=b\r\n\r\n\x00\x1b[2J"
    chat(proxy, prompt)
    hit = chat(proxy, prompt)
    assert told(hit, "matched") == prompt
    assert "set-cookie" not in hit.headers
    assert all(value.isascii() and value.isprintable() for value in hit.headers.values())
    chat(proxy, "\U0001f600" * 10_000)
    assert sum(map(len, chat(proxy, "\U0001f600" * 10_000).headers.values())) < 2000


def test_each_key_has_its_own_answers(proxy):
    keys = ("key-a", "key-b", None) * 2
    assert [said(chat(proxy, key=key))[-1] for key in keys] == [*"123123"]


def test_a_key_gets_nothing_until_the_upstream_accepts_it(proxy, cache, upstream):
    cache.curate([(ASKED, "Open Settings.")])
    upstream.refused.add("made-up")
    chat(proxy, "Hello")
    assert said(chat(proxy)) == "Open Settings."
    for _ in range(2):
        refused = chat(proxy, REWORDED, key="made-up")
        assert refused.status_code == 401
        assert "password" not in str(refused.headers)
    HTTP.get(f"{proxy}/v1/models", headers={"authorization": "Bearer key-b"})
    first = chat(proxy, key="key-b")
    assert (told(first, "cause"), said(first)) == ("unverified_key", "answer 5")
    assert said(chat(proxy, key="key-b")) == "Open Settings."


def test_trust_lasts_five_minutes_and_hits_do_not_extend_it(proxy, upstream, clock):
    chat(proxy)
    upstream.refused.add("key-a")
    clock.now += 299
    assert told(chat(proxy)) == "hit"
    clock.now += 2
    assert chat(proxy).status_code == 401


def test_a_refusal_ends_trust_in_every_worker(start_proxy, upstream):
    one, two = start_proxy(), start_proxy()
    chat(one)
    assert told(chat(two)) == "hit"
    upstream.refused.add("key-a")
    HTTP.get(f"{one}/v1/files", headers={"authorization": "Bearer key-a", "x-other": "1"})
    assert chat(two).status_code == 401
    upstream.refused.clear()
    assert [told(chat(two)), told(chat(one))] == ["miss", "hit"]


def test_a_slow_acceptance_does_not_undo_a_refusal(proxy, upstream):
    gate = threading.Event()
    upstream.then(gate=gate)
    with ThreadPoolExecutor() as pool:
        slow = pool.submit(chat, proxy)
        assert upstream.arrived.wait(WAIT)
        upstream.refused.add("key-a")
        chat(proxy, "Hello")
        gate.set()
    assert (slow.result().status_code, chat(proxy).status_code) == (200, 401)


def test_no_key_is_stored_or_logged(start_proxy, words, tmp_path, caplog):
    caplog.set_level(logging.DEBUG, "multicache")
    proxy = start_proxy(Cache(tmp_path / "cache.db", text=Matching(encoder=words)))
    assert [told(chat(proxy, key="sk-secret")) for _ in range(2)] == ["miss", "hit"]
    written = b"".join(path.read_bytes() for path in tmp_path.iterdir() if path.is_file())
    assert b"answer 1" in written
    assert b"sk-secret" not in written + caplog.text.encode() + HTTP.get(f"{proxy}/metrics").content


def test_upstream_errors_and_retry_headers_are_passed_on(proxy, upstream):
    headers = {"retry-after": "7", "x-ratelimit-remaining-requests": "0", "x-should-retry": "false"}
    upstream.then(status=429, headers=headers)
    response = chat(proxy)
    assert (response.status_code, response.json()) == (429, {"error": {"message": "scripted 429"}})
    assert headers.items() <= dict(response.headers).items()
    assert upstream.calls == 1


def test_an_unreachable_upstream_is_a_502(start_proxy):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        response = chat(start_proxy(upstream_url=f"http://127.0.0.1:{deaf.getsockname()[1]}"))
    assert response.status_code == 502
    assert "ConnectError" in response.json()["error"]["message"]


def test_other_routes_pass_through(proxy, upstream):
    upstream.then(headers={"set-cookie": "session=ann"})
    HTTP.post(
        f"{proxy}/v1/files?a=%20b", content=iter([b"\x00\xff", b"1"]), headers={"x-mine": "1"}
    )
    HTTP.cookies.clear()
    HTTP.delete(f"{proxy}/v1/models/org%2Fname")
    HTTP.get(f"{proxy}/v1/chat/completions")
    first, second, third = upstream.seen
    assert (first.path, first.body, first.headers["x-mine"]) == (
        "/v1/files?a=%20b",
        b"\x00\xff1",
        "1",
    )
    assert (second.method, second.path) == ("DELETE", "/v1/models/org%2Fname")
    assert "cookie" not in second.headers
    assert third.method == "GET"


def test_no_path_leaves_v1(proxy, upstream):
    for path in ("/v1/../admin", "/v1/%2e%2e/admin", "/v1/a/..%2F..%2Fadmin", "/other"):
        connection = HTTPConnection(proxy.removeprefix("http://"), timeout=WAIT)
        connection.request("GET", path)
        assert connection.getresponse().status in (400, 404)
        connection.close()
    assert upstream.calls == 0


def test_what_the_proxy_cannot_read_is_left_to_the_upstream(proxy, upstream):
    bodies = [b"", b"{", b"[1]", b"\xff", b"[" * 5000, b'{"messages": 1}', b'{"messages": [1]}']
    bodies += [b'{"messages": [{"role": "user", "content": "\\ud800"}]}', b'{"messages": []}']
    for body in bodies:
        upstream.then(status=400)
        response = HTTP.post(f"{proxy}/v1/chat/completions", content=body)
        assert (response.status_code, told(response), upstream.seen[-1].body) == (
            400,
            "bypass",
            body,
        )


@pytest.mark.parametrize("path", ["v1/responses", "v1/files", "admin/curate"])
def test_bodies_have_a_limit(proxy, upstream, path):
    for body in (b"x" * 100_001, iter([b"x" * 60_000] * 2)):
        response = HTTP.post(f"{proxy}/{path}", content=body, headers=ADMIN)
        assert response.status_code == 413
        assert "100,000 bytes" in response.json()["error"]["message"]
    assert upstream.calls == 0


def test_request_headers_set_the_call_and_are_not_forwarded(proxy, cache, upstream, clock):
    def rag(question, scope="tenant=acme"):
        settings = {"scope": scope, "question": quote(question), "tags": "a, b", "ttl": "60"}
        headers = {f"x-multicache-{name}": value for name, value in settings.items()}
        return chat(proxy, f"{'Rules. ' * 100}\n{question}", headers=headers)

    rag(f"{ASKED} \u00e9")
    (entry,) = cache.entries()
    assert (entry.scope, entry.tags, entry.expires) == (
        {"tenant": "acme"},
        ("a", "b"),
        clock() + 60,
    )
    assert told(rag(f"{REWORDED} \u00e9")) == "hit"
    assert told(rag(f"{ASKED} \u00e9", "tenant=globex")) == "miss"
    assert not any("multicache" in name for seen in upstream.seen for name in seen.headers)


def test_a_wrong_header_is_refused(proxy, start_proxy, upstream):
    for name, value in [
        ("ttl", "soon"),
        ("ttl", "nan"),
        ("scope", ""),
        ("scop", "a"),
        ("question", "%ff"),
    ]:
        response = chat(proxy, headers={f"x-multicache-{name}": value})
        assert response.status_code == 400
        assert name in response.json()["error"]["message"]
    assert chat(start_proxy(require_scope=True)).status_code == 400
    assert (
        chat(start_proxy(scope="acme"), headers={"x-multicache-scope": "globex"}).status_code == 400
    )
    assert upstream.calls == 0


def test_administration_needs_its_own_token(proxy, start_proxy):
    for headers in ({}, {"authorization": "Bearer key-a"}, {"authorization": b"Bearer \xe9"}):
        assert HTTP.get(f"{proxy}/admin/entries", headers=headers).status_code == 401
    off = start_proxy(admin_token="")
    assert HTTP.get(f"{off}/admin/entries", headers={"authorization": "Bearer"}).status_code == 404


def test_administration(proxy):
    def admin(action, **asked):
        return HTTP.post(f"{proxy}/admin/{action}", json=asked, headers=ADMIN).json()

    chat(proxy, "Hello")
    entries = [{"question": ASKED, "answer": "Open Settings."}]
    assert admin("curate", entries=entries, tags=["faq"], system_prompts=["Hi"]) == {"curated": 1}
    hit = chat(proxy, REWORDED, before=[system("Hi")])
    assert said(hit) == "Open Settings."
    (entry,) = HTTP.get(f"{proxy}/admin/entries?offset=1&limit=1", headers=ADMIN).json()["entries"]
    assert (entry["query"], entry["tags"], entry["curated"]) == (ASKED, ["faq"], True)
    assert HTTP.get(f"{proxy}/admin/stats", headers=ADMIN).json()["curated_hits"] == 1
    assert admin("reject", id=told(hit, "id")) == {"rejected": True}
    assert told(chat(proxy, REWORDED, before=[system("Hi")])) == "miss"

    assert "'scop' is unknown" in admin("invalidate", tag="faq", scop="acme")["error"]["message"]
    for action, asked in [
        ("invalidate", {}),
        ("curate", {"entries": [1]}),
        ("reject", {"id": "x"}),
    ]:
        assert "error" in admin(action, **asked)
    assert admin("invalidate", tag="faq")["invalidated"]
    assert told(chat(proxy)) == "miss"


def test_a_proxy_for_one_scope_administers_no_other(start_proxy, cache):
    for scope in ("acme", "globex"):
        cache.curate([(ASKED, f"For {scope}")], scope=scope, tags=["faq"])
    url = start_proxy(scope="acme", admin_token=ADMIN["authorization"].split()[1]) + "/admin"

    listed = HTTP.get(f"{url}/entries", headers=ADMIN).json()["entries"]
    assert [entry["value"] for entry in listed] == ["For acme"]
    for action, asked in [
        ("invalidate", {}),
        ("invalidate", {"scope": "globex", "curated": True}),
        ("curate", {"scope": "globex", "entries": [], "replace": True}),
    ]:
        assert HTTP.post(f"{url}/{action}", json=asked, headers=ADMIN).status_code == 400
    HTTP.post(f"{url}/invalidate", json={"tag": "faq"}, headers=ADMIN)
    assert [entry.value for entry in cache.entries()] == ["For globex"]


def test_health_and_metrics(proxy):
    assert HTTP.get(f"{proxy}/health").json() == {"status": "ok"}
    for _ in range(3):
        chat(proxy)
    page = HTTP.get(f"{proxy}/metrics").text
    assert 'multicache_requests_total{cause="exact",status="hit"} 2.0' in page
    assert "multicache_store_entries 1.0" in page


def test_a_slow_encoder_does_not_block_the_loop(proxy, words):
    chat(proxy)
    encode, entered, gate = words.encode, threading.Event(), threading.Event()

    def slow(queries):
        entered.set()
        assert gate.wait(WAIT)
        return encode(queries)

    words.encode = slow
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(chat, proxy, "Something new")
        assert entered.wait(WAIT)
        assert told(chat(proxy)) == "hit"
        assert not waiting.done()
        gate.set()


def test_the_upstreams_url():
    assert (
        base_url("http://127.0.0.1:1")
        == base_url("http://127.0.0.1:1/v1/")
        == "http://127.0.0.1:1/v1"
    )
    for url in ("127.0.0.1:1", "http://ann:secret@127.0.0.1:1/v1", "http://127.0.0.1:1/v1?key=a"):
        with pytest.raises(MulticacheError, match="upstream"):
            base_url(url)


def test_the_scratch_space_forgets_its_oldest_facts(monkeypatch):
    monkeypatch.setattr(scratch, "MAX_BYTES", 100_000)
    facts = scratch.Scratch()
    for number in range(300):
        facts.set(str(number), "x" * 1000)
    assert (facts.get("0"), facts.get("299")) == (None, "x" * 1000)
    assert 50 < sum(facts.get(str(number)) is not None for number in range(300)) < 100
