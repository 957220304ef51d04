"""One pass of a trace through a fresh cache."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from multicache import Cache, Matching, Result, Stats, StoreError
from multicache.evaluation.judges import Oracle
from multicache.evaluation.traces import Request
from multicache.tables.scopes import scope_text


class Outcome(NamedTuple):
    request: Request
    result: Result
    source: Request | None
    """For a hit, a request for which the served answer was stored."""
    wrong: bool | None
    """None for a hit that nothing has graded."""


@dataclass(frozen=True)
class Run:
    outcomes: list[Outcome]
    stats: Stats

    @property
    def requests(self) -> int:
        return len(self.outcomes)

    @property
    def hits(self) -> int:
        return sum(outcome.result.hit for outcome in self.outcomes)

    @property
    def curated(self) -> int:
        return sum(outcome.result.hit and outcome.result.curated for outcome in self.outcomes)

    @property
    def wrong(self) -> int:
        return sum(bool(outcome.wrong) for outcome in self.outcomes)

    @property
    def judged(self) -> int:
        """The requests that went to the judge."""
        return self.stats.judged_requests


def replay(
    requests: Sequence[Request],
    matching: Matching,
    curated: Sequence[Request] = (),
    *,
    exact: bool = False,
    after_each: Callable[[], object] = lambda: None,
    **limits: Any,
) -> Run:
    """Serve each request in turn and wait for its verdicts, so that a run can be repeated.

    `limits` go to the `Cache`, whose clock shows the time of the request in hand.
    """
    oracle = Oracle([*curated, *requests])
    sources = {(scope_text(each.scope), each.value): each for each in curated}
    # A curator would not approve two answers to one prompt, whatever its labels say.
    prompts = {(scope_text(each.scope), each.prompt): each for each in curated}
    now = requests[0].time if requests else 0.0
    outcomes = []
    with Cache(text=matching, clock=lambda: now, **limits) as cache:
        cache.curate([(each.prompt, each.value, each.scope) for each in prompts.values()])
        for request in requests:
            now, scope = request.time, scope_text(request.scope)
            lookup = cache.lookup(request.prompt, scope=request.scope, exact=exact)
            # Otherwise the scheduler would decide whether a verdict or the answer lands first.
            cache.drain()
            if lookup.result.hit:
                source = sources[scope, lookup.result.value]
                outcome = Outcome(request, lookup.result, source, _wrong(request, source, oracle))
            else:
                outcome = Outcome(request, lookup.result, None, False)
                sources[scope, request.value] = request
                lookup.store(request.value)
                cache.drain()
            outcomes.append(outcome)
            after_each()
        stats = cache.stats()
    # A cache turns these into misses, which would pass for a poor policy.
    if stats.store_errors:
        raise StoreError(f"The replay is void: its store failed {stats.store_errors:,} times.")
    return Run(outcomes, stats)


def _wrong(request: Request, source: Request, oracle: Oracle) -> bool | None:
    if request.label is not None:
        return not oracle.accepts(request.label, source.value)
    return False if request.prompt == source.prompt or request.value == source.value else None
