"""Whether a small thing has come or gone among waving leaves or ripples.

A network of 60,000 weights tells it from their flutter. `python -m training.leaves` makes it.
"""

from multicache.vision.difference import Difference
from multicache.vision.pixels import Mask, surroundings
from multicache.vision.things import CONTEXT, greatest_odds

_LEAST_ODDS = 3


def thing_among_leaves(difference: Difference, restless: Mask) -> bool:
    suspect = restless & difference.coarse
    if not suspect.any():
        return False
    frames, box = (difference.coarse_new, difference.coarse_old), surroundings(suspect, CONTEXT)
    return greatest_odds("leaves", frames, (suspect, suspect), box) > _LEAST_ODDS
