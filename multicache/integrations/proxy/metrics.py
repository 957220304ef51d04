"""Prometheus metrics, summed over the workers."""

import os
import threading

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, generate_latest
from prometheus_client.multiprocess import MultiProcessCollector

from multicache.cache import Cache

SHARED_FOLDER = "PROMETHEUS_MULTIPROC_DIR"
_BUCKETS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.1, 0.25, 1, 2.5, 10, 60)
_COUNTS = {
    "curated_hits": "Hits that served a curated answer.",
    "judge_calls": "Calls to the judge.",
    "judge_errors": "Calls to the judge that failed.",
    "promotions": "Prompts that the judge approved for a cached answer.",
    "store_errors": "Calls to the store that failed.",
}
_SIZES = {
    "entries": "Keys in the dynamic tier.",
    "curated": "Curated answers in the store.",
    "bytes": "Bytes in the dynamic tier.",
}


class Metrics:
    def __init__(self, cache: Cache) -> None:
        self._cache = cache
        registry = self._registry = CollectorRegistry()
        self._requests = Counter(
            "multicache_requests", "Chat requests.", ["status", "cause"], registry=registry
        )
        self._seconds = Histogram(
            "multicache_response_seconds",
            "Time until a chat's response starts.",
            ["status"],
            buckets=_BUCKETS,
            registry=registry,
        )
        self.upstream = Counter(
            "multicache_upstream_responses",
            "Responses of the upstream.",
            ["code"],
            registry=registry,
        )
        self._counts = {
            name: Counter(f"multicache_{name}", text, registry=registry)
            for name, text in _COUNTS.items()
        }
        self._sizes = {
            name: Gauge(
                f"multicache_store_{name}", text, registry=registry, multiprocess_mode="mostrecent"
            )
            for name, text in _SIZES.items()
        }
        self._published = dict.fromkeys(_COUNTS, 0)
        self._lock = threading.Lock()

    def count(self, status: str, cause: str, seconds: float) -> None:
        self._requests.labels(status, cause).inc()
        self._seconds.labels(status).observe(seconds)

    def publish(self) -> None:
        """Copy this worker's statistics to where any worker's scrape finds them."""
        with self._lock:
            stats = self._cache.stats()
            for name, counter in self._counts.items():
                counter.inc(getattr(stats, name) - self._published[name])
                self._published[name] = getattr(stats, name)
            for name, gauge in self._sizes.items():
                gauge.set(getattr(stats, name))

    def page(self) -> bytes:
        self.publish()
        if SHARED_FOLDER not in os.environ:
            return generate_latest(self._registry)
        workers = CollectorRegistry()
        MultiProcessCollector(workers)  # type: ignore[no-untyped-call]
        return generate_latest(workers)
