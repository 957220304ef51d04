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
    except AttributeError, ValueError:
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
        self._refused: dict[int, Objection] = {}
        """By answer, where all its keys fare alike. It spares reading them."""
        self._subjects: dict[bytes, Subject] = {}
        self._rejected_values: set[bytes] = set()
        self.gone: list[Neighbour] = []
        self.by_value = not modality.guards_against_answer
        """Whether equal values share a verdict. That on a caption depends on its own frame."""

    def __call__(self, near: Neighbour) -> Objection | None:
        if near.answer_id in self._refused:
            return self._refused[near.answer_id]
        objection = self._objection(near)
        if objection and objection is not GONE and self._modality.guards_against_answer:
            self._refused[near.answer_id] = objection
        return objection

    def _objection(self, near: Neighbour) -> Objection | None:
        cached = self._comparable(near)
        if isinstance(cached, Objection):
            return cached
        if self._guard and cached.digest not in self._objections:
            query, partition = self._request.subject, self._request.place.dynamic
            objection = self._modality.objection(query, cached, partition, near.similarity)
            self._objections[cached.digest] = objection
        return self._objections.get(cached.digest)

    def barred(self, near: Neighbour) -> bool:
        """Whether there is a final objection, so that no judge is asked."""
        cached = self._comparable(near)
        if isinstance(cached, Objection):
            return True
        return self._guard and self._modality.bar(self._request.subject, cached) is not None

    def read(self, neighbours: Sequence[Neighbour]) -> None:
        """Fetch these entries in one call to the store."""
        request, ledger = self._request, self._ledger
        if key_ids := [near.key_id for near in neighbours if near.key_id not in self._entries]:
            for entry in ledger.store.fetch(key_ids, request.subject.digest, ledger.clock()):
                if entry.partition in request.place.partitions:
                    self._entries[entry.key_id] = entry

    def original(self, keys: Sequence[Neighbour]) -> Neighbour | None:
        if not self._guard:
            return None
        cached = self._cached(keys)
        found = self._modality.original(self._request.subject, [*cached.values()])
        return next((key for key in cached if cached[key] is found), None)

    def attested(self, keys: Sequence[Neighbour]) -> bool:
        return self._modality.attested(self._request.subject, [*self._cached(keys).values()])

    @property
    def length(self) -> int:
        return len(self._request.subject.content)

    def entry(self, near: Neighbour, fresh: bool = False) -> FullEntry | None:
        if fresh:
            self._entries.pop(near.key_id, None)
        if near.key_id not in self._entries:
            self.read([near])
            if near.key_id not in self._entries:
                self.gone.append(near)
        return self._entries.get(near.key_id)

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

    def _cached(self, keys: Sequence[Neighbour]) -> dict[Neighbour, Subject]:
        self.read(keys)
        entries = self._entries
        return {key: self.compared(entries[key.key_id]) for key in keys if key.key_id in entries}

    def _comparable(self, near: Neighbour) -> Subject | Objection:
        """The cached query for the guard, unless the match fails before that."""
        entry = self.entry(near)
        if entry is None:
            return GONE
        if is_exact(entry.value):
            return EXACT_ONLY
        if entry.verdict == 0:
            self._rejected_values.add(entry.value)
        if entry.verdict == 0 or (self.by_value and entry.value in self._rejected_values):
            return REJECTED
        cached = self.compared(entry)
        return self._modality.veto(self._request.subject, cached) or cached

    def _subject(self, digest: bytes, packed: bytes) -> Subject:
        if digest not in self._subjects:
            self._subjects[digest] = self._modality.unpack(digest, packed)
        return self._subjects[digest]
