"""Exact search over a few vectors."""

import mmap
from collections.abc import Sequence

import numpy as np

from multicache.encoding import Vectors

_FEWEST_ROWS = 128
_LARGE = 2**19


class Matrix:
    def __init__(self) -> None:
        self.labels: list[int] = []
        self.row_of: dict[int, int] = {}
        self._rows: Vectors = np.empty((0, 0), np.float32)

    def add(self, labels: Sequence[int], vectors: Vectors) -> None:
        if not labels:
            return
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
        if len(self._rows) > 4 * max(count, _FEWEST_ROWS):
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
        if resized.nbytes > _LARGE:
            # The allocator would keep a block like this after it is freed; a map goes back.
            block = mmap.mmap(-1, resized.nbytes, access=mmap.ACCESS_COPY)
            resized = np.frombuffer(block, np.float32).reshape(rows, width)
        if self.labels:
            resized[: len(self.labels)] = self._rows[: len(self.labels)]
        self._rows = resized
