"""The tiers that a process has in use, kept in step with the store."""

import logging
import time
from concurrent.futures import Future, wait
from functools import partial
from threading import Event, Lock

from multicache.tiers.tier import Source, Tier
from multicache.workers import Workers

_IDLE_SECONDS = 900
_log = logging.getLogger("multicache")


class Tiers:
    def __init__(self, source: Source) -> None:
        self._source = source
        self._lock = Lock()
        self._tiers: dict[str, Tier] = {}
        self._changed: set[Tier] = set()
        self._revision: int | None = None
        self._builder = Workers("index", 2)
        self._growing: dict[Tier, Future[None]] = {}
        self._closing = Event()

    def follow(self) -> int:
        """Hand the store's latest changes to their tiers, and return its fence."""
        after = self._revision
        feed = self._source.store.changes(after)
        if feed.revision == after and feed.changes is not None:
            return feed.fence
        with self._lock:
            if after is None or feed.changes is None:
                if after == self._revision:
                    if self._tiers:
                        _log.info("The store changed more than its log holds; reloading indexes.")
                    self._tiers, self._changed, self._revision = {}, set(), feed.revision
            elif self._revision is not None and feed.revision > self._revision:
                self._revision = feed.revision
                for change in feed.changes:
                    if tier := self._tiers.get(change.partition):
                        tier.changes.append(change)
                        self._changed.add(tier)
        return feed.fence

    def tier(self, partition: str, static: bool) -> Tier:
        """Call `follow` first."""
        tier = self._tiers.get(partition)
        if tier is None:
            with self._lock:
                tier = self._tiers.setdefault(partition, Tier(partition, static, self._source))
                self._changed.add(tier)
        tier.last_used = time.monotonic()
        return tier

    def catch_up(self, partition: str) -> None:
        if tier := self._tiers.get(partition):
            self.follow()
            tier.catch_up()

    def tend(self) -> None:
        """Do ahead of time what a lookup would have to, and start the growth of graphs."""
        if not self._tiers:
            return
        self.follow()
        with self._lock:
            changed, self._changed = self._changed, set()
        for tier in changed:
            tier.catch_up()
            with self._lock:
                if tier.behind or tier.index.overdue:
                    self._changed.add(tier)
                if tier.index.overdue and (tier not in self._growing or self._growing[tier].done()):
                    self._growing[tier] = self._builder.submit(
                        partial(tier.index.grow, self._closing)
                    )

    def settle(self) -> None:
        """Wait until the graphs hold what they should."""
        self.tend()
        with self._lock:
            growing = list(self._growing.values())
        for growth in growing:
            growth.result()

    def drop_idle(self) -> None:
        now = time.monotonic()
        since = now - _IDLE_SECONDS
        with self._lock:
            # A large graph takes longer to build than a tier may idle, and would be built in vain.
            for tier in self._growing:
                tier.last_used = now
            self._tiers = {name: t for name, t in self._tiers.items() if t.last_used > since}
            self._growing = {t: growth for t, growth in self._growing.items() if not growth.done()}

    def close(self) -> None:
        self._closing.set()
        with self._lock:
            growing, self._tiers, self._growing = list(self._growing.values()), {}, {}
        wait(growing)
