"""A chat request, read back from the two strings that LangChain gives a cache."""

import ast
import json
import re
from collections.abc import Iterator
from typing import Any

from pydantic import BaseModel

from multicache.integrations.chat.bypass import Bypass
from multicache.integrations.chat.content import Json

_ROLES = {"human": "user", "ai": "assistant"}
_RECEIPT = ("id", "type", "response_metadata", "usage_metadata")
_SETTING_NAME = re.compile(r"""\('(\w+)', (?!None|False|\[\]|1\))""")
_CLASS = re.compile(r"(?<=', )<class '([^']+)'>")


def is_chat(prompt: str) -> bool:
    """A chat model's prompt is JSON of its messages; a plain LLM's is the text itself."""
    return prompt.startswith('[{"lc":')


def read_messages(prompt: str) -> list[Json]:
    if is_chat(prompt):
        try:
            return [_message(message["kwargs"]) for message in json.loads(prompt)]
        except ValueError, LookupError, TypeError, RecursionError:
            raise Bypass("unreadable", "A message could not be serialised.") from None
    return [{"role": "user", "content": prompt}]


def read_fields(llm_string: str) -> Json:
    """The model's settings and the call's, as the fields of one request."""
    try:
        layers = _layers(llm_string)
    except ValueError, LookupError, TypeError, SyntaxError, RecursionError:
        # Their values cannot be read, so each setting that is named counts as switched on.
        layers = [dict.fromkeys(_SETTING_NAME.findall(llm_string), "set"), {"llm": llm_string}]
    fields: Json = {"schemas": [_schema(name) for name in _CLASS.findall(llm_string)]}
    for layer in layers:
        for name, value in layer.items():
            if name in fields:
                fields.setdefault("overridden", []).append([name, fields[name]])
            fields[name] = value
    if fields.get("use_previous_response_id"):
        raise Bypass("stateful", "The model continues responses that its server keeps.")
    return fields


def _message(fields: Json) -> Json:
    kind = fields["type"].lower().removesuffix("messagechunk")
    rest = {name: value for name, value in fields.items() if name not in _RECEIPT}
    extras: Json = rest.pop("additional_kwargs", {})
    return extras | {"role": _ROLES.get(kind, kind)} | rest


def _layers(llm_string: str) -> list[Json]:
    """It is the repr of a list of pairs, which may follow the model as JSON and "---"."""
    layers: list[Json] = []
    if llm_string.startswith("{"):
        model, end = json.JSONDecoder().raw_decode(llm_string)
        layers += [{"class": model["id"]}, model["kwargs"]]
        llm_string = llm_string[end:].removeprefix("---")
    layers.append(dict(ast.literal_eval(_CLASS.sub(r"'\1'", llm_string))))
    json.dumps(layers)  # A literal may be a set or bytes, which no context can hold.
    return [flat for layer in layers for flat in _flattened(layer)]


def _flattened(layer: Json) -> Iterator[Json]:
    nests = [name for name in ("model_kwargs", "extra_body") if isinstance(layer.get(name), dict)]
    yield {name: value for name, value in layer.items() if name not in nests}
    yield from (layer[name] for name in nests)


def _schema(name: str) -> str:
    """LangChain gives only the name of an output class, whose fields may since have changed."""
    schemas = {
        json.dumps(model.model_json_schema())
        for model in _subclasses(BaseModel)
        if name.endswith(model.__name__) and f"{model.__module__}.{model.__qualname__}" == name
    }
    if len(schemas) != 1:
        raise Bypass("unreadable", f"The name {name!r} does not identify one schema.")
    return schemas.pop()


def _subclasses(parent: type[Any]) -> Iterator[type[Any]]:
    for child in parent.__subclasses__():
        yield child
        yield from _subclasses(child)
