"""Which system prompts a chatbot's curated answers may be served under."""

from collections.abc import Sequence
from typing import Any, Literal

from multicache.errors import SettingError
from multicache.query import Context

_ANY = {"any_system_prompt": True}


def faq_context(system_prompts: Sequence[str] | Literal["any"]) -> Context:
    """The `context` with which to curate answers for chats under these system prompts.

    Chats with no system prompt are always included. Space round a prompt is ignored.
    """
    if system_prompts == "any":
        return Context(None, curated=[None, _ANY])
    if isinstance(system_prompts, str):
        raise SettingError('system_prompts must be a list of prompts, or "any".')
    named = dict.fromkeys(prompt.strip() for prompt in system_prompts if prompt.strip())
    return Context(None, curated=[None, *({"system_prompt": prompt} for prompt in named)])


def curated_contexts(system_prompt: str, *, templated: bool) -> list[Any]:
    """The contexts whose curated answers may serve a first turn under `system_prompt`.

    A template round the question is an instruction that the operator has not named.
    """
    if templated:
        return [_ANY]
    prompt = system_prompt.strip()
    return [{"system_prompt": prompt}, _ANY] if prompt else [None]
