"""Runs the 8-bit MiniLM without a thread pool that could fight other callers or die in a fork."""

import os
from collections.abc import Callable
from threading import Lock, Semaphore
from typing import Any

import numpy as np
from numpy.typing import NDArray

WIDTH = 384
_LONG_PROMPT = 16
"""In tokens. For a shorter one, waking a second thread gains little."""


class Model:
    """The table of word vectors stays in its file, so only the rows in use take memory."""

    def __init__(self, packed: memoryview) -> None:
        graph_start = 8 + int.from_bytes(packed[:8])
        self._words = np.frombuffer(packed[8:graph_start], np.float16).reshape(-1, WIDTH)
        self._graph = packed[graph_start:]
        self._session = open_session(bytes(self._graph))
        self.forget_callers()

    def forget_callers(self) -> None:
        self._callers: list[None] = []
        # More runs than cores finish no sooner, and take the cores from the caller's event loop.
        self._turns = Semaphore(cores())

    @staticmethod
    def pack(words: NDArray[np.float16], graph: bytes) -> bytes:
        return words.nbytes.to_bytes(8) + words.tobytes() + graph

    def vectors(self, prompts: list[list[int]]) -> NDArray[np.float32]:
        """The prompts have one length. A second thread helps with a long one that comes alone."""
        feed = {"words": self._words[np.array(prompts)]}
        self._callers.append(None)
        try:
            if len(prompts) > 1:  # A batch takes no turn: it would keep it from live requests.
                outputs = self._session.run(None, feed)
            elif len(prompts[0]) >= _LONG_PROMPT and len(self._callers) == 1 and cores() > 1:
                outputs = self._run_on_two_threads(feed)
            else:
                with self._turns:
                    outputs = self._session.run(None, feed)
            return np.asarray(outputs[0])
        finally:
            self._callers.pop()

    def _run_on_two_threads(self, feed: dict[str, Any]) -> Any:
        with _no_fork:
            if self not in _threaded:
                _threaded[self] = open_session(bytes(self._graph), threads=2)
            return _threaded[self].run(None, feed)


def shared_model(fingerprint: str, load: Callable[[], Model]) -> Model:
    """One for the process, however many caches there are."""
    if fingerprint not in _models:
        with _no_fork:
            if fingerprint not in _models:
                _models[fingerprint] = load()
    return _models[fingerprint]


def open_session(graph: bytes, threads: int = 1) -> Any:
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # It is on by default, and read at import.
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    # A spinning thread makes a prompt four times slower when the other core is busy.
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    return onnxruntime.InferenceSession(graph, options, ["CPUExecutionProvider"])


def cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def _end_threads() -> None:
    _no_fork.acquire()
    _threaded.clear()


def _begin_child() -> None:
    _no_fork.release()
    for model in _models.values():
        model.forget_callers()


_models: dict[str, Model] = {}
_threaded: dict[Model, Any] = {}
_no_fork = Lock()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_end_threads, after_in_parent=_no_fork.release, after_in_child=_begin_child
    )
