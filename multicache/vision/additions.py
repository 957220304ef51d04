"""Whether a figure has been joined by a thing or a person, and has not just changed its pose."""

import cv2
import numpy as np

from multicache.vision.figures import LEAST_NEW_PATCH, LEAST_PART, Figure
from multicache.vision.pixels import (
    Mask,
    Parts,
    Pixels,
    beyond,
    blobs,
    closed,
    eroded,
    grown,
    opened,
    shifted,
    surroundings,
)
from multicache.vision.things import thing_between

_UNLIKE = 14
"""Levels by which a part must differ from all that is near its place in the other figure."""
_RIGID = 0.975
"""The share of the rest that must be alike. Limbs and reflections that move leave less."""


def gained_a_part(small: Figure, big: Figure, changed: Mask) -> bool:
    """`changed` says where patches differ between the two frames."""
    offset = best_offset(small.mask, big.mask)
    laid = shifted(small.mask.view(np.uint8), offset).view(bool)
    return (
        _outgrew(small, big, laid, changed)
        or _has_a_loose_part(laid, big.mask)
        or _alike_but_for_a_part(small, big, offset)
        or thing_between(big, small, offset, changed)
    )


def _outgrew(small: Figure, big: Figure, laid: Mask, changed: Mask) -> bool:
    """`laid` is the small outline, moved onto the big one."""
    if big.area <= small.area + LEAST_NEW_PATCH:
        return False
    extra = _thickness(big.mask & ~laid)
    same_pose = np.count_nonzero(big.mask & laid) > 0.97 * small.area
    if small.cut:  # More of it may have come into view, but not while it stood still.
        return bool(same_pose and extra > 3 and changed[small.mask].mean() < 0.1)
    grew = big.area > 1.15 * small.area
    return bool(same_pose and extra > 3) or (grew and extra > 0.7 * _thickness(small.mask))


def best_offset(small: Mask, big: Mask) -> Pixels:
    """The move that lays most of one outline on the other."""
    inner, outer = surroundings(small, 0), surroundings(big, 0)
    shape = small[inner].astype(np.float32)
    margin = 2 + max(0, *np.subtract(shape.shape, big[outer].shape))
    canvas = np.pad(big[outer], margin).astype(np.float32)
    place = cv2.minMaxLoc(cv2.matchTemplate(canvas, shape, cv2.TM_CCORR))[3]
    return np.add(place, [outer[axis].start - inner[axis].start - margin for axis in (1, 0)])


def _has_a_loose_part(first: Mask, second: Mask) -> bool:
    """Whether the outlines agree but for a detached piece. A hand or a shoe comes with a pose."""
    parts = Parts(first | second)
    loose = parts.chosen((parts.shares(first & second) == 0) & (parts.areas > LEAST_NEW_PATCH))
    rest = (first | second) & ~loose
    return bool(loose.any() and np.count_nonzero(first & second) > 0.8 * np.count_nonzero(rest))


def _alike_but_for_a_part(small: Figure, big: Figure, offset: Pixels) -> bool:
    """What moved without changing its pose must look the same all over."""
    seen = eroded(shifted(np.ones(small.mask.shape, np.uint8), offset).view(bool), 3)
    laid = shifted(small.distinct.view(np.uint8), offset).view(bool)
    box = surroundings(big.mask | laid, 2)
    own, other = big.image[box], shifted(small.image, offset)[box]
    excess = cv2.max(
        beyond(own, other) * (big.distinct & seen)[box], beyond(other, own) * laid[box]
    )
    parts = blobs(opened(closed(excess > _UNLIKE, 3, 3), 3), LEAST_PART)
    rest = excess[laid[box] & ~grown(parts, 5)]
    return bool(parts.any() and np.count_nonzero(rest < _UNLIKE / 2) > _RIGID * rest.size)


def _thickness(mask: Mask) -> float:
    return float(cv2.distanceTransform(np.pad(mask, 1).astype(np.uint8), cv2.DIST_L2, 3).max())
