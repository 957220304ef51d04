"""Everything that one modality of a cache works with."""

from collections.abc import Sequence
from functools import partial
from typing import Any

from multicache.encoding import Vectors
from multicache.engine.embedding import Embedder, packed
from multicache.engine.ledger import Ledger
from multicache.engine.request import Inspector, Request
from multicache.matching import Resolved
from multicache.modality import Modality, Subject
from multicache.policy.decision import ThresholdPolicy
from multicache.policy.verifier import Verifier
from multicache.recent import Recent
from multicache.stores.records import NewKey, Rank
from multicache.tiers.tier import Neighbour, Source, Tier
from multicache.tiers.tiers import Tiers


class Lane:
    def __init__(
        self,
        modality: Modality[Any],
        settings: Resolved,
        ledger: Ledger,
        sharing: "Lane | None" = None,
    ) -> None:
        """`sharing` is a lane with the same encoder and judge."""
        self.modality, self.settings, self.ledger = modality, settings, ledger
        self.embedder: Embedder = (
            sharing.embedder if sharing else Embedder(modality, settings.threshold, ledger)
        )
        self.verifier: Verifier = (
            sharing.verifier if sharing else Verifier(settings, modality.backlog, ledger.counters)
        )
        self.policy = ThresholdPolicy(settings)
        embed = partial(self.embedder.of_keys, modality)
        self.tiers = Tiers(Source(ledger.store, lambda: modality.encoder.fingerprint, embed))
        self.settled: Recent[int, int] = Recent(20_000)
        """By a hash of a request's name: the newest curated key that it has been held against."""

    def tiers_of(self, request: Request, dynamic: bool = True) -> list[Tier]:
        tiers = [self.tiers.tier(partition, static=True) for partition in request.place.static]
        return [*tiers, self.tiers.tier(request.place.dynamic, static=False)] if dynamic else tiers

    def neighbours(self, tiers: Sequence[Tier], vector: Vectors) -> list[Neighbour]:
        found = [near for tier in tiers for near in tier.nearest(vector, self.policy.breadth)]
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
