"""What follows a miss in `get_or_compute`, written once for sync and async callers.

`answer` does the blocking work, and yields whatever the two kinds of caller must do differently.
"""

import inspect
import time
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import Future
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

from multicache.engine.flights import Caller, Flight, Flights, Shared
from multicache.engine.lane import Lane
from multicache.engine.lookup import find, repeat
from multicache.engine.request import Request
from multicache.engine.writing import Packed, store_computed
from multicache.errors import InputError, StoreError
from multicache.query import Answer, Result
from multicache.values import unpack_value
from multicache.workers import Workers

Step = Future[Any] | float | None
"""Wait for a future, sleep so many seconds, or (None) call the model."""
Steps = Generator[Step, Any, Result]

_FIRST_POLL, _LONGEST_POLL = 0.005, 0.1


class Found(NamedTuple):
    """A finished lookup. It has no route if the store was down before it could name its encoder."""

    result: Result
    route: tuple[Lane, Request] | None


def keep(found: Found, computed: Any, tags: Sequence[str]) -> tuple[Result, Packed | None]:
    """Store what the model returned, unless it said not to."""
    result = replace(
        found.result, value=computed.value if isinstance(computed, Answer) else computed
    )
    if found.route is None or (isinstance(computed, Answer) and not computed.store):
        return result, None
    packed = Packed.of(computed, tags)
    return store_computed(*found.route, packed, result), packed


def answer(found: Found, tags: Sequence[str], flights: Flights, caller: Caller) -> Steps:
    while found.route:
        flight, leads = flights.join(found.route[1], caller)
        if leads:
            return (yield from _lead(found, tags, flights, flight))
        if caller.would_block(flight.leader):
            break
        outcome = yield flight.outcome
        if isinstance(outcome, Shared):
            reason = "An identical request was already calling the model."
            matched = found.route[0].modality.shown(found.route[1].subject)
            value = unpack_value(outcome.value)
            return Result(value, True, "shared", reason, outcome.id, "dynamic", False, 1.0, matched)
        if isinstance(outcome, Exception):
            raise outcome
        if not outcome:
            break
    return keep(found, (yield None), tags)[0]


def _lead(found: Found, tags: Sequence[str], flights: Flights, flight: Flight) -> Steps:
    # If the leader is cancelled or finds the answer stored, its waiters start again.
    outcome: Shared | Exception | bool = True
    try:
        assert found.route
        if stored := (yield from _await_turn(*found.route, flights, flight)):
            return stored
        result, packed = keep(found, (yield None), tags)
        outcome = Shared(packed.value, result.id) if packed else False
        return result
    except Exception as error:
        outcome = error
        raise
    finally:
        flights.land(flight, outcome)


def _await_turn(
    lane: Lane, request: Request, flights: Flights, flight: Flight
) -> Generator[Step, Any, Result | None]:
    """Wait for another process's call, and return the answer if one was stored since the miss."""
    pause = _FIRST_POLL
    try:
        while request.fence is not None:
            claimed = flights.claim(flight)
            if entry := find(lane, request, request.subject)[0]:
                return repeat(lane, request, request.subject, entry)
            if claimed:
                break
            yield pause
            pause = min(2 * pause, _LONGEST_POLL)
    except StoreError as error:
        lane.ledger.report(error)
    return None


def _advance(steps: Steps, reply: Any, error: Exception | None) -> Step | Result:
    try:
        return steps.throw(error) if error else steps.send(reply)
    except StopIteration as finished:
        result: Result = finished.value
        return result


def run(steps: Steps, compute: Callable[[], Any]) -> Result:
    reply: Any = None
    error: Exception | None = None
    try:
        while not isinstance(step := _advance(steps, reply, error), Result):
            if isinstance(step, Future):
                reply = step.result()
            elif step:
                time.sleep(step)
            else:
                try:
                    reply = compute()
                    if inspect.iscoroutine(reply):
                        reply.close()
                        raise InputError("compute is async: use `await cache.aget_or_compute`.")
                except Exception as raised:
                    error = raised
        return step
    finally:
        steps.close()


async def arun(steps: Steps, compute: Callable[[], Any], workers: Workers) -> Result:
    import asyncio

    reply: Any = None
    error: Exception | None = None
    while True:
        advancing = workers.submit(partial(_advance, steps, reply, error))
        try:
            step = await asyncio.shield(asyncio.wrap_future(advancing))
            if isinstance(step, Result):
                return step
            if isinstance(step, Future):
                reply = await asyncio.wrap_future(step)
            elif step:
                await asyncio.sleep(step)
            else:
                try:
                    reply = compute()
                    reply = await reply if inspect.isawaitable(reply) else reply
                except Exception as raised:
                    error = raised
        except BaseException:
            # A generator cannot be closed while a worker is still in it.
            advancing.add_done_callback(lambda _: workers.submit(steps.close))
            raise
