"""Whether a small, sharp change is one glyph among others that stayed."""

import cv2
import numpy as np

from multicache.vision.pixels import Box, Pixels, contrast, grey, median, opened

STROKE = 7
"""Ink is thinner than this many fine pixels."""


def changed_glyph(new: Pixels, old: Pixels, gap: Pixels, box: Box, lone: bool) -> bool:
    """`box` is round the change in both frames. It is `lone` if nothing stirs near it."""
    x, y, width, height = box
    across, down = max(9, int(0.7 * max(width, height))), max(2, (12 - height) // 2)
    left = max(0, x - across)
    line = np.s_[max(0, y - down) : y + height + down, left : x + width + across]
    new, old, gap = new[line], old[line], gap[line]
    if lone and _on_plain_paper(new, old, gap):
        return True
    return _beside_still_glyphs(new, old, gap, slice(max(0, x - left - 1), x - left + width + 1))


def _on_plain_paper(new: Pixels, old: Pixels, gap: Pixels) -> bool:
    depth, span = _depth(grey(np.concatenate([new, old])))
    ink = depth > 0.4
    if np.mean(depth < 0.06) < 0.52 or ink.sum() < 30 or opened(depth > 0.12, STROKE).any():
        return False
    return bool(np.mean(np.concatenate([gap, gap])[ink] < 0.15 * span) > 0.25)


def _beside_still_glyphs(new: Pixels, old: Pixels, gap: Pixels, columns: slice) -> bool:
    """Twigs against the sky look like print too, but none of them holds quite still."""
    _, peak, _, (x, y) = cv2.minMaxLoc(gap)
    quiet = np.count_nonzero(gap < 0.15 * peak) / gap.size
    if quiet < 0.6:
        return False
    # Where it changed most, ink became paper: their difference is the colour that tells them apart.
    ink_to_paper = new[y, x].astype(np.float32) - old[y, x]
    depth = _depth(np.concatenate([new, old]) @ (ink_to_paper / peak))[0]
    after, before = depth[: len(new)], depth[len(new) :]
    change, paper = cv2.absdiff(after, before), depth[depth < 0.15]
    if change.max() < 0.7 or np.mean(change < 0.06) < 0.66:
        return False
    if paper.size < 0.4 * depth.size or paper.std() > 0.036:
        return False
    edges = cv2.min(contrast(after), contrast(before)) > 0.4
    edges[:, columns] = False
    beside = max(edges[:, : columns.start].sum(), edges[:, columns.stop :].sum())
    # Undoing shake blurs edges a little, which is forgiven where all else points to print.
    blur = 0.06 if quiet > 0.8 and beside > 4 * len(gap) else 0.024
    return bool(beside > 2.5 * len(gap) and median(change[edges]) < blur)


def _depth(tones: Pixels) -> tuple[Pixels, float]:
    """Each tone from 0 for paper to about 1 for ink, and how far apart those two are."""
    ranked = np.sort(tones, axis=None).astype(np.float32)
    low, middle, high = (ranked[int(share * ranked.size)] for share in (0.02, 0.5, 0.98))
    span = high - low + 1
    return np.abs(tones - (low if middle - low < high - middle else high)) / span, float(span)
