"""The chance that a match is wrong, learned from a judge that may itself be wrong."""

import base64
from collections import deque
from collections.abc import Sequence
from math import exp, sqrt
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from multicache.policy.products import product

Floats = NDArray[np.float64]

FEWEST_SAMPLES = 100
_MOST_SAMPLES = 6000
_FIRMNESS, _FREEDOM = 8.0, 0.05
_FAMILIAR = 1.0
"""A standard error of the log-odds past this is added to them: the unfamiliar counts as risky."""
_FOCUS = 0.15
"""Matches much riskier than this are never served, so they must not bend the fit."""
_STEPS = 30
_SUSPICIOUS = 0.04
_FIRST_PROBES, _MOST_PROBES = 50, 600


class Fit(NamedTuple):
    weights: Floats
    covariance: Floats
    false_rejections: float
    """The share of right answers that the judge rejects."""
    floor: float
    """The share that it rejects of the matches that look safest."""

    def risk(self, features: Sequence[float]) -> float:
        row = np.array(features)
        doubt = max(sqrt(float(row @ self.covariance @ row)) - _FAMILIAR, 0)
        odds = float(row @ self.weights) + doubt
        return 1 / (1 + exp(-max(odds, -30)))

    def wrong_if_rejected(self, risk: Any) -> Any:
        return risk / (risk + (1 - risk) * self.false_rejections)


class RiskModel:
    """A logistic model of verdicts. It holds numbers only, never a query or an answer."""

    def __init__(self, leanings: Sequence[float], saved: dict[str, Any] | None) -> None:
        """`leanings` are the usual proportions of the weights, after the first: the intercept.

        The fit is drawn towards these proportions, but its scale and level come from the verdicts.
        """
        self._width = width = len(leanings) + 1
        free = np.array([[1.0] + [0.0] * len(leanings), [0.0, *leanings]])
        free /= np.linalg.norm(free, axis=1, keepdims=True)
        self._prior = _FIRMNESS * (np.eye(width) - free.T @ free) + _FREEDOM * np.eye(width)
        self._samples: deque[bytes] = deque(maxlen=_MOST_SAMPLES)
        self._probes: deque[bool] = deque(maxlen=_MOST_PROBES)
        self._unfitted = 0
        self.fit: Fit | None = None
        if saved:
            rows = np.frombuffer(base64.b64decode(saved["samples"]), "<f2").reshape(-1, width + 2)
            self._samples.extend(row.tobytes() for row in rows)
            self._probes.extend(saved["probes"])
            self.train()

    def saved(self) -> dict[str, Any]:
        samples = base64.b64encode(b"".join(self._samples)).decode()
        return {"samples": samples, "probes": list(self._probes)}

    @property
    def stale(self) -> bool:
        count = len(self._samples)
        return count >= FEWEST_SAMPLES and self._unfitted >= min(count // 10, 100)

    @property
    def wants_probe(self) -> bool:
        """Whether safe matches are rejected so often that the judge may be the cause."""
        suspicious = self.fit is not None and self.fit.floor > _SUSPICIOUS
        probes = self._probes
        return suspicious and len(probes) < (_MOST_PROBES if any(probes) else _FIRST_PROBES)

    def observe(self, features: Sequence[float], rejected: bool, sure: bool) -> None:
        """It is `sure` if the model's own answer bears the verdict out."""
        self._samples.append(np.array([*features, rejected, not sure], "<f2").tobytes())
        self._unfitted += 1

    def observe_probe(self, rejected: bool) -> None:
        self._probes.append(rejected)

    def train(self) -> None:
        self._unfitted = 0
        table = np.frombuffer(b"".join(self._samples), "<f2").reshape(-1, self._width + 2)
        if len(table) < FEWEST_SAMPLES:
            return
        rows, (rejected, unsure) = table[:, :-2].astype(float), table[:, -2:].astype(float).T
        probes = list(self._probes)
        # Only probes can tell a fickle judge from matches that are really wrong, so they cap it.
        most = min(max(sum(probes) - 1, 0) / (len(probes) or 1), 0.3)
        noise = most
        weights = self.fit.weights if self.fit else np.zeros(self._width)
        prior = self._prior
        for _ in range(_STEPS):  # Expectation-maximisation, one Newton step a round.
            risk = 1 / (1 + np.exp(-(rows @ weights).clip(-30, 30)))
            wrong = rejected * risk / (risk + (1 - risk) * noise * unsure)
            focus = 1 / (1 + risk / _FOCUS)
            curvature = product(rows.T * (focus * risk * (1 - risk)), rows.T) + prior
            step = np.linalg.solve(curvature, rows.T @ (focus * (wrong - risk)) - prior @ weights)
            size = float(np.abs(step).max())
            weights = weights + step / max(size, 1)
            if most:
                unjust = (rejected - wrong).sum() + sum(probes)
                noise = min(float(unjust / ((1 - wrong) @ unsure + len(probes))), most)
            if size < 1e-3:
                break
        safest = risk.argsort()[: len(risk) // 4]
        self.fit = Fit(weights, np.linalg.inv(curvature), noise, float(rejected[safest].mean()))
