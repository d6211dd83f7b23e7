"""`--for onnxruntime`: the opset that it rises to, what it assumes, and the hints that lead to it."""

import json

import numpy as np
import onnx
import onnxruntime
import pytest

import onnxtrim
from tests.harness.runtime import Session
from tests.harness.text_models import operators, text_model

# Four heads of queries share two of keys. The mask hides padding and the future with the lowest float.
DECODER = """
g (float[B, S, 16] x, float[B, 2, P, 4] past_k, float[B, 2, P, 4] past_v, bool[B, 1, S, T] visible)
    => (float[B, S, 16] y, float[B, 2, T, 4] k, float[B, 2, T, 4] v)
    <int64[4] heads = {0, 0, 4, 4}, int64[4] shared = {0, 0, 2, 4}, int64[2] halves = {8, 8}, int64[1] two = {2},
     int64[5] copies = {1, 1, 2, 1, 1}, int64[4] repeated = {0, 4, -1, 4}, int64[3] merged = {0, 0, 16},
     float half = {0.5}, float zero = {0}, float lowest = {-3.4028235e38}> {
  q1 = Reshape (x, heads)
  q = Transpose <perm = [0, 2, 1, 3]> (q1)
  k1, v1 = Split <axis = 2> (x, halves)
  k2 = Reshape (k1, shared)
  k3 = Transpose <perm = [0, 2, 1, 3]> (k2)
  k = Concat <axis = 2> (past_k, k3)
  k4 = Unsqueeze (k, two)
  k5 = Expand (k4, copies)
  k6 = Reshape (k5, repeated)
  k7 = Transpose <perm = [0, 1, 3, 2]> (k6)
  v2 = Reshape (v1, shared)
  v3 = Transpose <perm = [0, 2, 1, 3]> (v2)
  v = Concat <axis = 2> (past_v, v3)
  v4 = Unsqueeze (v, two)
  v5 = Expand (v4, copies)
  v6 = Reshape (v5, repeated)
  s1 = MatMul (q, k7)
  s2 = Mul (s1, half)
  mask = Where (visible, zero, lowest)
  s3 = Add (s2, mask)
  p = Softmax (s3)
  o1 = MatMul (p, v6)
  o2 = Transpose <perm = [0, 2, 1, 3]> (o1)
  y = Reshape (o2, merged)
}"""
GELU = """g (float[N] x) => (float[N] y) <float root = {1.4142135}, float one = {1}, float half = {0.5}> {
  a = Div (x, root)  b = Erf (a)  c = Add (b, one)  d = Mul (x, c)  y = Mul (d, half)
}"""


def decoder(text=DECODER):
    return text_model(text, '"" : 17')


def opset_of(model):
    return next(entry.version for entry in model.opset_import if not entry.domain)


def left_padded(batch, new, past):
    generator = np.random.default_rng(0)
    columns, rows = np.arange(past + new), np.arange(past, past + new)[:, None]
    padding = 2 * np.arange(batch).reshape(-1, 1, 1, 1)
    shapes = {"x": (batch, new, 16), "past_k": (batch, 2, past, 4), "past_v": (batch, 2, past, 4)}
    feeds = {name: generator.standard_normal(shape, np.float32) for name, shape in shapes.items()}
    return feeds | {"visible": (columns <= rows) & (columns >= padding)}


STEPS = [left_padded(*sizes) for sizes in [(1, 1, 0), (3, 5, 0), (2, 1, 6), (3, 2, 3)]]


def assert_same_outputs(model, result, all_feeds):
    original, fused = Session(model), Session(result, optimised=True)
    for feeds in all_feeds:
        for expected, actual in zip(original.run(feeds), fused.run(feeds), strict=True):
            np.testing.assert_allclose(actual, expected, atol=1e-5)


@pytest.mark.parametrize(
    ("options", "opset", "operator"),
    [
        ({"converter": "onnxruntime"}, 23, "Attention"),
        ({"converter": "onnxruntime", "target_opset_version": 17}, 17, "MultiHeadAttention"),
        ({"converter": "onnxruntime", "target_opset_version": 24}, 24, "Attention"),
        ({"converter": "onnxruntime", "target_opset_version": 25}, 25, "MultiHeadAttention"),
        ({"converter": "tensorrt"}, 23, "Attention"),
    ],
)
def test_a_decoder_is_fused_and_keeps_its_outputs(options, opset, operator):
    result, report = onnxtrim.simplify_with_report(decoder(), verify_edits=True, **options)
    onnx.checker.check_model(result)
    assert opset_of(result) == opset
    assert operator in operators(result.graph)
    assert not report.target.remaining
    assert any("not empty" in note for note in report.notes)
    assert_same_outputs(decoder(), result, STEPS)


ONE_NAME = DECODER.replace("2, P, 4", "2, S, 4").replace("S, T] visible", "S, S] visible").replace("2, T, 4", "2, ?, 4")
CACHE_COMES_LAST = ONE_NAME.replace("(past_k, k3)", "(k3, past_k)").replace("(past_v, v3)", "(v3, past_v)")
ANY_HEADS_IN_MASK = DECODER.replace("bool[B, 1,", "bool[B, H,")
MEASURED_REPEATS = (
    DECODER.replace("Reshape (k5, repeated)", "Reshape (k5, k8)")
    .replace("Reshape (v5, repeated)", "Reshape (v5, v8)")
    .replace("repeated = {0, 4, -1, 4}", "doubled = {1, 2, 1, 1}")
    .replace("k4 =", "k9 = Shape (k)  k8 = Mul (k9, doubled)  k4 =")
    .replace("v4 =", "v9 = Shape (v)  v8 = Mul (v9, doubled)  v4 =")
)


@pytest.mark.parametrize("opset", [17, 23])
@pytest.mark.parametrize("text", [ONE_NAME, CACHE_COMES_LAST, ANY_HEADS_IN_MASK, MEASURED_REPEATS], ids=range(4))
def test_other_spellings_of_a_decoder_are_fused_and_keep_their_outputs(text, opset):
    result, _ = onnxtrim.simplify(decoder(text), converter="onnxruntime", target_opset_version=opset)
    assert "Softmax" not in operators(result.graph)
    assert_same_outputs(decoder(text), result, STEPS)


def test_the_operator_appends_to_the_cache_although_the_mask_is_expanded():
    result, _ = onnxtrim.simplify(decoder(), converter="onnxruntime")
    assert [node.output[1:] for node in result.graph.node if node.op_type == "Attention"] == [["k", "v"]]


def test_caches_of_one_name_share_a_length_only_under_one_mask():
    def layer(index, mask):
        return f"""s{index} = MatMul (q, k{index})  m{index} = Add (s{index}, {mask})  p{index} = Softmax (m{index})
                   o{index} = MatMul (p{index}, v{index})"""

    # Deep decoders have this many inputs before their last cache.
    others = [f"unused{index}" for index in range(130)]
    caches = "".join(f"float {name}, " for name in others)
    caches += ", ".join(f"float[1, 2, 4, N] k{index}, float[1, 2, N, 4] v{index}" for index in range(3))
    model = decoder(f"""g (float[1, 2, 3, 4] q, float[N] own, float[N] encoded, {caches}) => (float[1, 2, 3, 4] y) {{
      {layer(0, "own")}  {layer(1, "encoded")}  {layer(2, "own")}  y = Sum (o0, o1, o2)
    }}""")
    result, _ = onnxtrim.simplify(model, converter="onnxruntime")
    assert [operators(result.graph).count(name) for name in ("Attention", "Expand")] == [3, 2]
    shapes = {"q": (1, 2, 3, 4), "own": (5,), "encoded": (7,)}
    for index, length in enumerate([5, 7, 5]):
        shapes |= {f"k{index}": (1, 2, 4, length), f"v{index}": (1, 2, length, 4)}
    generator = np.random.default_rng(0)
    feeds = {name: generator.standard_normal(shape, np.float32) for name, shape in shapes.items()}
    assert_same_outputs(model, result, [feeds | dict.fromkeys(others, np.zeros((), np.float32))])


def test_heads_that_all_share_one_are_fused_below_opset_23():
    model = decoder("""g (float[B, 4, S, 2] q, float[B, 1, S, 2] k) => (float[B, 4, S, 2] y) {
      t = Transpose <perm = [0, 1, 3, 2]> (k)  s = MatMul (q, t)  p = Softmax (s)  y = MatMul (p, k)
    }""")
    result, _ = onnxtrim.simplify(model, converter="onnxruntime", target_opset_version=17)
    assert "MultiHeadAttention" in operators(result.graph)
    numbers = np.random.default_rng(0).standard_normal((2, 5, 3, 2), np.float32)
    assert_same_outputs(model, result, [{"q": numbers[:, 1:].copy(), "k": numbers[:, :1].copy()}])


def test_tensorrt_gets_no_softmax_precision():
    model = decoder("""g (float16[1, 2, 3, 3] x) => (float16[1, 2, 3, 3] y) {
      s = MatMul (x, x)  w = Cast <to = 1> (s)  p = Softmax (w)  n = Cast <to = 10> (p)  y = MatMul (n, x)
    }""")
    fused, _ = onnxtrim.simplify(model, aggressive=True, target_opset_version=23)
    assert b"softmax_precision" in fused.SerializeToString()
    assert b"softmax_precision" not in onnxtrim.simplify(model, converter="tensorrt")[0].SerializeToString()


def test_only_the_assumption_lets_a_dynamic_batch_be_fused():
    def fuses(**keys):
        target = json.dumps({"version": 1, "preferred_opset": 23, "add_rules": ["fuse_attention"], **keys})
        return "Attention" in operators(onnxtrim.simplify(decoder(), converter=target)[0].graph)

    assert fuses(assume_nonempty=True)
    assert not fuses()


@pytest.mark.parametrize("choice", ["Compress <axis = 0> (all, keep)", "Slice (all, one, end)"])
def test_a_batch_that_may_be_empty_for_full_inputs_is_not_fused(choice):
    text = f"""g (float[B, 2, 3, 4] all, bool[B] keep) => (float[?, 2, 3, 4] y)
        <int64[1] one = {{1}}, int64[1] end = {{99}}> {{
      x = {choice}  t = Transpose <perm = [0, 1, 3, 2]> (x)  s = MatMul (x, t)  p = Softmax (s)  y = MatMul (p, x)
    }}"""
    assert "Softmax" in operators(onnxtrim.simplify(decoder(text), converter="onnxruntime")[0].graph)


def test_the_opset_stays_if_a_rise_brings_no_new_operator():
    result, report = onnxtrim.simplify_with_report(decoder(GELU), converter="onnxruntime")
    assert opset_of(result) == 17
    assert not any("opset" in note for note in report.notes)


LACKS_LATER_KERNELS = (
    DECODER.replace("visible)\n", "visible, float[1, 4] w, int64[1] i)\n")
    .replace("q1 =", "c = GlobalLpPool (past_k)  z = RandomUniformLike (c)  q1 =")
    .replace("q1 =", "u = Multinomial (w)  r = RoiAlign (past_v, w, i)  q1 =")
    .replace("=> (", "=> (float[B, 2, 1, 1] z, int32[1, 1] u, float[1, 2, 1, 1] r, ")
)


def test_the_opset_stays_if_a_rise_would_cost_a_kernel():
    result, report = onnxtrim.simplify_with_report(decoder(LACKS_LATER_KERNELS), converter="onnxruntime")
    assert opset_of(result) == 17
    assert "MultiHeadAttention" in operators(result.graph)
    assert any("keeps its opset" in note for note in report.notes)
    Session(result)


def test_the_runtime_makes_no_skip_layer_normalization(tmp_path):
    model = decoder("""g (float[2, 5, 3] x, float[2, 5, 3] r) => (float[2, 5, 3] y) <float[3] g = {1, 2, 3}> {
      s = Add (x, r)  y = LayerNormalization (s, g, g)
    }""")

    def as_run(model):
        options = onnxruntime.SessionOptions()
        options.optimized_model_filepath = str(tmp_path / "run.onnx")
        onnxruntime.InferenceSession(model.SerializeToString(), options)
        return operators(onnx.load(tmp_path / "run.onnx").graph)

    assert as_run(model) == ["SkipLayerNormalization"]
    assert as_run(onnxtrim.simplify(model, converter="onnxruntime")[0]) == ["Sum", "LayerNormalization"]


def hints(text, **options):
    report = onnxtrim.simplify_with_report(decoder(text), explain=True, **options)[1]
    return [str(obstacle) for obstacle in report.obstacles if "is written out" in str(obstacle)]


def test_explain_names_the_opset_that_a_fusion_needs():
    assert hints(GELU) == ["Gelu is written out in 1 place, since opset 17 lacks it. target_opset_version=20 fuses it."]
    assert not hints(GELU, target_opset_version=20)
    assert not hints(GELU, fused_ops=False)
    assert not hints(GELU, converter="rknn")


def test_explain_tells_of_a_missing_opset_once():
    model = onnx.parser.parse_model("""<ir_version: 7, opset_import: ["" : 13]> g (float[2] x) => (float[2] y) {
      t = HardSigmoid <alpha = 0.16666667, beta = 0.5> (x)  y = Mul (x, t)
    }""")
    (obstacle,) = onnxtrim.simplify_with_report(model, explain=True)[1].obstacles
    assert str(obstacle).startswith("HardSwish is written out")


def test_explain_names_the_target_that_fuses_attention():
    assert hints(DECODER) == [
        'Attention is written out in 1 place. converter="onnxruntime" fuses it, for that runtime.'
    ]
    assert not hints(DECODER, converter="onnxruntime")
    assert not hints(DECODER, converter="onnxruntime", target_opset_version=17)


def test_explain_names_no_opset_that_would_cost_a_kernel():
    text = GELU.replace("x) => (", "x, float[1, 4] w) => (int32[1, 1] u, ").replace("a =", "u = Multinomial (w)  a =")
    assert hints(text) == hints(GELU)
    assert not hints(LACKS_LATER_KERNELS, converter="onnxruntime")
