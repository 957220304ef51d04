"""Answers as the store keeps them: one byte for the kind, then the data. Never pickle."""

import json
from hashlib import blake2b
from typing import Any

from multicache.errors import InputError, TooLargeError

MAX_VALUE_BYTES = 16 * 2**20

# The kind is in upper case if only an identical query may be given the value.
_TEXT, _BYTES, _JSON = b"s", b"b", b"j"


def pack_value(value: Any, exact: bool = False) -> bytes:
    if isinstance(value, str):
        packed = _TEXT + value.encode(errors="surrogatepass")
    elif isinstance(value, bytes):
        packed = _BYTES + value
    else:
        packed = _JSON + _faithful_json(value).encode(errors="surrogatepass")
    if len(packed) - 1 > MAX_VALUE_BYTES:
        raise TooLargeError(
            f"The value takes {len(packed) - 1:,} bytes; the limit is {MAX_VALUE_BYTES:,}."
        )
    return packed[:1].upper() + packed[1:] if exact else packed


def is_exact(packed: bytes) -> bool:
    return packed[:1].isupper()


def unpack_value(packed: bytes) -> Any:
    kind, data = packed[:1].lower(), packed[1:]
    if kind == _BYTES:
        return data
    text = data.decode(errors="surrogatepass")
    return text if kind == _TEXT else json.loads(text)


def kin_of(packed: bytes) -> int:
    """A number that equal values share, small enough for Redis's floating-point scripts."""
    return int.from_bytes(blake2b(packed, digest_size=6).digest())


def _faithful_json(value: Any) -> str:
    try:
        text = json.dumps(value, ensure_ascii=False, allow_nan=False, separators=(",", ":"))
        faithful = json.loads(text) == value
    except (TypeError, ValueError, RecursionError) as error:
        raise InputError(
            f"The value cannot be stored; it must be JSON data or bytes: {error}."
        ) from None
    if not faithful:
        raise InputError(
            "The value cannot be stored; it would come back changed from JSON. "
            "Use lists in place of tuples, and strings as keys."
        )
    return text
