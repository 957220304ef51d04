"""What a request's fields, other than its messages, mean for the cache."""

from typing import Any

from multicache.integrations.chat.bypass import Bypass
from multicache.integrations.chat.content import Json

IGNORED = frozenset(
    {"stream", "stream_options", "service_tier", "prompt_cache_retention", "prompt_cache_options"}
)
END_USER = frozenset({"user", "safety_identifier", "prompt_cache_key", "metadata"})

_STATEFUL = ("previous_response_id", "conversation", "prompt", "background", "container")
# vLLM, llama.cpp, SGLang, Gemini and Anthropic each have their own names for constrained output.
_CONSTRAINED = (
    "structured_outputs",
    "guided_json",
    "guided_regex",
    "guided_choice",
    "guided_grammar",
    "grammar",
    "json_schema",
    "regex",
    "response_schema",
    "response_json_schema",
    "output_format",
    "logprobs",
    "top_logprobs",
    "prediction",
)
# Other tools run on the model's server, where a call may have effects.
_HARMLESS_TOOLS = ("function", "custom", "web_search", "file_search")


def check_cacheable(fields: Json) -> None:
    for name in _STATEFUL:
        if fields.get(name):
            raise Bypass("stateful", f"{name!r} depends on what the model's server keeps.")
    if fields.get("audio") or "audio" in str(fields.get("modalities")):
        raise Bypass("audio", "Audio is not cached.")
    tools = fields.get("tools")
    for tool in tools if isinstance(tools, list) else ():
        kind = str(_member(tool, "type") or "function")
        if not kind.startswith(_HARMLESS_TOOLS):
            raise Bypass("stateful", f"A tool of type {kind[:40]!r} may have effects.")


def is_structured(fields: Json) -> bool:
    """Whether the answer is data, which a program will read, rather than prose."""
    formats = (
        fields.get("response_format"),
        fields.get("format"),
        _member(fields.get("text"), "format"),
        _member(fields.get("output_config"), "format"),
    )
    return (
        any(form and form != {"type": "text"} for form in formats)
        or any(fields.get(name) for name in _CONSTRAINED)
        or "json" in str(fields.get("response_mime_type"))
    )


def wants_one_text(fields: Json) -> bool:
    offers_tools = fields.get("tools") or fields.get("functions")
    return (
        fields.get("n") in (None, 1)
        and not (offers_tools and fields.get("tool_choice") != "none")
        and fields.get("modalities") in (None, ["text"])
        and not is_structured(fields)
    )


def _member(value: Any, name: str) -> Any:
    return value.get(name) if isinstance(value, dict) else None
