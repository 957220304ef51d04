"""The proxy's routes."""

import asyncio
import json
import time
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from functools import partial
from pathlib import Path
from typing import Unpack

import httpx2
from prometheus_client import CONTENT_TYPE_LATEST
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from multicache.cache import Cache
from multicache.errors import InputError, MulticacheError, SettingError
from multicache.integrations.chat.calls import Calls
from multicache.integrations.chat.settings import Options, Settings
from multicache.integrations.proxy.admin import Admin
from multicache.integrations.proxy.keys import KeyLedger
from multicache.integrations.proxy.metrics import Metrics
from multicache.integrations.proxy.requests import (
    MAX_BODY_BYTES,
    call_settings,
    limited_body,
    whole_body,
)
from multicache.integrations.proxy.upstream import Upstream, forwarded_headers, relayed
from multicache.integrations.wire.api import Api
from multicache.integrations.wire.exchange import APIS, Exchange
from multicache.integrations.wire.headers import PREFIX, Caller
from multicache.integrations.wire.scratch import Scratch

_METHODS = ["GET", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"]
_PUBLISH_SECONDS = 10
_UNVOUCHED = "unverified_key", "The upstream has not accepted this key in the last five minutes."


def create_app(
    cache: Cache,
    upstream: str,
    folder: Path,
    *,
    admin_token: str | None = None,
    max_body: int = MAX_BODY_BYTES,
    clock: Callable[[], float] = time.time,
    **options: Unpack[Options],
) -> Starlette:
    """The proxy, which closes `cache` when it stops. Its workers share the private `folder`."""
    settings = Settings().changed(**options)
    proxy = _Proxy(cache, Upstream(upstream), settings, folder, max_body, clock)
    routes = [
        *(Route(f"/v1{api.path}", partial(proxy.chat, api), methods=["POST"]) for api in APIS),
        Route("/v1/{path:path}", proxy.other, methods=_METHODS),
        Route("/health", _health),
        Route("/metrics", proxy.scrape),
    ]
    if admin_token:
        routes += Admin(cache, admin_token, settings.scope, max_body).routes()
    faults = (HTTPException, MulticacheError, httpx2.RequestError, ClientDisconnect)
    return Starlette(
        routes=routes, lifespan=proxy.lifespan, exception_handlers=dict.fromkeys(faults, _error)
    )


class _Proxy:
    def __init__(
        self,
        cache: Cache,
        upstream: Upstream,
        settings: Settings,
        folder: Path,
        max_body: int,
        clock: Callable[[], float],
    ) -> None:
        self._cache = cache
        self._upstream = upstream
        self._settings = settings
        self._max_body = max_body
        self._keys = KeyLedger(folder / "keys.sqlite", clock)
        self._conversations = Scratch(folder / "conversations.sqlite")
        self._metrics = Metrics(cache)

    async def chat(self, api: Api, request: Request) -> Response:
        started = time.perf_counter()
        calls = Calls(self._cache, call_settings(request, self._settings), blocking=False)
        content = await whole_body(request, self._max_body)
        caller = self._caller(request)

        async def send(content: bytes) -> httpx2.Response:
            sent = self._keys.clock()
            response = await self._send(request, content, caller)
            # Only a chat vouches for a key: many servers list their models to anyone.
            if response.is_success:
                await self._keys.accept(caller, sent)
            return response

        exchange = Exchange(api, content, send, calls, caller, self._conversations)
        response = await exchange.respond(
            ",".join(request.headers.getlist("cache-control")),
            withheld=None if self._keys.trusts(caller) else _UNVOUCHED,
        )
        status = response.headers[f"{PREFIX}status"]
        self._metrics.count(status, exchange.result.cause, time.perf_counter() - started)
        return relayed(response)

    async def other(self, request: Request) -> Response:
        has_body = "content-length" in request.headers or "transfer-encoding" in request.headers
        body = limited_body(request, self._max_body) if has_body else b""
        return relayed(await self._send(request, body, self._caller(request)))

    async def scrape(self, request: Request) -> Response:
        return Response(await asyncio.to_thread(self._metrics.page), media_type=CONTENT_TYPE_LATEST)

    @asynccontextmanager
    async def lifespan(self, app: Starlette) -> AsyncIterator[None]:
        publisher = asyncio.create_task(self._publish())
        async with self._upstream.client:
            yield
        publisher.cancel()
        await asyncio.to_thread(self._cache.close)

    async def _publish(self) -> None:
        while True:
            await asyncio.sleep(_PUBLISH_SECONDS)
            await asyncio.to_thread(self._metrics.publish)

    def _caller(self, request: Request) -> Caller:
        query = request.scope["query_string"].decode("latin-1")
        return Caller(forwarded_headers(request), self._upstream.url + query)

    async def _send(
        self, request: Request, body: bytes | AsyncIterator[bytes], caller: Caller
    ) -> httpx2.Response:
        response = await self._upstream.send(request, body)
        self._metrics.upstream.labels(response.status_code).inc()
        if response.status_code in (401, 403):
            await self._keys.refuse(caller)
        return response


async def _health(request: Request) -> Response:
    return JSONResponse({"status": "ok"})


async def _error(request: Request, error: Exception) -> Response:
    """The proxy's own errors, in the form that OpenAI's clients read."""
    status, message, headers = 503, str(error), None
    if isinstance(error, HTTPException):
        status, message, headers = error.status_code, error.detail, error.headers
    elif isinstance(error, InputError | SettingError | ClientDisconnect):
        status = 400
    elif isinstance(error, httpx2.RequestError):
        # Its text is left out, because it may quote a header or a URL that holds a key.
        status = 504 if isinstance(error, httpx2.TimeoutException) else 502
        message = f"The upstream did not answer: {type(error).__name__}."
    body = {"error": {"message": message, "type": "multicache_error", "param": None, "code": None}}
    return Response(json.dumps(body), status, headers, "application/json")
