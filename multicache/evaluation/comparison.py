"""The policies that a replay compares."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum
from functools import partial
from itertools import chain
from typing import Any, NamedTuple

from numpy import format_float_positional
from tqdm import tqdm

from multicache import Case, Matching
from multicache.evaluation.embedding import EmbedOnce
from multicache.evaluation.grading import sampled_error, wilson
from multicache.evaluation.judges import JudgeOnce, Oracle
from multicache.evaluation.runs import Run, replay
from multicache.evaluation.traces import Request
from multicache.modality import Judge
from multicache.stats import ErrorEstimate

KRITES: dict[str, Any] = {
    "grey_floor": 0.0,
    "guard": False,
    "error_budget": None,
    "verify_dynamic": False,
    "wait_for_judge": False,
}
"""With a threshold and a judge, the settings of Krites as published."""

_LOWEST_PERCENT = 70
_UNGRADED_THRESHOLDS = (0.85, 0.9, 0.95)
_BATCH = 256


class Policy(StrEnum):
    EXACT = "Exact match"
    THRESHOLD = "Fixed threshold"
    GUARDED = "Threshold and guard"
    DEFAULT = "Defaults, no judge"
    KRITES = "Krites as published"
    JUDGED = "Defaults and judge"
    LEARNED = "Learned rule"


class Trial(NamedTuple):
    policy: Policy
    threshold: float | None
    run: Run
    error: ErrorEstimate | None
    """None if there is nothing to grade with."""

    @property
    def name(self) -> str:
        if self.threshold is None:
            return self.policy
        return f"{self.policy}, {format_float_positional(self.threshold, min_digits=2)}"


@dataclass
class Comparison:
    """With labels and no `judge`, the oracle judges. With neither, no policy has a judge."""

    requests: Sequence[Request]
    curated: Sequence[Request]
    encoder: EmbedOnce
    judge: Judge | None
    budget: float
    sample: int
    limits: dict[str, Any]

    def __post_init__(self) -> None:
        self.labelled = self.requests[0].label is not None
        self.weak_judge = bool(getattr(self.judge, "weak", False))
        everything = [*self.curated, *self.requests]
        self._real_judge = None if self.judge is None else JudgeOnce(self.judge, everything)
        self._judge = self._real_judge or (Oracle(everything) if self.labelled else None)

    def trials(self, thresholds: Sequence[float] = ()) -> list[Trial]:
        """Run every policy, at these thresholds or else at those that a search visits."""
        if self._real_judge is not None:
            # A wrong address or key should show before any work is done.
            first = self.requests[0]
            self._real_judge(Case(first.prompt, first.prompt, first.value))
        self._embed()
        default = self._trial(Policy.DEFAULT)
        trials = [self._trial(Policy.EXACT), default]
        if not thresholds and self._judge is None:
            thresholds = _UNGRADED_THRESHOLDS
        for threshold in sorted(set(thresholds)):
            trials += [self._trial(each, threshold) for each in (Policy.THRESHOLD, Policy.GUARDED)]
        if not thresholds:
            trials += self._search(Policy.THRESHOLD) + self._guarded_search(default)
        if self._judge is not None:
            if self.curated:
                fixed = [trial for trial in trials if trial.policy is Policy.THRESHOLD]
                best = next((trial for trial in fixed if self.holds(trial)), fixed[-1])
                trials.append(self._trial(Policy.KRITES, best.threshold))
            trials.append(self._trial(Policy.JUDGED if self.weak_judge else Policy.LEARNED))
        return sorted(trials, key=lambda trial: list(Policy).index(trial.policy))

    def holds(self, trial: Trial) -> bool:
        """Whether the trial kept to the budget."""
        if trial.error is None:
            return False
        # This threshold is picked in hindsight and then recommended, so luck must not suffice.
        error = trial.error.high if trial.policy is Policy.GUARDED else trial.error.estimate
        return error <= self.budget

    def _embed(self) -> None:
        prompts = list(dict.fromkeys(each.prompt for each in chain(self.curated, self.requests)))
        with _progress("Embedding", len(prompts)) as progress:
            for start in range(0, len(prompts), _BATCH):
                progress.update(len(self.encoder.encode(prompts[start : start + _BATCH])))

    def _search(self, policy: Policy, low: int = _LOWEST_PERCENT) -> list[Trial]:
        """Bisect for the lowest threshold that keeps to the budget."""
        trials, high = {}, 99
        while low <= high:
            middle = (low + high + 1) // 2
            trials[middle] = self._trial(policy, middle / 100)
            low, high = (low, middle - 1) if self.holds(trials[middle]) else (middle + 1, high)
        return [trials[percent] for percent in sorted(trials)]

    def _guarded_search(self, default: Trial) -> list[Trial]:
        """Behind the guard, the lowest threshold often settles the matter in one run."""
        lowest = self._trial(Policy.GUARDED, _LOWEST_PERCENT / 100)
        if self.holds(lowest) or (self.holds(default) and default.run.hits >= lowest.run.hits):
            return [lowest]
        return [lowest, *self._search(Policy.GUARDED, _LOWEST_PERCENT + 1)]

    def _trial(self, policy: Policy, threshold: float | None = None) -> Trial:
        settings: dict[str, Any] = {
            Policy.THRESHOLD: {"guard": False},
            Policy.KRITES: {**KRITES, "judge": self._judge},
            Policy.JUDGED: {"judge": self._judge},
            Policy.LEARNED: {"judge": self._judge, "error_budget": self.budget},
        }.get(policy, {})
        if threshold is not None:
            settings["threshold"] = threshold
        with _progress(f"{policy} {threshold or ''}", len(self.requests)) as progress:
            run = replay(
                self.requests,
                Matching(encoder=self.encoder, **settings),
                self.curated,
                exact=policy is Policy.EXACT,
                after_each=partial(self._step, progress),
                **self.limits,
            )
        if self.labelled:
            return Trial(policy, threshold, run, wilson(run.wrong, run.requests))
        if self._judge is None:
            return Trial(policy, threshold, run, None)
        return Trial(policy, threshold, *sampled_error(run, self._judge, self.sample))

    def _step(self, progress: tqdm[Any]) -> None:
        progress.update()
        if self._real_judge is not None:
            self._real_judge.check()


def _progress(what: str, total: int) -> tqdm[Any]:
    return tqdm(desc=what.strip(), total=total, unit=" prompts", leave=False, disable=None)
