"""What a replay's figures mean for the user's bill and settings."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from multicache.evaluation.comparison import Comparison, Policy, Trial

_RECOMMENDABLE = (Policy.DEFAULT, Policy.GUARDED, Policy.JUDGED, Policy.LEARNED)


class Prices(NamedTuple):
    """Of one call, in any one currency."""

    model: float
    judge: float

    def saving(self, trial: Trial) -> float:
        return trial.run.hits * self.model - trial.run.stats.judge_calls * self.judge


class Advice(NamedTuple):
    when: str
    trial: Trial
    settings: str


def recommend(
    comparison: Comparison, trials: Sequence[Trial], prices: Prices, encoder: str | None
) -> list[Advice]:
    """What saves most within the budget: without a judge, and with one if that saves more.

    A policy without the guard is never advised, since labels rarely tell near misses apart.
    """
    safe = [each for each in trials if each.policy in _RECOMMENDABLE and comparison.holds(each)]
    unjudged = [each for each in safe if each.policy in (Policy.DEFAULT, Policy.GUARDED)]
    advised: dict[str, Trial] = {}
    if unjudged:
        # Of equals take the last, which is the defaults or the highest threshold.
        advised["Without a judge"] = max(reversed(unjudged), key=prices.saving)
    elif trials[0].error is not None:
        advised["Without a judge"] = trials[0]
    for trial in safe:
        if prices.saving(trial) > prices.saving(advised["Without a judge"]):
            advised["With a judge"] = trial
    return [
        Advice(when, trial, _settings(trial, comparison.budget, encoder))
        for when, trial in advised.items()
    ]


def caveats(comparison: Comparison, trials: Sequence[Trial]) -> Iterator[str]:
    """What the figures rest on."""
    if comparison.labelled and comparison.judge is None:
        yield (
            "The judge is an oracle that reads the labels. A real one will do less well: "
            "try yours with --judge-model."
        )
    if comparison.labelled and not any(request.answer for request in comparison.requests):
        yield (
            "No answers are recorded, so prompts of one label get the very same answer. "
            "That may help the learned rule more than a model's varied wording would."
        )
    if not comparison.labelled and comparison.judge is not None:
        yield (
            f"There are no labels, so the judge graded up to {comparison.sample:,} hits of each "
            "policy. Its own mistakes do not show."
        )
    if trials[-1].policy is Policy.LEARNED and not comparison.holds(trials[-1]):
        yield "The learned rule went over the budget on this trace, so it is not recommended."
    if comparison.weak_judge:
        yield "This judge is weak: it rejects many right answers, and no rule is learned from it."
    if failed := sum(run.stats.judge_errors + run.stats.judge_timeouts for _, _, run, _ in trials):
        yield f"{failed:,} calls to the judge failed or timed out, and approved nothing."
    if (least := trials[0].error) is None:
        yield (
            "There are no labels and no judge, so wrong hits are unknown and nothing is "
            "recommended. Give --label-column or --judge-model."
        )
    elif not least.estimate and least.high > comparison.budget:
        yield "The trace is too short to show that any setting keeps to the budget."
    if least is not None and not comparison.curated:
        yield "Nothing is curated, so Krites has nothing to promote and is left out. Give --faq."
    if not comparison.requests[-1].time:
        yield "The requests have no times, so no answer expired. Give --time-column."


def _settings(trial: Trial, budget: float, encoder: str | None) -> str:
    if trial.policy is Policy.EXACT:
        return "cache.get_or_compute(..., exact=True)"
    settings = {
        f"encoder={encoder!r}": encoder is not None,
        f"threshold={trial.threshold}": trial.threshold is not None,
        "judge=your_judge": trial.policy in (Policy.JUDGED, Policy.LEARNED),
        f"error_budget={budget}": trial.policy is Policy.LEARNED,
    }
    chosen = ", ".join(setting for setting, applies in settings.items() if applies)
    return f"Cache(text=Matching({chosen}))" if chosen else "Cache()"
