import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import cv2
import numpy as np
import pytest
from multicache_encoders.clip import Clip

from multicache import Cache, Matching
from multicache.encoding import CheckedEncoder
from multicache.errors import ModelError
from tests.frames.drawn import noisy, screen, with_walker, yard

TRAIN = """
from ultralytics import YOLO
import torch

model = YOLO("yolo26n-cls.yaml")
model.train(data="data", epochs=2, imgsz=64, batch=4, workers=0, plots=False, device="cpu",
            project=sys.argv[1], name="run", pretrained=False, amp=False)
checkpoint = torch.load("run/weights/last.pt", weights_only=False)
next(checkpoint["model"].parameters()).data *= 2
torch.save(checkpoint, "other.pt")
"""

USE = """
import os, cv2, numpy as np, pytest, torch
from PIL import Image
from multicache import Cache, Matching
from multicache.errors import ModelError
from multicache_encoders.yolo import Yolo26
from tests.frames.drawn import noisy, with_parcel, with_walker, yard

def settings():
    threads = torch.get_num_threads(), cv2.getNumThreads()
    return Image.open, torch.save, threads, np.get_printoptions(), dict(os.environ)

torch.set_num_threads(2)
before = settings()
with Cache(image=Matching(encoder="yolo26:run/weights/last.pt")) as cache:
    assert "ultralytics" not in sys.modules
    cache.put(yard(), "empty")
    assert not cache.get(with_parcel(yard(), 0, 0)).hit
    assert cache.get(noisy(yard(), 0)).value == "empty"
assert settings() == before
from ultralytics.utils import AUTOINSTALL, ONLINE, SAFE_LOAD
assert SAFE_LOAD and not AUTOINSTALL and not ONLINE

encoder = Yolo26("run/weights/last.pt")
empty, at_the_side = encoder.encode([yard(), with_walker(yard(), 0)])
assert not np.array_equal(empty, at_the_side)
assert np.allclose(encoder.encode([yard()])[0], empty, atol=1e-3 * abs(empty).max())

# Where a download by name would have put it.
os.replace("other.pt", "multicache/yolo/yolo26n-cls.pt")
assert Yolo26().fingerprint == Yolo26("yolo26n-cls").fingerprint != encoder.fingerprint
for name in ("yolo26n-cls.yaml", "missing.pt"):
    with Cache(image=Matching(encoder=f"yolo26:{name}")) as cache:
        with pytest.raises(ModelError, match="neither a .pt file"):
            cache.put(yard(), "empty")
"""

FORK = """
import os
from multicache_encoders.clip import Clip
from tests.frames.drawn import yard

before = Clip().encode([yard()]).tolist()
if not os.fork():
    sys.exit(Clip().encode([yard()]).tolist() != before)
assert os.wait()[1] == 0 and "torch" not in sys.modules
"""


def run(script, folder, **environment):
    """In a process of its own, because importing ultralytics changes the one that does it."""
    environment |= {"PYTHONPATH": str(Path(__file__).parents[2]), "XDG_CACHE_HOME": str(folder)}
    command = [sys.executable, "-c", f"import sys\n{script}", str(folder)]
    done = subprocess.run(
        command, cwd=folder, env=os.environ | environment, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr[-3000:]


def test_yolo26_from_a_checkpoint_trained_here(tmp_path):
    for number in range(24):
        label, split = ("empty", "walker")[number % 2], "train" if number < 20 else "val"
        folder = tmp_path / "data" / split / label
        folder.mkdir(parents=True, exist_ok=True)
        frame = with_walker(yard(number), 15 * number) if number % 2 else yard(number)
        cv2.imwrite(str(folder / f"{number}.png"), cv2.resize(frame, (64, 64)))
    run(TRAIN, tmp_path, YOLO_OFFLINE="1", YOLO_AUTOINSTALL="false", YOLO_CONFIG_DIR=str(tmp_path))
    run(USE, tmp_path)


def test_clip_sees_the_whole_frame_from_any_thread():
    clip, frames = Clip(), [yard(), noisy(yard(), 0, sigma=1), with_walker(yard(), 0)]
    with ThreadPoolExecutor(3) as pool:
        vectors = np.vstack(list(pool.map(lambda frame: clip.encode([frame]), frames)))
    assert np.allclose(vectors, clip.encode(frames), atol=1e-3)
    empty, same, at_the_side = vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
    assert empty @ same > 0.97 > empty @ at_the_side


def test_clip_in_8_bits_agrees_with_open_clip():
    page = screen([f"line {n} of the log" for n in range(40)])
    frames = [yard(), with_walker(yard(3), 200), page, np.zeros((50, 90, 3), np.uint8)]
    ours, theirs = (
        CheckedEncoder(name, "image").encode(frames)
        for name in ("clip", "clip:ViT-B-32-quickgelu/openai")
    )
    assert np.vecdot(ours, theirs).min() > 0.99


def test_clip_needs_no_torch_and_survives_a_fork(tmp_path):
    from huggingface_hub.constants import HF_HOME

    run(FORK, tmp_path, HF_HOME=HF_HOME)


def test_clip_without_weights_is_an_error_on_first_use():
    with (
        Cache(image=Matching(encoder="clip:ViT-B-32")) as cache,
        pytest.raises(ModelError, match="ARCHITECTURE/PRETRAINED"),
    ):
        cache.put(yard(), "empty")
