"""Cutting out what stands in front of a background."""

import cv2
import numpy as np

from multicache.vision.figures import LARGE, Figure
from multicache.vision.light import Exposure
from multicache.vision.pixels import (
    Mask,
    Parts,
    Pixels,
    beyond,
    closed,
    colours,
    contrast,
    grey,
    grown,
    opened,
    strongest,
    surroundings,
)

_LEAST_FIGURE = 25
_CLEAR, _FAINT = 18, 10


class Foreground:
    """The figures of a coarse frame, at the places that changed."""

    def __init__(
        self, frame: Pixels, background: Pixels, exposure: Exposure, changed: Mask, restless: Pixels
    ) -> None:
        self._frame = frame
        self._equalled = frame, background = exposure.equalled(frame, background)
        front, back = (cv2.blur(colours(image), (3, 3)) for image in (frame, background))
        gap = cv2.absdiff(front, back)
        shadow = (
            (front[..., 0] < back[..., 0])
            & (front[..., 0] > back[..., 0] // 2)
            & (cv2.max(gap[..., 1], gap[..., 2]) < 8)
            & (contrast(grey(frame)) < 8)
        )
        allowance = cv2.addWeighted(restless, 1, restless, 1, -6)
        self._distinct = (cv2.subtract(beyond(front, back), allowance) > _CLEAR) & ~shadow
        solid = opened(self._distinct, 3)
        # Grey clothes and windows look like shadow, but lie between parts that do not.
        faint = cv2.subtract(strongest(gap), allowance) > _FAINT
        solid = closed(solid | opened(faint & closed(solid, 21, 3), 3), 5, 5)

        self._labels = Parts(grown(solid, 5)).labels * solid
        sizes = np.bincount(self._labels[solid], minlength=1)
        for body in np.flatnonzero(sizes > LARGE * solid.size):
            loose = (sizes > 0) & (sizes < 0.15 * sizes[body])  # A hand or a shoe that came apart.
            if loose.any():
                near = np.unique(self._labels[grown(self._labels == body, 13) & solid])
                self._labels[np.isin(self._labels, near[loose[near]])] = body
        touched = np.zeros(len(sizes), bool)
        touched[self._labels[grown(changed, 3) & solid]] = True
        touched &= sizes > _LEAST_FIGURE
        self._touched = np.flatnonzero(touched)
        self.count = len(self._touched)
        self.mask: Mask = touched.take(self._labels)
        self.clarity = _clarity(self.mask, front, back)

    def figures(self) -> list[Figure]:
        image, scene = colours(self._frame), cv2.merge(self._equalled)
        masks = (self._labels == label for label in self._touched)
        return [Figure(image, mask, self._distinct, scene) for mask in masks]


def _clarity(mask: Mask, front: Pixels, back: Pixels) -> float:
    """How much more of the outline is an edge in the frame than in the background.

    Under 1, the mask is a hole: the thing stood in the background.
    """
    box = surroundings(mask, 5)
    outline = contrast(mask[box].view(np.uint8)).view(bool)
    own, other = (
        strongest(contrast(cv2.blur(image[box], (5, 5))))[outline].astype(int)
        for image in (front, back)
    )
    return float((own > other + 4).sum() / ((other > own + 4).sum() + own.size / 20 + 1))
