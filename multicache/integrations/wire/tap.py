"""A streamed miss: its bytes go on as they come, and its reply is handed over once it is whole."""

from collections.abc import AsyncIterator, Awaitable, Callable, Iterator

import httpx2

from multicache.integrations.chat.calls import finish
from multicache.integrations.chat.content import Json
from multicache.integrations.wire.sse import Listener

Keep = Callable[[Json], Awaitable[None]]

_FRAMING = (b"content-encoding", b"content-length", b"transfer-encoding")


def decoded_headers(response: httpx2.Response) -> list[tuple[bytes, bytes]]:
    """The headers, in lower case, that still hold for the body that `iter_bytes` yields."""
    headers = ((name.lower(), value) for name, value in response.headers.raw)
    return [header for header in headers if header[0] not in _FRAMING]


def tapped(response: httpx2.Response, listener: Listener, keep: Keep) -> httpx2.Response:
    return httpx2.Response(
        response.status_code,
        headers=decoded_headers(response),
        stream=_Tap(response, listener, keep),
        extensions=response.extensions,
    )


class _Tap(httpx2.SyncByteStream, httpx2.AsyncByteStream):
    """Keeps the reply before it yields the last event, because clients hang up on that."""

    def __init__(self, response: httpx2.Response, listener: Listener, keep: Keep) -> None:
        self._response = response
        self._listener = listener
        self._keep = keep

    def __iter__(self) -> Iterator[bytes]:
        for chunk in self._response.iter_bytes():
            finish(self._hand_over(self._listener.hear(chunk)))
            yield chunk
        finish(self._hand_over(self._listener.close()))

    async def __aiter__(self) -> AsyncIterator[bytes]:
        async for chunk in self._response.aiter_bytes():
            await self._hand_over(self._listener.hear(chunk))
            yield chunk
        await self._hand_over(self._listener.close())

    def close(self) -> None:
        self._response.close()

    async def aclose(self) -> None:
        await self._response.aclose()

    async def _hand_over(self, reply: Json | None) -> None:
        if reply:
            await self._keep(reply)
