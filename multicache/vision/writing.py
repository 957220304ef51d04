"""Changes that are small but may mean much: a digit, a word, a lamp."""

from functools import cached_property

import cv2
import numpy as np

from multicache.vision.difference import Difference
from multicache.vision.glyphs import glyph_changed
from multicache.vision.pixels import Mask, Parts, beyond, closed, grown, surroundings

_ARRIVED, _BOLD = 50, 110
"""Levels by which a spot must differ from all that is round it, or else from what was there."""
_CONTEXT = 48
"""Fine pixels round the changes, in which a glyph's neighbours and its panel show."""
_PRINTED = 0.02
"""The share of a page that is edges, from which it is text and not a plain drawing."""


class Writing:
    """Looks at the sharp changes of a pair. `calm` is where no leaves or ripples stir."""

    def __init__(self, difference: Difference, calm: Mask) -> None:
        self._difference, self._calm = difference, calm
        # Outside this box nothing changed, and most frames change in one place only.
        self._box = surroundings(difference.fine, _CONTEXT)
        self._gap, self._sharp = difference.gap[self._box], difference.fine[self._box]

    def rewritten(self) -> bool:
        """Whether writing changed. No movement excuses that."""
        difference = self._difference
        if difference.page and self._is_printed() and self.spots.any():
            return True  # On a screen full of text, a bar that moves has chosen another line.
        new, old = (frame[self._box] for frame in difference.pair)
        restless = 1 - float(self._calm.mean())
        return bool(self._sharp.any()) and glyph_changed(new, old, self._sharp, restless)

    @cached_property
    def spots(self) -> Mask:
        """Any sharp change on a page; elsewhere, small ones with nothing stirring round them."""
        difference = self._difference
        if difference.page:
            # The rest of the writing says how far noise and compression can move a stroke.
            errors = difference.gap[::2, ::2][difference.edges[::2, ::2] > 40]
            usual = np.quantile(errors, 0.9) if errors.size else 0
            return self._placed(self._sharp & (self._gap > min(20 + 2.5 * usual, 70)))
        regions = Parts(grown(difference.changed, 7))
        lone = self._calm & regions.chosen(regions.areas < self._calm.size / 50)
        if not (lone & difference.changed).any():
            return np.zeros_like(lone)
        if not (possible := lone & self._sizeable(self._gap > _ARRIVED)).any():
            return possible
        new, old = (frame[self._box] for frame in difference.pair)
        excess = cv2.max(beyond(new, old, 5), beyond(old, new, 5))
        return lone & self._sizeable((excess > _ARRIVED) | (self._gap > _BOLD))

    def _is_printed(self) -> bool:
        return bool(np.mean(self._difference.edges[::2, ::2] > 60) > _PRINTED)

    def _sizeable(self, strong: Mask) -> Mask:
        # Glints come and go on anything shiny, so on camera a spot must have some size.
        sharp = self._sharp & strong
        parts = Parts(closed(sharp, 3, 3))
        sized = parts.boxes[:, 2:].min(axis=1) >= (5 if self._difference.noise else 1)
        return self._placed(sharp & parts.chosen(sized))

    def _placed(self, mask: Mask) -> Mask:
        """A mask of the box as a mask of the coarse frame."""
        whole = np.zeros_like(self._difference.fine)
        whole[self._box] = mask
        return self._difference.coarsened(whole)
