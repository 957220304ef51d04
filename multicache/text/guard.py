"""The word guard: what two similar prompts must also share before one answers for the other."""

import re

from multicache.encoding import CheckedEncoder
from multicache.modality import Objection

_WORD = re.compile(r"\w+|[^\w\s.,?!'\"]")
_NEGATION = re.compile(r"\b(?:not|no|never|without|cannot)\b|n't\b")


class WordGuard:
    def __init__(self, encoder: CheckedEncoder) -> None:
        self._encoder = encoder

    def objection(self, query: str, cached: str, similarity: float = 1.0) -> Objection | None:
        """Why the answer to `cached` may not do for `query`, or None."""
        new, old = _WORD.findall(query.lower()), _WORD.findall(cached.lower())
        if new == old:
            return None
        differing = sorted(set(new) ^ set(old))
        words = ", ".join(map(repr, differing[:6]))
        if not all(word.isascii() for word in differing) or max(len(new), len(old)) > 150:
            return Objection("unreadable", f"The encoder may not see {words}.", final=True)
        if any(character.isdigit() for word in differing for character in word):
            return Objection("number", f"The numbers differ: {words}.")
        if bool(_NEGATION.search(query.lower())) != bool(_NEGATION.search(cached.lower())):
            return Objection("negation", "Only one of the prompts is negated.")
        if not differing:
            return Objection("order", "The same words stand in another order.")
        if len(new) == len(old) and sum(a != b for a, b in zip(new, old, strict=True)) == 1:
            return Objection("replaced", f"One word was replaced: {words}.")
        return None
