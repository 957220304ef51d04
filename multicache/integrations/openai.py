"""The cache inside an `OpenAI` or `AsyncOpenAI` client.

It sits between the SDK and its HTTP client, so `create`, `parse`, `stream`, raw responses and
retries all work as they do without it, and return the SDK's own types. That takes two of the SDK's
private methods: a transport cannot be added to an existing client, nor reach the parsed reply.
"""

import functools
from collections.abc import Awaitable, Callable
from secrets import token_bytes
from typing import Any, Self, Unpack, cast, overload
from weakref import WeakKeyDictionary

from multicache.cache import Cache
from multicache.errors import InputError, SettingError, needs_extra
from multicache.integrations.chat.settings import Options, Settings
from multicache.query import Result

with needs_extra("openai", "The OpenAI wrapper"):
    import httpx2
    from openai import AsyncOpenAI, BaseModel, OpenAI

from multicache.integrations.chat.calls import Calls, finish
from multicache.integrations.wire.exchange import APIS, Exchange
from multicache.integrations.wire.headers import Caller
from multicache.integrations.wire.scratch import Scratch

__all__ = ["CachedAsyncOpenAI", "CachedOpenAI", "result_of", "wrap"]

_EXCHANGE, _RESULT = "_multicache_exchange", "_multicache_result"
# Shared, because an app may wrap its client anew for each request.
_conversations = Scratch()
_signers: WeakKeyDictionary[object, bytes] = WeakKeyDictionary()


class _Cached:
    _cache: Cache
    _settings: Settings
    _client: Any
    workload_identity: Any

    def with_cache(self, **options: Unpack[Options]) -> Self:
        """A client with these cache settings changed. It shares this one's connections."""
        client = self.copy()
        client._settings = self._settings.changed(**options)
        return client

    def copy(self, **options: Any) -> Self:
        client: Self = super().copy(**options)  # type: ignore[misc]
        client._cache, client._settings = self._cache, self._settings
        return client

    with_options = copy

    @property
    def user_agent(self) -> str:
        """The SDK names itself after its class."""
        return str(super().user_agent).removeprefix("Cached")  # type: ignore[misc]

    async def _respond(
        self,
        request: httpx2.Request,
        send: Callable[[httpx2.Request], Awaitable[httpx2.Response]],
        *,
        blocking: bool,
    ) -> httpx2.Response:
        path = request.url.path
        api = next((api for api in APIS if path.endswith(api.path)), None)
        if api is None or request.method != "POST":
            return await send(request)
        headers = request.headers.raw + self._later_credentials()
        exchange = Exchange(
            api,
            request.read(),
            lambda content: send(_with_content(request, content)),
            Calls(self._cache, self._settings, blocking=blocking),
            Caller(headers, str(request.url).replace(api.path, "")),
            _conversations,
        )
        response = await exchange.respond(request.headers.get("cache-control", ""))
        response.request = request
        setattr(response, _EXCHANGE, exchange)
        return response

    def _later_credentials(self) -> list[tuple[bytes, bytes]]:
        """Stand-ins for the credentials that a request gets only after it has passed the cache."""
        names = []
        if identity := self.workload_identity:
            account = identity["identity_provider_id"], identity["service_account_id"]
            names.append(ascii(account).encode())
        if self._client.auth:
            # Nothing says whom it signs for, so its answers stay with this one HTTP client.
            names.append(_signers.setdefault(self._client, token_bytes()))
        return [(b"authorization", name) for name in names]


class CachedOpenAI(_Cached, OpenAI):
    def _send_request(self, request: httpx2.Request, **options: Any) -> httpx2.Response:
        async def send(request: httpx2.Request) -> httpx2.Response:
            return super(CachedOpenAI, self)._send_request(request, **options)

        return finish(self._respond(request, send, blocking=True))

    def _process_response(self, **parts: Any) -> Any:
        return _marked(super()._process_response(**parts), parts["response"])


class CachedAsyncOpenAI(_Cached, AsyncOpenAI):
    async def _send_request(self, request: httpx2.Request, **options: Any) -> httpx2.Response:
        send = functools.partial(super()._send_request, **options)
        return await self._respond(request, send, blocking=False)

    async def _process_response(self, **parts: Any) -> Any:
        return _marked(await super()._process_response(**parts), parts["response"])


@overload
def wrap(client: OpenAI, cache: Cache, **options: Unpack[Options]) -> CachedOpenAI: ...
@overload
def wrap(client: AsyncOpenAI, cache: Cache, **options: Unpack[Options]) -> CachedAsyncOpenAI: ...
def wrap(client: OpenAI | AsyncOpenAI, cache: Cache, **options: Unpack[Options]) -> _Cached:
    """A copy of `client` whose Chat Completions and Responses calls go through `cache`."""
    if not isinstance(client, OpenAI | AsyncOpenAI):
        raise SettingError(f"wrap takes an OpenAI or AsyncOpenAI, not {type(client).__name__}.")
    if not isinstance(cache, Cache):
        raise SettingError(f"wrap takes a multicache.Cache, not {type(cache).__name__}.")
    wrapped: _Cached = object.__new__(_cached_class(cast(type, type(client))))
    # From a fresh copy, which has made no `chat` or `responses` bound to itself yet.
    vars(wrapped).update(vars(client.copy()))
    # Wrapping again must not drop the scope, or the need for one.
    settings = client._settings if isinstance(client, _Cached) else Settings()
    wrapped._cache, wrapped._settings = cache, settings.changed(**options)
    return wrapped


def result_of(reply: object) -> Result:
    """What the cache did for a completion, a response, a stream or a raw response."""
    if isinstance(result := getattr(reply, _RESULT, None), Result):
        return result
    for name in ("response", "_response", "http_response"):
        if exchange := getattr(getattr(reply, name, None), _EXCHANGE, None):
            return cast(Exchange, exchange).result
    raise InputError(
        f"This {type(reply).__name__} is not the reply of a wrapped client's chat call. "
        "Of a raw response, pass the response itself."
    )


@functools.cache
def _cached_class(base: type[Any]) -> type[Any]:
    """The cached twin of a client class, such as `AzureOpenAI`."""
    cached = CachedOpenAI if issubclass(base, OpenAI) else CachedAsyncOpenAI
    if issubclass(base, cached):
        return base
    return (
        cached if issubclass(cached, base) else type(f"Cached{base.__name__}", (cached, base), {})
    )


def _with_content(request: httpx2.Request, content: bytes) -> httpx2.Request:
    if content is request.content:
        return request
    headers = [header for header in request.headers.multi_items() if header[0] != "content-length"]
    return type(request)(
        request.method, request.url, headers=headers, content=content, extensions=request.extensions
    )


def _marked(reply: Any, response: httpx2.Response) -> Any:
    if isinstance(reply, BaseModel) and hasattr(response, _EXCHANGE):
        # Only the result, so that the reply can still be copied and pickled.
        setattr(reply, _RESULT, getattr(response, _EXCHANGE).result)
    return reply
