import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from multicache_encoders.sessions import open_session

from multicache.vision.glyphs import PATCH, odds

FONTS = Path("/usr/share/fonts/truetype/dejavu")


@pytest.mark.skipif(not FONTS.is_dir(), reason="needs the DejaVu fonts")
def test_training_makes_a_network_that_can_replace_the_shipped_one(data, tmp_path):
    output = tmp_path / "glyphs.onnx"
    options = ["--data", data, "--fonts", FONTS, "--scenes", "100", "--epochs", "1"]
    command = [sys.executable, "-m", "training.glyphs", *options, "--output", output]
    subprocess.run(command, cwd=Path(__file__).parents[2], check=True)
    patches = np.random.default_rng(0).integers(0, 256, (5, 2, *PATCH[::-1], 3), np.uint8)
    [own] = open_session(output.read_bytes()).run(None, {"patches": patches})
    assert own.shape == odds(patches).shape == (5,)
    assert np.isfinite(own).all() and np.ptp(own) > 0
