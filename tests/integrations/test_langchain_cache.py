import asyncio

import pytest
from langchain_core.language_models import FakeListChatModel, FakeListLLM
from langchain_core.messages import AIMessage, HumanMessage, ToolMessage
from langchain_core.outputs import Generation
from langchain_openai import ChatOpenAI
from langchain_tests.integration_tests.cache import AsyncCacheTestSuite, SyncCacheTestSuite
from pydantic import BaseModel, create_model

from multicache import NO_SCOPE, MulticacheError
from multicache.integrations.faq_contexts import faq_context
from multicache.integrations.langchain import LangChainCache
from tests.integrations.harness import ASKED, HTTP, REWORDED, TOOLS, about, data_url


@pytest.fixture
def adapter(cache):
    return LangChainCache(cache)


class TestSyncSuite(SyncCacheTestSuite):
    @pytest.fixture
    def cache(self, cache):
        return LangChainCache(cache)


@pytest.mark.filterwarnings("ignore:.*is not an async function")
@pytest.mark.asyncio
class TestAsyncSuite(AsyncCacheTestSuite):
    @pytest.fixture
    def cache(self, cache):
        return LangChainCache(cache)


@pytest.fixture
def model(upstream, adapter):
    def build(**settings):
        fixed = {"base_url": upstream.url, "api_key": "k", "max_retries": 0, "http_client": HTTP}
        return ChatOpenAI(**{"model": "m", "cache": adapter} | fixed | settings)

    return build


both_apis = pytest.mark.parametrize("responses", [False, True], ids=["chat", "responses"])


@both_apis
def test_a_hit_is_a_fresh_message_with_no_tokens(model, responses):
    llm = model(use_responses_api=responses)
    miss, hit, again = llm.invoke(ASKED), llm.invoke(REWORDED), llm.invoke(ASKED)
    assert miss.text == hit.text == again.text == "answer 1"
    assert type(hit.content) is type(miss.content)
    assert len({miss.id, hit.id, again.id}) == 3
    assert hit.usage_metadata["total_tokens"] == 0
    assert hit.response_metadata["multicache"]["matched"] == ASKED


def test_plain_answers_are_stored_as_text(model, cache):
    model().invoke(ASKED)
    assert [(entry.query, entry.value) for entry in cache.entries()] == [(ASKED, "answer 1")]


def test_async_calls(model):
    async def main():
        llm = model()
        return [(await llm.ainvoke(text)).text for text in (ASKED, REWORDED, "Who pays?")]

    assert asyncio.run(main()) == ["answer 1", "answer 1", "answer 2"]


def test_everything_but_the_question_must_be_identical(model, upstream):
    calls = [
        lambda: model().invoke(ASKED),
        lambda: model(model="other").invoke(ASKED),
        lambda: model(temperature=0.1).invoke(ASKED),
        lambda: model(stop=["a"]).invoke(ASKED),
        lambda: model(stop=["b"]).invoke(ASKED),
        lambda: model().invoke(ASKED, user="ann"),
        lambda: model().bind_tools(TOOLS).invoke(ASKED),
        lambda: model().invoke([("system", "Be brief."), ASKED]),
        lambda: model().invoke(["Hello", ("ai", "Hi"), ASKED]),
        lambda: model().invoke([HumanMessage(about(data_url("red")))]),
        lambda: model().invoke([HumanMessage(about(data_url("blue")))]),
    ]
    first = [call().text for call in calls]
    assert [call().text for call in calls] == first
    assert upstream.calls == len(calls)


def test_langchains_own_image_blocks(model):
    def ask(**source):
        return (
            model()
            .invoke([HumanMessage([{"type": "text", "text": ASKED}, {"type": "image", **source}])])
            .text[-1]
        )

    def inline(*image):
        return ask(base64=data_url(*image).partition(",")[2], mime_type="image/png")

    assert [inline("red"), inline("red", "BMP"), inline("blue")] == [*"112"]
    assert [ask(url="https://pictures.invalid/a.png") for _ in range(2)] == [*"34"]


@both_apis
def test_a_conversation_repeats_whatever_its_receipts(model, upstream, responses):
    llm = model(use_responses_api=responses)
    for _ in range(2):
        llm.invoke(["Hello", llm.invoke("Hello"), ASKED])
    assert upstream.calls == 2


def test_sharing_across_users(model, adapter):
    with adapter.with_cache(share_across_users=True):
        assert {model().invoke(ASKED, user=name).text for name in ("ann", "bob")} == {"answer 1"}


@both_apis
def test_tool_calls_and_results_must_be_identical(model, upstream, responses):
    llm = model(use_responses_api=responses).bind_tools(TOOLS)
    upstream.then(tool=True)
    call = llm.invoke(ASKED)
    assert llm.invoke(ASKED).tool_calls == call.tool_calls != []
    assert llm.invoke(REWORDED).text == "answer 2"
    results = [ToolMessage(output, tool_call_id="call_1") for output in ("Sun", "sun", "Sun")]
    assert [llm.invoke([ASKED, call, result]).text[-1] for result in results] == [*"343"]


class Count(BaseModel):
    count: int


@both_apis
def test_structured_output_must_be_identical(model, upstream, responses):
    llm = model(use_responses_api=responses).with_structured_output(Count)
    for count in (1, 2):
        upstream.then(text=f'{{"count": {count}}}')
    assert [llm.invoke(text) for text in (ASKED, ASKED, REWORDED)] == [
        Count(count=n) for n in (1, 1, 2)
    ]


def test_schemas_of_one_name_do_not_share(model, upstream):
    for field in ("price", "weight"):
        upstream.then(text=f'{{"{field}": 1}}')
        schema = create_model("Extracted", **{field: (int, 0)})
        assert model().with_structured_output(schema).invoke(ASKED).model_dump() == {field: 1}


@both_apis
@pytest.mark.parametrize("streaming", [False, True])
def test_unfinished_answers_are_not_stored(model, upstream, cache, responses, streaming):
    llm = model(use_responses_api=responses, streaming=streaming)
    faults = [{"finish": "length"}, {"finish": "content_filter"}, {"text": ""}, {"refusal": True}]
    for fault in faults:
        upstream.then(**fault)
        llm.invoke(ASKED)
    assert (upstream.calls, cache.stats().entries) == (len(faults), 0)
    llm.invoke(ASKED)
    assert cache.stats().entries == 1


def test_a_response_that_reached_its_limit_is_not_stored(model, cache):
    model(use_responses_api=True, max_tokens=20).invoke(ASKED)
    assert cache.stats().entries == 0


def test_a_prompt_too_large_to_cache_goes_to_the_model(model):
    assert model().invoke("word " * 200_001).text == "answer 1"


def test_curated_answers(model, cache):
    cache.curate([(ASKED, "Open Settings.")], context=faq_context(["Be brief."]))
    assert model().invoke([("system", "Be brief."), REWORDED]).text == "Open Settings."
    assert model().invoke([("system", "Translate."), ASKED]).text == "answer 1"
    assert model().bind_tools(TOOLS).invoke(ASKED).text == "answer 2"


def test_settings_for_a_block_reach_batches(model, adapter):
    def ask(tenant, question):
        with adapter.with_cache(scope=tenant, question=question):
            return (
                model()
                .batch([f"{'Rules. ' * 100}\n{question}"] * 2, {"max_concurrency": 1})[1]
                .text[-1]
            )

    assert [ask("acme", ASKED), ask("acme", REWORDED), ask("globex", ASKED)] == [*"112"]


def test_a_required_scope(cache):
    llm = FakeListChatModel(responses=["a"], cache=LangChainCache(cache, require_scope=True))
    with pytest.raises(MulticacheError, match="scope"):
        llm.invoke(ASKED)


def test_other_models(adapter):
    for llm in (FakeListLLM, FakeListChatModel):
        llm = llm(responses=["a", "b"], cache=adapter)
        replies = [llm.invoke(text) for text in (ASKED, REWORDED, "Who pays?")]
        assert [r.text if isinstance(r, AIMessage) else r for r in replies] == [*"aab"]


def test_an_invalidation_during_the_call_keeps_its_answer_out(adapter, cache):
    assert adapter.lookup(ASKED, "llm") is None
    cache.invalidate(scope=NO_SCOPE)
    adapter.update(ASKED, "llm", [Generation(text="stale")])
    assert adapter.lookup(ASKED, "llm") is None


def test_an_update_replaces_the_answer(adapter):
    for text in ("old", "new"):
        adapter.update(ASKED, "llm", [Generation(text=text)])
    assert adapter.lookup(ASKED, "llm") == [Generation(text="new")]


def test_clear_spares_what_is_not_its_own(cache):
    cache.curate([("Who pays?", "We do.")], scope="acme")
    cache.put("Who signs?", "You do.", scope="acme")
    for scope in ("acme", "globex"):
        LangChainCache(cache, scope=scope).update(ASKED, "llm", [Generation(text=scope)])
    LangChainCache(cache, scope="acme").clear()
    assert {entry.value for entry in cache.entries()} == {"We do.", "You do.", "globex"}
