"""Passing a request to the upstream, and its response back."""

from collections.abc import AsyncIterator
from urllib.parse import unquote_to_bytes

import anyio
import httpx2
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response, StreamingResponse
from starlette.types import Send

from multicache.errors import SettingError
from multicache.integrations.chat.bypass import logger
from multicache.integrations.wire.headers import PREFIX
from multicache.integrations.wire.tap import decoded_headers

Headers = list[tuple[bytes, bytes]]

_ONE_HOP = frozenset(
    {b"connection", b"keep-alive", b"te", b"trailer", b"transfer-encoding", b"upgrade"}
    | {b"proxy-authenticate", b"proxy-authorization", b"proxy-connection"}
    | {b"host", b"expect", b"accept-encoding", b"date", b"server"}
)
# The OpenAI SDK's own patience.
_TIMEOUT = httpx2.Timeout(600, connect=10)


def base_url(upstream: str) -> str:
    """The URL that stands for the proxy's /v1."""
    try:
        url = httpx2.URL(upstream)
    except httpx2.InvalidURL as error:
        raise SettingError(f"The upstream is not a URL: {error}.") from None
    if url.scheme not in ("http", "https") or not url.host:
        raise SettingError("The upstream must be a URL such as https://api.openai.com/v1.")
    # With credentials of the proxy's own, the upstream would vouch for every caller.
    if url.userinfo or url.query or url.fragment:
        raise SettingError("The upstream's URL must hold no credentials, query or fragment.")
    return str(url.copy_with(path=url.path.rstrip("/") or "/v1"))


class Upstream:
    def __init__(self, url: str) -> None:
        self.url = base_url(url)
        # It neither retries nor follows redirects: that is for the caller's client.
        limits = httpx2.Limits(max_connections=None, max_keepalive_connections=100)
        self.client = httpx2.AsyncClient(timeout=_TIMEOUT, limits=limits)

    async def send(self, request: Request, body: bytes | AsyncIterator[bytes]) -> httpx2.Response:
        """The upstream's response, unread."""
        headers = forwarded_headers(request)
        if isinstance(body, bytes):
            headers = [header for header in headers if header[0] != b"content-length"]
        # Not `build_request`, which would add the cookies that other callers were given.
        outgoing = httpx2.Request(
            request.method,
            self._address(request),
            headers=[*headers, (b"accept-encoding", b"identity")],
            content=body,
            extensions={"timeout": _TIMEOUT.as_dict()},
        )
        return await self.client.send(outgoing, stream=True)

    def _address(self, request: Request) -> str:
        path, query = request.scope["raw_path"], request.scope["query_string"]
        segments = unquote_to_bytes(path).replace(b"\\", b"/").split(b"/")
        if not path.startswith(b"/v1/") or b".." in segments or not (path + query).isascii():
            raise HTTPException(400, "The path must be ASCII and stay under /v1.")
        rest: bytes = path.removeprefix(b"/v1") + (b"?" + query if query else b"")
        return self.url + rest.decode()


def forwarded_headers(request: Request) -> Headers:
    ours = PREFIX.encode()
    return [header for header in _end_to_end(request.headers.raw) if not header[0].startswith(ours)]


def relayed(response: httpx2.Response) -> Response:
    """The response for the caller: at once if it has been read, else as its bytes come."""
    relay = Response(response.content) if response.is_closed else _Relay(response)
    relay.status_code = response.status_code
    relay.raw_headers += _end_to_end(decoded_headers(response))
    return relay


def _end_to_end(headers: Headers) -> Headers:
    listed = b",".join(value for name, value in headers if name == b"connection")
    dropped = _ONE_HOP.union(listed.lower().replace(b" ", b"").split(b","))
    return [header for header in headers if header[0] not in dropped]


class _Relay(StreamingResponse):
    def __init__(self, response: httpx2.Response) -> None:
        super().__init__(response.aiter_bytes())
        self._response = response

    async def stream_response(self, send: Send) -> None:
        try:
            await super().stream_response(send)
        except httpx2.RequestError as error:
            # An unfinished response makes the server drop the connection, as the upstream did.
            logger.warning("The upstream broke off a response: %s", type(error).__name__)
        finally:
            with anyio.CancelScope(shield=True):
                await self._response.aclose()
