"""Sending the store's script to its server: connecting, waiting and failing."""

import hashlib
import logging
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
from multicache.stores.redis.persistence import logs_every_write, replace_snapshot
from multicache.stores.rules import check_format

log = logging.getLogger(__name__)

_PARTS = ("state", "data", "index", "used", "expiry", "judged", "changes", "invalidations")
_SOURCES = ("records.lua", "reads.lua", "writes.lua", "main.lua")
_CONSTANTS = (
    "FORMAT_VERSION",
    "CHANGES_KEPT",
    "INVALIDATIONS_KEPT",
    "WITHDRAWALS_KEPT",
    "VERDICTS_PER_ENTRY",
)
_FAULTS = (faults.RedisError, faults.RedisClusterException, OSError)

Argument = bytes | str | int | float


class UnreachableError(StoreError):
    """Nothing answered, as opposed to an answer that refuses."""


class Connection:
    def __init__(self, address: Address, *, read_only: bool) -> None:
        self.name = f"The store {address.shown}"
        self._address = address
        # The braces put all of a store's keys in one slot of a cluster, as a script needs.
        self._prefix = f"{{multicache:{address.namespace}}}:"
        self._keys = [(self._prefix + part).encode() for part in _PARTS]
        self._script = _script(address, read_only)
        self._sha = hashlib.sha1(self._script, usedforsecurity=False).hexdigest()
        self._clients: dict[float, Redis | RedisCluster] = {}
        self._outage = Outage()
        self._closed = False
        self._may_have_restarted = True
        self._logs_every_write = False
        self._warned_of_snapshot = False

    def send(self, arguments: Sequence[Argument], wait: float, lease: str = "") -> Any:
        if wait == BRIEF_WAIT:
            self._outage.check()
        keys = [*self._keys, f"{self._prefix}lease:{lease}".encode()] if lease else self._keys
        try:
            try:
                reply = self._evaluate(keys, arguments, wait)
            except faults.MovedError:
                self._address = self._address._replace(cluster=True)
                self.forget_sockets()
                reply = self._evaluate(keys, arguments, wait)
        except _FAULTS as error:
            self._may_have_restarted = True
            raise self._explain(error) from error
        self._may_have_restarted = False
        self._outage.end()
        return reply

    def secure_withdrawal(self, *, patient: bool) -> None:
        """Keep a restart from bringing back the curated answers that a call has just removed."""
        try:
            node = self._node(PATIENT_WAIT if patient else BRIEF_WAIT)
            if replace_snapshot(node, PATIENT_WAIT if patient else 0) or not patient:
                return
            cause = "Redis has not finished saving one."
        except _FAULTS as error:
            cause = str(error)
        if not self._warned_of_snapshot:
            self._warned_of_snapshot = True
            log.warning(
                "%s may have removed curated answers that its last snapshot still holds, and a "
                "restart could bring back. Set appendonly yes, or save a new snapshot. %s",
                self.name,
                cause,
            )

    def forget_sockets(self) -> None:
        self._clients = {}

    def close(self) -> None:
        self._closed = True
        while self._clients:
            self._clients.popitem()[1].close()

    def _evaluate(self, keys: list[bytes], arguments: Sequence[Argument], wait: float) -> Any:
        client = self._client(wait)
        try:
            signs = self._signs("silence" if self._may_have_restarted else "", wait)
            return client.evalsha(self._sha, len(keys), *keys, *signs, *arguments)
        except faults.NoScriptError:
            # A server forgets scripts when it restarts, so the first call after that comes here.
            signs = self._signs("no script", wait)
            return client.eval(self._script, len(keys), *keys, *signs, *arguments)

    def _signs(self, of_restart: str, wait: float) -> tuple[str, int]:
        """What the script cannot find out for itself: no script may read the server's settings."""
        if of_restart:
            self._logs_every_write = logs_every_write(self._node(wait))
        return of_restart, int(self._logs_every_write)

    def _node(self, wait: float) -> Any:
        """The one server that holds the store."""
        client = self._client(wait)
        if isinstance(client, Redis):
            return client
        client.exists(self._keys[0])  # Only a call by key mends an outdated map of the nodes.
        return client.get_redis_connection(client.get_node_from_key(self._keys[0]))

    def _client(self, wait: float) -> Any:
        if client := self._clients.get(wait):
            return client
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
        if "ROLLED BACK" in str(error):
            return self._outage.begin(
                f"{self.name} has lost writes that this process saw, and may hold withdrawn "
                "answers. A process that has it open read-only cannot repair that."
            )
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
