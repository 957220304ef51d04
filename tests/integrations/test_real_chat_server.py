"""The unmodified SDK and LangChain against `transformers serve`, a server that we did not write."""

import pytest
from langchain_openai import ChatOpenAI
from openai import OpenAI
from PIL import Image

from multicache import Cache
from multicache.integrations.langchain import LangChainCache
from multicache.integrations.openai import result_of, wrap
from multicache.integrations.proxy import create_app
from tests.integrations.harness import about, data_url, running, spawned, user

CHAT, VISION = "HuggingFaceTB/SmolLM2-135M-Instruct", "HuggingFaceTB/SmolVLM-256M-Instruct"
ASKED, REWORDED = "What is the capital of France?", "What's the capital of France?"


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    options = ["serve", "--host", "127.0.0.1", "--device", "cpu", "--dtype", "float32"]
    log = tmp_path_factory.mktemp("transformers") / "log"
    with spawned("transformers", *options, "--log-level", "info", log=log) as (_, url):
        yield f"{url}/v1"


@pytest.fixture
def cache():
    with Cache() as cache:
        yield cache


@pytest.fixture(params=["wrapper", "proxy"])
def client(request, server, cache, tmp_path):
    if request.param == "wrapper":
        yield wrap(OpenAI(base_url=server, api_key="k"), cache)
        return
    with running(create_app(cache, server, tmp_path)) as url:
        yield OpenAI(base_url=f"{url}/v1", api_key="k")


def test_chat_completions(client, cache):
    def chat(question, **fields):
        fields = {"model": CHAT, "temperature": 0, "max_tokens": 40} | fields
        return client.chat.completions.create(messages=[user(question)], **fields)

    assert chat(ASKED, max_tokens=2).choices[0].finish_reason == "length"
    assert cache.stats().entries == 0
    text = "".join(c.choices[0].delta.content or "" for c in chat(ASKED, stream=True) if c.choices)
    hit = chat(REWORDED)
    assert "Paris" in text
    assert (hit.choices[0].message.content, hit.usage.total_tokens) == (text, 0)


def test_responses(client, cache):
    fields = {"model": CHAT, "temperature": 0, "max_output_tokens": 40}
    client.responses.create(input=ASKED, **fields | {"max_output_tokens": 2})
    assert cache.stats().entries == 0
    *_, last = client.responses.create(input=ASKED, stream=True, **fields)
    with client.responses.stream(input=REWORDED, **fields) as stream:
        hit = stream.get_final_response()
    assert "Paris" in hit.output_text
    assert (hit.output_text, hit.usage.total_tokens) == (last.response.output_text, 0)


def test_langchain_through_the_wrapper_and_the_proxy(client, cache):
    through = {"root_client": client, "client": client.chat.completions}
    llm = ChatOpenAI(
        model=CHAT, base_url=str(client.base_url), api_key="k", temperature=0, **through
    )
    text = llm.invoke(ASKED, max_tokens=40).text
    assert "Paris" in text
    assert "".join(chunk.text for chunk in llm.stream(REWORDED, max_tokens=40)) == text
    assert cache.stats().hits == 1


def test_the_langchain_cache(server, cache):
    adapter = LangChainCache(cache)
    llm = ChatOpenAI(model=CHAT, base_url=server, api_key="k", temperature=0, cache=adapter)
    llm.invoke(ASKED, max_tokens=2)
    assert cache.stats().entries == 0
    miss, hit = (llm.invoke(question, max_tokens=40) for question in (ASKED, REWORDED))
    assert "Paris" in miss.text
    assert (hit.text, hit.usage_metadata["total_tokens"]) == (miss.text, 0)


def test_an_inline_picture(server, cache, tmp_path):
    def look(client, kind):
        # SmolVLM reads a picture in tiles, and a narrow one has the fewest.
        url = data_url(Image.new("RGB", (256, 32), "blue"), kind)
        messages = [user(about(url, "What colour is this? Answer in one word."))]
        return client.chat.completions.create(
            model=VISION, messages=messages, temperature=0, max_tokens=12
        )

    # The wrapper stands in front of the proxy, so that one slow call fills both.
    with running(create_app(Cache(), server, tmp_path)) as url:
        proxied = OpenAI(base_url=f"{url}/v1", api_key="k")
        wrapped = wrap(proxied, cache)
        miss, *hits = look(wrapped, "PNG"), look(wrapped, "BMP"), look(proxied, "BMP")
    assert "blue" in miss.choices[0].message.content.lower()
    assert result_of(hits[0]).hit
    for hit in hits:
        assert hit.choices[0].message.content == miss.choices[0].message.content
        assert hit.usage.total_tokens == 0
