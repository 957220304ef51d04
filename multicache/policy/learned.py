"""The learned rule: serve all that the error budget allows, safest first."""

import random
from collections.abc import Sequence
from math import log
from threading import Lock
from typing import Any, NamedTuple

from multicache.modality import Objection
from multicache.policy.budget import HIGHEST_RISK, Budget
from multicache.policy.decision import (
    GONE,
    MOST_CANDIDATES,
    Decision,
    Inspect,
    Lesson,
    ThresholdPolicy,
    Verdicts,
)
from multicache.policy.kinship import Kinship
from multicache.policy.neighbourhood import BREADTH, LEANINGS, survey
from multicache.policy.risk import RiskModel
from multicache.policy.witnesses import through_a_key
from multicache.stats import ErrorEstimate
from multicache.tiers.tier import Neighbour

RULE_VERSION = 1
"""Raise it when the features change: what was learned for the old ones is then left alone."""

_OTHER_LEANINGS = (-0.1, 0.3, -0.1, 0)
"""For the query's length, the kin's record, no objection from the guard, and a conflict."""
_TELLING = 0.8
"""From this similarity a miss is worth explaining in the guard's words."""
_HOPELESS = 2 * HIGHEST_RISK
_FEW_UNANSWERED, _MOST_UNANSWERED = 8, 100
_AUDIT_CANDIDATES = 3
_LESSONS_PER_CUTOFF = 10
_OFTEN = 0.3


class Trial(NamedTuple):
    """What the rule saw of a request, kept until the verdicts come."""

    rule: LearnedPolicy
    features: list[float]
    estimate: float | None
    """The risk of the leading kin, if there was a fit."""
    ranked: list[list[Neighbour]]
    served: Neighbour | None
    risk: float
    audit_chance: float


class LearnedPolicy:
    breadth = BREADTH

    def __init__(
        self, threshold: ThresholdPolicy, budget: float, saved: dict[str, Any] | None
    ) -> None:
        """`threshold` decides until enough is learned, and while the judge is silent."""
        self._threshold, self._prior_risk = threshold, budget
        self._grey_floor = threshold.settings.grey_floor
        self._model = RiskModel([*LEANINGS, *_OTHER_LEANINGS], saved and saved["model"])
        self._budget = Budget(budget, saved and saved["budget"])
        self._kinship = Kinship()
        self._random = random.Random(0)
        self._lock = Lock()
        self._lessons = self._unanswered = 0
        self._agreement = 0.0
        self._unsaved = False

    def decide(self, neighbours: Sequence[Neighbour], inspect: Inspect) -> Decision:
        if not neighbours or neighbours[0].similarity < self._grey_floor:
            with self._lock:
                self._budget.request(1, judged=False)
            return self._threshold.decide(neighbours, inspect)
        ranked, surveyed = survey(neighbours)
        leader = ranked[0][0]
        length = 2 * min(log(inspect.length), 5.5) - 8
        features = [1.0, *surveyed, length, 2 * self._kinship.record(ranked), 0.0, 0.0]
        estimate, objection = self._assess(leader, features, inspect)
        if objection is GONE:
            return Decision(GONE.cause, GONE.reason)
        curated = {near.kin: near for near in reversed(neighbours) if near.static}

        risk, cutoff = estimate, self._budget.cutoff
        if risk is None:
            decision = self._threshold.decide(neighbours, inspect)
        elif risk > cutoff:
            decision = _too_risky(leader, objection, risk, cutoff)
        else:
            if self._unanswered > _MOST_UNANSWERED:
                # With no verdicts, nothing would show that the estimates have gone stale.
                decision = self._threshold.decide(ranked[0], inspect)
            else:
                own = curated.get(leader.kin)
                decision = through_a_key(ranked[0], own, risk, self._grey_floor, inspect)
            risk = risk if decision.serve else 1

        decision.candidates = [
            curated.get(keys[0].kin, keys[0])
            for keys in ranked[: 2 * MOST_CANDIDATES]
            if keys[0].similarity >= self._grey_floor
        ]
        charge = self._prior_risk if risk is None else risk
        served = decision.match if decision.serve else None
        with self._lock:
            chance = self._audit(decision, served, neighbours[0], charge) if served else 1
            self._budget.request(risk, judged=bool(decision.candidates))
            self._unanswered += bool(decision.candidates)
        decision.trial = Trial(self, features, estimate, ranked, served, charge, chance)
        return decision

    def _assess(
        self, leader: Neighbour, features: list[float], inspect: Inspect
    ) -> tuple[float | None, Objection | None]:
        """The risk, once there is a fit, and the guard's word, which fills the last features."""
        fit = self._model.fit
        # The guard is the dearest step, and cannot rescue a match that is far off and hopeless.
        if fit and leader.similarity < _TELLING and (risk := fit.risk(features)) >= _HOPELESS:
            return risk, None
        objection = inspect(leader)
        features[-2:] = objection is None, objection is not None and not objection.doubt
        return fit.risk(features) if fit else None, objection

    def _audit(
        self, decision: Decision, served: Neighbour, nearest: Neighbour, risk: float
    ) -> float:
        """Charge a hit to the budget, and draw it for an audit. Returns its chance of one."""
        # A curated answer that a model's answer outvotes is always put to the judge.
        outvoted = [nearest] if nearest.static and nearest.kin != served.kin else []
        chance = 1 if outvoted else self._budget.audit_chance(risk)
        rivals = [near for near in decision.candidates if near.kin != served.kin]
        asked = [*dict.fromkeys([served, *outvoted, *rivals])][:_AUDIT_CANDIDATES]
        decision.candidates = asked if self._random.random() < chance else []
        self._budget.served(risk, chance, audited=bool(decision.candidates))
        return chance

    @property
    def answers_repeat(self) -> bool:
        """Whether the model often gives the very answer that a miss was nearly served.

        Classifiers and routers do. Its answer is then awaited, and spares the judge if it agrees.
        """
        return self._agreement > _OFTEN and self._model.fit is not None

    def computed(self, trial: Trial, kin: int) -> None:
        self._agreement += ((kin == trial.ranked[0][0].kin) - self._agreement) / 100

    def learn(self, trial: Trial, verdicts: Verdicts, asked: bool, sure: bool) -> Lesson:
        """`asked`: the judge was. `sure`: the model's own answer was compared first."""
        by_kin = {near.kin: approved for near, approved in verdicts}
        fit, served = self._model.fit, trial.served
        wrong = served is not None and by_kin.get(served.kin) is False
        with self._lock:
            self._unanswered, self._unsaved = 0 if asked else self._unanswered - 1, True
            if not asked:
                self._budget.spared()
            # While the judge is silent only agreements arrive, and they alone would embolden it.
            heard = self._unanswered <= _FEW_UNANSWERED
            if heard and (leader := by_kin.get(trial.ranked[0][0].kin)) is not None:
                self._model.observe(trial.features, not leader, sure)
                if trial.estimate is not None:
                    self._kinship.score(trial.ranked, trial.estimate, not leader)
            if served and served.kin in by_kin:
                blame = fit.wrong_if_rejected(trial.risk) if fit and wrong else wrong
                self._budget.audited(trial.risk, trial.audit_chance, blame)
            sizes = {keys[0].kin: len(keys) for keys in trial.ranked}
            fickle = fit is not None and fit.false_rejections > 0
            best, merges = self._kinship.weigh(verdicts, sizes, fickle)
            probe = asked and self._model.wants_probe and len(verdicts) < MOST_CANDIDATES
            self._lessons += 1
            if heard and self._lessons % _LESSONS_PER_CUTOFF == 0:
                self._budget.set_cutoff()
        return Lesson(best, served if wrong else None, merges, probe)

    def probed(self, verdicts: Sequence[bool] | None) -> None:
        """Note the verdict on an answer that the judge had just approved for the same query."""
        if verdicts:
            self._model.observe_probe(rejected=not verdicts[0])

    @property
    def stale(self) -> bool:
        return self._model.stale

    def train(self) -> None:
        self._model.train()

    def estimated_error(self) -> ErrorEstimate | None:
        with self._lock:
            return self._budget.estimate()

    def news(self) -> dict[str, Any] | None:
        """All that was learned, as JSON data, if there have been verdicts since the last call."""
        with self._lock:
            unsaved, self._unsaved = self._unsaved, False
            return (
                {"model": self._model.saved(), "budget": self._budget.saved()} if unsaved else None
            )


def _too_risky(
    leader: Neighbour, objection: Objection | None, risk: float, cutoff: float
) -> Decision:
    if objection and not objection.doubt:
        return Decision(objection.cause, objection.reason, leader)
    reason = f"The estimated risk of {risk:.1%} is over the limit of {cutoff:.1%}."
    return Decision("risky", reason, leader)
