"""Curating, invalidating and looking at entries over HTTP, behind a token of their own."""

import asyncio
import base64
import dataclasses
import json
from collections.abc import Callable
from hmac import compare_digest
from itertools import islice
from typing import Any

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from multicache.cache import Cache
from multicache.errors import InputError
from multicache.integrations.chat.content import Json
from multicache.integrations.faq_contexts import faq_context
from multicache.integrations.proxy.requests import confined, whole_body
from multicache.query import Scope

_LONGEST_PAGE = 1000
_TYPES: dict[str, Any] = {
    "entries": list,
    "tags": list,
    "system_prompts": list | str,
    "scope": str | dict,
    "tag": str,
    "id": str,
    "replace": bool,
    "curated": bool,
    "limit": str,
    "offset": str,
}


class Admin:
    def __init__(self, cache: Cache, token: str, scope: Scope, max_body: int) -> None:
        self._cache = cache
        self._authorization = f"Bearer {token}".encode()
        self._scope = scope
        self._max_body = max_body

    def routes(self) -> list[Route]:
        return [
            self._route(
                "POST", self.curate, "entries", "scope", "tags", "system_prompts", "replace"
            ),
            self._route("POST", self.invalidate, "scope", "tag", "curated"),
            self._route("POST", self.reject, "id", "scope"),
            self._route("GET", self.entries, "limit", "offset"),
            self._route("GET", self.stats),
        ]

    def curate(self, asked: Json) -> Json:
        try:
            pairs = [(entry["question"], entry["answer"]) for entry in asked.pop("entries")]
        except LookupError, TypeError:
            raise InputError('"entries" must list objects with "question" and "answer".') from None
        prompts = asked.pop("system_prompts", [])
        if not all(isinstance(prompt, str) for prompt in prompts):
            raise InputError('"system_prompts" must be a list of prompts, or "any".')
        context = faq_context(prompts)
        return {"curated": self._cache.curate(pairs, context=context, **self._confined(asked))}

    def invalidate(self, asked: Json) -> Json:
        if asked.keys().isdisjoint(("scope", "tag")):
            raise InputError('Say what to remove, with "scope" or "tag".')
        return {"invalidated": self._cache.invalidate(**self._confined(asked))}

    def reject(self, asked: Json) -> Json:
        if "id" not in asked:
            raise InputError('"id" must be the x-multicache-id of a response.')
        return {"rejected": self._cache.reject(**self._confined(asked))}

    def entries(self, asked: Json) -> Json:
        offset, limit = asked.get("offset", "0"), asked.get("limit", "100")
        if not all(text.isdecimal() and len(text) < 10 for text in (offset, limit)):
            raise InputError('"offset" and "limit" must be whole numbers.')
        ours = (entry for entry in self._cache.entries() if self._scope in (None, entry.scope))
        page = islice(ours, int(offset), int(offset) + min(int(limit), _LONGEST_PAGE))
        names = ("query", "value", "scope", "tags", "curated", "expires", "hits")
        return {"entries": [{name: getattr(entry, name) for name in names} for entry in page]}

    def stats(self, asked: Json) -> Json:
        return dataclasses.asdict(self._cache.stats())

    def _confined(self, asked: Json) -> Json:
        return asked | {"scope": confined(asked.get("scope", self._scope), self._scope)}

    def _route(self, method: str, action: Callable[[Json], Json], *names: str) -> Route:
        def run(sent: Json | bytes) -> str:
            return json.dumps(action(_checked(sent, names)), default=_shown)

        async def endpoint(request: Request) -> Response:
            offered = request.headers.get("authorization", "").encode("latin-1")
            if not compare_digest(offered, self._authorization):
                raise HTTPException(
                    401, "This needs the admin token.", {"www-authenticate": "Bearer"}
                )
            is_post = request.method == "POST"
            sent = (
                await whole_body(request, self._max_body) if is_post else {**request.query_params}
            )
            return Response(await asyncio.to_thread(run, sent), media_type="application/json")

        return Route(f"/admin/{action.__name__}", endpoint, methods=[method])


def _checked(sent: Json | bytes, names: tuple[str, ...]) -> Json:
    """A misspelt filter must not widen an invalidation, so unknown names are refused."""
    try:
        asked = {**json.loads(sent)} if isinstance(sent, bytes) else sent
    except ValueError, TypeError, RecursionError:
        raise InputError("The body must be a JSON object.") from None
    for name, value in asked.items():
        if name not in names:
            raise InputError(f"{name!r} is unknown here. There are: {', '.join(names) or 'none'}.")
        if not isinstance(value, _TYPES[name]):
            raise InputError(f"{name!r} cannot be {json.dumps(value)[:40]}.")
    return asked


def _shown(value: object) -> object:
    if isinstance(value, bytes):
        return {"base64": base64.b64encode(value).decode()}
    return {"text": getattr(value, "text", None), "image": True}
