import csv
import subprocess
import sys

import numpy as np
import pytest

from multicache import (
    NO_SCOPE,
    Answer,
    Cache,
    InputError,
    Matching,
    ModelError,
    MulticacheError,
    Query,
    SettingError,
    TooLargeError,
)
from tests.fakes import Words

ASKED, SIMILAR = "one two three four five", "one two three four five six"


def never(query):
    raise AssertionError(f"the model was called for {query!r}")


def test_a_miss_is_stored_and_serves_repeats_and_similar_queries(make):
    encoder = Words()
    cache = make(encoder=encoder)
    miss = cache.get_or_compute(ASKED, str.upper)
    assert (miss.hit, miss.tier, miss.value) == (False, None, ASKED.upper())
    assert cache.get_or_compute(ASKED, never).cause == "exact"
    for _ in range(2):
        hit = cache.get_or_compute(SIMILAR, never)
        assert (hit.value, hit.tier, hit.matched) == (ASKED.upper(), "dynamic", ASKED)
    assert hit.similarity == pytest.approx((5 / 6) ** 0.5)
    assert encoder.encoded.count(ASKED) == encoder.encoded.count(SIMILAR) == 1
    far = cache.get("one seven")
    assert (far.hit, far.matched, far.cause) == (False, ASKED, "below_threshold")
    assert cache.stats().misses_by_cause == {"empty": 1, "below_threshold": 1}


@pytest.mark.parametrize("value", [None, "", b"", b"\0\xff", 0, 1.5, False, "\ud800", {"a": [1]}])
def test_values_come_back_as_they_were(make, value):
    cache = make()
    cache.put(ASKED, value)
    result = cache.get(ASKED)
    assert result.hit
    assert (result.value, type(result.value)) == (value, type(value))


def test_changing_a_served_value_does_not_change_the_cache(make):
    cache = make()
    cache.get_or_compute(ASKED, lambda _: [1]).value.append(2)
    cache.get(ASKED).value.append(3)
    assert cache.get(ASKED).value == [1]


def test_the_static_tier_comes_first_even_for_an_older_exact_answer(make):
    cache = make()
    cache.get_or_compute(SIMILAR, lambda _: "model")
    cache.curate([(ASKED, "vetted")])
    result = cache.get(SIMILAR)
    assert (result.value, result.tier, result.curated) == ("vetted", "static", True)


def test_an_answer_curated_during_the_model_call_is_not_shadowed(make):
    cache = make()
    cache.get_or_compute(SIMILAR, lambda _: cache.curate([(ASKED, "vetted")]))
    assert cache.get(SIMILAR).value == "vetted"


def test_curated_answers_serve_only_their_own_context(make):
    cache = make()
    cache.curate([(ASKED, "plain")])
    cache.curate([(ASKED, "french")], context="fr")
    values = [cache.get(ASKED, context=context).value for context in (None, "fr", "de", {})]
    assert values == ["plain", "french", None, None]


def test_a_hit_does_not_extend_an_expiry_and_curated_answers_stay(make, clock):
    cache = make()
    cache.put(ASKED, "short", ttl=10)
    cache.put("daily", "default")
    cache.put("lasting", "kept", ttl=None)
    cache.curate([("vetted", "kept")])
    clock.now += 9
    assert cache.get(SIMILAR).hit
    clock.now += 2
    assert not cache.get(ASKED).hit
    assert cache.get("daily").hit
    clock.now += 86_400
    assert [cache.get(query).hit for query in ("daily", "lasting", "vetted")] == [False, True, True]


def test_expired_neighbours_do_not_hide_a_live_one(make, clock):
    cache = make()
    cache.put(f"{SIMILAR} far off", "live")
    for spaces in range(1, 12):
        cache.put(SIMILAR + " " * spaces, "dead", ttl=1)
    assert cache.get(SIMILAR).value == "dead"
    clock.now += 2
    assert cache.get(SIMILAR).value == "live"


def test_the_least_recently_used_goes_first_and_curated_answers_never(make):
    cache = make(capacity=2)
    cache.curate([("vetted", 0)])
    cache.put("first", 1)
    cache.put("second", 2)
    cache.get("first")
    cache.put("third", 3)
    assert {entry.query for entry in cache.entries()} == {"vetted", "first", "third"}


def test_invalidation_filters(make):
    cache = make()
    alice, bob = {"tenant": "acme", "user": "alice"}, {"tenant": "acme", "user": 7}
    for scope in (alice, bob, "other", None):
        cache.put("plain", 1, scope=scope)
        cache.get_or_compute("priced", lambda _: Answer(2, tags=["pricing"]), scope=scope)
        cache.curate([("vetted", 3)], scope=scope)
    with pytest.raises(InputError, match="Name a scope or a tag"):
        cache.invalidate()
    assert cache.invalidate(scope={"user": "7"}, tag="pricing") == 1
    assert cache.invalidate(tag="pricing") == 3
    assert cache.invalidate(scope={"tenant": "acme"}) == 2
    assert cache.get("vetted", scope=alice).hit
    assert cache.invalidate(scope=NO_SCOPE, curated=True) == 2
    assert cache.get("plain", scope="other").hit


def test_a_late_model_answer_survives_only_unrelated_invalidations(make):
    cache = make()
    for query, tag in (("withdrawn", "doc"), ("kept", "other")):
        cache.get_or_compute(query, lambda _, tag=tag: cache.invalidate(tag=tag), tags=["doc"])
    assert [entry.query for entry in cache.entries()] == ["kept"]


def test_a_put_beats_a_model_answer_that_arrives_later(make):
    cache = make()
    cache.get_or_compute(ASKED, lambda query: cache.put(query, "put") or "model")
    assert cache.get(ASKED).value == "put"


def test_answers_that_ask_not_to_be_stored_or_matched(make):
    cache = make()
    assert cache.get_or_compute(ASKED, lambda _: Answer("once", store=False)).value == "once"
    assert not cache.get(ASKED).hit
    cache.get_or_compute(ASKED, lambda _: Answer("tool call", exact=True))
    assert cache.get(ASKED).value == "tool call"
    assert cache.get(SIMILAR).cause == "not_identical"


def test_a_refresh_replaces_the_older_answer(make):
    cache = make()
    cache.get_or_compute(ASKED, lambda _: "old")
    lookup = cache.lookup(ASKED, refresh=True)
    assert not lookup.result.hit
    lookup.store("new")
    assert cache.get(ASKED).value == "new"


@pytest.mark.parametrize("option", ["refresh", "exact"])
def test_an_answer_that_skipped_the_static_tier_does_not_shadow_it(make, option):
    cache = make()
    cache.curate([(ASKED, "vetted")])
    cache.lookup(SIMILAR, **{option: True}).store("the model's")
    assert cache.get(SIMILAR).value == "vetted"


def test_a_rejected_match_is_not_served_again_by_any_worker(make, tmp_path):
    one, other = make(tmp_path / "c.db"), make(tmp_path / "c.db")
    one.curate([(ASKED, "vetted"), (ASKED + " ", "vetted")], scope="acme")
    served = one.get(SIMILAR, scope="acme")
    assert not other.reject(served.id, scope="globex")
    assert one.get(SIMILAR, scope="acme").hit
    assert other.reject(served.id, scope="acme")
    assert one.get(SIMILAR, scope="acme").cause == "rejected"
    assert one.get(ASKED, scope="acme").hit
    own = one.get_or_compute("fresh", lambda _: "poor")
    assert other.reject(own.id)
    assert not one.get("fresh").hit


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda c: c.put(" \n", 1), "empty"),
        (lambda c: c.put(7, 1), "not int"),
        (lambda c: c.put(Query(), 1), "neither"),
        (lambda c: c.put("\ud800", 1), "surrogate"),
        (lambda c: c.put(b"not a picture", 1), "none of the formats"),
        (lambda c: c.put("q", {1, 2}), "JSON"),
        (lambda c: c.put("q", {1: 2}), "changed"),
        (lambda c: c.put("q", float("nan")), "JSON"),
        (lambda c: c.get_or_compute("q", lambda _: object()), "JSON"),
        (lambda c: c.put("q", 1, scope={}), "empty"),
        (lambda c: c.put("q", 1, scope={"tenant": None}), "tenant"),
        (lambda c: c.put("q", 1, context=object()), "context"),
        (lambda c: c.put("q", 1, tags=[3]), "tag"),
        (lambda c: c.put("q", 1, ttl=0), "ttl"),
        (lambda c: c.curate([("good", 1), ("", 2)]), "Pair 2.*empty"),
        (lambda c: c.curate([("twice", 1), ("twice", 2)]), "another answer"),
        (lambda c: c.curate(("ab", "cd")), "Pair 1"),
        (lambda c: c.reject("nonsense"), "id"),
    ],
)
def test_bad_input_names_its_cause_and_changes_nothing(make, call, cause):
    cache = make()
    with pytest.raises(MulticacheError, match=cause):
        call(cache)
    assert not list(cache.entries())


def test_input_past_a_limit_is_refused(make):
    with pytest.raises(TooLargeError, match="limit"):
        make().get("x" * 1_000_001)
    with pytest.raises(TooLargeError, match="limit"):
        make().put("q", bytes(16 * 2**20 + 1))


@pytest.mark.parametrize(
    "settings",
    [
        {"threshold": 1.5},
        {"threshold": float("nan")},
        {"threshold": 0.6, "grey_floor": 0.7},
        {"error_budget": 1, "judge": bool},
        {"error_budget": 0.01},
        {"judge": "yes"},
        {"judge_timeout": 0},
        {"encoder": "no-such-encoder"},
        {"encoder": "clip"},
        {"encoder": object()},
    ],
)
def test_unsound_settings_are_refused(settings):
    with pytest.raises(SettingError):
        Cache(text=Matching(**settings))


def test_a_distance_given_as_a_threshold_draws_a_warning():
    with pytest.warns(UserWarning, match="did you mean 0.9"):
        Matching(threshold=0.1)


class Fixed:
    fingerprint = "fixed"

    def __init__(self, row):
        self.encode = lambda queries: [row] * len(queries)


@pytest.mark.parametrize("row", [[0.0, 0.0], [np.nan, 1.0], [np.inf, 1.0], 1.0])
def test_unusable_vectors_never_reach_the_index(make, row):
    cache = make(encoder=Fixed(row))
    with pytest.raises(ModelError, match="Fixed"):
        cache.put(ASKED, 1)
    assert not list(cache.entries())


def test_an_encoder_that_confuses_everything_is_found_out(make):
    with pytest.warns(UserWarning, match="unrelated"):
        make(encoder=Fixed([1.0, 2.0])).put(ASKED, 1)


def test_a_store_asks_for_the_encoder_object_that_filled_it(make, tmp_path):
    make(tmp_path / "c.db").put(ASKED, 1, ttl=None)
    with Cache(tmp_path / "c.db") as cache:
        assert cache.get(ASKED).hit
        with pytest.raises(SettingError, match="Pass it again"):
            cache.get(SIMILAR)


def test_a_closed_cache_says_so(make):
    cache = make()
    cache.close()
    with pytest.raises(MulticacheError, match="closed"):
        cache.get(ASKED)


def test_importing_loads_no_model_library():
    heavy = "{'torch', 'onnxruntime', 'tokenizers', 'cv2', 'PIL', 'hnswlib', 'redis'}"
    code = f"import sys, multicache; print(sorted({heavy} & set(sys.modules)))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "[]"


def test_a_real_trace_still_hits_after_reopening(data, tmp_path):
    with (data / "text" / "banking77.csv").open(newline="") as file:
        rows = [(row["prompt"], row["label"]) for row in csv.DictReader(file)]
    with Cache(tmp_path / "c.db") as cache:
        first = [cache.get_or_compute(p, lambda _, label=label: label) for p, label in rows[:3000]]
    with Cache(tmp_path / "c.db") as cache:
        stored = [row for row, result in zip(rows, first, strict=False) if not result.hit]
        assert all(cache.get(prompt).value == label for prompt, label in stored)
        unseen = [(cache.get(prompt), label) for prompt, label in rows[3000:3500]]
    assert sum(result.hit for result, _ in unseen) > 50
    assert sum(result.hit and result.value != label for result, label in unseen) <= 10
