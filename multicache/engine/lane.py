"""Everything that one modality of a cache works with."""

from collections.abc import Sequence
from functools import partial
from threading import Lock
from typing import Any

from multicache.encoding import Vectors
from multicache.engine.embedding import Embedder, packed
from multicache.engine.ledger import Ledger
from multicache.engine.request import Inspector, Request
from multicache.matching import Resolved
from multicache.modality import Modality, Subject
from multicache.policy.decision import ThresholdPolicy
from multicache.policy.learned import RULE_VERSION, LearnedPolicy
from multicache.policy.verifier import Verifier
from multicache.recent import Recent
from multicache.stats import ErrorEstimate
from multicache.stores.records import NewKey, Rank
from multicache.tiers.tier import Neighbour, Source, Tier
from multicache.tiers.tiers import Tiers


class Lane:
    def __init__(
        self,
        modality: Modality[Any],
        settings: Resolved,
        ledger: Ledger,
        sharing: Lane | None = None,
    ) -> None:
        """`sharing` is a lane with the same encoder and judge."""
        self.modality, self.settings, self.ledger = modality, settings, ledger
        self.embedder: Embedder = (
            sharing.embedder if sharing else Embedder(modality, settings.threshold, ledger)
        )
        self.verifier: Verifier = (
            sharing.verifier if sharing else Verifier(settings, modality.backlog, ledger.counters)
        )
        self.threshold_policy = ThresholdPolicy(settings)
        self._rule: LearnedPolicy | None = None
        self._lock = Lock()
        embed = partial(self.embedder.of_keys, modality)
        learns = settings.error_budget is not None
        self.tiers = Tiers(
            Source(ledger.store, lambda: modality.encoder.fingerprint, embed, learns)
        )
        self.settled: Recent[int, int] = Recent(20_000)
        """By a hash of a request's name: the newest curated key that it has been held against."""

    @property
    def policy(self) -> ThresholdPolicy | LearnedPolicy:
        if self.settings.error_budget is None:
            return self.threshold_policy
        if self._rule is None:
            with self._lock:
                if self._rule is None:
                    learned = self.ledger.note(self._rule_note())
                    budget = self.settings.error_budget
                    self._rule = LearnedPolicy(self.threshold_policy, budget, learned)
        return self._rule

    def estimated_error(self) -> ErrorEstimate | None:
        return self._rule.estimated_error() if self._rule else None

    def save_rule(self) -> None:
        if self._rule and not self.ledger.read_only and (learned := self._rule.news()):
            self.ledger.set_note(self._rule_note(), learned)

    def _rule_note(self) -> str:
        guard = "guarded" if self.settings.guard else "unguarded"
        return (
            f"rule/{RULE_VERSION}/{self.modality.name}/{guard}/{self.embedder.encoder.fingerprint}"
        )

    def tiers_of(self, request: Request, dynamic: bool = True) -> list[Tier]:
        tiers = [self.tiers.tier(partition, static=True) for partition in request.place.static]
        return [*tiers, self.tiers.tier(request.place.dynamic, static=False)] if dynamic else tiers

    def neighbours(self, tiers: Sequence[Tier], vector: Vectors) -> list[Neighbour]:
        breadth = self.policy.breadth
        found = [near for tier in tiers for near in tier.nearest(vector, breadth)]
        found.sort(reverse=True)
        return found

    def inspector(self, request: Request) -> Inspector:
        return Inspector(request, self.modality, self.settings.guard, self.ledger)

    def new_key(
        self, subject: Subject, vector: Vectors, partition: str, kin: int, rank: Rank, expiry: float
    ) -> NewKey:
        query, fingerprint = self.modality.pack(subject), self.embedder.encoder.fingerprint
        return NewKey(
            partition, subject.digest, query, fingerprint, packed(vector), kin, rank, expiry
        )
