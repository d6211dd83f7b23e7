"""Lowered layers that are too large for a text test, run against their originals."""

import json

import numpy as np
import onnx.parser
import pytest
from onnx import numpy_helper

import onnxtrim
from tests.harness.runtime import Session

QUANTIZED = ["DynamicQuantizeLinear", "ConvInteger", "MatMulInteger", "com.microsoft.*"]


def model_of(graph, **weights):
    model = onnx.parser.parse_model(f'<ir_version: 10, opset_import: ["" : 18, "com.microsoft" : 1]> g {graph}')
    model.graph.initializer.extend(numpy_helper.from_array(np.asarray(data), name) for name, data in weights.items())
    return model


def lowered(model, without, rules=(), **limits):
    target = json.dumps({"version": 1, "without": without, **limits})
    return onnxtrim.simplify(model, converter=target, extra_optimizers=list(rules))[0]


def operators(model):
    return {node.op_type for node in model.graph.node}


def assert_close(original, result, feeds, tolerance):
    for wanted, found in zip(Session(original).run(feeds), Session(result).run(feeds), strict=True):
        assert wanted.shape == found.shape
        np.testing.assert_allclose(found, wanted, rtol=0, atol=tolerance * np.abs(wanted).max())


def floats(rng, *shape):
    return rng.standard_normal(shape).astype(np.float32)


@pytest.mark.parametrize(("batch", "steps", "has_state"), [(2, 3, True), ("N", 3, False), (2, 1, False)])
@pytest.mark.parametrize(
    ("op", "gates", "direction", "attributes"),
    [
        ("LSTM", 4, "bidirectional", ""),
        ("LSTM", 4, "reverse", ', activations = ["Sigmoid", "Relu", "Tanh"]'),
        ("LSTM", 4, "forward", ", clip = 0.5"),
        ("GRU", 3, "forward", ""),
        ("GRU", 3, "forward", ", clip = 0.5"),
        ("RNN", 1, "forward", ", clip = 0.5"),
        ("GRU", 3, "bidirectional", ", linear_before_reset = 1"),
        ("RNN", 1, "bidirectional", ', activations = ["Relu", "Tanh"]'),
    ],
)
def test_recurrent_layers(op, gates, direction, attributes, batch, steps, has_state):
    rng, ways = np.random.default_rng(0), 2 if direction == "bidirectional" else 1
    states = ["h", "c"] if op == "LSTM" else ["h"]
    given = states if has_state else []
    inputs = "".join(f", float[{ways}, {batch}, 5] {name}0" for name in given)
    outputs = "".join(f", float[{ways}, {batch}, 5] {name}" for name in states)
    operands = "".join(f", {name}0" for name in given)
    model = model_of(
        f"""(float[{steps}, {batch}, 4] x{inputs}) => (float[{steps}, {ways}, {batch}, 5] y{outputs}) {{
          y, {", ".join(states)} = {op} <hidden_size = 5, direction = "{direction}"{attributes}>
            (x, w, r, b, ""{operands})
        }}""",
        w=floats(rng, ways, gates * 5, 4),
        r=floats(rng, ways, gates * 5, 5),
        b=floats(rng, ways, gates * 10),
    )
    result = lowered(model, [op])
    assert op not in operators(result)
    feeds = {"x": floats(rng, steps, 2, 4)} | {f"{name}0": floats(rng, ways, 2, 5) for name in given}
    assert_close(model, result, feeds, 1e-5)


def test_peepholes():
    rng = np.random.default_rng(0)
    model = model_of(
        """(float[3, 2, 4] x) => (float[3, 2, 2, 5] y) {
          y = LSTM <hidden_size = 5, direction = "bidirectional"> (x, w, r, "", "", "", "", p)
        }""",
        w=floats(rng, 2, 20, 4),
        r=floats(rng, 2, 20, 5),
        p=floats(rng, 2, 15),
    )
    result = lowered(model, ["LSTM"])
    assert "LSTM" not in operators(result)
    assert_close(model, result, {"x": floats(rng, 3, 2, 4)}, 1e-5)


@pytest.mark.parametrize("mapping", ["half_pixel", "pytorch_half_pixel", "asymmetric", "align_corners"])
@pytest.mark.parametrize(
    "mode",
    ['mode = "linear"', 'mode = "cubic"', 'mode = "cubic", cubic_coeff_a = -0.5']
    + [f'nearest_mode = "{rounding}"' for rounding in ("floor", "ceil", "round_prefer_floor", "round_prefer_ceil")],
)
def test_resize(mapping, mode):
    rng, count = np.random.default_rng(0), 0
    for height, width in rng.integers(1, 30, (12, 2)):
        model = model_of(
            f"""(float[1, 2, 6, 7] x) => (float[1, 2, {height}, {width}] y) {{
              y = Resize <{mode}, coordinate_transformation_mode = "{mapping}"> (x, "", "", sizes)
            }}""",
            sizes=np.int64([1, 2, height, width]),
        )
        result = lowered(model, ["Resize"])
        count += "Resize" not in operators(result)
        assert_close(model, result, {"x": floats(rng, 1, 2, 6, 7)}, 1e-5)
    # The others have a sample on the edge between two pixels.
    assert count >= 8


def quantized_conv(weights):
    return model_of(
        """(float[1, 40, 4, 4] x) => (float[1, 2, 4, 4] y) {
          q, s, z = DynamicQuantizeLinear (x)
          p = ConvInteger <pads = [1, 1, 1, 1]> (q, w, z, wz)
          m = Mul (s, ws)
          steps = Div (b, m)
          whole = Floor (steps)
          bias = Cast <to = 6> (whole)
          sum = Add (p, bias)
          f = Cast <to = 1> (sum)
          y = Mul (f, m)
        }""",
        w=weights.astype(np.uint8),
        wz=np.uint8(20),
        ws=np.float32(0.01),
        b=np.float32([3, -2]).reshape(2, 1, 1),
    )


@pytest.mark.parametrize(("spread", "offset"), [(1, 0), (0, 0), (1, 100), (1e-3, 0), (1, -100)])
def test_a_quantized_layer_on_floats_keeps_every_bit(spread, offset):
    rng = np.random.default_rng(0)
    model = quantized_conv(rng.integers(0, 256, (2, 40, 3, 3)))
    result = lowered(model, QUANTIZED, without_types=["uint8", "int32"])
    assert not operators(result) & {*QUANTIZED, "Cast"}
    assert_close(model, result, {"x": floats(rng, 1, 40, 4, 4) * spread + offset}, 0)


def test_large_weights_keep_an_integer_product():
    assert "ConvInteger" in operators(lowered(quantized_conv(np.full((2, 40, 3, 3), 255)), QUANTIZED))


def test_dropping_quantization_leaves_the_layer_alone():
    rng = np.random.default_rng(0)
    model = quantized_conv(rng.integers(0, 256, (2, 40, 3, 3)))
    result = lowered(model, QUANTIZED, ["drop_dynamic_quantization"])
    assert operators(result) == {"Conv"}
    assert_close(model, result, {"x": floats(rng, 1, 40, 4, 4)}, 0.02)


@pytest.mark.parametrize("scales", [(2,), (2, 12)])
def test_a_dequantized_lstm_stays_close(scales):
    rng = np.random.default_rng(0)
    model = model_of(
        """(float[3, 2, 4] x) => (float[3, 2, 2, 3] y) {
          y = com.microsoft.DynamicQuantizeLSTM <hidden_size = 3, direction = "bidirectional">
            (x, w, r, b, "", "", "", "", s, z, s, z)
        }""",
        w=rng.integers(0, 128, (2, 4, 12), np.uint8),
        r=rng.integers(0, 128, (2, 3, 12), np.uint8),
        b=floats(rng, 2, 24),
        s=rng.uniform(0.005, 0.02, scales).astype(np.float32),
        z=np.full(scales, 64, np.uint8),
    )
    result = lowered(model, QUANTIZED, ["dequantize_lstm"])
    assert operators(result) == {"LSTM", "Transpose", "Reshape"}
    assert_close(model, result, {"x": floats(rng, 3, 2, 4)}, 0.02)


def test_erf_is_as_close_as_its_rule_says():
    model = model_of("(float[N] x) => (float[N] y) { y = Erf (x) }")
    result = lowered(model, ["Erf"], ["approximate_erf"])
    assert "Erf" not in operators(result)
    assert_close(model, result, {"x": np.float32([*np.linspace(-6, 6, 2001), 1e30, np.inf, -np.inf])}, 4e-5)
