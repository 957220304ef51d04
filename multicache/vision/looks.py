"""The colours and the grain of a figure, from top to bottom."""

from functools import cached_property

import cv2
import numpy as np

from multicache.vision.pixels import Mask, Pixels, eroded

_COLOURS = np.array([1, 1.5, 1.5, 0])
_SHADES = np.array([1, 0, 0, 6])
"""Lightness and grain, which tells hair and knitwear from plain cloth."""
_MOST_DISTANCE = 40
_COLOURS_OF_SPREAD, _SHADES_OF_SPREAD = 0.33, 0.5
"""Either must hold. Grain excuses a larger change of colour, but a far figure shows none."""
_NOISE = 3
_SHARES_IN_VIEW = (0.85, 0.7)
_QUANTILES = np.linspace(0.05, 0.95, 12)
_WELL_LIT, _MOST_GAIN = 190, 3
"""The range of lightness under which a frame's colours are stretched, and how far."""
_COLOURLESS = 8
_RARE, _OWN = 0.05, 6
_BLOCK = 200
"""A product of more points would wake BLAS threads, which then spin against the encoder."""


class Looks:
    def __init__(self, image: Pixels, mask: Mask, cut_above: bool, cut_below: bool) -> None:
        """Where the frame cuts a figure off, another frame may show more of it."""
        self._image, self._mask, self._cuts = image, mask, (cut_above, cut_below)
        inner = eroded(mask, 3)
        inner = inner if inner.sum() >= 9 else mask
        lightness = cv2.extractChannel(image, 0)
        grain = cv2.absdiff(lightness, cv2.medianBlur(lightness, 5))
        self._pixels = np.column_stack([image[inner], grain[inner]]).astype(np.float32)

    @cached_property
    def plain(self) -> bool:
        """Of one flat colour, as a glyph, an icon or a silhouette is."""
        low, high = np.quantile(self._pixels[:, :3], [0.2, 0.8], axis=0)
        return bool((high - low).max() <= _NOISE)

    def resembles(self, other: Looks, trust: float) -> bool:
        """By top, middle and bottom. `trust` is the share of the usual tolerance to give."""
        gaps = np.array([*self._gaps(other), *other._gaps(self)])
        colours, shades = (
            np.sqrt(np.mean((gaps @ weights) ** 2, axis=1)).min() for weights in (_COLOURS, _SHADES)
        )
        # In dim light, haze or grey, people differ less, and so does each from head to foot.
        spread = min(each._pixels.std(axis=0) @ _COLOURS for each in (self, other)) + _NOISE
        close = colours <= _COLOURS_OF_SPREAD * spread or shades <= _SHADES_OF_SPREAD * spread
        return bool(close and colours <= trust * _MOST_DISTANCE)

    def strange_to(self, other: Looks, heights_agree: bool) -> Mask:
        """Where it has a colour that the other lacks at about that height."""
        lightness, *colour = np.maximum(self._tones, other._tones).tolist()
        gain = min(max(_WELL_LIT / (lightness + 1), 1), _MOST_GAIN)
        # Light and shade make lightness the poorer witness, unless it is the only one.
        shade = np.interp(gain * sum(colour), [0, _COLOURLESS], [1.2, 0.55])
        weights = np.array([gain * shade, gain, gain, 1 if heights_agree else 0.5], np.float32)
        own = self._palette * weights
        theirs = _density(own, other._palette * weights)
        rare = theirs < _RARE
        rare[rare] = _density(own[rare], own) > _OWN * theirs[rare]
        strange = np.zeros_like(self._mask)
        strange[self._mask] = rare
        return strange

    def _gaps(self, other: Looks) -> list[Pixels]:
        """By band and channel, for each part of the other that may be what is seen of this."""
        pixels, (above, below) = other._pixels, self._cuts
        parts = []
        for kept in (int(share * len(pixels)) for share in _SHARES_IN_VIEW):
            parts += [pixels[:kept]] * below + [pixels[-kept:]] * above
        bands = [other._whole, *map(_bands, parts)]
        return [np.abs(each - self._whole).mean(axis=1) for each in bands]

    @cached_property
    def _whole(self) -> Pixels:
        return _bands(self._pixels)

    @cached_property
    def _tones(self) -> Pixels:
        """The range of each channel over the frame."""
        sample = np.sort(self._image[::4, ::4].reshape(-1, 3), axis=0, kind="stable")
        tones: Pixels = sample[-1 - len(sample) // 50] - sample[len(sample) // 50]
        return tones

    @cached_property
    def _palette(self) -> Pixels:
        pixels = cv2.blur(self._image, (3, 3))[self._mask]
        height = np.linspace(0, 40, len(pixels))
        return np.asarray(np.column_stack([pixels, height]) / 11, np.float32)


def _bands(pixels: Pixels) -> Pixels:
    bands = (np.sort(band, axis=0) for band in np.array_split(pixels, 3))
    return np.array([band[(_QUANTILES * len(band)).astype(int)] for band in bands])


def _density(points: Pixels, sample: Pixels) -> Pixels:
    """A Gaussian kernel estimate of how common each point is in the sample."""
    sample = sample[np.linspace(0, len(sample) - 1, min(len(sample), 200)).astype(int)]
    # Two more columns make one matrix product give half of each squared distance.
    left = np.column_stack([points, np.vecdot(points, points) / -2, np.ones_like(points[:, 0])])
    right = np.vstack([sample.T, np.ones_like(sample[:, 0]), np.vecdot(sample, sample) / -2])
    sums = np.empty(len(points), np.float32)
    for start in range(0, len(points), _BLOCK):
        kernel = cv2.exp(cv2.max(left[start : start + _BLOCK] @ right, -30))
        sums[start : start + _BLOCK] = np.einsum("ij->i", kernel)
    return sums / len(sample)
