"""Spending an error budget: how much risk to accept, what to audit, and what the audits show."""

from collections import deque
from dataclasses import asdict, dataclass
from math import sqrt
from typing import Any

import numpy as np

from multicache.stats import ErrorEstimate

HIGHEST_RISK = 0.15
"""No match is served above this estimated risk, whatever budget is left."""
_AIM = 0.9
"""The share of the budget that is spent. The rest is margin for chance."""
_HORIZON = 1500
"""The requests over which an overspend is paid back, or a saving is spent."""
_RECENT = 1000
_JUDGED_SHARE = 0.48
_LEAST_AUDITS = 0.04
_LONGEST_MEMORY = 200_000
_Z = 1.96


@dataclass(slots=True)
class _Tally:
    requests: float = 0
    judged: float = 0
    expected: float = 0
    """The summed risk of what was served."""
    asked: float = 0
    audited: float = 0
    surprise: float = 0
    """Wrong answers beyond `expected`, scaled up from the audits to all hits."""
    variance: float = 0
    expected_variance: float = 0


class Budget:
    def __init__(self, budget: float, saved: dict[str, Any] | None) -> None:
        self._budget = budget
        self._recent: deque[float] = deque(saved["recent"] if saved else (), _RECENT)
        self._tally = _Tally(**saved["tally"]) if saved else _Tally()
        self._balance = min(saved["balance"], 0.0) if saved else 0.0
        self.cutoff = 0.0
        self.set_cutoff()

    def saved(self) -> dict[str, Any]:
        recent = [round(risk, 5) for risk in self._recent]
        return {"recent": recent, "tally": asdict(self._tally), "balance": self._balance}

    def audit_chance(self, risk: float) -> float:
        """Risky hits teach the most, so they get what the misses leave of the judge's share."""
        tally = self._tally
        if tally.judged >= _JUDGED_SHARE * tally.requests:
            return _LEAST_AUDITS
        return min(max(risk / (_AUDIT * self._budget), _LEAST_AUDITS), 1)

    def request(self, risk: float | None, judged: bool) -> None:
        """Note a request, with the risk of serving it: 1 if it cannot be, None if unknown."""
        if risk is not None:
            self._recent.append(risk)
        self._balance = min(self._balance + _AIM * self._budget, _HORIZON * self._budget)
        self._tally.requests += 1
        self._tally.judged += judged
        if self._tally.requests > _LONGEST_MEMORY:
            self._tally = _Tally(**{name: n / 2 for name, n in asdict(self._tally).items()})

    def served(self, risk: float, chance: float, audited: bool) -> None:
        self._balance -= risk
        self._tally.expected += risk
        self._tally.asked += audited
        self._tally.expected_variance += risk * (1 - chance) / chance

    def audited(self, risk: float, chance: float, wrong: float) -> None:
        self._balance -= wrong - risk
        self._tally.audited += 1
        self._tally.surprise += (wrong - risk) / chance
        self._tally.variance += (1 - chance) * ((wrong - risk) / chance) ** 2

    def set_cutoff(self) -> None:
        """The risk up to which recent requests, safest first, would have used the allowance."""
        risks = np.sort(np.array(self._recent))
        allowance = (_AIM * self._budget + self._balance / _HORIZON) * len(risks)
        allowance = max(allowance, 0.05 * self._budget * len(risks))
        affordable = int(np.searchsorted(risks.cumsum(), allowance, "right"))
        # A match that is safer than the budget cannot break it, unless the audits say otherwise.
        least = _AIM * self._budget if self._balance >= 0 else 0
        self.cutoff = min(max(risks[affordable - 1] if affordable else 0, least), HIGHEST_RISK)

    def estimate(self) -> ErrorEstimate | None:
        tally = self._tally
        if not tally.audited:
            return None
        unanswered = max(tally.asked / tally.audited, 1)
        wrong = max(tally.expected + tally.surprise * unanswered, 0)
        spread = _Z * unanswered * sqrt(max(tally.variance, tally.expected_variance))
        # Audits that found nothing still leave room for about three in so many.
        unseen = 3 / tally.audited
        share, margin = wrong / tally.requests, spread / tally.requests
        return ErrorEstimate(min(share, 1), max(share - margin, 0), min(share + margin + unseen, 1))


_AUDIT = 1.0
