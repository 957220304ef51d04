"""LangChain's generations as stored answers, and back."""

from collections.abc import Sequence
from uuid import uuid4

from langchain_core.messages import AIMessage
from langchain_core.outputs import ChatGeneration, Generation

from multicache.integrations.chat.answers import (
    UNFINISHED,
    Reply,
    evidence,
    kept,
    lasting,
    reached_limit,
    served,
)
from multicache.integrations.chat.content import Json, filled
from multicache.query import Answer, Result

_ENDINGS = ("finish_reason", "stop_reason", "done_reason", "status", "normalized_finish_reason")
_ANSWERING = ("content", "additional_kwargs", "name", "tool_calls")


def to_answer(generations: Sequence[Generation], fields: Json) -> Answer:
    try:
        stored = [_stored(generation) for generation in generations]
    except ValueError:  # It holds an object that JSON cannot.
        return UNFINISHED
    replies = [_reply(generation, fields) for generation in generations]
    is_text = len(stored) == 1 and stored[0] in _text_forms(replies[0].text)
    return kept(replies, None if is_text else {"generations": stored})


def to_generations(result: Result, *, chat: bool) -> list[Generation]:
    """New objects, because LangChain changes those that it gets."""
    answer = served(result)
    if isinstance(answer, str):
        return [_generation(_text_forms(answer)[chat], result)]
    return [_generation(stored, result) for stored in answer["generations"]]


def _text_forms(text: str) -> tuple[Json, Json, Json]:
    """An answer that is only text: from a plain LLM, from a chat model, and with no ending."""
    return (
        {"text": text},
        {"message": {"content": text}, "info": {"finish_reason": "stop"}},
        {"message": {"content": text}},
    )


def _stored(generation: Generation) -> Json:
    if not isinstance(generation, ChatGeneration):
        dumped = generation.model_dump(mode="json")
        return filled({"text": generation.text, "info": dumped["generation_info"]})
    message = generation.message.model_dump(mode="json", by_alias=True, warnings=False)
    message["additional_kwargs"] = filled(message["additional_kwargs"])
    info = lasting(message["response_metadata"])
    answering = filled({name: message.get(name) for name in _ANSWERING})
    if isinstance(message["content"], list):
        # LangChain reads a provider's content blocks by its name.
        info |= filled({"model_provider": message["response_metadata"].get("model_provider")})
    return filled({"message": answering, "info": info})


def _generation(stored: Json, result: Result) -> Generation:
    if "message" not in stored:
        return Generation(text=stored["text"], generation_info=stored.get("info"))
    message = AIMessage(
        **{"content": ""} | stored["message"],
        id=f"lc_run--{uuid4()}",
        response_metadata=stored.get("info", {}) | {"multicache": evidence(result)},
        usage_metadata={"input_tokens": 0, "output_tokens": 0, "total_tokens": 0},
    )
    return ChatGeneration(message=message, generation_info=stored.get("info"))


def _reply(generation: Generation, fields: Json) -> Reply:
    info = dict(generation.generation_info or {})
    message = getattr(generation, "message", None)
    if not isinstance(message, AIMessage):
        return Reply(generation.text, _ending(info))
    info |= message.response_metadata
    spent = message.usage_metadata["output_tokens"] if message.usage_metadata else None
    broken = message.invalid_tool_calls or ("status" in info and reached_limit(spent, fields))
    extras = message.additional_kwargs
    blocks = {block.get("type") for block in message.content if isinstance(block, dict)}
    return Reply(
        generation.text,
        None if broken else _ending(info),
        calls_tools=bool(message.tool_calls or extras.get("function_call"))
        or any(str(kind).endswith(("_call", "_use")) for kind in blocks),
        refuses=bool(extras.get("refusal"))
        or "refusal" in blocks
        or info.get("normalized_finish_reason") == "refusal",
    )


def _ending(info: Json) -> str | None:
    """Many models never say why they stopped. One that would, but did not, was cut off."""
    named = [info[name] for name in _ENDINGS if name in info]
    if named or info.get("model_provider") == "openai":
        return next(filter(None, named), None)
    return "stop"
