"""Make multicache/vision/glyphs.onnx. It takes about 25 minutes on two cores."""

import argparse
from concurrent.futures import ProcessPoolExecutor
from functools import cache, partial
from pathlib import Path

import cv2
import numpy as np

from training.glyphs.samples import Samples

ROOT = Path(__file__).resolve().parents[2]
_SCENES_A_TASK = 100


@cache
def samples_of(data, folders):
    cv2.setNumThreads(0)
    return Samples(data, sorted(path for folder in folders for path in folder.glob("*.ttf")))


def draw(options, seed):
    samples = samples_of(options.data, tuple(options.fonts))
    samples.dice = np.random.default_rng(seed)
    drawn = [sample for _ in range(_SCENES_A_TASK) for sample in samples.batch()]
    return [np.array(column) for column in zip(*drawn, strict=True)]


def main():
    parser = argparse.ArgumentParser("python -m training.glyphs", description=__doc__)
    parser.add_argument("--data", type=Path, default=ROOT.parent / "shared" / "data")
    parser.add_argument(
        "--fonts", type=Path, nargs="+", required=True, help="folders of .ttf files"
    )
    parser.add_argument("--scenes", type=int, default=17_000)
    parser.add_argument("--epochs", type=int, default=20)
    parser.add_argument("--output", type=Path, default=ROOT / "multicache/vision/glyphs.onnx")
    options = parser.parse_args()
    if not any(font for folder in options.fonts for font in folder.glob("*.ttf")):
        parser.error("The folders of --fonts hold no .ttf file.")
    with ProcessPoolExecutor(2) as pool:
        parts = pool.map(partial(draw, options), range(options.scenes // _SCENES_A_TASK))
        patches, labels = map(np.concatenate, zip(*parts, strict=True))
    print(f"{len(labels):,} patches, of which {labels.sum():,} show a changed glyph", flush=True)

    from training.glyphs.network import export, fitted  # torch must not be loaded before a fork.

    export(fitted(patches, labels, options.epochs), options.output)


if __name__ == "__main__":
    main()
