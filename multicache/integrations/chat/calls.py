"""The cache's calls as coroutines, so that sync and async front ends share one implementation."""

import asyncio
from collections.abc import Callable, Coroutine
from typing import Any

from multicache.cache import Cache, Lookup
from multicache.errors import MulticacheError
from multicache.integrations.chat.bypass import logger
from multicache.integrations.chat.mapping import ChatKey
from multicache.integrations.chat.settings import Settings
from multicache.query import Answer, Result


def finish[T](work: Coroutine[Any, Any, T]) -> T:
    """Run a coroutine that awaits only blocking calls, and so is never suspended."""
    try:
        work.send(None)
    except StopIteration as end:
        value: T = end.value
        return value
    raise AssertionError("a blocking call was suspended")


class Calls:
    def __init__(self, cache: Cache, settings: Settings, *, blocking: bool) -> None:
        settings.check_scope()
        self.blocking = blocking
        self.settings = settings
        self._cache = cache

    async def work[T](self, job: Callable[[], T], *, slow: bool) -> T:
        """Run `job`, off the event loop if it is slow."""
        return await asyncio.to_thread(job) if slow and not self.blocking else job()

    async def lookup(self, key: ChatKey, *, refresh: bool = False) -> Lookup:
        if self.blocking:
            return self._cache.lookup(key.query, refresh=refresh, **self._asked(key))
        return await self._cache.alookup(key.query, refresh=refresh, **self._asked(key))

    async def get_or_compute(
        self, key: ChatKey, compute: Callable[[], Coroutine[Any, Any, Answer]]
    ) -> Result:
        asked = self._asked(key) | self._storing()
        if self.blocking:
            return self._cache.get_or_compute(key.query, lambda _: finish(compute()), **asked)
        return await self._cache.aget_or_compute(key.query, lambda _: compute(), **asked)

    async def store(self, lookup: Lookup, answer: Answer) -> Result:
        """The model has answered, so no fault of the cache may fail the call."""
        if not answer.store:
            return lookup.result
        storing = self._storing()
        try:
            if self.blocking:
                return lookup.store(answer, **storing)
            return await lookup.astore(answer, **storing)
        except MulticacheError as error:
            logger.warning("An answer was not stored: %s", error)
            return lookup.result

    def _storing(self) -> dict[str, Any]:
        return {"tags": self.settings.tags, "ttl": self.settings.ttl}

    def _asked(self, key: ChatKey) -> dict[str, Any]:
        return {"scope": self.settings.scope, "context": key.context, "exact": key.exact}
