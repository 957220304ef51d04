"""Messages in one form, whichever API or provider they were written for."""

from typing import Any

from multicache.integrations.chat.bypass import Bypass

type Json = dict[str, Any]

_TEXT_TYPES = ("text", "input_text", "output_text")
_ATTACHMENT_TYPES = ("image", "video", "file", "document", "media", "screenshot")
_REFERENCES = ("url", "uri", "path", "file_id")
_EMPTY: tuple[Any, ...] = (None, [], {})


def filled(fields: Json) -> Json:
    """Without the nulls and empty lists with which SDKs and servers pad their objects."""
    return {name: value for name, value in fields.items() if value not in _EMPTY}


def normal_message(message: Any) -> Json:
    """A copy whose `content` is a list of parts, each plain text as a bare str."""
    if not isinstance(message, dict):
        raise Bypass("unreadable", "A message is not a JSON object.")
    normal = filled(message)
    if normal.get("type") == "item_reference" or normal.keys() == {"id"}:
        raise Bypass("stateful", "The input refers to an item that the model's server keeps.")
    if "audio" in normal:
        raise Bypass("audio", "Audio is not cached.")
    if "role" in normal and normal.get("type") in ("message", None):
        for receipt in ("type", "id", "status"):
            normal.pop(receipt, None)
    normal["content"] = _parts(normal.get("content", []))
    if isinstance(normal.get("output"), list | dict):
        normal["output"] = _parts(normal["output"])
    return normal


def picture_source(part: Any) -> tuple[str, Json] | None:
    """The base64 of an inline picture and the part's other settings, such as `detail`."""
    if not isinstance(part, dict) or "image" not in str(part.get("type")):
        return None
    rest = dict(part)
    for nest in ("image_url", "source"):
        if isinstance(rest.get(nest), dict):
            rest |= rest.pop(nest)
    rest.pop("mime_type", None)
    rest.pop("media_type", None)
    for name in ("url", "image_url", "base64", "data"):
        if isinstance(source := rest.pop(name, None), str):
            return source.rpartition(";base64,")[2], rest
    return None


def _parts(content: Any) -> list[Any]:
    return [_part(part) for part in (content if isinstance(content, list) else [content])]


def _part(part: Any) -> Any:
    if not isinstance(part, dict):
        return part
    part = filled(part)
    # Some servers let a part go without a type, and know it by its field.
    kind = str(part.get("type", list(part)))
    if kind in _TEXT_TYPES and isinstance(part.get("text"), str):
        # A provider's prompt-cache marker and an answer's id change no answer.
        if part.keys() <= {"type", "text", "cache_control", "id", "index"}:
            return part["text"]
    elif "audio" in kind:
        raise Bypass("audio", "Audio is not cached.")
    elif any(name in kind for name in _ATTACHMENT_TYPES) and _is_remote(kind, part):
        raise Bypass(
            "remote", "An attachment is given by URL, path or id, and its content may change."
        )
    elif isinstance(part.get("content"), list):
        part["content"] = _parts(part["content"])
    return part


def _is_remote(name: str, value: Any) -> bool:
    if isinstance(value, dict):
        return any(_is_remote(*field) for field in value.items())
    if isinstance(value, list):
        return any(_is_remote(name, item) for item in value)
    if not isinstance(value, str) or value.startswith("data:"):
        return False
    # A field such as "image" holds base64 or else an address, and base64 has no dot or colon.
    return name.endswith(_REFERENCES) or (
        name in _ATTACHMENT_TYPES and ("." in value or ":" in value)
    )
