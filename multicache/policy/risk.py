"""The chance that a match is wrong, learned from a judge that may itself be wrong."""

import base64
from collections import deque
from collections.abc import Sequence
from math import exp, sqrt
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]

FEWEST_SAMPLES = 100
_MOST_SAMPLES = 6000
_PRIOR_PRECISION = 0.5
_CAUTION = 0.3
"""Standard errors added to a match's log-odds, so that the unfamiliar counts as risky."""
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
        odds = float(row @ self.weights) + _CAUTION * sqrt(float(row @ self.covariance @ row))
        return 1 / (1 + exp(-max(odds, -30)))

    def wrong_if_rejected(self, risk: Any) -> Any:
        return risk / (risk + (1 - risk) * self.false_rejections)


class RiskModel:
    """A logistic model of verdicts. It holds numbers only, never a query or an answer."""

    def __init__(self, width: int, saved: dict[str, Any] | None) -> None:
        self._width = width
        self._samples: deque[bytes] = deque(maxlen=_MOST_SAMPLES)
        self._probes: deque[bool] = deque(maxlen=_MOST_PROBES)
        self._unfitted = 0
        self.fit: Fit | None = None
        if saved:
            rows = np.frombuffer(base64.b64decode(saved["samples"]), "<f2").reshape(-1, width + 1)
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

    def observe(self, features: Sequence[float], rejected: bool) -> None:
        self._samples.append(np.array([*features, rejected], "<f2").tobytes())
        self._unfitted += 1

    def observe_probe(self, rejected: bool) -> None:
        self._probes.append(rejected)

    def train(self) -> None:
        self._unfitted = 0
        table = np.frombuffer(b"".join(self._samples), "<f2").reshape(-1, self._width + 1)
        if len(table) < FEWEST_SAMPLES:
            return
        rows, rejected = table[:, :-1].astype(float), table[:, -1].astype(float)
        probes = list(self._probes)
        # Only probes can tell a fickle judge from matches that are really wrong, so they cap it.
        most = min(max(sum(probes) - 1, 0) / (len(probes) or 1), 0.3)
        noise = most
        weights = self.fit.weights if self.fit else np.zeros(self._width)
        prior = _PRIOR_PRECISION * np.eye(self._width)
        for _ in range(_STEPS):  # Expectation-maximisation, one Newton step a round.
            risk = 1 / (1 + np.exp(-(rows @ weights).clip(-30, 30)))
            wrong = rejected * risk / (risk + (1 - risk) * noise)
            curvature = (rows.T * (risk * (1 - risk))) @ rows + prior
            step = np.linalg.solve(curvature, rows.T @ (wrong - risk) - prior @ weights)
            size = float(np.abs(step).max())
            weights = weights + step / max(size, 1)
            if most:
                unjust = (rejected - wrong).sum() + sum(probes)
                noise = min(float(unjust / ((1 - wrong).sum() + len(probes))), most)
            if size < 1e-3:
                break
        safest = risk.argsort()[: len(risk) // 4]
        self.fit = Fit(weights, np.linalg.inv(curvature), noise, float(rejected[safest].mean()))
