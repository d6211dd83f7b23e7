"""Weights large enough to be computed in pieces, in tiles and on several threads."""

import numpy as np
import onnx
import pytest
from onnx import numpy_helper

import onnxtrim
from tests.harness.rule_file import parse_model


def simplified(folder, signature, nodes, **weights):
    model = parse_model(f'<ir_version: 10, opset_import: ["" : 18]> g {signature} {{ {nodes} }}')
    model.graph.initializer.extend(numpy_helper.from_array(array, name) for name, array in weights.items())
    onnx.save(model, folder / "in.onnx")
    assert onnxtrim.main([str(folder / "in.onnx"), str(folder / "out.onnx"), "--quiet"]) == 0
    return onnx.load(folder / "out.onnx").graph


def folded(folder, nodes, **weights):
    graph = simplified(folder, "() => (y)", nodes, **weights)
    assert [node.op_type for node in graph.node] in ([], ["Identity"])
    return numpy_helper.to_array(graph.initializer[0])


def random(*shape, dtype=np.float32):
    return (np.random.default_rng(sum(shape)).standard_normal(shape) * 50).astype(dtype)


@pytest.mark.parametrize("other", [(), (37, 1, 1), (301, 1), (67,), (37, 1, 67), (37, 301, 67)])
@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.int32])
def test_broadcasting_across_the_edges_of_pieces(tmp_path, other, dtype):
    a, b = random(37, 301, 67, dtype=dtype), random(*other, dtype=dtype)[...] // 3
    result = folded(tmp_path, "t = Sub (b, a) y = Add (t, b)", a=a, b=np.asarray(b, dtype))
    np.testing.assert_array_equal(result, (b - a) + b)


@pytest.mark.parametrize("shape", [(1, 512, 1024), (3, 83, 131), (70, 16, 64)])
@pytest.mark.parametrize("order", [(0, 2, 1), (2, 1, 0), (2, 0, 1), (1, 2, 0)])
@pytest.mark.parametrize("dtype", [np.int8, np.float16, np.float32, np.float64])
def test_transposes_with_and_without_whole_tiles(tmp_path, shape, order, dtype):
    a = random(*shape, dtype=dtype)
    np.testing.assert_array_equal(
        folded(tmp_path, f"y = Transpose <perm = {list(order)}> (a)", a=a), a.transpose(order)
    )


@pytest.mark.parametrize("steps", [(1, 1), (-1, 1), (3, -2), (-7, 5)])
@pytest.mark.parametrize("source", ["Identity", "Neg"])
def test_slices_across_the_edges_of_bands(tmp_path, steps, source):
    a = random(1000, 700)
    starts, ends = np.array([(1, 2**31) if step > 0 else (-2, -(2**31)) for step in steps]).T
    nodes = f"b = {source} (a) y = Slice (b, starts, ends, axes, steps)"
    result = folded(tmp_path, nodes, a=a, starts=starts, ends=ends, axes=np.arange(2), steps=np.array(steps))
    np.testing.assert_array_equal(result, (-a if source == "Neg" else a)[tuple(map(slice, starts, ends, steps))])


def test_many_tensors_keep_their_order(tmp_path):
    weights = {f"w{i}": random(300 + i, 1000) for i in range(24)}
    nodes = " ".join(f"y{i} = {'Neg' if i % 3 else 'Transpose'} (w{i})" for i in range(24))
    graph = simplified(tmp_path, f"() => ({', '.join(f'y{i}' for i in range(24))})", nodes, **weights)
    stored = {tensor.name: numpy_helper.to_array(tensor) for tensor in graph.initializer}
    for i, weight in enumerate(weights.values()):
        np.testing.assert_array_equal(stored[f"y{i}"], -weight if i % 3 else weight.T)


@pytest.mark.parametrize(
    ("first", "last", "factor", "is_fused"),
    [(1, 1, 4, True), (1, 3e38, 4, False), (1, 3e38, 0.5, True), (1e-36, 1e-36, 1e-3, False), (0, 1, 1e-3, True)],
)
def test_the_range_guard_sees_the_last_piece(tmp_path, first, last, factor, is_fused):
    weights = np.full((400, 400), first, np.float32)
    weights[-1, -1] = last
    signature, nodes = "(float[N, 400] x) => (y)", "t = MatMul (x, w) y = Mul (t, c)"
    graph = simplified(tmp_path, signature, nodes, w=weights, c=np.array(factor, np.float32))
    assert [node.op_type for node in graph.node] == (["MatMul"] if is_fused else ["MatMul", "Mul"])
