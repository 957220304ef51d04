"""Telling a page from a picture, and a picture from the bars round it, on a small grey sample."""

import numpy as np

from multicache.vision.pixels import Pixels, surroundings

_BLACK = 2


def is_page(sample: Pixels) -> bool:
    """Whether it is mostly a few flat tones, as a screen or a document is."""
    return _flatness(sample[within_bars(sample)]) > 0.6


def within_bars(sample: Pixels) -> tuple[slice, slice]:
    """A picture's part, less black bars and ignore-regions along an edge. Of a page, all."""
    box = surroundings(sample > _BLACK, 0)
    picture = sample[box].size > sample.size / 6 and _flatness(sample[box]) < 0.5
    return box if picture else np.s_[:, :]


def _flatness(sample: Pixels) -> float:
    return float(np.sort(np.bincount(sample.ravel()))[-8:].sum() / sample.size)
