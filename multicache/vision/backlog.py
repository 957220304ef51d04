"""Frames that wait for work, and which of them to give up when there are too many."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import cv2
import numpy as np
from numpy.typing import NDArray

from multicache.vision.images import Frame
from multicache.vision.sources import Sample

if TYPE_CHECKING:
    from multicache.cache import Lookup

_MOST_BYTES = 64 * 2**20
_FEWEST_FRAMES = 3
_LONGEST_UNSEEN = 0.5


@dataclass(eq=False)
class Waiting:
    sample: Sample
    seen: Frame
    """The frame as the cache sees it."""
    lookup: Lookup | None = None
    """Its miss, until another caption is stored that it might reuse."""
    cache_seconds: float = 0
    failures: int = 0
    stored_at_first_failure: int = 0
    """How many captions its camera had got by then. More mean that the VLM works for others."""

    @cached_property
    def _thumbnail(self) -> NDArray[np.float32]:
        small = cv2.resize(cv2.resize(self.seen, (256, 144)), (64, 36), None, 0, 0, cv2.INTER_AREA)
        return small.astype(np.float32).ravel()

    def distance(self, other: Waiting) -> float:
        """The fourth power lets a small object outweigh faint change all over the frame."""
        squares = np.square(self._thumbnail - other._thumbnail)
        return float(np.dot(squares, squares) ** 0.25)


class Backlog:
    """In order of time. When it is full, it gives up the frame that adds least to the story."""

    def __init__(self, most: int) -> None:
        self.frames: list[Waiting] = []
        self._most = most
        self._taken: Waiting | None = None

    def add(self, frame: Waiting) -> None:
        self.frames.append(frame)
        self.frames.sort(key=lambda waiting: waiting.sample.time)
        room = max(_FEWEST_FRAMES, min(self._most, _MOST_BYTES // frame.seen.nbytes))
        while len(self.frames) > room:
            del self.frames[min(range(len(self.frames) - 1), key=self._worth)]

    def take_next(self) -> Waiting:
        """The newest frame, unless skipping to it would leave a gap or pass over an event."""
        while self._taken and len(self.frames) > 1:
            oldest, following, newest = self.frames[0], self.frames[1], self.frames[-1]
            gap = following.sample.time - self._taken.sample.time
            detour = min(oldest.distance(self._taken), oldest.distance(newest))
            if gap > _LONGEST_UNSEEN or detour > 1.5 * newest.distance(self._taken):
                break
            del self.frames[0]
        self._taken = self.frames.pop(0)
        return self._taken

    def _worth(self, index: int) -> float:
        """How unlike its neighbours a frame is, times the span that would go unseen without it."""
        frame, after = self.frames[index : index + 2]
        before = self.frames[index - 1] if index else self._taken
        if before is None:
            return frame.distance(after) * 2 * (after.sample.time - frame.sample.time)
        unlike = min(frame.distance(before), frame.distance(after))
        return unlike * (after.sample.time - before.sample.time)
