"""Scopes, contexts and tags as the store knows them: partitions and labels."""

import json
from collections.abc import Iterable, Mapping, Sequence
from enum import Enum
from functools import lru_cache
from hashlib import blake2b
from typing import Any, NamedTuple

from multicache.errors import InputError
from multicache.query import Context, Scope


class Unscoped(Enum):
    NO_SCOPE = "NO_SCOPE"


NO_SCOPE = Unscoped.NO_SCOPE
"""For `Cache.invalidate`: the answers that were stored without a scope."""

_SCOPE, _TERM, _TAG = "scope=", "term=", "tag="
_canonical = json.JSONEncoder(sort_keys=True, separators=(",", ":")).encode


class Place(NamedTuple):
    """The partitions that one call may see."""

    static: tuple[str, ...]
    dynamic: str
    partitions: tuple[str, ...]
    scope: str
    note: str


def place_of(modality: str, scope: Scope, context: Any) -> Place:
    scope_json = _scope_json(scope)
    if isinstance(context, Context):
        curated = tuple(map(_context_digest, context.curated))
        return _place(modality, scope_json, _context_digest(context.exact), curated, context.note)
    digest = _context_digest(context)
    return _place(modality, scope_json, digest, (digest,), "")


def labels_of(place: Place, tags: Iterable[str]) -> list[str]:
    """What an invalidation can name an answer by."""
    scope = json.loads(place.scope)
    return [_SCOPE + place.scope, *(_terms(scope) if isinstance(scope, dict) else ()), *tags]


def scope_label(scope: Scope) -> str:
    return _SCOPE + _scope_json(scope)


def tag_labels(tags: str | Iterable[str]) -> list[str]:
    listed = list(tags) if isinstance(tags, Iterable) and not isinstance(tags, str) else [tags]
    for tag in listed:
        if not isinstance(tag, str) or not tag:
            raise InputError(f"A tag must be a string that is not empty, not {tag!r}.")
    return [_TAG + _canonical(tag) for tag in dict.fromkeys(listed)]


def reach_of(scope: Scope | Unscoped, tag: str | None) -> list[str]:
    """The labels that an answer must have for this invalidation to reach it."""
    if scope is None and tag is None:
        raise InputError("Name a scope or a tag to invalidate; NO_SCOPE names unscoped answers.")
    labels = [] if tag is None else tag_labels([tag])
    if isinstance(scope, Mapping):
        return labels + _terms(json.loads(_scope_json(scope)))
    if scope is None:
        return labels
    return [*labels, scope_label(None if scope is NO_SCOPE else scope)]


def read_labels(labels: Sequence[str]) -> tuple[Scope, tuple[str, ...]]:
    """The scope and tags behind an answer's labels."""

    def named(prefix: str) -> list[Any]:
        return [json.loads(label[len(prefix) :]) for label in labels if label.startswith(prefix)]

    return named(_SCOPE)[0], tuple(sorted(named(_TAG)))


@lru_cache(maxsize=4096)
def _place(modality: str, scope: str, exact: bytes, curated: tuple[bytes, ...], note: str) -> Place:
    def partition(tier: str, context: bytes) -> str:
        return f"{modality}/{tier}/{blake2b(context + scope.encode(), digest_size=16).hexdigest()}"

    static = tuple(partition("static", context) for context in dict.fromkeys(curated))
    dynamic = partition("dynamic", exact)
    return Place(static, dynamic, (*static, dynamic), scope, note)


def _terms(scope: dict[str, Any]) -> list[str]:
    # 7 and "7" are two scopes, but invalidating either reaches both: a command line has only one.
    return [_TERM + _canonical([name, str(value)]) for name, value in scope.items()]


def _scope_json(scope: Scope) -> str:
    if scope is None:
        return "null"
    if not isinstance(scope, str | Mapping):
        raise InputError(f"A scope must be a string or a mapping, not {type(scope).__name__}.")
    # An empty scope is usually a tenant that went missing, and would be shared by all such calls.
    if not scope:
        raise InputError("The scope is empty. For no scope, pass None.")
    if isinstance(scope, str):
        return _canonical(scope)
    for name, value in scope.items():
        if not isinstance(name, str) or not isinstance(value, str | int) or value == "":
            raise InputError(
                f"A scope maps names to integers or non-empty strings; {name!r} has {value!r}."
            )
    return _canonical(dict(scope))


def _context_digest(context: Any) -> bytes:
    if context is None:
        return bytes(16)
    try:
        return blake2b(_canonical(context).encode(), digest_size=16).digest()
    except (TypeError, ValueError, RecursionError) as error:
        raise InputError(f"A context must be JSON data: {error}.") from None
