"""Which captions begin a scene, when they do not arrive in order."""

import math
from bisect import insort
from collections.abc import Collection
from dataclasses import dataclass, replace
from itertools import groupby, pairwise

from multicache.vision.captions import Caption


@dataclass(slots=True, eq=False)
class _Mark:
    caption: Caption
    announced: bool = False


class Timeline:
    """Each run of equal captions, in order of time, is announced as `changed` exactly once."""

    def __init__(self) -> None:
        self._marks: list[_Mark] = []

    @property
    def text(self) -> str | None:
        return self._marks[-1].caption.text if self._marks else None

    def place(self, caption: Caption, open_times: Collection[float]) -> list[Caption]:
        """The captions to yield: this one, and again any that it shows to have begun a scene.

        `open_times` are those of the frames that may yet be placed before the newest one.
        """
        new = _Mark(caption)
        insort(self._marks, new, key=lambda mark: mark.caption.time)
        again = []
        for _, marks in groupby(self._marks, lambda mark: mark.caption.text):
            first, *rest = marks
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
            if not gap and left.caption.text == right.caption.text
        ]
        for left, right in joined + joined[::-1]:
            left.announced = right.announced = left.announced or right.announced
        self._marks, beside_gap = [], None
        for mark, (gap_before, gap_after) in zip(marks, pairwise(gaps), strict=True):
            if gap_before or gap_after:
                self._marks.append(beside_gap := mark)
            elif beside_gap and beside_gap.caption.text != mark.caption.text:
                self._marks.append(mark)  # It keeps two runs of one text apart.
                beside_gap = None
