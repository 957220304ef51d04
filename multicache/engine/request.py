"""One call on its way through the cache, and the stored entries that it looks at."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from multicache.engine.ledger import Ledger, Ttl
from multicache.errors import InputError
from multicache.matching import DEFAULT
from multicache.modality import Modality, Objection, Subject
from multicache.policy.decision import GONE
from multicache.query import Case
from multicache.scopes import Place
from multicache.stores.records import FullEntry
from multicache.tiers.tier import Neighbour
from multicache.values import is_exact, unpack_value

REJECTED = Objection("rejected", "This match was rejected before.", final=True)
EXACT_ONLY = Objection("not_identical", "That answer serves only an identical query.", final=True)


@dataclass(slots=True)
class Request:
    subject: Subject
    place: Place
    exact: bool = False
    ttl: Ttl = DEFAULT
    refresh: bool = False
    computes: bool = False
    """Whether a miss is followed by the model's answer."""
    on_answer: Callable[[bytes], None] | None = None
    fence: int | None = None
    """The latest invalidation when it began. None if the store could not say."""

    @property
    def name(self) -> tuple[str, bytes]:
        return self.place.dynamic, self.subject.digest


def match_id(partition: str, digest: bytes, answer_id: int) -> str:
    return f"{partition.replace('/', '-')}.{digest.hex()}.{answer_id}"


def read_match_id(name: str) -> tuple[str, bytes, int]:
    try:
        partition, digest, answer = name.split(".")
        if 0 < int(answer) < 2**53:
            return partition.replace("-", "/"), bytes.fromhex(digest), int(answer)
    except (AttributeError, ValueError):
        pass
    raise InputError(f"{name!r:.200} is not the id of a result.")


class Inspector:
    """Checks a request's neighbours against the store and the guard, each at most once."""

    def __init__(
        self, request: Request, modality: Modality[Any], guard: bool, ledger: Ledger
    ) -> None:
        self._request, self._modality, self._guard, self._ledger = request, modality, guard, ledger
        self._entries: dict[int, FullEntry] = {}
        self._objections: dict[bytes, Objection | None] = {}
        self._subjects: dict[bytes, Subject] = {}
        self._rejected_values: set[bytes] = set()
        self.gone: list[Neighbour] = []

    def __call__(self, near: Neighbour) -> Objection | None:
        entry = self.entry(near)
        if entry is None:
            return GONE
        if is_exact(entry.value):
            return EXACT_ONLY
        if entry.verdict == 0:
            self._rejected_values.add(entry.value)
        if self._rejected_values and entry.value in self._rejected_values:
            return REJECTED
        cached = self.compared(entry)
        if cached.digest not in self._objections:
            query, partition = self._request.subject, self._request.place.dynamic
            objection = self._modality.veto(query, cached)
            if objection is None and self._guard:
                objection = self._modality.objection(query, cached, partition, near.similarity)
            self._objections[cached.digest] = objection
        return self._objections[cached.digest]

    def attested(self, keys: Sequence[Neighbour]) -> bool:
        query, ledger = self._request.subject, self._ledger
        entries = ledger.store.fetch([key.key_id for key in keys], query.digest, ledger.clock())
        return self._modality.attested(query, [self.compared(entry) for entry in entries])

    @property
    def length(self) -> int:
        return len(self._request.subject.content)

    def entry(self, near: Neighbour, fresh: bool = False) -> FullEntry | None:
        if fresh or near.key_id not in self._entries:
            request, ledger = self._request, self._ledger
            found = ledger.store.fetch([near.key_id], request.subject.digest, ledger.clock())
            if not found or found[0].partition not in request.place.partitions:
                self.gone.append(near)
                return None
            self._entries[near.key_id] = found[0]
        return self._entries[near.key_id]

    def compared(self, entry: FullEntry) -> Subject:
        """The cached query that the guard sees, and that the result names."""
        if self._modality.guards_against_answer:
            return self._subject(entry.answer_digest, entry.answer_query)
        return self._subject(entry.digest, entry.query)

    def case(self, entry: FullEntry) -> Case:
        # Always the answer's own query: small steps must not add up to a wrong answer.
        origin = self._subject(entry.answer_digest, entry.answer_query)
        query, partition = self._request.subject, self._request.place.dynamic
        return self._modality.case(query, origin, unpack_value(entry.value), partition)

    def _subject(self, digest: bytes, packed: bytes) -> Subject:
        if digest not in self._subjects:
            self._subjects[digest] = self._modality.unpack(digest, packed)
        return self._subjects[digest]
