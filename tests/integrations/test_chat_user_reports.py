"""Faults that users reported of other caches, tried on each front end with the default encoder."""

import pytest
from langchain_openai import ChatOpenAI

from multicache import Cache, Matching
from multicache.integrations.langchain import LangChainCache
from multicache.integrations.openai import wrap
from tests.integrations.harness import HTTP, about, assistant, data_url, system, user
from tests.integrations.upstream import CALL

CAPITAL, CAPITAL_AGAIN = "What is the capital of France?", "What's the capital of France?"
RULES = "You are a helpful assistant for Acme's customers. Be polite and answer in one sentence."


@pytest.fixture
def cache():
    with Cache() as cache:
        yield cache


@pytest.fixture(params=["wrapper", "proxy", "langchain"])
def connect(request, sdk, upstream, start_proxy):
    """`connect(cache)` gives `ask(*messages, scope=)`, which returns the answer's text."""

    def connect(cache):
        proxy = request.param == "proxy" and start_proxy(cache)

        def ask(*messages, scope=None):
            messages = [m if isinstance(m, dict) else user(m) for m in messages]
            if request.param == "langchain":
                adapter = LangChainCache(cache, scope=scope)
                settings = {"base_url": upstream.url, "api_key": "k", "http_client": HTTP}
                return ChatOpenAI(model="m", cache=adapter, **settings).invoke(messages).text
            if proxy:
                headers = {"x-multicache-scope": scope} if scope else {}
                client = sdk.with_options(base_url=f"{proxy}/v1", default_headers=headers)
            else:
                client = wrap(sdk, cache, scope=scope)
            return (
                client.chat.completions.create(model="m", messages=messages)
                .choices[0]
                .message.content
            )

        return ask

    return connect


@pytest.fixture
def ask(connect, cache):
    return connect(cache)


def test_a_reversal_a_negation_a_number_or_a_shared_word_makes_no_match(ask):
    questions = [
        "Flights from London to Paris",
        "Flights from Paris to London",
        "Is it safe to take ibuprofen with alcohol?",
        "Is it not safe to take ibuprofen with alcohol?",
        "What is 17 plus 25?",
        "What is 17 plus 26?",
        "How do I save a show on my TV?",
        "How do I save money?",
    ]
    assert len({ask(question) for question in questions}) == len(questions)


def test_the_question_is_embedded_and_not_its_envelope(ask):
    first = ask(system(RULES * 5), CAPITAL)
    assert ask(system(RULES * 5), "Who wrote Hamlet?") != first
    assert ask(system(RULES * 5), CAPITAL_AGAIN) == first


def test_a_short_template_makes_no_match(ask):
    questions = [
        "When do you open?",
        "When do you close?",
        "Do you ship abroad?",
        "Where is my order?",
    ]
    assert len({ask(f"{RULES} {RULES} Question: {question}") for question in questions}) == 4


def test_a_changed_system_prompt_gets_a_new_answer(ask):
    assert ask(system("Answer in French."), CAPITAL) != ask(system("Answer in German."), CAPITAL)


def test_scopes_are_hard_partitions_and_none_is_not_all(ask):
    answers = [ask(CAPITAL, scope=scope) for scope in ("acme", "acme2", None)]
    assert len(set(answers)) == 3
    assert ask(CAPITAL_AGAIN, scope="acme") == answers[0]


def test_a_promotion_stays_in_its_scope(connect):
    with Cache(text=Matching(judge=lambda case: True, threshold=0.99)) as cache:
        cache.curate([("How do I reset my password?", "Open Settings.")], scope="acme")
        ask, reworded = connect(cache), "I forgot my password, what now?"
        ask("Hello")
        ask(reworded, scope="acme")
        cache.drain()
        assert ask(reworded, scope="acme") == "Open Settings."
        assert "Open Settings." not in (ask(reworded, scope="globex"), ask(reworded))


def test_history_is_part_of_the_key(ask):
    answers = [
        ask(f"Tell me of {city}", assistant("A city."), "How big is it?")
        for city in ("Rome", "Oslo")
    ]
    assert answers == ["answer 1", "answer 2"]


def test_no_turn_gets_the_previous_turns_answer(ask):
    history = [system(RULES)]
    for question in (CAPITAL, "Why?", "Why?", "Go on", "Go on"):
        history += [user(question), assistant(ask(*history, question))]
    assert [turn["content"][-1] for turn in history[2::2]] == [*"12345"]


def test_tool_results_are_not_lost(ask):
    def turn(output):
        result = {"role": "tool", "tool_call_id": "call_1", "content": output}
        return ask("Is it warm?", assistant("") | {"tool_calls": [CALL]}, result)

    assert [ask("Is it warm?")[-1], turn("21 C")[-1], turn("22 C")[-1], turn("21 C")[-1]] == [
        *"1232"
    ]


def test_the_same_text_with_another_picture_misses(ask):
    assert [ask(about(data_url(colour)))[-1] for colour in ("red", "blue", "red")] == [*"121"]


def test_langchains_stream_is_stored_and_replayed(front, upstream):
    llm = ChatOpenAI(
        model="m",
        base_url=str(front.base_url),
        api_key="key-a",
        http_client=HTTP,
        root_client=front,
        client=front.chat.completions,
    )
    for question in (CAPITAL, CAPITAL_AGAIN):
        assert "".join(chunk.text for chunk in llm.stream(question)) == "answer 1"
    assert upstream.calls == 1
