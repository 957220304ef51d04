"""Chats whose task is the user's wording itself, so that a rewording has another answer."""

import re
from collections.abc import Iterable
from functools import lru_cache

from multicache.integrations.chat.content import Json

# The task is set at the start. Documents further down may speak of anything.
_OPENING = 400
_ORDER = r"(?:^|[.:!\n]|\b(?:please|you|will|must|should|only|always|just|is to|that|who)\b)[ *-]*"
_WORK = (
    r"(?:translate|transliterate|proofread|rewrite|rephrase|reword|paraphrase|copy-?edit)s?\b"
    r"(?! (?:your|the) (?:answer|repl|response))"
    r"|(?:correct|fix|check|improve|convert)(?:e?s)? (?:\w+ ){0,3}"
    r"(?:grammar|spelling|typos|punctuation|standard english)"
)
_ROLE = (
    r"\b(?:are|as) an? (?:[\w-]+ ){0,4}"
    r"(?:translator|proofreader|copy.?editor|(?:spell|grammar).?checker|translation engine)"
)
_EDITING = re.compile(f"{_ORDER}(?:{_WORK})|{_ROLE}")


def edits_wording(turns: Iterable[Json]) -> bool:
    """Whether a message tells the model to translate, correct or rewrite what the user sends."""
    return any(
        isinstance(part, str) and _orders_editing(part[:_OPENING])
        for turn in turns
        if turn.get("role") not in ("assistant", "tool")
        for part in turn["content"]
    )


@lru_cache(1024)  # A chat sends all its messages again on each turn.
def _orders_editing(opening: str) -> bool:
    return bool(_EDITING.search(opening.lower()))
