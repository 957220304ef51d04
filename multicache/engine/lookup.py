"""Finding the answer to a request: by digest, then by meaning, then through the judge."""

from collections.abc import Callable, Sequence

import numpy as np

from multicache.encoding import Vectors
from multicache.engine.lane import Lane
from multicache.engine.request import Inspector, Request, match_id
from multicache.engine.review import Review
from multicache.modality import Subject
from multicache.policy.decision import Decision
from multicache.query import Result
from multicache.stores.records import Entry, FullEntry, Rank
from multicache.tiers.tier import Neighbour
from multicache.values import unpack_value

_SEARCHES = 3
_JUDGED_BY_STAND_IN = 2
_CURATED = (Rank.CURATED, Rank.PROMOTED_TO_CURATED)
_PROMOTED = (Rank.PROMOTED, Rank.PROMOTED_TO_CURATED)


def look_up(lane: Lane, request: Request) -> Result:
    key, modality = request.subject, lane.modality
    if request.refresh:
        request.subject, request.fence = modality.keep(key), lane.tiers.follow()
        return Result(None, False, "refresh", "The caller asked for a fresh answer.")
    entry, newest_curated = find(lane, request, key)
    if entry is None and lane.settings.guard and not request.exact:
        recalled = modality.recall(key, request.place.dynamic)
        if recalled is not None:
            key = recalled
            entry, newest_curated = find(lane, request, key)
    if entry is not None:
        if newest_curated and entry.rank < Rank.PUT and not request.exact:
            as_key = Request(key, request.place, ttl=request.ttl)
            if curated := _curated_instead(lane, as_key, entry, newest_curated):
                return curated
        return repeat(lane, request, key, entry)

    request.subject = modality.keep(request.subject)
    if not request.exact and (result := _by_stand_in(lane, request, newest_curated)):
        return result
    vector = lane.embedder.vector(request.subject)
    request.fence = lane.tiers.follow()
    if request.exact:
        result = Result(None, False, "not_identical", "Only an identical query may be answered.")
    else:
        result = _by_meaning(lane, request, vector, newest_curated)
    if not result.hit and request.place.note:
        result.reason += f" {request.place.note}"
    return result


def find(lane: Lane, request: Request, key: Subject) -> tuple[Entry | None, int]:
    """The best entry whose key is this very query, and the id of the newest curated key."""
    ledger, partitions = lane.ledger, request.place.partitions
    entries, newest_curated = ledger.store.find(partitions, key.digest, ledger.clock())
    if len(entries) > 1:
        entries.sort(key=lambda entry: partitions.index(entry.partition))
    for entry in entries:
        if entry.verdict != 0 and not (request.exact and entry.rank in _PROMOTED):
            return entry, newest_curated
    return None, newest_curated


def repeat(lane: Lane, request: Request, key: Subject, entry: Entry) -> Result:
    if entry.rank in _PROMOTED:
        cause, reason = "promoted", "The judge approved this answer for this query."
    elif key is request.subject:
        cause, reason = "exact", "The same query is cached."
    else:
        cause, reason = "unchanged", "Nothing has changed from a cached query."
    return _hit(lane, request.place.dynamic, key.digest, entry, cause, reason, 1.0, key)


def _curated_instead(
    lane: Lane, request: Request, entry: Entry, newest_curated: int
) -> Result | None:
    """Hold a repeat against the static tier, which may be new to it, or not yet judged."""
    if lane.settled.get(hash(request.name)) == newest_curated or not request.place.static:
        return None
    request.subject = lane.modality.keep(request.subject)
    request.fence = lane.tiers.follow()
    vector = _stored_vector(lane, entry)
    if vector is None:
        vector = lane.embedder.vector(request.subject)
    result = _by_meaning(lane, request, vector, newest_curated, dynamic=False)
    return result if result.hit else None


def _by_stand_in(lane: Lane, request: Request, newest_curated: int) -> Result | None:
    """Nominate with the vector of a near key, where the judge is far cheaper than the encoder."""
    if not (lane.settings.guard and lane.settings.judge_is_cheap):
        return None
    near = lane.modality.stand_in(request.subject, request.place.dynamic)
    entry = find(lane, request, near)[0] if near else None
    if entry is None or (vector := _stored_vector(lane, entry)) is None:
        return None

    def few(candidates: Sequence[Neighbour]) -> Sequence[Neighbour]:
        # Keys that borrowed one vector tie, so its lender's answer goes first, after any curated.
        ranked = sorted(candidates, key=lambda n: not (n.static or n.answer_id == entry.answer_id))
        return ranked[:_JUDGED_BY_STAND_IN]

    request.fence = lane.tiers.follow()
    result = _by_meaning(lane, request, vector, newest_curated, for_judge=few)
    result.reason += " The similarity is that of a near copy of this query, which was not encoded."
    return result if result.hit else None


def _stored_vector(lane: Lane, entry: Entry) -> Vectors | None:
    for _, fingerprint, stored in lane.ledger.store.vectors([entry.key_id]):
        if fingerprint == lane.embedder.encoder.fingerprint:
            return np.frombuffer(stored, "<f4")
    return None


def _by_meaning(
    lane: Lane,
    request: Request,
    vector: Vectors,
    newest_curated: int,
    dynamic: bool = True,
    for_judge: Callable[[Sequence[Neighbour]], Sequence[Neighbour]] = list,
) -> Result:
    tiers = lane.tiers_of(request, dynamic)
    # The learned rule reads a neighbourhood, which the static tier alone does not show.
    decide = (lane.policy if dynamic else lane.threshold_policy).decide
    for _ in range(_SEARCHES):
        inspector = lane.inspector(request)
        decision = decide(lane.neighbours(tiers, vector), inspector)
        entry = inspector.entry(decision.match) if decision.match else None
        # Expired keys stay indexed until the store is swept, and may have hidden live ones.
        for near in inspector.gone:
            for tier in tiers:
                tier.discard(near.key_id)
        if decision.serve or not inspector.gone:
            break

    decision.candidates = for_judge(decision.candidates)
    review = Review(lane, request, vector, decision, newest_curated)
    if not decision.candidates or lane.ledger.read_only:
        if not (decision.serve and decision.match and decision.match.static):
            review.settle()
    elif decision.serve or not lane.settings.wait_for_judge:
        review.queue()
    elif (approved := lane.verifier.run_now(request.name, review.waiting(inspector))) and (
        # The judge took a while, and the answer may have been withdrawn meanwhile.
        live := inspector.entry(approved, fresh=True)
    ):
        decision = Decision("approved", "The judge approved this match.", approved, serve=True)
        entry = live
    return _result(lane, request, decision, entry, inspector)


def _result(
    lane: Lane, request: Request, decision: Decision, entry: FullEntry | None, inspector: Inspector
) -> Result:
    cause, reason = decision.cause, decision.reason
    if entry is None or decision.match is None:
        return Result(None, False, cause, reason)
    matched, similarity = inspector.compared(entry), decision.match.similarity
    if not decision.serve:
        shown = lane.modality.shown(matched)
        return Result(None, False, cause, reason, similarity=similarity, matched=shown)
    partition = request.place.dynamic
    lane.modality.remember(matched, partition)
    return _hit(lane, partition, request.subject.digest, entry, cause, reason, similarity, matched)


def _hit(
    lane: Lane,
    partition: str,
    digest: bytes,
    entry: Entry | FullEntry,
    cause: str,
    reason: str,
    similarity: float,
    matched: Subject,
) -> Result:
    lane.ledger.hit(entry.key_id)
    return Result(
        unpack_value(entry.value),
        True,
        cause,
        reason,
        match_id(partition, digest, entry.answer_id),
        "static" if entry.rank == Rank.CURATED else "dynamic",
        entry.rank in _CURATED,
        similarity,
        lane.modality.shown(matched),
    )
