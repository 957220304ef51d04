import runpy
from pathlib import Path

import pytest

from multicache import Cache, Case, Matching
from multicache.text import LocalJudge, read_faq

ROOT = Path(__file__).parents[2]


@pytest.fixture(scope="module")
def judge():
    judge = LocalJudge()
    judge.load()
    return judge


def test_rewordings_are_promoted_and_the_near_miss_is_not(judge):
    faq = read_faq(ROOT / "assets" / "faq.csv")[:3]
    asked = [
        "I forgot my password, how can I change it?",
        "When does the store open?",
        "How do I cancel my order?",
    ]
    with Cache(text=Matching(judge=judge)) as cache:
        cache.curate(faq)
        for prompt in asked:
            cache.get(prompt)
        cache.drain()
        assert [cache.get(prompt).value for prompt in asked] == [faq[0][1], faq[1][1], None]


@pytest.mark.parametrize("answer", ["Use the chat button.", {"channel": "chat"}, b"\xff"])
def test_the_model_refuses_another_question_whatever_the_answer_is(judge, answer):
    assert not judge(Case("Which browsers do you support?", "How can I reach support?", answer))


def test_a_conflict_of_words_needs_no_model(monkeypatch):
    judge = LocalJudge()
    monkeypatch.setattr(judge, "load", pytest.fail)
    assert not judge(Case("Flights to Rome from Oslo", "Flights to Oslo from Rome", "At noon."))


def test_the_chatbot_example_shows_what_it_says(judge, monkeypatch, capsys):
    monkeypatch.setattr("multicache.text.LocalJudge", lambda: judge)
    runpy.run_path(str(ROOT / "examples" / "chatbot.py"), run_name="__main__")
    lines = capsys.readouterr().out.splitlines()
    outcomes = [line[3 : line.index("]")] for line in lines if line.startswith("  [")]
    assert outcomes == ["miss", "hit", "curated hit", "miss", "miss", "curated hit"]
