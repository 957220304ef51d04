"""How many requests got a wrong answer: counted from labels, or estimated by a judge."""

import random
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from math import sqrt
from typing import NamedTuple

from multicache.evaluation.runs import Run
from multicache.modality import Judge
from multicache.query import Case

_Z = 1.96
_CALLS_AT_ONCE = 4


class ErrorRate(NamedTuple):
    """A share of all requests, with its 95% interval."""

    share: float
    low: float
    high: float


def counted_error(run: Run) -> ErrorRate:
    return _wilson(run.wrong, run.requests)


def sampled_error(run: Run, judge: Judge, sample: int) -> tuple[Run, ErrorRate]:
    """Grade some of the hits in doubt. Returns the run with those grades, and the estimate."""
    # Every policy is sampled in one order, so they share most of their cases and verdicts.
    order = random.Random(0).sample(range(run.requests), run.requests)
    doubtful = [
        (at, Case(outcome.request.prompt, outcome.source.prompt, outcome.source.value))
        for at in order
        if (outcome := run.outcomes[at]).source is not None and outcome.wrong is None
    ]
    cases = dict(doubtful[:sample])
    outcomes = list(run.outcomes)
    with ThreadPoolExecutor(_CALLS_AT_ONCE) as pool:
        for at, approved in zip(cases, pool.map(judge, cases.values()), strict=True):
            outcomes[at] = outcomes[at]._replace(wrong=not approved)
    run = replace(run, outcomes=outcomes)
    if len(cases) == len(doubtful):
        return run, counted_error(run)
    weight = len(doubtful) / run.requests
    return run, ErrorRate(*(weight * share for share in _wilson(run.wrong, len(cases))))


def _wilson(count: int, total: int) -> ErrorRate:
    centre = count + _Z**2 / 2
    spread = _Z * sqrt(count * (total - count) / total + _Z**2 / 4)
    low, high = ((centre + side) / (total + _Z**2) for side in (-spread, spread))
    return ErrorRate(count / total, max(low, 0.0), min(high, 1.0))
