"""Spending an error budget: how much risk to accept, what to audit, and what the audits show."""

from collections import deque
from dataclasses import asdict, dataclass
from math import sqrt
from typing import Any

import numpy as np

from multicache.stats import Z_95, ErrorEstimate

HIGHEST_RISK = 0.2
"""No match is served above this estimated risk, whatever budget is left."""
_MARGIN, _UNAUDITED_MARGIN = 0.05, 0.18
"""Shares of the budget that are left for chance: always, and as far as risk goes unaudited."""
_HORIZON, _PAYBACK = 2000, 1000
"""The requests over which a saving is spent, and an overspend is paid back."""
_RECENT = 1000
_TRUST = 10
"""The wrong answers that audits must find before they outweigh the estimates."""
_FADE = 1 - 1 / 3000
_JUDGED_SHARE = 0.49
_AUDITS, _AUDITS_WHEN_BUSY = 2.0, 0.15
"""The chance of auditing a hit whose risk equals the budget, below and above that share."""
_EASING = 100
_LEAST_AUDITS = 0.02
_LONGEST_MEMORY = 200_000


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


@dataclass(slots=True)
class _Account:
    """In wrong answers. The sums fade, so that they follow the traffic."""

    balance: float = 0
    unaudited_risk: float = 0
    audited_risk: float = 0
    audited_wrong: float = 0

    @property
    def rate(self) -> float:
        """What a unit of estimated risk has really cost."""
        return (self.audited_wrong + _TRUST) / (self.audited_risk + _TRUST)


class Budget:
    def __init__(self, budget: float, saved: dict[str, Any] | None) -> None:
        self._budget = budget
        self._recent: deque[float] = deque(saved["recent"] if saved else (), _RECENT)
        self._tally = _Tally(**saved["tally"]) if saved else _Tally()
        self._account = _Account(**saved["account"]) if saved else _Account()
        self.cutoff = self._aim = 0.0
        self.set_cutoff()

    def saved(self) -> dict[str, Any]:
        recent = [round(risk, 5) for risk in self._recent]
        return {"recent": recent, "tally": asdict(self._tally), "account": asdict(self._account)}

    def audit_chance(self, risk: float) -> float:
        """In proportion to risk, as risky hits teach the most and hold most of the errors."""
        room = _JUDGED_SHARE * self._tally.requests - self._tally.judged
        # By degrees: a sudden switch would leave stretches of risky hits unseen.
        share = min(_AUDITS_WHEN_BUSY + max(room, 0) / _EASING, _AUDITS)
        return min(max(share * risk * max(self._account.rate, 1) / self._budget, _LEAST_AUDITS), 1)

    def request(self, risk: float | None, judged: bool) -> None:
        """Note a request, with the risk of serving it: 1 if it cannot be, None if unknown."""
        if risk is not None:
            self._recent.append(risk)
        account = self._account
        account.balance = min(account.balance + self._aim, _HORIZON * self._budget)
        self._tally.requests += 1
        self._tally.judged += judged
        if self._tally.requests > _LONGEST_MEMORY:
            self._tally = _Tally(**{name: n / 2 for name, n in asdict(self._tally).items()})

    def spared(self) -> None:
        """A request that was meant for the judge did not need it."""
        self._tally.judged -= 1

    def served(self, risk: float, chance: float, audited: bool) -> None:
        self._account.balance -= risk * self._account.rate
        self._account.unaudited_risk += risk
        self._tally.expected += risk
        self._tally.asked += audited
        self._tally.expected_variance += risk * (1 - chance) / chance

    def audited(self, risk: float, chance: float, wrong: float) -> None:
        account, assumed = self._account, self._account.rate
        account.unaudited_risk = max(account.unaudited_risk - risk, 0) * _FADE
        account.audited_risk = account.audited_risk * _FADE + risk
        account.audited_wrong = account.audited_wrong * _FADE + wrong
        # One verdict settles its own hit, and reprices those that were never audited.
        account.balance -= (
            wrong - risk * assumed + (account.rate - assumed) * account.unaudited_risk
        )
        self._tally.audited += 1
        self._tally.surprise += (wrong - risk) / chance
        self._tally.variance += (1 - chance) * ((wrong - risk) / chance) ** 2

    def set_cutoff(self) -> None:
        """The risk up to which recent requests, safest first, would have used the allowance."""
        risks = np.sort(np.array(self._recent))
        account = self._account
        unseen = (account.unaudited_risk + 1) / (account.unaudited_risk + account.audited_risk + 1)
        self._aim = self._budget * (1 - _MARGIN - _UNAUDITED_MARGIN * unseen)
        horizon = _HORIZON if account.balance > 0 else _PAYBACK
        per_request = max(self._aim + account.balance / horizon, 0.05 * self._budget)
        allowance = per_request * len(risks) / account.rate
        affordable = int(np.searchsorted(risks.cumsum(), allowance, "right"))
        # A match that is safer than the allowance cannot break it.
        least = per_request / account.rate
        self.cutoff = min(max(risks[affordable - 1] if affordable else 0, least), HIGHEST_RISK)

    def estimate(self) -> ErrorEstimate | None:
        tally = self._tally
        if not tally.audited:
            return None
        unanswered = max(tally.asked / tally.audited, 1)
        wrong = max(tally.expected + tally.surprise * unanswered, 0)
        spread = Z_95 * unanswered * sqrt(max(tally.variance, tally.expected_variance))
        # Audits that found nothing still leave room for about three in so many.
        unseen = 3 / tally.audited
        share, margin = wrong / tally.requests, spread / tally.requests
        return ErrorEstimate(min(share, 1), max(share - margin, 0), min(share + margin + unseen, 1))
