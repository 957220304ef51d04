"""Whether a small thing has come or gone on or beside a figure, which may have changed its pose.

A network of 60,000 weights tells such things from limbs. `python -m training.things` makes it.
"""

import numpy as np

from multicache.vision.figures import Figure
from multicache.vision.networks import network
from multicache.vision.pixels import (
    Mask,
    Pixels,
    eroded,
    grown,
    overlap,
    resized,
    shifted,
    surroundings,
)

STRIDE = 4
"""The network gives a verdict for each square of so many coarse pixels."""
_CONTEXT = 10
_OVERLAPS, _LEAST_ODDS = (0.85, 0.92), (1.25, -1)
"""The more two outlines overlap, the less a limb is likely to pass for a thing."""
_SECOND_LOOK = 2
"""How far under the least odds a verdict still gets a second look."""


def thing_between(figure: Figure, twin: Figure, offset: Pixels, changed: Mask) -> bool:
    """`offset` lays the twin on the figure, and `changed` says where the frames differ."""
    laid, stirred = (shifted(m.view(np.uint8), offset).view(bool) for m in (twin.mask, changed))
    # Where nothing changed, a thing lies in both frames, however the figure has moved past it.
    suspect = grown(figure.mask, 5) & eroded(changed, 3), grown(laid, 5) & eroded(stirred, 3)
    scenes = figure.scene, shifted(twin.scene, offset)
    least = float(np.interp(overlap(figure.mask, laid), _OVERLAPS, _LEAST_ODDS))
    area = figure.mask | laid
    return greatest_odds("things", scenes, suspect, area, least - _SECOND_LOOK) > least


def greatest_odds(
    name: str,
    scenes: tuple[Pixels, Pixels],
    suspect: tuple[Mask, Mask],
    area: Mask,
    doubtful: float = np.inf,
) -> float:
    """By that network, the log-odds of a thing that only one scene has, where it is suspect.

    It is shown the channels of one scene and then the other's, over `area` and its surroundings.
    Past `doubtful` odds it also looks in a mirror, which evens out its errors.
    """
    box = surroundings(area, _CONTEXT)
    own, other = (scene[box] for scene in scenes)
    if min(own.shape[:2]) < STRIDE:
        return -np.inf
    views = np.stack([np.dstack([own, other]), np.dstack([other, own])])
    odds = network(name).run(None, {"views": views})[0]
    places = np.stack([resized(m[box].view(np.uint8) * 255, odds.shape[1:]) > 0 for m in suspect])
    if odds[places].max(initial=-np.inf) > doubtful:
        mirrored = np.flip(views[:, :, : STRIDE * odds.shape[2]], 2).copy()
        odds = (odds + np.flip(network(name).run(None, {"views": mirrored})[0], 2)) / 2
    return float(odds[places].max(initial=-np.inf))
