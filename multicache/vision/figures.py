"""Whether two things, cut from two frames, are the same thing."""

from functools import cached_property

import cv2
import numpy as np

from multicache.vision.looks import Looks
from multicache.vision.pixels import (
    Mask,
    Pixels,
    blobs,
    eroded,
    opened,
    overlap,
    shifted,
    strongest,
)

LARGE = 0.015
"""The share of the frame from which a figure shows enough to be known in another pose."""
LEAST_NEW_PATCH, LEAST_PART = 36, 16
"""In coarse pixels: of a new colour in any pose, and of any change in the same pose."""
_QUITE_STILL = 3
_NARROW = 0.9
"""Of a figure's mean width."""
_BROAD = 0.7
"""Width over height, from which a figure is more than one person."""
_STAYED = 0.75
"""The overlap of two outlines from which a figure has not gone anywhere."""


class Figure:
    """One connected thing in a coarse frame."""

    def __init__(self, image: Pixels, mask: Mask, distinct: Mask, scene: Pixels) -> None:
        """The mask has its gaps filled. `distinct` is where the background is plainly hidden.

        `scene` has six channels: the frame and the background, equally exposed.
        """
        self.image, self.mask, self.scene = image, mask, scene
        self.distinct = eroded(distinct & mask, 3)
        self.area = int(np.count_nonzero(mask))
        self.large = self.area > LARGE * mask.size
        rows, columns = np.nonzero(mask)
        self.height, self.width = int(np.ptp(rows)) + 1, int(np.ptp(columns)) + 1
        self.centre = np.array([columns.mean(), rows.mean()])
        self.cut_aside = bool(mask[:, [1, -2]].sum() > 8)
        self.cut = self.cut_aside or bool(mask[[1, -2]].sum(axis=1).max() > 8)

    @cached_property
    def looks(self) -> Looks:
        # Where the frame cuts through a narrow end, such as a head, next to nothing is missing.
        least = max(8, _NARROW * self.area / self.height)
        above, below = (self.large and self.mask[row].sum() > least for row in (1, -2))
        return Looks(self.image, self.mask, bool(above), bool(below))

    def matches(self, big: Figure, changed: Mask) -> bool:
        """`big` is no smaller. `changed` says where patches differ between the two frames."""
        growth = big.area / self.area
        if growth > (1.25 if not self.large else 1.75 if self.cut else 1.45):
            return False
        broad = self.width > _BROAD * self.height and not (self.cut or big.cut)
        if broad and growth > 1.09 * max(1, big.height / self.height) ** 2:
            return False  # It may be a group, and coming nearer does not explain its growth.
        moved = shifted(self.mask.view(np.uint8), big.centre - self.centre).view(bool)
        if overlap(moved, big.mask) < (0.9 if self.looks.plain and big.looks.plain else 0.35):
            return False
        # Little tells two people apart when they are far off, or half out of the frame.
        trust = (1, 0.75, 0.5)[self.cut_aside + big.cut_aside] if self.large else 0.5
        return self.looks.resembles(big.looks, trust) and not (
            self._redrawn(big, changed) or self._has_more_than(big) or big._has_more_than(self)
        )

    def _redrawn(self, other: Figure, changed: Mask) -> bool:
        """The outline stayed, so what changed inside did not move there."""
        shared = overlap(self.mask, other.mask)
        if shared > (0.97 if self.large else _STAYED):
            return True
        if shared <= _STAYED:
            return False
        inside = self.mask & other.mask
        # A board holds quite still round what is drawn on it, which a body does not.
        still = strongest(cv2.absdiff(self.image, other.image))[inside & ~changed] < _QUITE_STILL
        if blobs(changed & eroded(inside, 5), LEAST_PART).any() and still.sum() > 0.85 * still.size:
            return True
        return bool(changed[inside].mean() > 0.6)

    def _has_more_than(self, other: Figure) -> bool:
        """Whether it has a patch of a colour that the other lacks."""
        strange = self.looks.strange_to(other.looks, heights_agree=not (self.cut or other.cut))
        return bool(blobs(opened(strange, 3), LEAST_NEW_PATCH).any())
