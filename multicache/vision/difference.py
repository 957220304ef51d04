"""Where two frames differ by more than the camera explains."""

from functools import cached_property

import cv2
import numpy as np

from multicache.vision.flatness import is_page, within_bars
from multicache.vision.light import Exposure, amplified, night_gain, relit, soft_light
from multicache.vision.pixels import (
    Mask,
    Pixels,
    area,
    blobs,
    grey,
    halved,
    median,
    resized,
    shared_edges,
    shrunk,
    strongest,
)
from multicache.vision.shake import Landmarks, Shake

STORED_PIXELS = 1920 * 1200
"""Larger pictures are halved until they fit, which leaves a 4K screen readable."""
FINE_PIXELS = 600_000
"""Camera frames are halved to this size to look for changed writing."""
MEDIUM_PIXELS = 100_000
"""To this size to measure shake, exposure and texture."""
COARSE_PIXELS = 192 * 108
"""And shrunk to this size to look for objects: 0.3% of the frame is then 8 x 8 pixels."""
_FAINTEST = (16, 64), (4, 9)
"""By the frame's lightness: in the dark, a whole person differs from the wall by a few levels."""


class Fine:
    """A frame at the size at which it is compared."""

    def __init__(self, pixels: Pixels, page: bool) -> None:
        self.pixels, self.page = pixels, page

    @classmethod
    def of(cls, frame: Pixels) -> Fine:
        step = max(1, int((area(frame) / 5000) ** 0.5))
        page = is_page(grey(frame[::step, ::step]))
        # Pages keep their detail, because one pixel may tell two digits apart.
        return cls(halved(frame, STORED_PIXELS if page else FINE_PIXELS), page)

    def sized(self, shape: tuple[int, ...]) -> Fine:
        same = self.pixels.shape[:2] == shape
        return self if same else Fine(resized(self.pixels, shape), self.page)

    @cached_property
    def medium(self) -> Pixels:
        return halved(self.pixels, MEDIUM_PIXELS)

    @cached_property
    def landmarks(self) -> Landmarks:
        return Landmarks(self.medium)


def comparable(new: Pixels, old: Pixels) -> bool:
    """Whether the frames have the same proportions."""
    ratio = new.shape[0] * old.shape[1] / (new.shape[1] * old.shape[0])
    return bool(0.98 < ratio < 1.02)


class Difference:
    """Two comparable frames, with shake and exposure taken out, at three sizes.

    The fine size costs the most and is worked out on demand, as most refusals do without it.
    """

    def __init__(self, frame: Fine, reference: Fine) -> None:
        self.page = frame.page or reference.page
        self.shape = min(frame.pixels, reference.pixels, key=area).shape[:2]
        frame, reference = frame.sized(self.shape), reference.sized(self.shape)
        self._frames = frame.pixels, reference.pixels
        self._zoom = max(self.shape) // max(frame.medium.shape[:2])
        self._shake = Shake.between(frame.landmarks, reference.landmarks, self._zoom)
        self.margins = self._zoom * self._shake.across, self._zoom * self._shake.down
        """The fine pixels that are cut off at each side, and at the top and the bottom."""
        steady = self._shake.undone(frame.medium, reference.medium)
        self._exposure = Exposure(*steady)
        steady = self._exposure.equalled(*steady)
        self._gain = night_gain(*steady)
        self.medium = new, old = [amplified(each, self._gain) for each in steady]
        self.coarse_new = shrunk(new, COARSE_PIXELS)
        old = resized(old, self.coarse_new.shape)
        self._light = soft_light(self.coarse_new, old) if min(self.shape) >= 16 else None
        self.coarse_old = relit(old, self._light)
        self.coarse_gap = strongest(cv2.absdiff(self.coarse_new, self.coarse_old))
        sample = grey(self.coarse_new[::4, ::4])
        self.faintest = round(np.interp(median(sample[within_bars(sample)]), *_FAINTEST))
        """Levels by which an area must differ, where the scene is calm."""

    @cached_property
    def pair(self) -> tuple[Pixels, Pixels]:
        """The new frame and the old, at the fine size."""
        new, old = self._exposure.equalled(*self._shake.undone(*self._frames, self._zoom))
        return amplified(new, self._gain), relit(amplified(old, self._gain), self._light)

    @cached_property
    def gap(self) -> Pixels:
        return strongest(cv2.absdiff(*self.pair))

    @cached_property
    def noise(self) -> float:
        return min(median(self.gap[::7, ::7]), 12)

    @cached_property
    def edges(self) -> Pixels:
        if self.page:  # Coloured writing can be as light as its paper.
            return shared_edges(*self.pair)
        return shared_edges(*map(grey, self.pair))

    @cached_property
    def fine(self) -> Mask:
        """Pixels that changed sharply."""
        edges = self.edges
        # Resampling and compression err most at edges. The frames' own edges say by how much.
        sample = edges[::3, ::3] > 40
        errors = self.gap[::3, ::3][sample] / edges[::3, ::3][sample]
        slack = min(0.4, 0.1 + 3 * median(errors)) if errors.size else 0.1
        return cv2.addWeighted(self.gap, 1, edges, -slack, 0) > int(16 + 3 * self.noise)

    @cached_property
    def coarse(self) -> Mask:
        """Areas that changed, if only faintly."""
        noise = min(median(self.coarse_gap[::3, ::3]), 6)
        edges = shared_edges(grey(self.coarse_new), grey(self.coarse_old))
        least = int(self.faintest + 1.5 * noise)
        changed = cv2.addWeighted(self.coarse_gap, 1, edges, -0.25, 0) > least
        return blobs(changed, min(8, changed.size / 500))

    @cached_property
    def changed(self) -> Mask:
        """Both kinds of change, at the coarse size."""
        return self.coarse | self.coarsened(self.fine)

    @property
    def visible(self) -> bool:
        return bool(self.coarse.any() or self.fine.any())

    def framed(self, frame: Pixels) -> Pixels:
        """Another frame of this camera, cut, sized and lit like the coarse pair."""
        rows, columns = (
            slice(cut := round(margin * side / whole), side - cut)
            for margin, side, whole in zip(
                self.margins[::-1], frame.shape, self.shape, strict=False
            )
        )
        return amplified(resized(frame[rows, columns], self.coarse_gap.shape), self._gain)

    def coarsened(self, mask: Mask) -> Mask:
        """The coarse pixels that hold any pixel of a fine mask."""
        return resized(mask.view(np.uint8) * 255, self.coarse_gap.shape) > 0
