"""Undoing the shake of a camera between two frames."""

import math
from functools import cached_property
from typing import NamedTuple

import cv2
import numpy as np

from multicache.vision.pixels import Pixels, contrast, grey, halved, median

_MOST_SHAKE = 0.02
"""As a share of the longer side. A strip this wide goes unseen, and must not hide an object."""
_LEAST_SCROLL = 0.005


class Landmarks:
    """What is worked out once for a frame, however many others it is compared with."""

    def __init__(self, frame: Pixels) -> None:
        self.grey = grey(frame)
        self.lightness = cv2.mean(self.grey)[0] + 1
        self.edges = contrast(self.grey)

    @cached_property
    def corners(self) -> Pixels | None:
        small = halved(self.grey, 25_000)
        # A low quality bar and wide spacing keep the corners from crowding on one passer-by.
        corners = cv2.goodFeaturesToTrack(small, 60, 0.001, small.shape[1] / 16)
        zoom = self.grey.shape[1] / small.shape[1]
        return None if corners is None else np.asarray(corners * zoom)


class Shake(NamedTuple):
    """How the old frame must move, and the strips at the sides that only one frame shows."""

    motion: Pixels | None = None
    across: int = 0
    down: int = 0

    @classmethod
    def between(cls, new: Landmarks, old: Landmarks, zoom: int) -> Shake:
        """It is to be undone on these frames, and on ones `zoom` times as large."""
        height, width = new.grey.shape
        if min(height, width) * zoom < 48 or _edges_coincide(new, old):
            return cls()
        before = cv2.convertScaleAbs(old.grey, alpha=new.lightness / old.lightness)
        if (motion := _motion(before, new.grey, old.corners)) is None:
            return cls()
        corners = np.array([[0, 0, 1], [width, 0, 1], [0, height, 1], [width, height, 1]])
        across, down = np.abs(corners @ motion.T - corners[:, :2]).max(axis=0)
        side = max(height, width)
        if not 0.15 / zoom < max(across, down) <= _MOST_SHAKE * side:
            return cls()
        if across < 0.5 / zoom and down > _LEAST_SCROLL * side and median(new.edges[::5]) < 3:
            return cls()  # A page scrolled, and the strip may hold a new line.
        if _misfit(new.grey, _warped(before, motion)) >= _misfit(new.grey, before):
            return cls()
        return cls(motion, math.ceil(across), math.ceil(down))

    def undone(self, new: Pixels, old: Pixels, zoom: int = 1) -> tuple[Pixels, Pixels]:
        """The part that both frames show."""
        if self.motion is None:
            return new, old
        motion, middle = self.motion.copy(), np.full(2, (zoom - 1) / 2)
        motion[:, 2] = zoom * motion[:, 2] + middle - motion[:, :2] @ middle
        x, y = zoom * self.across, zoom * self.down
        shared = np.s_[y : len(new) - y, x : new.shape[1] - x]
        return new[shared], _warped(old, motion)[shared]


def _warped(frame: Pixels, motion: Pixels) -> Pixels:
    return cv2.warpAffine(frame, motion, frame.shape[1::-1], borderMode=cv2.BORDER_REPLICATE)


def _motion(before: Pixels, after: Pixels, start: Pixels | None) -> Pixels | None:
    if start is None:
        return None
    end, found, _ = cv2.calcOpticalFlowPyrLK(
        before, after, start, start.copy(), winSize=(11, 11), maxLevel=2
    )
    tracked = found.ravel() > 0
    if tracked.sum() < 4:
        return None
    motion: Pixels | None = cv2.estimateAffinePartial2D(
        start[tracked], end[tracked], ransacReprojThreshold=0.3, maxIters=200
    )[0]
    return motion


def _edges_coincide(new: Landmarks, old: Landmarks) -> bool:
    """A quick sign that the camera is fixed, as most are."""
    edges = cv2.min(new.edges, old.edges)
    strong = edges > 24
    apart = cv2.addWeighted(cv2.absdiff(new.grey, old.grey), 1, edges, -0.04, 0) > 1
    return bool(np.count_nonzero(strong & apart) < np.count_nonzero(strong) / 4)


def _misfit(new: Pixels, old: Pixels) -> float:
    """How badly edges line up. It is capped per pixel, so that the background decides."""
    total = 0.0
    for first, second in (np.s_[::2, 2:], np.s_[::2, :-2]), (np.s_[2::2], np.s_[:-2:2]):
        gap = cv2.absdiff(*(cv2.absdiff(frame[first], frame[second]) for frame in (new, old)))
        total += cv2.mean(cv2.threshold(gap, 12, 0, cv2.THRESH_TRUNC)[1])[0]
    return total
