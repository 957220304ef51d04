"""One partition's keys, indexed."""

import time
from collections import deque
from collections.abc import Callable, Iterable, Sequence
from threading import Lock
from typing import NamedTuple

import numpy as np

from multicache.encoding import Vectors
from multicache.stores.base import Store
from multicache.stores.records import Change, Member
from multicache.tiers.index import VectorIndex

_PAGE = 4096
_new = tuple.__new__  # Twice as fast as calling a NamedTuple, and a lookup makes dozens.
_FOREIGN_AT_A_TIME = 16


class Neighbour(NamedTuple):
    similarity: float
    key_id: int
    answer_id: int
    kin: int
    static: bool
    sketch: bytes
    """The direction of its vector, a signed byte a dimension. Empty unless the policy wants it."""


class Source(NamedTuple):
    """Where tiers get their vectors."""

    store: Store
    fingerprint: Callable[[], str]
    embed: Callable[[Sequence[int]], tuple[list[int], Vectors]]
    """Encodes the queries of those of the keys that are live, and says which they were."""
    sketches: bool = False


class Tier:
    """Loads on first use. Changes may be queued before that: applying one twice is harmless."""

    def __init__(self, partition: str, static: bool, source: Source) -> None:
        self._partition, self._static, self._source = partition, static, source
        self._lock = Lock()
        self._loaded = False
        self._members: dict[int, tuple[int, int, int, bool, bytes]] = {}
        self._label_of: dict[int, int] = {}
        # Keys that were stored by a worker with another encoder.
        self._foreign: dict[int, Member] = {}
        self.index = VectorIndex()
        self.changes: deque[Change] = deque()
        self.last_used = time.monotonic()

    @property
    def behind(self) -> bool:
        return bool(self.changes or self._foreign) or not self._loaded

    @property
    def empty(self) -> bool:
        return not self._members and not self.behind

    def nearest(self, vector: Vectors, count: int) -> list[Neighbour]:
        with self._lock:
            if self.behind:
                self._catch_up()
            if not self._members:
                return []
            members = self._members
            return [
                _new(Neighbour, (similarity if similarity < 1 else 1.0, *members[label]))
                for similarity, label in self.index.search(vector, count)
            ]

    def catch_up(self) -> None:
        with self._lock:
            self._catch_up()

    def discard(self, key_id: int) -> None:
        """Forget a key that the store no longer serves."""
        self.changes.append(Change(self._partition, key_id, None, 0))

    def _catch_up(self) -> None:
        # Unloaded until the end, so that a failure half way is made good by a fresh load.
        loaded, self._loaded = self._loaded, False
        arrivals = {}
        if not loaded:
            self.index, self._members, self._label_of, self._foreign = VectorIndex(), {}, {}, {}
            arrivals = {key.key_id: key for key in self._source.store.members(self._partition)}
        while self.changes:
            _, key_id, answer_id, kin = self.changes.popleft()
            self._foreign.pop(key_id, None)
            if answer_id is None:
                arrivals.pop(key_id, None)
                if (label := self._label_of.pop(key_id, None)) is not None:
                    del self._members[label]
                    self.index.remove(label)
            elif key_id in self._label_of:
                label = self._label_of[key_id]
                self._members[label] = (key_id, answer_id, kin, *self._members[label][3:])
            else:
                arrivals[key_id] = Member(key_id, answer_id, kin)
        self._read_vectors(arrivals)
        if self._foreign:
            count = min(len(self._foreign), _FOREIGN_AT_A_TIME)
            newest = dict(self._foreign.popitem() for _ in range(count))
            key_ids, vectors = self._source.embed(list(newest))
            self._add(map(newest.__getitem__, key_ids), vectors)
        self._loaded = True

    def _read_vectors(self, arrivals: dict[int, Member]) -> None:
        key_ids = list(arrivals)
        for start in range(0, len(key_ids), _PAGE):
            ours, own = self._source.fingerprint(), {}
            page = self._source.store.vectors(key_ids[start : start + _PAGE])
            for key_id, fingerprint, vector in page:
                if fingerprint == ours:
                    own[key_id] = vector
                else:
                    self._foreign[key_id] = arrivals[key_id]
            if own:
                vectors = np.frombuffer(b"".join(own.values()), "<f4").reshape(len(own), -1)
                self._add(map(arrivals.__getitem__, own), vectors)

    def _add(self, members: Iterable[Member], vectors: Vectors) -> None:
        if not len(vectors):
            return
        sketches = [b""] * len(vectors)
        if self._source.sketches:
            scaled = vectors * (127 / np.abs(vectors).max(axis=1, keepdims=True))
            sketches = [row.tobytes() for row in np.rint(scaled).astype(np.int8)]
        for label, member, sketch in zip(self.index.add(vectors), members, sketches, strict=True):
            self._members[label] = (*member, self._static, sketch)
            self._label_of[member.key_id] = label
