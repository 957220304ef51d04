"""The Chat Completions endpoint."""

import time
from collections.abc import Iterator
from secrets import token_hex
from typing import Any

from multicache.integrations.chat.answers import UNFINISHED, Reply, kept, lasting
from multicache.integrations.chat.bypass import Bypass
from multicache.integrations.chat.content import Json, filled
from multicache.integrations.wire import sse
from multicache.integrations.wire.api import Api, Assembly
from multicache.query import Answer

_NO_TOKENS = {"prompt_tokens": 0, "completion_tokens": 0, "total_tokens": 0}
# Servers repeat these in later deltas, where other strings continue.
_WHOLE = ("role", "id", "type", "name", "format", "finish_reason", "native_finish_reason")


class Chunks(Assembly):
    def __init__(self) -> None:
        self._outside: Json = {}
        self._merged: Json = {}

    def add(self, event: Json) -> None:
        self._outside |= filled(event)
        choices = [{"index": 0} | choice for choice in event.get("choices") or ()]
        _merge(self._merged, {"choices": choices})

    def reply(self) -> Json:
        choices = sorted(self._merged["choices"], key=lambda choice: choice["index"])
        for choice in choices:
            choice["message"] = choice.pop("delta")
            for call in choice["message"].get("tool_calls", ()):
                call.pop("index", None)
        return self._outside | {"choices": choices}


def _merge(whole: Json, delta: Json) -> None:
    for name, value in filled(delta).items():
        if isinstance(value, dict):
            _merge(whole.setdefault(name, {}), value)
        elif isinstance(value, list):
            for item in value:
                _merge_item(whole.setdefault(name, []), item)
        elif isinstance(value, str) and name not in _WHOLE:
            text = whole.pop(name, "")
            text += value  # In place, as nothing else holds it: a long answer is not copied anew.
            whole[name] = text
        elif value != "":
            whole[name] = value


def _merge_item(items: list[Any], item: Any) -> None:
    """Fragments with one index are one item, unless their ids differ."""
    if not isinstance(item, dict) or "index" not in item:
        items.append(item)
        return
    for earlier in reversed(items):
        if earlier["index"] == item["index"] and item.get("id") in (None, "", earlier.get("id")):
            _merge(earlier, item)
            return
    items.append({})
    _merge(items[-1], item)


class ChatCompletions(Api):
    path = "/chat/completions"
    assembly = Chunks

    def split(self, request: Json) -> tuple[list[Any], Json]:
        fields = dict(request)
        fields.pop("store", None)  # Here it only files the call in a dashboard.
        messages = fields.pop("messages", None)
        if not isinstance(messages, list):
            raise Bypass("unreadable", "The request has no list of messages.")
        return messages, fields

    def answer(self, request: Json, reply: Json) -> Answer:
        choices = [
            lasting(choice) | {"message": lasting(choice["message"])} for choice in reply["choices"]
        ]
        if reply.get("error") or len(choices) != (request.get("n") or 1):
            return UNFINISHED
        whole = lasting(reply) | {"choices": choices}
        replies = [_reply(choice) for choice in choices]
        is_text = whole == _text(replies[0].text)
        return kept(replies, None if is_text else whole)

    def reply(self, request: Json, answer: str | Json) -> Json:
        whole = _text(answer) if isinstance(answer, str) else answer
        blank = {"role": "assistant", "content": None, "refusal": None}
        choices = [
            {"index": index, "logprobs": None} | choice | {"message": blank | choice["message"]}
            for index, choice in enumerate(whole["choices"])
        ]
        return whole | {
            "id": f"chatcmpl-{token_hex(15)}",
            "object": "chat.completion",
            "created": int(time.time()),
            "model": request.get("model", ""),
            "choices": choices,
            "usage": _NO_TOKENS,
        }

    def events(self, request: Json, reply: Json) -> Iterator[bytes]:
        chunk = reply | {"object": "chat.completion.chunk", "usage": None}
        for choice in reply["choices"]:
            message = filled(choice["message"])
            opening = {"role": message.pop("role")} | (
                {"content": ""} if "content" in message else {}
            )
            if calls := message.get("tool_calls"):
                message["tool_calls"] = [call | {"index": at} for at, call in enumerate(calls)]
            unended = {"index": choice["index"], "finish_reason": None}
            ending = {name: choice[name] for name in choice if name not in ("message", "logprobs")}
            steps: tuple[Json, ...] = (
                unended | {"delta": opening},
                unended | {"delta": message, "logprobs": choice["logprobs"]},
                ending | {"delta": {}},
            )
            for step in steps:
                yield sse.event(chunk | {"choices": [step]})
        options = request.get("stream_options")
        if isinstance(options, dict) and options.get("include_usage"):
            yield sse.event(chunk | {"choices": [], "usage": _NO_TOKENS})
        yield sse.DONE


def _text(text: str) -> Json:
    return {"choices": [{"message": {"content": text}, "finish_reason": "stop"}]}


def _reply(choice: Json) -> Reply:
    message = choice["message"]
    return Reply(
        str(message.get("content", "")),
        choice.get("finish_reason"),
        calls_tools="tool_calls" in message or "function_call" in message,
        refuses=bool(message.get("refusal")),
    )
