import random
from dataclasses import replace

import pytest

from multicache import Case, Matching, ModelError, StoreError
from multicache.evaluation import EmbedOnce, Oracle, Request, replay
from multicache.evaluation.advice import Prices, caveats, recommend
from multicache.evaluation.comparison import KRITES, Comparison, Policy
from multicache.evaluation.grading import sampled_error, wilson
from multicache.evaluation.judges import JudgeOnce
from tests.fakes import Words

CURATED = [Request("reset my password", "password")]
# Word overlap puts the first at 0.87 from the curated prompt, and the second at 0.58.
NEAR = Request("reset my password please", "password")
FAR = Request("lost my old password", "password")
TRAP = Request("reset my password manager", "manager")


def plain(threshold=0.8):
    return Matching(encoder=Words(), threshold=threshold, guard=False)


def traffic(count, labelled=True):
    """Prompts whose first word is their topic."""
    draw = random.Random(0)
    words = ["red", "green", "blue", "small", "large", "old", "new", "spare"]
    topics = draw.choices(["card", "loan", "parcel"], k=count)
    return [
        Request(" ".join([topic, *draw.sample(words, 4)]), topic if labelled else None)
        for topic in topics
    ]


def same_topic(case):
    return case.query.split()[0] == case.cached_query.split()[0]


def compare(requests, judge=None, curated=(), budget=0.05, thresholds=(), encoder=None):
    comparison = Comparison(requests, curated, EmbedOnce(encoder or Words()), judge, budget, 20, {})
    return comparison, comparison.trials(thresholds)


def test_hits_curated_hits_and_wrong_hits_are_counted():
    run = replay([NEAR, TRAP, FAR, FAR], plain(), CURATED)
    assert (run.requests, run.hits, run.curated, run.wrong, run.judged) == (4, 3, 2, 1, 0)
    assert [outcome.wrong for outcome in run.outcomes] == [False, True, False, False]
    assert replay([NEAR, TRAP, FAR, FAR], plain(), CURATED, exact=True).hits == 1


def test_krites_promotes_what_the_oracle_approves():
    stranger = Request("lost my old parcel", "parcel")
    requests = [FAR, stranger, FAR, stranger]
    matching = Matching(Words(), 0.9, judge=Oracle([*CURATED, *requests]), **KRITES)
    run = replay(requests, matching, CURATED)
    assert (run.hits, run.curated, run.wrong, run.judged) == (2, 1, 0, 2)


def test_scopes_and_expiry_hold_in_a_replay():
    requests = [
        FAR._replace(scope=scope, time=time)
        for scope, time in zip("abaa", (1, 2, 3, 99), strict=True)
    ]
    run = replay(requests, plain(), ttl=10)
    assert [outcome.result.hit for outcome in run.outcomes] == [False, False, True, False]


def test_a_failing_store_voids_the_replay():
    with pytest.raises(StoreError, match="void"):
        replay([FAR], plain(), max_bytes=1)


def test_a_prompt_is_embedded_once_for_all_policies():
    encoder, requests = Words(), traffic(30)
    encoder.window = 64
    compare(requests, thresholds=[0.8], encoder=encoder)
    assert {encoder.encoded.count(request.prompt) for request in requests} == {1}
    assert EmbedOnce(encoder).window == 64


def test_a_real_judge_is_asked_once_and_sees_no_label():
    seen = []
    judge = JudgeOnce(lambda case: seen.append(case.answer) or True, [NEAR._replace(answer="Here")])
    for partition in "ab":
        judge.judge_many([Case("q", "c", a, partition=partition) for a in ("password", "Here")])
    assert len(seen) == 2
    assert "password" not in seen[0]
    assert seen[1] == "Here"


def test_the_interval_is_wilsons():
    assert wilson(10, 100) == pytest.approx((0.1, 0.0552, 0.1744), abs=1e-4)
    assert wilson(0, 380).high > 0.01 > wilson(0, 381).high


def test_a_graded_sample_brackets_the_true_error():
    truth = replay(traffic(300), plain(0.75))
    run = replay(traffic(300, labelled=False), plain(0.75))
    graded, error = sampled_error(run, same_topic, 60)
    assert 0 < graded.wrong < truth.wrong
    assert error.low < truth.wrong / 300 < error.high
    assert sampled_error(run, same_topic, 300)[1].estimate == truth.wrong / 300


def test_a_failed_grade_is_left_out_but_a_dead_judge_is_an_error():
    def flaky(case):
        if case.query.startswith("card"):
            raise TimeoutError("too slow")
        return True

    requests = traffic(60, labelled=False)
    assert sampled_error(replay(requests, plain()), flaky, 60)[1].estimate == 0
    cards = [request for request in requests if request.prompt.startswith("card")]
    with pytest.raises(TimeoutError):
        sampled_error(replay(cards, plain()), flaky, 60)
    with pytest.raises(ModelError, match="too slow"):
        compare(cards, judge=flaky)
    with pytest.raises(ModelError, match="times in a row"):
        compare([Request("loan", "loan"), *(each._replace(label="card") for each in cards)], flaky)


def test_the_search_finds_the_lowest_threshold_within_the_budget():
    _, trials = compare(traffic(120), curated=[Request("card", "card")])
    fixed = {each.threshold: each.run.wrong for each in trials if each.policy is Policy.THRESHOLD}
    best = next(trial.threshold for trial in trials if trial.policy is Policy.KRITES)
    assert fixed[best] <= 6 < fixed[round(best - 0.01, 2)]


def test_a_judge_is_recommended_only_if_it_pays():
    comparison, trials = compare(traffic(120), thresholds=[0.9])
    learned = trials[-1]
    assert learned.policy is Policy.LEARNED
    calls = learned.run.stats.judge_calls
    assert (
        Prices(2, 0.5).saving(learned) == 2 * learned.run.hits - 0.5 * calls < 2 * learned.run.hits
    )
    assert [each.when for each in recommend(comparison, trials, Prices(1, 5), None)] == [
        "Without a judge"
    ]
    always_hit = [o._replace(result=replace(o.result, hit=True)) for o in learned.run.outcomes]
    better = learned._replace(run=replace(learned.run, outcomes=always_hit), error=wilson(0, 120))
    advice = recommend(comparison, [*trials[:-1], better], Prices(1, 0.01), None)
    assert advice[-1].settings == "Cache(text=Matching(judge=your_judge, error_budget=0.05))"


def test_luck_on_a_short_trace_recommends_no_lower_threshold():
    comparison, trials = compare([NEAR, FAR] * 5, curated=CURATED, thresholds=[0.5])
    assert "threshold" not in recommend(comparison, trials, Prices(1, 1), None)[0].settings
    assert any("too short" in note for note in caveats(comparison, trials))


def test_with_nothing_to_grade_by_nothing_is_recommended():
    comparison, trials = compare(traffic(20, labelled=False))
    assert {trial.error for trial in trials} == {None}
    assert recommend(comparison, trials, Prices(1, 1), None) == []
