"""A thread pool that cannot keep the process alive, as the standard one would for a hung judge."""

from collections.abc import Callable
from concurrent.futures import Future
from queue import Empty, SimpleQueue
from threading import Lock, Thread
from typing import Any

_IDLE_SECONDS = 5


class Workers:
    def __init__(self, name: str, most: int) -> None:
        self._name, self._most = f"multicache-{name}", most
        self._queue: SimpleQueue[tuple[Future[Any], Callable[[], Any]]] = SimpleQueue()
        self._lock = Lock()
        self._threads = 0
        self.unfinished = 0

    def submit[T](self, work: Callable[[], T]) -> Future[T]:
        future: Future[T] = Future()
        with self._lock:
            self.unfinished += 1
            if self._threads < min(self.unfinished, self._most):
                self._threads += 1
                Thread(target=self._serve, name=self._name, daemon=True).start()
        self._queue.put((future, work))
        return future

    def _serve(self) -> None:
        while True:
            try:
                self._run(*self._queue.get(timeout=_IDLE_SECONDS))
            except Empty:
                with self._lock:
                    if self._threads > self.unfinished:
                        self._threads -= 1
                        return

    def _run[T](self, future: Future[T], work: Callable[[], T]) -> None:
        outcome: Any = None
        report: Callable[[Any], None] | None = None
        if future.set_running_or_notify_cancel():
            try:
                outcome, report = work(), future.set_result
            except BaseException as error:
                outcome, report = error, future.set_exception
        # Counted as free first, or the caller's next task would start another thread.
        with self._lock:
            self.unfinished -= 1
        if report:
            report(outcome)
