"""Rebuilds MiniLM's ONNX export as a small 8-bit graph that keeps its accuracy.

Plain 8-bit quantisation moves scores by up to 0.03, because a few channels of [CLS] and [SEP] are
thirty times the others, and it scales a batch as one, so a vector depends on its companions. Here
every scale is fixed or belongs to one token.

Change `RECIPE` in minilm.py with anything here that changes a vector.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import helper, numpy_helper

from multicache_encoders.minilm_runtime import WIDTH, open_session

Floats = NDArray[np.float32]

_HEADS = 12
_CONTRIB = "com.microsoft"
_CONTRIB_OPERATORS = {"Gelu", "MatMulIntegerToFloat", "MultiHeadAttention"}
_SMOOTHING = 0.7
"""How much of a channel's size moves from the activations into the weights."""
_HEADROOM = 1.2
_GELU_ZERO = 43
"""The byte for 0 after GELU, which is never below -0.17; a token's peak counts as 1 or more."""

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
    exact = _Graph(weights)
    session = open_session(exact.serialise(list(exact.dense_inputs.values())))
    runs = [session.run(None, {"words": words[None, list(ids)]}) for ids in calibration]
    peaks = {
        name: np.abs(np.concatenate(seen, axis=1)).max(axis=(0, 1))
        for name, *seen in zip(exact.dense_inputs, *runs, strict=True)
    }
    quantised = _QuantisedGraph(weights, peaks)
    return words, quantised.serialise([quantised.output])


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


class _Graph:
    """BERT with mean pooling, in 32-bit floats, for prompts of one length and so with no mask."""

    def __init__(self, weights: dict[str, Floats]) -> None:
        self._weights = weights
        self._nodes: list[onnx.NodeProto] = []
        self._constants: list[onnx.TensorProto] = []
        self.dense_inputs: dict[str, str] = {}

        positions = weights["embeddings.position_embeddings.weight"]
        positions = positions + weights["embeddings.token_type_embeddings.weight"][0]
        length = self._op("Shape", "words", start=1, end=2)
        words = self._op("Cast", "words", to=onnx.TensorProto.FLOAT)
        x = self._norm(
            "embeddings", words, self._op("Slice", positions, np.zeros(1, np.int64), length)
        )
        for layer in range(sum(name.endswith("query.bias") for name in weights)):
            x = self._layer(f"encoder.layer.{layer}", x)
        self.output = self._op("ReduceMean", x, axes=[1], keepdims=0)

    def serialise(self, outputs: list[str]) -> bytes:
        shape: list[str | int] = ["prompts", "tokens", WIDTH]
        graph = helper.make_graph(
            self._nodes,
            "minilm",
            [helper.make_tensor_value_info("words", onnx.TensorProto.FLOAT16, shape)],
            [helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, None) for name in outputs],
            self._constants,
        )
        operators = [helper.make_opsetid("", 17), helper.make_opsetid(_CONTRIB, 1)]
        model = helper.make_model(graph, opset_imports=operators, ir_version=8)
        return bytes(model.SerializeToString())

    def _layer(self, layer: str, x: str) -> str:
        roles = [f"{layer}.attention.self.{role}" for role in ("query", "key", "value")]
        self._nodes.append(helper.make_node("Split", [self._dense(x, *roles)], roles, axis=2))
        attended = self._op("MultiHeadAttention", *roles, num_heads=_HEADS)
        mixed = self._dense(attended, f"{layer}.attention.output.dense")
        x = self._norm(f"{layer}.attention.output", x, mixed)
        wide = self._op("Gelu", self._dense(x, f"{layer}.intermediate.dense"))
        return self._norm(f"{layer}.output", x, self._dense(wide, f"{layer}.output.dense"))

    def _norm(self, name: str, x: str, y: str) -> str:
        # Two operators, as the fused SkipLayerNormalization is three times slower.
        scale, bias = (self._weights[f"{name}.LayerNorm.{part}"] for part in ("weight", "bias"))
        return self._op("LayerNormalization", self._op("Add", x, y), scale, bias, epsilon=1e-12)

    def _dense(self, x: str, *names: str) -> str:
        matrix = np.hstack([self._weights[f"{name}.weight"] for name in names])
        bias = np.hstack([self._weights[f"{name}.bias"] for name in names])
        self.dense_inputs[names[0]] = x
        return self._product(names[0], x, matrix, bias)

    def _product(self, name: str, x: str, matrix: Floats, bias: Floats) -> str:
        return self._op("Add", self._op("MatMul", x, matrix), bias)

    def _op(self, operator: str, *inputs: Any, **attributes: Any) -> str:
        names = [value if isinstance(value, str) else self._constant(value) for value in inputs]
        output = f"value{len(self._nodes)}"
        domain = _CONTRIB if operator in _CONTRIB_OPERATORS else ""
        self._nodes.append(helper.make_node(operator, names, [output], domain=domain, **attributes))
        return output

    def _constant(self, value: Any) -> str:
        name = f"constant{len(self._constants)}"
        self._constants.append(numpy_helper.from_array(np.asarray(value), name))
        return name


class _QuantisedGraph(_Graph):
    """The same with 8-bit products. `peaks` holds the largest input of each, by channel."""

    def __init__(self, weights: dict[str, Floats], peaks: dict[str, Floats]) -> None:
        self._peaks = peaks
        super().__init__(weights)

    def _product(self, name: str, x: str, matrix: Floats, bias: Floats) -> str:
        if len(matrix) > WIDTH:
            # GELU's output is sparse and spiky, so no fixed scale suits it.
            peak = self._op("Max", self._op("ReduceMax", x, axes=[-1]), np.float32(1))
            shares = self._op("Div", x, peak)
            product = self._integer_product(shares, _GELU_ZERO, matrix)
            return self._op("Add", self._op("Mul", product, peak), bias)
        peaks = np.maximum(self._peaks[name], np.median(self._peaks[name]))
        limits = _HEADROOM * peaks.max() * (peaks / peaks.max()) ** _SMOOTHING
        shares = self._op("Mul", x, 1 / limits)
        return self._integer_product(shares, 128, matrix * limits[:, None], bias)

    def _integer_product(self, shares: str, zero: int, matrix: Floats, bias: Any = "") -> str:
        """`shares @ matrix + bias`, where the byte `zero` is a share of 0 and 255 one of 1."""
        # Without VNNI, x86 adds two neighbouring products in 16 bits and saturates. It cannot while
        # each pair of weights sums to 128 at most, which costs less precision than 7-bit weights.
        pairs = matrix[0::2] + matrix[1::2]
        steps = np.abs(np.vstack([matrix, pairs])).max(axis=0) / 127
        integers = np.rint(matrix / steps).astype(np.int8)
        step, origin = np.float32(1 / (255 - zero)), np.uint8(zero)
        rounded = self._op("QuantizeLinear", shares, step, origin)
        return self._op("MatMulIntegerToFloat", rounded, integers, step, steps, origin, "", bias)
