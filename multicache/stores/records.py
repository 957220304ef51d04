"""What goes into a store and what comes out. Times are seconds on the cache's clock."""

from collections.abc import Sequence
from enum import IntEnum
from typing import NamedTuple

NEVER = float("inf")


class Rank(IntEnum):
    """Who made a key. For one query, a key gives way only to one of a higher rank, or to a put."""

    MODEL = 1
    PROMOTED = 2
    PROMOTED_TO_CURATED = 3
    PUT = 4
    CURATED = 5


class Limits(NamedTuple):
    """Bounds on the dynamic tiers of all scopes together. Curated answers do not count."""

    capacity: int
    max_bytes: int


class NewKey(NamedTuple):
    partition: str
    """Names one tier. It starts with the modality and a slash."""
    digest: bytes
    query: bytes
    fingerprint: str
    vector: bytes
    kin: int
    """Shared by keys whose answers are equal, or were found interchangeable. Under 2**52."""
    rank: Rank
    expires: float


class NewAnswer(NamedTuple):
    """An answer, with the key of the query that it was made for. They expire together."""

    key: NewKey
    value: bytes
    labels: Sequence[str]
    """Its scope and tags, as `Invalidation` names them."""


class Entry(NamedTuple):
    """A live key with its answer, as seen by one query."""

    key_id: int
    answer_id: int
    partition: str
    rank: int
    value: bytes
    verdict: int | None
    """On that query and this answer: 1 approved, 0 rejected, None never judged."""


class FullEntry(NamedTuple):
    """An `Entry`, with the queries of the key and of the answer."""

    key_id: int
    answer_id: int
    partition: str
    rank: int
    value: bytes
    verdict: int | None
    digest: bytes
    query: bytes
    answer_digest: bytes
    answer_query: bytes


class Member(NamedTuple):
    key_id: int
    answer_id: int
    kin: int


class Change(NamedTuple):
    """A key was added, or changed its kin, or (with no answer) was removed."""

    partition: str
    key_id: int
    answer_id: int | None
    kin: int


class Feed(NamedTuple):
    revision: int
    fence: int
    """The number of the latest invalidation."""
    changes: Sequence[Change] | None
    """None if the log no longer reaches back that far: the reader must start again."""


class Invalidation(NamedTuple):
    """Reaches the answers that have all of `labels`."""

    labels: Sequence[str]
    curated: bool
    """If false, curated answers stay, and lose only their promotions and judges' verdicts."""


class Totals(NamedTuple):
    entries: int
    """Dynamic keys."""
    bytes: int
    """Queries, values and vectors of the dynamic tiers."""
    curated: int


class StoredAnswer(NamedTuple):
    answer_id: int
    partition: str
    digest: bytes
    query: bytes
    value: bytes
    labels: Sequence[str]
    curated: bool
    expires: float
    hits: int


class FencedError(Exception):
    """A write was refused, because there was an invalidation after its fence."""
