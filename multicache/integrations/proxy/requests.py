"""Reading a request to the proxy: its body, within the limit, and its cache settings."""

from collections.abc import AsyncIterator
from typing import Any
from urllib.parse import unquote_to_bytes

from starlette.exceptions import HTTPException
from starlette.requests import Request

from multicache.errors import InputError
from multicache.integrations.chat.settings import Settings
from multicache.integrations.wire.headers import PREFIX
from multicache.query import Scope
from multicache.tables.scopes import parse_scope, split_tags

MAX_BODY_BYTES = 64 * 2**20


def limited_body(request: Request, limit: int) -> AsyncIterator[bytes]:
    too_large = HTTPException(413, f"The request's body is past the limit of {limit:,} bytes.")
    if int(request.headers.get("content-length", 0)) > limit:
        raise too_large

    async def chunks() -> AsyncIterator[bytes]:
        size = 0
        async for chunk in request.stream():
            size += len(chunk)
            if size > limit:
                raise too_large
            yield chunk

    return chunks()


async def whole_body(request: Request, limit: int) -> bytes:
    return b"".join([chunk async for chunk in limited_body(request, limit)])


def call_settings(request: Request, defaults: Settings) -> Settings:
    """The operator's settings, changed by the request's `x-multicache-*` headers."""
    options: dict[str, Any] = {}
    for raw_name, value in request.headers.raw:
        if (header := raw_name.decode("latin-1")).startswith(PREFIX):
            name = header.removeprefix(PREFIX)
            if name not in _READERS:
                raise InputError(
                    f"The header {header} is unknown. There are: {', '.join(_READERS)}."
                )
            if name in options:
                raise InputError(f"The header {header} is given twice.")
            try:
                options[name] = _READERS[name](unquote_to_bytes(value).decode())
            except ValueError as error:
                raise InputError(f"The header {header} cannot be read: {error}") from None
    confined(options.get("scope", defaults.scope), defaults.scope)
    return defaults.changed(**options) if options else defaults


def confined(named: Scope, only: Scope) -> Scope:
    """The scope that a request names, unless the proxy serves `only` another."""
    if only not in (None, named):
        raise InputError("This proxy serves one scope, and the request names another.")
    return named


_READERS: dict[str, Any] = {
    "scope": parse_scope,
    "question": str,
    "tags": split_tags,
    "ttl": float,
}
