"""Storing and replaying, through the wrapper and through the proxy."""

import json
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import openai
import pytest
from openai.types.chat import ChatCompletion, ChatCompletionChunk
from openai.types.responses import Response, ResponseStreamEvent
from pydantic import BaseModel, TypeAdapter

from multicache import NO_SCOPE
from tests.integrations.harness import ASKED, REWORDED, TOOLS, assistant, until, user
from tests.integrations.upstream import CALL, WAIT

EVENT = TypeAdapter(ResponseStreamEvent)


def chat(client, text=ASKED, **fields):
    return client.chat.completions.create(model="m", messages=[user(text)], **fields)


def respond(client, text=ASKED, **fields):
    return client.responses.create(model="m", input=text, **fields)


def piece(event):
    if isinstance(event, ChatCompletionChunk):
        return "".join(choice.delta.content or "" for choice in event.choices)
    return event.delta if event.type == "response.output_text.delta" else ""


def text_of(reply):
    if isinstance(reply, openai.Stream):
        return "".join(map(piece, reply))
    return reply.output_text if isinstance(reply, Response) else reply.choices[0].message.content


both_apis = pytest.mark.parametrize("call", [chat, respond])


@both_apis
@pytest.mark.parametrize("first_streams", [False, True])
def test_streamed_and_plain_calls_share_an_answer(front, upstream, call, first_streams):
    answer = 'Caf\u00e9 \u2028 \U0001f600\n\ndata: [DONE]\n\n"x"'
    upstream.then(text=answer, gzipped=True)
    assert text_of(call(front, stream=first_streams)) == answer
    assert text_of(call(front, REWORDED)) == answer
    assert text_of(call(front, REWORDED, stream=True)) == answer
    assert upstream.calls == 1


@pytest.mark.parametrize(("call", "kind"), [(chat, ChatCompletion), (respond, Response)])
def test_a_hit_is_valid_has_a_fresh_id_and_bills_nothing(front, call, kind):
    replies = [call(front) for _ in range(3)]
    assert len({reply.id for reply in replies}) == 3
    assert [reply.usage.total_tokens > 0 for reply in replies] == [True, False, False]
    assert kind.model_validate(replies[1].to_dict()).model == "m"


@pytest.mark.parametrize("tool", [False, True])
def test_replayed_chunks_are_valid(front, upstream, tool):
    upstream.then(tool=tool)
    list(chat(front, stream=True, n=2))
    with front.chat.completions.stream(
        model="m", messages=[user(ASKED)], n=2, stream_options={"include_usage": True}
    ) as stream:
        chunks = [event.chunk for event in stream if event.type == "chunk"]
        final = stream.get_final_completion()
    assert len({ChatCompletionChunk.model_validate(chunk.to_dict()).id for chunk in chunks}) == 1
    assert (chunks[-1].choices, chunks[-1].usage.total_tokens) == ([], 0)
    assert [choice.finish_reason for choice in final.choices] == [
        "tool_calls" if tool else "stop"
    ] * 2
    if tool:
        assert final.choices[1].message.tool_calls[0].function.arguments == '{"a": 1}'
        assert chat(front, n=2).choices[0].message.tool_calls[0].to_dict() == CALL
    else:
        assert final.choices[1].message.content == "answer 1"
    assert all(chunk.choices for chunk in chat(front, stream=True, n=2))
    assert upstream.calls == 1


@pytest.mark.parametrize("tool", [False, True])
def test_replayed_events_are_valid(front, upstream, tool):
    upstream.then(tool=tool)
    first = respond(front)
    events = [EVENT.validate_python(event.to_dict()) for event in respond(front, stream=True)]
    assert [event.sequence_number for event in events] == list(range(len(events)))
    with front.responses.stream(model="m", input=ASKED) as stream:
        final = stream.get_final_response()
    assert [item.type for item in final.output] == [item.type for item in first.output]
    assert final.output[-1].arguments == '{"a": 1}' if tool else final.output_text == "answer 1"
    assert upstream.calls == 1


@both_apis
def test_a_streamed_miss_is_not_held_back(front, upstream, call):
    gate = threading.Event()
    upstream.then(gate=gate)
    pieces = filter(None, map(piece, call(front, stream=True)))
    assert next(pieces) == "ans"
    gate.set()
    assert list(pieces) == ["wer 1"]


@both_apis
def test_unfinished_answers_are_not_stored(front, upstream, cache, call):
    faults = [{"finish": ending} for ending in ("length", "content_filter", None)]
    faults += [{"refusal": True}, {"text": ""}, {"status": 500}, {"raw": b"[]"}]
    faults += [{"raw": b'{"error": {"message": "busy"}}'}, {"text": "\ud83d"}]
    attempts = [(fault, False) for fault in faults] + [(fault, True) for fault in faults[:-1]]
    attempts += [({"fault": fault}, True) for fault in ("end", "drop", "error")]
    for fault, stream in attempts:
        upstream.then(**fault)
        with suppress(openai.APIError):
            reply = call(front, stream=stream)
            if stream:
                list(reply)
        assert cache.stats().entries == 0, (fault, stream)
    assert upstream.calls == len(attempts)


def test_a_response_that_reached_its_limit_is_not_stored(front, upstream):
    for limit in (20, 20, 21, 21):
        respond(front, max_output_tokens=limit)
    assert upstream.calls == 3


@both_apis
def test_a_broken_stream_is_an_error_for_the_caller(front, upstream, call):
    upstream.then(fault="drop")
    with pytest.raises(openai.APIConnectionError):
        list(call(front, stream=True))


def test_an_abandoned_stream_is_closed_and_not_stored(front, upstream, cache):
    upstream.then(fault="endless")
    with chat(front, stream=True) as stream:
        next(stream)
    assert upstream.hung_up.wait(WAIT)
    assert cache.stats().entries == 0


def test_a_stream_needs_no_done(front, upstream):
    upstream.then(fault="no_done")
    assert text_of(chat(front, stream=True)) == text_of(chat(front)) == "answer 1"


@pytest.mark.parametrize("stream", [False, True])
def test_an_invalidation_during_the_call_keeps_its_answer_out(front, upstream, cache, stream):
    gate = threading.Event()
    upstream.then(gate=gate)
    with ThreadPoolExecutor() as pool:
        stale = pool.submit(lambda: text_of(chat(front, stream=stream)))
        assert upstream.arrived.wait(WAIT)
        cache.invalidate(scope=NO_SCOPE)
        gate.set()
    assert (stale.result(), text_of(chat(front))) == ("answer 1", "answer 2")


def test_identical_misses_share_one_call(front, upstream, words):
    gate = threading.Event()
    upstream.then(gate=gate)
    with ThreadPoolExecutor(8) as pool:
        replies = [pool.submit(chat, front) for _ in range(8)]
        until(lambda: upstream.calls and all(reply.running() for reply in replies))
        gate.set()
    assert {text_of(reply.result()) for reply in replies} == {"answer 1"}
    assert len({reply.result().id for reply in replies}) == 8


def test_a_providers_own_fields_are_replayed(front, upstream):
    message = {"role": "assistant", "content": "Yes [1]", "reasoning_content": "Hm."}
    reply = {"citations": ["a"], "choices": [{"message": message, "finish_reason": "stop"}]}
    upstream.then(raw=json.dumps(reply).encode())
    chat(front)
    hit = chat(front)
    assert (hit.citations, hit.choices[0].message.reasoning_content) == (["a"], "Hm.")


def test_parse_works_on_a_hit(front, upstream):
    class Count(BaseModel):
        count: int

    for _ in range(2):
        upstream.then(text='{"count": 3}')
    for _ in range(2):
        parsed = front.chat.completions.parse(
            model="m", messages=[user(ASKED)], response_format=Count
        )
        assert parsed.choices[0].message.parsed == Count(count=3)
        assert (
            front.responses.parse(model="m", input=ASKED, text_format=Count).output_parsed.count
            == 3
        )
    assert upstream.calls == 2


def test_an_agent_gets_its_tool_result_through(front, upstream):
    upstream.then(tool=True)
    call = chat(front, tools=TOOLS).choices[0].message
    result = {"role": "tool", "tool_call_id": "call_1", "content": "Sunny"}
    reply = front.chat.completions.create(
        model="m", messages=[user(ASKED), call, result], tools=TOOLS
    )
    assert text_of(reply) == "answer 2"


def test_a_conversation_can_continue_from_a_hit(front, upstream):
    respond(front)
    hit = respond(front, REWORDED)
    assert respond(front, "And then?", previous_response_id=hit.id).output_text == "answer 2"
    sent = upstream.seen[-1].json
    assert "previous_response_id" not in sent
    assert [sent["input"][0], sent["input"][2]] == [user(REWORDED), user("And then?")]
    assert sent["input"][1]["content"][0]["text"] == "answer 1"

    respond(front.with_options(api_key="key-b"), "What did I ask?", previous_response_id=hit.id)
    assert REWORDED.encode() not in upstream.seen[-1].body


def test_echoed_output_matches_whatever_its_ids(front, upstream):
    for _ in range(2):
        echoed = [item.to_dict() for item in respond(front).output]
        respond(front, [user(ASKED), *echoed, user("And then?")])
    respond(front, [user(ASKED), assistant("answer 1"), user("And then?")])
    assert upstream.calls == 2


@pytest.mark.parametrize("stream", [False, True])
def test_cache_control(front, stream):
    def ask(directive, text=ASKED):
        return text_of(chat(front, text, stream=stream, extra_headers={"Cache-Control": directive}))

    assert [ask("no-store"), ask(""), ask("no-store")] == ["answer 1", "answer 2", "answer 2"]
    assert [ask("No-Cache"), ask("")] == ["answer 3", "answer 3"]
    assert [ask("no-cache, no-store"), ask("")] == ["answer 4", "answer 3"]


def test_a_request_too_large_to_cache_goes_to_the_model(front, upstream, monkeypatch):
    monkeypatch.setattr("multicache.integrations.wire.exchange.MAX_CACHED_BYTES", 100)
    replies = [chat(front.with_raw_response, ASKED * 4) for _ in range(2)]
    assert [text_of(reply.parse()) for reply in replies] == ["answer 1", "answer 2"]
    assert replies[1].headers["x-multicache-cause"] == "too_large"


@pytest.mark.parametrize("stream", [False, True])
def test_an_answer_too_large_to_store_still_arrives(front, upstream, monkeypatch, stream):
    monkeypatch.setattr("multicache.values.MAX_VALUE_BYTES", 5)
    assert [text_of(chat(front, stream=stream)) for _ in range(2)] == ["answer 1", "answer 2"]


def test_a_failing_encoder_costs_no_answer(front, words, caplog):
    words.encode = lambda queries: 1 / 0
    assert text_of(chat(front)) == "answer 1"
    assert "ZeroDivisionError" in caplog.text
