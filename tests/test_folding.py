"""The limits of constant folding, and its use of ONNX Runtime."""

import subprocess
import sys

import numpy as np
import onnx
import pytest
from onnx import numpy_helper

import onnxtrim
from tests.harness.runtime import Session

HEADER = '<ir_version: 10, opset_import: ["" : 18, "ai.onnx.ml" : 3]>\n'
RARE = "g () => (float[2] y) <float[2] c = {0, 0}> { y = Hardmax (c) }"


def parse(text, **weights):
    model = onnx.parser.parse_model(HEADER + text)
    model.graph.initializer.extend(numpy_helper.from_array(array, name) for name, array in weights.items())
    return model


def operators(model):
    return [node.op_type for node in model.graph.node]


def constants(model):
    return {tensor.name: numpy_helper.to_array(tensor) for tensor in model.graph.initializer}


def noise(*shape):
    return np.random.default_rng(0).standard_normal(shape, np.float32)


def test_a_large_weight_folds_when_that_frees_as_much():
    w = noise(1500, 1000)
    model, _ = onnxtrim.simplify(parse("g () => (float[1000, 1500] y) { y = Transpose (w) }", w=w))
    np.testing.assert_array_equal(constants(model)["y"], w.T)
    assert operators(model) == []


def test_a_tied_weight_is_not_stored_twice():
    text = "g (int64[N] i) => (float[N, 1000] a, float[1000, 1500] b) { a = Gather (w, i)  b = Transpose (w) }"
    model, _ = onnxtrim.simplify(parse(text, w=noise(1500, 1000)))
    assert operators(model) == ["Gather", "Transpose"]


def test_a_packed_weight_is_cut_into_its_pieces():
    text = """g () => (float[1500, 1000] a, float[1500, 1000] b)
        <int64[1] start = {0}, int64[1] middle = {1500}, int64[1] end = {3000}>
        { a = Slice (w, start, middle)  b = Slice (w, middle, end) }"""
    w = noise(3000, 1000)
    model, _ = onnxtrim.simplify(parse(text, w=w))
    assert operators(model) == []
    np.testing.assert_array_equal(constants(model)["b"], w[1500:])


def many_generators(count):
    outputs = ", ".join(f"float[500, 500] y{i}" for i in range(count))
    nodes = "\n".join(f"y{i} = ConstantOfShape <value = float[1] {{{i}}}> (dims)" for i in range(count))
    return parse(f"g () => ({outputs}) <int64[2] dims = {{500, 500}}> {{ {nodes} }}")


def test_all_folds_together_add_at_most_four_mebibytes_also_on_a_second_run():
    once, _ = onnxtrim.simplify(many_generators(10))
    assert 2 * 2**20 < once.ByteSize() < 4 * 2**20
    assert onnxtrim.simplify(once)[0] == once


@pytest.mark.parametrize(("threshold", "left"), [("1KB", 10), ("10MB", 0)])
def test_the_threshold_moves_the_limits(threshold, left):
    model, _ = onnxtrim.simplify(many_generators(10), tensor_size_threshold=threshold)
    assert len(model.graph.node) == left


@pytest.mark.parametrize(
    "nodes",
    [
        "big = ConstantOfShape <value = float[1] {1}> (huge)  y = ReduceSum <keepdims = 0> (big)",
        "big = Range (zero, far, one)  f = Cast <to = 1> (big)  y = ReduceMax <keepdims = 0> (f)",
        "m = ConstantOfShape <value = float[1] {1}> (square)  p = MatMul (m, m)  y = ReduceSum <keepdims = 0> (p)",
        'm = ConstantOfShape <value = float[1] {1}> (wide)  y = Einsum <equation = "ab,cd,ef->"> (m, m, m)',
    ],
)
def test_a_tiny_file_cannot_ask_for_unbounded_work(nodes):
    text = f"""g () => (float y) <int64[2] huge = {{1000000, 1000000}}, int64[2] square = {{4000, 4000}},
        int64[2] wide = {{300, 300}}, int64 zero = {{0}}, int64 one = {{1}}, int64 far = {{2000000000}}>
        {{ {nodes} }}"""
    model, _ = onnxtrim.simplify(parse(text))
    assert model.graph.node[-1].output == ["y"]
    assert model.ByteSize() < 2**20


def test_a_long_chain_of_doublings_does_not_recompute_its_operands():
    nodes = "\n".join(f"v{i + 1} = Add (v{i}, v{i})" for i in range(100))
    w = noise(2000)
    model, _ = onnxtrim.simplify(parse(f"g () => (float[2000] v100) {{ {nodes} }}", v0=w))
    np.testing.assert_array_equal(constants(model)["v100"], w * np.float32(2.0**100))


def test_rare_operators_fold_through_the_runtime():
    text = """g () => (int64[2] y, int64[1, ?] z) <string[2] words = {"b", "c"}, float[3] sparse = {0, 2, 3}> {
        codes = ai.onnx.ml.LabelEncoder <keys_strings = ["a", "b"], values_int64s = [5, 6], default_int64 = -1> (words)
        y = Neg (codes)
        z = NonZero (sparse)
    }"""
    model, _ = onnxtrim.simplify(parse(text))
    assert {name: array.tolist() for name, array in constants(model).items()} == {"y": [-6, 1], "z": [[1, 2]]}


def test_a_node_that_the_runtime_fails_on_stays_alone():
    text = """g () => (float[2] y, float[2] z) <float[2] c = {0, 0}, int64 axis = {7}>
        { y = Hardmax (c)  z = CumSum (c, axis) }"""
    model, report = onnxtrim.simplify_with_report(parse(text))
    assert operators(model) == ["CumSum"]
    assert report.notes == ["1 node with constant inputs (CumSum) stayed unfolded: ONNX Runtime failed."]


def test_without_the_runtime_the_report_says_what_stayed(tmp_path):
    onnx.save(parse(RARE), tmp_path / "in.onnx")
    program = "import runpy, sys; sys.modules['onnxruntime'] = None; runpy.run_module('onnxtrim', run_name='__main__')"
    done = subprocess.run(
        [sys.executable, "-c", program, "in.onnx", "out.onnx"], cwd=tmp_path, capture_output=True, text=True, check=True
    )
    assert "needs ONNX Runtime" in done.stdout
    assert operators(onnx.load(tmp_path / "out.onnx")) == ["Hardmax"]


def runtime_sessions(model, tmp_path):
    result, _ = onnxtrim.simplify(model, profile=str(tmp_path / "trace.json"))
    return result, (tmp_path / "trace.json").read_text().count('"OrtSession"')


@pytest.mark.parametrize(
    ("kind", "node"),
    [
        ("float[3, 4, 5]", "Sign (f)"),
        ("int64[3, 4, 5]", "Sign (i)"),
        ("int64[3, 4, 5]", "BitwiseNot (i)"),
        ("float[3, 4, 5]", "CumSum (f, one)"),
        ("float[3, 4, 5]", "CumSum <exclusive = 1, reverse = 1> (f, one)"),
        ("int64[3, 4, 5]", "CumSum <reverse = 1> (i, one)"),
        ("int64[3, 1, 5]", "ArgMax <axis = 1> (i)"),
        ("int64[4, 5]", "ArgMax <keepdims = 0, select_last_index = 1> (i)"),
        ("int64[3, 4, 1]", "ArgMin <axis = -1> (f)"),
        ("float[3, 5]", "EyeLike <k = 1, dtype = 1> (matrix)"),
        ("int64[3, 5]", "EyeLike <k = -2> (matrix)"),
        ("float[3, 1, 1]", "ReduceL1 (f, axes)"),
        ("float[3, 1, 1]", "ReduceL2 (f, axes)"),
        ("float[3]", "ReduceSumSquare <keepdims = 0> (f, axes)"),
    ],
)
def test_common_operators_fold_without_the_runtime(kind, node, tmp_path):
    f = noise(3, 4, 5)
    i = f.astype(np.int64)
    model = parse(
        f"g () => ({kind} y) <int64 one = {{1}}, int64[2] axes = {{1, 2}}> {{ y = {node} }}", f=f, i=i, matrix=i[:, 0]
    )
    result, sessions = runtime_sessions(model, tmp_path)
    assert sessions == 0
    (expected,) = Session(model).run({})
    np.testing.assert_allclose(constants(result)["y"], expected, rtol=1e-6 if "Reduce" in node else 0, strict=True)


@pytest.mark.parametrize(
    ("node", "largest", "needs_runtime"),
    [
        ("Softmax (f)", 1, False),
        ("Softmax (f)", 1e6, False),
        ("Softmax (f)", -np.inf, True),
        ("Softmax <axis = 1> (f)", 1, True),
        ("LayerNormalization (f, row)", 1, False),
        ("LayerNormalization <epsilon = 0.5> (f, row, row)", 100, False),
        ("LayerNormalization <axis = 1> (f, plane, plane)", 1, False),
        ("LayerNormalization (f, row)", 1e30, True),
        ("LayerNormalization (f, row)", np.nan, True),
        ("LayerNormalization <epsilon = 0.0> (f, row)", 1, True),
        ("LayerNormalization (f, plane)", 1, True),
    ],
)
def test_moderate_rows_are_normalized_without_the_runtime(node, largest, needs_runtime, tmp_path):
    f = noise(3, 4, 5)
    f[0, 0, 0] = largest
    model = parse(f"g () => (float[3, 4, 5] y) {{ y = {node} }}", f=f, row=noise(5), plane=noise(4, 5))
    result, sessions = runtime_sessions(model, tmp_path)
    assert (sessions > 0) == needs_runtime
    np.testing.assert_allclose(constants(result)["y"], Session(model).run({})[0], rtol=1e-5, atol=1e-6, strict=True)


@pytest.mark.parametrize("mode", ["linear", "cubic"])
@pytest.mark.parametrize("mapping", ["half_pixel", "pytorch_half_pixel", "align_corners", "asymmetric"])
@pytest.mark.parametrize("target", ["scales", "sizes"])
def test_a_table_of_positions_is_resized_without_the_runtime(mode, mapping, target, tmp_path):
    node = f'Resize <mode = "{mode}", coordinate_transformation_mode = "{mapping}">'
    operand = {"scales": np.array([1, 1, 1.75, 0.5], np.float32), "sizes": np.array([1, 3, 16, 3])}[target]
    inputs = 'f, "", t' if target == "scales" else 'f, "", "", t'
    model = parse(f"g () => (float[1, 3, ?, ?] y) {{ y = {node} ({inputs}) }}", f=noise(1, 3, 7, 9), t=operand)
    result, sessions = runtime_sessions(model, tmp_path)
    assert sessions == 0
    np.testing.assert_allclose(constants(result)["y"], Session(model).run({})[0], atol=1e-5, strict=True)


@pytest.mark.parametrize(
    ("attributes", "first"),
    [
        ('mode = "nearest"', 1),
        ('mode = "linear"', np.inf),
        ('mode = "linear", antialias = 1', 1),
        ('mode = "cubic", exclude_outside = 1', 1),
    ],
)
def test_other_resizes_are_left_to_the_runtime(attributes, first):
    f = noise(1, 3, 7, 9)
    f.flat[0] = first
    text = f'g () => (float[1, 3, 16, 3] y) {{ y = Resize <{attributes}> (f, "", "", t) }}'
    model = parse(text, f=f, t=np.array([1, 3, 16, 3]))
    result, _ = onnxtrim.simplify(model)
    np.testing.assert_array_equal(constants(result)["y"], Session(model).run({})[0], strict=True)


@pytest.mark.parametrize(("kind", "dtype"), [("float", np.float32), ("float16", np.float16)])
def test_the_sign_of_a_nan_is_the_runtimes(kind, dtype):
    model = parse(f"g () => ({kind}[3] y) {{ y = Sign (f) }}", f=np.array([np.nan, -2, 0], dtype))
    result, _ = onnxtrim.simplify(model)
    np.testing.assert_array_equal(constants(result)["y"], Session(model).run({})[0], strict=True)


def test_exp_before_a_jump_is_left_to_the_runtime_unless_all_round_it_alike(tmp_path):
    logs = np.linspace(-0.2, 0.2, 41, dtype=np.float32) ** 3 * 25
    sessions = 0
    for log in logs:
        model = parse("g (float x) => (float y) { e = Exp (log)  m = Mul (x, e)  y = Ceil (m) }", log=np.array(log))
        result, count = runtime_sessions(model, tmp_path)
        sessions += count
        (expected,) = Session(parse("g () => (float e) { e = Exp (log) }", log=np.array(log))).run({})
        assert list(constants(result).values()) == ([expected] if log != 0 else [])
    assert (abs(logs) >= 0.125).sum() < sessions < len(logs) / 2


@pytest.mark.parametrize(
    ("base", "exponent", "needs_runtime"),
    [(1369, 0.5, False), (3, 5, False), (1370, 0.5, True), (16, 0.25, True), (0.5, -2, True), (3, 20, True)],
)
def test_a_power_before_a_jump_is_left_to_the_runtime_unless_it_is_whole(base, exponent, needs_runtime, tmp_path):
    text = "g () => (float y) { p = Pow (base, exponent)  y = Floor (p) }"
    model = parse(text, base=np.array(base, np.float32), exponent=np.array(exponent, np.float32))
    result, sessions = runtime_sessions(model, tmp_path)
    assert (sessions > 0) == needs_runtime
    assert constants(result)["y"] == Session(model).run({})[0]


def test_what_is_over_the_budget_does_not_start_the_runtime(tmp_path):
    nodes = " ".join(f"y{i} = ConstantOfShape <value = float[1] {{{i}}}> (s)" for i in range(8))
    outputs = ", ".join(f"float[500, 500] y{i}" for i in range(8))
    onnx.save(parse(f"g () => ({outputs}) <int64[2] s = {{500, 500}}> {{ {nodes} }}"), tmp_path / "in.onnx")
    program = "import onnxtrim, sys; onnxtrim.main(['in.onnx', 'out.onnx']); sys.exit('onnxruntime' in sys.modules)"
    subprocess.run([sys.executable, "-c", program], cwd=tmp_path, check=True)
    assert "ConstantOfShape" in operators(onnx.load(tmp_path / "out.onnx"))


def test_skipping_folding_keeps_the_nodes():
    model, _ = onnxtrim.simplify(parse(RARE), skip_constant_folding=True)
    assert operators(model) == ["Hardmax"]


def test_a_plugin_in_the_default_domain_passes_through_and_gets_a_name():
    text = """g (float[2] x) => (float[2] y) <float[2] c = {1, 2}>
        { p = Plugin_TRT <k = 1> (c)  q = Plugin_TRT <k = 1> (c)  t = Identity (p)  y = Plugin_TRT (x, t, q) }"""
    model, _ = onnxtrim.simplify(parse(text))
    assert [node.name for node in model.graph.node] == ["Plugin_TRT_0", "Plugin_TRT_1", "Plugin_TRT_2"]
