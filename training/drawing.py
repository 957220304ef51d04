"""The options that every training script has, and drawing its samples on two cores."""

import argparse
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import cv2
import numpy as np

ROOT = Path(__file__).resolve().parents[1]
_SCENES_A_TASK = 100
_worker = {}


def parser_for(name, description, scenes, epochs):
    parser = argparse.ArgumentParser(f"python -m training.{name}", description=description)
    parser.add_argument("--data", type=Path, default=ROOT.parent / "shared" / "data")
    parser.add_argument("--scenes", type=int, default=scenes)
    parser.add_argument("--epochs", type=int, default=epochs)
    parser.add_argument("--output", type=Path, default=ROOT / f"multicache/vision/{name}.onnx")
    return parser


def drawn(scenes, kind, *arguments):
    """The inputs and labels from `kind(*arguments).batch()`. torch must not be loaded yet."""
    with ProcessPoolExecutor(2, initializer=_prepare, initargs=(kind, arguments)) as pool:
        parts = pool.map(_draw, range(scenes // _SCENES_A_TASK))
        return map(np.concatenate, zip(*parts, strict=True))


def _prepare(kind, arguments):
    cv2.setNumThreads(0)
    _worker["samples"] = kind(*arguments)


def _draw(seed):
    samples = _worker["samples"]
    samples.dice = np.random.default_rng(seed)
    pairs = [sample for _ in range(_SCENES_A_TASK) for sample in samples.batch()]
    return [np.array(column) for column in zip(*pairs, strict=True)]
