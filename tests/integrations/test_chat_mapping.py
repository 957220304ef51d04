"""Which requests share an answer. The wrapper stands in for all front ends: they share the code."""

import numpy as np
import pytest
from PIL import Image

from multicache import Cache, Matching
from multicache.integrations.faq_contexts import faq_context
from multicache.integrations.openai import result_of, wrap
from tests.integrations.harness import (
    ASKED,
    REWORDED,
    TOOLS,
    about,
    assistant,
    data_url,
    system,
    user,
)
from tests.integrations.upstream import CALL

DOCUMENTS = " ".join(
    f"Article {number} covers one more rule of the handbook." for number in range(12)
)


def ask(client, *messages, model="m", headers=None, **fields):
    messages = [message if isinstance(message, dict) else user(message) for message in messages]
    reply = client.chat.completions.create(
        model=model, messages=messages, extra_body=fields, extra_headers=headers
    )
    return result_of(reply)


def test_a_rewording_hits_and_only_the_question_is_embedded(client, words):
    history = [system("Be brief."), user("Hello"), assistant("Hi")]
    ask(client, *history, ASKED)
    result = ask(client, *history, [{"type": "text", "text": REWORDED}])
    assert (result.hit, result.value, result.matched) == (True, "answer 1", ASKED)
    assert {ASKED, REWORDED} <= set(words.encoded)
    assert not any("Hello" in text or "brief" in text for text in words.encoded)


@pytest.mark.parametrize(
    "change",
    [
        {"model": "other"},
        {"temperature": 0},
        {"max_tokens": 50},
        {"seed": 1},
        {"stop": ["x"]},
        {"tools": TOOLS},
        {"n": 2},
        {"a_field_of_next_year": {"x": 1}},
        {"user": "ann"},
        {"safety_identifier": "ann"},
        {"metadata": {"user_id": "ann"}},
        {"headers": {"x-openwebui-user-id": "ann"}},
        {"headers": {"x-route-to": "other"}},
        {"headers": {"authorization": "Bearer key-b"}},
    ],
    ids=str,
)
def test_any_other_field_makes_another_context(client, change):
    ask(client, ASKED)
    assert not ask(client, ASKED, **change).hit
    assert ask(client, ASKED, **change).hit


@pytest.mark.parametrize(
    "change",
    [
        {"store": True},
        {"service_tier": "flex"},
        {"headers": {"traceparent": "1", "x-request-id": "2"}},
    ],
    ids=str,
)
def test_what_cannot_change_the_answer_is_ignored(client, change):
    ask(client, ASKED)
    assert ask(client, ASKED, **change).hit


def test_endpoints_do_not_share(client, upstream):
    ask(client, ASKED)
    assert not ask(client.with_options(base_url=upstream.url + "/other"), ASKED).hit
    assert not ask(client.with_options(default_query={"api-version": "2"}), ASKED).hit
    assert not result_of(client.responses.create(model="m", input=ASKED)).hit


def test_the_operator_may_share_across_users_but_not_across_keys(client):
    shared = client.with_cache(share_across_users=True)
    ask(shared, ASKED, user="ann", headers={"x-user-id": "ann"})
    assert ask(shared, ASKED, user="bob", headers={"x-user-id": "bob"}).hit
    assert not ask(shared.with_options(api_key="key-b"), ASKED, user="ann").hit
    assert not ask(shared, user(ASKED) | {"name": "bob"}).hit


@pytest.mark.parametrize(
    "earlier",
    [[system("Answer in French.")], [user("I use the app"), assistant("Noted")], [user(ASKED)]],
)
def test_earlier_messages_must_be_identical(client, earlier):
    ask(client, ASKED)
    assert not ask(client, *earlier, ASKED).hit


def test_an_echoed_hit_continues_like_an_echoed_miss(client):
    def two_turns():
        first = client.chat.completions.create(model="m", messages=[user("Hello")])
        return ask(client, "Hello", first.choices[0].message.to_dict(), ASKED)

    assert [two_turns().hit, two_turns().hit] == [False, True]


def test_a_turn_that_ends_in_a_tool_result_must_be_identical(client):
    def turn(question, output):
        call = {"role": "assistant", "tool_calls": [CALL]}
        result = {"role": "tool", "tool_call_id": "call_1", "content": output}
        return ask(client, question, call, result, tools=TOOLS)

    turn(ASKED, "Sunny today")
    assert not turn(ASKED, "sunny today").hit
    assert not turn(REWORDED, "Sunny today").hit
    assert turn(ASKED, "Sunny today").value == "answer 1"


@pytest.mark.parametrize("step", [{"tool": True}, {"text": '```json\n{"a": 1}\n```'}], ids=str)
def test_an_answer_that_is_data_serves_only_an_identical_request(sdk, words, upstream, step):
    with Cache(text=Matching(encoder=words, judge=lambda case: True, threshold=0.9)) as cache:
        client = wrap(sdk, cache)
        upstream.then(**step)
        first = ask(client, ASKED, tools=TOOLS)
        assert not ask(client, REWORDED, tools=TOOLS).hit
        cache.drain()
        assert ask(client, REWORDED, tools=TOOLS).value == "answer 2"
        assert ask(client, ASKED, tools=TOOLS).value == first.value


def test_prose_is_reused_by_meaning_though_tools_were_offered(client):
    ask(client, ASKED, tools=TOOLS)
    assert ask(client, REWORDED, tools=TOOLS).hit


@pytest.mark.parametrize(
    "fields",
    [{"response_format": {"type": "json_object"}}, {"guided_choice": ["a"]}, {"logprobs": True}],
    ids=str,
)
def test_structured_output_must_be_identical(client, fields):
    ask(client, ASKED, **fields)
    assert [ask(client, text, **fields).hit for text in (REWORDED, ASKED)] == [False, True]


@pytest.mark.parametrize(
    "earlier",
    [
        [system("Translate into French.")],
        [system("You are a helpful assistant that translates English to French.")],
        [system("You are a professional German translator.")],
        [system("Be brief. Please correct the spelling and grammar of the text.")],
        [system("You will be given a sentence, and your task is to rewrite it formally.")],
        [user("Proofread whatever I send next"), assistant("Go ahead")],
    ],
    ids=lambda earlier: earlier[0]["content"],
)
def test_a_message_whose_wording_is_to_be_worked_on_must_be_identical(client, earlier):
    ask(client, *earlier, ASKED)
    assert [ask(client, *earlier, text).hit for text in (REWORDED, ASKED)] == [False, True]


@pytest.mark.parametrize(
    "prompt",
    [
        "You are a support bot. If a question is unclear, ask the user to rephrase it.",
        "Answer questions on our translation service. Use correct grammar and spelling.",
        "Answer briefly. Translate your answer if the user writes in French.",
    ],
)
def test_a_prompt_that_only_mentions_such_work_still_matches_by_meaning(client, prompt):
    ask(client, system(prompt), ASKED)
    assert ask(client, system(prompt), REWORDED).hit


def test_the_order_of_a_schemas_properties_counts(client):
    def form(*names):
        schema = {"properties": {name: {} for name in names}}
        return {"type": "json_schema", "json_schema": {"name": "x", "schema": schema}}

    ask(client, ASKED, response_format=form("reason", "verdict"))
    assert not ask(client, ASKED, response_format=form("verdict", "reason")).hit


@pytest.mark.parametrize(
    ("content", "fields", "cause"),
    [
        (about("https://pictures.invalid/a.png"), {}, "remote"),
        ([{"type": "video_url", "video_url": {"url": "https://a.invalid/a.mp4"}}], {}, "remote"),
        ([{"type": "file", "file": {"file_id": "file-1"}}], {}, "remote"),
        ([{"type": "image", "image": "https://a.invalid/now"}], {}, "remote"),
        ([{"type": "image", "path": "snapshot"}], {}, "remote"),
        ([{"type": "video", "video": ["first.jpg", "second.jpg"]}], {}, "remote"),
        ([{"image_url": "https://a.invalid/now.jpg"}], {}, "remote"),
        ([{"type": "input_audio", "input_audio": {"data": "AA==", "format": "wav"}}], {}, "audio"),
        (ASKED, {"modalities": ["text", "audio"]}, "audio"),
        ("word " * 200_001, {}, "too_large"),
        ("[" * 250_001, {}, "too_large"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_these_pass_through(client, cache, upstream, content, fields, cause):
    assert [ask(client, content, **fields).cause for _ in range(2)] == [cause, cause]
    assert upstream.seen[1].json["messages"] == [user(content)]
    assert cache.stats().entries == 0


@pytest.mark.parametrize(
    "fields",
    [
        {"previous_response_id": "resp_1"},
        {"conversation": "conv_1"},
        {"prompt": {"id": "pmpt_1"}},
        {"background": True},
        {"tools": [{"type": "mcp", "server_label": "shop"}]},
        {"input": [{"type": "item_reference", "id": "msg_1"}, user(ASKED)]},
    ],
    ids=str,
)
def test_stateful_calls_pass_through(client, upstream, fields):
    for _ in range(2):
        reply = client.responses.create(**{"model": "m", "input": ASKED} | fields)
    assert (result_of(reply).cause, upstream.calls) == ("stateful", 2)


def test_an_inline_picture_matches_by_its_pixels(client):
    ask(client, about(data_url("red")))
    assert ask(client, about(data_url("red", "BMP"), REWORDED)).hit
    assert not ask(client, about(data_url("#fe0000"))).hit
    assert not ask(client, about(data_url("red"), detail="low")).hit
    assert not ask(client, ASKED).hit


def test_pictures_that_look_alike_only_at_first_do_not_match(client):
    def film(second):
        frames = [Image.new("RGB", (8, 8), colour) for colour in ("red", second)]
        return data_url(frames[0], "GIF", save_all=True, append_images=frames[1:])

    hidden = [data_url(Image.new("RGBA", (8, 8), (red, 0, 0, 0))) for red in (0, 255)]
    damaged = ["data:image/png;base64,AAAA", "data:image/png;base64,AAA\u00e9"]
    urls = [film("blue"), film("green"), *hidden, *damaged]
    assert [ask(client, about(url)).hit for url in urls * 2] == [False] * 6 + [True] * 6


def test_pictures_past_the_limits_match_byte_for_byte(client, monkeypatch):
    def album(first):
        return [about(url)[1] for url in [*[data_url("blue")] * 16, first]]

    files = [data_url("red", kind) for kind in ("PNG", "BMP", "PNG")]
    assert [ask(client, album(url)).hit for url in files] == [False, False, True]
    monkeypatch.setattr("multicache.integrations.chat.pictures.MOST_PIXELS", 100)
    files = [data_url("olive", kind) for kind in ("PNG", "BMP", "PNG")]
    assert [ask(client, about(url)).hit for url in files] == [False, False, True]


def test_a_picture_with_no_text_is_cached(client):
    contents = [about(data_url(colour))[1:] for colour in ("red", "blue", "red")]
    assert [ask(client, content).hit for content in contents] == [False, False, True]


class Colours:
    fingerprint, modality = "colours", "image"

    def encode(self, frames):
        return [frame.mean(axis=(0, 1)) + 1 for frame in frames]


def test_near_duplicate_pictures_match_on_request(sdk, words):
    scene = np.zeros((90, 160, 3), np.uint8) + np.uint8([200, 60, 40])
    noisy = scene + np.random.default_rng(0).integers(0, 2, scene.shape, np.uint8)
    first, again, other = (data_url(Image.fromarray(f)) for f in (scene, noisy, scene[..., ::-1]))
    matchings = {"text": Matching(encoder=words), "image": Matching(encoder=Colours(), judge=None)}
    with Cache(**matchings) as cache:
        client = wrap(sdk, cache, images="similar")
        ask(client, about(first))
        assert ask(client, about(again, REWORDED)).hit
        assert not ask(client, about(again, "Who is at the door?")).hit
        assert not ask(client, about(other)).hit


@pytest.mark.parametrize(
    "template", [DOCUMENTS + " {}", "{} " + DOCUMENTS, DOCUMENTS[:120] + "\n{}"]
)
def test_boilerplate_never_makes_a_match(sdk, words, template):
    with Cache(text=Matching(encoder=words, guard=False, threshold=0.7)) as cache:
        client = wrap(sdk, cache)
        ask(client, template.format("Who pays?"))
        assert not ask(client, template.format("Who signs?")).hit
        assert ask(client, template.format("Who pays?")).hit


def test_a_named_question_matches_by_meaning_and_the_rest_exactly(client):
    def rag(question, documents=DOCUMENTS):
        return ask(client.with_cache(question=question), f"{documents}\nQ: {question}\nA:")

    rag(ASKED)
    assert rag(REWORDED).matched == ASKED
    assert rag(REWORDED).hit
    assert not rag(ASKED, DOCUMENTS.replace("11", "12")).hit
    assert not rag("Who pays?").hit


def test_a_named_question_that_is_not_in_the_message_hides_nothing(client):
    named = client.with_cache(question=ASKED)
    ask(named, "Who pays?")
    assert not ask(named, "Who signs?").hit
    assert ask(named, "Who pays?").hit


def test_curated_answers_serve_only_a_first_turn_in_plain_text(client, cache):
    cache.curate([(ASKED, "Open Settings.")])
    assert ask(client, REWORDED, temperature=0.3, user="ann").value == "Open Settings."
    assert client.responses.create(model="m", input=REWORDED).output_text == "Open Settings."
    refused = [
        ask(client, "Hello", assistant("Hi"), ASKED),
        ask(client, ASKED, assistant("Bien s\u00fbr,")),
        ask(client, ASKED, response_format={"type": "json_object"}),
        ask(client, ASKED, tools=TOOLS),
        ask(client, ASKED, n=2),
        ask(client, about(data_url("red"))),
        ask(client.with_cache(question=ASKED), f"Translate: {ASKED}"),
        ask(client.with_cache(scope="acme"), ASKED),
    ]
    assert not any(result.hit for result in refused)


def test_curated_answers_serve_only_the_named_system_prompts(client, cache):
    cache.curate([(ASKED, "Open Settings.")], context=faq_context(["You are Acme's bot."]))
    assert ask(client, system("You are Acme's bot.\n"), ASKED).curated
    assert ask(client, ASKED).curated
    other = ask(client, system("Translate into French."), ASKED)
    assert not other.hit
    assert "system prompt" in other.reason
    reply = client.responses.create(model="m", input=ASKED, instructions="Translate into French.")
    assert not result_of(reply).hit


def test_curated_answers_for_any_system_prompt_serve_templates_too(client, cache):
    cache.curate([(ASKED, {"steps": 2})], context=faq_context("any"))
    assert ask(client.with_cache(question=ASKED), f"{DOCUMENTS} {ASKED}").curated
    reply = client.chat.completions.create(model="m", messages=[system("Hi"), user(ASKED)])
    assert reply.choices[0].message.content == '{"steps": 2}'


def test_a_curated_answer_that_is_bytes_goes_to_the_model(client, cache):
    cache.curate([(ASKED, b"\x89PNG")])
    reply = client.chat.completions.create(model="m", messages=[user(ASKED)])
    assert reply.choices[0].message.content == "answer 1"
