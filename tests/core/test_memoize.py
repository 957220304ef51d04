import asyncio
from dataclasses import dataclass
from functools import partial

import pytest

from multicache import InputError, SettingError

ASKED, SIMILAR = "one two three four five", "one two three four five six"


def test_the_query_matches_by_meaning_and_the_rest_exactly(make):
    cache = make()
    cache.curate([(ASKED, "an FAQ answer")])

    @cache.memoize
    def translate(text, language="fr"):
        return f"{text} in {language}"

    @cache.memoize
    def summarise(text, language="fr"):
        return "summary"

    assert translate(ASKED) == translate(language="fr", text=SIMILAR) == f"{ASKED} in fr"
    assert translate(SIMILAR, "de") == f"{SIMILAR} in de"
    assert summarise(ASKED) == "summary"


def test_async_functions_with_a_named_query_and_a_scope_from_the_arguments(make):
    cache = make()

    @cache.memoize(query="question", scope=lambda tenant, question: tenant, tags=["bot"])
    async def answer(tenant, question):
        return question

    assert asyncio.run(answer("acme", ASKED)) == asyncio.run(answer("acme", SIMILAR)) == ASKED
    assert cache.invalidate(scope="acme", tag="bot") == 1


def test_functions_of_one_name_are_told_apart(make):
    cache = make()

    def translator(language):
        return cache.memoize(lambda text: language)

    assert [translator(language)(ASKED) for language in ("fr", "de")] == ["fr", "de"]
    first, second = cache.memoize(lambda text: "first"), cache.memoize(lambda text: "second")
    assert (first(ASKED), second(ASKED)) == ("first", "second")


def test_a_closure_over_changing_state_is_still_cached(make):
    calls = []

    @make().memoize
    def answer(text):
        calls.append(text)

    answer(ASKED)
    answer(ASKED)
    assert calls == [ASKED]


def test_a_method_is_cached_for_each_state_of_its_object(make):
    cache = make()

    @dataclass
    class Bot:
        persona: str

        @cache.memoize
        def answer(self, text):
            return self.persona

    assert [Bot(persona).answer(ASKED) for persona in ("curt", "kind")] == ["curt", "kind"]


def test_arguments_that_json_would_confuse_stay_apart(make):
    echo = make().memoize(lambda text, option: repr(option))
    options = [1, True, 1.0, "1", [1], (1,), {1: 2}, {"1": 2}, b"1", None]
    assert [echo(ASKED, option) for option in options] == list(map(repr, options))


def test_closures_over_other_clients_do_not_share_answers(make):
    cache = make()

    class Client:
        def __init__(self, model):
            self.model = model

    def asker(client):
        return cache.memoize(lambda text: client.model)

    assert [asker(Client(model))(ASKED) for model in ("big", "small", "big")] == [
        "big",
        "small",
        "big",
    ]
    assert cache.stats().hits == 1


def test_what_cannot_be_memoized_is_named(make):
    cache = make()
    with pytest.raises(SettingError, match="not partial"):
        cache.memoize(partial(print, end=""))
    with pytest.raises(InputError, match="'client'"):
        cache.memoize(lambda text, client: 1)(ASKED, object())
    with pytest.raises(SettingError, match="'prompt'"):
        cache.memoize(query="prompt")(lambda text: 1)


def test_annotations_may_name_what_only_a_type_checker_imports(make):
    cache = make()

    @cache.memoize
    def ask(question: Prompt) -> Reply:  # noqa: F821
        return question.upper()

    assert ask("hello") == ask("hello") == "HELLO"
    assert cache.stats().hits == 1
