"""Whether two things, cut from two frames, are the same thing."""

from functools import cached_property

import cv2
import numpy as np

from multicache.vision.pixels import (
    Mask,
    Pixels,
    blobs,
    eroded,
    opened,
    shifted,
    strongest,
)

LARGE = 0.015
"""The share of the frame from which a figure shows enough to be known in another pose."""
_MOST_COLOUR_DISTANCE = 34
LEAST_NEW_PATCH, LEAST_PART = 36, 16
"""In coarse pixels: of a new colour in any pose, and of any change in the same pose."""
_QUITE_STILL = 3
_BROAD = 0.7
"""Width over height, from which a figure is more than one person."""
_STAYED = 0.75
"""The overlap of two outlines from which a figure has not gone anywhere."""
_QUANTILES = np.linspace(0.05, 0.95, 12)


class Figure:
    """One connected thing in a coarse frame."""

    def __init__(self, image: Pixels, mask: Mask, distinct: Mask) -> None:
        """The mask has its gaps filled. `distinct` is where the background is plainly hidden."""
        self.image, self.mask = image, mask
        self.distinct = eroded(distinct & mask, 3)
        self.area = int(np.count_nonzero(mask))
        self.large = self.area > LARGE * mask.size
        inner = eroded(mask, 3)
        self.pixels = image[inner if inner.sum() >= 9 else mask].astype(np.float32)
        """From top to bottom."""
        rows, columns = np.nonzero(mask)
        self.height, self.width = int(np.ptp(rows)) + 1, int(np.ptp(columns)) + 1
        self.centre = np.array([columns.mean(), rows.mean()])
        self.cut_above, self.cut_below = (bool(mask[row].sum() > 8) for row in (1, -2))
        self.cut_aside = bool(mask[:, [1, -2]].sum() > 8)
        self.cut = self.cut_above or self.cut_below or self.cut_aside

    @cached_property
    def plain(self) -> bool:
        """Of one flat colour, as a glyph or an icon is."""
        low, high = np.quantile(self.pixels, [0.2, 0.8], axis=0)
        return bool((high - low).max() < 2)

    def matches(self, other: "Figure", changed: Mask) -> bool:
        """`changed` says where patches differ between the two frames."""
        small, big = sorted((self, other), key=lambda figure: figure.area)
        growth = big.area / small.area
        if growth > (1.25 if not small.large else 1.75 if small.cut else 1.45):
            return False
        broad = small.width > _BROAD * small.height and not (small.cut or big.cut)
        if broad and growth > 1.09 * max(1, big.height / small.height) ** 2:
            return False  # It may be a group, and coming nearer does not explain its growth.
        moved = shifted(small.mask.view(np.uint8), big.centre - small.centre).view(bool)
        if _overlap(moved, big.mask) < (0.9 if small.plain and big.plain else 0.35):
            return False
        distance = min(self._distance(other), other._distance(self))
        # Little tells two people apart when they are far off, or half out of the frame.
        trust = (1, 0.75, 0.5)[small.cut_aside + big.cut_aside] if small.large else 0.5
        return not (
            distance > _MOST_COLOUR_DISTANCE * trust
            or self._redrawn(other, changed)
            or self._has_more_than(other)
            or other._has_more_than(self)
        )

    def _redrawn(self, other: "Figure", changed: Mask) -> bool:
        """The outline stayed, so what changed inside did not move there."""
        overlap = _overlap(self.mask, other.mask)
        if overlap > (0.97 if self.large else _STAYED):
            return True
        if overlap <= _STAYED:
            return False
        inside = self.mask & other.mask
        # A board holds quite still round what is drawn on it, which a body does not.
        still = strongest(cv2.absdiff(self.image, other.image))[inside & ~changed] < _QUITE_STILL
        if blobs(changed & eroded(inside, 5), LEAST_PART).any() and still.sum() > 0.85 * still.size:
            return True
        return bool(changed[inside].mean() > 0.6)

    def _distance(self, other: "Figure") -> float:
        """How far colours differ at the top, middle and bottom of what both frames show."""
        count = len(other.pixels)
        parts = [other.pixels]
        for kept in (int(0.85 * count), int(0.7 * count)) if self.large else ():
            parts += [other.pixels[:kept]] * self.cut_below + [
                other.pixels[-kept:]
            ] * self.cut_above
        own = _bands(self.pixels)
        gaps = (np.abs(_bands(part) - own).mean(axis=1) @ [1, 1.5, 1.5] for part in parts)
        return min(float(np.sqrt(np.mean(gap**2))) for gap in gaps)

    def _has_more_than(self, other: "Figure") -> bool:
        """Whether it has a patch of a colour that the other lacks at about that height."""
        # Heights do not correspond where the frame cuts a figure off.
        weights = np.array([1, 1, 1, 0.5 if self.cut or other.cut else 1], np.float32)
        own = self._palette * weights
        strange = np.zeros_like(self.mask)
        theirs = _density(own, other._palette * weights)
        rare = theirs < 0.05
        rare[rare] = _density(own[rare], own) > 6 * theirs[rare]
        strange[self.mask] = rare
        return bool(blobs(opened(strange, 3), LEAST_NEW_PATCH).any())

    @cached_property
    def _palette(self) -> Pixels:
        pixels = cv2.blur(self.image, (3, 3))[self.mask] * np.array([0.55, 1, 1])
        height = np.linspace(0, 40, len(pixels))
        return (np.column_stack([pixels, height]) / 11).astype(np.float32)


def _overlap(first: Mask, second: Mask) -> float:
    return float(np.count_nonzero(first & second) / np.count_nonzero(first | second))


def _bands(pixels: Pixels) -> Pixels:
    bands = (np.sort(band, axis=0) for band in np.array_split(pixels, 3))
    return np.array([band[(_QUANTILES * len(band)).astype(int)] for band in bands])


def _density(points: Pixels, sample: Pixels) -> Pixels:
    """A Gaussian kernel estimate of how common each point is in the sample."""
    sample = sample[np.linspace(0, len(sample) - 1, min(len(sample), 200)).astype(int)]
    # Two more columns make one matrix product give half of each squared distance.
    left = np.column_stack([points, np.vecdot(points, points) / -2, np.ones_like(points[:, 0])])
    right = np.column_stack([sample, np.ones_like(sample[:, 0]), np.vecdot(sample, sample) / -2])
    kernel = left @ right.T
    np.exp(np.maximum(kernel, -30, out=kernel), out=kernel)
    density: Pixels = kernel @ np.full(len(sample), 1 / len(sample), np.float32)
    return density
