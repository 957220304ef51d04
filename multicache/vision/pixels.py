"""Small array operations that the guard and the frame judge share."""

from typing import Any, TypeAlias

import cv2
import numpy as np
from numpy.typing import NDArray

Pixels: TypeAlias = NDArray[Any]
Mask: TypeAlias = NDArray[Any]

_STRETCH_COLOUR = np.array([[1, 0, 0, 0], [0, 1.6, 0, -77], [0, 0, 1.6, -77]], np.float32)


def area(image: Pixels) -> int:
    return int(image.shape[0] * image.shape[1])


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


def square(side: int) -> Pixels:
    return np.ones((side, side), np.uint8)


def disc(side: int) -> Pixels:
    return cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (side, side))


def grey(image: Pixels) -> Pixels:
    return cv2.cvtColor(image, cv2.COLOR_BGR2GRAY)


def colours(image: Pixels) -> Pixels:
    """Lightness and two colour axes, scaled so that equal steps are about equally visible."""
    return cv2.transform(cv2.cvtColor(image, cv2.COLOR_BGR2YCrCb), _STRETCH_COLOUR)


def strongest(image: Pixels) -> Pixels:
    """The largest channel of each pixel."""
    result, *others = cv2.split(image)
    for channel in others:
        result = cv2.max(result, channel)
    return result


def contrast(image: Pixels, side: int = 3) -> Pixels:
    """The range of values round each pixel."""
    return cv2.morphologyEx(image, cv2.MORPH_GRADIENT, square(side))


def beyond(image: Pixels, other: Pixels, side: int = 3) -> Pixels:
    """How far each pixel lies outside the range that `other` has round it."""
    above = cv2.subtract(image, cv2.dilate(other, square(side)))
    below = cv2.subtract(cv2.erode(other, square(side)), image)
    return strongest(cv2.max(above, below))


def grown(mask: Mask, side: int) -> Mask:
    return cv2.dilate(mask.view(np.uint8), disc(side)).view(bool)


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


def components(mask: Mask) -> tuple[Pixels, Pixels]:
    """A label for each pixel, and x, y, width, height and area for each label. Label 0 is none."""
    _, labels, stats, _ = cv2.connectedComponentsWithStats(mask.view(np.uint8))
    return labels, stats


def blobs(mask: Mask, least: float) -> Mask:
    """The connected parts of the mask that have at least this many pixels."""
    if np.count_nonzero(mask) < least:
        return np.zeros_like(mask)
    labels, stats = components(mask)
    large: Mask = mask & (stats[:, cv2.CC_STAT_AREA] >= least).take(labels)
    return large
