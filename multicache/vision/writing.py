"""Changes that are small but may mean much: a digit, a word, a lamp."""

import cv2
import numpy as np

from multicache.vision.difference import Difference
from multicache.vision.glyphs import STROKE, changed_glyph
from multicache.vision.pixels import (
    Mask,
    Parts,
    Pixels,
    beyond,
    blobs,
    closed,
    grown,
    opened,
    resized,
    square,
    strongest,
    surroundings,
)

_MARGIN = 6 * STROKE
_FAINTEST_INK = 24
_ARRIVED, _BOLD = 50, 110
"""Levels by which a spot must differ from all that is round it, or else from what was there."""
_PRINTED = 0.02
"""The share of a page that is edges, from which it is text and not a plain drawing."""
_MOST_GLYPHS, _LARGEST_GLYPH = 200, 80


class Writing:
    """Looks at the sharp changes of a pair. `calm` is where no leaves or ripples stir."""

    def __init__(self, difference: Difference, calm: Mask) -> None:
        self._difference, self._calm = difference, calm
        # Outside this box nothing changed, and most frames change in one place only.
        self._box = surroundings(difference.fine, _MARGIN)
        self._new, self._old = difference.new[self._box], difference.old[self._box]
        self._gap, self._sharp = difference.gap[self._box], difference.fine[self._box]
        self._least = _FAINTEST_INK + int(10 * min(difference.noise, 2))
        regions = Parts(grown(difference.changed, 7))
        self._lone = calm & regions.chosen(regions.areas < calm.size / 50)
        # On camera, a thing that moves has seams and trim that pass for strokes.
        solid = opened(difference.coarse_gap > 25, 7)
        self._on_a_body = grown(solid, 25) & (not difference.page)
        self._fine_ink = self._ink(1) & calm

    def rewritten(self) -> bool:
        """Whether writing changed. No movement excuses that."""
        if self._difference.page and self._is_printed() and self.spots().any():
            return True  # On a screen full of text, a bar that moves has chosen another line.
        return bool((self._fine_ink & ~self._on_a_body).any()) or self._small_print()

    def strokes(self) -> Mask:
        """Glyphs that changed, or else limbs and trim that moved."""
        return self._fine_ink | (self._ink(2) | self._ink(4)) & self._calm

    def spots(self) -> Mask:
        """Any sharp change on a page; elsewhere, small ones with nothing stirring round them."""
        if self._difference.page:
            # The rest of the writing says how far noise and compression can move a stroke.
            errors = self._difference.gap[::2, ::2][self._difference.edges[::2, ::2] > 40]
            usual = np.quantile(errors, 0.9) if errors.size else 0
            return self._placed(self._sharp & (self._gap > min(20 + 2.5 * usual, 70)))
        if not (self._lone & self._difference.changed).any():
            return np.zeros_like(self._lone)
        if not (possible := self._lone_spots(self._sharp & (self._gap > _ARRIVED))).any():
            return possible
        excess = cv2.max(beyond(self._new, self._old, 5), beyond(self._old, self._new, 5))
        return self._lone_spots(self._sharp & ((excess > _ARRIVED) | (self._gap > _BOLD)))

    def _is_printed(self) -> bool:
        return bool(np.mean(self._difference.edges[::2, ::2] > 60) > _PRINTED)

    def _lone_spots(self, sharp: Mask) -> Mask:
        # Glints come and go on anything shiny, so on camera a spot must have some size.
        parts = Parts(closed(sharp, 3, 3))
        sized = parts.boxes[:, 2:].min(axis=1) >= (5 if self._difference.noise else 1)
        return self._lone & self._placed(sharp & parts.chosen(sized))

    def _placed(self, mask: Mask) -> Mask:
        """A mask of the box as a mask of the coarse frame."""
        whole = np.zeros_like(self._difference.fine)
        whole[self._box] = mask
        return self._difference.coarsened(whole)

    def _ink(self, reduction: int) -> Mask:
        """Where thin strokes changed on a plain backdrop, at a fraction of the fine size."""
        shape = tuple(max(1, side // reduction) for side in self._gap.shape)
        sharp = resized(self._sharp.view(np.uint8) * 255, shape) > 63
        if not sharp.any():
            return np.zeros_like(self._calm)
        new, old = resized(self._new, shape), resized(self._old, shape)
        gap = self._gap if reduction == 1 else strongest(cv2.absdiff(new, old))
        # One channel finds all the ink that three do, and more. It rules out most changes.
        green, old_green = (cv2.extractChannel(frame, 1) for frame in (new, old))
        ink = sharp & _on_paper(green, old_green, gap, self._least)[0]
        if not ink.any():
            return np.zeros_like(self._calm)
        changes = Parts(grown(sharp, 15))
        totals = changes.shares(sharp)

        def mainly(ink: Mask) -> Mask:
            """A moving body has a few thin parts too, but they are a small share of its change."""
            inked = changes.shares(ink)
            return ink & changes.chosen((inked >= 2) & (inked > 0.4 * totals))

        if not (ink := mainly(ink)).any():
            return np.zeros_like(self._calm)
        box = surroundings(ink, _MARGIN)
        ink[box] &= _strokes(new[box], old[box], gap[box], self._least)
        ink = mainly(ink)
        return self._placed(resized(ink.view(np.uint8) * 255, self._gap.shape) > 127)

    def _small_print(self) -> bool:
        """Whether a glyph changed among others that stayed, where they are too dense to erase."""
        marks = Parts(closed(self._sharp & (self._gap > self._least), 3, 3))
        boxes, areas = marks.boxes, marks.areas
        chosen = np.flatnonzero((boxes[:, 2:].max(axis=1) <= _LARGEST_GLYPH) & (areas >= 2))
        boxes = boxes[chosen[np.argsort(-areas[chosen])]]
        corners = boxes[:, 1::-1] + [part.start for part in self._box]
        coarse = tuple((corners * self._lone.shape // self._difference.gap.shape).T)
        clear = ~self._on_a_body[coarse]
        lone = grown(self._lone, 3)[coarse] & (not self._on_a_body.any())
        return any(
            changed_glyph(self._new, self._old, self._gap, box, alone)
            for box, alone in zip(boxes[clear][:_MOST_GLYPHS].tolist(), lone[clear], strict=False)
        )


def _strokes(new: Pixels, old: Pixels, gap: Pixels, least: int) -> Mask:
    changed, strokes = _on_paper(new, old, gap, least)
    if least > _FAINTEST_INK and changed.any():  # On camera, a speck is no glyph.
        changed &= blobs(closed(strokes, 3, 3), 24)
    return changed


def _on_paper(new: Pixels, old: Pixels, gap: Pixels, least: int) -> tuple[Mask, Mask]:
    """Where erasing all thin strokes leaves the same flat paper in both: changes, and all ink."""
    changed, strokes = np.zeros(gap.shape, bool), np.zeros(gap.shape, bool)
    flat_enough = cv2.LUT(gap, np.minimum(np.arange(256) // 5, 16).astype(np.uint8))
    for erase in (cv2.MORPH_CLOSE, cv2.MORPH_OPEN):  # Dark ink, then light ink.
        paper, old_paper = (cv2.morphologyEx(f, erase, square(STROKE)) for f in (new, old))
        uneven = strongest(
            cv2.subtract(
                cv2.dilate(cv2.max(paper, old_paper), square(9)),
                cv2.erode(cv2.min(paper, old_paper), square(9)),
            )
        )
        drawn = strongest(cv2.max(cv2.absdiff(paper, new), cv2.absdiff(old_paper, old)))
        changed |= uneven < flat_enough
        strokes |= (drawn > least) & (uneven < 16)
    return changed & (gap > least), strokes
