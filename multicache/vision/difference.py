"""Where two frames differ by more than the camera explains."""

from functools import cached_property
from typing import NamedTuple

import cv2
import numpy as np

from multicache.vision.alignment import Exposure, relit, steadied
from multicache.vision.pixels import (
    Mask,
    Pixels,
    area,
    blobs,
    contrast,
    grey,
    halved,
    median,
    resized,
    shrunk,
    strongest,
)

STORED_PIXELS = 1920 * 1200
"""Larger pictures are halved until they fit, which leaves a 4K screen readable."""
FINE_PIXELS = 600_000
"""Camera frames are halved to this size to look for changed writing."""
COARSE_PIXELS = 192 * 108
"""And shrunk to this size to look for objects: 0.3% of the frame is then 8 x 8 pixels."""


class Fine(NamedTuple):
    """A frame at the size at which it is compared."""

    pixels: Pixels
    page: bool
    """Whether a few flat tones fill most of it, as on a screen or a document."""

    @classmethod
    def of(cls, frame: Pixels) -> "Fine":
        step = max(1, int((area(frame) / 5000) ** 0.5))
        tones = np.sort(np.bincount(grey(frame[::step, ::step]).ravel()))
        page = bool(tones[-8:].sum() > 0.6 * tones.sum())
        # Pages keep their detail, because one pixel may tell two digits apart.
        return cls(halved(frame, STORED_PIXELS if page else FINE_PIXELS), page)


def comparable(new: Pixels, old: Pixels) -> bool:
    """Whether the frames have the same proportions."""
    ratio = new.shape[0] * old.shape[1] / (new.shape[1] * old.shape[0])
    return bool(0.98 < ratio < 1.02)


class Difference:
    """Two comparable frames, with shake and exposure taken out, at a fine and a coarse size."""

    def __init__(self, frame: Fine, reference: Fine) -> None:
        self.page = frame.page or reference.page
        self.shape = min(frame.pixels, reference.pixels, key=area).shape[:2]
        new, old = resized(frame.pixels, self.shape), resized(reference.pixels, self.shape)
        old, self.window = steadied(new, old)
        new, old = new[self.window], old[self.window]
        self.new, old = Exposure(new, old).equalled(new, old)
        self.coarse_new = shrunk(self.new, COARSE_PIXELS)
        self.old = relit(old, self.coarse_new) if min(self.shape) >= 16 else old
        self.coarse_old = resized(self.old, self.coarse_new.shape)
        self.gap = strongest(cv2.absdiff(self.new, self.old))
        self.coarse_gap = strongest(cv2.absdiff(self.coarse_new, self.coarse_old))
        self.noise = min(median(self.gap[::7, ::7]), 12)

    @cached_property
    def textures(self) -> tuple[Pixels, Pixels]:
        """The contrast round each fine pixel, of the new frame and of the old."""
        return contrast(grey(self.new)), contrast(grey(self.old))

    @cached_property
    def edges(self) -> Pixels:
        if self.page:  # Coloured writing can be as light as its paper.
            return cv2.min(strongest(contrast(self.new)), strongest(contrast(self.old)))
        return cv2.min(*self.textures)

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
        edges = cv2.min(contrast(grey(self.coarse_new)), contrast(grey(self.coarse_old)))
        changed = cv2.addWeighted(self.coarse_gap, 1, edges, -0.25, 0) > int(9 + 1.5 * noise)
        return blobs(changed, min(8, changed.size / 500))

    @cached_property
    def changed(self) -> Mask:
        """Both kinds of change, at the coarse size."""
        return self.coarse | self.coarsened(self.fine)

    @property
    def visible(self) -> bool:
        return bool(self.coarse.any() or self.fine.any())

    def framed(self, frame: Pixels) -> Pixels:
        """Another frame of this camera, cut and sized like the coarse pair."""
        rows, columns = (
            slice(cut := round(part.start * side / whole), side - cut)
            for part, side, whole in zip(self.window, frame.shape, self.shape, strict=False)
        )
        return resized(frame[rows, columns], self.coarse_gap.shape)

    def coarsened(self, mask: Mask) -> Mask:
        """The coarse pixels that hold any pixel of a fine mask."""
        return resized(mask.view(np.uint8) * 255, self.coarse_gap.shape) > 0
