"""The settings of a chat call, which are the same in every front end."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, Self, TypedDict, Unpack

from multicache.errors import InputError, SettingError
from multicache.matching import DEFAULT, check_positive
from multicache.query import Scope
from multicache.scopes import tag_labels

Images = Literal["exact", "similar"]


class Options(TypedDict, total=False):
    scope: Scope
    """The hard partition: tenant, permission level."""
    require_scope: bool
    """Refuse a call that has no scope."""
    question: str | None
    """The part of the last message that matches by meaning. The rest must be identical."""
    tags: Sequence[str]
    ttl: float | None
    """Seconds for which a new answer lives; None for ever. Left out: as the cache says."""
    bypass: bool
    """Neither read nor write the cache."""
    images: Images
    """Whether a picture must have the same pixels, or may be a near-duplicate."""
    share_across_users: bool
    """Leave the fields that name the end user out of the context."""


@dataclass(frozen=True, slots=True)
class Settings:
    scope: Scope = None
    require_scope: bool = False
    question: str | None = None
    tags: Sequence[str] = ()
    ttl: Any = DEFAULT
    bypass: bool = False
    images: Images = "exact"
    share_across_users: bool = False

    def __post_init__(self) -> None:
        # Checked now, because a stream is stored long after its call returned.
        if self.images not in ("exact", "similar"):
            raise SettingError(f'images must be "exact" or "similar", not {self.images!r}.')
        if not isinstance(self.question, str | None):
            raise SettingError(f"question must be a str, not {type(self.question).__name__}.")
        tag_labels(self.tags)
        if self.ttl not in (DEFAULT, None):
            check_positive("ttl", self.ttl)

    def changed(self, **options: Unpack[Options]) -> Self:
        if unknown := options.keys() - Options.__optional_keys__:
            known = ", ".join(Options.__annotations__)
            raise SettingError(f"No cache setting is named {min(unknown)!r}. There are: {known}.")
        if isinstance(tag := options.get("tags"), str):
            options["tags"] = [tag]
        return replace(self, **options)

    def check_scope(self) -> None:
        if self.require_scope and not self.scope and not self.bypass:
            raise InputError("This call names no scope, and a scope is required.")
