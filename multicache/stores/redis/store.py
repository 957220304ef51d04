"""The store's contract on Redis or Valkey. The work is done by the Lua script beside this file."""

import logging
import math
from collections.abc import Iterator, Mapping, Sequence
from itertools import chain
from typing import Any

from multicache.errors import SettingError, StoreError
from multicache.stores.outage import BRIEF_WAIT, PATIENT_WAIT
from multicache.stores.records import (
    Change,
    Entry,
    Feed,
    FencedError,
    FullEntry,
    Invalidation,
    Limits,
    Member,
    NewAnswer,
    NewKey,
    StoredAnswer,
    Totals,
)
from multicache.stores.redis.address import parse_address
from multicache.stores.redis.connection import Argument, Connection, UnreachableError
from multicache.stores.redis.server import Server
from multicache.stores.rules import check_fit, is_users_write, pack_labels, pages, unpack_labels

log = logging.getLogger(__name__)

# Redis serves nobody else while a script runs, so long reads and sweeps go by pages.
_KEYS_PER_PAGE = 1000
_ANSWERS_PER_PAGE = 64
# One `add` cannot be split, and so a large one is given longer.
_BULK_WAIT = 120.0


class RedisStore:
    """A store that many hosts share. It needs no server modules."""

    def __init__(self, url: str, *, read_only: bool = False) -> None:
        self.shared = True
        self._read_only = read_only
        self._connection = Connection(parse_address(url), read_only=read_only)
        self._server = Server(self._connection)
        try:
            self.totals()
        except (TypeError, ValueError) as error:
            raise SettingError(f"The store's URL has an unusable option: {error}") from None
        except UnreachableError as error:
            # A worker that starts during an outage must still serve.
            if read_only:
                raise
            log.warning("%s", error)

    def find(self, partitions: Sequence[str], digest: bytes, now: float) -> tuple[list[Entry], int]:
        newest_curated, *rows = self._server.run("find", (digest, float(now), *partitions))
        return [Entry._make(_entry(row)) for row in rows], newest_curated

    def fetch(self, key_ids: Sequence[int], digest: bytes, now: float) -> list[FullEntry]:
        return [
            FullEntry._make((*_entry(row), row[6], row[9] if row[7] is None else row[7], *row[8:]))
            for row in self._server.run("fetch", (digest, float(now), *map(int, key_ids)))
        ]

    def changes(self, after: int | None) -> Feed:
        revision, fence, lines = self._server.run("changes", () if after is None else (after,))
        if lines is None:
            return Feed(revision, fence, None)
        changes = [
            Change(partition, int(key), None if answer == "-" else int(answer), int(kin))
            for _, key, answer, kin, partition in _fields(lines, 5)
        ]
        return Feed(revision, fence, changes)

    def members(self, partition: str) -> list[Member]:
        members: dict[int, Member] = {}
        page = [[""]]
        while page := _fields(
            self._server.run("members", (partition, " ".join(page[-1]), _KEYS_PER_PAGE)), 3
        ):
            members |= {int(key): Member(int(key), int(to), int(kin)) for kin, key, to in page}
            if len(page) < _KEYS_PER_PAGE:
                break
        return sorted(members.values())

    def vectors(self, key_ids: Sequence[int]) -> list[tuple[int, str, bytes]]:
        return [
            (key_id, fingerprint.decode(), vector)
            for page in pages(key_ids, _KEYS_PER_PAGE)
            for key_id, fingerprint, vector in self._server.run("vectors", list(map(int, page)))
        ]

    def foreign_keys(self, modality: str, fingerprint: str) -> list[int]:
        return sorted(set(self._paged("foreign_keys", _KEYS_PER_PAGE, modality, fingerprint)))

    def set_vectors(self, fingerprint: str, vectors: Mapping[int, bytes]) -> None:
        arguments: list[Argument] = [fingerprint]
        for key_id, vector in vectors.items():
            arguments += (int(key_id), vector)
        self._write("set_vectors", arguments, PATIENT_WAIT)

    def add(
        self,
        answers: Sequence[NewAnswer],
        limits: Limits,
        now: float,
        *,
        fence: int | None = None,
        replacing: Sequence[Sequence[str]] = (),
    ) -> list[int | None]:
        check_fit(answers, limits)
        arguments: list[Argument] = [*limits, float(now), "" if fence is None else fence]
        arguments += (len(replacing), *map(pack_labels, replacing))
        for key, value, labels in answers:
            arguments += (*_key(key), value, pack_labels(labels))
        wait = PATIENT_WAIT if is_users_write(answers, replacing) else BRIEF_WAIT
        ids: list[int | None] | None = self._write(
            "add", arguments, _BULK_WAIT if len(answers) > _KEYS_PER_PAGE else wait
        )
        if ids is None:
            raise FencedError
        return ids

    def promote(self, key: NewKey, answer_id: int, limits: Limits, now: float, fence: int) -> bool:
        stored = self._write("promote", (*limits, float(now), fence, int(answer_id), *_key(key)))
        if stored is None:
            raise FencedError
        return bool(stored)

    def labels(self, answer_id: int) -> Sequence[str] | None:
        packed = self._server.run("labels", (int(answer_id),))
        return None if packed is None else unpack_labels(packed)

    def record(self, digest: bytes, verdicts: Mapping[int, bool]) -> None:
        self._write("record", (digest, *map(int, chain.from_iterable(verdicts.items()))))

    def reject(self, partition: str, digest: bytes, answer_id: int) -> None:
        self._write("reject", (partition, digest, int(answer_id)), PATIENT_WAIT)

    def merge(self, partition: str, kin: int, into: int) -> None:
        self._write("merge", (partition, int(kin), int(into)))

    def remove_key(self, key_id: int) -> None:
        self._write("remove_key", (int(key_id),))

    def invalidate(self, invalidation: Invalidation) -> int:
        reach = (pack_labels(invalidation.labels), int(invalidation.curated))
        return int(self._write("invalidate", reach, PATIENT_WAIT))

    def invalidations(self, fence: int) -> tuple[list[Invalidation], int] | None:
        current, lines = self._server.run("invalidations", (fence,))
        if lines is None:
            return None
        since = [
            Invalidation(unpack_labels(labels), curated == "1")
            for _, curated, labels in _fields(lines, 3)
        ]
        return since, current

    def touch(self, hits: Mapping[int, int]) -> None:
        for page in pages(list(hits.items()), _KEYS_PER_PAGE):
            self._write("touch", list(map(int, chain.from_iterable(page))))

    def sweep(self, limits: Limits, now: float) -> None:
        while not self._write("sweep", (*limits, float(now), _KEYS_PER_PAGE)):
            pass

    def lease(self, name: str, holder: str, seconds: float) -> bool:
        milliseconds = max(1, math.ceil(1000 * seconds))
        return bool(self._write("lease", (holder, milliseconds), lease=name))

    def release(self, name: str, holder: str) -> None:
        self._write("release", (holder,), lease=name)

    def note(self, name: str) -> bytes | None:
        value: bytes | None = self._server.run("note", (name,))
        return value

    def set_note(self, name: str, value: bytes) -> None:
        self._write("set_note", (name, value), PATIENT_WAIT)

    def totals(self) -> Totals:
        return Totals(*self._server.run("totals", ()))

    def answers(self, now: float) -> Iterator[StoredAnswer]:
        for row in self._paged("answers", _ANSWERS_PER_PAGE, float(now)):
            answer_id, partition, digest, query, value, packed, curated, expires, hits = row
            labels = unpack_labels(packed)
            yield StoredAnswer(
                answer_id,
                partition.decode(),
                digest,
                query,
                value,
                labels,
                bool(curated),
                float(expires),
                hits,
            )

    def pause(self) -> None:
        """Nothing need wait: the child makes its own connections."""

    def resume(self) -> None:
        self._server.adopt()

    def close(self) -> None:
        self._connection.close()

    def _write(
        self, call: str, arguments: Sequence[Argument], wait: float = BRIEF_WAIT, lease: str = ""
    ) -> Any:
        if self._read_only:
            raise StoreError(f"{self._connection.name} is open read-only.")
        return self._server.run(call, arguments, wait, lease)

    def _paged(self, call: str, size: int, *arguments: Argument) -> Iterator[Any]:
        last = b""
        while last is not None:
            last, rows = self._server.run(call, (last, size, *arguments))
            yield from rows


def _key(key: NewKey) -> tuple[Argument, ...]:
    return (*key[:5], int(key.kin), int(key.rank), float(key.expires))


def _entry(row: list[Any]) -> tuple[Any, ...]:
    return (row[0], row[1], row[2].decode(), *row[3:6])


def _fields(lines: bytes, count: int) -> list[list[str]]:
    """Many short records come as one text, which the client parses far faster than a list."""
    return [line.split(" ", count - 1) for line in lines.decode().splitlines()]
