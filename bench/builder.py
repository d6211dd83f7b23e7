"""Writing graphs the way exporters do: a Constant node for every number, and long names."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

Dims = Sequence[int | str]


class Builder:
    """`g.Relu(x)` adds a node and returns its output. Operands that are not names become Constant nodes."""

    def __init__(self, opset: int = 17) -> None:
        self.model = onnx.ModelProto(ir_version=8, opset_import=[helper.make_opsetid("", opset)])
        self.model.graph.name = "bench"
        self._rng = np.random.default_rng(0)

    def input(self, name: str, dims: Dims, element_type: int = TensorProto.FLOAT) -> str:
        self.model.graph.input.append(helper.make_tensor_value_info(name, element_type, dims))
        return name

    def output(self, name: str, dims: Dims) -> None:
        self.model.graph.output.append(helper.make_tensor_value_info(name, TensorProto.FLOAT, dims))

    def weight(self, *dims: int, mean: float = 0, spread: float = 0.05) -> str:
        name = f"layers.{len(self.model.graph.initializer)}.weight"
        array = (self._rng.random(dims, np.float32) - 0.5) * (2 * spread) + mean
        self.model.graph.initializer.append(numpy_helper.from_array(array, name))
        return name

    def node(self, op: str, *operands: object, **attributes: Any) -> str:
        inputs = [x if isinstance(x, str) else self._constant(x) for x in operands]
        name = f"/model/{op}_{len(self.model.graph.node)}"
        self.model.graph.node.append(helper.make_node(op, inputs, [f"{name}_output_0"], name, **attributes))
        return f"{name}_output_0"

    def __getattr__(self, op: str) -> Any:
        return lambda *operands, **attributes: self.node(op, *operands, **attributes)

    def size(self, x: str, axis: int) -> str:
        return self.node("Gather", self.node("Shape", x), axis)

    def sizes(self, *entries: str | int) -> str:
        return self.node("Concat", *(self.node("Unsqueeze", entry, [0]) for entry in entries), axis=0)

    def _constant(self, value: object) -> str:
        array = np.asarray(value)
        return self.node(
            "Constant", value=numpy_helper.from_array(array.astype("f" if array.dtype.kind == "f" else "q"))
        )
