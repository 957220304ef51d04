"""Recordings through the cache: reuse, scopes, contexts, ignore-regions and reference scenes."""

import cv2
import numpy as np
import pytest

from multicache import Answer, InputError, ModelError, SettingError
from multicache.vision import Camera, EndpointCaptioner, LocalCaptioner, Savings, caption_stream
from tests.video.servers import vision_endpoint
from tests.video.stage import cheap_cache, read_scene, scene


def frames(*names):
    return [scene(name) for name in names]


def texts(*arguments, **settings):
    return [caption.text for caption in caption_stream(*arguments, **settings)]


def test_a_returning_visitor_is_reused_and_changed(cache, vlm):
    story = frames("empty", "empty", "red", "empty", "red")
    found = list(caption_stream(story, vlm, cache=cache))
    assert [(c.text, c.reused, c.changed) for c in found] == [
        ("empty", False, True),
        ("empty", True, False),
        ("red", False, True),
        ("empty", True, True),
        ("red", True, True),
    ]
    assert vlm.seen == ["empty", "red"]
    assert all(np.array_equal(c.frame, frame) for c, frame in zip(found, story, strict=True))
    assert {(c.status, c.clock, c.late) for c in found} == {("ok", None, False)}
    ((x, y, width, height),) = found[2].regions
    assert x < 160 < x + width < 240 and y < 90 < y + height
    savings = Savings()
    for caption in found:
        savings.add(caption)
    assert (savings.frames, savings.calls, savings.reused) == (5, 2, 3)


def test_time_saved_is_net_of_the_cache():
    savings = Savings(frames=12, reused=10, calls=2, vlm_seconds=6, cache_seconds=4)
    assert str(savings) == "12 frames, 2 VLM calls, about 26 s saved"


def test_a_generator_may_time_its_frames_and_refill_one_buffer(cache, vlm):
    def camera():
        buffer = scene("empty")
        for time, name in [(5, "red"), (5.1, "green"), (5.5, "blue"), (6.0, "red")]:
            buffer[:] = scene(name)
            yield time, buffer

    found = list(caption_stream(camera(), vlm, cache=cache, fps=2))
    assert [(c.time, c.text, read_scene(c.frame)) for c in found] == [
        (5, "red", "red"),
        (5.5, "blue", "blue"),
        (6, "red", "red"),
    ]


def test_a_failing_vlm_stops_a_recording_and_stores_nothing(cache, vlm):
    vlm.failure = OSError("out of credit")
    with pytest.raises(OSError, match="out of credit"):
        texts(frames("red"), vlm, cache=cache)
    with pytest.raises(ModelError, match="must return a string"):
        texts(frames("red"), lambda frame: None, cache=cache)
    assert cache.stats().entries == 0


def test_a_caption_may_carry_tags(cache):
    assert texts(frames("red"), lambda frame: Answer("a", tags=["t"]), cache=cache) == ["a"]
    assert cache.invalidate(tag="t") == 1


@pytest.mark.parametrize(
    ("scope", "door"),
    [
        (None, "door"),
        ("acme", {"scope": "acme", "camera": "door"}),
        ({"tenant": "acme"}, {"tenant": "acme", "camera": "door"}),
    ],
)
def test_named_cameras_take_turns_and_keep_their_own_scopes(cache, vlm, scope, door):
    cameras = {"door": frames("red", "red"), "yard": Camera(frames("red", "red"), scope="own")}
    found = list(caption_stream(cameras, vlm, cache=cache, scope=scope))
    assert [(c.source, c.reused) for c in found] == [
        ("door", False),
        ("yard", False),
        ("door", True),
        ("yard", True),
    ]
    assert [entry.scope for entry in cache.entries()] == [door, "own"]


def test_a_persistent_cache_needs_the_context_of_a_plain_function(tmp_path, vlm):
    with cheap_cache(tmp_path / "c.db") as cache:
        with pytest.raises(SettingError, match="context="):
            caption_stream(frames("red"), vlm, cache=cache)
        texts(frames("red"), vlm, cache=cache, context="v1")
    with cheap_cache(tmp_path / "c.db") as cache:
        assert texts(frames("red"), lambda frame: "new", cache=cache, context="v1") == ["red"]
        assert texts(frames("red"), lambda frame: "new", cache=cache, context="v2") == ["new"]


def test_another_model_prompt_or_option_never_gets_old_captions(tmp_path):
    settings = [{}, {"model": "b"}, {"prompt": "Count."}, {"temperature": 1}]
    with vision_endpoint() as (url, requests), cheap_cache(tmp_path / "c.db") as cache:
        for setting in settings * 2:
            describe = EndpointCaptioner(**{"model": "a", "base_url": url, **setting})
            assert texts(frames("red"), describe, cache=cache) == ["red"]
    assert [request["model"] for request in requests] == ["a", "b", "a", "a"]
    assert requests[2]["messages"][0]["content"][1]["text"] == "Count."


def with_clock(name, second):
    frame = scene(name)
    frame[:30, :80] = 255 * (second % 2)
    return frame


@pytest.mark.parametrize("region", [(0, 0, 80, 30), (0, 0, 0.25, 0.17)])
def test_ignored_regions_are_hidden_from_the_cache_alone(cache, region):
    story = [with_clock(name, second) for second, name in enumerate(["red"] * 3 + ["blue"], 1)]
    shown = []

    def describe(frame):
        shown.append(frame.copy())
        return read_scene(frame)

    found = list(caption_stream(story, describe, cache=cache, ignore=[region]))
    assert [c.reused for c in found] == [False, True, True, False]
    assert shown[0][0, 0, 0] == found[0].frame[0, 0, 0] == story[0][0, 0, 0] == 255
    # Its corner is black, as the masked frame's is, but that caption was for another picture.
    assert not next(caption_stream(story[1:], describe, cache=cache)).reused


@pytest.mark.parametrize(
    "ignore", [(0, 0, 9, 9), [(0, 0, 0, 9)], [(-1, 0, 9, 9)], [(0, 0, 1, 1)], [(400, 0, 9, 9)]]
)
def test_bad_regions(cache, vlm, ignore):
    with pytest.raises(SettingError, match="ignore-region"):
        texts(frames("red"), vlm, cache=cache, ignore=ignore)


def test_reference_scenes_are_masked_and_replace_earlier_ones(cache, vlm):
    story = [with_clock("red", 0), with_clock("blue", 0)]
    settings = {"cache": cache, "scope": "door", "ignore": [(0, 0, 80, 30)]}
    first = [(with_clock("red", 1), "The post."), (with_clock("blue", 1), "The milk.")]
    assert texts(story, vlm, scenes=first, **settings) == ["The post.", "The milk."]
    assert texts(story, vlm, scenes=first[1:], **settings) == ["red", "The milk."]


def test_scenes_from_an_iterator_reach_every_camera(cache, vlm):
    cameras = {"door": frames("red"), "yard": frames("red")}
    scenes = zip(frames("red"), ["The post."], strict=True)
    assert texts(cameras, vlm, cache=cache, scenes=scenes) == ["The post."] * 2


def test_curated_scenes_hold_for_any_model_but_not_another_prompt(cache):
    cache.curate([(scene("red"), "The post.")])
    with vision_endpoint() as (url, _):
        usual = EndpointCaptioner("a", base_url=url)
        other = EndpointCaptioner("a", base_url=url, prompt="Count the people.")
        assert texts(frames("red"), usual, cache=cache) == ["The post."]
        assert texts(frames("red"), other, cache=cache) == ["red"]
        assert texts(frames("red"), other, cache=cache, scenes=[(scene("red"), "One.")]) == ["One."]
        assert texts(frames("red"), usual, cache=cache) == ["The post."]


def test_a_scene_without_a_description_loads_nothing(tmp_path, cache, vlm):
    for name in ("blue", "red"):
        cv2.imwrite(tmp_path / f"{name}.png", scene(name))
    (tmp_path / "blue.txt").write_text("The milk.")
    with pytest.raises(InputError, match=r"red\.txt"):
        caption_stream(frames("red"), vlm, cache=cache, scenes=tmp_path)
    assert cache.stats().curated == 0


def test_a_local_model_that_does_not_load(tmp_path, cache):
    with pytest.raises(ModelError, match=tmp_path.name):
        texts(frames("red"), LocalCaptioner(tmp_path), cache=cache)


def test_smolvlm_sees_colours_the_right_way_round():
    describe = LocalCaptioner(prompt="What colour is the square? One word.", max_tokens=3)
    assert "red" in describe(scene("red")).lower()
