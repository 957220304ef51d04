"""Undoing what the camera did between two frames: shake, exposure and soft changes of light."""

import math

import cv2
import numpy as np

from multicache.vision.pixels import (
    Pixels,
    area,
    contrast,
    grey,
    halved,
    median,
    resized,
    shrunk,
    strongest,
)

_MOST_SHAKE = 0.02
"""As a share of the longer side. A strip this wide goes unseen, and must not hide an object."""
_LEAST_SCROLL = 0.005
_MOST_GAIN = 2.0
"""Past this the lights went on or off."""
_MOSTLY, _NEGLIGIBLE = 0.8, 1.5
_LEVELS = np.arange(256.0)
_TERMS = np.stack([np.ones(256), _LEVELS / 255, _LEVELS / 255 * (1 - _LEVELS / 255)])
_CHANNEL_STARTS = np.array([[0], [256], [512]])


def steadied(new: Pixels, old: Pixels) -> tuple[Pixels, tuple[slice, slice]]:
    """`old` moved to where the camera points in `new`, and the part that both frames show."""
    whole = np.s_[0:, 0:]
    height, width = new.shape[:2]
    motion = _camera_motion(new, old) if min(height, width) >= 48 else None
    if motion is None:
        return old, whole
    corners = np.array([[0, 0, 1], [width, 0, 1], [0, height, 1], [width, height, 1]])
    across, down = np.abs(corners @ motion.T - corners[:, :2]).max(axis=0)
    side = max(height, width)
    if not 0.15 < max(across, down) <= _MOST_SHAKE * side:
        return old, whole
    if across < 0.5 and down > _LEAST_SCROLL * side and np.median(contrast(grey(new))[::5]) < 3:
        return old, whole  # A page scrolled, and the strip may hold a new line.
    moved = cv2.warpAffine(old, motion, (width, height), borderMode=cv2.BORDER_REPLICATE)
    if _misfit(new, moved) >= _misfit(new, old):
        return old, whole
    x, y = math.ceil(across), math.ceil(down)
    return moved, np.s_[y : height - y, x : width - x]


def _camera_motion(new: Pixels, old: Pixels) -> Pixels | None:
    after, before = (grey(halved(frame, 100_000)) for frame in (new, old))
    if _edges_coincide(after, before):
        return None
    gain = (cv2.mean(after)[0] + 1) / (cv2.mean(before)[0] + 1)
    before = cv2.convertScaleAbs(before, alpha=gain)
    small = halved(before, 25_000)
    # A low quality bar and wide spacing keep the corners from crowding on one passer-by.
    corners = cv2.goodFeaturesToTrack(small, 60, 0.001, small.shape[1] / 16)
    if corners is None:
        return None
    start = corners * (before.shape[1] / small.shape[1])
    end, found, _ = cv2.calcOpticalFlowPyrLK(
        before, after, start, start.copy(), winSize=(11, 11), maxLevel=2
    )
    tracked = found.ravel() > 0
    if tracked.sum() < 4:
        return None
    scale = new.shape[1] / after.shape[1]
    motion: Pixels | None = cv2.estimateAffinePartial2D(
        start[tracked] * scale,
        end[tracked] * scale,
        ransacReprojThreshold=0.3 * scale,
        maxIters=200,
    )[0]
    return motion


def _edges_coincide(after: Pixels, before: Pixels) -> bool:
    """A quick sign that the camera is fixed, as most are."""
    edges = cv2.min(contrast(after), contrast(before))
    strong = edges > 24
    apart = cv2.addWeighted(cv2.absdiff(after, before), 1, edges, -0.04, 0) > 1
    return bool(np.count_nonzero(strong & apart) < np.count_nonzero(strong) / 4)


def _misfit(new: Pixels, old: Pixels) -> float:
    """How badly edges line up. It is capped per pixel, so that the background decides."""
    first, second = (
        cv2.absdiff(rows[:, 2:], rows[:, :-2]) for rows in (grey(new[::5]), grey(old[::5]))
    )
    upright = np.minimum(cv2.absdiff(first, second), 12).mean()
    first, second = (cv2.absdiff(grey(f[2::5]), grey(f[:-2:5])) for f in (new, old))
    return float(upright + np.minimum(cv2.absdiff(first, second), 12).mean())


class Exposure:
    """What brings two frames to the exposure of the brighter one, so that highlights clip alike."""

    def __init__(self, first: Pixels, second: Pixels) -> None:
        self._curve: Pixels | None = None
        samples = [_samples(frame) for frame in (first, second)]
        if min(cv2.meanStdDev(sample)[1].max() for sample in samples) < 2:
            return  # A blank frame has nothing but its colour.
        if np.mean(strongest(cv2.absdiff(samples[0], samples[1])) <= 2) > _MOSTLY:
            return
        a, b = (np.ascontiguousarray(each.reshape(-1, 3).T, np.float32) for each in samples)
        gain = median((a.sum(axis=0) + 12) / (b.sum(axis=0) + 12))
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
    if np.abs(curve.take(slots) - dark).max() < _NEGLIGIBLE:
        return None
    return np.ascontiguousarray(np.rint(curve.T).clip(0, 255), np.uint8)[None]


def relit(old: Pixels, new: Pixels) -> Pixels:
    """`old` with the faint, smooth part of the difference added: soft shadows and clouds.

    `new` may be smaller.
    """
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
    if np.abs(light).max() < _NEGLIGIBLE:
        return old
    offset = cv2.resize(np.rint(light + 128).astype(np.uint8), (old.shape[1], old.shape[0]))
    return cv2.addWeighted(old, 1, offset, 1, -128)
