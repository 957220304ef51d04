"""Undoing exposure and soft changes of light between two frames."""

import cv2
import numpy as np

from multicache.vision.flatness import within_bars
from multicache.vision.pixels import Pixels, area, grey, median, resized, shrunk, strongest

_MOST_GAIN = 2.0
"""Past this the lights went on or off."""
_DAYLIGHT, _LEAST_NIGHT_GAIN, _MOST_NIGHT_GAIN = 220, 1.3, 2.0
"""More would raise a codec's flicker to the size of a change."""
_MOSTLY = 0.8
_LEAST_CURVE, _LEAST_LIGHT = 1.5, 1.5
"""In levels. A smaller correction is not worth a pass over the frame."""
_LEVELS = np.arange(256.0)
_TERMS = np.stack([np.ones(256), _LEVELS / 255, _LEVELS / 255 * (1 - _LEVELS / 255)])
_CHANNEL_STARTS = np.array([[0], [256], [512]])


def mean_gain(frame: Pixels, target: Pixels) -> float:
    """What makes the frame as light as the target on average: a quick stand-in for `Exposure`."""
    return (sum(cv2.mean(target)) + 3) / (sum(cv2.mean(frame)) + 3)


def night_gain(first: Pixels, second: Pixels) -> float:
    """What brings two dark frames nearer to daylight, with nothing clipped."""
    gain = _DAYLIGHT / (max(cv2.norm(frame, cv2.NORM_INF) for frame in (first, second)) + 1)
    return min(gain, _MOST_NIGHT_GAIN) if gain > _LEAST_NIGHT_GAIN else 1


def amplified(frame: Pixels, gain: float) -> Pixels:
    return frame if gain == 1 else cv2.convertScaleAbs(frame, alpha=gain)


class Exposure:
    """What brings two frames to the exposure of the brighter one, so that highlights clip alike."""

    def __init__(self, first: Pixels, second: Pixels) -> None:
        self._curve: Pixels | None = None
        samples = [_samples(frame) for frame in (first, second)]
        if min(cv2.meanStdDev(sample)[1].max() for sample in samples) < 2:
            return  # A blank frame has nothing but its colour.
        view = within_bars(grey(cv2.max(*samples)))  # No exposure alters the bars.
        if np.mean(strongest(cv2.absdiff(*samples))[view] <= 2) > _MOSTLY:
            return
        a, b = (np.ascontiguousarray(each.reshape(-1, 3).T, np.float32) for each in samples)
        gains = (a.sum(axis=0) + 12) / (b.sum(axis=0) + 12)
        gain = median(gains.reshape(samples[0].shape[:2])[view])
        self._first_is_darker = gain < 1
        self._curve = _tone_curve(a, b, 1 / gain) if gain < 1 else _tone_curve(b, a, gain)

    def equalled(self, first: Pixels, second: Pixels) -> tuple[Pixels, Pixels]:
        """These frames, or others that are exposed as they are."""
        if self._curve is None:
            return first, second
        if self._first_is_darker:
            return cv2.LUT(first, self._curve), second
        return first, cv2.LUT(second, self._curve)


def _samples(frame: Pixels) -> Pixels:
    step = max(1, round((area(frame) / 6000) ** 0.5))
    size = (max(1, frame.shape[1] // step), max(1, frame.shape[0] // step))
    return shrunk(cv2.resize(frame, size, interpolation=cv2.INTER_NEAREST), 1500)


def _tone_curve(dark: Pixels, bright: Pixels, gain: float) -> Pixels | None:
    """A gain, and per channel a small quadratic correction, fitted without the outliers.

    The samples have a row for each channel. None if the curve would change next to nothing.
    """
    gain = min(gain, _MOST_GAIN)
    slots = dark.astype(np.intp) + _CHANNEL_STARTS
    wanted, unclipped = bright - dark * gain, bright < 250
    correction = np.zeros((3, 256), np.float32)
    for spread in (12, 6, 3):
        error = np.abs(wanted - correction.take(slots)).max(axis=0)
        weights = unclipped / (1 + (error / spread) ** 2) ** 2
        # Samples of one level share their terms, so they are summed first.
        mass, pull = (
            np.bincount(slots.ravel(), each.ravel(), 3 * 256).reshape(3, 1, 256)
            for each in (weights, weights * wanted)
        )
        normal = (_TERMS * mass) @ _TERMS.T + np.eye(3) / 50
        fit = np.linalg.solve(normal, (pull @ _TERMS.T).swapaxes(1, 2))
        correction = (fit[..., 0] @ _TERMS).astype(np.float32)
    common = correction.mean(axis=0)
    curve = _LEVELS * gain + common.clip(-40, 40) + (correction - common).clip(-16, 16)
    if np.abs(curve.take(slots) - dark).max() < _LEAST_CURVE:
        return None
    return np.ascontiguousarray(np.rint(curve.T).clip(0, 255), np.uint8)[None]


def soft_light(new: Pixels, old: Pixels) -> Pixels | None:
    """The faint, smooth part of the difference, for `relit`: soft shadows and clouds."""
    after = shrunk(new, 2300).astype(np.float32)
    before = resized(old, after.shape).astype(np.float32)
    limit = 0.12 * before + 4
    difference = after - before
    faint = (strongest(np.abs(difference) - 2 * limit) < 0).astype(np.float32)
    # The median drops small objects, and the blur leaves the outline of large ones showing.
    clipped = np.minimum(np.maximum(difference, -limit), limit) * faint[..., None]
    light = cv2.medianBlur(cv2.convertScaleAbs(clipped, beta=128), 5) - np.float32(128)
    weight = cv2.GaussianBlur(faint, (0, 0), 1.5).clip(0.7)[..., None]
    light = cv2.GaussianBlur(light, (0, 0), 1.5) / weight
    return None if np.abs(light).max() < _LEAST_LIGHT else np.rint(light + 128).astype(np.uint8)


def relit(old: Pixels, light: Pixels | None) -> Pixels:
    if light is None:
        return old
    return cv2.addWeighted(old, 1, cv2.resize(light, old.shape[1::-1]), 1, -128)
