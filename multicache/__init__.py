"""A cache for model answers that matches by meaning, for text and images."""

from multicache.cache import Cache, Lookup
from multicache.encoding import Encoder
from multicache.errors import (
    InputError,
    MissingExtraError,
    ModelError,
    MulticacheError,
    SettingError,
    StoreError,
    TooLargeError,
)
from multicache.matching import Matching
from multicache.query import Answer, CachedAnswer, Case, Context, Query, Result
from multicache.scopes import NO_SCOPE
from multicache.stats import Stats

__all__ = [
    "NO_SCOPE",
    "Answer",
    "Cache",
    "CachedAnswer",
    "Case",
    "Context",
    "Encoder",
    "InputError",
    "Lookup",
    "Matching",
    "MissingExtraError",
    "ModelError",
    "MulticacheError",
    "Query",
    "Result",
    "SettingError",
    "Stats",
    "StoreError",
    "TooLargeError",
]
