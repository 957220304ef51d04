"""What callers hand to the cache, and what they get back."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    from PIL.Image import Image

type ImageLike = Path | bytes | Image | NDArray[np.generic]
type QueryLike = str | ImageLike | Query
type Scope = str | Mapping[str, str | int] | None


@dataclass(frozen=True, slots=True)
class Query:
    """Text, an image, or a question about an image."""

    text: str | None = None
    image: ImageLike | None = None


@dataclass(frozen=True, slots=True)
class Answer:
    """What `compute` may return in place of a bare value, to add tags or to skip storing."""

    value: Any
    tags: Sequence[str] = ()
    store: bool = True
    exact: bool = False
    """Serve it only to an identical query, as for an answer that holds tool calls."""


@dataclass(frozen=True, slots=True)
class Context:
    """A context, for adapters that know which part of it counts for curated answers.

    Dynamic answers need the same `exact`. Curated answers serve if they were curated for one of
    `curated`, where None stands for "no context"; `curate` stores for each of them. `note` is
    added to the reason of a miss, to say why curated answers were left out.
    """

    exact: Any
    curated: Sequence[Any] = ()
    note: str = ""


@dataclass(slots=True)
class Result:
    """An answer, or the lack of one, with the evidence for it."""

    value: Any
    hit: bool
    cause: str
    """The reason as one stable word, such as "exact", "similar" or "negation"."""
    reason: str
    id: str | None = None
    """Names this match for `Cache.reject`. None if nothing was served or stored."""
    tier: Literal["static", "dynamic"] | None = None
    curated: bool = False
    similarity: float | None = None
    matched: Any = None
    """The nearest cached query: a string, a BGR array or a `Query`."""


@dataclass(frozen=True, slots=True)
class Case:
    """What a judge decides: does `answer`, made for `cached_query`, also answer `query`?"""

    query: Any
    cached_query: Any
    answer: Any
    text: str | None = None
    cached_text: str | None = None
    partition: str = ""
    """An opaque name for the scope and context, for judges that keep state per camera."""


@dataclass(frozen=True, slots=True)
class CachedAnswer:
    """One answer in the cache, with the query that it was made for."""

    query: Any
    value: Any
    scope: Scope
    tags: tuple[str, ...]
    curated: bool
    expires: float | None
    hits: int
