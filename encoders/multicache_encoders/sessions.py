"""ONNX Runtime sessions that one process shares, and that survive a fork."""

import os
import time
from collections.abc import Callable
from threading import Lock, RLock, Semaphore
from typing import Any
from weakref import WeakSet

from multicache_encoders.pace import Pace

_SPIN_MICROSECONDS = 20


def open_session(graph: bytes, threads: int = 1, optimise: bool = False, spin: bool = False) -> Any:
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # It is on by default, and read at import.
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    # Between small operators, spinning beats waking. It must not last, as others need the core.
    options.add_session_config_entry("session.intra_op.allow_spinning", str(int(spin)))
    options.add_session_config_entry("session.intra_op.spin_duration_us", str(_SPIN_MICROSECONDS))
    options.add_session_config_entry("session.force_spinning_stop", "1")
    if not optimise:
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    return onnxruntime.InferenceSession(graph, options, ["CPUExecutionProvider"])


def cores() -> int:
    return os.process_cpu_count() or 1


class Sessions:
    """Runs one graph: on the caller's thread if `plain`, and on up to `threads` of its own."""

    def __init__(self, graph: memoryview, threads: int, plain: bool) -> None:
        """It opens one session at once, so that a damaged graph raises here."""
        self._graph, self._threads = graph, min(threads, cores())
        self._plain = open_session(bytes(graph)) if plain else None
        self._threaded = None if plain else self._open_threaded()
        self._lock, self._pace = Lock(), Pace()
        self._forget_callers()
        _all.add(self)

    def run(self, feed: dict[str, Any], work: int = 1) -> Any:
        """For a request, whose time grows with `work`. Threads may help one that comes alone."""
        self._callers.append(None)
        try:
            alone = len(self._callers) == 1 and self._threads > 1
            if self._plain is None or (alone and self._pace.wants_threads()):
                with self._lock:
                    self._threaded = self._threaded or self._open_threaded()
                    return self._timed(self._threaded, feed, work)
            with self._turns:
                return self._timed(self._plain, feed, work)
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

    def _timed(self, session: Any, feed: dict[str, Any], work: int) -> Any:
        started = time.perf_counter()
        output = session.run(None, feed)[0]
        self._pace.note(session is not self._plain, (time.perf_counter() - started) / work)
        return output

    def _open_threaded(self) -> Any:
        # Spinning is safe only where there is another session to turn to when cores are busy.
        return open_session(bytes(self._graph), self._threads, spin=self._plain is not None)

    def _forget_callers(self) -> None:
        self._callers: list[None] = []
        # More runs than cores finish no sooner, and take the cores from the caller's event loop.
        self._turns = Semaphore(cores())


def shared_model[M](fingerprint: str, load: Callable[[], M]) -> M:
    """One for the process, however many caches there are, and threads that ask at once."""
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
_loading = RLock()  # Deriving a model may load its tokenizer.
if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_before_fork,
        after_in_parent=lambda: _after_fork(child=False),
        after_in_child=lambda: _after_fork(child=True),
    )
