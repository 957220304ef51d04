"""Video as people save it."""

import av
import cv2
import numpy as np
import pytest
from PIL import Image

from multicache import InputError, SettingError, TooLargeError
from multicache.vision import caption_stream
from multicache.vision.sources import Reader
from tests.video.stage import ffmpeg, read_scene, scene, write_video

STORY = ["empty"] * 10 + ["red"] * 10 + ["empty"] * 10
H264 = ("-pix_fmt", "yuv420p")


@pytest.fixture
def captions(cache):
    return lambda source, **more: list(caption_stream(source, read_scene, cache=cache, **more))


@pytest.mark.parametrize(
    "name", ["a.mp4", "a.mkv", "a.avi", "a.ts", "a.flv", "a.gif", "входная дверь: 門 100%d.mov"]
)
def test_every_frame_gets_its_caption_and_time(tmp_path, captions, name):
    found = captions(write_video(tmp_path / name, STORY))
    assert [c.text for c in found] == STORY
    assert [c.time for c in found] == pytest.approx(np.arange(30) / 10)


def test_times_do_not_drift_at_a_fractional_rate(tmp_path, captions):
    video = write_video(tmp_path / "a.mp4", ["empty"] * 301, fps="30000/1001", size=(32, 18))
    assert captions(video)[-1].time == pytest.approx(10.01)


@pytest.mark.parametrize(
    ("fps", "times"), [(2, [0, 0.5, 1, 1.5, 2, 2.5]), (0.5, [0, 2]), (50, np.arange(30) / 10)]
)
def test_sampling(tmp_path, captions, fps, times):
    found = captions(write_video(tmp_path / "a.mp4", STORY), fps=fps)
    assert [c.time for c in found] == pytest.approx(times)


def test_a_frame_that_a_variable_rate_holds_is_sampled(tmp_path, captions):
    held = ["-vf", r"setpts=if(lt(N\,2)\,N/10\,N+5)/TB", "-fps_mode", "vfr"]
    video = write_video(tmp_path / "a.mkv", ["empty", "red", "blue"], *held)
    found = [(round(c.time, 2), c.text) for c in captions(video, fps=1)]
    assert found == [(0, "empty"), (0.1, "red"), (7, "blue")]


@pytest.mark.parametrize("degrees", [90, 180, 270])
def test_rotation_is_as_ffmpeg_shows_it(tmp_path, captions, degrees):
    plain, turned = write_video(tmp_path / "a.mp4", ["red"]), tmp_path / "b.mp4"
    ffmpeg("-i", plain, "-c", "copy", "-metadata:s:v", f"rotate={degrees}", turned)
    ffmpeg("-i", turned, tmp_path / "shown.png")
    shown = cv2.imread(tmp_path / "shown.png")
    assert cv2.absdiff(captions(turned)[0].frame, shown).mean() < 2


@pytest.mark.parametrize("degrees", [0, 90, 180, 270])
def test_a_mirrored_video_is_as_ffmpeg_shows_it(tmp_path, captions, degrees):
    with av.open(tmp_path / "a.mp4", "w") as file:
        stream = file.add_stream("mpeg4", width=320, height=180)
        stream.set_display_rotation(degrees, hflip=True)
        file.mux(stream.encode(av.VideoFrame.from_ndarray(scene("red"), "bgr24")) + stream.encode())
    ffmpeg("-i", tmp_path / "a.mp4", tmp_path / "shown.png")
    shown = cv2.imread(tmp_path / "shown.png")
    assert cv2.absdiff(captions(tmp_path / "a.mp4")[0].frame, shown).mean() < 2


@pytest.mark.parametrize("name", ["a.webp", "a.png", "a.avif"])
def test_an_animated_picture_is_a_video(tmp_path, captions, name):
    first, second = (Image.fromarray(scene(each)[..., ::-1]) for each in ("empty", "red"))
    first.save(tmp_path / name, save_all=True, append_images=[second], duration=500)
    assert [(c.time, c.text) for c in captions(tmp_path / name)] == [(0, "empty"), (0.5, "red")]


def test_wide_pixels_count_towards_the_limit(tmp_path, captions):
    video = write_video(tmp_path / "a.mkv", ["red"], "-vf", "setsar=2000:max=2000", "-c:v", "ffv1")
    with pytest.raises(TooLargeError, match="80,000,000"):
        captions(video)


def test_a_huge_frame_is_refused(tmp_path, captions):
    pixel = b"\x80\0\0\0\0\0\xff\xff\xff,\0\0\0\0\1\0\1\0\0\2\2D\1\0;"
    (tmp_path / "a.gif").write_bytes(b"GIF89a" + (15_000).to_bytes(2, "little") * 2 + pixel)
    with pytest.raises(InputError, match="80,000,000"):
        captions(tmp_path / "a.gif")


def test_odd_sizes_and_wide_pixels(tmp_path, captions):
    (odd,) = captions(write_video(tmp_path / "a.mp4", ["red"], size=(161, 91)))
    assert (odd.text, odd.frame.shape) == ("red", (91, 161, 3))
    (wide,) = captions(write_video(tmp_path / "b.mp4", ["red"], "-vf", "setsar=2"))
    assert wide.frame.shape == (180, 640, 3)


def test_a_size_change_with_a_restarted_clock(tmp_path, captions):
    small = write_video(tmp_path / "a.ts", ["red"] * 10, "-c:v", "libx264", *H264)
    large = write_video(tmp_path / "b.ts", ["blue"] * 10, "-c:v", "libx264", *H264, size=(480, 360))
    (tmp_path / "both.ts").write_bytes(small.read_bytes() + large.read_bytes())
    found = captions(tmp_path / "both.ts")
    assert [(c.text, len(c.frame)) for c in found] == [("red", 180)] * 10 + [("blue", 360)] * 10
    assert [c.time for c in found] == pytest.approx(np.arange(20) / 10)


@pytest.mark.parametrize("name", ["b.mp4", "b.mkv"])
def test_longer_sound_and_a_trimmed_start_are_no_cut(tmp_path, captions, name):
    video = write_video(tmp_path / "a.mp4", STORY)
    ffmpeg(
        "-ss", 1.05, "-i", video, "-f", "lavfi", "-i", "sine=d=6", "-c:v", "copy", tmp_path / name
    )
    assert [c.text for c in captions(tmp_path / name)][-11:] == ["red"] + ["empty"] * 10


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("a.mp4", ()),
        ("b.mp4", ("-movflags", "faststart")),
        ("a.mkv", ()),
        ("a.avi", ()),
        ("a.gif", ()),
        ("c.mp4", ("-movflags", "frag_keyframe")),
    ],
)
def test_a_cut_off_video_is_refused_before_any_work(tmp_path, cache, name, options):
    video = write_video(tmp_path / name, STORY, "-vf", "noise=alls=30:allf=t", *options)
    video.write_bytes(video.read_bytes()[: video.stat().st_size * 2 // 3])
    with pytest.raises(InputError, match=f"{name}.*cut off"):
        caption_stream(video, read_scene, cache=cache)


def test_a_long_damaged_stretch_is_an_error(tmp_path, captions):
    video = write_video(tmp_path / "a.mp4", STORY * 2, "-vf", "noise=alls=30:allf=t", "-g", 5)
    data = bytearray(video.read_bytes())
    third = len(data) // 3
    data[third : 2 * third] = bytes(third)
    video.write_bytes(data)
    with pytest.raises(InputError, match="damaged after 00:00:0"):
        captions(video)


def test_what_is_no_video(tmp_path, captions):
    (tmp_path / "notes.txt").write_text("Some notes.\n" * 500)
    (tmp_path / "empty.mp4").touch()
    (tmp_path / "folder").mkdir()
    ffmpeg("-f", "lavfi", "-i", "sine=d=1", tmp_path / "sound.wav")
    causes = {
        "missing.mp4": "does not exist",
        "notes.txt": "no video",
        "sound.wav": "no video",
        "empty.mp4": "not a video",
        "folder": "no pictures",
    }
    for name, cause in causes.items():
        with pytest.raises(InputError, match=f"{name}.*{cause}"):
            captions(tmp_path / name)
    for source in (None, 1.5, b"a.mp4", "", scene("red"), {}):
        with pytest.raises(InputError):
            captions(source)


@pytest.mark.parametrize("fps", [0, -1, float("nan"), "2"])
def test_a_bad_rate(captions, fps):
    with pytest.raises(SettingError, match="fps"):
        captions([scene("red")], fps=fps)


def test_frames_whose_clock_starts_again_are_still_sampled(captions):
    clips = [(time / 2, scene(name)) for name in ("red", "blue") for time in range(4)]
    assert [c.text for c in captions(clips, fps=1)] == ["red", "red", "blue", "blue"]


def test_nothing_past_the_duration_goes_to_the_vlm(tmp_path, cache, vlm):
    stream = caption_stream(write_video(tmp_path / "a.mp4", STORY), vlm, cache=cache, duration=1)
    assert (stream.length, len(list(stream)), vlm.seen) == (1, 10, ["empty"])


def test_a_folder_is_read_in_natural_order(tmp_path, captions):
    for name, colour in {"10.png": "blue", "2.JPG": "green", "1.png": "red"}.items():
        cv2.imwrite(tmp_path / name, scene(colour))
    (tmp_path / "._1.png").write_text("a Finder file")
    (tmp_path / "notes.txt").touch()
    assert [(c.time, c.text) for c in captions(tmp_path)] == [(0, "red"), (1, "green"), (2, "blue")]


@pytest.mark.parametrize(("name", "frames"), [("terminal.gif", 166), ("clock.avi", 198)])
def test_public_recordings_are_read_to_their_end(data, name, frames):
    reader = Reader(data / "video" / name, None, False)
    times = [sample.time for sample in reader.recorded()]
    assert len(times) == frames
    assert times == sorted(times)
    assert times[-1] == pytest.approx(reader.length, abs=0.5)
