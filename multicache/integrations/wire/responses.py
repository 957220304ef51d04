"""The Responses endpoint."""

import time
from collections.abc import Iterator
from secrets import token_hex
from typing import Any

from multicache.integrations.chat.answers import UNFINISHED, Reply, kept, lasting, reached_limit
from multicache.integrations.chat.bypass import Bypass
from multicache.integrations.chat.content import Json
from multicache.integrations.wire import sse
from multicache.integrations.wire.api import Api, Assembly
from multicache.query import Answer

ID_PREFIX = "resp_multicache"

_NO_TOKENS = {
    "input_tokens": 0,
    "input_tokens_details": {"cached_tokens": 0, "cache_write_tokens": 0},
    "output_tokens": 0,
    "output_tokens_details": {"reasoning_tokens": 0},
    "total_tokens": 0,
}
# A response repeats its request's settings. These are their defaults.
_ECHOED: Json = {
    "model": "",
    "instructions": None,
    "max_output_tokens": None,
    "metadata": {},
    "parallel_tool_calls": True,
    "reasoning": None,
    "temperature": None,
    "text": {"format": {"type": "text"}},
    "tool_choice": "auto",
    "tools": [],
    "top_p": None,
    "user": None,
}
# The field of a tool call that arrives in deltas, and the name of its events.
_STREAMED_CALLS = {
    "function_call": ("arguments", "function_call_arguments"),
    "custom_tool_call": ("input", "custom_tool_call_input"),
}


class Events(Assembly):
    def __init__(self) -> None:
        self._items: list[Json] = []
        self._response: Json = {}

    def add(self, event: Json) -> None:
        kind = event.get("type")
        if kind == "response.output_item.done":
            self._items.append(event["item"])
        elif kind == "response.completed":
            self._response, self.ended = event["response"], True
        elif kind in ("error", "response.failed", "response.incomplete") or event.get("error"):
            self.ended = True

    def reply(self) -> Json:
        return self._response | {"output": self._response.get("output") or self._items}


class Responses(Api):
    path = "/responses"
    assembly = Events

    def split(self, request: Json) -> tuple[list[Any], Json]:
        # An answer's reasoning items can be sent back only if its call was stored.
        fields = request | {"store": request.get("store") is not False}
        fields.pop("input", None)
        instructions = fields.pop("instructions", None)
        opening = [{"role": "instructions", "content": instructions}] if instructions else []
        return opening + input_items(request), fields

    def answer(self, request: Json, reply: Json) -> Answer:
        items = reply["output"]
        spent = (reply.get("usage") or {}).get("output_tokens")
        if (
            reply.get("error")
            or reply.get("incomplete_details")
            or reached_limit(spent, request)
            or any(item.get("status") in ("in_progress", "incomplete", "failed") for item in items)
        ):
            return UNFINISHED
        parts = [part for item in items if item["type"] == "message" for part in item["content"]]
        text = "".join(part.get("text", "") for part in parts)
        calls_tools = any(item["type"] not in ("message", "reasoning") for item in items)
        refuses = any(part["type"] == "refusal" for part in parts)
        is_text = len(items) == 1 and [*map(lasting, parts)] == [
            {"type": "output_text", "text": text}
        ]
        summary = Reply(text, reply.get("status"), calls_tools, refuses)
        return kept([summary], None if is_text else {"output": items})

    def reply(self, request: Json, answer: str | Json) -> Json:
        return {name: request.get(name, default) for name, default in _ECHOED.items()} | {
            "id": f"{ID_PREFIX}{token_hex(20)}",
            "object": "response",
            "created_at": int(time.time()),
            "status": "completed",
            "error": None,
            "incomplete_details": None,
            "output": [_message(answer)] if isinstance(answer, str) else answer["output"],
            "usage": _NO_TOKENS,
        }

    def events(self, request: Json, reply: Json) -> Iterator[bytes]:
        for number, (name, fields) in enumerate(_steps(reply)):
            kind = f"response.{name}"
            yield sse.event({"type": kind, "sequence_number": number} | fields, kind)


def input_items(request: Json) -> list[Any]:
    items = request.get("input", [])
    if isinstance(items, str):
        return [{"role": "user", "content": items}]
    if not isinstance(items, list):
        raise Bypass("unreadable", "The request's input is neither text nor a list.")
    return items


def _message(text: str) -> Json:
    return {
        "id": f"msg_{token_hex(24)}",
        "type": "message",
        "role": "assistant",
        "status": "completed",
        "content": [{"type": "output_text", "text": text, "annotations": [], "logprobs": []}],
    }


def _steps(reply: Json) -> Iterator[tuple[str, Json]]:
    begun: Json = {"response": reply | {"status": "in_progress", "output": [], "usage": None}}
    yield "created", begun
    yield "in_progress", begun
    for index, item in enumerate(reply["output"]):
        place = {"output_index": index}
        for name, fields in _item_steps(item, {"item_id": item.get("id", "")}):
            yield name, place | fields
        yield "output_item.done", place | {"item": item}
    yield "completed", {"response": reply}


def _item_steps(item: Json, place: Json) -> Iterator[tuple[str, Json]]:
    if item["type"] == "message":
        yield "output_item.added", {"item": item | {"status": "in_progress", "content": []}}
        for index, part in enumerate(item["content"]):
            for name, fields in _part_steps(part):
                yield name, place | {"content_index": index} | fields
    elif item["type"] in _STREAMED_CALLS:
        field, name = _STREAMED_CALLS[item["type"]]
        yield "output_item.added", {"item": item | {"status": "in_progress", field: ""}}
        yield f"{name}.delta", place | {"delta": item[field]}
        yield f"{name}.done", place | {field: item[field]}
    elif item["type"] == "reasoning":
        yield "output_item.added", {"item": item | {"summary": []}}
        for index, part in enumerate(item.get("summary") or ()):
            at = place | {"summary_index": index}
            yield "reasoning_summary_part.added", at | {"part": part | {"text": ""}}
            yield "reasoning_summary_text.delta", at | {"delta": part["text"]}
            yield "reasoning_summary_text.done", at | {"text": part["text"]}
            yield "reasoning_summary_part.done", at | {"part": part}
    else:
        yield "output_item.added", {"item": item}


def _part_steps(part: Json) -> Iterator[tuple[str, Json]]:
    text, logprobs = part.get("text", ""), part.get("logprobs") or []
    yield "content_part.added", {"part": part | {"text": "", "annotations": []}}
    yield "output_text.delta", {"delta": text, "logprobs": logprobs}
    for index, annotation in enumerate(part.get("annotations") or ()):
        yield "output_text.annotation.added", {"annotation_index": index, "annotation": annotation}
    yield "output_text.done", {"text": text, "logprobs": logprobs}
    yield "content_part.done", {"part": part}
