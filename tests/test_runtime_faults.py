"""No rewrite brings about a form that ONNX Runtime's optimiser gets wrong."""

import subprocess
import sys

import numpy as np
import pytest
from onnx import numpy_helper

import onnxtrim
from tests.harness.outputs import difference
from tests.harness.runtime import Session
from tests.harness.text_models import operators, text_model

# Each is right when optimised as it stands. The lists are the shapes of the inputs.
GRAPHS = {
    "views before a product with a vector": (
        """g (float[3, 2, 2] x, float[3] v) => (float[4] y) <int64[2] rows = {4, 3}> {
            t = Transpose <perm = [1, 2, 0]> (x)  r = Reshape (t, rows)  y = MatMul (r, v) }""",
        {"x": [3, 2, 2], "v": [3]},
    ),
    "idle views before a product with a vector": (
        """g (float[N, 3, 4] x, float[3] v) => (float[N, 4] y) <int64[1] a = {1}> {
            t = Transpose <perm = [0, 2, 1]> (x)  u = Unsqueeze (t, a)  s = Squeeze (u, a)  y = MatMul (s, v) }""",
        {"x": [2, 3, 4], "v": [3]},
    ),
    "views whose sizes only inference knows": (
        """g (float[A, B] x, float[3] v) => (float[4] y)
            <int64[2] rows = {3, -1}, int64[3] dims = {4, 1, 3}, int64[1] a = {1}> {
            m = Reshape (x, rows)  t = Transpose <perm = [1, 0]> (m)  r = Reshape (t, dims)  s = Squeeze (r, a)
            y = MatMul (s, v) }""",
        {"x": [2, 6], "v": [3]},
    ),
    "a Reshape between a Pad and the Conv whose weights it gives": (
        """g (float[1, 1, 8] x, float[1, 1, 2] w) => (float[1, 1, 6] y)
            <int64[6] pads = {0, 0, 1, 0, 0, 0}, int64[3] dims = {1, 1, 3}> {
            p = Pad (w, pads)  r = Reshape (p, dims)  y = Conv (x, r) }""",
        {"x": [1, 1, 8], "w": [1, 1, 2]},
    ),
    "a Reshape of zero detections": (
        """g (float[N, H, W] x) => (float[N, ?, 1] y) <int64[1] a = {0}, int64[1] b = {1}, int64[1] c = {2}> {
            s = Shape (x)  n = Gather (s, a)  h = Gather (s, b)  w = Gather (s, c)  area = Mul (h, w)
            dims = Concat <axis = 0> (n, area, b)  y = Reshape (x, dims) }""",
        {"x": [0, 2, 3]},
    ),
    "a fourth power where a LayerNormalization has a square": (
        """g (float[2, 3] x) => (float[2, 3] y)
            <float four = {4}, float e = {0.5}, float[3] w = {1, 2, 3}, float[3] b = {3, 1, 2}, int64[1] last = {-1}> {
            m = ReduceMean (x, last)  d = Sub (x, m)  p = Pow (d, four)  v = ReduceMean (p, last)
            a = Add (e, v)  s = Sqrt (a)  r = Reciprocal (s)  n = Mul (d, r)  k = Mul (n, w)  y = Add (k, b) }""",
        {"x": [2, 3]},
    ),
}


@pytest.mark.parametrize("aggressive", [False, True])
@pytest.mark.parametrize("name", GRAPHS)
def test_the_optimised_result_is_right(name, aggressive):
    text, shapes = GRAPHS[name]
    model, rng = text_model(text), np.random.default_rng(0)
    feeds = {input_name: rng.standard_normal(shape, np.float32) for input_name, shape in shapes.items()}
    expected = Session(model).run(feeds)
    assert not difference(expected, Session(model, optimised=True).run(feeds))
    result, _ = onnxtrim.simplify(model, aggressive=aggressive)
    assert not difference(expected, Session(result, optimised=True).run(feeds))


@pytest.mark.parametrize(
    "entries", ["zero, n, width", "zero, n, width, one", "zero, n, height, width", "zero, n, last"]
)
def test_a_target_whose_entries_fold_still_reshapes_an_empty_tensor(entries):
    model = text_model(f"""g (float[N, M, 1, 3] x, int64[1] n) => (y)
        <int64[1] zero = {{0}}, int64[1] one = {{1}}, int64[1] two = {{2}}, int64[1] three = {{3}}, int64 i = {{3}}> {{
        s = Shape (x)  height = Gather (s, two)  width = Gather (s, three)  d = Gather (s, i)
        last = Unsqueeze (d, zero)  dims = Concat <axis = 0> ({entries})  y = Reshape (x, dims) }}""")
    feeds = {"x": np.zeros((0, 2, 1, 3), np.float32), "n": np.array([2])}
    result, _ = onnxtrim.simplify(model)
    assert not difference(*(Session(version, optimised=True).run(feeds) for version in (model, result)))


def test_a_faulty_form_that_was_there_does_not_stop_other_rewrites():
    model = text_model("""g (float[3, 4] x, float[3] v) => (float[4] y) {
        t = Transpose (x)  i = Identity (v)  y = MatMul (t, i) }""")
    assert operators(onnxtrim.simplify(model, exact=True)[0].graph) == ["Transpose", "MatMul"]


@pytest.mark.parametrize(
    "operands",
    [
        "a = ReduceMax (x)  b = ReduceSum (x)",
        "a = Shape <end = 1> (x)  b = Shape <start = 1> (x)",
    ],
)
def test_an_integer_reciprocal_that_loses_its_other_reader_is_still_rounded(operands):
    model = text_model(f"""g (int64[N, M] x) => (y, s) <int64 one = {{1}}> {{
        {operands}  q = Div (one, a)  y = Mul (b, q)  s = Size (q) }}""")
    result, _ = onnxtrim.simplify(model)
    assert Session(result, optimised=True).run({"x": np.full((2, 6), 3, np.int64)})[0].item() == 0


@pytest.mark.parametrize("perm", [[1, 0, 2], [1, 2, 0]])
@pytest.mark.parametrize("element", ["float", "float16"])
def test_no_float16_product_reads_a_moved_batch(perm, element):
    model = text_model(f"""g ({element}[4, 4, 4] x) => ({element}[4, 4, 4] y) <int64[3] dims = {{4, 4, 4}}> {{
        r = Relu (x)  t = Transpose <perm = {perm}> (r)  f = Flatten (t)  u = Reshape (f, dims)
        y = MatMul (u, w) }}""")
    weight = np.arange(16).reshape(4, 4).astype(np.float32 if element == "float" else np.float16)
    model.graph.initializer.append(numpy_helper.from_array(weight, "w"))
    result, _ = onnxtrim.simplify(model, dtype="float16" if element == "float" else None)
    # In a process of its own, since the fault is a crash.
    load = "import sys, onnxruntime; onnxruntime.InferenceSession(sys.stdin.buffer.read())"
    for version in (model, result):
        subprocess.run([sys.executable, "-c", load], input=version.SerializeToString(), check=True)
