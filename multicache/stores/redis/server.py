"""Running calls on a server that may lose data, and repairing what it has lost.

Each call tells the script how far this process has seen the store get, so a server that has gone
back is found out before it answers. That begins an epoch, in which older dynamic answers are dead.
Curated answers live on, so every process keeps the log of those that were removed, and removes
them again.
"""

import logging
import os
import threading
from collections import deque
from collections.abc import Sequence
from typing import Any, NamedTuple

from multicache.errors import StoreError
from multicache.stores.base import WITHDRAWALS_KEPT
from multicache.stores.outage import BRIEF_WAIT
from multicache.stores.redis.connection import Argument, Connection
from multicache.stores.rules import pages

log = logging.getLogger(__name__)

_WITHDRAWALS_PER_PAGE = 1000
_TRIES = 4
_LOSSES = {
    b"emptied": "%s lost its data: Redis restarted empty, was flushed, or evicted our keys. "
    "The cache starts empty, and curated answers must be curated again.",
    b"rolled back": "%s may have lost its last writes: Redis restarted without a log of every "
    "write, or failed over. Dynamic answers are dropped, and curated answers are as Redis last "
    "saved them, less those that are known to have been removed since.",
}


class Reply(NamedTuple):
    epoch: int
    fence: int
    revision: int
    withdrawals: bytes
    """The lines of their log that the caller lacks, oldest first."""
    loss: bytes | None
    """The cause of an epoch that is new to the caller, whose call has then not been run."""
    withdrew: int | None
    """Whether this call removed a curated answer."""
    result: Any


class Server:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._seen = (0, 0, 0)
        self._withdrawals: deque[bytes] = deque([b""], WITHDRAWALS_KEPT)
        self._lock = threading.RLock()
        self._pid = os.getpid()

    def adopt(self) -> None:
        """In a new process, leave the parent's sockets and locks to the parent."""
        if self._pid != os.getpid():
            self._pid, self._lock = os.getpid(), threading.RLock()
            self._connection.forget_sockets()

    def run(
        self, call: str, arguments: Sequence[Argument], wait: float = BRIEF_WAIT, lease: str = ""
    ) -> Any:
        for _ in range(_TRIES):
            head = (call, *self._seen, self._withdrawals[-1])
            reply = Reply._make(self._connection.send((*head, *arguments), wait, lease))
            if reply.loss:
                self._repair(reply, reply.loss, wait)
                continue
            self._note(reply)
            if reply.withdrew:
                self._connection.secure_withdrawal(patient=True)
            return reply.result
        raise StoreError(f"{self._connection.name} keeps losing its data. Is Redis evicting keys?")

    def _note(self, reply: Reply) -> None:
        if reply.withdrawals:
            with self._lock:
                last = self._withdrawals[-1]
                self._withdrawals.extend(line for line in reply.withdrawals.split() if line > last)
        self._seen = max(self._seen, reply[:3])

    def _repair(self, reply: Reply, loss: bytes, wait: float) -> None:
        """No other call of this process runs in the new epoch until this is done."""
        with self._lock:
            if reply.epoch == self._seen[0]:
                return
            head = ("withdraw_again", *reply[:3], self._withdrawals[-1])
            repairs = [
                Reply._make(self._connection.send((*head, *page), wait))
                for page in pages([*filter(None, self._withdrawals)], _WITHDRAWALS_PER_PAGE)
            ]
            if self._seen[0]:
                log.warning(_LOSSES[loss], self._connection.name)
            self._note(reply)
        if any(repair.withdrew for repair in repairs):
            self._connection.secure_withdrawal(patient=False)
