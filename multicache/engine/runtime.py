"""A cache's life in one process: its parts, their upkeep, forks and exit."""

import atexit
import logging
import os
import weakref
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from itertools import count
from threading import Event, Lock, Thread, current_thread
from typing import Any

from multicache.encoding import CheckedEncoder
from multicache.engine.flights import Flights
from multicache.engine.lanes import Lanes
from multicache.engine.ledger import Ledger
from multicache.errors import MulticacheError, StoreError
from multicache.matching import Matching
from multicache.stores.base import Store
from multicache.workers import Workers

_TICK_SECONDS = 0.25
_TICKS_PER_SWEEP = 20
_ASYNC_THREADS = 32
_log = logging.getLogger("multicache")

_open: set[Runtime] = set()
_open_lock = Lock()


class Runtime:
    def __init__(
        self,
        owner: object,
        store: Store,
        matchings: dict[str, Matching],
        limits: dict[str, Any],
        clock: Callable[[], float],
        read_only: bool,
    ) -> None:
        """It closes itself once nothing refers to `owner`."""
        self.store = store
        self._owner = weakref.ref(owner)
        self._matchings = matchings
        self._encoders: dict[str, CheckedEncoder] = {}
        self._new_ledger = partial(Ledger, store, limits, clock, read_only)
        self.closed = False
        with _open_lock:
            self._start()
            _open.add(self)
        try:
            self._prepare(shrink=bool(limits))
        except StoreError as error:
            self.ledger.report(error)
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        with _open_lock:
            if self.closed:
                return
            self.closed = True
            _open.discard(self)
        self._stopping.set()
        if current_thread() is not self._keeper:
            self._keeper.join()
        for lane in self.lanes.in_use():
            lane.verifier.close()
            lane.tiers.close()
        with suppress(StoreError):
            self.ledger.flush_hits()
            for lane in self.lanes.in_use():
                lane.save_rule()
        self.store.close()

    def _start(self) -> None:
        """Build all that has locks or threads. A forked child does so again."""
        self.ledger = self._new_ledger()
        self.lanes = Lanes(self._matchings, self._encoders, self.ledger)
        self.flights = Flights(self.ledger)
        self.workers = Workers("async", _ASYNC_THREADS)
        self._stopping = Event()
        self._keeper = Thread(target=self._keep_house, name="multicache-upkeep", daemon=True)
        self._keeper.start()

    def _prepare(self, shrink: bool) -> None:
        """Bring the store in line with the settings, once they have proved sound."""
        for name, matching in self._matchings.items():
            if matching != Matching():
                lane = self.lanes.named(name)
                if matching.encoder is not None:
                    lane.embedder.take_over()
        self.ledger.refresh()
        if shrink:
            self.ledger.sweep()

    def _keep_house(self) -> None:
        for tick in count(1):
            if self._stopping.wait(_TICK_SECONDS):
                return
            if self._owner() is None:
                self.close()
                return
            try:
                self._tend(tick)
            except MulticacheError as error:
                _log.debug("Upkeep will be tried again. %s", error)
            except Exception:
                _log.exception("Upkeep failed.")

    def _tend(self, tick: int) -> None:
        self.ledger.flush_hits()
        if tick % _TICKS_PER_SWEEP == 0:
            self.ledger.refresh()
            self.ledger.sweep()
        for lane in self.lanes.in_use():
            lane.tiers.tend()
            if tick % _TICKS_PER_SWEEP == 0:
                lane.tiers.drop_idle()
                lane.embedder.restore_note()
                lane.save_rule()


def _before_fork() -> None:
    _open_lock.acquire()
    for runtime in _open:
        runtime.store.pause()


def _after_fork(child: bool) -> None:
    try:
        for runtime in _open:
            runtime.store.resume()
            if child:
                runtime._start()
    finally:
        _open_lock.release()


@atexit.register
def _close_all() -> None:
    with _open_lock:
        runtimes = list(_open)
    for runtime in runtimes:
        runtime.close()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_before_fork,
        after_in_parent=lambda: _after_fork(child=False),
        after_in_child=lambda: _after_fork(child=True),
    )
