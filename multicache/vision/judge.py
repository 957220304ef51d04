"""The default judge for frames: is every change only the same things moving?"""

from collections.abc import Callable
from dataclasses import dataclass

from multicache.query import Case
from multicache.recent import Recent
from multicache.vision.backgrounds import Backgrounds
from multicache.vision.difference import Difference, comparable
from multicache.vision.motion import Motion
from multicache.vision.pixels import grown
from multicache.vision.writing import Writing

_CAMERAS = 128


@dataclass(frozen=True, slots=True)
class FrameCase(Case):
    difference: Callable[[], Difference] | None = None
    """Gives the guard's work on this pair, so that it is not done twice."""


class FrameJudge:
    """Compares pixels, with no model. It keeps a few small frames of each camera as backgrounds."""

    waits = True

    def __init__(self) -> None:
        self._cameras: Recent[str, Backgrounds] = Recent(_CAMERAS)

    def __call__(self, case: Case) -> bool:
        if not comparable(case.query, case.cached_query):
            return False
        known = case.difference if isinstance(case, FrameCase) else None
        difference = known() if known else Difference(case.query, case.cached_query)
        if not difference.changed.any():
            return True
        backgrounds = self._cameras.pop(case.partition, None) or Backgrounds()
        self._cameras.keep(case.partition, backgrounds)
        if _only_moved(difference, backgrounds):
            return True
        backgrounds.add(case.cached_query)
        backgrounds.add(case.query)
        return False


def _only_moved(difference: Difference, backgrounds: Backgrounds) -> bool:
    motion = Motion(difference)
    if motion.scrambled():
        return False
    if not motion.changed.any():
        backgrounds.learn(motion.restlessness)
    writing = Writing(difference, motion.calm)
    strokes = writing.strokes()
    marks = strokes | writing.spots()
    changed = motion.unexplained | marks
    if not changed.any():
        return not writing.rewritten()

    foregrounds = backgrounds.foregrounds(difference, changed)
    if foregrounds is None:
        return False
    new, old = foregrounds
    figures = grown(new.mask | old.mask, 9)
    if (marks & ~figures).any() or motion.changed_beside(figures):
        return False
    unmatched = old.figures()
    for figure in new.figures():
        twins = (other for other in unmatched if figure.matches(other, motion.changed, strokes))
        if (twin := next(twins, None)) is None:
            return False
        unmatched.remove(twin)
    return not unmatched and not writing.rewritten()
