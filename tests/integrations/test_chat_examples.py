"""The examples, with the default encoder."""

import runpy

import pytest
from langchain_core.globals import set_llm_cache

from examples import rag_bot
from multicache import Cache
from tests.integrations.harness import HTTP, running


@pytest.mark.parametrize("name", ["chat_wrapper", "chat_proxy", "chat_langchain"])
def test_the_second_question_hits(name, upstream, start_proxy, monkeypatch, capsys, request):
    url = start_proxy(Cache()) + "/v1" if name == "chat_proxy" else upstream.url
    monkeypatch.setenv("OPENAI_API_KEY", "k")
    monkeypatch.setattr("sys.argv", [name, url, "m"])
    request.addfinalizer(lambda: set_llm_cache(None))
    runpy.run_module(f"examples.{name}")
    assert capsys.readouterr().out.splitlines() == ["miss: answer 1", "hit: answer 1"]


def test_the_rag_bot(upstream, monkeypatch):
    settings = {"OPENAI_BASE_URL": upstream.url, "OPENAI_API_KEY": "k", "MODEL": "m"}
    for name, value in (settings | {"TENANT_TOKENS": '{"a": "acme", "g": "globex"}'}).items():
        monkeypatch.setenv(name, value)

    def call(method, path, token, **body):
        headers = {"authorization": f"Bearer {token}"}
        return HTTP.request(method, url + path, json=body, headers=headers).json()

    def ask(token, question="What is the refund policy?"):
        return call("POST", "/ask", token, question=question)

    with running(rag_bot.create_app()) as url:
        call("PUT", "/documents/refunds", "a", text="A refund takes 30 days.")
        call("PUT", "/documents/shipping", "a", text="Shipping is free.")
        call("PUT", "/documents/refunds", "g", text="No refund is given.")
        assert ask("a") == {"answer": "answer 1", "sources": ["refunds"], "cached": False}
        assert ask("a", "What's the refund policy?") == ask("a") | {"cached": True}
        assert ask("g")["answer"] == "answer 2"
        assert b"30 days" not in upstream.seen[1].body
        ask("a", "Is shipping free?")

        edit = call("PUT", "/documents/refunds", "a", text="A refund takes 14 days.")
        assert edit == {"invalidated": 1}
        assert not ask("a")["cached"]
        assert b"14 days" in upstream.seen[-1].body
        assert ask("a", "Is shipping free?")["cached"]
        assert ask("g")["cached"]
        assert ask("stranger") == {"detail": "Unknown token."}
