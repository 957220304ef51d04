import asyncio
import threading

import pytest

KRITES = {"error_budget": None, "verify_dynamic": False, "wait_for_judge": False}
ASKED, GREY, DRIFTED = "one two three four", "one two three five", "one two five six"


class Judge:
    def __init__(self, verdict=True):
        self.verdict, self.cases = verdict, []
        self.started, self.gate = threading.Event(), threading.Event()
        self.gate.set()

    def __call__(self, case):
        self.cases.append(case)
        self.started.set()
        self.gate.wait(60)
        if isinstance(self.verdict, Exception):
            raise self.verdict
        return self.verdict


@pytest.fixture
def judge():
    judge = Judge()
    yield judge
    judge.gate.set()


@pytest.mark.parametrize("verdict_first", [True, False])
def test_a_promotion_beats_the_model_in_either_order(make, judge, verdict_first):
    cache = make(judge=judge, **KRITES)
    cache.curate([(ASKED, "vetted")])
    judge.gate.clear()

    def model(_):
        if verdict_first:
            judge.gate.set()
            cache.drain()
        return "model"

    assert cache.get_or_compute(GREY, model).value == "model"
    judge.gate.set()
    cache.drain()
    result = cache.get(GREY)
    assert (result.value, result.tier, result.curated) == ("vetted", "dynamic", True)
    assert [(c.query, c.cached_query, c.answer) for c in judge.cases] == [(GREY, ASKED, "vetted")]


def test_as_published_only_the_nearest_curated_answer_is_judged(make, judge):
    judge.verdict = False
    cache = make(judge=judge, **KRITES)
    cache.curate([(ASKED, "nearest"), ("one two seven eight", "second")])
    cache.put("one two three nine", "dynamic")
    cache.get(GREY)
    cache.drain()
    assert [case.answer for case in judge.cases] == ["nearest"]


def test_dynamic_answers_are_judged_too_but_at_most_four(make, judge):
    judge.verdict = False
    cache = make(judge=judge)
    for number in range(9):
        cache.put(f"one two three n{number}", number)
    for _ in range(3):
        assert not cache.get(GREY).hit
        cache.drain()
    assert len({case.answer for case in judge.cases}) == len(judge.cases) == 4


def test_the_judge_sees_the_answers_own_query_and_never_a_promoted_key(make, judge):
    cache = make(judge=judge)
    cache.put(ASKED, "answer")
    for query in (GREY, DRIFTED):
        cache.get(query)
        cache.drain()
    assert [case.cached_query for case in judge.cases] == [ASKED, ASKED]


def test_a_promotion_goes_with_its_answer(make, judge, clock):
    cache = make(judge=judge)
    cache.put(ASKED, "answer", ttl=10)
    cache.get(GREY)
    cache.drain()
    assert cache.get(GREY).hit
    clock.now += 11
    assert not cache.get(GREY).hit


def test_a_new_value_drops_promotions_and_verdicts(make, judge):
    cache = make(judge=judge)
    for value in ("old", "new"):
        cache.curate([(ASKED, value)])
        assert not cache.get(GREY).hit
        cache.drain()
    assert [case.answer for case in judge.cases] == ["old", "new"]


@pytest.mark.parametrize("reach", [{"tag": "faq"}, {"scope": "acme"}])
def test_a_late_verdict_revives_nothing(make, judge, reach):
    cache = make(judge=judge)
    cache.curate([(ASKED, "vetted")], scope="acme", tags=["faq"])
    judge.gate.clear()
    cache.get(GREY, scope="acme")
    assert judge.started.wait(60)
    cache.invalidate(**reach)
    judge.gate.set()
    cache.drain()
    assert cache.stats().entries == 0


@pytest.mark.parametrize("verdict", [RuntimeError("down"), "no", 0.3, None])
def test_a_failing_judge_approves_nothing_and_is_asked_again(make, judge, verdict):
    judge.verdict = verdict
    cache = make(judge=judge)
    cache.curate([(ASKED, "vetted")])
    cache.get_or_compute(GREY, lambda _: "model")
    cache.drain()
    assert (cache.stats().judge_errors, cache.stats().promotions) == (1, 0)
    judge.verdict = True
    assert cache.get(GREY).value == "model"
    cache.drain()
    assert cache.get(GREY).value == "vetted"


@pytest.mark.parametrize("waits", [False, True])
def test_a_hung_judge_times_out_and_its_late_approval_is_ignored(make, judge, waits):
    cache = make(judge=judge, judge_timeout=0.05, wait_for_judge=waits)
    cache.curate([(ASKED, "vetted")])
    judge.gate.clear()
    assert cache.get_or_compute(GREY, lambda _: "model").value == "model"
    cache.drain()
    judge.gate.set()
    cache.drain()
    assert (cache.stats().judge_timeouts, cache.stats().promotions) == (1, 0)


def test_the_queue_is_bounded(make, judge, monkeypatch):
    monkeypatch.setattr("multicache.modality.Modality.backlog", 5)
    cache = make(judge=judge)
    cache.curate([(ASKED, "vetted")])
    judge.gate.clear()
    for number in range(12):
        cache.get(f"one two three n{number}")
    judge.gate.set()
    cache.drain()
    assert (cache.stats().judge_dropped, len(judge.cases)) == (7, 5)


def test_the_rate_limit_turns_away_a_request_that_would_wait_too_long(make, judge):
    judge.verdict = False
    cache = make(judge=judge, wait_for_judge=True, judge_rate=0.001)
    cache.curate([(ASKED, "vetted")])
    cache.get(GREY)
    cache.get(DRIFTED)
    assert (len(judge.cases), cache.stats().judge_dropped) == (1, 1)


def test_a_waiting_request_is_served_on_approval(make, judge):
    cache = make(judge=judge, wait_for_judge=True)
    cache.curate([(ASKED, "vetted")])
    result = cache.get_or_compute(GREY, pytest.fail)
    assert (result.value, result.cause) == ("vetted", "approved")


def test_a_waiting_request_is_not_served_what_was_withdrawn_meanwhile(make):
    cache = make(judge=lambda _: cache.invalidate(tag="faq") == 1, wait_for_judge=True)
    cache.curate([(ASKED, "vetted")], tags=["faq"])
    assert cache.get_or_compute(GREY, lambda _: "model").value == "model"
    assert cache.stats().judge_approvals == 1


def test_a_judge_may_be_async_and_take_several_cases(make):
    class Many:
        async def __call__(self, case):
            raise AssertionError("asked one at a time")

        async def judge_many(self, cases):
            await asyncio.sleep(0)
            return [case.answer == "right" for case in cases]

    cache = make(judge=Many())
    cache.put(ASKED, "wrong")
    cache.put("one two seven eight", "right")
    cache.get(GREY)
    cache.drain()
    assert (cache.get(GREY).value, cache.stats().judge_calls) == ("right", 1)
