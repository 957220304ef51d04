"""Whether a small thing has come or gone among waving leaves or ripples.

A network of 60,000 weights tells it from their flutter. `python -m training.leaves` makes it.
"""

import numpy as np

from multicache.vision.difference import Difference
from multicache.vision.motion import Motion
from multicache.vision.pixels import Mask
from multicache.vision.things import greatest_odds

_CALM_SHARES, _LEAST_ODDS = (0.1, 0.35), (2, 3)
"""The less of the scene is restless, the likelier it is that a limb makes it so."""


def thing_among_leaves(difference: Difference, motion: Motion, figures: Mask) -> bool:
    suspect = difference.coarse & ~motion.calm & ~figures
    if not suspect.any():
        return False
    frames = difference.coarse_new, difference.coarse_old
    least = float(np.interp(motion.calm.mean(), _CALM_SHARES, _LEAST_ODDS))
    return greatest_odds("leaves", frames, (suspect, suspect), area=suspect) > least
