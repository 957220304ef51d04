"""One model call for identical misses: shared in a process, and leased between processes."""

import os
import time
from concurrent.futures import Future
from contextlib import suppress
from threading import Lock, Thread
from typing import NamedTuple

from multicache.engine.ledger import Ledger
from multicache.engine.request import Request
from multicache.errors import StoreError

LEASE_SECONDS = 10.0


class Caller(NamedTuple):
    thread: int
    task: int | None = None

    def would_block(self, leader: Caller) -> bool:
        """Whether waiting would stop the very call that is waited for."""
        return self.thread == leader.thread and self.task in (None, leader.task)


class Shared(NamedTuple):
    value: bytes
    id: str | None


class Flight:
    def __init__(self, name: str, leader: Caller) -> None:
        self.name, self.leader = name, leader
        self.leased = False
        self.outcome: Future[Shared | Exception | bool] = Future()
        """An answer or error to share; else whether waiters should start again or go it alone."""
        self.outcome.set_running_or_notify_cancel()  # So that no waiter can cancel it.


class Flights:
    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self._holder = os.urandom(12).hex()
        self._lock = Lock()
        self._flights: dict[str, Flight] = {}
        self._renewing = False

    def join(self, request: Request, caller: Caller) -> tuple[Flight, bool]:
        """The request's flight, and whether the caller leads it."""
        # With the fence in the name, a request made after an invalidation joins no earlier call.
        name = f"{request.place.dynamic}/{request.subject.digest.hex()}/{request.fence}"
        own = Flight(name, caller)
        with self._lock:
            flight = self._flights.setdefault(name, own)
        return flight, flight is own

    def claim(self, flight: Flight) -> bool:
        """False while another process is making this call."""
        store = self._ledger.store
        if store.shared and not self._ledger.read_only:
            flight.leased = store.lease(flight.name, self._holder, LEASE_SECONDS)
            self._keep_renewing()
            return flight.leased
        return True

    def land(self, flight: Flight, outcome: Shared | Exception | bool) -> None:
        with self._lock:
            del self._flights[flight.name]
        try:
            if flight.leased:
                flight.leased = False
                self._ledger.store.release(flight.name, self._holder)
        except StoreError as error:
            self._ledger.report(error)
        finally:
            flight.outcome.set_result(outcome)

    def _keep_renewing(self) -> None:
        """On a thread of its own, as upkeep can be busy for longer than a lease lasts."""
        with self._lock:
            if not self._renewing:
                self._renewing = True
                Thread(target=self._renew, name="multicache-leases", daemon=True).start()

    def _renew(self) -> None:
        while True:
            time.sleep(LEASE_SECONDS / 5)
            with self._lock:
                flights = list(self._flights.values())
                self._renewing = bool(flights)
            if not flights:
                return
            for flight in flights:
                if flight.leased:
                    with suppress(StoreError):
                        self._ledger.store.lease(flight.name, self._holder, LEASE_SECONDS)
