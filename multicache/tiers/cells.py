"""Search over so many vectors that a graph would take minutes to build, at every start."""

import random
from collections.abc import Iterator, Sequence
from threading import Lock

from multicache.encoding import Vectors
from multicache.tiers.cell_map import SAMPLES_PER_CELL, CellMap
from multicache.tiers.graph import arrived
from multicache.tiers.matrix import Matrix

_CELLS = 1024
_SCAN, _SHORTLIST = 20_000, 160
_NARROW_CELLS, _NARROW_SCAN, _RIVALS = 8, 3_500, 32
"""A search for a few results tries this first, and most hits end there."""
_PAGE = 8192


class Cells:
    """A map names the likely vectors, and the matrix scores them. With no map, it scores all."""

    def __init__(self, matrix: Matrix) -> None:
        self._matrix = matrix
        self._map: CellMap | None = None
        self.room = 0
        """The map is drawn anew when it has more places than this."""

    def __contains__(self, label: int) -> bool:
        return label in self._matrix

    @property
    def labels(self) -> Sequence[int]:
        return self._matrix.labels

    @property
    def stale(self) -> bool:
        """Whether it has doubled since it was mapped, or a third of the map has been removed."""
        return self._map is None or self._map.places > min(self.room, 1.5 * len(self.labels))

    def add(self, labels: Sequence[int], vectors: Vectors) -> None:
        self._matrix.add(labels, vectors)
        if self._map and labels:
            self._map.add(labels, vectors)

    def remove(self, label: int) -> None:
        self._matrix.remove(label)

    def vectors(self, labels: Sequence[int]) -> Vectors:
        return self._matrix.vectors(labels)

    def search(self, vector: Vectors, count: int) -> list[tuple[float, int]]:
        if self._map is None:
            return self._matrix.search(vector, count)
        cells = self._map.nearest_cells(vector)
        if count < _RIVALS:
            likely = self._map.shortlist(vector, cells[:_NARROW_CELLS], _NARROW_SCAN, _RIVALS)
            found = sorted(self._matrix.search(vector, _RIVALS, among=likely), reverse=True)
            if arrived(found):
                return found[:count]
        likely = self._map.shortlist(vector, cells, _SCAN, _SHORTLIST + 2 * count)
        return self._matrix.search(vector, count, among=likely)

    def remap(self, lock: Lock) -> Iterator[None]:
        """Draw a new map aside. `lock` keeps off other callers; nothing may be added meanwhile."""
        with lock:
            planned = list(self.labels)
            wanted = min(len(planned), _CELLS * SAMPLES_PER_CELL)
            sample = self.vectors(random.Random(0).sample(planned, wanted))
        if not planned:
            return
        new = CellMap(sample)
        for start in range(0, len(planned), _PAGE):
            with lock:
                labels = [label for label in planned[start : start + _PAGE] if label in self]
                vectors = self.vectors(labels)
            if labels:
                new.add(labels, vectors)
            yield
        with lock:
            self._map, self.room = new, 2 * new.places
