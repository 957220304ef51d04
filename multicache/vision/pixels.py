"""Small array operations that the guard and the frame judge share."""

from functools import cache
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

type Pixels = NDArray[Any]
type Mask = NDArray[Any]
type Box = tuple[int, int, int, int]
"""x, y, width and height."""

_STRETCH_COLOUR = np.array([[1, 0, 0, 0], [0, 1.6, 0, -77], [0, 0, 1.6, -77]], np.float32)


def area(image: Pixels) -> int:
    return int(image.shape[0] * image.shape[1])


def median(values: Pixels) -> float:
    """The upper one of an even count. NumPy's own is several times slower on small arrays."""
    return float(
        np.sort(values, None, "stable" if values.itemsize == 1 else None)[values.size // 2]
    )


def halved(image: Pixels, most: int) -> Pixels:
    """Halve both sides until at most `most` pixels are left: OpenCV's one fast area filter."""
    while area(image) > most and min(image.shape[:2]) > 1:
        height, width = image.shape[0] // 2, image.shape[1] // 2
        even = image[: 2 * height, : 2 * width]
        image = cv2.resize(even, (width, height), interpolation=cv2.INTER_AREA)
    return image


def resized(image: Pixels, shape: tuple[int, ...]) -> Pixels:
    """The image at this height and width, with every source pixel counted."""
    height, width = shape[:2]
    while image.shape[0] >= 2 * height and image.shape[1] >= 2 * width:
        size = (image.shape[1] // 2, image.shape[0] // 2)
        even = image.shape[0] % 2 == image.shape[1] % 2 == 0
        image = cv2.resize(image, size, interpolation=cv2.INTER_AREA if even else cv2.INTER_LINEAR)
    if image.shape[:2] == (height, width):
        return image
    narrow = image.shape[0] >= 2 * height or image.shape[1] >= 2 * width
    method = cv2.INTER_AREA if narrow else cv2.INTER_LINEAR
    return cv2.resize(image, (width, height), interpolation=method)


def shrunk(image: Pixels, pixels: int) -> Pixels:
    """The image in its own proportions, with about this many pixels at most."""
    scale = min(1, (pixels / area(image)) ** 0.5)
    return resized(image, tuple(max(1, round(side * scale)) for side in image.shape[:2]))


def shifted(image: Pixels, offset: Pixels) -> Pixels:
    """By whole pixels, across and down. What comes into view is 0."""
    motion = np.column_stack([np.eye(2), np.rint(offset)])
    return cv2.warpAffine(image, motion, image.shape[1::-1])


@cache
def square(side: int) -> Pixels:
    return np.ones((side, side), np.uint8)


@cache
def disc(side: int) -> Pixels:
    return cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (side, side))


def grey(image: Pixels) -> Pixels:
    return cv2.cvtColor(image, cv2.COLOR_BGR2GRAY)


def colours(image: Pixels) -> Pixels:
    """Lightness and two colour axes, scaled so that equal steps are about equally visible."""
    return cv2.transform(cv2.cvtColor(image, cv2.COLOR_BGR2YCrCb), _STRETCH_COLOUR)


def strongest(image: Pixels) -> Pixels:
    """The largest channel of each pixel."""
    if image.ndim == 2:
        return image
    result, *others = cv2.split(image)
    for channel in others:
        result = cv2.max(result, channel)
    return result


def contrast(image: Pixels, side: int = 3) -> Pixels:
    """The range of values round each pixel."""
    return cv2.morphologyEx(image, cv2.MORPH_GRADIENT, square(side))


def shared_edges(first: Pixels, second: Pixels) -> Pixels:
    """The contrast that both images have round each pixel."""
    return cv2.min(strongest(contrast(first)), strongest(contrast(second)))


def beyond(image: Pixels, other: Pixels, side: int = 3) -> Pixels:
    """How far each pixel lies outside the range that `other` has round it."""
    above = cv2.subtract(image, cv2.dilate(other, square(side)))
    below = cv2.subtract(cv2.erode(other, square(side)), image)
    return strongest(cv2.max(above, below))


def overlap(first: Mask, second: Mask) -> float:
    """The share of both masks that they have in common."""
    return float(np.count_nonzero(first & second) / np.count_nonzero(first | second))


def grown(mask: Mask, side: int) -> Mask:
    return cv2.dilate(mask.view(np.uint8), disc(side)).view(bool)


def eroded(mask: Mask, side: int) -> Mask:
    return cv2.erode(mask.view(np.uint8), square(side)).view(bool)


def opened(mask: Mask, side: int) -> Mask:
    """The mask without its parts that are thinner than `side`."""
    core = cv2.erode(mask.view(np.uint8), square(side), borderValue=0)
    return cv2.dilate(core, square(side), anchor=((side - 1) // 2,) * 2).view(bool)


def closed(mask: Mask, height: int, width: int) -> Mask:
    """The mask with the gaps filled into which a box of this odd size does not fit."""
    side = max(height, width)
    padded = cv2.copyMakeBorder(mask.view(np.uint8), side, side, side, side, cv2.BORDER_CONSTANT)
    filled = cv2.morphologyEx(padded, cv2.MORPH_CLOSE, np.ones((height, width), np.uint8))
    return filled[side:-side, side:-side].astype(bool)


class Parts:
    """The connected parts of a mask. OpenCV's own statistics cost eight times the labelling."""

    def __init__(self, mask: Mask) -> None:
        self.labels: Pixels
        self.count, self.labels = cv2.connectedComponents(mask.view(np.uint8))
        """Label 0 is counted, but is no part."""
        self._places = np.flatnonzero(mask)
        self._owners: Pixels = self.labels.take(self._places)

    @property
    def areas(self) -> Pixels:
        return np.bincount(self._owners, minlength=self.count)

    @property
    def boxes(self) -> Pixels:
        """The x, y, width and height of each label."""
        boxes = np.zeros((4, self.count), np.intp)
        boxes[:2] = self.labels.size
        for axis, along in enumerate(np.divmod(self._places, self.labels.shape[1])[::-1]):
            np.minimum.at(boxes[axis], self._owners, along)
            np.maximum.at(boxes[axis + 2], self._owners, along + 1)
        boxes[2:] -= boxes[:2]
        return boxes.T

    def shares(self, mask: Mask) -> Pixels:
        """How many pixels of another mask each label has."""
        return np.bincount(self.labels[mask], minlength=self.count)

    def chosen(self, choice: Mask) -> Mask:
        """The parts whose label is true in `choice`."""
        mask = np.zeros(self.labels.shape, bool)
        mask.ravel()[self._places] = choice.take(self._owners)
        return mask


def blobs(mask: Mask, least: float) -> Mask:
    """The connected parts of the mask that have at least this many pixels."""
    if np.count_nonzero(mask) < least:
        return np.zeros_like(mask)
    parts = Parts(mask)
    return parts.chosen(parts.areas >= least)


def surroundings(mask: Mask, margin: int) -> tuple[slice, slice]:
    """The box round all of a mask, and a margin."""
    x, y, width, height = cv2.boundingRect(mask.view(np.uint8))
    return np.s_[max(0, y - margin) : y + height + margin, max(0, x - margin) : x + width + margin]
