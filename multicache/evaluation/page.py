"""The page that `multicache replay --report` writes."""

from collections.abc import Sequence
from math import ceil, floor, log10
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from multicache.evaluation.advice import Advice, Prices
from multicache.evaluation.comparison import Comparison, Policy, Trial
from multicache.evaluation.runs import Outcome
from multicache.reports import write_report

_WORST = 10
_PERIODS = 20
_SHORTEST_PERIOD = 200


class Series(NamedTuple):
    policy: Policy
    points: list[tuple[float, float, str]]
    """Each has x, y and a tooltip."""


def write_page(
    path: Path,
    comparison: Comparison,
    trials: Sequence[Trial],
    advice: Sequence[Advice],
    prices: Prices,
    **facts: Any,
) -> None:
    leaders = _leaders(comparison, trials)
    trade_offs = _trade_offs(trials)
    timelines = [_timeline(trial) for trial in leaders] if comparison.curated else []
    write_report(
        path,
        "replay.html",
        comparison=comparison,
        trials=trials,
        advice=advice,
        prices=prices,
        trade_offs=trade_offs,
        error_ticks=_ticks(comparison.budget * 1.2, *_values(trade_offs, 0)),
        hit_ticks=_ticks(0.01, *_values(trade_offs, 1)),
        timelines=timelines,
        request_ticks=_ticks(5, len(comparison.requests)),
        curated_ticks=_ticks(0.01, *_values(timelines, 1)),
        worst=[(trial, _worst(trial)) for trial in reversed(leaders) if trial.run.wrong],
        **facts,
    )


def _leaders(comparison: Comparison, trials: Sequence[Trial]) -> list[Trial]:
    """One trial of each policy: its lowest threshold within the budget, or else its highest."""
    leaders: dict[Policy, Trial] = {}
    for trial in trials:
        if trial.policy not in leaders or not comparison.holds(leaders[trial.policy]):
            leaders[trial.policy] = trial
    return list(leaders.values())


def _trade_offs(trials: Sequence[Trial]) -> list[Series]:
    series: dict[Policy, Series] = {}
    for trial in trials:
        if trial.error is not None:
            hits = trial.run.hits / trial.run.requests
            tooltip = f"{trial.name}: {hits:.1%} hits, {trial.error.estimate:.2%} wrong"
            points = series.setdefault(trial.policy, Series(trial.policy, [])).points
            points.append((trial.error.estimate, hits, tooltip))
    return list(series.values())


def _timeline(trial: Trial) -> Series:
    curated = [outcome.result.hit and outcome.result.curated for outcome in trial.run.outcomes]
    points, end = [], 0
    for period in np.array_split(curated, min(_PERIODS, ceil(len(curated) / _SHORTEST_PERIOD))):
        start, end, share = end + 1, end + len(period), float(period.mean())
        points.append((float(end), share, f"{trial.name}, requests {start}-{end}: {share:.1%}"))
    return Series(trial.policy, points)


def _worst(trial: Trial) -> list[Outcome]:
    """The wrong hits with the highest similarity, which a higher threshold would stop last."""
    wrong = {outcome.request.prompt: outcome for outcome in trial.run.outcomes if outcome.wrong}
    return sorted(wrong.values(), key=lambda outcome: -(outcome.result.similarity or 1))[:_WORST]


def _values(series: Sequence[Series], axis: int) -> list[float]:
    return [float(point[axis]) for each in series for point in each.points]


def _ticks(*values: float) -> list[float]:
    """Round numbers from zero to past the largest value."""
    top = max(values)
    unit = 10.0 ** floor(log10(top / 5))
    step = next(unit * size for size in (1, 2, 5, 10) if top / (unit * size) <= 7)
    return [step * count for count in range(ceil(top / step) + 1)]
