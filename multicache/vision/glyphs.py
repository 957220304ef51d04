"""Whether a small, sharp change is writing, and not a twig, a glint or a seam.

A network of 30,000 weights tells them apart. `python -m training.glyphs` makes it.
"""

from collections.abc import Iterator
from typing import NamedTuple

import cv2
import numpy as np

from multicache.vision.networks import network
from multicache.vision.pixels import Mask, Pixels, area, halved, square, strongest

PATCH = (32, 20)
"""The width and height of what the network sees round a change."""
_PLACES = (80, 24, 8, 4)
"""At most so many places are looked at: at full size, at half size and so on."""
_FAINTEST, _STANDS_OUT = 17, 2.1
"""A change must have so many levels, and be so many times the mean change round it."""
_SECOND_LOOKS = 6
_LEAST_IN_WIND, _ALWAYS_ENOUGH = 1.5, 3
"""In log-odds."""


class Changes(NamedTuple):
    reduction: int
    places: Pixels
    """The x and y of each, at the reduced size."""
    patches: Pixels
    """For each place, the new frame's pixels round it and the old frame's."""


def glyph_changed(new: Pixels, old: Pixels, sharp: Mask, restless: float) -> bool:
    """It looks only near the pixels that are `sharp`. `restless` is the share that flutters."""
    if not (found := [changes.patches for changes in sharp_changes(new, old, sharp)]):
        return False
    patches = np.concatenate(found)
    first = odds(patches)
    likeliest = first.argsort()[-_SECOND_LOOKS:]
    # A second look, backwards and in negative, evens out the network's errors.
    second = odds(~patches[likeliest, ::-1])
    # The more places stir, the likelier it is that one looks like writing by chance.
    least = np.clip(np.log((len(patches) + 1) / 2), _LEAST_IN_WIND * restless, _ALWAYS_ENOUGH)
    return bool((first[likeliest] + second).max() / 2 > least)


def odds(patches: Pixels) -> Pixels:
    """The log-odds that each pair shows a changed glyph."""
    return np.asarray(network("glyphs").run(None, {"patches": patches})[0])


def sharp_changes(new: Pixels, old: Pixels, sharp: Mask | None = None) -> Iterator[Changes]:
    """Those that stand out most from what is round them, at each size."""
    near = None if sharp is None else cv2.dilate(sharp.view(np.uint8), square(7))
    for level, most in enumerate(_PLACES):
        if level:
            new, old = (halved(frame, area(frame) - 1) for frame in (new, old))
        places = _peaks(strongest(cv2.absdiff(new, old)))
        if near is not None:
            x, y = (places.T << level).clip(None, np.subtract(near.shape[::-1], 1)[:, None])
            places = places[near[y, x] > 0]
        if len(places := places[:most]):
            centres = (places - 0.5).tolist()
            pairs = [[cv2.getRectSubPix(f, PATCH, at) for f in (new, old)] for at in centres]
            patches = np.array(pairs)
            recoloured = cv2.cvtColor(patches.reshape(1, -1, 3), cv2.COLOR_BGR2YCrCb)
            yield Changes(2**level, places, recoloured.reshape(patches.shape))


def _peaks(gap: Pixels) -> Pixels:
    smooth = cv2.GaussianBlur(gap, (3, 3), 0)
    tops = np.flatnonzero((smooth >= _FAINTEST) & (smooth == cv2.dilate(smooth, square(9))))
    if tops.size:
        prominence = smooth.take(tops) / (cv2.blur(gap, (25, 17)).take(tops) + 3.0)
        tops = tops[np.argsort(-prominence)[: np.count_nonzero(prominence > _STANDS_OUT)]]
    return np.column_stack(np.divmod(tops, gap.shape[1])[::-1])
