"""--dtype. Each result is judged with its float16 values truly rounded."""

import numpy as np
import onnx
import pytest
from onnx import numpy_helper

import onnxtrim
from tests.files.command import run
from tests.harness.half import FLOAT, HALF, GpuSession, graphs_in
from tests.harness.runtime import Session
from tests.harness.text_models import operators, text_model

MEASURED_OR_NOT = pytest.mark.parametrize("measures", [True, False])
LOWEST = "-3.4028235e38"


def normal(*dims, scale=1.0, seed=0):
    return (np.random.default_rng(seed).standard_normal(dims) * scale).astype(np.float32)


def model_of(text, imports='"" : 18', **weights):
    """`w` is a weight of 8 x 8 unless it is given."""
    model = text_model(text, imports)
    weights.setdefault("w", normal(8, 8, scale=0.3, seed=1))
    model.graph.initializer.extend(numpy_helper.from_array(array, name) for name, array in weights.items())
    return model


def halved(model, feeds, **options):
    """The result, once it has proved valid, free of overflow and close to the original."""
    result, _ = onnxtrim.simplify(model, dtype="float16", **options)
    onnx.checker.check_model(result, full_check=True)
    types = {value.name: value.type.tensor_type.elem_type for value in result.graph.input}
    Session(result, optimised=True).run({n: a.astype(np.float16) if types[n] == HALF else a for n, a in feeds.items()})
    gpu = GpuSession(result)
    for old, new in zip(GpuSession(model).run(feeds), gpu.run(feeds), strict=True):
        np.testing.assert_allclose(new, old, rtol=0, atol=0.01 * np.nanmax(np.abs(old)))
    assert not gpu.overflows
    return result


def type_of(model, name):
    for graph in graphs_in(model.graph):
        types = {v.name: v.type.tensor_type.elem_type for v in [*graph.input, *graph.value_info, *graph.output]}
        types |= {tensor.name: tensor.data_type for tensor in graph.initializer}
        if name in types:
            return types[name]
    raise KeyError(name)


def casts(model):
    return sum(operators(graph).count("Cast") for graph in graphs_in(model.graph))


def command(model, *flags):
    onnx.save(model, "in.onnx")
    done = run("in.onnx", "out.onnx", *flags)
    return done.returncode, " ".join((done.stdout + done.stderr).split())


X = {"x": normal(4, 8)}
PLAIN = "g (float[N, 8] x) => (float[N, 8] y) { h = MatMul (x, w)  r = Relu (h)  s = Softmax (r)  y = MatMul (s, w) }"
GROWING = """g (float[N, 8] x) => (float[N, 8] y) {
  big = MatMul (x, up)  r = Relu (big)  bigger = MatMul (r, up)  t = Tanh (x)  p = Mul (bigger, t)
  small = MatMul (p, down)  y = MatMul (small, w) }"""


def growing(scale):
    return model_of(GROWING, up=normal(8, 8, scale=scale), down=normal(8, 8, scale=1e-4))


@MEASURED_OR_NOT
@pytest.mark.parametrize("spelling", ["float16", "fp16"])
def test_a_plain_model_needs_no_cast(measures, spelling):
    result, _ = onnxtrim.simplify(model_of(PLAIN), dtype=spelling, measure_ranges=measures)
    assert result == halved(model_of(PLAIN), X)
    assert casts(result) == 0
    assert {type_of(result, name) for name in "xwhy"} == {HALF}


def test_kept_io_types_take_one_cast_each():
    result = halved(model_of(PLAIN), X, keep_io_types=True)
    assert operators(result.graph) == ["Cast", "MatMul", "Relu", "Softmax", "MatMul", "Cast"]
    assert [type_of(result, name) for name in "xhy"] == [FLOAT, HALF, FLOAT]


@pytest.mark.parametrize("name", ["Softmax", "s", "Softmax_0"])
def test_named_nodes_stay(name):
    result = halved(model_of(PLAIN), X, keep_float32=[name])
    assert [type_of(result, value) for value in "rsy"] == [HALF, FLOAT, HALF]
    assert casts(result) == 2


def test_a_light_node_between_kept_ones_stays_to_save_casts():
    text = "g (float[N, 8] x) => (float[N, 8] y) { a = Erf (x)  b = Neg (a)  c = Erf (b)  y = MatMul (c, w) }"
    assert casts(halved(model_of(text), X, keep_float32=["Erf"])) == 2


def test_an_unknown_name_is_refused():
    with pytest.raises(onnxtrim.Error, match="no node, result or operator 'Sofmax'"):
        onnxtrim.simplify(model_of(PLAIN), dtype="float16", keep_float32=["Sofmax"])


def test_going_back():
    half = halved(model_of(PLAIN), X, keep_float32=["Softmax"])
    back, passed = onnxtrim.simplify(half, dtype="fp32", check_n=1)
    assert passed
    assert casts(back) == 0
    assert {type_of(back, name) for name in "xwhy"} == {FLOAT}
    kept, _ = onnxtrim.simplify(half, dtype="float32", keep_io_types=True)
    assert [type_of(kept, name) for name in "xwy"] == [HALF, FLOAT, HALF]


def test_large_activations_stay():
    result = halved(growing(300), X)
    assert [type_of(result, name) for name in ("bigger", "p", "y")] == [FLOAT, FLOAT, HALF]


def test_unseen_inputs_may_be_larger():
    halved(growing(50), {"x": X["x"] * 5}, input_data=X)


def test_the_users_data_is_measured():
    feeds = {"x": X["x"] * 1e5}
    assert type_of(halved(model_of(PLAIN), feeds, input_data=feeds), "x") == FLOAT


def test_a_region_that_stays_for_its_range_still_has_half_the_weights():
    text = "g (float[N, 256] x) => (float[N, 256] y) { h = MatMul (x, w)  y = Tanh (h) }"
    model, feeds = model_of(text, w=normal(256, 256)), {"x": np.eye(2, 256, dtype=np.float32) * 3e4}
    result = halved(model, feeds, input_data=feeds)
    assert [type_of(result, name) for name in "wh"] == [HALF, FLOAT]


@MEASURED_OR_NOT
def test_a_second_run_keeps_what_the_first_has_kept(measures):
    first = halved(growing(300), X)
    assert operators(halved(first, X, measure_ranges=measures).graph) == operators(first.graph)


@MEASURED_OR_NOT
@pytest.mark.parametrize("scale", [1e6, 1e-8])
def test_weights_that_float16_cannot_hold(measures, scale):
    text = """g (float[N, 8] x) => (float[N, 8] y) {
      h = MatMul (x, odd)  r = Relu (h)  b = MatMul (r, back)  t = Tanh (b)  y = MatMul (t, w) }"""
    model = model_of(text, odd=normal(8, 8, scale=scale), back=normal(8, 8, scale=0.2 / scale))
    result = halved(model, X, measure_ranges=measures)
    assert [type_of(result, name) for name in ("odd", "r", "w")] == [FLOAT, FLOAT, HALF]


@MEASURED_OR_NOT
@pytest.mark.parametrize("scale", [300, 1e-4, 0])
def test_a_norm_that_is_written_out(measures, scale):
    text = """g (float[N, 8] x) => (float[N, 8] y) <float two = {2}, float tiny = {1e-12}, int64[1] last = {-1}> {
      square = Pow (x, two)  mean = ReduceMean (square, last)  sum = Add (mean, tiny)  root = Sqrt (sum)
      n = Div (x, root)  t = Tanh (n)  y = MatMul (t, w) }"""
    assert casts(halved(model_of(text), {"x": X["x"] * scale}, measure_ranges=measures)) == 2


@MEASURED_OR_NOT
@pytest.mark.parametrize("lowest", [LOWEST, "-1e9", "-1e4", "-inf"])
def test_masks_that_are_added_together(measures, lowest):
    text = f"""g (float[N, 8] x, bool[N, 8] a, bool[N, 8] b) => (float[N, 8] y)
      <float low = {{{lowest}}}, float zero = {{0}}> {{
      first = Where (a, low, zero)  second = Where (b, low, zero)  both = Add (first, second)
      h = MatMul (x, w)  scores = Add (h, both)  y = Softmax (scores) }}"""
    hidden = np.tri(4, 8, dtype=bool)
    result = halved(model_of(text), {"x": X["x"] * 20, "a": hidden, "b": hidden[::-1].copy()}, measure_ranges=measures)
    # Under -1e4, a row that is masked throughout keeps its scores, which takes float32.
    assert casts(result) == 0 or (measures and lowest == "-1e4")


PADDING = f"""g (float[N, 8] x, int64[N, 8] mask) => (float[N, 8] y) <float low = {{{LOWEST}}}, float one = {{1}}> {{
  m = Cast <to = 1> (mask)  hidden = Sub (one, m)  bias = Mul (hidden, low)
  h = MatMul (x, w)  scores = Add (h, bias)  y = Softmax (scores) }}"""
PADDED = X | {"mask": np.tri(4, 8, -1, dtype=np.int64)}


@MEASURED_OR_NOT
def test_a_padding_mask_with_a_row_that_is_masked_throughout(measures):
    assert casts(halved(model_of(PADDING), PADDED, measure_ranges=measures)) == 1


@pytest.mark.parametrize("kept", ["Softmax", "Add"])
def test_scores_that_stay_keep_their_whole_mask(kept):
    result = halved(model_of(PADDING), PADDED | {"x": X["x"] * 10}, keep_float32=[kept])
    assert type_of(result, "bias") == FLOAT


def test_a_mask_in_float32_is_clipped_before_it_is_cast():
    assert type_of(halved(model_of(PADDING), PADDED, keep_float32=["Mul"]), "scores") == HALF


def test_a_mask_that_the_caller_passes():
    text = """g (float[1, 4, 8] x, float[1, 4, 8] mask) => (float[1, 4, 8] y) {
      h = MatMul (x, w)  scores = Add (h, mask)  y = Softmax (scores) }"""
    feeds = {"x": X["x"][None], "mask": np.tri(4, 8, 5, dtype=np.float32)[None] * np.float32(LOWEST)}
    halved(model_of(text), feeds, keep_io_types=True)
    halved(model_of(text), feeds, input_data=feeds)


@MEASURED_OR_NOT
@pytest.mark.parametrize(
    "nodes",
    [
        "s = Mul (h, large)  y = Softmax (s)",
        "s = Add (h, large)  y = Softmax (s)",
        "s = Add (h, ramp)  y = Softmax (s)",
        "c = Less (h, x)  y = Where (c, h, large)",
        "c = Less (h, x)  s = Where (c, large, h)  y = LogSoftmax (s)",
    ],
)
def test_huge_numbers_that_are_no_masks(measures, nodes):
    text = f"g (float[N, 8] x) => (float[N, 8] y) <float large = {{-1e5}}> {{ h = MatMul (x, w)  {nodes} }}"
    halved(model_of(text, ramp=np.arange(1, 9, dtype=np.float32) * -1e5), X, measure_ranges=measures)


def test_a_distant_bound_needs_no_cast():
    text = """g (float[N, 8] x) => (float[N, 8] y) <float low = {-1}, float high = {3e38}> {
      h = MatMul (x, w)  y = Clip (h, low, high) }"""
    assert casts(halved(model_of(text), X)) == 0


@MEASURED_OR_NOT
def test_positions_beyond_2048(measures):
    text = """g (float[N, 8] x, int64[N, 1] at) => (float[N, 8] y) {
      p = Cast <to = 1> (at)  angles = MatMul (p, frequencies)  c = Cos (angles)  h = MatMul (x, w)  y = Mul (h, c) }"""
    model = model_of(text, frequencies=np.geomspace(1, 1e-3, 8, dtype=np.float32)[None])
    result = halved(model, X | {"at": np.array([[1], [2049], [4099], [100001]])}, measure_ranges=measures)
    assert [type_of(result, name) for name in ("angles", "y")] == [FLOAT, HALF]


@MEASURED_OR_NOT
def test_sizes_and_scales(measures):
    text = """g (float[1, 1, N] x, float[3] scales, float ratio) => (float[1, 1, A] y, float[B] steps)
      <float zero = {0}, float one = {1}> {
      y = Resize (x, , scales)  size = Size (x)  f = Cast <to = 1> (size)  end = Mul (f, ratio)
      steps = Range (zero, end, one) }"""
    feeds = {"x": normal(1, 1, 4099), "scales": np.float32([1, 1, 1.3337]), "ratio": np.array(0.7777, np.float32)}
    result = halved(model_of(text), feeds, measure_ranges=measures)
    assert [type_of(result, name) for name in ("x", "y", "scales", "ratio", "steps")] == [HALF] * 2 + [FLOAT] * 3


def test_non_max_suppression():
    text = """g (float[1, 4, 8] x, float[1, 4, 4] boxes) => (int64[K, 3] y)
      <int64[1] most = {3}, float[1] iou = {0.5}> {
      h = MatMul (x, w)  scores = Transpose <perm = [0, 2, 1]> (h)
      y = NonMaxSuppression (boxes, scores, most, iou) }"""
    result = halved(model_of(text), {"x": X["x"][None], "boxes": np.abs(normal(1, 4, 4))})
    assert [type_of(result, name) for name in ("w", "iou")] == [HALF, FLOAT]


def test_quantized_layers_stay_whole():
    text = """g (float[N, 8] x) => (float[N, 8] y) <float scale = {0.02}, int8 zero = {0}> {
      q = QuantizeLinear (x, scale, zero)  d = DequantizeLinear (q, scale, zero)
      v = DequantizeLinear (ints, scale, zero)
      h = MatMul (d, v)  r = QuantizeLinear (h, scale, zero)  e = DequantizeLinear (r, scale, zero)
      t = Tanh (e)  y = MatMul (t, w) }"""
    result = halved(model_of(text, '"" : 21', ints=np.eye(8, dtype=np.int8)), X, keep_io_types=True)
    assert [type_of(result, name) for name in ("scale", "h", "w")] == [FLOAT, FLOAT, HALF]


@pytest.mark.parametrize("takes_then", [True, False])
def test_both_branches_are_measured(takes_then):
    text = """g (float[N, 8] x, bool c) => (float[N, 8] y) {
      b = If (c) <then_branch = t () => (float[N, 8] o) {
                    a = MatMul (x, up)  r = Relu (a)  big = MatMul (r, up)  o = Softsign (big) },
                  else_branch = e () => (float[N, 8] p) { p = MatMul (x, w) }>
      y = MatMul (b, w) }"""
    result = halved(model_of(text, up=normal(8, 8, scale=300)), X | {"c": np.array(takes_then)})
    assert [type_of(result, name) for name in ("big", "p", "b")] == [FLOAT, HALF, HALF]


@pytest.mark.parametrize("kept", [[], ["Tanh"], ["ConcatFromSequence"], ["Loop"]])
def test_a_loop_with_a_sequence(kept):
    text = """g (float[4, 8] x, int64 n) => (float[4, 8] y, float[K, 8] all, float[K, 4, 8] stacked) {
      empty = SequenceEmpty ()  first = SequenceInsert (empty, x)
      y, list, stacked = Loop (n, , x, first) <body = b (int64 i, bool c, float[4, 8] s, seq(float[4, 8]) l)
          => (bool go, float[4, 8] t, seq(float[4, 8]) m, float[4, 8] h) {
        go = Identity (c)  h = MatMul (s, w)  t = Tanh (h)  m = SequenceInsert (l, t) }>
      all = ConcatFromSequence <axis = 0> (list) }"""
    result = halved(model_of(text), X | {"n": np.array(3)}, keep_float32=kept, measure_ranges=False)
    assert type_of(result, "w") == (FLOAT if kept == ["Loop"] else HALF)
    assert kept or casts(result) == 0


def test_a_scan(folder):
    text = """g (float[4, 8] x, float[8] start) => (float[8] y, float[4, 8] z) {
      y, z = Scan (start, x) <num_scan_inputs = 1, body = b (float[8] s, float[8] row) => (float[8] t, float[8] h) {
        h = MatMul (s, w)  t = Add (h, row) }> }"""
    assert casts(halved(model_of(text), X | {"start": normal(8)}, measure_ranges=False)) == 0
    assert type_of(halved(model_of(text), X | {"start": normal(8)}), "w") == FLOAT
    assert "in bodies that could not be measured" in command(model_of(text), "--dtype", "float16")[1]


def test_a_branch_that_the_users_data_does_not_reach_stays():
    text = """g (float[N, 8] x, bool c) => (float[N, 8] y) {
      y = If (c) <then_branch = t () => (float[N, 8] o) {
                    a = MatMul (x, up)  r = Relu (a)  big = MatMul (r, up)  o = Softsign (big) },
                  else_branch = e () => (float[N, 8] p) { p = MatMul (x, w) }> }"""
    model = model_of(text, up=normal(8, 8, scale=300))
    result = halved(model, X | {"c": np.array(True)}, input_data=X | {"c": np.array(False)})
    assert [type_of(result, name) for name in ("big", "p")] == [FLOAT, HALF]


@MEASURED_OR_NOT
def test_a_sum_over_the_turns_of_a_loop(measures):
    text = """g (float[4, 8] x, int64 n) => (float[4, 8] y) { h = MatMul (x, w)
      y = Loop (n, , h) <body = b (int64 i, bool c, float[4, 8] s) => (bool go, float[4, 8] t) {
        go = Identity (c)  t = Add (s, h) }> }"""
    assert type_of(halved(model_of(text), X | {"n": np.array(5000)}, measure_ranges=measures), "h") == HALF


@MEASURED_OR_NOT
@pytest.mark.parametrize(
    ("nodes", "scale"),
    [
        ("p = Softplus (h)  y = Log (p)", 15),
        ("p = Softmax (h)  q = Transpose (p)  y = Log (q)", 8),
        ("p = Mul (h, h)  y = Log (p)", 1e-4),
        ("p = Sigmoid (h)  c = Clip (p, low, high)  rest = Sub (one, c)  odds = Div (c, rest)  y = Log (odds)", 8),
        ("p = Sigmoid (h)  q = Softplus (h)  y = Div (p, q)", 15),
        ("e = Exp (h)  total = Add (e, high)  y = Log (total)", 8),
    ],
)
def test_logarithms_and_quotients_of_numbers_that_round_to_nothing(measures, nodes, scale):
    text = f"""g (float[N, 8] x) => (float[A, B] y)
      <float one = {{1}}, float low = {{1e-4}}, float high = {{0.9999}}> {{ h = MatMul (x, w)  {nodes} }}"""
    result = halved(model_of(text), {"x": normal(4, 8, scale=scale)}, measure_ranges=measures)
    assert type_of(result, "w") == HALF


def test_products_that_are_summed_over_a_dynamic_size():
    text = """g (float[N, 8] x) => (float[8, 8] y) { h = MatMul (x, w)  t = Transpose (h)  gram = MatMul (t, h)
      rows = Shape <end = 1> (x)  count = Cast <to = 1> (rows)  y = Div (gram, count) }"""
    halved(model_of(text), {"x": normal(20000, 8, scale=3)})


def test_attention_over_a_dynamic_length_needs_no_cast():
    text = """g (float[N, 8] x) => (float[N, 8] y) {
      q = MatMul (x, w)  k = Transpose (x)  scores = MatMul (q, k)  p = Softmax (scores)  y = MatMul (p, x) }"""
    assert casts(halved(model_of(text), X)) == 0


def test_functions():
    text = """g (float[N, 8] x) => (float[N, 8] y) { h = local.Layer (x, w)  y = local.Layer (h, w) }
      <domain: "local", opset_import: ["" : 18]>
      Layer (a, b) => (c) { k = Constant <value_float = 0.7> ()  p = MatMul (a, b)  c = Max (p, k) }"""
    result = halved(model_of(text, '"" : 18, "local" : 1'), X)
    assert casts(result) == 0
    assert {tensor.data_type for tensor in result.graph.initializer} == {HALF}


def test_the_runtimes_own_operators():
    text = "g (float[N, 8] x) => (float[N, 8] y) { h = MatMul (x, w)  y = com.microsoft.FastGelu (h) }"
    assert casts(halved(model_of(text, '"" : 18, "com.microsoft" : 1'), X)) == 0


def test_an_unknown_operator_keeps_its_types(folder):
    text = """g (float[N, 8] x) => (float[N, 8] y) <float[N, 8] p> {
      h = MatMul (x, w)  p = my.Op (h)  y = MatMul (p, w) }"""
    status, said = command(model_of(text, '"" : 18, "my" : 1'), "--dtype", "float16")
    assert status == 0
    assert "No ranges were measured" in said
    assert operators(onnx.load("out.onnx").graph) == ["MatMul", "Cast", "Op", "Cast", "MatMul"]


@MEASURED_OR_NOT
def test_a_model_that_is_partly_float16(measures):
    text = """g (float16[N, 8] x) => (float16[N, 256] y) {
      t = Tanh (x)  f = Cast <to = 1> (t)  h = MatMul (f, w)  y = Cast <to = 10> (h) }"""
    result = halved(model_of(text, w=normal(8, 256)), X, measure_ranges=measures)
    assert operators(result.graph) == ["Tanh", "MatMul"]


@pytest.mark.parametrize("options", [{"perform_optimization": False}, {"initializers_as_constants": False}])
def test_with_other_options(options):
    text = """g (float[N, 8] x) => (float[N, 8] y, float[N, 8] again, float[N, 8] same) {
      k = Constant <value_float = 0.5> ()  h = MatMul (x, w)  y = Add (h, k)
      again = Identity (y)  same = Identity (x) }"""
    assert type_of(halved(model_of(text), X, **options), "again") == HALF


def test_the_run_says_what_stayed_and_how_far_the_outputs_moved(folder):
    status, said = command(growing(300), "--dtype", "float16")
    assert status == 0
    assert "in float32 for numbers near or above float16's limit" in said
    assert "output 'y' moved the most, by 0." in said


def test_the_check_allows_for_float16(folder):
    assert command(growing(300), "--dtype", "float16", "--check-n", "2")[0] == 0
    assert run("check", "in.onnx", "out.onnx").returncode == 0
    assert command(growing(300), "--dtype", "float16", "--check-n", "2", "--check-rtol", "1e-6")[0] != 0


def test_the_check_sees_overflow_that_the_runtime_hides(folder):
    status, said = command(growing(300), "--dtype", "float16", "--no-measure-ranges", "--check-n", "1")
    assert status != 0
    assert "output 'y' overflowed" in said


def test_a_stretch_whose_rounding_moves_the_outputs_stays():
    text = """g (float[N, 8] x) => (float[N, 8] y) <float offset = {2000}> {
      a = Tanh (x)  b = Add (a, offset)  c = Max (b, x)  d = Sub (c, offset)
      e = MatMul (d, w)  f = Tanh (e)  g = MatMul (f, w)  h = Tanh (g)  y = MatMul (h, w) }"""
    result = halved(model_of(text), X)
    assert [type_of(result, name) for name in "cg"] == [FLOAT, HALF]
