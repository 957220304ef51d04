"""What a cache has done."""

from collections import Counter
from dataclasses import dataclass, field
from threading import Lock
from typing import Any, NamedTuple

from multicache.query import Result

Z_95 = 1.96
"""The standard errors on each side of a 95% interval."""


class ErrorEstimate(NamedTuple):
    """The share of requests answered wrongly, as the audits show it, with a 95% interval."""

    estimate: float
    low: float
    high: float


@dataclass(frozen=True, slots=True)
class Stats:
    """This process's counts since it opened the cache, and the size of the whole store."""

    requests: int = 0
    hits: int = 0
    exact_hits: int = 0
    curated_hits: int = 0
    misses: int = 0
    misses_by_cause: dict[str, int] = field(default_factory=dict)
    model_calls: int = 0
    judge_calls: int = 0
    judged_requests: int = 0
    judge_approvals: int = 0
    judge_rejections: int = 0
    judge_errors: int = 0
    judge_timeouts: int = 0
    judge_dropped: int = 0
    judge_seconds: float = 0.0
    promotions: int = 0
    audits: int = 0
    repairs: int = 0
    store_errors: int = 0
    entries: int = 0
    bytes: int = 0
    curated: int = 0
    estimated_error: ErrorEstimate | None = None


class Counters:
    def __init__(self) -> None:
        self._lock = Lock()
        self._counts: dict[str, Any] = Counter()
        self._causes: Counter[str] = Counter()

    def add(self, name: str, amount: float = 1) -> None:
        with self._lock:
            self._counts[name] += amount

    def request(self, result: Result) -> None:
        counts = self._counts
        with self._lock:
            counts["requests"] += 1
            if result.hit:
                counts["hits"] += 1
                counts["exact_hits"] += result.cause == "exact"
                counts["curated_hits"] += result.curated
            else:
                counts["misses"] += 1
                self._causes[result.cause] += 1

    def stats(self, **others: Any) -> Stats:
        with self._lock:
            return Stats(**self._counts, misses_by_cause=dict(self._causes), **others)
