"""Which answers are kept. One that is only text is kept as a str, as curated answers are."""

import json
import re
from collections.abc import Sequence
from typing import Any, NamedTuple

from multicache.integrations.chat.bypass import Bypass
from multicache.integrations.chat.content import Json, filled
from multicache.query import Answer, Result

UNFINISHED = Answer(None, store=False)

_FINISHED = frozenset(
    {"stop", "tool_calls", "function_call", "completed"}  # OpenAI
    | {"end_turn", "stop_sequence", "tool_use", "tool_call", "complete", "eos", "eos_token"}
)
# These describe one call, so a hit does not repeat them.
_RECEIPT = frozenset(
    {"id", "object", "created", "created_at", "model", "model_name", "model_provider", "index"}
    | {"usage", "token_usage", "timings", "x_groq", "service_tier", "system_fingerprint"}
    | {"obfuscation", "headers", "metadata", "user", "role", "status", "stop_reason"}
    | {"prompt_filter_results", "content_filter_results", "normalized_finish_reason"}
)
_JSON = re.compile(r'\s*(?:```(?:json)?\s*)?(?:\{\s*["}]|\[\s*[\[\]{"\d-])')


class Reply(NamedTuple):
    """One of a model's alternatives."""

    text: str
    ending: Any
    """The provider's word for why the model stopped."""
    calls_tools: bool = False
    refuses: bool = False


def lasting(fields: Json) -> Json:
    """The fields that belong to the answer rather than to the call that made it."""
    return {name: value for name, value in filled(fields).items() if name not in _RECEIPT}


def reached_limit(spent: int | None, fields: Json) -> bool:
    """Some servers call a response "completed" that ran into its limit of tokens."""
    limits = [
        fields.get(name) for name in ("max_output_tokens", "max_completion_tokens", "max_tokens")
    ]
    return any(isinstance(limit, int) and 0 < limit <= (spent or 0) for limit in limits)


def kept(replies: Sequence[Reply], whole: Json | None) -> Answer:
    """What to store. `whole` is the full answer, or None if one reply's text is all of it."""
    if not replies or not all(map(_is_finished, replies)):
        return UNFINISHED
    value = replies[0].text if whole is None else whole
    try:
        json.dumps(value, allow_nan=False, ensure_ascii=False).encode()
    except ValueError:  # An infinite logprob, or half a surrogate pair.
        return UNFINISHED
    is_data = any(reply.calls_tools or _JSON.match(reply.text) for reply in replies)
    return Answer(value, exact=is_data)


def served(result: Result) -> str | Json:
    """A hit's text, or else the `whole` that was kept."""
    if isinstance(result.value, bytes):
        raise Bypass("not_text", "The curated answer is bytes, which a chat cannot show.")
    if result.curated and not isinstance(result.value, str):
        return json.dumps(result.value, ensure_ascii=False)
    value: str | Json = result.value
    return value


def evidence(result: Result) -> Json:
    """The result without its value, as JSON data."""
    matched = result.matched if result.hit and isinstance(result.matched, str) else None
    names = ("cause", "reason", "tier", "curated", "similarity", "id")
    return filled({name: getattr(result, name) for name in names} | {"matched": matched})


def _is_finished(reply: Reply) -> bool:
    has_content = reply.calls_tools or bool(reply.text.strip())
    return str(reply.ending).lower() in _FINISHED and has_content and not reply.refuses
