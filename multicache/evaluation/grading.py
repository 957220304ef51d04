"""How many requests got a wrong answer: counted from labels, or estimated by a judge."""

import random
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from math import sqrt

from multicache.evaluation.runs import Run
from multicache.modality import Judge
from multicache.query import Case
from multicache.stats import Z_95, ErrorEstimate

_CALLS_AT_ONCE = 4


def sampled_error(run: Run, judge: Judge, sample: int) -> tuple[Run, ErrorEstimate]:
    """Grade some of the hits in doubt. Returns the run with those grades, and the estimate."""
    # Every policy is sampled in one order, so they share most of their cases and verdicts.
    order = random.Random(0).sample(range(run.requests), run.requests)
    doubtful = [
        (at, Case(outcome.request.prompt, outcome.source.prompt, outcome.source.value))
        for at in order
        if (outcome := run.outcomes[at]).source is not None and outcome.wrong is None
    ]
    outcomes = list(run.outcomes)
    with ThreadPoolExecutor(_CALLS_AT_ONCE) as pool:
        try:
            calls = {at: pool.submit(judge, case) for at, case in doubtful[:sample]}
            # One timeout must not throw away a replay that the user has paid for.
            graded = [at for at, call in calls.items() if call.exception() is None]
        finally:
            pool.shutdown(cancel_futures=True)
    # If every call failed, the first one's error is raised here.
    for at in graded or calls:
        outcomes[at] = outcomes[at]._replace(wrong=not calls[at].result())
    run = replace(run, outcomes=outcomes)
    if len(graded) == len(doubtful):
        return run, wilson(run.wrong, run.requests)
    weight = len(doubtful) / run.requests
    return run, ErrorEstimate(*(weight * share for share in wilson(run.wrong, len(graded))))


def wilson(count: int, total: int) -> ErrorEstimate:
    """A share, with its 95% interval."""
    centre = count + Z_95**2 / 2
    spread = Z_95 * sqrt(count * (total - count) / total + Z_95**2 / 4)
    low, high = ((centre + side) / (total + Z_95**2) for side in (-spread, spread))
    return ErrorEstimate(count / total, max(low, 0.0), min(high, 1.0))
