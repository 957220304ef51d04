"""Earlier frames of one camera, any of which may show what lies behind a passer-by."""

from threading import Lock

import cv2
import numpy as np

from multicache.vision.difference import COARSE_PIXELS, Difference
from multicache.vision.foreground import Foreground
from multicache.vision.light import Exposure, mean_gain
from multicache.vision.motion import Motion
from multicache.vision.pixels import (
    Mask,
    Pixels,
    beyond,
    blobs,
    grown,
    overlap,
    resized,
    shrunk,
    surroundings,
)

_PROVEN, _UNTRIED = 3, 5
_TRIED = 3
_CLEAR_ENOUGH, _NO_HOLE, _VERY_CLEAR = 1.3, 2.0, 4.0


class Backgrounds:
    """Frames that have served are kept apart, so that a busy spell cannot push them out."""

    def __init__(self) -> None:
        self._lock = Lock()
        self._proven: list[Pixels] = []
        self._untried: list[Pixels] = []
        self._restlessness = np.zeros((18, 32), np.float32)

    def learn(self, restlessness: Pixels) -> None:
        """Note how much each part flutters, from a pair of frames in which nothing else moved."""
        seen = resized(restlessness, self._restlessness.shape)
        self._restlessness = np.maximum(0.9 * self._restlessness, seen)

    def add(self, frame: Pixels) -> None:
        frame = shrunk(frame, COARSE_PIXELS).copy()
        with self._lock:
            known = [other for other in self._proven + self._untried if other.shape == frame.shape]
            nearest = min(known, key=lambda other: cv2.norm(frame, other), default=None)
            if nearest is None or not _alike(frame, nearest):
                self._untried = [*self._untried, frame][-_UNTRIED:]

    def foregrounds(
        self, difference: Difference, changed: Mask, motion: Motion
    ) -> tuple[Foreground, Foreground] | None:
        """Both frames against the background that sets their figures off best, if one does."""
        # Until a quiet pair has shown where a windy scene flutters, this pair must.
        guess = motion.windy and not self._restlessness.any()
        known = motion.restlessness if guess else self._restlessness
        restless = resized(known, changed.shape).astype(np.uint8)
        pair = difference.coarse_new, difference.coarse_old
        best, best_score = None, 0.0
        framed = ((frame, difference.framed(frame)) for frame in self._proven + self._untried)
        box = surroundings(changed, 0)
        usable = [
            (frame, background)
            for frame, background in framed
            if not any(_same_at(changed[box], background[box], each[box]) for each in pair)
        ]
        for frame, background in _likeliest(usable, pair):
            exposure = Exposure(difference.coarse_new, background)
            new = Foreground(difference.coarse_new, background, exposure, changed, restless)
            if new.clarity < _CLEAR_ENOUGH:
                continue
            old = Foreground(difference.coarse_old, background, exposure, changed, restless)
            if old.clarity < _CLEAR_ENOUGH:
                continue
            # What stood in the background leaves one hole in both frames, which can hide a change.
            if min(new.clarity, old.clarity) < _NO_HOLE and overlap(new.mask, old.mask) > 0.5:
                continue
            covered = grown(new.mask | old.mask, 9)[changed].mean()
            score = covered * min(1, new.clarity / _VERY_CLEAR, old.clarity / _VERY_CLEAR) ** 0.5
            if score > best_score:
                best, best_score = (frame, new, old), score
            if best_score > 0.9:
                break
        if best is None:
            return None
        with self._lock:
            others = [frame for frame in self._proven if frame is not best[0]]
            self._proven = [best[0], *others][:_PROVEN]
            self._untried = [frame for frame in self._untried if frame is not best[0]]
        return best[1:]


def _likeliest(
    backgrounds: list[tuple[Pixels, Pixels]], pair: tuple[Pixels, Pixels]
) -> list[tuple[Pixels, Pixels]]:
    """Of kept frames with their framed forms: the first, and those most like one of the pair."""

    def misfit(candidate: tuple[Pixels, Pixels]) -> float:
        lit = cv2.convertScaleAbs(candidate[1], alpha=mean_gain(candidate[1], pair[0]))
        return sum(cv2.mean(cv2.min(*(cv2.absdiff(lit, frame) for frame in pair))))

    return backgrounds[:1] + sorted(backgrounds[1:], key=misfit)[: _TRIED - 1]


def _same_at(places: Mask, first: Pixels, second: Pixels) -> bool:
    """A frame that shows the same thing there cannot set it off."""
    return max(cv2.mean(cv2.absdiff(first, second), places.view(np.uint8))) < 4


def _alike(first: Pixels, second: Pixels) -> bool:
    if np.array_equal(first, second):  # Each refusal offers its two frames again.
        return True
    first, second = (cv2.blur(frame, (5, 5)) for frame in (first, second))
    return not blobs(beyond(first, second) > 25, first.size / 3 / 200).any()
