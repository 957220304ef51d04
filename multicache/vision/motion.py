"""Changes the size of an object, and which of them are only leaves, swaying or shadow."""

from functools import cached_property

import cv2
import numpy as np

from multicache.vision.difference import Difference
from multicache.vision.pixels import (
    Mask,
    Parts,
    Pixels,
    beyond,
    blobs,
    colours,
    contrast,
    grey,
    grown,
    opened,
    resized,
    shrunk,
    square,
    strongest,
    surroundings,
)

# Sizes are in coarse pixels, of which the smallest object that must be seen has 62.
_LEAST_BLOB = 14
_TWIG = 45
_MOST_SWAY = 8
_WILDEST_FLUTTER = 75
_MOST_HIDDEN = 0.7
_ODD = 1.4
"""Times the usual flutter by which a patch must differ, where the scene is not calm."""


class Motion:
    """Compares colour and texture over patches, more loosely where the scene is restless."""

    def __init__(self, difference: Difference) -> None:
        self._difference, self._faintest = difference, difference.faintest
        self._new = _patches(difference.medium[0], difference.coarse_new)
        self._old = _patches(difference.medium[1], difference.coarse_old)
        # Leaves and ripples differ in detail but not on average, unlike a thing that arrives.
        signed = cv2.addWeighted(difference.coarse_new, 0.5, difference.coarse_old, -0.5, 128)
        detail = strongest(cv2.absdiff(signed, cv2.blur(signed, (5, 5))))
        self.restlessness = _local_median(cv2.add(detail, detail), 17)
        self.calm: Mask = self.restlessness < 4
        self.windy = bool(self.calm.mean() <= 0.5)

    @cached_property
    def changed(self) -> Mask:
        return self._unmatched(self._old, self._new)

    def scrambled(self) -> bool:
        """Whether one texture replaced another. Under flutter, the scene keeps its layout."""
        if not self.windy:
            return False
        new, old = grey(self._difference.coarse_new), grey(self._difference.coarse_old)
        # A passer-by who fills much of the view is not a new texture.
        rest = ~self.changed if self.changed.mean() < _MOST_HIDDEN else np.ones_like(self.changed)
        new, old = new[None, rest], old[None, rest]
        return bool(cv2.matchTemplate(new, old, cv2.TM_CCOEFF_NORMED).item() < 0.5)

    def still(self) -> bool:
        """Whether nothing moved by more than a coarse pixel, with no allowance for flutter."""
        excess = cv2.max(beyond(self._new, self._old), beyond(self._old, self._new))
        return not blobs(excess > self._faintest - 2, min(_LEAST_BLOB, excess.size / 500)).any()

    @cached_property
    def unexplained(self) -> Mask:
        """The changes in regions that did more than sway."""
        found = np.zeros_like(self.changed)
        if not self.changed.any():
            return found
        labels = Parts(grown(self._difference.coarse & self.calm | self.changed, 7)).labels
        rim = {*labels[[0, -1]].ravel().tolist(), *labels[:, [0, -1]].ravel().tolist()}
        for label in np.unique(labels[self.changed]):
            region = labels == label
            at_rim = label in rim and np.count_nonzero(region) < region.size / 25
            cast_from_outside = at_rim and self._shadows[region & self.changed].all()
            if not cast_from_outside and not self._swayed(region):
                found |= region & self.changed
        return found

    def changed_beside(self, figures: Mask) -> bool:
        """Whether more changed than these figures, their shadows and what they shifted."""
        left = self.unexplained & ~figures
        if not blobs(left, _LEAST_BLOB).any():
            return False
        regions = Parts(grown(self.unexplained, 7))
        touched = regions.chosen(regions.shares(figures & self.unexplained) > 0)
        left &= (self._not_shifted | ~touched) & ~self._shadows
        return bool(blobs(left, 2 * _LEAST_BLOB).any() or blobs(left & ~touched, _LEAST_BLOB).any())

    def _swayed(self, region: Mask) -> bool:
        # Two people may wear the same colours at other heights. A mere rim is no one.
        bands = 3 if self.changed[region].mean() > 0.1 else 1
        imbalance = _imbalance(self._new[region], self._old[region], bands)
        if self.calm[region].mean() > 0.5:
            balanced = imbalance < 0.45
        else:
            balanced = imbalance < 0.6 or self.changed[region].sum() < _TWIG
        if not balanced or self._too_far[region].any():
            return False
        return not self._not_shifted[region].any()

    @cached_property
    def _too_far(self) -> Mask:
        """The changes that no sway could account for. It spares the optical flow."""
        reach = 2 * _MOST_SWAY + 3
        excess = cv2.max(beyond(self._new, self._old, reach), beyond(self._old, self._new, reach))
        return blobs(self.changed & self.calm & (excess > self._faintest + 2), _LEAST_BLOB)

    @cached_property
    def _not_shifted(self) -> Mask:
        """The changes that optical flow does not account for."""
        if min(self.changed.shape) < 32:
            return self.changed
        new, old = grey(self._difference.coarse_new), grey(self._difference.coarse_old)
        box, dragged = surroundings(self.changed, 32), (self._old.copy(), self._new.copy())
        for patches, target, source in zip(dragged, (new, old), (old, new), strict=True):
            patches[box] = _dragged(patches[box], target[box].copy(), source[box].copy())
        return blobs(self.changed & self._unmatched(*dragged), _LEAST_BLOB)

    @cached_property
    def _shadows(self) -> Mask:
        """Where only the lightness changed, by less than half and with no edge."""
        gap = cv2.absdiff(self._new, self._old)
        lighter = cv2.max(self._new[..., 0], self._old[..., 0])
        dimmed = (gap[..., 0] < lighter // 2) & (cv2.max(gap[..., 1], gap[..., 2]) < 10)
        depth = self._difference.coarse_gap
        slope = cv2.dilate(contrast(depth), square(5))
        soft: Mask = dimmed & (slope <= 6 + 0.45 * cv2.dilate(depth, square(15)))
        return soft

    def _unmatched(self, like_new: Pixels, like_old: Pixels) -> Mask:
        pairs = (self._new, like_new), (self._old, like_old)
        excess = cv2.max(beyond(*pairs[0]), beyond(*pairs[1]))
        restlessness = np.minimum(self.restlessness, 20)
        changed = excess > self._faintest + restlessness // 2
        if changed.any() and self._flutter:
            whiten, usual = self._flutter
            steps = (_whitened_excess(*pair, whiten) for pair in pairs)
            odd = opened(_length(np.maximum(*steps)) > _ODD * usual, 5)
            changed &= self.calm | grown(odd, 3) | (excess > self._faintest + 7 * restlessness // 2)
        changed |= self.restlessness > _WILDEST_FLUTTER
        return blobs(changed, min(_LEAST_BLOB, changed.size / 500))

    @cached_property
    def _flutter(self) -> tuple[Pixels, Pixels] | None:
        """A map of colours under which flutter is alike in all directions, and its usual size.

        Foliage swings between two colours, so a small step across that line means a newcomer.
        """
        if np.count_nonzero(~self.calm) < max(1000, self.calm.size / 20):
            return None
        gap = self._new.astype(np.float32) - self._old
        sample = gap[~self.calm][::3]
        size = np.abs(sample).sum(axis=1)
        sample = sample[size <= np.quantile(size, 0.95)]
        spread = sample.T @ sample / len(sample) + 1.5 * np.eye(4)
        whiten = np.linalg.inv(np.linalg.cholesky(spread))
        steps = cv2.convertScaleAbs(_length(cv2.transform(gap, whiten)), alpha=40)
        return whiten, _local_median(steps, 9) / 40 + 0.7


def _patches(medium: Pixels, coarse: Pixels) -> Pixels:
    texture = cv2.convertScaleAbs(resized(contrast(grey(medium)), coarse.shape), alpha=0.4)
    return cv2.blur(cv2.merge([*cv2.split(colours(coarse)), texture]), (5, 5))


def _local_median(image: Pixels, side: int) -> Pixels:
    """Over a window three times as wide as `side`."""
    return resized(cv2.medianBlur(shrunk(image, image.size // 9), side), image.shape)


def _whitened_excess(patches: Pixels, others: Pixels, whiten: Pixels) -> Pixels:
    own, other = (cv2.transform(each.astype(np.float32), whiten) for each in (patches, others))
    inside = own.clip(cv2.erode(other, square(3)), cv2.dilate(other, square(3)))
    return cv2.absdiff(own, inside)


def _length(vectors: Pixels) -> Pixels:
    return cv2.sqrt(cv2.transform(vectors * vectors, np.ones((1, 4))))


def _dragged(patches: Pixels, target: Pixels, source: Pixels) -> Pixels:
    """The patches of `source`, moved along the optical flow to where `target` has them."""
    finder = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_ULTRAFAST)
    finder.setFinestScale(1)
    finder.setPatchStride(3)
    flow = finder.calc(target, source, np.zeros((*target.shape, 2), np.float32))
    across, down = cv2.split(flow.clip(-_MOST_SWAY, _MOST_SWAY))
    rows, columns = np.indices(target.shape, np.float32)
    return cv2.remap(
        patches, columns + across, rows + down, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE
    )


def _imbalance(new: Pixels, old: Pixels, bands: int) -> float:
    """0 if the pixels only changed places in their band of rows, 1 if one colour gained."""
    new, old = (np.ascontiguousarray(pixels.T[:3], np.int32) for pixels in (new, old))
    pairs = zip(*(np.array_split(each, bands, axis=1) for each in (new, old)), strict=True)
    net = sum(np.abs(np.sort(own) - np.sort(other)).sum() for own, other in pairs)
    return float(net / (np.abs(new - old).sum() + 1))
