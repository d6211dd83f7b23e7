"""Changing a fixed batch gives each sample the outputs that it gets alone, or is refused."""

import numpy as np
import pytest

import onnxtrim
from tests.edit.models import interface, model_of
from tests.harness.feeds import make_feeds
from tests.harness.runtime import Session
from tests.harness.text_models import operators, text_model

ROWS = "float[1, 4, 6] x"
PAIRS = "float[2, 4, 6] x"
IMAGE = "float[1, 2, 4, 4] x"

FOLLOWED = {
    "a 1 beside the rest": model_of(IMAGE, "r = Reshape (x, {1, 2, -1})  y = Transpose <perm = [0, 2, 1]> (r)"),
    "an old batch of 2": model_of(
        PAIRS, "r = Reshape (x, {8, 6})  m = MatMul (r, w)  y = Reshape (m, {2, 4, 3})", w=(6, 3)
    ),
    "heads, with a bias for each": model_of(
        ROWS,
        """a = Reshape (x, {1, 4, 2, 3})  b = Transpose <perm = [0, 2, 1, 3]> (a)  q = Reshape (b, {2, 4, 3})
        k = Transpose <perm = [0, 2, 1]> (q)  s = MatMul (q, k)  t = Add (s, w)  p = Softmax (t)
        y = Reshape (p, {1, 2, 4, 4})""",
        w=(2, 4, 4),
    ),
    "time first, and folded both ways": model_of(
        ROWS,
        """t = Transpose <perm = [1, 0, 2]> (x)  h = Reshape (t, {4, 2, 3})  u = Transpose <perm = [1, 0, 2]> (h)
        p = Softmax <axis = 1> (u)  v = Transpose <perm = [1, 0, 2]> (p)  f = Reshape (v, {4, 6})  g = Gemm (f, w)
        r = Reshape (g, {4, 1, 5})  y = Transpose <perm = [1, 0, 2]> (r)""",
        w=(6, 5),
    ),
    "windows": model_of(
        IMAGE,
        """a = Reshape (x, {1, 2, 2, 2, 2, 2})  b = Transpose <perm = [0, 2, 4, 3, 5, 1]> (a)
        c = Reshape (b, {4, 4, 2})  p = Softmax <axis = 1> (c)  y = Reshape (p, {1, 16, 2})""",
    ),
    "Reshapes that stand for Transposes": model_of(
        ROWS,
        "t = Reshape (x, {4, 1, 6})  o = RNN <hidden_size = 2> (t, w, r)  y = Reshape (o, {1, 4, 2})",
        w=(1, 2, 6),
        r=(1, 2, 2),
    ),
    "two axes of 1": model_of(ROWS, "a = Reshape (x, {1, 1, 24})  b = Gather (a, #0)  y = Softmax (b)"),
    "a class token": model_of(ROWS, "y = Concat <axis = 1> (w, x)", w=(1, 1, 6)),
    "an expanded token": model_of(PAIRS, "e = Expand (w, {2, 1, 6})  y = Concat <axis = 1> (e, x)", w=(1, 1, 6)),
    "a tiled bias": model_of(PAIRS, "e = Tile (w, {2, 1, 1})  y = Add (e, x)", w=(1, 4, 6)),
    "zeros": model_of(PAIRS, "z = ConstantOfShape ({2, 1, 6})  y = Concat <axis = 1> (x, z)"),
    "Expand": model_of("float[2, 1, 6] x", "y = Expand (x, {2, 3, 6})"),
    "Resize": model_of(IMAGE, "y = Resize (x, , , {1, 2, 8, 8})"),
    "Slice": model_of(PAIRS, "y = Slice (x, {0, 1}, {2, 3})"),
    "Slice with attributes": model_of(ROWS, "y = Slice <starts = [0, 1], ends = [1, 3]> (x)", opset=9),
    "a stack of two views": model_of(
        ROWS, "n = Neg (x)  c = Concat <axis = 0> (x, n)  e = Exp (c)  a, b = Split (e, {1, 1})  y = Sub (a, b)"
    ),
    "half a stack": model_of(PAIRS, "n = Exp (x)  c = Concat <axis = 0> (x, n)  y = Slice (c, {2}, {4})"),
    "a squeezed batch": model_of(ROWS, "s = Squeeze (x, {0})  m = MatMul (s, w)  y = Unsqueeze (m, {0})", w=(6, 2)),
    "a flattened batch": model_of(ROWS, "f = Flatten <axis = 0> (x)  y = Softmax (f)"),
    "the batch as a number": model_of(ROWS, "s = Size (x)  f = Cast <to = 1> (s)  y = Div (x, f)"),
    "a computed target": model_of(
        "float[1, T, 6] x",
        """s = Shape <start = 1, end = 2> (x)  t = Concat <axis = 0> ({1}, s, {2, 3})  r = Reshape (x, t)
        f = Reshape (r, {-1, 3})  p = Softmax (f)  all = Shape (x)  y = Reshape (p, all)""",
    ),
    "a recurrent state": model_of(
        ROWS,
        """t = Transpose <perm = [1, 0, 2]> (x)  o = GRU <hidden_size = 2> (t, w, r, , , h)  s = Squeeze (o, {1})
        y = Transpose <perm = [1, 0, 2]> (s)""",
        w=(1, 6, 6),
        r=(1, 6, 2),
        h=(1, 1, 2),
    ),
    "branches": model_of(
        f"{ROWS}, bool c",
        """y = If (c) <then_branch = a () => (float[1, 24] p) { p = Reshape (x, {1, 24}) },
                       else_branch = b () => (float[1, 24] q) { q = Neg (w) }>""",
        w=(1, 24),
    ),
    "a branch that the old batch decides": model_of(
        ROWS,
        """s = Shape <end = 1> (x)  c = Equal (s, {1})
        y = If (c) <then_branch = a () => (float[1, 24] p) { p = Reshape (x, {1, 24}) },
                    else_branch = b () => (float[] q) { q = Squeeze (x, {0}) }>""",
    ),
    "two inputs": model_of(f"{ROWS}, int64[1, 3] i", "g = Gather (w, i)  y = Concat <axis = 1> (x, g)", w=(2, 6)),
    "a function": text_model(
        """g (float[1, 4] x) => (float[1, 2, 2] y) { y = local.f (x) }
        <domain: "local", opset_import: ["" : 18]> f (a) => (b) {
        s = Constant <value_ints = [1, 2, -1]> ()  b = Reshape (a, s) }""",
        '"" : 18, "local" : 1',
    ),
}


def assert_samples_stay_apart(model, result, batch):
    session = Session(model)
    old = interface(model.graph.input)["x"][0]
    parts = [make_feeds(model, {}, 2 * index) for index in range(batch // old)]
    feeds = {name: np.concatenate([p[name] for p in parts]) if a.ndim else a for name, a in parts[0].items()}
    expected = np.concatenate([session.run(part)[0] for part in parts])
    found = Session(result).run(feeds)[0]
    assert found.shape == expected.shape
    np.testing.assert_allclose(found, expected, rtol=1e-4, atol=1e-5)


def with_batch(model, batch):
    return {name: [batch] + [0] * (len(dims) - 1) for name, dims in interface(model.graph.input).items() if dims}


@pytest.mark.parametrize("model", FOLLOWED.values(), ids=FOLLOWED)
def test_each_sample_gets_what_it_gets_alone(model):
    fixed, _ = onnxtrim.simplify(model, overwrite_input_shapes=with_batch(model, 4))
    assert_samples_stay_apart(model, fixed, 4)
    dynamic, ok = onnxtrim.simplify(model, 3, dynamic_batch=True)
    assert ok
    assert interface(dynamic.graph.input)["x"][0] == interface(dynamic.graph.output)["y"][0] == "batch"
    for batch in (2, 6):
        assert_samples_stay_apart(model, dynamic, batch)


REFUSED = {
    "Softmax node 'n' would mix": model_of(ROWS, "[n] y = Softmax <axis = 0> (x)"),
    "ReduceMean node 'n' would mix": model_of(ROWS, "[n] m = ReduceMean (x)  y = Sub (x, m)"),
    "Gather node 'n' would mix": model_of(ROWS, "[n] y = Gather (x, #0)"),
    "Gemm node 'n' would mix": model_of("float[1, 4] x", "[n] y = Gemm <transA = 1> (x, x)"),
    "MatMul node 'n' would mix": model_of("float[1, 4] x", "t = Transpose (x)  [n] y = MatMul (x, t)"),
    "Add node 'n' would mix": model_of(ROWS, "[n] y = Add (x, w)", w=(3, 4, 6)),
    "Expand node 'n' would mix": model_of(ROWS, "[n] y = Expand (x, {3, 4, 6})"),
    "Slice node 'n' would mix": model_of(PAIRS, "[n] y = Slice (x, {0}, {1})"),
    "Pad node 'n' would mix": model_of(ROWS, "[n] y = Pad (x, {1, 0, 0, 0, 0, 0})"),
    "MaxPool node 'n' would mix": model_of(
        IMAGE, "[n] p, i = MaxPool <kernel_shape = [2, 2]> (x)  y = Cast <to = 1> (i)"
    ),
    "DynamicQuantizeLinear node 'n' would mix": model_of(
        ROWS, "[n] q, s, z = DynamicQuantizeLinear (x)  y = DequantizeLinear (q, s, z)"
    ),
    "Mul node 'n' reads 'w', which may differ": model_of(PAIRS, "[n] y = Mul (x, w)", w=(2, 4, 6)),
    "Reshape node 'n' leaves no axis": model_of("float[4, 6] x", "[n] y = Reshape (x, {2, 2, 6})"),
    "Squeeze node 'n' drops the batch only": model_of(ROWS, "[n] y = Squeeze (x)"),
    "Plugin node 'n' is not known": model_of(ROWS, "[n] y = custom.Plugin (x)"),
    "RandomNormal node 'n' would draw": model_of(ROWS, "[n] r = RandomNormal <shape = [1, 4, 6]> ()  y = Add (x, r)"),
    "If node 'n' would take one branch": model_of(
        "float[1, 1] x",
        """c = IsNaN (x)  [n] y = If (c) <then_branch = a () => (float[] p) { p = Neg (x) },
                                          else_branch = b () => (float[] q) { q = Abs (x) }>""",
    ),
    "Reshape node 'n', would interleave": model_of(
        ROWS, "t = Transpose <perm = [1, 0, 2]> (x)  [n] y = Reshape (t, {24})"
    ),
    "node 'n', depends on the size of the batch": model_of(ROWS, "s = Shape (x)  [n] y = ConstantOfShape (s)"),
}


@pytest.mark.parametrize(("complaint", "model"), REFUSED.items(), ids=REFUSED)
def test_what_cannot_be_proved_is_refused(complaint, model):
    for options in ({"dynamic_batch": True}, {"overwrite_input_shapes": with_batch(model, 8)}):
        with pytest.raises(onnxtrim.InvalidOptionError, match=f"dim 0 of input 'x' cannot .*{complaint}"):
            onnxtrim.simplify(model, **options)


def test_a_dynamic_batch_needs_no_shape_arithmetic():
    result, _ = onnxtrim.simplify(FOLLOWED["a 1 beside the rest"], dynamic_batch=True)
    assert operators(result.graph) == ["Reshape", "Transpose"]
    assert interface(result.graph.output) == {"y": ["batch", 16, 2]}


def test_a_batch_may_shrink():
    model = FOLLOWED["an expanded token"]
    result, ok = onnxtrim.simplify(model, 1, overwrite_input_shapes={"x": [1, 4, 6]})
    assert ok
    assert interface(result.graph.output) == {"y": [1, 5, 6]}


def test_a_length_of_one_grows_only_if_its_steps_are_independent():
    attention = model_of("float[2, 1, 4] x", "t = Transpose <perm = [0, 2, 1]> (x)  [n] y = MatMul (x, t)")
    with pytest.raises(onnxtrim.InvalidOptionError, match=r"dim 1 .* from 1 to 3: MatMul node 'n'"):
        onnxtrim.simplify(attention, overwrite_input_shapes={"x": [2, 3, 4]})


def test_a_state_may_have_the_batch_on_another_axis():
    model = model_of("float[1, 3] x, float[2, 1, 3] h", "s = Add (x, h)  y = Reshape (s, {2, 1, 1, 3})")
    result, ok = onnxtrim.simplify(model, 1, overwrite_input_shapes={"x": [4, 3], "h": [2, 4, 3]})
    assert ok
    assert interface(result.graph.output) == {"y": [2, 4, 1, 3]}
    _, report = onnxtrim.simplify_with_report(model, dynamic_batch=True)
    assert report.notes == ["Input 'h' does not start with a dim of 1, so all samples share it."]


def test_an_output_without_an_axis_for_the_batch_is_noted():
    result, report = onnxtrim.simplify_with_report(model_of(ROWS, "y = Reshape (x, {4, 6})"), 2, dynamic_batch=True)
    assert report.check
    assert interface(result.graph.output) == {"y": ["?", 6]}
    assert report.notes == ["Output 'y' has no axis for the batch; the samples share its axis 0."]


def test_an_output_may_follow_from_the_other_dims():
    model = model_of(ROWS, "s = Shape (x)  n = Gather (s, {1})  y = ConstantOfShape (n)")
    assert interface(onnxtrim.simplify(model, dynamic_batch=True)[0].graph.output) == {"y": [4]}


def test_the_declaration_alone_may_be_changed():
    model = REFUSED["Softmax node 'n' would mix"]
    result, _ = onnxtrim.simplify(model, dynamic_batch=True, skipped_optimizers=["rederive_sizes"])
    assert (operators(result.graph), interface(result.graph.input)) == (["Softmax"], {"x": ["batch", 4, 6]})


def test_the_check_runs_the_original_on_single_samples():
    def mix(model):
        if operators(model.graph) == ["Neg"]:
            return False
        del model.graph.node[:]
        model.graph.node.add(op_type="Neg", input=["x"], output=["y"])
        return model

    model = model_of(ROWS, "y = Softmax (x)")
    _, report = onnxtrim.simplify_with_report(model, 1, overwrite_input_shapes={"x": [3, 4, 6]})
    assert (report.check.verdict, report.check.runs) == ("passed", ["x[3,4,6]"])
    assert "The original ran in batches of 1." in str(report.check)
    _, report = onnxtrim.simplify_with_report(model, 1, dynamic_batch=True, custom_rewriter=mix)
    assert report.check.verdict == "failed"
