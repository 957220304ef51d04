"""The public calls."""

import math
import os
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from threading import get_ident
from typing import Any, Self, overload

from multicache.engine import serving
from multicache.engine.curating import curate
from multicache.engine.flights import Caller
from multicache.engine.ledger import Ttl
from multicache.engine.lookup import look_up
from multicache.engine.request import read_match_id
from multicache.engine.runtime import Runtime
from multicache.engine.serving import Found
from multicache.engine.writing import Packed, store_put
from multicache.errors import MulticacheError, SettingError, StoreError
from multicache.matching import DEFAULT, Matching, check_positive
from multicache.query import Answer, CachedAnswer, QueryLike, Result, Scope
from multicache.scopes import Unscoped, reach_of, read_labels, scope_label, tag_labels
from multicache.stats import Stats
from multicache.stores import open_store
from multicache.stores.records import Invalidation
from multicache.values import unpack_value


class Cache:
    """Answers by meaning, kept in memory, in a SQLite file, or in Redis.

    `capacity` (keys) and `max_bytes` bound the dynamic tiers of all scopes together. `ttl` is in
    seconds, and None means no expiry. A limit or encoder that is left out stays as stored.
    """

    def __init__(
        self,
        store: str | os.PathLike[str] | None = None,
        *,
        text: Matching | None = None,
        image: Matching | None = None,
        capacity: int | None = None,
        max_bytes: int | None = None,
        ttl: Ttl = DEFAULT,
        clock: Callable[[], float] = time.time,
        read_only: bool = False,
    ) -> None:
        matchings = {"text": text or Matching(), "image": image or Matching()}
        for name, matching in matchings.items():
            if not isinstance(matching, Matching):
                raise SettingError(f"{name} must be a Matching, not {type(matching).__name__}.")
        limits: dict[str, Any] = {} if ttl is DEFAULT else {"ttl": _checked(ttl)}
        for name, limit in (("capacity", capacity), ("max_bytes", max_bytes)):
            if limit is not None:
                check_positive(name, limit)
                limits[name] = math.ceil(min(limit, 2**53))
        opened = open_store(store, read_only=read_only)
        self.persistent = opened.shared
        self._runtime = Runtime(self, opened, matchings, limits, clock, read_only)

    def get(
        self, query: QueryLike, *, scope: Scope = None, context: Any = None, exact: bool = False
    ) -> Result:
        """Look a query up. It never calls the model, but may ask the judge."""
        return self._counted(self._find(query, scope, context, exact, computes=False).result)

    def lookup(
        self,
        query: QueryLike,
        *,
        scope: Scope = None,
        context: Any = None,
        exact: bool = False,
        refresh: bool = False,
    ) -> Lookup:
        """`get`, for callers that call the model themselves and store its answer later.

        With `refresh` it always misses, and what is stored replaces the model's older answer.
        """
        found = self._find(query, scope, context, exact, refresh=refresh)
        self._counted(found.result)
        return Lookup(self, found)

    def get_or_compute(
        self,
        query: QueryLike,
        compute: Callable[[Any], Any],
        *,
        scope: Scope = None,
        context: Any = None,
        ttl: Ttl = DEFAULT,
        tags: Sequence[str] = (),
        exact: bool = False,
    ) -> Result:
        """The cached answer, or else `compute(query)`, stored. Identical misses share one call."""
        labels = tag_labels(tags) if tags else ()
        found = self._find(query, scope, context, exact, ttl)
        result = found.result
        try:
            if not result.hit:
                steps = serving.answer(found, labels, self._runtime.flights, Caller(get_ident()))
                result = serving.run(steps, partial(self._call_model, compute, query))
        finally:
            self._counted(result)
        return result

    async def aget_or_compute(
        self,
        query: QueryLike,
        compute: Callable[[Any], Any],
        *,
        scope: Scope = None,
        context: Any = None,
        ttl: Ttl = DEFAULT,
        tags: Sequence[str] = (),
        exact: bool = False,
    ) -> Result:
        """`get_or_compute` with an async `compute`. The cache's own work runs off the loop."""
        import asyncio

        labels, runtime = tag_labels(tags), self._runtime
        found = await self._off_loop(self._find, query, scope, context, exact, ttl)
        result = found.result
        try:
            if not result.hit:
                caller = Caller(get_ident(), id(asyncio.current_task()))
                steps = serving.answer(found, labels, runtime.flights, caller)
                call = partial(self._call_model, compute, query)
                result = await serving.arun(steps, call, runtime.workers)
        finally:
            self._counted(result)
        return result

    def put(
        self,
        query: QueryLike,
        value: Any,
        *,
        scope: Scope = None,
        context: Any = None,
        ttl: Ttl = DEFAULT,
        tags: Sequence[str] = (),
    ) -> None:
        """Store an answer in the dynamic tier, in place of any that this query has there."""
        lane, request = self._open().lanes.request(query, scope, context)
        request.ttl = _checked(ttl)
        if not isinstance(value, Answer) or value.store:
            store_put(lane, request, Packed.of(value, tag_labels(tags)))

    async def aget(self, query: QueryLike, **options: Any) -> Result:
        return await self._off_loop(self.get, query, **options)

    async def alookup(self, query: QueryLike, **options: Any) -> Lookup:
        return await self._off_loop(self.lookup, query, **options)

    async def aput(self, query: QueryLike, value: Any, **options: Any) -> None:
        await self._off_loop(self.put, query, value, **options)

    def curate(
        self,
        pairs: Iterable[Sequence[Any]] | Mapping[str, Any],
        *,
        scope: Scope = None,
        context: Any = None,
        tags: Sequence[str] = (),
        replace: bool = False,
    ) -> int:
        """Store vetted answers in the static tier, all or none, and return how many.

        A pair is a query and its answer, and may add a scope of its own. With `replace`, those
        scopes' other curated answers that have all of `tags` are removed.
        """
        runtime = self._open()
        rows = pairs.items() if isinstance(pairs, Mapping) else pairs
        return curate(runtime.lanes, runtime.ledger, rows, scope, context, tags, replace)

    def invalidate(
        self, *, scope: Scope | Unscoped = None, tag: str | None = None, curated: bool = False
    ) -> int:
        """Remove the answers that match every filter, and return how many.

        A mapping reaches each scope that contains it. A scope without a tag spares curated
        answers, unless `curated` is set.
        """
        reach = Invalidation(reach_of(scope, tag), curated or tag is not None)
        return self._open().store.invalidate(reach)

    def reject(self, id: str | None, *, scope: Scope = None) -> bool:
        """Never serve a result's match again. False if its answer is gone or of another scope."""
        if id is None:
            return False
        partition, digest, answer_id = read_match_id(id)
        store = self._open().store
        if scope_label(scope) not in (store.labels(answer_id) or ()):
            return False
        store.reject(partition, digest, answer_id)
        return True

    @overload
    def memoize[F: Callable[..., Any]](self, function: F, /) -> F: ...
    @overload
    def memoize[F: Callable[..., Any]](
        self,
        /,
        *,
        query: str | None = ...,
        scope: Scope | Callable[..., Scope] = ...,
        context: Any = ...,
        ttl: Ttl = ...,
        tags: Sequence[str] = ...,
    ) -> Callable[[F], F]: ...
    def memoize(
        self,
        function: Callable[..., Any] | None = None,
        /,
        *,
        query: str | None = None,
        scope: Scope | Callable[..., Scope] = None,
        context: Any = None,
        ttl: Ttl = DEFAULT,
        tags: Sequence[str] = (),
    ) -> Any:
        """Cache a function by the meaning of its first argument, or of the one named `query`.

        Its name and other arguments must match exactly. `scope` may be a function of the arguments.
        """
        from multicache.memoize import memoized

        wrap = partial(
            memoized, self, query=query, scope=scope, context=context, ttl=ttl, tags=tags
        )
        return wrap if function is None else wrap(function)

    def entries(self) -> Iterator[CachedAnswer]:
        """Every live answer, of all scopes, oldest first."""
        runtime = self._open()
        runtime.ledger.flush_hits()
        for stored in runtime.store.answers(runtime.ledger.clock()):
            modality = runtime.lanes.named(stored.partition.partition("/")[0]).modality
            yield CachedAnswer(
                modality.shown(modality.unpack(stored.digest, stored.query)),
                unpack_value(stored.value),
                *read_labels(stored.labels),
                stored.curated,
                stored.expires if math.isfinite(stored.expires) else None,
                stored.hits,
            )

    def note(self, name: str) -> Any:
        """What `set_note` kept under this name, or None."""
        return self._open().ledger.note(f"user/{name}")

    def set_note(self, name: str, value: Any) -> None:
        """Keep a little JSON data in the store, for every process that opens it."""
        self._open().ledger.set_note(f"user/{name}", value)

    def drain(self, timeout: float | None = None) -> bool:
        """Wait for pending verdicts and what is learned from them. False if time ran out."""
        return all(lane.verifier.drain(timeout) for lane in self._runtime.lanes.in_use())

    def stats(self) -> Stats:
        runtime = self._runtime
        try:
            totals = runtime.store.totals()._asdict() if not runtime.closed else {}
        except StoreError as error:
            runtime.ledger.report(error)
            totals = {}
        estimates = (lane.estimated_error() for lane in runtime.lanes.in_use())
        worst = max(filter(None, estimates), default=None)
        return runtime.ledger.counters.stats(**totals, estimated_error=worst)

    def close(self) -> None:
        """Give pending verdicts a moment, then release the store. Exit does so too."""
        self._runtime.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _open(self) -> Runtime:
        if self._runtime.closed:
            raise MulticacheError("The cache is closed.")
        return self._runtime

    def _find(
        self,
        query: QueryLike,
        scope: Scope,
        context: Any,
        exact: bool,
        ttl: Ttl = DEFAULT,
        refresh: bool = False,
        computes: bool = True,
    ) -> Found:
        route = None
        try:
            route = lane, request = self._open().lanes.request(query, scope, context)
            request.exact, request.ttl, request.refresh = exact, _checked(ttl), refresh
            request.computes = computes
            return Found(look_up(lane, request), route)
        except StoreError as error:
            self._runtime.ledger.report(error)
            return Found(Result(None, False, "store_error", str(error)), route)

    def _counted(self, result: Result) -> Result:
        self._runtime.ledger.counters.request(result)
        return result

    def _call_model(self, compute: Callable[[Any], Any], query: QueryLike) -> Any:
        self._runtime.ledger.counters.add("model_calls")
        return compute(query)

    async def _off_loop[T](self, work: Callable[..., T], *args: Any, **options: Any) -> T:
        import asyncio

        call = self._runtime.workers.submit(partial(work, *args, **options))
        return await asyncio.wrap_future(call)


class Lookup:
    """A lookup that can still take the model's answer, safe from invalidations in between."""

    def __init__(self, cache: Cache, found: Found) -> None:
        self._cache, self._found = cache, found
        self.result = found.result

    def store(self, value: Any, *, ttl: Ttl = DEFAULT, tags: Sequence[str] = ()) -> Result:
        """Store the model's answer to a miss. A failing store is logged, and does not raise."""
        if self._found.route:
            self._found.route[1].ttl = _checked(ttl)
        self._cache._runtime.ledger.counters.add("model_calls")
        return serving.keep(self._found, value, tag_labels(tags))[0]

    async def astore(self, value: Any, **options: Any) -> Result:
        return await self._cache._off_loop(self.store, value, **options)


def _checked(ttl: Ttl) -> Ttl:
    if ttl is None or ttl is DEFAULT:
        return ttl
    check_positive("ttl", ttl)
    return float(ttl)
