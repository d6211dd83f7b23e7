"""What users see of symbolic shapes: annotations, pinned sizes, and arithmetic that does not grow with depth."""

import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnx
import pytest

import onnxtrim
from tests.files.command import refuse
from tests.harness.inference import check_inferred_shapes

HEADER = '<ir_version: 10, opset_import: ["" : 17, "com.microsoft" : 1, "my" : 1]>\n'
CACHE = """g (float[batch, past, 4] cache, float[batch, seq, 4] x) => (float[batch, total, 4] y) {
  both = Concat <axis = 1> (cache, x)
  y = Tanh (both)
}"""


def parse(text):
    return onnx.parser.parse_model(HEADER + text)


def simplified(text, **options):
    return onnxtrim.simplify(parse(text), **options)[0]


def dims(value):
    return [d.dim_value if d.HasField("dim_value") else d.dim_param or None for d in value.type.tensor_type.shape.dim]


def inner_dims(model):
    return {value.name: dims(value) for value in model.graph.value_info}


def operators(model):
    return Counter(node.op_type for node in model.graph.node)


@pytest.mark.parametrize(
    ("style", "expected"),
    [("numeric", {"both": [None, None, 4]}), ("symbolic", {"both": ["batch", "past + seq", 4]}), ("none", {})],
)
def test_value_info_styles(style, expected):
    model = simplified(CACHE, value_info=style)
    assert inner_dims(model) == expected
    assert dims(model.graph.output[0]) == ["batch", "total", 4]


def test_one_name_on_two_inputs_is_not_written_as_an_equality():
    text = "g (float[n] a, float[n] b) => (float[?] y) { p = Sin (a)  q = Cos (b)  y = Concat <axis = 0> (p, q) }"
    assert inner_dims(simplified(text, value_info="symbolic")) == {"p": ["n"], "q": ["n_2"]}
    assert inner_dims(simplified(text, value_info="symbolic", trust_dim_names=True)) == {"p": ["n"], "q": ["n"]}


def test_a_placeholder_is_never_a_trusted_name():
    text = 'g (float["?"] a, float["?"] b) => (int64[1] y) { p = Shape (a)  q = Shape (b)  y = Sub (p, q) }'
    assert operators(simplified(text, trust_dim_names=True)) == {"Shape": 2, "Sub": 1}


def test_a_stale_output_shape_is_mended():
    model = simplified("g (float[N, 3] x) => (float[1, 7] y) { y = Tanh (x) }")
    assert dims(model.graph.output[0]) == [None, 3]


@pytest.mark.parametrize(("declared", "shape_nodes"), [("float[N, 5]", 0), ("float[1, 5]", 1)])
def test_annotations_count_behind_an_unknown_operator_unless_they_look_stale(declared, shape_nodes):
    model = simplified(
        f"g (float[N, 3] x) => (int64[1] y) <{declared} t> {{ t = my.Op (x)  y = Shape <start = 1> (t) }}"
    )
    assert operators(model)["Shape"] == shape_nodes


@pytest.mark.parametrize(
    ("node", "expected"),
    [
        ("com.microsoft.DynamicQuantizeLSTM (x, q, q)", ["N", 6, "T", "M"]),
        ("com.microsoft.FastGelu (x)", ["N", "T", 8]),
        ("com.microsoft.MatMulNBits <K = 8, N = 6, bits = 4, block_size = 16> (x, q, v)", ["N", "T", 6]),
        ("com.microsoft.FusedMatMul <transB = 1> (x, x)", ["N", "T", "T"]),
        ("com.microsoft.SkipLayerNormalization (x, x, v)", ["N", "T", 8]),
        ("com.microsoft.MultiHeadAttention <num_heads = 2> (x, x, x)", ["N", "T", 8]),
        ("com.microsoft.GroupQueryAttention <num_heads = 2, kv_num_heads = 1> (x)", ["N", "T", 4]),
        ("com.microsoft.QLinearAdd (q, s, z, z, s, z, s, z)", [6, "M", 8]),
        ("com.microsoft.QLinearConcat <axis = 1> (s, z, q, s, z, q, s, z)", [6, "2*M", 8]),
        ("com.microsoft.QLinearGlobalAveragePool (q, s, z, s, z)", [6, "M", 1]),
    ],
)
def test_runtime_operators_are_inferred(node, expected):
    inputs = "float[N, T, 8] x, uint8[6, M, 8] q, float[8] v, float s, uint8 z"
    model = simplified(f"g ({inputs}) => (float[?, ?, ?] y) {{ t = {node}  y = my.Op (t) }}", value_info="symbolic")
    assert inner_dims(model)["t"] == expected


def layered(count):
    """Attention-like layers, each with its own cache and the exporter's arithmetic for a Reshape that needs it."""
    layers = "".join(
        f"""
        both{i} = Concat <axis = 1> (cache{i}, h{i})
        mean{i} = ReduceMean <axes = [1]> (both{i})
        mixed{i} = Add (h{i}, mean{i})
        s{i} = Shape (mixed{i})
        b{i} = Gather (s{i}, first)
        t{i} = Gather (s{i}, second)
        heads{i} = Concat <axis = 0> (b{i}, t{i}, rest, two)
        split{i} = Reshape (mixed{i}, heads{i})
        soft{i} = Softmax (split{i})
        flat{i} = Reshape (soft{i}, rows)
        across{i} = Softmax <axis = 0> (flat{i})
        dense{i} = Gemm (across{i}, w)
        back{i} = Concat <axis = 0> (b{i}, t{i}, four)
        h{i + 1} = Reshape (dense{i}, back{i})"""
        for i in range(count)
    )
    caches = "".join(f", float[batch, past, 4] cache{i}" for i in range(count))
    weights = ", ".join(map(str, np.arange(16) % 5))
    return f"""g (float[batch, seq, 4] h0{caches}) => (float[batch, seq, 4] h{count})
        <int64[1] first = {{0}}, int64[1] second = {{1}}, int64[1] rest = {{-1}}, int64[1] two = {{2}},
         int64[1] four = {{4}}, int64[2] rows = {{-1, 4}}, float[4, 4] w = {{{weights}}}> {{ {layers} }}"""


@pytest.mark.parametrize("count", [1, 30])
def test_shape_arithmetic_does_not_grow_with_depth(count):
    found = operators(simplified(layered(count)))
    assert (found["Shape"], found["Gather"], found["Concat"]) == (1, 0, count)


@pytest.mark.parametrize(
    "options",
    [
        {"set_dims": {"batch": 2, "seq": 3, "past": 0}},
        {"overwrite_input_shapes": {"h0": [2, 3, 4]}},
    ],
)
def test_pinned_sizes_leave_no_arithmetic(options):
    model = simplified(layered(1), **options)
    assert "Shape" not in operators(model)
    assert dims(model.graph.input[0]) == dims(model.graph.output[0]) == [2, 3, 4]


def test_a_dim_is_pinned_by_the_name_that_formulas_give_it():
    text = 'g (float["batch size", ?] x, float["batch size", 1] z) => (float[?, ?] y) { y = Add (x, z) }'
    model = simplified(text, set_dims={"x_dim0": 2, "x_dim1": 3})
    assert [dims(value) for value in model.graph.input] == [[2, 3], [2, 1]]


def test_an_entry_below_one_leaves_that_dim_dynamic():
    model = simplified(CACHE, overwrite_input_shapes={"x": [-1, 5, 0]})
    assert dims(model.graph.input[1]) == ["batch", 5, 4]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--overwrite-input-shape", "x:1,2"], "input 'x' has 3 dims, but the shape given for it has 2"),
        (["--overwrite-input-shape", "z:1,2,4"], "the model has no input 'z'; its inputs are 'cache', 'x'"),
        (["--overwrite-input-shape", "1,2,4"], "a shape needs its input's name"),
        (["--set-dim", "length=1"], "no input has a dim 'length'; the named dims are 'batch', 'past', 'seq'"),
    ],
)
def test_a_wrong_pin_is_refused(tmp_path, monkeypatch, flags, message):
    monkeypatch.chdir(tmp_path)
    onnx.save(parse(CACHE), "in.onnx")
    assert message in refuse("in.onnx", "out.onnx", *flags)


@pytest.mark.parametrize(
    ("attribute", "frame", "bins"), [("", "window", 5), ("", '"", eight', 5), ("<onesided = 0>", "window", 8)]
)
def test_stft_has_a_shape_at_any_length(attribute, frame, bins):
    text = f"""g (float[N, T, 1] x, float[8] window) => (float[?, ?, ?, ?] y)
        <int64 step = {{3}}, int64 eight = {{8}}> {{
      t = STFT {attribute} (x, step, {frame})
      y = Tanh (t)
    }}"""
    assert inner_dims(simplified(text))["t"] == [None, None, bins, 2]
    feeds = [{"x": np.ones((2, n, 1), np.float32), "window": np.ones(8, np.float32)} for n in (8, 10, 11, 20)]
    assert check_inferred_shapes(parse(text), feeds) > 0


@pytest.mark.parametrize(("source", "is_known"), [("x", True), ("other", False)])
def test_a_reshape_entry_of_zero_copies_a_broadcast_of_itself(source, is_known):
    text = f"""g (float[N, 2] x, float[M, 2] z, float[K] other) => (int64[1] y) <int64[2] rest = {{2, 1}}> {{
      sum = Add (x, z)
      n = Shape <end = 1> ({source})
      target = Concat <axis = 0> (n, rest)
      r = Reshape (sum, target)
      rows = Shape <end = 1> (r)
      y = Sub (rows, n)
    }}"""
    assert (operators(simplified(text))["Sub"] == 0) == is_known


@pytest.mark.parametrize(("mode", "resizes"), [("nearest", 0), ("cubic", 1)])
def test_nearest_resize_keeps_a_uniform_tensor_uniform(mode, resizes):
    text = f"""g (float[1, 1, H, W] x) => (float[1, 1, 2, 2] y) <int64[4] sizes = {{1, 1, 2, 2}}> {{
      s = Shape (x)
      ones = ConstantOfShape <value = float[1] {{1}}> (s)
      y = Resize <mode = "{mode}"> (ones, "", "", sizes)
    }}"""
    assert operators(simplified(text))["Resize"] == resizes


@pytest.mark.parametrize(("width", "slices"), [("2", 0), ("W", 1)])
def test_gather_nd_bounds_its_data_unless_it_may_read_nothing(width, slices):
    text = f"""g (float[N, 3, {width}] data, float[T] x) => (float[?, ?] y, float[?, 3, ?] head)
        <int64[1] one = {{1}}, int64[1] zero = {{0}}, int64 start = {{0}}, int64 step = {{1}}> {{
      s = Shape (x)
      count = Add (s, one)
      n = Squeeze (count)
      counted = Range (start, n, step)
      column = Unsqueeze (counted, one)
      zeros = Mul (column, zero)
      indices = Concat <axis = 1> (column, zeros)
      y = GatherND (data, indices)
      taken = Slice (data, zero, count)
      head = Tanh (taken)
    }}"""
    rows = inner_dims(simplified(text, value_info="symbolic"))["taken"][0]
    assert rows.count("min") == slices


def test_a_rebuilt_shape_does_not_split_a_fusion():
    text = """g (float[N, 1, H] x) => (float[N, 1, ?] y, int64[1] size) <float[1, 1, 1] w = {2}, float b = {3}> {
      c = Conv <strides = [2]> (x, w)
      shifted = Add (c, b)
      y = Relu (shifted)
      s = Shape (y)
      last = Constant <value_ints = [2]> ()
      size = Gather (s, last)
    }"""
    assert operators(simplified(text)) == {"Conv": 1, "Relu": 1, "Shape": 1}


@pytest.mark.parametrize(("start", "end"), [(1, 99), (2, 7), (1, -1), (-5, 9)])
def test_planning_a_clamped_length_needs_little_stack(start, end):
    text = f"""g (float[N, 4] x) => (float[?, 4] part, int64 length)
      <int64[1] start = {{{start}}}, int64[1] end = {{{end}}}, int64 zero = {{0}}> {{
      part = Slice (x, start, end)
      sizes = Shape (part)
      length = Gather (sizes, zero)
    }}"""
    simplified(text)  # Imports need more.
    usual = threading.stack_size(128 << 10)
    try:
        with ThreadPoolExecutor() as pool:
            assert operators(pool.submit(simplified, text).result()) == {"Slice": 1, "Shape": 1, "Gather": 1}
    finally:
        threading.stack_size(usual)


@pytest.mark.parametrize(
    ("shape", "scales", "expected"),
    [
        ("N, 2, T", "1, 1, 3", ["N", 2, None]),
        ("N, 2, 1, T", "1, 1, 1, 3", ["N", 2, 1, None]),
        ("N, 2, 5, T", "1, 1, 1, 3", ["N", 2, 5, "3*T"]),
    ],
)
def test_a_scaled_dim_is_a_formula_only_for_an_image(shape, scales, expected):
    """ONNX Runtime resizes a signal of 5,592,407 by 3 to 16,777,220."""
    constant = f"float[{len(expected)}] scales = {{{scales}}}"
    text = f'g (float[{shape}] x) => (float[] y) <{constant}> {{ t = Resize (x, "", scales)  y = my.Op (t) }}'
    inferred = inner_dims(simplified(text, value_info="symbolic"))["t"]
    assert inferred[:-1] == expected[:-1]
    assert (inferred[-1] == "3*T") == (expected[-1] is not None)
