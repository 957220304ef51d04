"""The Krites decision at a fixed threshold."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

from multicache.matching import Resolved
from multicache.modality import Objection
from multicache.tiers.tier import Neighbour

MOST_CANDIDATES, MOST_CHEAP_CANDIDATES = 4, 6
_MOST_OBJECTIONS = 6
_PROMISING = 0.85
"""Once the guard has refused a tier's nearest key, it hardly ever accepts one under this."""

GONE = Objection("expired", "The nearest answer has expired.", final=True)
Verdicts = Sequence[tuple[Neighbour, bool]]


class Inspect(Protocol):
    """What a policy may ask about a request, beyond its neighbours."""

    def __call__(self, near: Neighbour) -> Objection | None:
        """Why a match must not be served: it is gone, was rejected before, or fails the guard."""

    def original(self, keys: Sequence[Neighbour]) -> Neighbour | None:
        """The key of which the query is a small edit, if there is one."""

    def attested(self, keys: Sequence[Neighbour]) -> bool:
        """Whether all that the query speaks of occurs among these keys."""

    @property
    def length(self) -> int:
        """Of the query."""


@dataclass(slots=True)
class Decision:
    cause: str
    reason: str
    match: Neighbour | None = None
    """What is served, or else the evidence for the miss."""
    serve: bool = False
    candidates: Sequence[Neighbour] = ()
    """For the judge, the most wanted first."""
    trial: Any = None
    """Set if a learned rule wants a verdict on every candidate, and not only a first approval."""


class Lesson(NamedTuple):
    """What follows from a request's verdicts."""

    promote: Neighbour | None
    wrong: Neighbour | None = None
    """The key through which an answer was served that the judge then rejected."""
    merges: Sequence[tuple[int, int]] = ()
    """Pairs of a kin and the kin that it joins."""
    probe: bool = False
    """Whether to ask about the promoted answer again, to measure the judge's consistency."""


def first_approved(verdicts: Verdicts) -> Lesson:
    approved = [candidate for candidate, verdict in verdicts if verdict]
    return Lesson(max(approved, key=lambda near: near.static, default=None))


class ThresholdPolicy:
    def __init__(self, settings: Resolved) -> None:
        self.settings = settings
        self.breadth = 256 if settings.judge_is_cheap else 32 if settings.judge else 8
        """How many neighbours it wants from each tier. One answer's keys may fill a long row."""

    def decide(self, neighbours: Sequence[Neighbour], inspect: Inspect) -> Decision:
        """`neighbours` come from both tiers, the nearest first."""
        decision = self._serve(neighbours, inspect)
        served_static = decision.serve and decision.match is not None and decision.match.static
        if self.settings.judge and not served_static:
            grey = [near for near in neighbours if near.similarity >= self.settings.grey_floor]
            curated = next(([near] for near in grey if near.static), [])
            widen = self.settings.verify_dynamic and not decision.serve
            decision.candidates = one_per_answer(curated + grey) if widen else curated
        return decision

    def _serve(self, neighbours: Sequence[Neighbour], inspect: Inspect) -> Decision:
        threshold = self.settings.threshold
        close = [near for near in neighbours if near.similarity >= threshold]
        refused: dict[int, tuple[Neighbour, Objection]] = {}
        for static in (True, False):
            patience, least = _MOST_OBJECTIONS, threshold
            for near in close:
                if near.static != static or not patience or near.similarity < least:
                    continue
                objection = inspect(near)
                if objection is None:
                    reason = f"Similarity {near.similarity:.3f} meets the threshold {threshold:g}."
                    return Decision("similar", reason, near, serve=True)
                if objection is not GONE and near.answer_id not in refused:
                    refused[near.answer_id] = near, objection
                    if not objection.final:
                        patience, least = patience - 1, _PROMISING
        if refused:
            near, objection = max(refused.values(), key=lambda pair: pair[0].similarity)
            return Decision(objection.cause, objection.reason, near)
        if close:
            return Decision(GONE.cause, GONE.reason)
        if not neighbours:
            return Decision("empty", "Nothing is cached for this scope and context.")
        near = neighbours[0]
        reason = f"Similarity {near.similarity:.3f} is under the threshold {threshold:g}."
        return Decision("below_threshold", reason, near)


def one_per_answer(neighbours: Iterable[Neighbour]) -> list[Neighbour]:
    first: dict[int, Neighbour] = {}
    for near in neighbours:
        first.setdefault(near.answer_id, near)
    return list(first.values())
