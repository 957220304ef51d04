"""Real streams, served on loopback."""

import itertools
import socket
import traceback
from functools import partial
from http.server import SimpleHTTPRequestHandler

import pytest

from multicache import InputError
from multicache.vision import Camera, caption_stream, decoding
from multicache.vision.camera import source_name
from tests.video.servers import free_port, mjpeg_camera, playing, rtsp_camera, running, serving
from tests.video.stage import write_video

STORY = ["empty"] * 8 + ["red"] * 8


@pytest.fixture
def video(tmp_path):
    return write_video(tmp_path / "a.mp4", STORY, "-movflags", "faststart")


def test_an_mjpeg_camera_that_starts_late_dies_and_returns(watch, vlm, video, capfd):
    port = free_port()
    live = watch(f"http://admin:hunter2@127.0.0.1:{port}/?pwd=hunter2")
    assert "refused" in live.until(status="offline").reason
    with mjpeg_camera(video, port):
        before = live.until(text="red", status="ok")
    assert live.until(status="offline").frame is None
    with mjpeg_camera(video, port):
        after = live.until(text="red", status="ok", reused=True, late=False)
    assert after.time > before.time and after.clock > before.clock
    assert vlm.seen == ["empty", "red"]
    assert "hunter2" not in repr(live.captions) + "".join(capfd.readouterr())


def test_an_rtsp_camera_with_a_password(watch, video, capfd):
    with rtsp_camera(video, "admin:hunter2") as port:
        live = watch(f"rtsp://admin:hunter2@127.0.0.1:{port}/live")
        assert live.until(text="red", status="ok").source == f"rtsp://127.0.0.1:{port}/live"
        live.until(text="empty", status="ok", changed=True, reused=True)
        live.stream.close()
        refused = watch(f"rtsp://admin:hunter3@127.0.0.1:{port}/live").until()
    assert refused.status == "offline" and "401" in refused.reason
    assert "hunter" not in repr(refused) + "".join(capfd.readouterr())


@pytest.mark.parametrize("scheme", ["http", "rtsp"])
def test_a_camera_that_accepts_and_says_nothing_is_offline(watch, monkeypatch, scheme):
    monkeypatch.setattr(decoding, "NETWORK_TIMEOUT", 0.2)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        caption = watch(f"{scheme}://127.0.0.1:{silent.getsockname()[1]}/").until()
    assert caption.status == "offline" and "does not answer" in caption.reason


@pytest.mark.parametrize("name", ["b.mp4", "b.m3u8", "b.gif", "b.ts"])
def test_a_recording_at_a_url_is_read_once_and_whole(tmp_path, cache, vlm, name):
    write_video(tmp_path / name, STORY, "-movflags", "faststart")
    with serving(partial(SimpleHTTPRequestHandler, directory=tmp_path)) as port:
        found = list(caption_stream(f"http://127.0.0.1:{port}/{name}", vlm, cache=cache))
    assert [c.text for c in found] == STORY
    assert found[-1].time == pytest.approx(1.5)


def test_a_recording_that_is_not_at_its_url(tmp_path, watch):
    with (
        serving(partial(SimpleHTTPRequestHandler, directory=tmp_path)) as port,
        pytest.raises(InputError, match="404") as raised,
    ):
        watch(f"http://admin:hunter2@127.0.0.1:{port}/a.mp4").until()
    assert "hunter2" not in "".join(traceback.format_exception_only(raised.value))
    assert raised.value.__suppress_context__


@pytest.mark.parametrize("container", ["mpegts", "mp4 -movflags frag_keyframe+empty_moov"])
def test_an_endless_stream_in_a_file_format_is_live(watch, video, container):
    url = f"http://127.0.0.1:{free_port()}/stream"
    h264 = ["-c:v", "libx264", "-tune", "zerolatency", "-g", "2"]
    with playing(video, *h264, "-f", *container.split(), "-listen", "1", url):
        assert watch(url).until(status="ok").clock is not None


def test_a_live_playlist_plays_at_its_own_pace(tmp_path, watch):
    write_video(tmp_path / "a.m3u8", STORY, "-pix_fmt", "yuv420p", "-hls_flags", "omit_endlist")
    with serving(partial(SimpleHTTPRequestHandler, directory=tmp_path)) as port:
        red = watch(f"http://127.0.0.1:{port}/a.m3u8", fps=5).until(text="red", status="ok")
    assert red.clock is not None and red.time >= 0.8


@pytest.mark.parametrize("ending", ["", "#EXT-X-ENDLIST\n"])
def test_the_playlist_of_a_dead_camera_is_not_played_again(tmp_path, watch, monkeypatch, ending):
    monkeypatch.setattr(decoding, "NETWORK_TIMEOUT", 0.4)
    playlist = write_video(tmp_path / "a.m3u8", ["red"] * 8, "-hls_flags", "omit_endlist")
    with serving(partial(SimpleHTTPRequestHandler, directory=tmp_path)) as port:
        live = watch(f"http://127.0.0.1:{port}/a.m3u8")
        live.until(text="red", status="ok")
        playlist.write_text(playlist.read_text() + ending)
        live.until(status="offline")
        assert live.until(late=False).status == "offline"


def test_a_live_playlist_does_not_wait_out_a_leap_of_its_clock(tmp_path, watch):
    leap = ["-vf", r"setpts=PTS+gte(N\,8)*3600/TB", "-fps_mode", "vfr"]
    write_video(tmp_path / "a.m3u8", STORY * 2, *leap, "-hls_flags", "omit_endlist")
    with serving(partial(SimpleHTTPRequestHandler, directory=tmp_path)) as port:
        watch(f"http://127.0.0.1:{port}/a.m3u8").until(text="red", status="ok")


def test_a_camera_whose_sound_outlives_its_picture_is_offline(watch, monkeypatch):
    seconds = itertools.count()
    monkeypatch.setattr(decoding, "monotonic", lambda: next(seconds))
    url = f"http://127.0.0.1:{free_port()}"
    both = ["-f", "lavfi", "-re", "-i", "color=d=1[out0];sine[out1]", "-max_interleave_delta", "1"]
    with running(*both, "-c:a", "pcm_s16le", "-f", "nut", "-listen", "1", url):
        watch(url).until(lambda caption: "no pictures" in caption.reason, status="offline")


def test_a_cut_off_recording_at_a_url(tmp_path, cache, vlm):
    video = write_video(tmp_path / "a.mkv", STORY * 8, "-vf", "noise=alls=30:allf=t", size=(96, 54))
    video.write_bytes(video.read_bytes()[: video.stat().st_size // 2])
    with (
        serving(partial(SimpleHTTPRequestHandler, directory=tmp_path)) as port,
        pytest.raises(InputError, match="cut off"),
    ):
        list(caption_stream(f"http://127.0.0.1:{port}/a.mkv", vlm, cache=cache, fps=1))


@pytest.mark.parametrize(
    "url",
    [
        "rtsp://admin:hunter2@camera/live",
        "rtsp://admin:hunter@2/hunter#2@camera/live",
        "rtsp://admin:hunter?2@camera/live",
        "rtsp:/admin:hunter2@camera/live",
        "rtsp//admin:hunter2@camera/live",
        "rtsp://admin:hunter2/live",
        "admin:hunter2@camera/live",
        "u:hunter2@camera/live",
        "camera:8080/video.cgi?pwd=hunter2",
        "http://camera/video.cgi?user=admin&p=hunter2",
        "http://camera/video.cgi?pwd=2@hunter",
        "rtsp://camera/user=admin_password=hunter2_channel=1.sdp",
    ],
)
def test_no_name_holds_a_password(url):
    assert "hunter" not in source_name(url) + repr(Camera(url))


@pytest.mark.parametrize("name", ["rtsp://[fe80::1a]:554/a", "http://a:80", "to/me@home/a.mp4"])
def test_a_name_without_a_password_is_whole(name):
    assert source_name(name) == name
