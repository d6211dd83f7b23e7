"""No stored shape is believed, or handed on, where a dynamic or newly pinned input may contradict it."""

import numpy as np
import onnx
import pytest

import onnxtrim
from tests.harness.runtime import Session
from tests.harness.text_models import operators, text_model

IMPORTS = '"" : 17, "com.microsoft" : 1, "my" : 1'
# Inverse is an operator that the runtime has and that we cannot infer.
CHAIN = """g (float[N, T, 2, 2] x) => (int64[4] y) <{}> {{
  u = com.microsoft.Inverse (x)  t = com.microsoft.Inverse (u)  y = Shape (t)
}}"""


def run(model, *dims):
    return Session(model).run({"x": np.broadcast_to(np.eye(2, dtype=np.float32), (*dims, 2, 2)).copy()})


def numbers(value):
    return [dim.dim_value if dim.HasField("dim_value") else None for dim in value.type.tensor_type.shape.dim]


@pytest.mark.parametrize(
    "annotations",
    [
        "float[1, 1, 2, 2] t",
        "float[1, 1, 2, 2] u, float[1, 1, 2, 2] t",
        "float[1, T, 2, 2] u, float[1, T, 2, 2] t",
        "float[N, 1, 2, 2] u, float[N, 1, 2, 2] t",
    ],
)
@pytest.mark.parametrize("pins", [{}, {"overwrite_input_shapes": {"x": [3, 4, 2, 2]}}, {"set_dims": {"N": 3, "T": 4}}])
def test_behind_unknown_operators(annotations, pins):
    result, _ = onnxtrim.simplify(text_model(CHAIN.format(annotations), IMPORTS), **pins)
    again, _ = onnxtrim.simplify(result)
    assert run(result, 3, 4)[0].tolist() == run(again, 3, 4)[0].tolist() == [3, 4, 2, 2]


@pytest.mark.parametrize(
    "annotations",
    [
        "float[1, 4, 2, 2] t",
        "float[3, 5, 2, 2] r, float[3, 5, 2, 2] t",
        "float[2, 4, 2, 2] r, float[2, 4, 2, 2] u, float[2, 4, 2, 2] t",
    ],
)
def test_behind_an_input_that_was_resized_by_hand(annotations):
    text = f"""g (float[3, 4, 2, 2] x) => (int64[4] y) <{annotations}> {{
      r = Relu (x)  u = Identity (r)  t = com.microsoft.Inverse (u)  y = Shape (t) }}"""
    result, _ = onnxtrim.simplify(text_model(text, IMPORTS))
    again, _ = onnxtrim.simplify(result)
    assert run(result, 3, 4)[0].tolist() == run(again, 3, 4)[0].tolist() == [3, 4, 2, 2]


def test_a_static_annotation_that_nothing_contradicts_counts():
    text = """g (float[3, 4] x) => (int64[2] y) <float[3, 4] r, float[6, 5] t> {
      r = Relu (x)  t = my.Op (r)  y = Shape (t) }"""
    assert not onnxtrim.simplify(text_model(text, IMPORTS))[0].graph.node


@pytest.mark.parametrize("outputs", ["float[3] y", "float[3] y, float[1, 1, ?] r"])
def test_no_size_is_stored_that_strict_inference_disputes(outputs):
    text = f"""g (float[1, 1, 5] x) => ({outputs}) <int64[1] dims = {{3}}> {{
      p = MaxPool <kernel_shape = [2], strides = [2], pads = [1, 1], ceil_mode = 1> (x)
      r = Relu (p)  y = Reshape (r, dims) }}"""
    model = text_model(text, IMPORTS)
    onnx.checker.check_model(model, full_check=True)
    onnx.checker.check_model(onnxtrim.simplify(model)[0], full_check=True)


def test_an_annotation_that_allows_for_every_dynamic_dim_counts_also_when_pinned():
    text = "g (float[N, T] x) => (int64[1] y) <float[N, T, 5] t> { t = my.Op (x)  y = Shape <start = 2> (t) }"
    assert not onnxtrim.simplify(text_model(text, IMPORTS), set_dims={"N": 3, "T": 4})[0].graph.node


def test_sizes_that_a_plugin_reads_from_a_list_are_dynamic():
    text = "g (float[N, 2] x) => (int64[2] y) <float[1, 2] t> { s = Shape (x)  t = my.Fill (s)  y = Shape (t) }"
    assert operators(onnxtrim.simplify(text_model(text, IMPORTS))[0].graph) == ["Shape", "Fill", "Shape"]


def test_a_pinned_model_does_not_promise_the_old_batch():
    text = "g (float[N, 2, 2] x) => (float[1, 2, 2] y) { y = com.microsoft.Inverse (x) }"
    result, _ = onnxtrim.simplify(text_model(text, IMPORTS), set_dims={"N": 3})
    assert numbers(result.graph.output[0])[0] is None


def test_an_inlined_function_does_not_bring_the_sizes_of_another_call():
    text = """g (float[3, 2, 2] x) => (int64[3] y) { y = my.F (x) }
    <domain: "my", opset_import: ["" : 17, "com.microsoft" : 1]>
    F (a) => (b) <float[1, 2, 2] t> { t = com.microsoft.Inverse (a)  b = Shape (t) }"""
    result, _ = onnxtrim.simplify(text_model(text, IMPORTS), inline_functions=True)
    assert run(result, 3)[0].tolist() == [3, 2, 2]


def test_a_function_lets_a_newly_pinned_size_through():
    text = """g (float[N, 2, 2] x) => (float[N, 2, 2] y) { y = my.F (x) }
    <domain: "my", opset_import: ["" : 17]>
    F (a) => (b) <float[1, 2, 2] t> { t = Relu (a)  b = Neg (t) }"""
    result, _ = onnxtrim.simplify(text_model(text, IMPORTS), overwrite_input_shapes={"x": [3, 2, 2]})
    assert run(result, 3)[0].shape == (3, 2, 2)
    assert all(numbers(value)[0] != 1 for value in result.functions[0].value_info)


@pytest.mark.parametrize(("pins", "batch"), [({}, None), ({"set_dims": {"N": 3}}, 3)])
def test_the_ends_of_subgraphs_are_mended(pins, batch):
    text = """g (float[N, 2, 2] x) => (float[N, 2, 2] y) <float zero = {0}> {
      s = Scan <num_scan_inputs = 1, scan_input_axes = [1], scan_output_axes = [1],
                body = step (float[1, 2] row) => (float[?, 2] out) { out = Tanh (row) }> (x)
      total = ReduceSum <keepdims = 0> (x)  c = Greater (total, zero)
      y = If (c) <then_branch = a () => (float[1, 2, 2] p) { p = Exp (x) },
                  else_branch = b () => (float[1, 2, 2] q) { q = Neg (s) }>
    }"""
    result, _ = onnxtrim.simplify(text_model(text, IMPORTS), **pins)
    graphs = {a.g.name: a.g for node in result.graph.node for a in node.attribute if a.HasField("g")}
    assert numbers(graphs["step"].input[0]) == [batch, 2]
    assert numbers(graphs["a"].output[0]) == [batch, 2, 2]
    assert run(result, 3)[0].shape == (3, 2, 2)
