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
        self._row_of: dict[int, int] = {}
        self._rows: Vectors = np.empty((0, 0), np.float32)

    def __contains__(self, label: int) -> bool:
        return label in self._row_of

    def add(self, labels: Sequence[int], vectors: Vectors) -> None:
        if not labels:
            return
        start, end = len(self.labels), len(self.labels) + len(labels)
        if end > len(self._rows):
            self._resize(end + end // 2, vectors.shape[1])
        self._rows[start:end] = vectors
        self.labels.extend(labels)
        self._row_of.update(zip(labels, range(start, end), strict=True))

    def remove(self, label: int) -> None:
        row, last = self._row_of.pop(label), self.labels.pop()
        count = len(self.labels)
        if last != label:
            self._rows[row], self.labels[row], self._row_of[last] = self._rows[count], last, row
        if len(self._rows) > 4 * max(count, _FEWEST_ROWS):
            self._resize(2 * count, self._rows.shape[1])
            self._row_of = dict(self._row_of)

    def vectors(self, labels: Sequence[int]) -> Vectors:
        return self._rows[[self._row_of[label] for label in labels]]

    def search(
        self, vector: Vectors, count: int, among: Sequence[int] | None = None
    ) -> list[tuple[float, int]]:
        """`among` may name labels that are not here."""
        labels = self.labels if among is None else [each for each in among if each in self._row_of]
        if not labels:
            return []
        rows = self._rows[: len(labels)] if among is None else self.vectors(labels)
        scores = np.vecdot(rows, vector)
        if len(scores) <= count:
            return list(zip(scores.tolist(), labels, strict=True))
        best = scores.argpartition(-count)[-count:]
        return list(zip(scores[best].tolist(), map(labels.__getitem__, best.tolist()), strict=True))

    def _resize(self, rows: int, width: int) -> None:
        resized = np.empty((rows, width), np.float32)
        if resized.nbytes > _LARGE:
            # The allocator would keep a block like this after it is freed; a map goes back.
            block = mmap.mmap(-1, resized.nbytes, access=mmap.ACCESS_COPY)
            resized = np.frombuffer(block, np.float32).reshape(rows, width)
        if self.labels:
            resized[: len(self.labels)] = self._rows[: len(self.labels)]
        self._rows = resized
