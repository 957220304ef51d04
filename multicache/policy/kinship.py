"""Finding answers that are interchangeable: the judge approves them for the same queries.

Kinship only pools their votes. Each key still points at the answer that was approved for it.
"""

from collections.abc import Mapping

from multicache.policy.decision import Verdicts
from multicache.recent import Recent
from multicache.tiers.tier import Neighbour

# A joint approval counts for two split verdicts, as judges reject wrongly more than they approve.
_JOINT, _SPLIT = 2, -1
_LEAST = -6


class Kinship:
    def __init__(self) -> None:
        self._evidence: Recent[frozenset[int], int] = Recent(20_000)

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
