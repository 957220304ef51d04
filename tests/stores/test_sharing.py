"""Caches that share a store. Each has its own connections and indexes, as a process would."""

import multiprocessing
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from multicache import Matching
from multicache.engine import flights
from multicache.stores import base
from multicache.stores.sqlite import writes
from tests.fakes import Clock, Words
from tests.stores.servers import eventually

pytestmark = pytest.mark.parametrize("location", ["file", "redis", "cluster"], indirect=True)
fork = multiprocessing.get_context("fork")

QUESTION = "how do I reset my password"
REWORDED = "How do I reset my password?"
GREY = "how do I change my password"


def in_child(work):
    child = fork.Process(target=work)
    child.start()
    return child


def succeeded(child):
    child.join(60)
    return child.exitcode == 0


def test_a_write_is_a_hit_for_the_others_at_once(new_cache):
    writer, reader = new_cache(), new_cache()
    assert not reader.get(REWORDED).hit
    writer.put(QUESTION, "first")
    assert reader.get(REWORDED).value == "first"
    writer.curate([(QUESTION, "vetted")])
    assert [reader.get(query).value for query in (QUESTION, REWORDED)] == ["vetted"] * 2


def test_nobody_serves_what_another_has_invalidated(new_cache):
    one, other = new_cache(), new_cache()
    one.put(QUESTION, "old", tags=["t"])
    assert other.get(QUESTION).hit and other.get(REWORDED).hit
    assert one.invalidate(tag="t") == 1
    assert not other.get(QUESTION).hit and not other.get(REWORDED).hit


def test_a_model_call_does_not_revive_what_another_invalidated_meanwhile(new_cache):
    one, other = new_cache(), new_cache()

    def model(tag):
        return lambda _: f"computed across {other.invalidate(tag=tag)} removals"

    one.get_or_compute(QUESTION, model("t"), tags=["t"])
    assert not other.get(QUESTION).hit
    one.get_or_compute(QUESTION, model("unrelated"), tags=["t"])
    assert other.get(QUESTION).hit


def test_verdicts_and_promotions_are_shared(new_cache):
    asked = []

    def judge(case):
        asked.append(case.query)
        return case.query == GREY

    text = Matching(Words(), threshold=0.95, grey_floor=0.5, judge=judge, guard=False)
    one, other = new_cache(text=text), new_cache(text=text)
    one.curate([(QUESTION, "vetted")])
    for cache in (one, other):
        for query in (GREY, "how do I reset my router"):
            cache.get(query)
            cache.drain()
    assert asked == [GREY, "how do I reset my router"]
    assert other.get(GREY).curated


def test_one_that_fell_behind_the_log_starts_again(new_cache, monkeypatch):
    for module in (base, writes):
        monkeypatch.setattr(module, "CHANGES_KEPT", 10)
    writer, reader = new_cache(), new_cache()
    writer.put("an old question", "old", tags=["t"])
    assert reader.get("An old question?").hit
    writer.invalidate(tag="t")
    writer.curate([(QUESTION, "new"), *((f"filler {n}", n) for n in range(400))])
    assert reader.get(REWORDED).value == "new"
    assert not reader.get("An old question?").hit


def test_identical_misses_in_four_processes_call_the_model_once(new_cache):
    cache, calls, together = new_cache(), fork.Value("i", 0), fork.Barrier(4)

    def model(_):
        with calls.get_lock():
            calls.value += 1
        together.wait(60)
        return "computed"

    def ask():
        original = cache._runtime.flights.claim

        def claim(flight):
            """The model returns only once the other three have been refused the lease."""
            claimed = original(flight)
            if not claimed:
                cache._runtime.flights.claim = original
                together.wait(60)
            return claimed

        cache._runtime.flights.claim = claim
        assert cache.get_or_compute(QUESTION, model).value == "computed"

    assert all(map(succeeded, [in_child(ask) for _ in range(4)]))
    assert calls.value == 1


def test_a_lease_lapses_when_its_holder_is_killed(new_cache, monkeypatch):
    monkeypatch.setattr(flights, "LEASE_SECONDS", 0.5)
    cache, computing = new_cache(), fork.Event()

    def hang(_):
        computing.set()
        threading.Event().wait()

    holder = in_child(lambda: cache.get_or_compute(QUESTION, hang))
    assert computing.wait(60)
    holder.kill()
    holder.join()
    assert cache.get_or_compute(QUESTION, lambda _: "second try").value == "second try"
    assert cache.get(QUESTION).hit


def test_workers_forked_from_a_busy_parent_share_its_store(new_cache):
    cache, stop = new_cache(), threading.Event()
    cache.curate([(QUESTION, "vetted")])

    def keep_busy():
        while not stop.is_set():
            cache.put("busy work", "x")
            assert cache.get(REWORDED).hit

    def worker(number):
        assert cache.get(REWORDED).value == "vetted"
        cache.put(f"worker {number}", number)

    with ThreadPoolExecutor(2) as pool:
        busy = [pool.submit(keep_busy) for _ in range(2)]
        children = [in_child(lambda n=n: worker(n)) for n in range(4)]
        stop.set()
    assert all(map(succeeded, children))
    assert [thread.exception() for thread in busy] == [None, None]
    assert [cache.get(f"Worker {n}!").value for n in range(4)] == [0, 1, 2, 3]


def test_limits_span_scopes_are_remembered_and_shrink_on_request(new_cache):
    with new_cache(capacity=20) as first:
        first.curate([(QUESTION, "vetted")])
        for number in range(30):
            first.put("question", number, scope=str(number))
    with new_cache() as second:
        second.put("question", 30, scope="30")
        assert second.stats().entries == 20
    with new_cache(capacity=3) as small:
        assert [entry.value for entry in small.entries()] == ["vetted", 28, 29, 30]
        assert not small.get("Question?", scope="27").hit
    assert new_cache(max_bytes=1500).stats().entries == 1


def test_expired_answers_leave_the_store_unasked(new_cache, monkeypatch):
    monkeypatch.setattr("multicache.engine.runtime._TICKS_PER_SWEEP", 1)
    clock = Clock()
    cache = new_cache(clock=clock)
    cache.put(QUESTION, "brief", ttl=5)
    cache.put("lasting", "lasting", ttl=None)
    clock.now += 5
    eventually(lambda: cache.stats().entries == 1)
    assert [entry.value for entry in cache.entries()] == ["lasting"]


def test_another_encoder_re_embeds_while_old_workers_go_on(new_cache, capsys):
    old = new_cache()
    old.curate([(QUESTION, "vetted")])
    old.put("what are your hours", "nine to five", scope="shop")
    encoder = Words("newer", width=128)
    new = new_cache(text=Matching(encoder, guard=False))
    assert {QUESTION, "what are your hours"} <= set(encoder.encoded)
    assert "Re-embedding" in capsys.readouterr().err

    old.put("where is the shop", "from old", scope="shop")
    new.put("who owns this place", "from new", scope="shop")
    for cache in (old, new):
        assert cache.get(REWORDED).value == "vetted"
        asked = ["What are your hours?", "Where is the shop?", "Who owns this place?", "Unrelated"]
        served = [cache.get(query, scope="shop").value for query in asked]
        assert served == ["nine to five", "from old", "from new", None]
