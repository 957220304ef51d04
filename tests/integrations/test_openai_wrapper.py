import asyncio
import copy
import pickle
import threading

import httpx
import httpx2
import openai
import pytest
from openai import AsyncOpenAI, AzureOpenAI, OpenAI
from openai.types.chat import ChatCompletion

from multicache import MulticacheError
from multicache.integrations.openai import result_of, wrap
from tests.integrations.harness import ASKED, HTTP, REWORDED, about, data_url, user


def chat(client, text=ASKED, **fields):
    return client.chat.completions.create(model="m", messages=[user(text)], **fields)


def test_replies_are_the_sdks_own_and_carry_the_result(client):
    miss, hit = chat(client), chat(client, REWORDED)
    assert isinstance(client, OpenAI)
    assert type(miss) is type(hit) is ChatCompletion
    assert (miss.id, miss._request_id) == ("chatcmpl-1", "req_1")
    assert (result_of(miss).hit, result_of(hit).matched) == (False, ASKED)
    assert "multicache" not in hit.model_dump_json() + repr(hit)
    assert result_of(pickle.loads(pickle.dumps(copy.deepcopy(hit)))).hit

    assert type(chat(client, stream=True)) is openai.Stream
    assert result_of(chat(client, stream=True)).hit
    assert result_of(chat(client.with_raw_response)).hit
    with chat(client.with_streaming_response) as raw:
        assert result_of(raw).hit
    with client.chat.completions.stream(model="m", messages=[user(ASKED)]) as stream:
        assert result_of(stream).hit
    assert result_of(client.chat.completions.parse(model="m", messages=[user(ASKED)])).hit


def test_a_streams_result_can_reject_its_answer(client, cache):
    list(stream := chat(client, stream=True))
    assert cache.reject(result_of(stream).id)
    assert not result_of(chat(client)).hit


def test_all_else_works_as_before(sdk, client, upstream):
    chat(client)
    assert chat(sdk).id == "chatcmpl-2"
    for _ in range(2):
        models = client.models.list()
        client.chat.completions.list()
    assert upstream.calls == 6
    assert upstream.seen[0].body == upstream.seen[1].body
    assert upstream.seen[0].headers == upstream.seen[1].headers
    with pytest.raises(MulticacheError, match="not the reply"):
        result_of(models)


def test_the_sdk_still_retries(client, upstream):
    upstream.then(status=429, headers={"retry-after-ms": "1"})
    assert chat(client.with_options(max_retries=1)).id == "chatcmpl-2"
    assert result_of(chat(client)).hit


def test_settings_reach_the_cache_and_no_other_call(client, cache, clock):
    acme = client.with_cache(scope={"tenant": "acme"}).with_options(timeout=50)
    list(chat(acme.with_cache(tags=["pricing"], ttl=10), stream=True))
    (entry,) = cache.entries()
    assert (entry.scope, entry.tags, entry.expires) == (
        {"tenant": "acme"},
        ("pricing",),
        clock() + 10,
    )
    assert result_of(chat(acme)).hit
    assert result_of(chat(acme.with_cache(bypass=True))).cause == "bypass"
    assert not result_of(chat(client)).hit


def test_a_required_scope(sdk, cache, upstream):
    client = wrap(sdk, cache, require_scope=True)
    for unscoped in (
        client,
        client.with_options(timeout=5),
        client.with_cache(scope=""),
        wrap(client, cache),
    ):
        with pytest.raises(MulticacheError, match="scope"):
            chat(unscoped)
    assert upstream.calls == 0
    assert chat(client.with_cache(scope="acme")).choices
    client.models.list()


@pytest.mark.parametrize(
    "options",
    [
        {"scopes": "a"},
        {"ttl": -1},
        {"tags": [1]},
        {"images": "near"},
        {"question": 7},
        {"scope": {"a": None}},
    ],
    ids=str,
)
def test_a_wrong_setting_is_named_before_the_model_is_called(client, upstream, options):
    with pytest.raises(MulticacheError, match=next(iter(options)).rstrip("s")):
        chat(client.with_cache(**options), stream=True)
    assert upstream.calls == 0


def test_swapped_arguments_are_named(sdk, cache):
    with pytest.raises(MulticacheError, match="not Cache"):
        wrap(cache, sdk)


def test_azure_deployments_do_not_share(upstream, cache):
    azure = AzureOpenAI(azure_endpoint=upstream.url, api_key="k", api_version="1", http_client=HTTP)
    client = wrap(azure, cache).with_cache(scope="acme")
    assert isinstance(client, AzureOpenAI)
    for model in ("a", "b", "a"):
        client.chat.completions.create(model=model, messages=[user(ASKED)])
    assert [seen.path.split("/")[4] for seen in upstream.seen] == ["a", "b"]


def test_credentials_that_the_http_client_adds_keep_callers_apart(sdk, cache):
    def signed_in(name):
        http = httpx2.Client(auth=(name, "secret"), verify=False, trust_env=False)
        return wrap(sdk.with_options(http_client=http), cache)

    with signed_in("ann") as ann, signed_in("bob") as bob:
        callers = (ann, bob, ann.with_cache(ttl=5))
        assert [result_of(chat(client)).hit for client in callers] == [False, False, True]


def test_workload_identities_do_not_share(upstream, cache, monkeypatch):
    monkeypatch.setattr("openai.auth.WorkloadIdentityAuth.get_token", lambda self: "token")

    def hits(account):
        identity = {
            "identity_provider_id": "provider",
            "service_account_id": account,
            "provider": {"token_type": "jwt", "get_token": lambda: "jwt"},
        }
        sdk = OpenAI(base_url=upstream.url, workload_identity=identity, http_client=HTTP)
        return result_of(chat(wrap(sdk, cache))).hit

    assert [hits(account) for account in ("ann", "bob", "ann")] == [False, False, True]


def test_a_client_on_the_older_httpx(sdk, cache):
    with httpx.Client(trust_env=False) as http:
        client = wrap(sdk.with_options(http_client=http), cache)
        list(chat(client, stream=True))
        assert chat(client).choices[0].message.content == "answer 1"


def test_the_async_client(upstream, cache, monkeypatch):
    decoders = []

    def decode(encoded):
        decoders.append(threading.current_thread())

    monkeypatch.setattr("multicache.integrations.chat.mapping.pixel_digest", decode)

    async def main():
        async with wrap(AsyncOpenAI(base_url=upstream.url, api_key="k"), cache) as client:
            replies = await asyncio.gather(*(chat(client) for _ in range(5)))
            assert sorted(result_of(reply).hit for reply in replies) == [False] + [True] * 4
            stream = await chat(client, REWORDED, stream=True)
            assert type(stream) is openai.AsyncStream
            assert "".join([c.choices[0].delta.content or "" async for c in stream]) == "answer 1"

            scoped = client.with_cache(scope="acme")
            async with scoped.responses.stream(model="m", input=ASKED) as events:
                await events.until_done()
            assert (
                await scoped.responses.create(model="m", input=REWORDED)
            ).output_text == "answer 2"
            await chat(client, about(data_url("red")))

    asyncio.run(main())
    assert decoders
    assert threading.main_thread() not in decoders
