"""What the cache needs to know of one kind of query. The policy and the tiers know none."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Protocol

from multicache.encoding import CheckedEncoder
from multicache.query import Case

Judge = Callable[[Case], Any]
"""`judge(case) -> bool`. It may also have `judge_many(cases) -> list[bool]`, and the attributes
`waits = True` (ask it before the model) and `weak = True` (learn no serving rule from it)."""


class Subject(Protocol):
    """A query that has been validated."""

    @property
    def digest(self) -> bytes:
        """16 bytes that only an identical query shares."""

    @property
    def content(self) -> Any:
        """What encoders and judges see: a string or a BGR array."""


@dataclass(frozen=True, slots=True)
class Objection:
    """Why the guard will not let a match be served on similarity alone."""

    cause: str
    reason: str
    final: bool = False
    """No judge is asked either."""
    doubt: bool = False
    """Nothing conflicts, but too little agrees: a learned rule may overrule it."""
    lexical: bool = False
    """Only a plain word differs, which is harmless if the answer is known to fit that word."""


class Modality[S: Subject](ABC):
    """One instance per cache, called from many threads."""

    name: ClassVar[str]
    default_encoder: ClassVar[str]
    threshold: ClassVar[float]
    """This and `grey_floor` serve an encoder that names none of its own."""
    grey_floor: ClassVar[float]
    guarded_threshold: ClassVar[float | None] = None
    """A lower default for when the guard is on, if it asks for more of a less similar match."""
    error_budget: ClassVar[float | None] = None
    guards_against_answer: ClassVar[bool] = False
    """Whether the guard compares with the answer's own query, rather than the matched key's."""
    backlog: ClassVar[int] = 1024
    """How many requests may wait for the judge, each holding its query in memory."""
    unrelated: ClassVar[tuple[Any, ...]] = ()
    """Queries that no sound encoder and threshold would take for each other."""

    def __init__(self, encoder: CheckedEncoder) -> None:
        self.encoder = encoder

    def default_judge(self) -> Judge | None:
        return None

    @abstractmethod
    def subject(self, query: Any) -> S:
        """Validate a caller's query, or raise `InputError`. It runs on every request."""

    @abstractmethod
    def pack(self, subject: S) -> bytes:
        """The form in which the store keeps a query."""

    @abstractmethod
    def unpack(self, digest: bytes, packed: bytes) -> S: ...

    @abstractmethod
    def objection(self, query: S, cached: S, partition: str, similarity: float) -> Objection | None:
        """The guard."""

    def bar(self, query: S, cached: S) -> Objection | None:
        """The guard's final objection, if it has one. Cheaper than the whole of `objection`."""
        return None

    def veto(self, query: S, cached: S) -> Objection | None:
        """A final objection that holds even with the guard off."""
        return None

    def original(self, query: S, keys: Sequence[S]) -> S | None:
        """The key of which `query` is a small edit, if there is one."""
        return None

    def attested(self, query: S, keys: Sequence[S]) -> bool:
        """Whether all that `query` speaks of occurs among `keys`, which share one answer."""
        return False

    def keep(self, subject: S) -> S:
        """The subject, safe from the caller's later changes to its buffer."""
        return subject

    def reduced(self, subject: S) -> S:
        """What is stored of a promoted key, which only an encoder may need to read again."""
        return subject

    def remember(self, key: S, partition: str) -> None:  # noqa: B027
        """Note that `key` is a stored key: an answer's own query, or one the judge approved."""

    def recall(self, query: S, partition: str) -> S | None:
        """A remembered key from which `query` is unchanged, so that no encoder need run."""
        return None

    def stand_in(self, query: S, partition: str) -> S | None:
        """A remembered key so like `query` that its vector can nominate matches for it."""
        return None

    def shown(self, subject: S) -> Any:
        """The subject as `Result.matched`."""
        return subject.content

    def case(self, query: S, cached: S, answer: Any, partition: str) -> Case:
        return Case(query.content, cached.content, answer, partition=partition)
