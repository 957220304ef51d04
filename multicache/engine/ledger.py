"""Writing to the store within its remembered limits, and never across an invalidation."""

import json
import logging
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from threading import Lock
from typing import Any

from multicache.errors import StoreError
from multicache.matching import DEFAULT, Default
from multicache.stats import Counters
from multicache.stores.base import Store
from multicache.stores.records import NEVER, FencedError, Limits, NewAnswer, NewKey

Ttl = float | Default | None

_DEFAULTS = {"capacity": 100_000, "max_bytes": 2**30, "ttl": 86_400}
_FENCE_TRIES = 8
_QUIET_SECONDS = 30
_log = logging.getLogger("multicache")


class Ledger:
    def __init__(
        self, store: Store, given: dict[str, Any], clock: Callable[[], float], read_only: bool
    ) -> None:
        self.store, self.clock, self.read_only = store, clock, read_only
        self.counters = Counters()
        self._given = given
        self._settings: dict[str, Any] = {}
        self._lock = Lock()
        self._hits: dict[int, int] = {}
        self._quiet_until = 0.0

    def note(self, name: str) -> Any:
        stored = self.store.note(name)
        return None if stored is None else json.loads(stored)

    def set_note(self, name: str, value: Any) -> None:
        self.store.set_note(name, json.dumps(value).encode())

    def refresh(self) -> dict[str, Any]:
        """Read the stored limits. Those given at opening win, and are stored once."""
        stored = self.note("limits")
        settings = _DEFAULTS | (stored or self._settings) | self._given
        if settings != stored and not (self.read_only or (stored and self._settings)):
            self.set_note("limits", settings)
        self._settings = settings
        return settings

    def expiry(self, ttl: Ttl) -> float:
        seconds = (self._settings or self.refresh())["ttl"] if ttl is DEFAULT else ttl
        return NEVER if seconds is None else self.clock() + seconds

    def hit(self, key_id: int) -> None:
        with self._lock:
            self._hits[key_id] = self._hits.pop(key_id, 0) + 1

    def flush_hits(self) -> None:
        if self._hits:
            with self._lock:
                hits, self._hits = self._hits, {}
            if not self.read_only:
                self.store.touch(hits)

    def add(self, answers: Sequence[NewAnswer], **options: Any) -> list[int | None]:
        with suppress(StoreError):  # It fails fast, where the write itself may wait.
            self.flush_hits()  # Eviction must know what was used.
        return self.store.add(answers, self._limits(), self.clock(), **options)

    def add_computed(self, answer: NewAnswer, fence: int) -> int | None:
        """Store a model's answer, unless an invalidation since the fence would have reached it."""
        ids = self._fenced(lambda at: self.add([answer], fence=at), lambda: answer.labels, fence)
        return ids[0] if ids else None

    def promote(self, key: NewKey, answer_id: int, fence: int) -> bool | None:
        """Whether the key was stored, or None if an invalidation reached its answer."""
        return self._fenced(
            lambda at: self.store.promote(key, answer_id, self._limits(), self.clock(), at),
            lambda: self.store.labels(answer_id),
            fence,
        )

    def sweep(self) -> None:
        self.flush_hits()
        if not self.read_only:
            self.store.sweep(self._limits(), self.clock())

    def report(self, error: StoreError) -> None:
        """Count and log a failure that a request will survive."""
        self.counters.add("store_errors")
        if time.monotonic() >= self._quiet_until:
            self._quiet_until = time.monotonic() + _QUIET_SECONDS
            _log.warning("Requests go to the model until the store recovers. %s", error)

    def _limits(self) -> Limits:
        settings = self._settings or self.refresh()
        return Limits(settings["capacity"], settings["max_bytes"])

    def _fenced[T](
        self, write: Callable[[int], T], labels: Callable[[], Sequence[str] | None], fence: int
    ) -> T | None:
        for _ in range(_FENCE_TRIES):
            try:
                return write(fence)
            except FencedError:
                since, own = self.store.invalidations(fence), labels()
                if since is None or own is None:
                    return None
                invalidations, fence = since
                if any(set(each.labels) <= set(own) for each in invalidations):
                    return None
        return None
