"""Which captions begin a scene, when they do not arrive in order."""

import math
from bisect import insort
from collections.abc import Collection
from dataclasses import dataclass, replace
from itertools import pairwise

from multicache.vision.captions import Caption


@dataclass(slots=True, eq=False)
class _Mark:
    caption: Caption
    announced: bool = False
    apart: bool = False
    """Another scene, since forgotten, lay between this mark and the one before it."""


class Timeline:
    """Each run of equal captions, in order of time, is announced as `changed` exactly once."""

    def __init__(self) -> None:
        self._marks: list[_Mark] = []

    @property
    def text(self) -> str | None:
        return self._marks[-1].caption.text if self._marks else None

    @property
    def time(self) -> float:
        return self._marks[-1].caption.time if self._marks else -math.inf

    def place(self, caption: Caption, open_times: Collection[float]) -> list[Caption]:
        """The captions to yield: this one, and again any that it shows to have begun a scene.

        `open_times` are those of the frames that may yet be placed before the newest one.
        """
        new = _Mark(caption)
        insort(self._marks, new, key=lambda mark: mark.caption.time)
        again = []
        runs = [self._marks[:1]]
        for earlier, later in pairwise(self._marks):
            if not _continues(earlier, later):
                runs.append([])
            runs[-1].append(later)
        for first, *rest in runs:
            if not any(mark.announced for mark in (first, *rest)):
                first.announced = True
                again += [] if first is new else [first.caption]
        placed = [replace(caption, changed=new.announced)] + [
            replace(earlier, changed=True, reused=True, vlm_seconds=0, cache_seconds=0)
            for earlier in again
        ]
        self._forget(open_times)
        return sorted(placed, key=lambda each: each.time)

    def _forget(self, open_times: Collection[float]) -> None:
        """Keep only the marks that a later arrival could fall beside."""
        marks = self._marks
        times = [-math.inf, *(mark.caption.time for mark in marks)]
        gaps = [any(a < time < b for time in open_times) for a, b in pairwise(times)] + [True]
        joined = [
            (left, right)
            for (left, right), gap in zip(pairwise(marks), gaps[1:], strict=False)
            if not gap and _continues(left, right)
        ]
        for left, right in joined + joined[::-1]:
            left.announced = right.announced = left.announced or right.announced
        self._marks, apart = [], False
        for index, mark in enumerate(marks):
            if gaps[index] or gaps[index + 1]:
                self._marks.append(mark)
                mark.apart, apart = mark.apart or apart, False
            else:
                apart = apart or not index or not _continues(marks[index - 1], mark)
                apart = apart or not _continues(mark, marks[index + 1])


def _continues(earlier: _Mark, later: _Mark) -> bool:
    return earlier.caption.text == later.caption.text and not later.apart
