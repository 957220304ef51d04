"""The examples, with cheap models in place of CLIP and SmolVLM."""

import runpy
import sys

import cv2
import pytest

import multicache
from multicache import vision
from tests.video.stage import Vlm, cheap_cache, write_video


class LoadedVlm(Vlm):
    def load(self):
        pass


@pytest.fixture
def example(tmp_path, monkeypatch, capsys, pytestconfig):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(multicache, "Cache", lambda store=None: cheap_cache())
    monkeypatch.setattr(vision, "LocalCaptioner", LoadedVlm)
    write_video(tmp_path / "door.mp4", ["empty"] * 4 + ["red"] * 4 + ["empty"] * 4 + ["red"] * 4)

    def run(name, *arguments):
        monkeypatch.setattr(sys, "argv", [name, *arguments])
        runpy.run_path(str(pytestconfig.rootpath / "examples" / name), run_name="__main__")
        return capsys.readouterr().out

    return run


def test_camera_alerts_fire_for_a_returning_visitor_and_are_logged(example):
    alerts = example("camera_alerts.py", "door=door.mp4", "yard=door.mp4", "--alert", "red")
    assert alerts.splitlines() == ["ALERT door: 'red'", "ALERT yard: 'red'"] * 2
    found = example("camera_alerts.py", "--search", "red AND camera:yard")
    assert found.splitlines() == ["0.4 s  yard  'red'", "1.2 s  yard  'red'"]


def test_camera_alerts_drop_no_camera_that_repeats_a_name(example, capsys):
    with pytest.raises(SystemExit):
        example("camera_alerts.py", "door=door.mp4", "door=0")
    assert "a name of its own" in capsys.readouterr().err


def test_webcam_prints_without_a_display(example, monkeypatch):
    monkeypatch.delenv("DISPLAY", raising=False)
    monkeypatch.setattr(sys, "platform", "linux")
    printed = example("webcam_dedup.py", "--source", "door.mp4")
    assert "'red'" in printed and "2 VLM calls" in printed


def test_webcam_draws_until_its_window_is_closed(example, monkeypatch):
    shown = []
    monkeypatch.setenv("DISPLAY", "unused")
    monkeypatch.setattr(cv2, "namedWindow", lambda *_: None)
    monkeypatch.setattr(cv2, "imshow", lambda _, picture: shown.append(picture))
    monkeypatch.setattr(cv2, "waitKey", lambda _: -1)
    monkeypatch.setattr(cv2, "getWindowProperty", lambda *_: len(shown) < 2)
    example("webcam_dedup.py", "--source", "door.mp4")
    assert [picture.shape for picture in shown] == [(562, 800, 3)] * 2


def test_webcam_without_a_camera_names_the_option(example):
    with pytest.raises(SystemExit, match=r"Camera 97 cannot be opened.*\n.*--source"):
        example("webcam_dedup.py", "--source", "97", "--no-window")
