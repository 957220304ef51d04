"""Loading vetted answers into the static tier."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from multicache.engine.lane import Lane
from multicache.engine.lanes import Lanes
from multicache.engine.ledger import Ledger
from multicache.engine.request import Request
from multicache.engine.writing import Packed
from multicache.errors import InputError
from multicache.query import Scope
from multicache.scopes import labels_of, scope_label, tag_labels
from multicache.stores.records import NEVER, NewAnswer, Rank
from multicache.values import kin_of

Item = tuple[Request, Packed]


def curate(
    lanes: Lanes,
    ledger: Ledger,
    pairs: Iterable[Sequence[Any]],
    scope: Scope,
    context: Any,
    tags: Sequence[str],
    replace: bool,
) -> int:
    labels = tag_labels(tags)
    items: dict[Lane, dict[object, Item]] = defaultdict(dict)
    for number, pair in enumerate(pairs, 1):
        try:
            if not isinstance(pair, tuple | list) or len(pair) not in (2, 3):
                raise InputError("It must be a query and its answer.")
            query, value, own_scope = (*pair, scope)[:3]
            lane, request = lanes.request(query, own_scope, context)
            if not request.place.static:
                raise InputError("The Context names no context to curate for.")
            request.subject, packed = lane.modality.keep(request.subject), Packed.of(value, labels)
            if items[lane].setdefault(request.name, (request, packed))[1].value != packed.value:
                raise InputError("An earlier pair has the same query with another answer.")
        except InputError as error:
            raise type(error)(f"Pair {number} cannot be curated. {error}") from None
    answers = [answer for lane in items for answer in _answers(lane, [*items[lane].values()])]
    scopes = {answer.labels[0] for answer in answers} or {scope_label(scope)}
    ledger.add(answers, replacing=[[label, *labels] for label in scopes] if replace else ())
    return sum(map(len, items.values()))


def _answers(lane: Lane, items: Sequence[Item]) -> Iterator[NewAnswer]:
    for start in range(0, len(items), lane.embedder.batch):
        batch = items[start : start + lane.embedder.batch]
        vectors = lane.embedder.vectors([request.subject for request, _ in batch])
        for (request, (value, tags)), vector in zip(batch, vectors, strict=True):
            kin, labels = kin_of(value), labels_of(request.place, tags)
            for partition in request.place.static:
                key = lane.new_key(request.subject, vector, partition, kin, Rank.CURATED, NEVER)
                yield NewAnswer(key, value, labels)
