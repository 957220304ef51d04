"""The cache behind LangChain's two calls, `lookup` and `update`."""

import asyncio
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from hashlib import sha256
from typing import Any, Unpack

from langchain_core.caches import BaseCache
from langchain_core.outputs import Generation

from multicache.cache import Cache, Lookup
from multicache.errors import SettingError
from multicache.integrations.chat.bypass import SURVIVABLE, bypassed
from multicache.integrations.chat.calls import Calls, finish
from multicache.integrations.chat.content import Json
from multicache.integrations.chat.mapping import ChatKey, chat_key, is_slow_to_map
from multicache.integrations.chat.settings import Options, Settings
from multicache.integrations.langchain.generations import to_answer, to_generations
from multicache.integrations.langchain.requests import is_chat, read_fields, read_messages
from multicache.recent import Recent

TAG = "langchain"
# A model call that fails leaves its miss behind.
_MOST_OPEN_MISSES = 4096


class LangChainCache(BaseCache):
    """For `set_llm_cache`, or a model's `cache=`. It takes the settings of `wrap`."""

    def __init__(self, cache: Cache, **options: Unpack[Options]) -> None:
        if not isinstance(cache, Cache):
            raise SettingError(
                f"LangChainCache takes a multicache.Cache, not {type(cache).__name__}."
            )
        self._cache = cache
        self._settings = ContextVar("settings", default=Settings().changed(**options))  # noqa: B039
        # Storing through the lookup that missed keeps out an answer invalidated meanwhile.
        self._misses: Recent[bytes, tuple[Lookup, Json] | None] = Recent(_MOST_OPEN_MISSES)

    @contextmanager
    def with_cache(self, **options: Unpack[Options]) -> Iterator[None]:
        """Change these settings for the calls that this thread or task makes in the block."""
        token = self._settings.set(self._settings.get().changed(**options))
        try:
            yield
        finally:
            self._settings.reset(token)

    def lookup(self, prompt: str, llm_string: str) -> list[Generation] | None:
        return finish(self._lookup(self._calls(blocking=True), prompt, llm_string))

    async def alookup(self, prompt: str, llm_string: str) -> list[Generation] | None:
        return await self._lookup(self._calls(blocking=False), prompt, llm_string)

    def update(self, prompt: str, llm_string: str, return_val: Sequence[Generation]) -> None:
        finish(self._update(self._calls(blocking=True), prompt, llm_string, return_val))

    async def aupdate(self, prompt: str, llm_string: str, return_val: Sequence[Generation]) -> None:
        await self._update(self._calls(blocking=False), prompt, llm_string, return_val)

    def clear(self, **kwargs: Any) -> None:
        """Remove the answers that LangChain stored: in the current scope, if there is one."""
        if kwargs:
            raise SettingError("clear takes no filters. Use Cache.invalidate(scope=, tag=).")
        settings = self._settings.get()
        settings.check_scope()
        self._cache.invalidate(scope=settings.scope, tag=TAG)

    def _calls(self, *, blocking: bool) -> Calls:
        settings = self._settings.get()
        return Calls(self._cache, settings.changed(tags=[*settings.tags, TAG]), blocking=blocking)

    async def _lookup(self, calls: Calls, prompt: str, llm_string: str) -> list[Generation] | None:
        miss = None
        try:
            key, fields = await _read(calls, prompt, llm_string)
            lookup = await calls.lookup(key)
            if lookup.result.hit:
                return to_generations(lookup.result, chat=is_chat(prompt))
            miss = lookup, fields
        except SURVIVABLE as error:
            bypassed(error)
        self._misses.keep(_call_id(calls, prompt, llm_string), miss)
        return None

    async def _update(
        self, calls: Calls, prompt: str, llm_string: str, generations: Sequence[Generation]
    ) -> None:
        try:
            miss = self._misses.pop(_call_id(calls, prompt, llm_string))
        except KeyError:
            try:
                key, fields = await _read(calls, prompt, llm_string)
                miss = await calls.lookup(key, refresh=True), fields
            except SURVIVABLE as error:
                bypassed(error)
                return
        if miss:
            await calls.store(miss[0], to_answer(generations, miss[1]))


async def _read(calls: Calls, prompt: str, llm_string: str) -> tuple[ChatKey, Json]:
    def read() -> tuple[ChatKey, Json]:
        fields = read_fields(llm_string)
        origin = "langchain chat" if is_chat(prompt) else "langchain llm"
        return chat_key(read_messages(prompt), fields, origin, calls.settings), fields

    slow = "<class" in llm_string or is_slow_to_map((prompt + llm_string).encode(errors="replace"))
    return await calls.work(read, slow=slow)


def _call_id(calls: Calls, prompt: str, llm_string: str) -> bytes:
    """LangChain looks up and updates in one thread or task."""
    runner = threading.get_ident() if calls.blocking else id(asyncio.current_task())
    return sha256(ascii((runner, calls.settings, prompt, llm_string)).encode()).digest()
