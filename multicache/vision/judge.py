"""The default judge for frames: is every change only the same things moving?"""

from collections.abc import Callable
from dataclasses import dataclass

from multicache.query import Case
from multicache.recent import Recent
from multicache.vision.additions import gained_a_part
from multicache.vision.backgrounds import Backgrounds
from multicache.vision.difference import Difference, Fine, comparable
from multicache.vision.figures import Figure
from multicache.vision.foreground import Foreground
from multicache.vision.leaves import thing_among_leaves
from multicache.vision.motion import Motion
from multicache.vision.pixels import Mask, grown
from multicache.vision.writing import Writing

_CAMERAS = 128


@dataclass(frozen=True, slots=True)
class FrameCase(Case):
    difference: Callable[[], Difference] | None = None
    """Gives the guard's work on this pair, so that it is not done twice."""


class FrameJudge:
    """Compares pixels. It keeps a few small frames of each camera as backgrounds."""

    waits = True

    def __init__(self) -> None:
        self._cameras: Recent[str, Backgrounds] = Recent(_CAMERAS)

    def __call__(self, case: Case) -> bool:
        if not comparable(case.query, case.cached_query):
            return False
        known = case.difference if isinstance(case, FrameCase) else None
        difference = (
            known() if known else Difference(Fine.of(case.query), Fine.of(case.cached_query))
        )
        if not difference.visible:
            return True
        backgrounds = self._cameras.pop(case.partition, None) or Backgrounds()
        self._cameras.keep(case.partition, backgrounds)
        if _only_moved(difference, backgrounds):
            return True
        backgrounds.add(case.cached_query)
        backgrounds.add(case.query)
        return False


def _only_moved(difference: Difference, backgrounds: Backgrounds) -> bool:
    """The coarse checks come first: they are the cheaper, and give most of the refusals."""
    motion = Motion(difference)
    if motion.scrambled():
        return False
    if not motion.changed.any():
        backgrounds.learn(motion.restlessness)

    def figures_at(changed: Mask) -> Mask | None:
        if not changed.any():
            return changed
        foregrounds = backgrounds.foregrounds(difference, changed, motion)
        return _paired(*foregrounds, motion) if foregrounds else None

    places = figures_at(motion.unexplained)
    if places is None:
        return False
    writing = Writing(difference, motion.calm)
    if (writing.spots & ~places).any():
        places = figures_at(motion.unexplained | writing.spots)
        if places is None or (writing.spots & ~places).any():
            return False
    return not (writing.rewritten() or thing_among_leaves(difference, motion, places))


def _paired(new: Foreground, old: Foreground, motion: Motion) -> Mask | None:
    """Where the figures are. None unless they pair off, and nothing else has changed."""
    if new.count != old.count:
        return None

    def same(figure: Figure, other: Figure) -> bool:
        small, big = sorted((figure, other), key=lambda each: each.area)
        changed = motion.changed
        return small.matches(big, changed) and not gained_a_part(small, big, changed)

    unmatched = old.figures()
    for figure in new.figures():
        twin = next((other for other in unmatched if same(figure, other)), None)
        if twin is None:
            return None
        unmatched.remove(twin)
    places = grown(new.mask | old.mask, 9)
    return None if motion.changed_beside(places) else places
