"""A shortlist of the vectors near a query, out of very many.

Each vector belongs to the cell with the nearest centre, and is known there by the signs of its
offset from that centre. Offsets tell near-identical vectors apart, which their own signs would not.
"""

from bisect import bisect_left
from collections.abc import Sequence
from itertools import accumulate
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from multicache.encoding import Vectors

SAMPLES_PER_CELL, _MOST_CELLS = 16, 64
_ROUNDS = 4
_SIGNS = 384
_COSINES = np.cos(np.linspace(0, np.pi, _SIGNS + 1), dtype=np.float32)
"""Of the angle between two offsets, by the number of signs in which they differ."""


class _Cell(NamedTuple):
    labels: NDArray[np.int64]
    lengths: Vectors
    signs: NDArray[np.uint64]
    """A column for each vector."""


class CellMap:
    def __init__(self, sample: Vectors) -> None:
        dice = np.random.default_rng(0)
        self.places = 0
        self._centres = _centres(sample, dice)
        self._directions = _directions(self._centres)
        self._axes = _axes(sample.shape[1], dice)
        self._centres_on_axes = self._centres @ self._axes.T
        empty = _Cell(np.empty(0, np.int64), np.empty(0, np.float32), _signs(self._axes.T[:0]))
        self._cells = [empty] * len(self._centres)

    def add(self, labels: Sequence[int], vectors: Vectors) -> None:
        homes = (vectors @ self._directions.T).argmax(axis=1)
        order = homes.argsort(kind="stable")
        offsets = vectors[order] - self._centres[homes[order]]
        lengths = np.linalg.norm(offsets, axis=1)
        new = _Cell(np.asarray(labels)[order], lengths, _signs(offsets @ self._axes.T))
        numbers, starts = np.unique(homes[order], return_index=True)
        for number, start, end in zip(numbers, starts, [*starts[1:], None], strict=True):
            arrivals = _Cell._make(part[..., start:end] for part in new)
            self._cells[number] = _joined([self._cells[number], arrivals])
        self.places += len(labels)

    def nearest_cells(self, vector: Vectors) -> list[int]:
        return list((-np.vecdot(self._directions, vector)).argsort()[:_MOST_CELLS].tolist())

    def shortlist(self, vector: Vectors, cells: list[int], scanned: int, count: int) -> list[int]:
        """The likeliest labels, removed ones included, in the first cells that hold `scanned`."""
        sizes = [len(self._cells[number].labels) for number in cells]
        sizes = sizes[: bisect_left(list(accumulate(sizes)), scanned) + 1]
        numbers = cells[: len(sizes)]
        labels, lengths, signs = _joined([self._cells[number] for number in numbers])
        if len(labels) <= count:
            return list(labels.tolist())
        offsets = np.vecdot(self._axes, vector) - self._centres_on_axes[numbers]
        signs ^= _signs(offsets).repeat(sizes, axis=1)
        cosines = _COSINES.take(np.bitwise_count(signs).sum(axis=0, dtype=np.uint16))
        reach = np.linalg.norm(vector - self._centres[numbers], axis=1).repeat(sizes)
        distances = reach * (reach - 2 * lengths * cosines) + lengths * lengths
        return list(labels[distances.argpartition(count)[:count]].tolist())


def _joined(cells: Sequence[_Cell]) -> _Cell:
    return _Cell(*(np.concatenate(parts, axis=-1) for parts in zip(*cells, strict=True)))


def _signs(offsets: Vectors) -> NDArray[np.uint64]:
    return np.ascontiguousarray(np.packbits(offsets > 0, axis=1).view(np.uint64).T)


def _directions(centres: Vectors) -> Vectors:
    """Cells are chosen by angle. By distance, those with short centres would swallow the rest."""
    return np.asarray(centres / np.linalg.norm(centres, axis=1, keepdims=True).clip(1e-9))


def _centres(sample: Vectors, dice: np.random.Generator) -> Vectors:
    """A few rounds of k-means."""
    centres = dice.choice(sample, max(len(sample) // SAMPLES_PER_CELL, 1), replace=False)
    for _ in range(_ROUNDS):
        homes, sums = (sample @ _directions(centres).T).argmax(axis=1), np.zeros_like(centres)
        np.add.at(sums, homes, sample)
        sizes = np.bincount(homes, minlength=len(centres))
        centres = sums[sizes > 0] / sizes[sizes > 0, None].astype(np.float32)
    return centres


def _axes(width: int, dice: np.random.Generator) -> Vectors:
    """Random directions, as near to right angles as the width allows."""
    left, _, right = np.linalg.svd(dice.standard_normal((_SIGNS, width)), full_matrices=False)
    return np.asarray(left @ right, np.float32)
