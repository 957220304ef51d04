"""The pixel guard: whether two frames differ by more than noise, shake and exposure, and where."""

import cv2
import numpy as np

from multicache.vision.difference import Difference, Fine, comparable
from multicache.vision.images import Frame
from multicache.vision.light import mean_gain
from multicache.vision.motion import Motion
from multicache.vision.picture import Picture, Sketches
from multicache.vision.pixels import Box, Parts, beyond, grown
from multicache.vision.writing import Writing


def only_noise_apart(new: Sketches, old: Sketches | None) -> bool:
    """A test for a still camera that takes microseconds. False proves nothing."""
    if old is None or new[0].shape != old[0].shape:
        return False
    (sharp, smooth), (old_sharp, old_smooth) = new, old
    if cv2.norm(smooth, old_smooth, cv2.NORM_INF) > 7:
        return False
    noise = cv2.norm(sharp[::8], old_sharp[::8], cv2.NORM_L1) / sharp[::8].size
    return cv2.norm(sharp, old_sharp, cv2.NORM_INF) <= min(10 + 6 * noise, 36)


def unchanged(new: Picture, old: Picture) -> bool:
    if not comparable(new.content, old.content) or _plainly_apart(new, old):
        return False
    return not new.difference(old).visible


def barely_stirred(new: Picture, old: Picture) -> bool:
    """Unchanged, or changed as little as someone does who stands still."""
    if not comparable(new.content, old.content) or _plainly_apart(new, old):
        return False
    difference = new.difference(old)
    if not difference.visible:
        return True
    motion = Motion(difference)
    if not motion.still() or motion.scrambled():
        return False
    writing = Writing(difference, motion.calm)
    return not (writing.spots.any() or writing.rewritten())


def _plainly_apart(new: Picture, old: Picture) -> bool:
    """Spares the alignment where no shake or exposure could close the gap."""
    first, second = new.thumbnail, old.thumbnail
    if first.shape != second.shape:
        return False
    gain = mean_gain(first, second)
    if gain < 1:
        first, second, gain = second, first, 1 / gain
    first = cv2.convertScaleAbs(first, alpha=gain)
    excess = cv2.max(beyond(first, second), beyond(second, first))
    return bool(excess[1:-1, 1:-1].max(initial=0) > 24)


def changed_regions(frame: Frame, reference: Frame) -> list[Box]:
    """The (x, y, width, height) of each part of `frame` that differs from `reference`."""
    height, width = frame.shape[:2]
    if not comparable(frame, reference):
        return [(0, 0, width, height)]
    difference = Difference(Fine.of(frame), Fine.of(reference))
    changed = difference.changed
    boxes = Parts(grown(changed, 5)).boxes[1:].astype(float)
    boxes *= np.tile(np.divide(difference.gap.shape, changed.shape)[::-1], 2)
    boxes[:, :2] += difference.margins
    boxes *= np.tile(np.divide((height, width), difference.shape)[::-1], 2)
    return [(x, y, w, h) for x, y, w, h in boxes.astype(int).tolist()]
