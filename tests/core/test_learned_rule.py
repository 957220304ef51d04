"""The learned rule on generated traffic: overlapping topics that no threshold separates well."""

import logging
import random

import numpy as np
import pytest

from multicache import Cache, Matching
from multicache.evaluation import EmbedOnce, Oracle, read_trace, split_history

TOPICS, WIDTH = 16, 48


class Traffic:
    """Also its own encoder and judge. A prompt is "TOPIC NUMBER"."""

    fingerprint, grey_floor = "topics", 0.2

    def __init__(self):
        chance = np.random.default_rng(0)
        self.centres = chance.normal(size=(TOPICS, WIDTH)) + 1.2 * chance.normal(size=WIDTH)
        self.asked, self.alive = 0, True

    def encode(self, queries):
        numbers = [tuple(map(int, query.split())) for query in queries]
        noise = [np.random.default_rng(number).normal(size=WIDTH) for _, number in numbers]
        return self.centres[[topic for topic, _ in numbers]] + 1.45 * np.array(noise)

    def __call__(self, case):
        if not self.alive:
            raise ConnectionError
        return case.query.split()[0] == case.answer.split()[0]

    def cache(self, store=None, **settings):
        return Cache(store, text=Matching(self, **{"judge": self, "guard": False} | settings))

    def run(self, cache, requests, model=str, scope=None):
        """The shares of hits and of wrong answers."""
        hits = wrong = 0
        for _ in range(requests):
            self.asked += 1
            topic = str(random.Random(self.asked).randrange(TOPICS))
            result = cache.get_or_compute(f"{topic} {self.asked}", model, scope=scope)
            cache.drain()
            hits += result.hit
            wrong += result.value.split()[0] != topic
        return hits / requests, wrong / requests


@pytest.fixture(scope="module")
def warm(tmp_path_factory):
    traffic, store = Traffic(), tmp_path_factory.mktemp("rule") / "c.db"
    with traffic.cache(store, error_budget=0.02) as cache:
        return traffic, store, traffic.run(cache, 2000), cache.stats()


def test_it_serves_much_within_the_budget_and_knows_its_error(warm):
    _, _, (hits, wrong), stats = warm
    assert hits > 0.5
    assert 0 < wrong <= 0.02
    assert stats.estimated_error.low <= wrong <= stats.estimated_error.high
    assert stats.audits > stats.repairs > 0


def test_a_smaller_budget_serves_less_and_errs_less(warm):
    traffic = Traffic()
    with traffic.cache(error_budget=0.005) as cache:
        hits, wrong = traffic.run(cache, 2000)
    assert 0.2 < hits < warm[2][0]
    assert wrong <= 0.005


def test_what_it_learned_survives_a_restart_but_carries_no_answer_across_scopes(warm):
    traffic, store, _, _ = warm
    with traffic.cache(store, error_budget=0.02) as cache:
        assert traffic.run(cache, 30)[0] > 0.5
        other = [cache.get(f"{topic} 1", scope="other") for topic in range(TOPICS)]
    assert {(result.hit, result.matched) for result in other} == {(False, None)}


def test_without_verdicts_it_grows_no_bolder(warm, caplog):
    traffic, store, _, _ = warm
    with traffic.cache(store, error_budget=0.02) as cache, caplog.at_level(logging.WARNING):
        before = traffic.run(cache, 300)[0]
        traffic.alive = False
        while cache.stats().judge_errors <= 100:
            traffic.run(cache, 50)
        after = traffic.run(cache, 100)[0]
        traffic.alive = True
    assert after < before / 2
    assert caplog.text.count("The judge raised") == 1


def test_a_fickle_judge_neither_stops_it_nor_leads_it_astray():
    traffic, chance = Traffic(), random.Random(0).random

    def fickle(case):
        return chance() >= 0.1 if traffic(case) else chance() < 0.02

    with traffic.cache(judge=fickle, error_budget=0.02) as cache:
        hits, wrong = traffic.run(cache, 2500)
    assert hits > 0.25
    assert wrong < 0.03


def test_a_model_that_repeats_its_answers_spares_the_judge():
    traffic = Traffic()
    with traffic.cache() as cache:
        traffic.run(cache, 600, model=lambda query: query.split()[0])
        stats = cache.stats()
    assert stats.judged_requests - stats.audits < 0.75 * stats.misses


def test_the_guard_stands_in_front_of_it(data):
    requests = read_trace(data / "text" / "banking77.csv")
    curated, rest = split_history([r for r in requests if "card" in r.label][:1200])
    encoder, oracle = EmbedOnce("minilm"), Oracle(requests)
    encoder.encode([request.prompt for request in rest])
    traps = {
        "I want to activate my card.": "I don't want to activate my card.",
        "Can I order 2 extra cards?": "Can I order 20 extra cards?",
        "Can you send my card to France?": "Can you send my card to Brazil?",
        "How do I freeze my card?": "How do I unfreeze my card?",
    }
    with Cache(text=Matching(encoder, judge=oracle)) as cache:
        cache.curate([(request.prompt, request.value) for request in curated])
        causes = []
        for request in rest:
            causes.append(cache.get_or_compute(request.prompt, lambda _, r=request: r.value).cause)
            cache.drain()
        assert causes.count("learned") > 200
        for cached, trap in traps.items():
            cache.put(cached, cache.get(cached).value or "activate_my_card")
            assert not cache.get(trap).hit, trap


def test_a_model_that_agrees_does_not_hide_a_dead_judge():
    traffic = Traffic()

    def label(query):
        return query.split()[0]

    with traffic.cache(error_budget=0.002) as cache:
        traffic.run(cache, 600, model=label)
        before = traffic.run(cache, 100, model=label)[0]
        traffic.alive = False
        traffic.run(cache, 500, model=label)
        assert traffic.run(cache, 100, model=label)[0] < before / 2
