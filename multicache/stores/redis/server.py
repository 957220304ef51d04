"""Running the store's script on a server: connecting, waiting, failing, and hearing of losses."""

import hashlib
import logging
import os
import threading
from collections import deque
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from redis import Redis, RedisCluster
from redis import exceptions as faults
from redis.backoff import NoBackoff
from redis.retry import Retry

from multicache.errors import StoreError
from multicache.stores import base
from multicache.stores.outage import BRIEF_WAIT, PATIENT_WAIT, Outage
from multicache.stores.redis.address import Address
from multicache.stores.rules import check_format

log = logging.getLogger(__name__)

_PARTS = ("state", "data", "index", "used", "expiry", "judged", "changes", "invalidations")
_SOURCES = ("records.lua", "reads.lua", "writes.lua", "main.lua")
_CONSTANTS = ("FORMAT_VERSION", "CHANGES_KEPT", "INVALIDATIONS_KEPT", "VERDICTS_PER_ENTRY")
_LOSSES = {
    b"emptied": "%s lost its data: Redis restarted empty, was flushed, or evicted our keys. "
    "The cache starts empty, and curated answers must be curated again.",
    b"rolled back": "%s may have lost its last writes: Redis restarted from a snapshot, or failed "
    "over. Dynamic answers are dropped, and curated answers are as Redis last saved them.",
}

Argument = bytes | str | int | float


class UnreachableError(StoreError):
    """Nothing answered, as opposed to an answer that refuses."""


class Server:
    def __init__(self, address: Address, *, read_only: bool) -> None:
        self.name = f"The store {address.shown}"
        self.read_only = read_only
        self._address = address
        # The braces put all of a store's keys in one slot of a cluster, as a script needs.
        self._prefix = f"{{multicache:{address.namespace}}}:"
        self._keys = [(self._prefix + part).encode() for part in _PARTS]
        self._script = _script(address, read_only)
        self._sha = hashlib.sha1(self._script, usedforsecurity=False).hexdigest()
        self._outage = Outage()
        self._closed = False
        self._may_have_restarted = True
        self._seen = (0, 0)
        self._withdrawals: deque[tuple[int, str]] = deque(maxlen=base.INVALIDATIONS_KEPT)
        self._pid = 0
        self.adopt()

    def adopt(self) -> None:
        """In a new process, leave the parent's sockets and locks to the parent."""
        if self._pid != os.getpid():
            self._pid = os.getpid()
            self._clients: dict[float, Redis | RedisCluster] = {}
            self._news_lock = threading.RLock()

    def run(
        self, call: str, arguments: Sequence[Argument], wait: float = BRIEF_WAIT, lease: str = ""
    ) -> Any:
        if wait == BRIEF_WAIT:
            self._outage.check()
        keys = [*self._keys, f"{self._prefix}lease:{lease}".encode()] if lease else self._keys
        for _ in range(4):
            epoch, fence, *rest = self._send(keys, (call, *self._seen), arguments, wait)
            if len(rest) == 1:
                self._seen = max(self._seen, (epoch, fence))
                return rest[0]
            self._hear(epoch, fence, *rest)
        raise StoreError(f"{self.name} keeps losing its data. Is Redis evicting keys?")

    def remember_withdrawal(self, fence: int, labels: str) -> None:
        """Curated answers outlast a rollback, so one that was withdrawn must be withdrawn again."""
        self._withdrawals.append((fence, labels))

    def close(self) -> None:
        self._closed = True
        while self._clients:
            self._clients.popitem()[1].close()

    def _hear(self, epoch: int, fence: int, cause: bytes, kept: int) -> None:
        with self._news_lock:
            if epoch == self._seen[0]:
                return
            for made_at, labels in list(self._withdrawals):
                if made_at > kept and cause != b"emptied":
                    head = ("invalidate", epoch, fence)
                    self._send(self._keys, head, (labels, 1, made_at), PATIENT_WAIT)
            if self._seen[0]:
                log.warning(_LOSSES[cause], self.name)
            self._seen = (epoch, fence)

    def _send(
        self,
        keys: list[bytes],
        head: Sequence[Argument],
        arguments: Sequence[Argument],
        wait: float,
    ) -> Any:
        try:
            try:
                reply = self._evaluate(keys, head, arguments, wait)
            except faults.MovedError:
                self._address = self._address._replace(cluster=True)
                self._clients = {}
                reply = self._evaluate(keys, head, arguments, wait)
        except (faults.RedisError, faults.RedisClusterException, OSError) as error:
            self._may_have_restarted = True
            raise self._explain(error) from error
        self._may_have_restarted = False
        self._outage.end()
        return reply

    def _evaluate(
        self,
        keys: list[bytes],
        head: Sequence[Argument],
        arguments: Sequence[Argument],
        wait: float,
    ) -> Any:
        client: Any = self._clients.get(wait) or self._connect(wait)
        try:
            doubt = int(self._may_have_restarted)
            return client.evalsha(self._sha, len(keys), *keys, *head, doubt, *arguments)
        except faults.NoScriptError:
            # A server forgets scripts when it restarts, so the first call after that comes here.
            return client.eval(self._script, len(keys), *keys, *head, 1, *arguments)

    def _connect(self, wait: float) -> Redis | RedisCluster:
        if self._closed:
            raise StoreError(f"{self.name} is closed.")
        kind = RedisCluster if self._address.cluster else Redis
        client = kind.from_url(
            self._address.url,
            socket_timeout=wait,
            socket_connect_timeout=min(wait, PATIENT_WAIT),
            retry=Retry(NoBackoff(), 0),
            max_connections=2**20,
            protocol=2,
        )
        return self._clients.setdefault(wait, client)

    def _explain(self, error: Exception) -> StoreError:
        found = str(error).partition("FORMAT ")[2]
        if found == "missing":
            return StoreError(f"{self.name} does not exist: Redis holds no {self._prefix}* keys.")
        if found == "foreign":
            return StoreError(
                f"{self.name} is not ours: another program wrote {self._prefix}state."
            )
        if found:
            check_format(self.name, int(found))
        if isinstance(error, faults.ResponseError) and not isinstance(error, faults.ClusterError):
            return StoreError(f"{self.name} refused a call: {error}")
        message = f"{self.name} cannot be reached: {error}"
        self._outage.begin(message)
        return UnreachableError(message) if _is_passing(error) else StoreError(message)


def _is_passing(error: BaseException | None) -> bool:
    """Whether waiting could help. It cannot with a wrong password or certificate."""
    while error is not None:
        if isinstance(error, faults.AuthenticationError | ValueError):
            return False
        error = error.__cause__ or error.__context__
    return True


def _script(address: Address, read_only: bool) -> bytes:
    # Each store has a script of its own, so that one store's call hides no restart from another.
    lines = [
        f"-- {address.namespace} {address.database}",
        f"local READ_ONLY = {str(read_only).lower()}",
    ]
    lines += [f"local {name} = {getattr(base, name)}" for name in _CONSTANTS]
    lines += [Path(__file__).with_name(source).read_text() for source in _SOURCES]
    return "\n".join(lines).encode()
