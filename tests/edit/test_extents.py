"""Changing a fixed height or length gives the model that an exporter would have written for the new size."""

import numpy as np
import pytest

import onnxtrim
from tests.edit.models import interface, model_of
from tests.harness.feeds import make_feeds
from tests.harness.runtime import Session

# {h} and the like are filled in, as an exporter does when it traces. [1, 2] is a constant, and $1, 2$ an attribute.
EXPORTS = {
    "tokens and back": """f = Reshape (x, [1, 4, {hw}])  t = Transpose <perm = $0, 2, 1$> (f)
        p = Softmax <axis = 1> (t)  u = Transpose <perm = $0, 2, 1$> (p)  y = Reshape (u, [1, 4, {h}, {w}])""",
    "a rest that hides a wrong width": "f = Flatten <axis = 2> (x)  p = Softmax (f)  y = Reshape (p, [1, 4, -1, {w}])",
    "a channel shuffle": """a = Reshape (x, [1, 2, 2, {h}, {w}])  t = Transpose <perm = $0, 2, 1, 3, 4$> (a)
        y = Reshape (t, [1, -1, {h}, {w}])""",
    "patches": """a = Reshape (x, [1, 4, -1, 2, {w}])  m = ReduceMax <keepdims = 0> (a, [3])
        y = Reshape (m, [1, {hw2}])""",
    "a lateral": """p = MaxPool <kernel_shape = $2, 2$, strides = $2, 2$> (x)  r = Resize (p, , , [1, 4, {h}, {w}])
        y = Add (x, r)""",
    "a global pool": "y = AveragePool <kernel_shape = ${h}, {w}$> (x)",
    "an expanded gate": "m = GlobalAveragePool (x)  e = Expand (m, [1, 4, {h}, {w}])  y = Mul (x, e)",
    "a tiled gate": "m = GlobalAveragePool (x)  e = Tile (m, [1, 1, {h}, {w}])  y = Concat <axis = 1> (x, e)",
    "zeros": "z = ConstantOfShape ([1, 1, {h}, {w}])  y = Concat <axis = 1> (x, z)",
    "Expand": "y = Expand (x, [2, 4, {h}, {w}])",
    "Slice": "y = Slice (x, [1, 0], [{h}, -1], [2, 3])",
    "Split": """m = ReduceMax (x, [2])  c = Concat <axis = 2> (m, x)  p = Softmax <axis = 2> (c)
        a, y = Split <axis = 2> (p, [1, {h}])""",
}


def export(body, h, w, batch=1):
    text = body.format(h=h, w=w, hw=h * w, hw2=2 * h * w).translate(str.maketrans("[]", "{}"))
    for bracket in "[]" * (text.count("$") // 2):
        text = text.replace("$", bracket, 1)
    return model_of(f"float[{batch}, 4, {h}, {w}] x", text)


@pytest.mark.parametrize("body", EXPORTS.values(), ids=EXPORTS)
@pytest.mark.parametrize("size", [(12, 16), (4, 8), (16, 4)])
def test_it_equals_an_export_at_the_new_size(body, size):
    result, _ = onnxtrim.simplify(export(body, 8, 8), overwrite_input_shapes={"x": [1, 4, *size]})
    wanted = export(body, *size)
    feeds = make_feeds(wanted, {})
    expected, found = Session(wanted).run(feeds)[0], Session(result).run(feeds)[0]
    assert interface(result.graph.output)["y"] == list(found.shape) == list(expected.shape)
    np.testing.assert_allclose(found, expected, rtol=1e-4, atol=1e-5)


def test_positions_do_not_fit_another_grid_of_the_same_area():
    model = model_of("float[1, 8, 8] x", "f = Reshape (x, {1, 64})  [n] y = Add (f, w)", w=(64,))
    with pytest.raises(onnxtrim.InvalidOptionError, match="Add node 'n' reads 'w'"):
        onnxtrim.simplify(model, overwrite_input_shapes={"x": [1, 16, 4]})


def test_batch_and_extents_change_together():
    model = export(EXPORTS["tokens and back"], 8, 8)
    result, report = onnxtrim.simplify_with_report(model, 1, overwrite_input_shapes={"x": [3, 4, 6, 2]})
    assert interface(result.graph.output) == {"y": [3, 4, 6, 2]}
    assert "2 nodes got new sizes" in report.notes[0]
    assert report.check
    assert "cannot test them" in str(report.check)


def test_a_dynamic_batch_stays():
    model = model_of("float[N, 4, 8, 8] x", "f = Reshape (x, {-1, 4, 64})  y = Softmax (f)")
    result, _ = onnxtrim.simplify(model, overwrite_input_shapes={"x": [0, 4, 16, 8]})
    assert Session(result).run({"x": np.ones((2, 4, 16, 8), "float32")})[0].shape == (2, 4, 128)


REFUSED = {
    "Reshape node 'n' splits": ("[n] y = Reshape (x, {1, 4, 2, 4, 8})", {}),
    "Add node 'n' reads 'w'": ("[n] y = Add (x, w)", {"w": (8, 8)}),
    "Gemm node 'n' does not fit": ("f = Reshape (x, {-1, 256})  [n] y = Gemm (f, w)", {"w": (256, 2)}),
    "Resize node 'n' resizes to 16": ("[n] y = Resize (x, , , {1, 4, 16, 16})", {}),
    "Slice node 'n' cuts at 4 of 8": ("[n] y = Slice (x, {0}, {4}, {2})", {}),
    "Gather node 'n' takes index 7 of 8": ("[n] y = Gather <axis = 2> (x, #7)", {}),
    "Split node 'n' does not fit": ("[n] y, z = Split <axis = 2> (x, {3, 5})", {}),
    "Reshape node 'n' has|Reshape node 'n' splits": ("p = custom.Plugin (x)  [n] y = Reshape (p, {-1, 64})", {}),
}


@pytest.mark.parametrize("complaint", REFUSED)
def test_what_is_ambiguous_is_refused(complaint):
    body, weights = REFUSED[complaint]
    with pytest.raises(
        onnxtrim.InvalidOptionError, match=f"dim 2 of input 'x' cannot change from 8 to 16: ({complaint})"
    ):
        onnxtrim.simplify(model_of("float[1, 4, 8, 8] x", body, **weights), overwrite_input_shapes={"x": [1, 4, 16, 8]})
