"""Text as a kind of query."""

import re
from collections.abc import Sequence
from hashlib import blake2b
from typing import Any, NamedTuple

from multicache.encoding import CheckedEncoder
from multicache.errors import InputError, TooLargeError
from multicache.modality import Modality, Objection
from multicache.text.doubts import SAME_TERMS
from multicache.text.guard import LONGEST_PROMPT, WordGuard

MAX_PROMPT_CHARACTERS = 1_000_000

_WORD = re.compile(r"[\w'\u2019]+")
_SMALL_EDIT, _SHORT = 0.78, 4
"""The share of words that two such prompts have in common, with an allowance for short ones."""


class Prompt(NamedTuple):
    digest: bytes
    content: str


class TextModality(Modality[Prompt]):
    name = "text"
    default_encoder = "minilm"
    threshold = 0.9
    guarded_threshold = SAME_TERMS
    grey_floor = 0.5
    error_budget = 0.01
    unrelated = (
        "How do I reset my password?",
        "Which wine goes with grilled fish?",
        "Explain why the tides rise and fall.",
        "Write a birthday poem for my aunt.",
    )

    def __init__(self, encoder: CheckedEncoder) -> None:
        super().__init__(encoder)
        self._guard = WordGuard(encoder)

    def subject(self, query: Any) -> Prompt:
        if not isinstance(query, str):
            raise InputError(f"The text of a query must be a str, not {type(query).__name__}.")
        if len(query) > MAX_PROMPT_CHARACTERS:
            raise TooLargeError(
                f"The prompt has {len(query):,} characters; the limit is {MAX_PROMPT_CHARACTERS:,}."
            )
        if not query or query.isspace():
            raise InputError("The prompt is empty.")
        try:
            return Prompt(blake2b(query.encode(), digest_size=16).digest(), query)
        except UnicodeEncodeError as error:
            raise InputError(
                f"The prompt is not valid Unicode: a lone surrogate at position {error.start}."
            ) from None

    def pack(self, subject: Prompt) -> bytes:
        return subject.content.encode()

    def unpack(self, digest: bytes, packed: bytes) -> Prompt:
        return Prompt(digest, packed.decode())

    def objection(
        self, query: Prompt, cached: Prompt, partition: str, similarity: float
    ) -> Objection | None:
        return self._guard.objection(query.content, cached.content, similarity)

    def bar(self, query: Prompt, cached: Prompt) -> Objection | None:
        return self._guard.bar(query.content, cached.content)

    def original(self, query: Prompt, keys: Sequence[Prompt]) -> Prompt | None:
        words = set(_WORD.findall(query.content.lower()))

        def overlap(key: Prompt) -> float:
            theirs = set(_WORD.findall(key.content[:LONGEST_PROMPT].lower()))
            return (2 * len(words & theirs) + _SHORT) / (len(words) + len(theirs) + _SHORT)

        closest = max(keys, key=overlap, default=None)
        return closest if closest and overlap(closest) >= _SMALL_EDIT else None

    def attested(self, query: Prompt, keys: Sequence[Prompt]) -> bool:
        return self._guard.attested(query.content, (key.content for key in keys))
