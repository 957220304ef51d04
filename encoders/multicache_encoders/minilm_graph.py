"""Rebuilds MiniLM's ONNX export as a small 8-bit graph that keeps its accuracy.

Plain 8-bit quantisation moves scores by up to 0.03, because a few channels of [CLS] and [SEP] are
thirty times the others, and it scales a batch as one, so a vector depends on its companions. Here
every scale is fixed or belongs to one token.

Change `RECIPE` in minilm.py with anything here that changes a vector.
"""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import numpy_helper

from multicache_encoders.graphs import Floats, Graph
from multicache_encoders.minilm import WIDTH

_HEADS = 12
_SMOOTHING, _HEADROOM = 0.7, 1.2

# Only the range of each channel is taken from these, so variety is all that matters.
CALIBRATION = (
    "ok",
    "Why?",
    "Where can I see what I paid last month?",
    "please turn the kitchen lights off and play some jazz",
    "My parcel still hasn't come. It's been 12 days, and nobody answers! I want my $49.90 back.",
    "Translate 'good morning' into French, Japanese and Swahili.",
    "Is 400 mg of ibuprofen safe with alcohol, or should I not take it?",
    "Who won the battle of Hastings in 1066, and what changed in England afterwards?",
    "for (i = 0; i < n; i++) { total += rows[i].price; } // TypeError: undefined",
    "¿Dónde está la estación? Wo ist der Bahnhof? Где вокзал? 车站在哪里 🚉",
    "Summarise this. The committee met on Tuesday to review the budget. Revenue rose by 4% in the "
    "third quarter, although costs grew faster. Two members objected to the plan for a new "
    "laboratory, which would study how plants turn light into sugar; the vote was put off.",
)


def prepare(
    export: Path, calibration: Sequence[Sequence[int]]
) -> tuple[NDArray[np.float16], bytes]:
    """The table of word vectors, and a graph from their rows to one mean vector per prompt.

    `calibration` is `CALIBRATION` as token ids.
    """
    weights = _read_weights(export)
    words = weights["embeddings.word_embeddings.weight"].astype(np.float16)
    if words.shape[1] != WIDTH:
        raise ValueError(f"{export} is not MiniLM: its vectors have {words.shape[1]} dimensions")
    peaks = _Bert(weights).calibrate(words[None, list(ids)] for ids in calibration)
    return words, _Bert(weights, peaks).serialise()


def _read_weights(export: Path) -> dict[str, Floats]:
    graph = onnx.load(export).graph
    weights = {tensor.name: numpy_helper.to_array(tensor) for tensor in graph.initializer}
    # The export numbers its matrices; each takes its name from the bias that is added next.
    matrices = {node.output[0]: node.input[1] for node in graph.node if node.op_type == "MatMul"}
    for node in graph.node:
        if node.op_type == "Add" and node.input[0].endswith(".bias") and node.input[1] in matrices:
            weights[node.input[0].removesuffix("bias") + "weight"] = weights[
                matrices[node.input[1]]
            ]
    return weights


class _Bert(Graph):
    """With mean pooling, for prompts of one length and so with no mask."""

    def __init__(self, weights: dict[str, Floats], peaks: dict[str, Floats] | None = None) -> None:
        super().__init__("words", np.float16, ["prompts", "tokens", WIDTH], peaks)
        self._weights = weights
        positions = weights["embeddings.position_embeddings.weight"]
        positions = positions + weights["embeddings.token_type_embeddings.weight"][0]
        length = self.op("Shape", "words", start=1, end=2)
        words = self.op("Cast", "words", to=onnx.TensorProto.FLOAT)
        x = self._norm(
            "embeddings", words, self.op("Slice", positions, np.zeros(1, np.int64), length)
        )
        for layer in range(sum(name.endswith("query.bias") for name in weights)):
            x = self._layer(f"encoder.layer.{layer}", x)
        self.output = self.op("ReduceMean", x, axes=[1], keepdims=0)

    def _layer(self, layer: str, x: str) -> str:
        roles = [f"{layer}.attention.self.{role}" for role in ("query", "key", "value")]
        joint = self._dense(x, *roles)
        attended = self.op("MultiHeadAttention", *self.thirds(joint), num_heads=_HEADS)
        mixed = self._dense(attended, f"{layer}.attention.output.dense")
        x = self._norm(f"{layer}.attention.output", x, mixed)
        wide = self.op("Gelu", self._dense(x, f"{layer}.intermediate.dense"))
        narrow = self.product_after_gelu(wide, *self._joined(f"{layer}.output.dense"))
        return self._norm(f"{layer}.output", x, narrow)

    def _norm(self, name: str, x: str, y: str) -> str:
        # Two operators, as the fused SkipLayerNormalization is three times slower.
        scale, bias = self._joined(f"{name}.LayerNorm")
        return self.op("LayerNormalization", self.op("Add", x, y), scale, bias, epsilon=1e-12)

    def _dense(self, x: str, *names: str) -> str:
        matrix, bias = self._joined(*names)
        if not self.peaks:
            return self.float_product(x, matrix, bias, watch=names[0])
        limits = self.channel_limits(names[0], _SMOOTHING, _HEADROOM)
        return self.integer_product(self.op("Mul", x, 1 / limits), matrix * limits[:, None], bias)

    def _joined(self, *names: str) -> tuple[Floats, Floats]:
        weight, bias = (
            np.hstack([self._weights[f"{name}.{part}"] for name in names])
            for part in ("weight", "bias")
        )
        return weight, bias
