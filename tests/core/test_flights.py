import asyncio
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from multicache import Answer, InputError
from multicache.engine.flights import Flights


@pytest.fixture
def joined(monkeypatch):
    """Released once for each request that has joined a flight."""
    arrivals, join = threading.Semaphore(0), Flights.join

    def counted(*arguments):
        flight = join(*arguments)
        arrivals.release()
        return flight

    monkeypatch.setattr(Flights, "join", counted)
    return lambda count: all(arrivals.acquire(timeout=60) for _ in range(count))


def race(cache, joined, outcome, callers=6):
    calls = []

    def model(query):
        calls.append(query)
        if len(calls) == 1:
            assert joined(callers)
        return outcome()

    with ThreadPoolExecutor(callers) as pool:
        return [pool.submit(cache.get_or_compute, "same", model) for _ in range(callers)], calls


def test_identical_misses_call_the_model_once(make, joined):
    futures, calls = race(make(), joined, lambda: ["answer"])
    values = [future.result().value for future in futures]
    assert (values, len(calls)) == ([["answer"]] * 6, 1)
    assert len(set(map(id, values))) == 6


def test_every_waiter_gets_the_error_and_nothing_is_stored(make, joined):
    cache = make()
    futures, calls = race(cache, joined, lambda: 1 / 0)
    assert all(isinstance(future.exception(), ZeroDivisionError) for future in futures)
    assert (len(calls), list(cache.entries())) == (1, [])


def test_an_answer_that_is_not_to_be_stored_is_not_shared(make, joined):
    futures, calls = race(make(), joined, lambda: Answer("private", store=False))
    assert ([future.result().hit for future in futures], len(calls)) == ([False] * 6, 6)


def test_a_request_after_an_invalidation_joins_no_earlier_call(make):
    cache = make()

    def stale(query):
        cache.invalidate(tag="doc")
        with ThreadPoolExecutor() as pool:
            assert pool.submit(cache.get_or_compute, query, lambda _: "fresh").result(60).value
        return "stale"

    cache.get_or_compute("same", stale, tags=["doc"])
    assert cache.get("same").value == "fresh"


def test_a_model_that_asks_the_same_question_does_not_wait_for_itself(make):
    cache = make()
    outer = cache.get_or_compute("same", lambda q: cache.get_or_compute(q, str.upper).value)
    assert outer.value == "SAME"


@pytest.mark.parametrize("cancelled", ["leader", "waiter"])
def test_cancelling_one_async_caller_spares_the_other(make, joined, cancelled):
    cache = make()

    async def scenario():
        started, finish = asyncio.Event(), asyncio.Event()

        async def model(_):
            started.set()
            await finish.wait()
            return "answer"

        tasks = {"leader": asyncio.create_task(cache.aget_or_compute("same", model))}
        await started.wait()
        tasks["waiter"] = asyncio.create_task(cache.aget_or_compute("same", model))
        assert await asyncio.to_thread(joined, 2)
        victim = tasks.pop(cancelled)
        victim.cancel()
        await asyncio.wait([victim])
        finish.set()
        return await asyncio.wait_for(*tasks.values(), 60)

    assert asyncio.run(scenario()).value == "answer"
    assert cache.get("same").hit


def test_an_async_model_in_a_sync_call_is_explained(make):
    with pytest.raises(InputError, match="aget_or_compute"):
        make().get_or_compute("query", asyncio.sleep)
