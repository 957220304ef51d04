"""Finding answers that are interchangeable: the judge approves them for the same queries.

Kinship only pools their votes. Each key still points at the answer that was approved for it.
"""

from collections.abc import Mapping, Sequence

from multicache.policy.decision import Verdicts
from multicache.recent import Recent
from multicache.tiers.tier import Neighbour

# A joint approval counts for two split verdicts, as judges reject wrongly more than they approve.
_JOINT, _SPLIT = 2, -1
_LEAST = -6


class Kinship:
    def __init__(self) -> None:
        self._evidence: Recent[frozenset[int], int] = Recent(20_000)
        self._records: Recent[tuple[int, ...], tuple[float, float]] = Recent(20_000)

    def record(self, ranked: Sequence[Sequence[Neighbour]]) -> float:
        """How much more often than expected the leading kin was wrong against this rival."""
        excess, weight = self._records.get(_contest(ranked), (0, 0))
        return excess / (weight + 2)

    def score(self, ranked: Sequence[Sequence[Neighbour]], risk: float, rejected: bool) -> None:
        excess, weight = self._records.get(contest := _contest(ranked), (0, 0))
        self._records.keep(contest, (excess + rejected - risk, weight + risk * (1 - risk)))

    def weigh(
        self, verdicts: Verdicts, sizes: Mapping[int, int], fickle: bool
    ) -> tuple[Neighbour | None, list[tuple[int, int]]]:
        """The match to promote, and each kin that should join its kin."""
        best = next((near for near, approved in verdicts if approved), None)
        if best is None:
            return None, []
        family = [best]
        for other, approved in verdicts:
            if other is not best:
                pair = frozenset((best.kin, other.kin))
                evidence = self._evidence.get(pair, 0) + (_JOINT if approved else _SPLIT)
                self._evidence.keep(pair, max(evidence, _LEAST))
                # One wrong approval must not join two established answers.
                lone = min(sizes.get(best.kin, 1), sizes.get(other.kin, 1)) == 1
                if approved and evidence >= _JOINT * (1 + (not lone) + fickle):
                    family.append(other)
        head = max(family, key=lambda near: (near.static, sizes.get(near.kin, 1)))
        joining = [near.kin for near in family if near is not head and not near.static]
        return head, [(kin, head.kin) for kin in joining]


def _contest(ranked: Sequence[Sequence[Neighbour]]) -> tuple[int, ...]:
    return tuple(keys[0].kin for keys in ranked[:2])
