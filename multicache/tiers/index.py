"""Nearest-neighbour search: an exact matrix for new vectors, and an hnswlib graph behind it.

Vectors arrive in the matrix, so storing and reopening cost no graph work, and `grow` moves them to
the graph off the request path. A small index never has a graph.
"""

import time
from collections.abc import Sequence
from threading import Event, Lock
from typing import Any

import numpy as np

from multicache.encoding import Vectors

# Below this the matrix is about as fast, and saves the 2.6 MB that an empty graph takes.
GRAPH_FROM = 4096
MATRIX_BESIDE_GRAPH = 128

_LINKS, _BUILD_BREADTH, _SEARCH_BREADTH = 16, 100, 64
_PRIVATE_CHUNK, _LOCKED_CHUNK = 256, 2


class _Matrix:
    def __init__(self) -> None:
        self.labels: list[int] = []
        self.row_of: dict[int, int] = {}
        self._rows: Vectors = np.empty((0, 0), np.float32)

    def add(self, labels: Sequence[int], vectors: Vectors) -> None:
        start, end = len(self.labels), len(self.labels) + len(labels)
        if end > len(self._rows):
            self._resize(end + end // 2, vectors.shape[1])
        self._rows[start:end] = vectors
        self.labels.extend(labels)
        self.row_of.update(zip(labels, range(start, end), strict=True))

    def remove(self, label: int) -> None:
        row, last = self.row_of.pop(label), self.labels.pop()
        count = len(self.labels)
        if last != label:
            self._rows[row], self.labels[row], self.row_of[last] = self._rows[count], last, row
        if len(self._rows) > 4 * max(count, MATRIX_BESIDE_GRAPH):
            self._resize(2 * count, self._rows.shape[1])
            self.row_of = dict(self.row_of)

    def vectors(self, labels: Sequence[int]) -> Vectors:
        return self._rows[[self.row_of[label] for label in labels]]

    def search(self, vector: Vectors, count: int) -> list[tuple[float, int]]:
        if not self.labels:
            return []
        scores = np.vecdot(self._rows[: len(self.labels)], vector)
        if len(scores) <= count:
            return list(zip(scores.tolist(), self.labels, strict=True))
        best = scores.argpartition(-count)[-count:]
        labels = map(self.labels.__getitem__, best.tolist())
        return list(zip(scores[best].tolist(), labels, strict=True))

    def _resize(self, rows: int, width: int) -> None:
        resized = np.empty((rows, width), np.float32)
        if self.labels:
            resized[: len(self.labels)] = self._rows[: len(self.labels)]
        self._rows = resized


class VectorIndex:
    """Unit vectors by label. hnswlib loses track of a label that is used twice, so none is."""

    def __init__(self) -> None:
        self._lock = Lock()
        self._matrix = _Matrix()
        self._graph: Any = None
        self._in_graph = 0
        self._next_label = 0

    @property
    def overdue(self) -> bool:
        """Whether `grow` has work."""
        limit = GRAPH_FROM if self._graph is None else MATRIX_BESIDE_GRAPH
        return len(self._matrix.labels) >= limit

    @property
    def hollow(self) -> bool:
        """Whether most of the graph is deleted, which makes it slow and wasteful."""
        return self._graph is not None and self._in_graph < self._graph.element_count // 4

    def add(self, vectors: Vectors) -> range:
        with self._lock:
            labels = range(self._next_label, self._next_label + len(vectors))
            self._next_label = labels.stop
            self._matrix.add(labels, vectors)
        return labels

    def remove(self, label: int) -> None:
        with self._lock:
            if label in self._matrix.row_of:
                self._matrix.remove(label)
            else:
                self._graph.mark_deleted(label)
                self._in_graph -= 1

    def search(self, vector: Vectors, count: int) -> list[tuple[float, int]]:
        """Similarity and label of the nearest vectors, the nearest first."""
        with self._lock:
            found = self._matrix.search(vector, count)
            reachable = min(count, self._in_graph)
            while reachable:
                try:
                    labels, distances = self._graph.knn_query(vector, reachable, num_threads=1)
                except RuntimeError:  # Its way to say that it reached fewer than were asked for.
                    reachable //= 2
                    continue
                found += zip((1 - distances[0]).tolist(), labels[0].tolist(), strict=True)
                break
        found.sort(reverse=True)
        return found[:count]

    def grow(self, stop: Event) -> None:
        """Move the matrix to the graph while searches go on. One thread at a time may call it."""
        if self._graph is None:
            self._build(stop)
        while self._matrix.labels and not stop.is_set():
            with self._lock:
                labels = self._matrix.labels[-_LOCKED_CHUNK:]
                self._insert(self._graph, labels, self._matrix.vectors(labels))
                self._hand_over(labels)
            time.sleep(0)  # Locks are not fair: let a waiting search in.

    def _build(self, stop: Event) -> None:
        """Build the first graph aside, so that no search waits for it."""
        import hnswlib

        with self._lock:
            planned = list(self._matrix.labels)
            width = self._matrix.vectors([]).shape[1]
        graph = hnswlib.Index("ip", width)
        graph.init_index(len(planned) + 1, _LINKS, _BUILD_BREADTH, allow_replace_deleted=True)
        graph.set_ef(_SEARCH_BREADTH)
        built: list[int] = []
        for start in range(0, len(planned), _PRIVATE_CHUNK):
            if stop.is_set():
                return
            with self._lock:
                chunk = planned[start : start + _PRIVATE_CHUNK]
                labels = [label for label in chunk if label in self._matrix.row_of]
                vectors = self._matrix.vectors(labels)
            self._insert(graph, labels, vectors)
            built += labels
        with self._lock:
            self._graph = graph
            self._hand_over(built)

    def _insert(self, graph: Any, labels: list[int], vectors: Vectors) -> None:
        vacant = graph.element_count - self._in_graph if graph is self._graph else 0
        needed = graph.element_count + len(labels) - vacant
        if needed > graph.max_elements:
            graph.resize_index(needed + needed // 4)
        if labels:
            graph.add_items(vectors, labels, num_threads=1, replace_deleted=True)

    def _hand_over(self, labels: list[int]) -> None:
        for label in reversed(labels):
            if label in self._matrix.row_of:
                self._matrix.remove(label)
                self._in_graph += 1
            else:
                self._graph.mark_deleted(label)
