"""One request to a chat endpoint, answered from the cache or by the model."""

import json
from collections.abc import Awaitable, Callable
from dataclasses import replace

import httpx2

from multicache.integrations.chat.answers import UNFINISHED, served
from multicache.integrations.chat.bypass import SURVIVABLE, Bypass, bypassed
from multicache.integrations.chat.calls import Calls
from multicache.integrations.chat.content import Json
from multicache.integrations.chat.mapping import (
    QUICKLY_READ_BYTES,
    ChatKey,
    chat_key,
    is_slow_to_map,
)
from multicache.integrations.wire import conversations
from multicache.integrations.wire.api import MALFORMED, Api
from multicache.integrations.wire.chat_completions import ChatCompletions
from multicache.integrations.wire.headers import Caller, Status, result_headers
from multicache.integrations.wire.responses import Responses
from multicache.integrations.wire.scratch import Scratch
from multicache.integrations.wire.sse import Listener
from multicache.integrations.wire.tap import tapped
from multicache.query import Answer, Result

APIS: tuple[Api, ...] = (ChatCompletions(), Responses())
MAX_CACHED_BYTES = 32 * 2**20
MAX_CACHED_BRACKETS = 250_000

Send = Callable[[bytes], Awaitable[httpx2.Response]]
"""Sends this body to the model, and returns its response, which may be unread."""


class Exchange:
    result: Result
    """Set by `respond`, and again when a stream's answer is stored."""

    def __init__(
        self, api: Api, content: bytes, send: Send, calls: Calls, caller: Caller, scratch: Scratch
    ) -> None:
        self._api = api
        self._content = content
        self._send = send
        self._calls = calls
        self._caller = caller
        self._scratch = scratch
        self._request: Json = {}
        self._response: httpx2.Response | None = None

    async def respond(
        self, cache_control: str, withheld: tuple[str, str] | None = None
    ) -> httpx2.Response:
        """`withheld` is the cause and reason for which this caller may get no cached answer."""
        directives = cache_control.lower()
        refresh = "no-cache" in directives or withheld is not None
        status: Status = "miss"
        try:
            slow = is_slow_to_map(self._content) or conversations.names_a_hit(self._content)
            key = await self._calls.work(self._read, slow=slow)
            self.result = await self._ask(key, refresh, private="no-store" in directives)
            if withheld:
                self.result = replace(self.result, cause=withheld[0], reason=withheld[1])
            if self._response is None:
                return await self._calls.work(self._replay, slow=self._is_slow_to_replay)
        except SURVIVABLE as error:
            status, self.result = "bypass", bypassed(error)
            self._response = self._response or await self._send(self._content)
        self._response.headers.update(result_headers(status, self.result))
        return self._response

    @property
    def _streams(self) -> bool:
        return self._request.get("stream") is True

    @property
    def _may_be_continued(self) -> bool:
        return isinstance(self._api, Responses) and self._request.get("store") is not False

    @property
    def _is_slow_to_replay(self) -> bool:
        value = self.result.value
        is_short_text = isinstance(value, str) and len(value) < QUICKLY_READ_BYTES
        return self._may_be_continued or not is_short_text

    def _read(self) -> ChatKey:
        if len(self._content) > MAX_CACHED_BYTES:
            raise Bypass("too_large", f"The request has more than {MAX_CACHED_BYTES:,} bytes.")
        # Parsed, each of these takes far more memory than its byte.
        if self._content.count(b"{") + self._content.count(b"[") > MAX_CACHED_BRACKETS:
            raise Bypass("too_large", f"The request has over {MAX_CACHED_BRACKETS:,} brackets.")
        if isinstance(self._api, Responses) and (
            whole := conversations.spelled_out(self._scratch, self._caller.key, self._content)
        ):
            self._content = whole
            raise Bypass("stateful", "The call continues an earlier response.")
        settings = self._calls.settings
        caller = self._caller.anonymous if settings.share_across_users else self._caller.identity
        try:
            self._request = {**json.loads(self._content)}
            if isinstance(self._request.get("stream"), bool | None):
                return chat_key(*self._api.split(self._request), caller + self._api.path, settings)
        except MALFORMED:
            pass
        raise Bypass("unreadable", "The request is not the JSON of a chat.")

    async def _ask(self, key: ChatKey, refresh: bool, private: bool) -> Result:
        """Ask the cache and, on a miss, the model."""
        if not (self._streams or refresh or private):
            return await self._calls.get_or_compute(key, self._compute)
        # A judge's approval would store the prompt, so a private call asks none.
        lookup = await self._calls.lookup(key._replace(exact=key.exact or private), refresh=refresh)
        if lookup.result.hit:
            return lookup.result
        if not (self._streams or private):
            return await self._calls.store(lookup, await self._compute())

        async def store(reply: Json) -> None:
            self.result = await self._calls.store(lookup, self._answer(reply))

        self._response = await self._send(self._content)
        if self._response.status_code == 200 and not private:
            self._response = tapped(self._response, Listener(self._api.assembly()), store)
        return lookup.result

    async def _compute(self) -> Answer:
        response = self._response = await self._send(self._content)
        if response.status_code != 200:
            return UNFINISHED
        body = response.read() if self._calls.blocking else await response.aread()
        return await self._calls.work(
            lambda: self._answer(body), slow=len(body) > QUICKLY_READ_BYTES
        )

    def _answer(self, reply: bytes | Json) -> Answer:
        try:
            parsed = json.loads(reply) if isinstance(reply, bytes) else reply
            return self._api.answer(self._request, parsed)
        except MALFORMED:
            return UNFINISHED

    def _replay(self) -> httpx2.Response:
        reply = self._api.reply(self._request, served(self.result))
        if self._may_be_continued:
            conversations.remember(self._scratch, self._caller.key, self._request, reply)
        if self._streams:
            kind, body = "text/event-stream", b"".join(self._api.events(self._request, reply))
        else:
            kind, body = "application/json", json.dumps(reply).encode()
        headers = {"content-type": kind, **result_headers("hit", self.result)}
        return httpx2.Response(200, headers=headers, content=body)
