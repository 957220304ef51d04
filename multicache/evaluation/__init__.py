"""Replaying recorded traffic through the real cache, to see what each policy would have served."""

from multicache.evaluation.embedding import EmbedOnce
from multicache.evaluation.judges import Oracle
from multicache.evaluation.runs import Outcome, Run, replay
from multicache.evaluation.traces import Request, read_trace, split_history

__all__ = [
    "EmbedOnce",
    "Oracle",
    "Outcome",
    "Request",
    "Run",
    "read_trace",
    "replay",
    "split_history",
]
