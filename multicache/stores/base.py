"""The contract that every store meets."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Protocol

from multicache.stores.records import (
    Entry,
    Feed,
    FullEntry,
    Invalidation,
    Limits,
    Member,
    NewAnswer,
    NewKey,
    StoredAnswer,
    Totals,
)

FORMAT_VERSION = 1
CHANGES_KEPT = 20_000
INVALIDATIONS_KEPT = 1_000
WITHDRAWALS_KEPT = 50_000
VERDICTS_PER_ENTRY = 4


class Store(Protocol):
    """The truth about answers, keys and verdicts.

    Each call is atomic, safe from any thread, ends in bounded time, and raises only `StoreError`
    (or `FencedError`). Ids grow and are never reused. A partition holds one key per digest. An
    answer takes its keys and verdicts with it when it goes, and goes with its last key.
    """

    shared: bool
    """Whether other processes can see it."""

    def find(self, partitions: Sequence[str], digest: bytes, now: float) -> tuple[list[Entry], int]:
        """The live keys with this digest, and the id of the newest key ever curated (or 0)."""

    def fetch(self, key_ids: Sequence[int], digest: bytes, now: float) -> list[FullEntry]:
        """Those of the keys that are live, in any order, with their verdicts on `digest`."""

    def changes(self, after: int | None) -> Feed:
        """What happened to keys after a revision, oldest first. None asks only where it stands."""

    def members(self, partition: str) -> list[Member]: ...

    def vectors(self, key_ids: Sequence[int]) -> list[tuple[int, str, bytes]]:
        """Id, fingerprint and vector of those of the keys that exist."""

    def foreign_keys(self, modality: str, fingerprint: str) -> list[int]:
        """The modality's keys whose vectors have another fingerprint."""

    def set_vectors(self, fingerprint: str, vectors: Mapping[int, bytes]) -> None:
        """Replace the vectors of those of the keys that exist. It is not logged as a change."""

    def add(
        self,
        answers: Sequence[NewAnswer],
        limits: Limits,
        now: float,
        *,
        fence: int | None = None,
        replacing: Sequence[Sequence[str]] = (),
    ) -> list[int | None]:
        """Store all the answers or none, evict down to the limits, and return their ids.

        A model's answer gives way to any live key of its query: its id is None. Any other
        replaces that key, and every answer made for the query in that partition; but a live one
        with an equal value keeps its id, promotions and verdicts (bar one on its own query), and
        takes the new labels and expiry. Curated answers that have all the labels of any set in
        `replacing`, and are not among `answers`, are removed. Raises `FencedError` if `fence` is
        not current.
        """

    def promote(self, key: NewKey, answer_id: int, limits: Limits, now: float, fence: int) -> bool:
        """Point a key at a live answer, evict down to the limits, and say whether it was stored.

        It gives way to a live key of the same or a higher rank, and to a rejection of the pair.
        It expires no later than the answer. Raises `FencedError` as `add` does.
        """

    def labels(self, answer_id: int) -> Sequence[str] | None:
        """The answer's labels, or None if it is gone."""

    def record(self, digest: bytes, verdicts: Mapping[int, bool]) -> None:
        """Keep a judge's verdicts by answer id, for answers that exist. The first one stands."""

    def reject(self, partition: str, digest: bytes, answer_id: int) -> None:
        """Keep a user's rejection for as long as the answer lives, over any verdict.

        If the partition's key for the digest points at the answer, it is removed; so is the
        answer, if it was made for that key. Curated keys and answers stay.
        """

    def merge(self, partition: str, kin: int, into: int) -> None:
        """Give the partition's keys of one kin another."""

    def remove_key(self, key_id: int) -> None: ...

    def invalidate(self, invalidation: Invalidation) -> int:
        """Remove what it reaches, move the fence, and return the number of answers removed."""

    def invalidations(self, fence: int) -> tuple[list[Invalidation], int] | None:
        """Those after the fence, and the current fence. None if they are no longer known."""

    def touch(self, hits: Mapping[int, int]) -> None:
        """Mark keys as used, the most recent last, and add the hits to their answers."""

    def sweep(self, limits: Limits, now: float) -> None:
        """Remove what has expired, evict the least recently used, and trim logs and verdicts."""

    def lease(self, name: str, holder: str, seconds: float) -> bool:
        """Take or renew a lease for so many real seconds, unless another holder has it."""

    def release(self, name: str, holder: str) -> None: ...

    def note(self, name: str) -> bytes | None:
        """A named blob: settings, or what the serving rule has learned."""

    def set_note(self, name: str, value: bytes) -> None: ...

    def totals(self) -> Totals: ...

    def answers(self, now: float) -> Iterator[StoredAnswer]:
        """Every live answer, oldest first, read a page at a time."""

    def pause(self) -> None:
        """Get ready for a fork. `resume` follows in the parent and in the child."""

    def resume(self) -> None: ...

    def close(self) -> None: ...
