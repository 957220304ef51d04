"""ONNX Runtime sessions that one process shares, and that survive a fork."""

import os
from collections.abc import Callable
from threading import Lock, Semaphore
from typing import Any, TypeVar
from weakref import WeakSet

M = TypeVar("M")


def open_session(graph: bytes, threads: int = 1, optimise: bool = False) -> Any:
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # It is on by default, and read at import.
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    # A spinning thread makes a prompt four times slower when the other core is busy.
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    if not optimise:
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    return onnxruntime.InferenceSession(graph, options, ["CPUExecutionProvider"])


def cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


class Sessions:
    """Runs one graph: on the caller's thread if `plain`, and on up to `threads` of its own."""

    def __init__(self, graph: memoryview, threads: int, plain: bool) -> None:
        """It opens one session at once, so that a damaged graph raises here."""
        self._graph, self._threads = graph, min(threads, cores())
        self._plain = open_session(bytes(graph)) if plain else None
        self._threaded = None if plain else self._open_threaded()
        self._lock = Lock()
        self._forget_callers()
        _all.add(self)

    def run(self, feed: dict[str, Any], large: bool) -> Any:
        """For a request. Threads help with a `large` input that comes alone."""
        self._callers.append(None)
        try:
            if self._plain is None or (large and len(self._callers) == 1 and cores() > 1):
                with self._lock:
                    self._threaded = self._threaded or self._open_threaded()
                    return self._threaded.run(None, feed)[0]
            with self._turns:
                return self._plain.run(None, feed)[0]
        finally:
            self._callers.pop()

    def run_batch(self, feed: dict[str, Any]) -> Any:
        """For bulk work, which takes no turn: it would keep it from requests."""
        assert self._plain
        self._callers.append(None)
        try:
            return self._plain.run(None, feed)[0]
        finally:
            self._callers.pop()

    def _open_threaded(self) -> Any:
        return open_session(bytes(self._graph), self._threads)

    def _forget_callers(self) -> None:
        self._callers: list[None] = []
        # More runs than cores finish no sooner, and take the cores from the caller's event loop.
        self._turns = Semaphore(cores())


def shared_model(fingerprint: str, load: Callable[[], M]) -> M:
    """One for the process, however many caches there are."""
    if fingerprint not in _models:
        with _loading:
            if fingerprint not in _models:
                _models[fingerprint] = load()
    model: M = _models[fingerprint]
    return model


def _before_fork() -> None:
    """A pool's threads would be missing in the child, so it is ended, and started on next use."""
    _loading.acquire()
    _paused.extend(_all)
    for sessions in _paused:
        sessions._lock.acquire()
        sessions._threaded = None


def _after_fork(child: bool) -> None:
    while _paused:
        sessions = _paused.pop()
        if child:
            sessions._forget_callers()
        sessions._lock.release()
    _loading.release()


_models: dict[str, Any] = {}
_all: WeakSet[Sessions] = WeakSet()
_paused: list[Sessions] = []
_loading = Lock()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_before_fork,
        after_in_parent=lambda: _after_fork(child=False),
        after_in_child=lambda: _after_fork(child=True),
    )
