"""Live sources. Each test holds a model up and reads on until the stream shows what it must."""

import itertools
import threading
import time
import weakref

import numpy as np
import pytest

from multicache import InputError
from multicache.vision import Camera, News, caption_stream, watcher
from multicache.vision.backlog import Backlog, Waiting
from multicache.vision.sources import Sample
from tests.video.stage import PATIENCE, Stage, cheap_cache, read_scene, scene, write_video


def test_events_during_one_vlm_call_get_their_own_captions_and_times(watch, vlm):
    stage = Stage()
    live = watch(stage.camera())
    live.until(text="empty", status="ok", reused=True)
    vlm.open.clear()
    first_seen = {}
    for name in ("red", "green", "blue"):
        stage.show(name)
        first_seen[name] = live.until(lambda c: c.regions, showing=name, status="pending")
        for _ in range(5):
            assert live.until(showing=name, status="pending").text == "empty"
    stage.show("empty")
    back = live.until(showing="empty", status="ok")
    vlm.open.set()
    live.until(lambda _: len(live.scenes()) == 5)
    assert live.scenes() == ["empty", "red", "green", "blue", "empty"]
    assert sorted(vlm.seen) == ["blue", "empty", "green", "red"]
    green = next(c for c in live.captions if c.text == "green")
    assert green.late and not green.reused and green.clock
    assert first_seen["red"].time < green.time <= first_seen["green"].time < back.time
    assert live.until(late=False).text == "empty"


def test_frames_flow_while_the_encoder_hangs_and_an_event_is_kept(watch, encoder):
    stage = Stage()
    live = watch(stage.camera())
    live.until(status="ok", reused=True)
    encoder.open.clear()
    for name, count in [("red", 15), ("green", 2), ("red", 15)]:
        stage.show(name)
        for _ in range(count):
            live.until(showing=name, status="pending")
    encoder.open.set()
    live.until(lambda _: live.scenes() == ["empty", "red", "green", "red"])


def test_a_failing_vlm_shows_and_its_event_is_described_later(watch, vlm):
    stage = Stage()
    live = watch(stage.camera())
    live.until(status="ok")
    vlm.failure = ConnectionError("no route")
    stage.show("red")
    assert "no route" in live.until(status="error").reason
    assert {live.until().status for _ in range(10)} == {"error"}
    vlm.failure = None
    stage.show("empty")
    live.until(text="red", status="ok")


@pytest.fixture
def quick_retries(monkeypatch):
    monkeypatch.setattr(watcher, "_FIRST_RETRY", 0.001)
    monkeypatch.setattr(watcher, "_LONGEST_RETRY", 0.01)


def test_an_event_outlasts_a_long_outage_of_the_vlm(watch, vlm, quick_retries):
    stage = Stage()
    live = watch(stage.camera())
    live.until(status="ok")
    vlm.failure = ConnectionError("no route")
    stage.show("red")
    live.until(status="error")
    stage.show("empty")
    live.until(showing="empty", status="ok")
    calls = len(vlm.seen)
    live.until(lambda _: len(vlm.seen) > calls + 20)
    vlm.failure = None
    assert live.until(text="red", status="ok").late
    assert sum(map(News(), live.captions)) <= 5, "a retry is no news"


def test_a_frame_that_the_vlm_refuses_holds_up_no_other(watch, quick_retries):
    def describe(frame):
        if read_scene(frame) == "red":
            raise ValueError("against policy")
        return read_scene(frame)

    stage = Stage("red")
    live = watch(stage.camera(), describe)
    live.until(status="error")
    stage.show("blue")
    live.until(lambda c: "gets no caption" in c.reason, showing="red", status="error")
    live.until(text="blue", status="ok")


def test_a_camera_that_ends_does_not_wait_for_a_dead_vlm(cache, vlm, quick_retries):
    vlm.failure = ConnectionError("no route")
    frames = [(0, scene("red")), (0.1, scene("blue"))]
    found = list(caption_stream(Camera(frames, live=True), vlm, cache=cache))
    assert {read_scene(c.frame) for c in found if "gets no caption" in c.reason} == {"red", "blue"}


def test_a_scene_that_waits_when_the_time_is_up_gets_its_caption(watch, vlm):
    def camera():
        yield scene("red")
        time.sleep(1)
        vlm.open.set()
        yield from itertools.repeat(scene("blue"))

    vlm.open.clear()
    live = watch(Camera(camera(), live=True), duration=1)
    assert [c.text for c in live.stream if c.status == "ok"] == ["red"]


def test_a_hung_vlm_shows(watch, vlm, monkeypatch):
    monkeypatch.setattr(watcher, "_HUNG_VLM", 0.1)
    vlm.open.clear()
    assert "not answered" in watch(Stage().camera()).until(status="error").reason


def test_a_failing_encoder_shows(watch, encoder, monkeypatch):
    live = watch(Stage().camera())
    with monkeypatch.context() as patch:
        patch.setattr(encoder, "encode", lambda frames: 1 / 0)
        assert "ZeroDivisionError" in live.until(status="error").reason
    live.until(status="ok")


def test_a_quiet_scene_follows_invalidation(watch, cache, vlm):
    live = watch(Stage().camera(), scope="door")
    live.until(status="ok", reused=True)
    cache.invalidate(scope="door")
    live.until(status="ok", reused=False)
    assert vlm.seen == ["empty", "empty"]


def test_drawing_on_a_pending_frame_does_not_reach_the_vlm(watch, vlm):
    vlm.open.clear()
    live = watch(Stage("red").camera())
    for _ in range(5):
        live.until(status="pending", text=None).frame[:] = 0
    vlm.open.set()
    assert live.until(status="ok").text == "red"


def changing():
    """A camera whose every frame is a new scene."""
    for number in itertools.count():
        frame = scene("red")
        frame[:50] = np.random.default_rng(number).integers(0, 2, (1, 16, 3)).repeat(20, 1) * 255
        yield frame
        time.sleep(0.002)


def test_a_busy_camera_does_not_starve_a_quiet_one(watch):
    permits, order = threading.Semaphore(0), []

    def describe(frame):
        order.append(read_scene(frame))
        permits.acquire(timeout=PATIENCE)
        return read_scene(frame)

    live = watch({"busy": Camera(changing(), live=True), "quiet": Stage("blue").camera()}, describe)
    for _ in range(20):
        live.until(source="quiet", status="pending")
    permits.release(1000)
    live.until(source="quiet", status="ok")
    assert order.index("blue") <= 1


def test_memory_stays_flat_while_the_vlm_and_the_caller_stall(cache, vlm, monkeypatch):
    made = []
    monkeypatch.setattr("multicache.vision.stills.decode_image", lambda frame: noted(frame, made))
    vlm.open.clear()
    with caption_stream(Camera(changing(), live=True), vlm, cache=cache) as stream:
        next(stream)
        while len(made) < 300:
            time.sleep(0.05)
        assert sum(frame() is not None for frame in made) < 2 * watcher.MOST_MISSES
        assert next(stream).time > 0.3, "a slow caller gets the newest frame"
        vlm.open.set()


def noted(frame, made):
    frame = frame.copy()
    made.append(weakref.ref(frame))
    return frame


def test_a_full_backlog_keeps_a_small_brief_event_and_the_newest_frame():
    backlog, noise = Backlog(4), np.random.default_rng(0)
    for number in range(100):
        frame = (scene("empty") + noise.normal(0, 3, (180, 320, 3))).astype(np.uint8)
        if number == 37:
            frame[:13, :13] = 200
        backlog.add(Waiting(Sample(number / 10, frame), frame))
    times = [waiting.sample.time for waiting in backlog.frames]
    assert len(times) == 4 and {3.7, 9.9} <= set(times)


def test_a_file_played_live_ends_once_all_is_described(tmp_path, vlm):
    video = write_video(tmp_path / "a.mp4", ["empty"] * 5 + ["red"] * 5)
    before = set(threading.enumerate())
    with cheap_cache() as cache:
        found = list(caption_stream(Camera(video, live=True), vlm, cache=cache))
    assert [c.text for c in sorted(found, key=lambda c: c.time) if c.changed] == ["empty", "red"]
    assert found[-1].clock is not None
    for thread in set(threading.enumerate()) - before:
        if thread.name == "multicache-camera":
            thread.join(PATIENCE)
            assert not thread.is_alive()


def test_leaving_the_loop_stops_the_threads(cache, vlm):
    before = set(threading.enumerate())
    for _ in caption_stream(Stage().camera(), vlm, cache=cache):
        started = [t for t in set(threading.enumerate()) - before if t.name == "multicache-camera"]
        break
    assert len(started) == 3
    for thread in started:
        thread.join(PATIENCE)
        assert not thread.is_alive()


def test_a_recording_beside_a_camera_loses_no_frame(watch):
    live = watch({"tape": [scene("red")] * 40, "door": Stage().camera()})
    live.until(source="tape", time=39)
    assert [c.time for c in live.captions if c.source == "tape"] == list(range(40))


def test_a_missing_camera_is_an_error_alone_and_offline_among_others(watch, capfd):
    with pytest.raises(InputError, match=r"Camera 97 cannot be opened.*permission"):
        watch(97).until()
    live = watch({"desk": 97, "door": Stage().camera()})
    assert live.until(source="desk", status="offline").frame is None
    live.until(source="door", status="ok")
    assert not capfd.readouterr().err
