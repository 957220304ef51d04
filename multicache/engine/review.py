"""Putting a request's grey matches to the judge, and acting on the verdicts."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial

from multicache.encoding import Vectors
from multicache.engine.lane import Lane
from multicache.engine.request import Inspector, Request
from multicache.errors import MulticacheError, StoreError
from multicache.policy.decision import (
    MOST_CANDIDATES,
    MOST_CHEAP_CANDIDATES,
    Decision,
    Lesson,
    first_approved,
)
from multicache.policy.learned import Trial
from multicache.stores.records import FullEntry, Rank
from multicache.tiers.tier import Neighbour
from multicache.values import kin_of

Pair = tuple[Neighbour, FullEntry]

_SPEAKS_FOR_KEY = 0.9


@dataclass(slots=True)
class Review:
    lane: Lane
    request: Request
    vector: Vectors
    decision: Decision
    newest_curated: int
    computed: bytes | None = None
    """The model's answer, if the review waited for it."""
    asked: bool = False

    def queue(self) -> None:
        trial = self.decision.trial
        wait = False
        if trial and self.request.computes and not self.decision.serve:
            wait = trial.rule.answers_repeat
            self.request.on_answer = partial(self._answered, trial, wait)
        if not wait:
            self.lane.verifier.submit(self.request.name, self._run_aside)

    def _answered(self, trial: Trial, waited: bool, value: bytes) -> None:
        self.request.on_answer = None
        trial.rule.computed(trial, kin_of(value))
        if waited:
            self.computed = value
            self.lane.verifier.submit(self.request.name, self._run_aside)

    def waiting(self, inspector: Inspector) -> Callable[[float], Neighbour | None]:
        return partial(self.run, inspector=inspector)

    def run(
        self, deadline: float | None = None, inspector: Inspector | None = None
    ) -> Neighbour | None:
        """Returns the match that was approved, if any."""
        try:
            inspector = inspector or self.lane.inspector(self.request)
            pairs = self._eligible(inspector)
            verdicts = self._verdicts(pairs, inspector, deadline)
            approved = self._apply(pairs, verdicts, inspector)
        except StoreError as error:
            self.lane.ledger.report(error)
            return None
        if approved or len(verdicts) == len(pairs):
            self.settle()
        return approved

    def _run_aside(self) -> Neighbour | None:
        approved = self.run()
        if approved:
            with suppress(MulticacheError):  # This only spares the next lookup the work.
                self.lane.tiers.catch_up(self.request.place.dynamic)
        return approved

    def settle(self) -> None:
        """Spare this query's repeats another look at the static tier."""
        self.lane.settled.keep(hash(self.request.name), self.newest_curated)

    def _eligible(self, inspector: Inspector) -> list[Pair]:
        pairs: list[Pair] = []
        judged = 0
        most = MOST_CHEAP_CANDIDATES if self.lane.settings.judge_is_cheap else MOST_CANDIDATES
        inspector.read(self.decision.candidates[:most])
        for near in self.decision.candidates:
            if len(pairs) + judged == most:
                break
            entry = inspector.entry(near)
            if entry is None:
                continue
            if inspector.by_value and any(entry.value == other.value for _, other in pairs):
                continue
            judged += entry.verdict == 0
            if not inspector.barred(near):
                pairs.append((near, entry))
        return pairs

    def _verdicts(
        self, pairs: list[Pair], inspector: Inspector, deadline: float | None
    ) -> dict[int, bool]:
        """By answer id. No one is asked about what was approved before, or what the model said."""
        verdicts = {e.answer_id: True for _, e in pairs if e.verdict or e.value == self.computed}
        unknown = [entry for _, entry in pairs if entry.answer_id not in verdicts]
        if not unknown or verdicts.get(pairs[0][1].answer_id):
            return verdicts
        verifier = self.lane.verifier
        self.lane.ledger.counters.add("judged_requests")
        for batch in [unknown] if verifier.takes_many else [[entry] for entry in unknown]:
            replies = verifier.ask([inspector.case(entry) for entry in batch], deadline)
            if replies is None:
                # What was known without the judge must not pass for a sign of its life.
                return verdicts if self.asked or not self.decision.trial else {}
            self.asked = True
            verdicts.update(zip((entry.answer_id for entry in batch), replies, strict=True))
            if any(replies) and self.decision.trial is None:
                break
        return verdicts

    def _apply(
        self, pairs: list[Pair], verdicts: dict[int, bool], inspector: Inspector
    ) -> Neighbour | None:
        if not verdicts:
            return None
        entries, trial = dict(pairs), self.decision.trial
        judged = [
            (near, verdicts[near.answer_id]) for near in entries if near.answer_id in verdicts
        ]
        lesson = (
            trial.rule.learn(trial, judged, self.asked, self.computed is not None)
            if trial
            else first_approved(judged)
        )
        if lesson.promote and not self._promote(lesson.promote, entries[lesson.promote]):
            return None
        self.lane.ledger.store.record(self.request.subject.digest, verdicts)
        if trial:
            self._follow_up(trial, lesson, entries, inspector)
        return lesson.promote

    def _follow_up(
        self,
        trial: Trial,
        lesson: Lesson,
        entries: dict[Neighbour, FullEntry],
        inspector: Inspector,
    ) -> None:
        ledger, verifier = self.lane.ledger, self.lane.verifier
        ledger.counters.add("audits", self.decision.serve)
        for kin, into in lesson.merges:
            ledger.store.merge(self.request.place.dynamic, kin, into)
        if lesson.wrong:
            ledger.counters.add("repairs")
            # An answer's own key is right by definition, and a distant query says little of a key.
            promoted = entries[lesson.wrong].rank in (Rank.PROMOTED, Rank.PROMOTED_TO_CURATED)
            if promoted and lesson.wrong.similarity >= _SPEAKS_FOR_KEY:
                ledger.store.remove_key(lesson.wrong.key_id)
        if lesson.probe and lesson.promote:
            case = inspector.case(entries[lesson.promote])
            own = replace(case, cached_query=case.query, cached_text=case.text)
            verifier.submit("probe", lambda: trial.rule.probed(verifier.ask([own])))
        if trial.rule.stale:
            verifier.submit("train", trial.rule.train)

    def _promote(self, near: Neighbour, entry: FullEntry) -> bool:
        """False if an invalidation has reached the answer since the request began."""
        lane, request, ledger = self.lane, self.request, self.lane.ledger
        curated = entry.rank in (Rank.CURATED, Rank.PROMOTED_TO_CURATED)
        rank = Rank.PROMOTED_TO_CURATED if curated else Rank.PROMOTED
        partition, expiry = request.place.dynamic, ledger.expiry(request.ttl)
        stored_query = lane.modality.reduced(request.subject)
        key = lane.new_key(stored_query, self.vector, partition, near.kin, rank, expiry)
        assert request.fence is not None
        stored = ledger.promote(key, entry.answer_id, request.fence)
        if stored:
            ledger.counters.add("promotions")
            lane.modality.remember(request.subject, partition)
        return stored is not None
