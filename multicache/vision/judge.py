"""The default judge for frames: is every change only the same things moving?"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from multicache.query import Case
from multicache.recent import Recent
from multicache.vision.backgrounds import Backgrounds
from multicache.vision.difference import Difference, Fine, comparable
from multicache.vision.figures import Figure
from multicache.vision.foreground import Foreground
from multicache.vision.motion import Motion
from multicache.vision.pixels import Mask, grown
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


class _Moves(NamedTuple):
    """Each figure of the new frame with its twin in the old one, and where they are."""

    twins: list[tuple[Figure, Figure]]
    places: Mask


def _only_moved(difference: Difference, backgrounds: Backgrounds) -> bool:
    """The coarse checks come first: they are the cheaper, and give most of the refusals."""
    motion = Motion(difference)
    if motion.scrambled():
        return False
    if not motion.changed.any():
        backgrounds.learn(motion.restlessness)

    def moves_at(changed: Mask) -> _Moves | None:
        if not changed.any():
            return _Moves([], changed)
        foregrounds = backgrounds.foregrounds(difference, changed)
        return _moves(*foregrounds, motion) if foregrounds else None

    moves = moves_at(motion.unexplained)
    if moves is None:
        return False
    writing = Writing(difference, motion.calm)
    strokes = writing.strokes()
    marks = strokes | writing.spots()
    if (marks & ~moves.places).any():
        moves = moves_at(motion.unexplained | marks)
        if moves is None or (marks & ~moves.places).any():
            return False
    return not (
        any(new.written_on(old, strokes) for new, old in moves.twins) or writing.rewritten()
    )


def _moves(new: Foreground, old: Foreground, motion: Motion) -> _Moves | None:
    """None unless the figures pair off, and nothing else has changed."""
    if new.count != old.count:
        return None
    twins, unmatched = [], old.figures()
    for figure in new.figures():
        twin = next((other for other in unmatched if figure.matches(other, motion.changed)), None)
        if twin is None:
            return None
        unmatched.remove(twin)
        twins.append((figure, twin))
    places = grown(new.mask | old.mask, 9)
    return None if motion.changed_beside(places) else _Moves(twins, places)
