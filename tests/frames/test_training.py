"""Each script makes a network that can replace the shipped one."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from multicache_encoders.sessions import open_session

from multicache.vision import glyphs, things

FONTS = Path("/usr/share/fonts/truetype/dejavu")


def trained(name, data, folder, *options):
    output = folder / f"{name}.onnx"
    options += ("--data", data, "--scenes", "100", "--epochs", "1", "--output", output)
    command = [sys.executable, "-m", f"training.{name}", *options]
    subprocess.run(command, cwd=Path(__file__).parents[2], check=True)
    return open_session(output.read_bytes())


def noise(*shape):
    return np.random.default_rng(0).integers(0, 256, shape, np.uint8)


@pytest.mark.skipif(not FONTS.is_dir(), reason="needs the DejaVu fonts")
def test_glyphs(data, tmp_path):
    patches = noise(5, 2, *glyphs.PATCH[::-1], 3)
    [own] = trained("glyphs", data, tmp_path, "--fonts", FONTS).run(None, {"patches": patches})
    assert own.shape == glyphs.odds(patches).shape == (5,)
    assert np.isfinite(own).all() and np.ptp(own) > 0


def test_things(data, tmp_path):
    views = noise(2, 15 * things.STRIDE, 9 * things.STRIDE, 12)
    [own] = trained("things", data, tmp_path).run(None, {"views": views})
    assert own.shape == things.odds(views).shape == (2, 15, 9)
    assert np.isfinite(own).all() and np.ptp(own) > 0
