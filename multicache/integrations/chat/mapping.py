"""The one mapping from a chat request to the cache's query and context."""

import base64
import json
from collections.abc import Sequence
from hashlib import sha256
from itertools import islice
from typing import Any, NamedTuple

from multicache.integrations.chat.bypass import Bypass
from multicache.integrations.chat.content import Json, normal_message, picture_source
from multicache.integrations.chat.editing import edits_wording
from multicache.integrations.chat.fields import (
    END_USER,
    IGNORED,
    check_cacheable,
    is_structured,
    wants_one_text,
)
from multicache.integrations.chat.pictures import MOST_PICTURES, pixel_digest
from multicache.integrations.chat.settings import Settings
from multicache.integrations.faq_contexts import curated_contexts
from multicache.query import Context, Query

# A longer message may be mostly a template or documents, which would drown the question.
LONGEST_QUESTION = 300
LONGEST_QUESTION_OF_SEVERAL_LINES = 120

_INSTRUCTING = ("system", "developer", "instructions")
QUICKLY_READ_BYTES = 64 * 2**10
_NO_TEXT = "(a message with no text)"


class ChatKey(NamedTuple):
    query: str | Query
    context: Context
    exact: bool
    """Only an identical request may hit."""


def chat_key(messages: Sequence[Any], fields: Json, origin: str, settings: Settings) -> ChatKey:
    """`origin` stands for the endpoint and the credentials. Raises `Bypass`."""
    if settings.bypass:
        raise Bypass("bypass", "The caller asked to bypass the cache.")
    check_cacheable(fields)
    turns = [normal_message(message) for message in messages]
    asked = next((turn for turn in reversed(turns) if turn.get("role") == "user"), None)
    if asked is None:
        raise Bypass("no_question", "The request has no user message.")

    question, by_meaning = _take_question(asked["content"], settings.question)
    curated, note = _curated_for(turns, asked, fields)
    query: str | Query = question or _NO_TEXT
    if asked is not turns[-1] or is_structured(fields):
        exact = True
        note += " Structured output, and a turn that the user did not end, must be identical."
    elif question and not by_meaning:
        exact = True
        note += " A message that is long, or lacks the named question, must be identical."
    elif not settings.question and edits_wording(turns):
        exact = True
        note += " A message that is to be translated, corrected or rewritten must be identical."
    elif settings.images == "similar" and (picture := _take_picture(asked["content"])):
        query, exact = Query(question, picture), False
    else:
        exact = not question

    _reduce_to_pixels(turns)
    left_out = IGNORED | END_USER if settings.share_across_users else IGNORED
    # Nested order stays: the order of a schema's properties shapes the answer.
    kept = sorted(field for field in fields.items() if field[0] not in left_out)
    described = json.dumps([origin, exact, kept, [sorted(turn.items()) for turn in turns]])
    digest = sha256(described.encode()).hexdigest()
    return ChatKey(query, Context(digest, curated, note.strip()), exact)


def is_slow_to_map(request: bytes) -> bool:
    """Whether this JSON is long or may hold pictures (spelled in escapes, even) to decode."""
    return len(request) > QUICKLY_READ_BYTES or b"image" in request or b"\\u006" in request


def _take_question(parts: list[Any], named: str | None) -> tuple[str | None, bool]:
    """Cut the question out of `parts`, and say whether it may match by meaning."""
    texts = [at for at, part in enumerate(parts) if isinstance(part, str) and part.strip()]
    if not texts:
        return None, False
    named = named.strip() if named else None
    holding = [at for at in texts if named and named in parts[at]]
    place = (holding or texts)[-1]
    question = named if named and holding else parts[place]
    try:
        question.encode()
    except UnicodeEncodeError:
        raise Bypass("unreadable", "The message is not valid Unicode.") from None
    parts[place] = tuple(parts[place].split(question))
    if named:
        return question, bool(holding)
    several_lines = "\n" in question.strip()
    longest = LONGEST_QUESTION_OF_SEVERAL_LINES if several_lines else LONGEST_QUESTION
    return question, len(question) <= longest


def _take_picture(parts: list[Any]) -> bytes | None:
    """Cut the message's picture out of `parts`, if it has just one."""
    found = [(at, source) for at, part in enumerate(parts) if (source := picture_source(part))]
    if len(found) != 1:
        return None
    place, (encoded, rest) = found[0]
    if not pixel_digest(encoded):
        return None
    parts[place] = rest | {"similar": True}
    return base64.b64decode(encoded)


def _curated_for(turns: list[Json], asked: Json, fields: Json) -> tuple[list[Any], str]:
    """The contexts whose curated answers may serve, and why others may not."""
    others = [turn for turn in turns if turn is not asked]
    if any(turn.get("role") not in _INSTRUCTING for turn in others):
        return [], "Curated answers serve only a first turn."
    instructions = [part for turn in others for part in turn["content"]]
    parts = [*instructions, *asked["content"]]
    if not wants_one_text(fields) or not all(isinstance(part, str | tuple) for part in parts):
        return [], "Curated answers serve only a request for plain text, in plain text."
    prompt = "\n\n".join(map(str, instructions))
    if any("".join(part).strip() for part in asked["content"]):
        note = 'Round a template, only answers curated for "any" system prompt are served.'
        return curated_contexts(prompt, templated=True), note
    note = "Curated answers are served under this system prompt only if it was named with them."
    return curated_contexts(prompt, templated=False), note if prompt.strip() else ""


def _reduce_to_pixels(turns: list[Json]) -> None:
    pictures = (
        (parts, at, source)
        for parts in (turn["content"] for turn in reversed(turns))
        for at, part in enumerate(parts)
        if (source := picture_source(part))
    )
    for parts, at, (encoded, rest) in islice(pictures, MOST_PICTURES):
        if pixels := pixel_digest(encoded):
            parts[at] = ["pixels", pixels, sorted(rest.items())]
