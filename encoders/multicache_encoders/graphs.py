"""Writing a transformer as an ONNX graph, with 8-bit products that are safe on any processor.

A change here that changes a vector needs a new `RECIPE` in each encoder that it reaches.
"""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import helper, numpy_helper

from multicache_encoders.sessions import open_session

Floats = NDArray[np.float32]

_CONTRIB = "com.microsoft"
_CONTRIB_OPERATORS = {"Gelu", "MatMulIntegerToFloat", "MultiHeadAttention", "QuickGelu"}
_GELU_ZERO = 43
"""The byte for 0 after GELU, which is never below -0.17; a token's peak counts as 1 or more."""


class Graph:
    """One input and one output. With `peaks`, from `calibrate`, its products are in 8 bits."""

    output: str

    def __init__(
        self, name: str, dtype: type, shape: list[str | int], peaks: dict[str, Floats] | None
    ) -> None:
        kind = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
        self._input = helper.make_tensor_value_info(name, kind, shape)
        self.peaks = peaks
        self._nodes: list[onnx.NodeProto] = []
        self._constants: list[onnx.TensorProto] = []
        self._watched: dict[str, str] = {}

    def serialise(self, outputs: Sequence[str] = ()) -> bytes:
        described = [
            helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, None)
            for name in outputs or [self.output]
        ]
        graph = helper.make_graph(self._nodes, "encoder", [self._input], described, self._constants)
        operators = [helper.make_opsetid("", 17), helper.make_opsetid(_CONTRIB, 1)]
        model = helper.make_model(graph, opset_imports=operators, ir_version=8)
        return bytes(model.SerializeToString())

    def calibrate(self, samples: Iterable[NDArray[Any]]) -> dict[str, Floats]:
        """The largest input of each watched product, by channel."""
        session = open_session(self.serialise(list(self._watched.values())))
        runs = [session.run(None, {self._input.name: sample}) for sample in samples]
        return {
            name: np.abs(np.concatenate(seen, axis=1)).max(axis=(0, 1))
            for name, *seen in zip(self._watched, *runs, strict=True)
        }

    def op(self, operator: str, *inputs: Any, **attributes: Any) -> str:
        names = [value if isinstance(value, str) else self._constant(value) for value in inputs]
        output = f"value{len(self._nodes)}"
        domain = _CONTRIB if operator in _CONTRIB_OPERATORS else ""
        self._nodes.append(helper.make_node(operator, names, [output], domain=domain, **attributes))
        return output

    def thirds(self, x: str) -> list[str]:
        """Queries, keys and values, from their joint product."""
        parts = [f"{x}.{role}" for role in "qkv"]
        self._nodes.append(helper.make_node("Split", [x], parts, axis=2))
        return parts

    def float_product(self, x: str, matrix: Floats, bias: Floats, watch: str = "") -> str:
        if watch:
            self._watched[watch] = x
        return self.op("Add", self.op("MatMul", x, matrix), bias)

    def channel_limits(self, name: str, smoothing: float, headroom: float = 1) -> Floats:
        """`smoothing` is how much of a channel's size moves from the input into the weights."""
        assert self.peaks
        peaks = np.maximum(self.peaks[name], np.median(self.peaks[name]))
        limits: Floats = headroom * peaks.max() * (peaks / peaks.max()) ** smoothing
        return limits

    def product_after_gelu(self, x: str, matrix: Floats, bias: Floats) -> str:
        """GELU's output is sparse and spiky, so each token has its own scale."""
        if not self.peaks:
            return self.float_product(x, matrix, bias)
        peak = self.op("Max", self.op("ReduceMax", x, axes=[-1]), np.float32(1))
        product = self.integer_product(self.op("Div", x, peak), matrix, zero=_GELU_ZERO)
        return self.op("Add", self.op("Mul", product, peak), bias)

    def integer_product(self, shares: str, matrix: Floats, bias: Any = "", zero: int = 128) -> str:
        """`shares @ matrix + bias`, where the byte `zero` is a share of 0 and 255 one of 1."""
        # Without VNNI, x86 adds two neighbouring products in 16 bits and saturates. It cannot while
        # each pair of weights sums to 128 at most, which costs less precision than 7-bit weights.
        pairs = matrix[0::2] + matrix[1::2]
        steps = np.abs(np.vstack([matrix, pairs])).max(axis=0) / 127
        integers = np.rint(matrix / steps).astype(np.int8)
        step, origin = np.float32(1 / (255 - zero)), np.uint8(zero)
        rounded = self.op("QuantizeLinear", shares, step, origin)
        return self.op("MatMulIntegerToFloat", rounded, integers, step, steps, origin, "", bias)

    def _constant(self, value: Any) -> str:
        name = f"constant{len(self._constants)}"
        self._constants.append(numpy_helper.from_array(np.asarray(value), name))
        return name
