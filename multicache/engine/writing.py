"""Storing a model's answer, or a caller's, in the dynamic tier."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from multicache.engine.lane import Lane
from multicache.engine.lookup import find
from multicache.engine.request import Request, match_id
from multicache.errors import StoreError
from multicache.query import Answer, Result
from multicache.scopes import labels_of, tag_labels
from multicache.stores.records import NewAnswer, Rank
from multicache.values import kin_of, pack_value


class Packed(NamedTuple):
    """A value that is fit to store, with the labels of its tags."""

    value: bytes
    tags: Sequence[str]

    @classmethod
    def of(cls, value: Any, tags: Sequence[str]) -> Packed:
        if isinstance(value, Answer):
            own_tags = tag_labels(value.tags)
            return cls(pack_value(value.value, value.exact), list({*tags, *own_tags}))
        return cls(pack_value(value), tags)


def store_put(lane: Lane, request: Request, packed: Packed) -> None:
    lane.ledger.add([_dynamic(lane, request, packed, Rank.PUT)])
    lane.modality.remember(request.subject, request.place.dynamic)


def store_computed(lane: Lane, request: Request, packed: Packed, miss: Result) -> Result:
    """Store a model's answer if the store will take it. The caller gets it in any case."""
    if request.fence is None or lane.ledger.read_only:
        return miss
    try:
        answer = _dynamic(lane, request, packed, Rank.MODEL)
        if request.refresh:
            stale = find(lane, request, request.subject)[0]
            if stale and stale.rank < Rank.PUT:
                lane.ledger.store.remove_key(stale.key_id)
        answer_id = lane.ledger.add_computed(answer, request.fence)
    except StoreError as error:
        lane.ledger.report(error)
        return miss
    if request.on_answer:
        request.on_answer(packed.value)
    if answer_id is None:
        return miss
    lane.modality.remember(request.subject, request.place.dynamic)
    return replace(miss, id=match_id(*request.name, answer_id))


def _dynamic(lane: Lane, request: Request, packed: Packed, rank: Rank) -> NewAnswer:
    subject, place = request.subject, request.place
    vector, expiry = lane.embedder.vector(subject), lane.ledger.expiry(request.ttl)
    key = lane.new_key(subject, vector, place.dynamic, kin_of(packed.value), rank, expiry)
    return NewAnswer(key, packed.value, labels_of(place, packed.tags))
