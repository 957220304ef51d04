"""Each script makes a network that can replace the shipped one."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from multicache_encoders.sessions import open_session

from multicache.vision import glyphs, things
from multicache.vision.networks import network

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


@pytest.mark.parametrize(("name", "channels"), [("things", 12), ("leaves", 6)])
def test_small_things(data, tmp_path, name, channels):
    feed = {"views": noise(2, 15 * things.STRIDE, 9 * things.STRIDE, channels)}
    [own], [shipped] = (
        each.run(None, feed) for each in (trained(name, data, tmp_path), network(name))
    )
    assert own.shape == shipped.shape == (2, 15, 9)
    assert np.isfinite(own).all() and np.ptp(own) > 0
