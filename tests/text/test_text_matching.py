"""Default matching, with the real encoders."""

import numpy as np
import pytest
from multicache_encoders.minilm import MiniLM
from multicache_encoders.sbert import SentenceTransformers

from multicache import Cache, Matching

STORED = {
    "How do I reset my password?": "password",
    "What are your opening hours?": "hours",
    "How do I cancel my subscription?": "subscription",
}
ASKED = {
    "I forgot my password, how can I change it?": 0.89,
    "When does the store open?": 0.61,
    "How do I cancel my order?": 0.71,
}
# Short enough for the guard, and longer than the encoder's window.
MANUAL = "The pump must be oiled, dried and stored in a box. " * 30


@pytest.fixture(scope="module")
def sbert():
    return SentenceTransformers()


def test_both_encoders_give_the_known_similarities(sbert):
    for encoder in (sbert, MiniLM()):
        vectors = encoder.encode([*STORED, *ASKED])
        vectors = vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
        scores = np.vecdot(vectors[:3], vectors[3:])
        assert scores == pytest.approx(list(ASKED.values()), abs=0.02)


def test_counting_tokens_leaves_the_model_alone(sbert):
    before = sbert.encode([MANUAL])
    assert len(sbert.tokenizer.encode(MANUAL)) > sbert.window == 256
    assert sbert.encode([MANUAL + "more"]) == pytest.approx(before, abs=1e-5)


def test_the_fingerprint_follows_the_weights_and_not_the_folder(sbert, tmp_path):
    from sentence_transformers import SentenceTransformer

    model = SentenceTransformer("sentence-transformers/all-MiniLM-L6-v2")
    model.save(str(tmp_path / "copy"), create_model_card=False)
    next(model.parameters()).data += 0.001
    model.save(str(tmp_path / "retrained"), create_model_card=False)
    assert SentenceTransformers(str(tmp_path / "copy")).fingerprint == sbert.fingerprint
    assert SentenceTransformers(str(tmp_path / "retrained")).fingerprint != sbert.fingerprint


def test_without_a_judge_typos_hit_and_the_near_miss_does_not():
    with Cache() as cache:
        cache.curate(STORED.items())
        assert cache.get("hi, how do i reset my pasword").value == "password"
        refused = cache.get("How do I cancel my order?")
        assert (refused.hit, refused.cause) == (False, "replaced")
        assert "'order' where the cached one has 'subscription'" in refused.reason


def test_without_the_guard_the_threshold_is_strict():
    with Cache(text=Matching(guard=False)) as cache:
        cache.curate(STORED.items())
        assert cache.get("How do I cancel my order?").cause == "below_threshold"


@pytest.mark.parametrize(
    ("cause", "stored", "asked"),
    [
        ("too_long", f"{MANUAL} How is it oiled?", f"{MANUAL} Where is it stored?"),
        ("too_long", "pump " * 199_000 + "on", "pump " * 199_000 + "off"),
        ("unreadable", "My review: 👍", "My review: 👎"),
        ("language", "我喜欢猫", "我喜欢狗"),
        ("language", "Ich will mein Abo kündigen", "Ich will mein Abo nicht kündigen"),
        ("language", "Quiero un café con azúcar", "Quiero un café sin azúcar"),
    ],
    ids=["window", "huge", "emoji", "chinese", "german", "spanish"],
)
def test_what_cannot_be_read_matches_exactly_even_with_a_lenient_judge(cause, stored, asked):
    with Cache(text=Matching(judge=lambda case: True, error_budget=None)) as cache:
        cache.put(stored, "answer")
        for _ in range(2):
            result = cache.get(asked)
            cache.drain()
            assert (result.hit, result.cause) == (False, cause)
        assert cache.get(stored).hit
