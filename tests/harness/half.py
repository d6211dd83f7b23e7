"""Running a float16 model as a GPU would. ONNX Runtime's CPU provider skips most of the rounding."""

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from tests.harness.runtime import Session

HALF, FLOAT = TensorProto.FLOAT16, TensorProto.FLOAT


def graphs_in(graph):
    yield graph
    for node in graph.node:
        for attribute in node.attribute:
            if attribute.HasField("g"):
                yield from graphs_in(attribute.g)


def _widen_tensor(tensor):
    if tensor.data_type == HALF:
        tensor.CopyFrom(numpy_helper.from_array(numpy_helper.to_array(tensor).astype(np.float32), tensor.name))


def _round_results(graph):
    """Returns the names of the results that are rounded. Each comes from one with `:exact` after its name."""
    halves = set()
    for value in [*graph.input, *graph.value_info, *graph.output]:
        if value.type.tensor_type.elem_type == HALF:
            halves.add(value.name)
            value.type.tensor_type.elem_type = FLOAT
        if value.type.sequence_type.elem_type.tensor_type.elem_type == HALF:
            value.type.sequence_type.elem_type.tensor_type.elem_type = FLOAT
    for tensor in graph.initializer:
        _widen_tensor(tensor)
    nodes, rounded = [], []
    for node in graph.node:
        nodes.append(node)
        for attribute in node.attribute:
            _widen_tensor(attribute.t)
            if attribute.name in ("to", "dtype") and attribute.i == HALF:
                attribute.i = FLOAT
            if attribute.HasField("g"):
                _round_results(attribute.g)
        for slot, name in enumerate(node.output):
            if name in halves:
                node.output[slot] = f"{name}:exact"
                rounded.append(name)
                nodes += [
                    helper.make_node("Cast", [f"{name}:exact"], [f"{name}:half"], to=HALF),
                    helper.make_node("Identity", [f"{name}:half"], [f"{name}:kept"]),
                    helper.make_node("Cast", [f"{name}:kept"], [name], to=FLOAT),
                ]
    graph.ClearField("node")
    graph.node.extend(nodes)
    return rounded


class GpuSession:
    """Takes and gives float32. `overflows` gathers the values of the main graph that rounding has made infinite."""

    def __init__(self, model):
        model = onnx.shape_inference.infer_shapes(model)
        graph = model.graph
        self._half_inputs = {value.name for value in graph.input if value.type.tensor_type.elem_type == HALF}
        self._watched = _round_results(graph)
        self._output_count = len(graph.output)
        for name in self._watched:
            graph.node.extend(
                [
                    helper.make_node("IsInf", [name], [f"{name}:is"]),
                    helper.make_node("IsInf", [f"{name}:exact"], [f"{name}:was"]),
                    helper.make_node("Xor", [f"{name}:is", f"{name}:was"], [f"{name}:lost"]),
                    helper.make_node("NonZero", [f"{name}:lost"], [f"{name}:places"]),
                ]
            )
            graph.output.add(name=f"{name}:places")
        self._session = Session(model)
        self.overflows = set()

    def run(self, feeds):
        rounded = {name: feeds[name].astype(np.float16).astype(np.float32) for name in self._half_inputs & set(feeds)}
        results = self._session.run(feeds | rounded)
        places = zip(self._watched, results[self._output_count :], strict=True)
        self.overflows |= {name for name, lost in places if lost.shape[-1] > 0}
        return results[: self._output_count]
