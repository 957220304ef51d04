"""How long a call waits for a store, and what requests do while it is failing."""

import time

from multicache.errors import StoreError

BRIEF_WAIT = 1.0
"""Seconds for a call that a request may be waiting on."""
PATIENT_WAIT = 8.0
"""Seconds for a write that the user asked for, and whose failure they get."""
RETRY_AFTER = 1.0


class Outage:
    """After a failure, fails calls at once, but for one now and then that finds out if it is over.

    It takes no lock: a race lets one more call through, or turns one more away.
    """

    def __init__(self) -> None:
        self.cause: str | None = None
        self._retry_at = 0.0

    def check(self) -> None:
        cause = self.cause
        if cause is None:
            return
        now = time.monotonic()
        if now < self._retry_at:
            raise StoreError(cause)
        self._retry_at = now + BRIEF_WAIT + RETRY_AFTER

    def begin(self, cause: str) -> StoreError:
        self._retry_at = time.monotonic() + RETRY_AFTER
        self.cause = cause
        return StoreError(cause)

    def end(self) -> None:
        self.cause = None
