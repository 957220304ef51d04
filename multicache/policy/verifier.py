"""Running a judge so that it can never harm a request: bounded, timed and counted."""

import inspect
import logging
import time
from collections.abc import Callable, Hashable, Sequence
from concurrent.futures import Future, wait
from contextlib import suppress
from functools import partial
from threading import Event, Lock
from typing import Any

import numpy as np

from multicache.matching import Resolved
from multicache.query import Case
from multicache.stats import Counters
from multicache.workers import Workers

_JOBS_AT_ONCE = 4
# A call that timed out cannot be stopped, and keeps its thread.
_MOST_CALLS = 64
_GRACE_SECONDS, _PROMPT_SECONDS = 2, 0.01
_log = logging.getLogger("multicache")


class Verifier:
    def __init__(self, settings: Resolved, backlog: int, counters: Counters) -> None:
        self._judge: Any = settings.judge
        self._timeout = min(settings.judge_timeout, 1e6)
        self._spacing = 1 / settings.judge_rate if settings.judge_rate else 0
        self._backlog, self._counters = backlog, counters
        self._lock = Lock()
        # Jobs overlap only while a judge keeps them waiting. More would fight requests for the GIL.
        self._working = Lock()
        self._background = Workers("verifier", _JOBS_AT_ONCE)
        self._calls = Workers("judge", _MOST_CALLS)
        self._jobs: dict[Hashable, Future[Any]] = {}
        self._next_call = 0.0
        self._loop: Any = None
        self._closing = Event()
        self.takes_many = hasattr(self._judge, "judge_many")
        self.failures = 0
        """Calls in a row that gave no verdict."""

    def submit(self, name: Hashable, job: Callable[[], Any]) -> bool:
        """Queue a job, unless one of that name is under way. False if the queue is full."""
        with self._lock:
            if name not in self._jobs:
                if len(self._jobs) >= self._backlog:
                    self._counters.add("judge_dropped")
                    return False
                self._jobs[name] = self._background.submit(partial(self._run, name, job))
        return True

    def run_now[T](self, name: Hashable, job: Callable[[float], T]) -> T | None:
        """Run `job(deadline)` in this thread, or share the outcome of one of that name."""
        own: Future[Any] = Future()
        with self._lock:
            running = self._jobs.setdefault(name, own)
        if running is not own:
            return running.result() if _done_within(running, self._timeout) else None
        outcome = None
        try:
            outcome = job(time.monotonic() + self._timeout)
        finally:
            with self._lock:
                del self._jobs[name]
            own.set_result(outcome)
        return outcome

    def ask(self, cases: Sequence[Case], deadline: float | None = None) -> list[bool] | None:
        """One call to the judge, from a job. None if it gave no clear verdicts in time."""
        if not self._take_turn(deadline):
            self._counters.add("judge_dropped")
            return None
        started = time.monotonic()
        self._counters.add("judge_calls")
        if self._calls.unfinished >= _MOST_CALLS:
            self._fail("judge_timeouts", f"has {_MOST_CALLS} calls that never returned")
            return None
        call = self._calls.submit(partial(self._call, cases))
        in_time = self._finishes(call, deadline)
        self._counters.add("judge_seconds", time.monotonic() - started)
        if not in_time:
            self._fail("judge_timeouts", f"gave no verdict in {self._timeout:g} s")
        elif error := call.exception():
            self._fail("judge_errors", f"raised {type(error).__name__}: {error}")
        else:
            self.failures, verdicts = 0, call.result()
            self._counters.add("judge_approvals", sum(verdicts))
            self._counters.add("judge_rejections", len(verdicts) - sum(verdicts))
            return verdicts
        return None

    def drain(self, timeout: float | None) -> bool:
        started = time.monotonic()
        for _ in range(2):  # The second round is for the training that the first has queued.
            with self._lock:
                jobs = list(self._jobs.values())
            left = None if timeout is None else started + timeout - time.monotonic()
            if jobs and wait(jobs, left).not_done:
                return False
        return True

    def close(self) -> None:
        self.drain(_GRACE_SECONDS / 2)
        self._closing.set()
        self.drain(_GRACE_SECONDS / 2)
        if self._loop:
            self._loop.call_soon_threadsafe(self._loop.stop)

    def _run(self, name: Hashable, job: Callable[[], Any]) -> None:
        try:
            with self._working:
                if not self._closing.is_set():
                    job()
        except Exception:
            _log.exception("A match could not be verified.")
        finally:
            with self._lock:
                del self._jobs[name]

    def _finishes(self, call: Future[Any], deadline: float | None) -> bool:
        """With no deadline it is a background job's call, which lets others work if it is slow."""
        if deadline is not None:
            return _done_within(call, deadline - time.monotonic())
        brief = min(_PROMPT_SECONDS, self._timeout)
        if _done_within(call, brief):
            return True
        self._working.release()
        try:
            return _done_within(call, self._timeout - brief)
        finally:
            self._working.acquire()

    def _take_turn(self, deadline: float | None) -> bool:
        """Wait for the rate limit, unless that would pass the deadline."""
        with self._lock:
            now = time.monotonic()
            turn = max(now, self._next_call)
            if deadline is not None and turn >= deadline:
                return False
            self._next_call = turn + self._spacing
        return not (self._closing.wait(turn - now) if turn > now else self._closing.is_set())

    def _call(self, cases: Sequence[Case]) -> list[bool]:
        many = len(cases) > 1
        reply = self._judge.judge_many(cases) if many else self._judge(cases[0])
        if inspect.iscoroutine(reply):
            reply = self._awaited(reply)
        verdicts = list(reply) if many else [reply]
        if len(verdicts) != len(cases) or not all(isinstance(v, bool | np.bool_) for v in verdicts):
            raise TypeError(
                f"a verdict must be True or False, one for each case; got {reply!r:.80}"
            )
        return [bool(verdict) for verdict in verdicts]

    def _awaited(self, coroutine: Any) -> Any:
        import asyncio

        # One loop for all calls, because async clients bind their connections to the first.
        with self._lock:
            if self._loop is None:
                self._loop = asyncio.new_event_loop()
                Workers("judge-loop", 1).submit(self._loop.run_forever)
        limited = asyncio.wait_for(coroutine, self._timeout + _GRACE_SECONDS)
        return asyncio.run_coroutine_threadsafe(limited, self._loop).result()

    def _fail(self, counter: str, what: str) -> None:
        self._counters.add(counter)
        self.failures += 1
        level = logging.WARNING if self.failures == 1 else logging.DEBUG
        _log.log(level, "The judge %s. Nothing is approved without a verdict.", what)


def _done_within(future: Future[Any], seconds: float) -> bool:
    with suppress(TimeoutError):
        future.exception(seconds)
    return future.done()
