"""The single steps."""

import onnx
import pytest

import onnxtrim
from tests.harness import promise
from tests.harness.runtime import Session
from tests.harness.text_models import edge_feeds, operators, text_model

MODEL = text_model("""
g (float[N, 4] x, int64[1] k) => (float[?, ?] y, int64[2] mixed) <int64 zero = {0}, float a = {4}, int64[1] two = {2}> {
  same = Identity(x)
  both = Concat<axis = 0>(same, x)
  shape = Shape(both)
  rows = Gather(shape, zero)
  width = Shape<start = 1>(x)
  mixed = Concat<axis = 0>(k, width)
  data = Mul(k, two)
  root = Sqrt(a)
  y = Pow(both, root)
}""")


def dims_by_name(model):
    return {v.name: [d.dim_param or d.dim_value for d in v.type.tensor_type.shape.dim] for v in model.graph.value_info}


def test_inferring_shapes_keeps_the_nodes():
    result = onnxtrim.infer_shapes(MODEL)
    assert operators(result.graph) == operators(MODEL.graph)
    assert dims_by_name(result)["both"] == ["2*N", 4]
    assert dims_by_name(onnxtrim.infer_shapes(MODEL, value_info="numeric"))["both"] == [0, 4]


def test_shape_values_are_numbers_formulas_or_unknown():
    assert onnxtrim.evaluate_shape_values(MODEL) == {
        "shape": ["2*N", 4],
        "rows": "2*N",
        "width": [4],
        "mixed": [None, 4],
    }


def test_folding_applies_no_other_rule():
    result = onnxtrim.fold_constants(MODEL)
    assert operators(result.graph) == ["Identity", "Concat", "Shape", "Gather", "Concat", "Mul", "Pow"]
    promise.check_same_outputs(MODEL, result, Session(MODEL).successful_runs(edge_feeds(MODEL)))


def test_they_accept_what_the_checker_refuses():
    model = text_model("""g (float[N, 2] x) => (float[] y, int64[2] s) <float a = {4}> {
      y = Plugin(u, root)
      u = Abs<bogus = 1>(t)
      t = Relu(x)
      s = Shape(t)
      root = Sqrt(a)
    }""")
    with pytest.raises(onnx.checker.ValidationError):
        onnx.checker.check_model(model)
    assert dims_by_name(onnxtrim.infer_shapes(model))["t"] == ["N", 2]
    assert onnxtrim.evaluate_shape_values(model) == {"s": ["N", 2]}
    assert sorted(operators(onnxtrim.fold_constants(model).graph)) == ["Abs", "Plugin", "Relu", "Shape"]
