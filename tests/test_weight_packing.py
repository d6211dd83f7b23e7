"""ONNX Runtime packs the same products of quantized weights into its less precise MatMulNBits, before and after."""

import numpy as np
import pytest
from onnx import numpy_helper

import onnxtrim
from tests.harness.outputs import difference
from tests.harness.runtime import Session
from tests.harness.text_models import operators, text_model

RNG = np.random.default_rng(0)
WEIGHTS, OTHER_WEIGHTS = RNG.integers(-100, 100, (2, 32, 32), np.int8)
SCALES = RNG.uniform(0.01, 0.02, 32).astype(np.float32)

LAYER = "d = DequantizeLinear (w, s)  a = MatMul (x, d)  b = Abs (a) "
TWO_LAYERS = LAYER + "e = DequantizeLinear (v, t)  y = MatMul (b, e)"
TWO_SHIFTS = LAYER + "e = Add (b, c)  y = Add (e, k)"

# The nodes, and the constants besides w.
GRAPHS = {
    "the scale equals a neutral operand": (LAYER + "y = Pow (b, c)", {"s": 1, "c": 1}),
    "the scale equals a constant that merges": (TWO_SHIFTS, {"s": 0.5, "c": 0.5, "k": 0.3}),
    "the scale equals a merged constant": (TWO_SHIFTS, {"s": 0.5, "c": 0.125, "k": 0.375}),
    "transposed weights whose scale equals a constant": (
        TWO_SHIFTS.replace("a = MatMul (x, d)", "p = Transpose (d)  a = MatMul (x, p)"),
        {"s": 0.5, "c": 0.5, "k": 0.3},
    ),
    "the scale is a later Constant node": (
        """e = Add (x, c)  f = Add (e, k)  s = Constant <value = float {0.5}> ()
        d = DequantizeLinear (w, s)  y = MatMul (f, d)""",
        {"c": 0.5, "k": 0.3},
    ),
    "two layers have equal weights": (TWO_LAYERS, {"s": 0.5, "v": WEIGHTS, "t": 0.25}),
    "two layers have equal scales": (TWO_LAYERS, {"s": SCALES, "v": OTHER_WEIGHTS, "t": SCALES}),
    "two layers share scales through an Identity": (
        "t = Identity (s) " + TWO_LAYERS,
        {"s": SCALES, "v": OTHER_WEIGHTS},
    ),
    "two layers transpose one weight": (
        """p = Transpose (w)  d = DequantizeLinear (p, s)  a = MatMul (x, d)  b = Abs (a)
        q = Transpose (w)  e = DequantizeLinear (q, t)  y = MatMul (b, e)""",
        {"s": 0.5, "t": 0.25},
    ),
    "two layers cast one scale": (
        "s = Cast <to = 1> (h)  t = Cast <to = 1> (h) " + TWO_LAYERS,
        {"h": SCALES.astype(np.float16), "v": OTHER_WEIGHTS},
    ),
    "an idle Cast of a shared scale": ("t = Cast <to = 1> (s) " + TWO_LAYERS, {"s": SCALES, "v": OTHER_WEIGHTS}),
    "an idle Reshape before a residual": (
        "d = DequantizeLinear (w, s)  a = MatMul (x, d)  r = Reshape (a, dims)  y = Add (r, x)",
        {"s": SCALES, "dims": np.array([-1, 32])},
    ),
    "a list and a row are added": (
        "d = DequantizeLinear (w, s)  a = MatMul (x, d)  b = Add (a, c)  y = Add (b, k)",
        {"s": SCALES, "c": SCALES * 2, "k": SCALES[None] * 3},
    ),
    "a Gemm adds a row of zeros": (
        "d = DequantizeLinear (w, s)  y = Gemm (x, d, c)",
        {"s": SCALES, "c": np.zeros((1, 32), np.float32)},
    ),
    "two equal products": (LAYER + "e = MatMul (x, d)  y = Max (b, e)", {"s": SCALES}),
}


def quantized_model(nodes, constants):
    model = text_model(f"g (float[N, 32] x) => (float[N, 32] y) {{ {nodes} }}", imports='"" : 21')
    for name, value in {"w": WEIGHTS, **constants}.items():
        array = value if isinstance(value, np.ndarray) else np.array(value, np.float32)
        model.graph.initializer.append(numpy_helper.from_array(array, name))
    return model


@pytest.mark.parametrize("aggressive", [False, True])
@pytest.mark.parametrize("name", GRAPHS)
def test_the_optimised_result_gives_what_the_optimised_original_does(name, aggressive):
    model = quantized_model(*GRAPHS[name])
    result, _ = onnxtrim.simplify(model, aggressive=aggressive)
    feeds = {"x": np.random.default_rng(1).standard_normal((3, 32), np.float32)}
    assert not difference(*(Session(version, optimised=True).run(feeds) for version in (model, result)))
    assert result.ByteSize() < model.ByteSize() + WEIGHTS.size / 2
    assert onnxtrim.simplify(result, aggressive=aggressive)[0] == result


@pytest.mark.parametrize("equal", ["weights", "scale", "zero point"])
def test_a_branch_keeps_the_operands_of_its_product(equal):
    def branch(name):
        return f"{name} () => (a) {{ d = DequantizeLinear (u, s, z)  a = MatMul (x, d) }}"

    nodes = "m = ReduceMax <keepdims = 0> (x)  c = Greater (m, k) "
    model = quantized_model(f"{nodes} y = If (c) <then_branch = {branch('t')}, else_branch = {branch('e')}>", {"k": 0})
    first = {"weights": WEIGHTS, "scale": np.float32(0.5), "zero point": np.int8(1)}
    second = {"weights": OTHER_WEIGHTS, "scale": np.float32(0.25), "zero point": np.int8(2), equal: first[equal]}
    for attribute, operands in zip(model.graph.node[-1].attribute, (first, second), strict=True):
        attribute.g.initializer.extend(map(numpy_helper.from_array, map(np.array, operands.values()), "usz"))
    result, _ = onnxtrim.simplify(model)
    feeds = {"x": np.random.default_rng(1).standard_normal((3, 32), np.float32)}
    assert not difference(*(Session(version, optimised=True).run(feeds) for version in (model, result)))


def test_constants_merge_where_none_equals_a_scale():
    result, _ = onnxtrim.simplify(quantized_model(TWO_SHIFTS, {"s": 0.5, "c": 0.125, "k": 0.3}))
    assert operators(result.graph).count("Add") == 1


def test_a_constant_equal_to_a_scale_may_go_where_another_layer_shares_that_scale():
    nodes = LAYER + "f = Add (b, c)  h = Add (f, k)  e = DequantizeLinear (v, s)  y = MatMul (h, e)"
    result, _ = onnxtrim.simplify(quantized_model(nodes, {"s": 0.5, "v": OTHER_WEIGHTS, "c": 0.5, "k": 0.3}))
    assert operators(result.graph).count("Add") == 1


def test_equal_scales_merge_where_the_activations_are_quantized_too():
    nodes = """q = QuantizeLinear (x, k)  f = DequantizeLinear (q, k)  d = DequantizeLinear (w, s)  a = MatMul (f, d)
        e = DequantizeLinear (v, t)  b = MatMul (f, e)  y = Max (a, b)"""
    result, _ = onnxtrim.simplify(quantized_model(nodes, {"k": 0.1, "s": SCALES, "v": OTHER_WEIGHTS, "t": SCALES}))
    assert len(result.graph.initializer) == 4
