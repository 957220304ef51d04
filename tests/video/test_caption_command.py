"""`multicache caption`, with a drawn video and a model on loopback."""

import io
import json
import signal
import subprocess
import sys
from html.parser import HTMLParser

import pytest
from click.testing import CliRunner

import multicache
from multicache.cli import main
from multicache.cli.caption_output import CaptionOutput
from multicache.vision import Caption, LocalCaptioner
from multicache.vision.outputs import Subtitles
from tests.video.servers import free_port, mjpeg_camera, vision_endpoint
from tests.video.stage import Thumbnails, ffmpeg, write_video

HOSTILE = '<script>alert(1)</script> & {\\an8}\x1b[2J\n\n9\n00:00:09,000 --> 00:00:10,000\n"é門"'
CHEAP_MATCHING = """
import functools, multicache
from tests.video.stage import Thumbnails
multicache.Matching = functools.partial(multicache.Matching, encoder=Thumbnails(), judge=None)
"""


@pytest.fixture
def run(tmp_path, monkeypatch):
    matching = multicache.Matching
    monkeypatch.setattr(
        multicache, "Matching", lambda **given: matching(encoder=Thumbnails(), judge=None, **given)
    )
    monkeypatch.chdir(tmp_path)
    write_video(tmp_path / "door.mp4", ["empty"] * 10 + ["red"] * 10 + ["empty"] * 10)
    with vision_endpoint(lambda scene: run.replies.get(scene, scene)) as (url, requests):

        def run(*arguments, status=0):
            command = ["caption", "--model", "m", "--base-url", url, *arguments]
            result = CliRunner().invoke(main, command, catch_exceptions=False)
            assert result.exit_code == status, result.output
            return result

        run.requests, run.replies = requests, {}
        yield run


def test_timed_captions_then_the_savings(run, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "for-openai-only")
    *lines, summary = run("door.mp4").stdout.splitlines()
    assert lines == [
        "00:00:00.000  new      empty",
        "00:00:01.000  new      red",
        "00:00:02.000  reused   empty",
    ]
    assert summary.startswith("6 frames, 2 VLM calls, about ")
    assert "for-openai-only" not in str(run.requests)


def test_a_late_caption_does_not_pass_for_the_present(capsys):
    settings = {"changes_only": False, "key_frames": None, "report": None, "length": None}
    output = CaptionOutput("text", {}, LocalCaptioner(), named=True, **settings)
    for source, time in [("door", 5), ("yard", 3), ("door", 1)]:
        output.add(Caption(text="red", time=time, frame=None, source=source, changed=True))
    marked = ["(earlier)" in line for line in capsys.readouterr().out.splitlines()]
    assert marked == [False, False, True]


def test_json_lines_keep_standard_output_to_themselves(run):
    every = [json.loads(line) for line in run("door.mp4", "--format", "jsonl").stdout.splitlines()]
    assert [row["time"] for row in every] == [0, 0.5, 1, 1.5, 2, 2.5]
    changes = run("door.mp4", "--format", "jsonl", "--changes-only", "--duration", "2")
    assert [json.loads(line)["text"] for line in changes.stdout.splitlines()] == ["empty", "red"]
    assert "4 frames" in changes.stderr


def test_subtitles(run, tmp_path):
    run("door.mp4", "-o", "a.srt", "-o", "a.vtt")
    assert (tmp_path / "a.srt").read_text().split("\n\n")[1:] == [
        "2\n00:00:01,000 --> 00:00:02,000\nred",
        "3\n00:00:02,000 --> 00:00:03,000\nempty",
        "",
    ]
    ffmpeg("-i", "a.vtt", "b.srt")
    assert (tmp_path / "b.srt").read_text() == (tmp_path / "a.srt").read_text()


def test_a_subtitle_ends_where_a_scene_still_waited():
    subtitles, file = Subtitles(webvtt=True), io.StringIO()
    for time, status in enumerate(["ok", "pending", "ok", "pending", "pending"]):
        fields = {"time": time, "status": status, "changed": not time}
        subtitles.add(Caption(text="empty", frame=None, source="door", **fields))
    subtitles.write(file, None)
    assert file.getvalue() == "WEBVTT\n\n00:00:00.000 --> 00:00:03.000\nempty\n\n"


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.text += data


def test_captions_and_prompts_stay_text_everywhere(run, tmp_path):
    run.replies["red"] = HOSTILE
    outputs = ["-o", "a.srt", "-o", "a.vtt", "-o", "a.jsonl", "--report", "a.html"]
    printed = run("door.mp4", "--prompt", "<img src=x>", *outputs).stdout
    assert "\x1b" not in printed and len(printed.splitlines()) == 4
    assert json.loads((tmp_path / "a.jsonl").read_text().splitlines()[2])["text"] == HOSTILE
    for name in ("a.srt", "a.vtt"):
        subtitles = (tmp_path / name).read_text("utf-8")
        assert subtitles.count("-->") == 3 and "<" not in subtitles and "é門" in subtitles
    assert "{" not in (tmp_path / "a.srt").read_text("utf-8")
    page = Page((tmp_path / "a.html").read_text("utf-8"))
    assert HOSTILE in page.text and "<img src=x>" in page.text
    assert "script" not in dict(page.tags)
    pictures = [attributes["src"] for tag, attributes in page.tags if tag == "img"]
    assert len(pictures) == 3 and all(src.startswith("data:image/jpeg") for src in pictures)


def test_a_store_is_reused_by_the_same_prompt_only(run):
    run("door.mp4", "--store", "c.db")
    assert "0 VLM calls" in run("door.mp4", "--store", "c.db").stdout
    assert "2 VLM calls" in run("door.mp4", "--store", "c.db", "--prompt", "Count.").stdout


def test_edited_key_frames_become_reference_scenes(run, tmp_path):
    run("door.mp4", "--key-frames", "keys", "--duration", "2")
    edited = tmp_path / "keys" / "door-00-00-01-000.txt"
    assert edited.read_text() == "red\n"
    edited.write_text("The post has come.\n")
    again = run("door.mp4", "--scenes", "keys", "--key-frames", "keys").stdout
    assert "00:00:01.000  curated  The post has come." in again and "0 VLM calls" in again
    assert edited.read_text() == "The post has come.\n"


def test_each_source_has_its_own_regions(run):
    printed = run("a=door.mp4", "b=door.mp4", "--ignore", "b=110,40,100,100").stdout
    assert "a  new      red" in printed and "b  new      red" not in printed


def test_a_failing_vlm_keeps_what_was_done(run, tmp_path):
    run.replies["red"] = None
    assert "500" in run("door.mp4", "-o", "a.srt", "--report", "a.html", status=1).stderr
    assert "empty" in (tmp_path / "a.srt").read_text()
    assert (tmp_path / "a.html").exists()


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["missing.mp4"], "does not exist"),
        (["97"], "Camera 97 cannot be opened"),
        (["door.mp4", "door.mp4"], "NAME=SOURCE"),
        (["a=door.mp4", "b=door.mp4", "-o", "a.vtt"], "one source"),
        (["door.mp4", "--ignore", "1,2,3"], "ignore-region"),
        (["door.mp4", "--ignore", "x=1,2,3,4"], "No source is named 'x'"),
        (["door.mp4", "-o", "door.mp4"], "must end in"),
        (["door.mp4", "--report", "door.mp4"], "must end in"),
        (["door.mp4", "--report", "nowhere/a.html"], "missing or read-only"),
        (["door.mp4", "--scenes", "nowhere"], "does not exist"),
        (["door.mp4", "--prompt", " "], "prompt is empty"),
    ],
)
def test_bad_input_names_its_cause_and_overwrites_nothing(run, tmp_path, arguments, cause):
    (tmp_path / "old.txt").write_text("kept")
    usage = cause.startswith(("NAME", "one", "No", "must", "missing"))
    assert cause in run(*arguments, "-o", "old.txt", status=2 if usage else 1).stderr
    assert (tmp_path / "old.txt").read_text() == "kept" and not run.requests


def test_a_live_run_has_clock_times_and_finishes_its_files_when_stopped(tmp_path, pytestconfig):
    video, port = write_video(tmp_path / "a.mp4", ["red"] * 5), free_port()
    program = f"{CHEAP_MATCHING}\nfrom multicache.cli import main; main()"
    with vision_endpoint() as (url, _), mjpeg_camera(video, port):
        arguments = [f"http://u:hunter2@127.0.0.1:{port}", "--model", "m", "--base-url", url]
        outputs = ["--format", "jsonl", "--report", tmp_path / "a.html"]
        with subprocess.Popen(
            [sys.executable, "-c", program, "caption", *arguments, *outputs],
            cwd=pytestconfig.rootpath,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        ) as process:
            row = next(row for row in map(json.loads, process.stdout) if row["status"] == "ok")
            process.send_signal(signal.SIGTERM)
            printed = "".join(process.communicate())
    assert process.returncode == 0 and "1 VLM call" in printed
    assert row["text"] == "red" and "T" in row["clock"]
    assert "hunter2" not in printed + str(row) + (tmp_path / "a.html").read_text("utf-8")
