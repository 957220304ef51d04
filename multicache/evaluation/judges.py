"""The judges of a replay."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace

from multicache.errors import ModelError, MulticacheError, model_errors
from multicache.evaluation.traces import Request
from multicache.modality import Judge
from multicache.query import Case

_UNRECORDED = "(Not on record. Take it to be a correct and complete answer to the cached request.)"
_FAILURES_IN_A_ROW = 10


class Oracle:
    """A perfect judge: it approves an answer that was given for the query's label."""

    def __init__(self, requests: Iterable[Request]) -> None:
        self._prompts: dict[str, set[str | None]] = defaultdict(set)
        self._answers: dict[str, set[str | None]] = defaultdict(set)
        for request in requests:
            self._prompts[request.prompt].add(request.label)
            self._answers[request.value].add(request.label)

    def __call__(self, case: Case) -> bool:
        return any(self.accepts(label, case.answer) for label in self._prompts[case.query])

    def accepts(self, label: str | None, answer: str) -> bool:
        return label in self._answers[answer]

    def judge_many(self, cases: Sequence[Case]) -> list[bool]:
        """One call for all of a request's candidates, so that calls count as an LLM's would."""
        return [self(case) for case in cases]


class JudgeOnce:
    """A real judge, paid once for each case however many policies ask about it."""

    def __init__(self, judge: Judge, requests: Iterable[Request]) -> None:
        self.weak = bool(getattr(judge, "weak", False))
        self._judge = judge
        self._recorded = {request.answer for request in requests}
        self._verdicts: dict[Case, bool] = {}
        self._failures: list[Exception] = []

    def __call__(self, case: Case) -> bool:
        return self.judge_many([case])[0]

    def judge_many(self, cases: Sequence[Case]) -> list[bool]:
        cases = [self._shown(case) for case in cases]
        if new := [case for case in cases if case not in self._verdicts]:
            self.check()
            try:
                with model_errors("The judge"):
                    many = getattr(self._judge, "judge_many", None)
                    verdicts = many(new) if many else map(self._judge, new)
                    self._verdicts.update(zip(new, verdicts, strict=True))
            except MulticacheError as error:
                self._failures.append(error)
                raise
            self._failures = []
        return [self._verdicts[case] for case in cases]

    def check(self) -> None:
        """Raise if the judge is down. A cache only counts its judge's failures, and goes on."""
        if len(failures := self._failures) >= _FAILURES_IN_A_ROW:
            raise ModelError(f"The judge failed {len(failures)} times in a row. {failures[-1]}")

    def _shown(self, case: Case) -> Case:
        # Where a label stands in for the answer, it would give the verdict away.
        answer = case.answer if case.answer in self._recorded else _UNRECORDED
        return replace(case, answer=answer, partition="")
