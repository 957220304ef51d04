"""The settings that decide what matches, for one modality."""

import warnings
from dataclasses import dataclass
from enum import Enum
from numbers import Real
from typing import Any, NamedTuple

from multicache.encoding import Encoder
from multicache.errors import SettingError
from multicache.modality import Judge, Modality


class Default(Enum):
    """Marks a setting that was left out, where None means "off"."""

    DEFAULT = "DEFAULT"

    def __repr__(self) -> str:
        return "DEFAULT"


DEFAULT = Default.DEFAULT
_DISTANCE_LIKE = 0.4


def check_positive(name: str, value: Any) -> None:
    if isinstance(value, bool) or not isinstance(value, Real) or not float(value) > 0:
        raise SettingError(f"{name} must be a number above 0, not {value!r}.")


class Resolved(NamedTuple):
    """A `Matching` with every default filled in."""

    threshold: float
    grey_floor: float
    judge: Judge | None
    guard: bool
    verify_dynamic: bool
    wait_for_judge: bool
    judge_timeout: float
    error_budget: float | None
    judge_rate: float | None

    @property
    def judge_is_cheap(self) -> bool:
        """It asks to be waited for, and is: a few more verdicts cost far less than a miss."""
        return self.wait_for_judge and getattr(self.judge, "waits", False)


@dataclass(frozen=True, slots=True)
class Matching:
    """How text or images are matched. What is left out takes the encoder's or modality's default.

    Thresholds are cosine similarities: higher is stricter. `judge_timeout` is in seconds,
    `judge_rate` in calls a second, and `error_budget` is a share of requests.
    """

    encoder: str | Encoder | None = None
    threshold: float | None = None
    grey_floor: float | None = None
    judge: Judge | Default | None = DEFAULT
    guard: bool = True
    verify_dynamic: bool = True
    wait_for_judge: bool | None = None
    judge_timeout: float = 30.0
    error_budget: float | Default | None = DEFAULT
    judge_rate: float | None = None

    def __post_init__(self) -> None:
        # Looked up on the class, because reading a fingerprint may load a model.
        if not isinstance(self.encoder, str | None) and not (
            hasattr(self.encoder, "encode")
            and (hasattr(type(self.encoder), "fingerprint") or hasattr(self.encoder, "fingerprint"))
        ):
            raise SettingError("encoder must be a name, or have `encode` and `fingerprint`.")
        if self.judge not in (None, DEFAULT) and not callable(self.judge):
            raise SettingError(f"judge must be callable as judge(case), not {self.judge!r}.")
        check_positive("judge_timeout", self.judge_timeout)
        if self.judge_rate is not None:
            check_positive("judge_rate", self.judge_rate)
        self._check_similarities()
        if self.error_budget is not None and self.error_budget is not DEFAULT:
            check_positive("error_budget", self.error_budget)
            if self.error_budget >= 1:
                raise SettingError("error_budget is a share of requests: 0.01 means 1%.")
            if not self.verify_dynamic:
                raise SettingError("error_budget needs verify_dynamic, as it audits every tier.")

    def _check_similarities(self) -> None:
        for name, value in (("threshold", self.threshold), ("grey_floor", self.grey_floor)):
            if value is not None and not (isinstance(value, Real) and 0 <= float(value) <= 1):
                raise SettingError(f"{name} is a cosine similarity from 0 to 1, not {value!r}.")
        if self.threshold is None:
            return
        if self.grey_floor is not None and self.grey_floor > self.threshold:
            raise SettingError(
                f"grey_floor ({self.grey_floor}) must not be above threshold ({self.threshold})."
            )
        if self.threshold < _DISTANCE_LIKE:
            warnings.warn(
                f"threshold={self.threshold} lets unrelated queries match. It is a similarity, "
                f"not a distance: did you mean {1 - self.threshold:g}?",
                stacklevel=4,
            )

    def resolve(self, modality: Modality[Any]) -> Resolved:
        def similarity(name: str, usual: float) -> float:
            given = getattr(self, name)
            return float(getattr(modality.encoder.model, name, usual) if given is None else given)

        guarded = modality.guarded_threshold if self.guard else None
        threshold = similarity("threshold", guarded or modality.threshold)
        judge = modality.default_judge() if self.judge is DEFAULT else self.judge
        budget = self.error_budget
        if budget is DEFAULT:
            trusted = judge is not None and not getattr(judge, "weak", False)
            learns = trusted and self.threshold is None and self.verify_dynamic
            budget = modality.error_budget if learns else None
        elif budget is not None and judge is None:
            raise SettingError("error_budget needs a judge, whose verdicts measure the error.")
        waits = (
            getattr(judge, "waits", False) if self.wait_for_judge is None else self.wait_for_judge
        )
        return Resolved(
            threshold,
            min(similarity("grey_floor", modality.grey_floor), threshold),
            judge,
            self.guard,
            self.verify_dynamic,
            bool(waits),
            self.judge_timeout,
            budget,
            self.judge_rate,
        )
