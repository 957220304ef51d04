"""Rebuilds CLIP's image tower as an 8-bit graph that keeps its accuracy.

Plain 8-bit quantisation leaves a cosine as low as 0.95 to the true vector, because a few channels
and tokens dwarf the rest. Here large channels move into the weights, and each token has its scale.

Change `RECIPE` in clip.py with anything here that changes a vector.
"""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from safetensors import safe_open

from multicache_encoders.clip import PATCH, SIDE
from multicache_encoders.graphs import Floats, Graph

_HEADS = _LAYERS = 12
_SMOOTHING = 0.6
_MEAN = np.array([0.48145466, 0.4578275, 0.40821073], np.float32)
_SPREAD = np.array([0.26862954, 0.26130258, 0.27577711], np.float32)


def calibration_frames() -> Iterator[NDArray[np.uint8]]:
    """Piles of rectangles. Only each channel's usual size is taken from them."""
    random = np.random.RandomState(0)  # Unlike a Generator's, its numbers never change.
    for count in (3, 10, 30, 100, 300, 1000):
        frame = np.full((SIDE, SIDE, 3), random.randint(256), np.uint8)
        for number in range(count):
            x, y = random.randint(SIDE, size=2)
            width, height = 1 + random.randint(int(SIDE / (number + 1) ** 0.4), size=2)
            frame[y : y + height, x : x + width] = random.randint(176) + random.randint(80, size=3)
        yield frame


def prepare(file: Path, calibration: Iterable[NDArray[Any]]) -> bytes:
    """A graph from patches to vectors. `calibration` is `calibration_frames` as patches."""
    with safe_open(file, "np") as tensors:
        names = filter(lambda name: name.startswith("visual."), tensors.keys())
        weights = {name.removeprefix("visual."): tensors.get_tensor(name) for name in names}
    return _Tower(weights, _Tower(weights).calibrate(calibration)).serialise()


class _Tower(Graph):
    def __init__(self, weights: dict[str, Floats], peaks: dict[str, Floats] | None = None) -> None:
        super().__init__("patches", np.uint8, [1, (SIDE // PATCH) ** 2, 3 * PATCH**2], peaks)
        self._weights = weights
        x = self._norm(self._tokens(), "ln_pre")
        for layer in range(_LAYERS):
            x = self._layer(f"transformer.resblocks.{layer}", x, last=layer == _LAYERS - 1)
        self.output = self.op(
            "Flatten", self.op("MatMul", self._norm(x, "ln_post"), weights["proj"])
        )

    def _tokens(self) -> str:
        """The class token and each patch, with the colour order and scaling in the weights."""
        kernels = self._weights["conv1.weight"].transpose(2, 3, 1, 0) / _SPREAD[:, None]
        offset = (kernels * _MEAN[:, None]).sum(axis=(0, 1, 2))
        matrix = kernels[:, :, ::-1].reshape(3 * PATCH**2, -1) / np.float32(255)
        first, *places = self._weights["positional_embedding"]
        pixels = self.op("Cast", "patches", to=onnx.TensorProto.FLOAT)
        patches = self.float_product(pixels, matrix, np.array(places) - offset)
        summary = (first + self._weights["class_embedding"])[None, None]
        return self.op("Concat", summary, patches, axis=1)

    def _layer(self, layer: str, x: str, last: bool) -> str:
        joint = self._dense(self._norm(x, f"{layer}.ln_1"), f"{layer}.attn.in_proj_")
        attended = self.op("MultiHeadAttention", *self.thirds(joint), num_heads=_HEADS)
        if last and self.peaks:  # Only the class token is read from here on.
            x, attended = (self.op("Gather", each, [0], axis=1) for each in (x, attended))
        x = self.op("Add", x, self._dense(attended, f"{layer}.attn.out_proj."))
        wide = self._dense(self._norm(x, f"{layer}.ln_2"), f"{layer}.mlp.c_fc.")
        active = self.op("QuickGelu", wide, alpha=1.702)
        return self.op("Add", x, self.product_after_gelu(active, *self._of(f"{layer}.mlp.c_proj.")))

    def _norm(self, x: str, name: str) -> str:
        return self.op("LayerNormalization", x, *self._of(f"{name}."), epsilon=1e-5)

    def _dense(self, x: str, name: str) -> str:
        matrix, bias = self._of(name)
        if not self.peaks:
            return self.float_product(x, matrix, bias, watch=name)
        limits = self.channel_limits(name, _SMOOTHING)
        level = self.op("Mul", x, 1 / limits)
        peak = self.op("ReduceMax", self.op("Abs", level), axes=[-1])
        product = self.integer_product(self.op("Div", level, peak), matrix * limits[:, None])
        return self.op("Add", self.op("Mul", product, peak), bias)

    def _of(self, prefix: str) -> tuple[Floats, Floats]:
        return self._weights[f"{prefix}weight"].T, self._weights[f"{prefix}bias"]
