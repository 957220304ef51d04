"""Approximate search over many vectors, with hnswlib."""

from collections.abc import Sequence
from contextlib import suppress
from itertools import compress
from typing import Any

import numpy as np

from multicache.encoding import Vectors

_LINKS, _BUILD_BREADTH = 16, 100
FIRST_BREADTH, WIDEST_BREADTH = 64, 256
_SMALL, _LEAST_BREADTH = 16_384, 32
"""In a graph this small, a narrower search finds close matches just as surely."""
# A vector that so much narrower a search finds by itself is also found by queries near it.
_AUDIT_NARROWING = 4
_SAME, _NEARLY_SAME = 1e-5, 0.03
_CROWD = 8
_THREADS = 2
"""For building and audits. hnswlib uses one for up to four vectors a thread."""
_ARRIVED, _STANDS_OUT = 0.9, 0.2


def arrived(found: Sequence[tuple[float, int]]) -> bool:
    """Whether a narrow search is enough: its first is very similar, and far ahead of its last."""
    return bool(found) and found[0][0] >= max(_ARRIVED, found[-1][0] + _STANDS_OUT)


class Graph:
    """A removed vector keeps its place. hnswlib can reuse one, but that takes ten times as long as
    an insertion and cuts other vectors off. No search may overlap `add`."""

    def __init__(self, width: int, room: int, breadth: int) -> None:
        import hnswlib

        self.labels: set[int] = set()
        self.places = 0
        self.leaky = False
        """Whether its last audit found many vectors lost."""
        self._audited_places = 0
        self._first_breadth = self._breadth = breadth
        self._hnsw: Any = hnswlib.Index("ip", width)
        self._hnsw.init_index(room, _LINKS, _BUILD_BREADTH)
        self._hnsw.set_ef(self._breadth // _AUDIT_NARROWING)

    def __contains__(self, label: int) -> bool:
        return label in self.labels

    @property
    def room(self) -> int:
        return int(self._hnsw.max_elements)

    @property
    def waste(self) -> float:
        return 1 - len(self.labels) / max(1, self.places)

    @property
    def unaudited(self) -> float:
        """The share of it that was added since `begin_audit`."""
        return (self.places - self._audited_places) / max(1, self.places)

    def add(self, labels: Sequence[int], vectors: Vectors) -> None:
        if not labels:
            return
        self.places += len(labels)
        if self.places > self.room:
            self._hnsw.resize_index(self.places + self.places // 4)
        self._hnsw.add_items(vectors, labels, num_threads=_THREADS)
        self.labels.update(labels)

    def remove(self, label: int) -> None:
        self.labels.remove(label)
        self._hnsw.mark_deleted(label)

    def vectors(self, labels: Sequence[int]) -> Vectors:
        return np.asarray(self._hnsw.get_items(labels), np.float32)

    def search(self, vector: Vectors, count: int) -> list[tuple[float, int]]:
        if self._breadth > self._first_breadth:
            narrow = max(count, self._breadth // _AUDIT_NARROWING)
            found = self._search(vector, narrow, narrow)
            if arrived(found):
                return found[:count]
        elif self._breadth == FIRST_BREADTH and self.places < _SMALL:
            return self._search(vector, count, _LEAST_BREADTH + count * 2 // 3)
        return self._search(vector, count, self._breadth)

    def _search(self, vector: Vectors, count: int, breadth: int) -> list[tuple[float, int]]:
        # hnswlib searches as broadly as the results asked for, which leaves its `ef` to audits.
        wanted = min(max(count, breadth), len(self.labels))
        while wanted:
            try:
                labels, distances = self._hnsw.knn_query(vector, wanted, num_threads=1)
            except RuntimeError:  # Its way to say that it reached fewer than were asked for.
                wanted //= 2
                continue
            scores = (1 - distances[0, :count]).tolist()
            return list(zip(scores, labels[0, :count].tolist(), strict=True))
        return []

    def begin_audit(self) -> list[int]:
        self._audited_places = self.places
        return list(self.labels)

    def lost(self, labels: Sequence[int], vectors: Vectors) -> list[int]:
        """Those that a narrow search for their own vector does not find."""
        return list(compress(labels, self._distances(vectors, 1) > _SAME))

    def crowded(self, labels: Sequence[int], vectors: Vectors) -> list[int]:
        """Those that already have several near copies here."""
        return list(compress(labels, self._distances(vectors, _CROWD) < _NEARLY_SAME))

    def widen(self) -> bool:
        """Search twice as broadly from now on, unless that would be too slow."""
        if self._breadth >= WIDEST_BREADTH:
            return False
        self._breadth *= 2
        self._hnsw.set_ef(self._breadth // _AUDIT_NARROWING)
        return True

    def _distances(self, vectors: Vectors, rank: int) -> Vectors:
        """From each vector to its nearest of that rank, by a narrow search."""
        if len(vectors) and len(self.labels) >= rank:
            with suppress(RuntimeError):
                return np.asarray(self._hnsw.knn_query(vectors, rank, _THREADS)[1][:, -1])
        return np.full(len(vectors), np.inf, np.float32)
