"""Computed sizes and the operators that take them."""

import math

import numpy as np

from tests.fuzz import layout, sizes
from tests.fuzz.builder import ANY_TYPE, make_tensor
from tests.fuzz.dims import each, replaced


def size_expression(g):
    return sizes.expression(g, g.pick(1, 2, 3, 4))[0]


def size_comparison(g):
    return sizes.condition(g, g.pick(0, 1, 2))[0]


def shape_of_a_result(g):
    g.grow(1)
    x = g.tensor(ANY_TYPE, rank=(1, 6))
    if g.chance(0.2):
        return g.Size(x, shape=(), dtype="int64")
    if g.opset >= 15 and g.chance(0.4):
        start, end = g.rng.randint(-x.rank - 1, x.rank), g.pick(None, g.rng.randint(-x.rank - 1, x.rank + 1))
        return g.Shape(x, start=start, end=end, shape=(len(x.shape[start:end]),), dtype="int64")
    return sizes.shape_of(g, x)


def shape_of_a_view(g):
    x = g.tensor(rank=(1, 4))
    y = layout.transpose(g, x) if g.chance(0.6) else layout.cast(g, x, "float64")
    return sizes.shape_of(g, y) if g.chance(0.5) else sizes.vector(g, g.near(y.shape, y.shape[::-1]))


def arithmetic_on_a_whole_shape(g):
    x = g.tensor(ANY_TYPE, rank=(1, 4))
    shape = sizes.shape_of(g, x)
    if g.chance(0.4):
        tail = layout.slice_(g, shape, (0, g.rng.randrange(x.rank), layout.INT64_MAX, 1))
        return layout.reduce(g, g.pick("ReduceProd", "ReduceSum", "ReduceMax", "ReduceMin"), tail, [0], g.pick(0, 1))
    shape = g.node(g.pick("Add", "Sub", "Mul", "Div"), shape, g.weights(g.pick((), (x.rank,)), "int64"))
    return layout.cast(g, g.Mul(shape, 50), g.pick("bool", "int8", "uint8", "int32", "float32"))


def reshape_by_a_slice_of_the_shape(g):
    x = g.tensor(ANY_TYPE, rank=(2, 4))
    keep = g.rng.randint(1, x.rank - 1)
    g.require(lambda size: size > 0, math.prod(x.shape[:keep]))
    head = layout.slice_(g, sizes.shape_of(g, x), (0, 0, g.pick(keep, keep - x.rank), 1))
    target = layout.concat(g, [head, g.constant([-1])], 0)
    return g.Reshape(x, target, shape=(*x.shape[:keep], math.prod(x.shape[keep:])))


def reshape_to_permuted_dims(g):
    x = g.tensor(ANY_TYPE, rank=(2, 4))
    return sizes.reshape(g, x, g.shuffled(x.shape))


def reshape_whose_entries_copy_when_zero(g):
    """Where a computed entry is 0, Reshape takes the input's dim instead."""
    x = g.tensor(ANY_TYPE, rank=(2, 3))
    target = g.shuffled(x.shape)
    shape = [each(lambda entry, dim: entry or dim, t, d) for t, d in zip(target, x.shape, strict=True)]
    g.require(lambda a, b: a == b, math.prod(shape), math.prod(x.shape))
    return g.Reshape(x, sizes.vector(g, target), shape=shape)


def split_and_merge_heads(g):
    n, t, heads, width = g.dim(), g.dim(), g.pick(2, 3), g.pick(1, 2)
    x = g.tensor(shape=(n, t, heads * width))
    y = layout.transpose(g, sizes.reshape(g, x, (n, t, heads, width)), (0, 2, 1, 3))
    y = g.Softmax(sizes.reshape(g, y, (n * heads, t, width)), axis=2)
    return sizes.reshape(g, layout.transpose(g, sizes.reshape(g, y, (n, heads, t, width)), (0, 2, 1, 3)), x.shape)


def expand_with_minus_one(g):
    g.needs(g.opset >= 9)
    x = g.tensor(ANY_TYPE, rank=(1, 3))
    dims = [g.dim() if d == 1 else g.pick(-1, d) for d in (1, *x.shape)]
    target = sizes.vector(g, dims)
    ones = g.ConstantOfShape(sizes.shape_of(g, target), value=make_tensor("", np.ones(1, "int64")), shape=target.shape)
    target = g.Where(g.Equal(target, g.Mul(ones, -1)), ones, target)
    return g.Expand(x, target, shape=g.broadcast(x.shape, [1 if d == -1 else d for d in dims]))


def slice_by_sizes(g):
    g.needs(g.opset >= 10)
    x = g.tensor(ANY_TYPE, rank=(1, 3))
    axis, step = g.rng.randrange(x.rank), g.pick(1, 1, 1, 2, -1)
    (a, start), (b, end) = (sizes.expression(g, g.pick(0, 1, 1, 2)) for _ in range(2))
    if step > 0 and g.chance(0.7):
        (a, start), (b, end) = g.pick(
            ((g.constant(0), 0), (b, end)), ((a, start), (g.constant(layout.INT64_MAX), layout.INT64_MAX))
        )
    shape = replaced(x.shape, axis, each(layout.slice_length, x.shape[axis], start, end, step))
    return g.Slice(x, sizes.as_vector(g, a), sizes.as_vector(g, b), [axis], [step], shape=shape)


def chunk(g):
    """PyTorch's chunk: pieces of ceil(size / count)."""
    g.needs(g.opset >= 10)
    count, rest = g.pick(2, 3), g.tensor(rank=(1, 3))
    axis = g.rng.randrange(rest.rank)
    x = layout.concat(g, [rest] * count, axis) if g.chance(0.5) else rest
    piece = (x.shape[axis] + (count - 1)) // count
    length = g.Div(g.Add(sizes.as_vector(g, sizes.read_dim(g, x, axis)), [count - 1]), [count])
    start = g.constant([0])
    for index in range(count):
        end = g.Mul(length, [index + 1])
        shape = replaced(x.shape, axis, each(layout.slice_length, x.shape[axis], piece * index, piece * (index + 1), 1))
        y, start = g.Tanh(g.Slice(x, start, end, [axis], shape=shape)), end
    return y


def pad_to_a_multiple(g):
    g.needs(g.opset >= 11)
    x = g.tensor(rank=(1, 3))
    axis, window = g.rng.randrange(x.rank), g.pick(2, 3, 4)
    extra = (window - x.shape[axis] % window) % window
    amount = g.Mod(g.Sub(window, g.Mod(sizes.read_dim(g, x, axis), window)), window)
    pads = sizes.vector(g, replaced([0] * 2 * x.rank, x.rank + axis, amount))
    y = g.Pad(x, pads, shape=replaced(x.shape, axis, x.shape[axis] + extra))
    if g.chance(0.5):
        return sizes.reshape(g, y, replaced(x.shape, axis, y.shape[axis] // window, window))
    return g.Slice(y, [0], sizes.vector(g, [x.shape[axis]]), [axis], shape=x.shape)


def computed_length(g):
    value, dim = sizes.length(g)
    x = g.tensor(rank=(1, 2))
    ones = [1] * (x.rank - 1)
    match g.pick("Tile", "Expand", "ConstantOfShape", "Pad", "Range"):
        case "Tile":
            return g.Tile(x, sizes.vector(g, [value, *ones]), shape=replaced(x.shape, 0, x.shape[0] * dim))
        case "Expand":
            return g.Expand(x, sizes.vector(g, [value, 1, *ones]), shape=(dim, *x.shape))
        case "ConstantOfShape":
            return g.ConstantOfShape(sizes.vector(g, [2, value]), shape=(2, dim), dtype="float32")
        case "Pad":
            return g.Pad(
                x, pads=sizes.vector(g, [value] + [0] * (2 * x.rank - 1)), shape=replaced(x.shape, 0, x.shape[0] + dim)
            )
    return g.Range(0, sizes.as_scalar(g, value), 1, shape=(dim,))


def counting(g):
    g.needs(g.opset >= 11)
    past, now = g.dim(), g.dim()
    positions = sizes.count_to(g, *g.pick((now,), (past + now, past), (now, 1, 2), (-1, now, -1), (now, past)))
    match g.pick("plain", "compare", "float", "shift"):
        case "compare":
            return g.node(g.pick(*sizes.COMPARISONS), positions, g.pick(0, 0, 1, -1, sizes.size(g, now)))
        case "float":
            return layout.cast(g, positions, g.float_type)
        case "shift":
            return g.node(g.pick("Add", "Sub", "Mul"), positions, sizes.size(g, past))
    return positions


def gather_by_counting(g):
    g.needs(g.opset >= 11)
    length = g.dim()
    x = g.tensor(ANY_TYPE, shape=(g.pick(length, 8, length + 1), g.dim()))
    if g.chance(0.3):
        x = sizes.filled(g, x.shape, g.pick(0, 1), x.dtype)
    start = g.near(0, 1, -1)
    g.require(lambda size, end: end <= size and size >= -start, x.shape[0], length)
    positions = sizes.count_to(g, length, start)
    if g.chance(0.4):
        positions = layout.unsqueeze(g, positions, [0])
    return g.Gather(x, positions, shape=replaced(x.shape, 0, *positions.shape))


def causal_mask(g):
    g.needs(g.opset >= 14)
    past, now = g.dim(), g.dim()
    scores = g.tensor(shape=(now, past + now))
    if g.chance(0.3):
        return g.Add(
            scores, g.Trilu(sizes.filled(g, scores.shape, -9, scores.dtype), k=g.constant(1), upper=g.pick(0, 1))
        )
    rows = layout.unsqueeze(g, sizes.count_to(g, past + now, past), [1])
    return g.Where(g.LessOrEqual(sizes.count_to(g, past + now), rows), scores, -9)


def resize(g):
    x = g.tensor(("float32",), rank=4)
    for dim in x.shape:
        g.require(lambda size: size > 0, dim)
    factors = [1, 1, *g.pick((1, 1), (2, 2), (2, 2), (3, 1), (1.5, 2), (0.5, 0.5), (1.25, 1))]
    shape = [each(lambda size, k: int(size * k), d, k) for d, k in zip(x.shape, factors, strict=True)]
    g.require(lambda h, w: min(h, w) > 0, *shape[2:])
    scales, mode = g.constant(factors, "float32"), g.pick("nearest", "linear")
    if g.opset < 10:
        g.needs(min(factors) >= 1)
        return g.Upsample(x, mode=mode, scales=scales if g.opset == 9 else [float(k) for k in factors], shape=shape)
    if g.opset == 10:
        return g.Resize(x, scales, mode=mode, shape=shape)
    empty = g.constant([], "float32") if g.opset < 13 or g.chance(0.3) else None
    transform = g.pick(
        None, "asymmetric", "align_corners", "pytorch_half_pixel", "tf_half_pixel_for_nn" if g.opset < 13 else None
    )
    attributes = {
        "mode": mode,
        "coordinate_transformation_mode": transform,
        "nearest_mode": g.pick(None, "floor", "ceil"),
        "shape": shape,
    }
    if g.chance(0.5):
        return g.Resize(x, empty, scales, **attributes)
    return g.Resize(x, empty, empty, sizes.vector(g, shape), **attributes)


def resize_between_transposes(g):
    g.needs(g.opset >= 13)
    x = layout.transpose(g, g.tensor(("float32",), rank=4), (0, 3, 1, 2))
    g.require(lambda size: size > 0, math.prod(x.shape))
    shape = (*x.shape[:2], x.shape[2] * 2, x.shape[3] * 3)
    y = g.Resize(x, None, g.constant([1, 1, 2, 3], "float32"), mode=g.pick("nearest", "linear"), shape=shape)
    return layout.transpose(g, y, (0, 2, 3, 1))
