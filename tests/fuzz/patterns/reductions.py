"""Reductions and the Softmax family."""

from tests.fuzz import layout, sizes
from tests.fuzz.builder import FLOATS
from tests.fuzz.dims import replaced

KINDS = ["ReduceSum", "ReduceMean", "ReduceMax"] * 2 + [
    "ReduceMin",
    "ReduceL1",
    "ReduceL2",
    "ReduceSumSquare",
    "ReduceLogSumExp",
]


def _operand(g, rank=(1, 4)):
    return g.tensor(FLOATS if g.chance(0.85) else ("int32", "int64"), rank=rank)


def _kind(g, x):
    return g.pick(*KINDS) if x.is_float else g.pick("ReduceSum", "ReduceMean", "ReduceMax", "ReduceMin")


def reductions(g):
    x = _operand(g)
    op = _kind(g, x)
    for _ in range(g.pick(1, 2, 2)):
        if x.rank:
            x = layout.reduce(g, g.near(op, _kind(g, x)), x, g.some_axes(x.rank, 2), g.pick(0, 1))
    return x


def reduction_then_view(g):
    x = _operand(g)
    axes, keepdims = g.some_axes(x.rank), g.pick(0, 1)
    y = layout.reduce(g, _kind(g, x), x, axes, keepdims)
    if keepdims:
        return layout.squeeze(g, y, g.near(axes, axes[:1]))
    return layout.unsqueeze(g, y, g.near(axes, [0], list(range(len(axes)))))


def reduction_of_one_element(g):
    x = _operand(g, rank=(0, 3))
    axis = g.rng.randint(0, x.rank)
    y = layout.unsqueeze(g, x, [axis]) if g.chance(0.5) else g.other((*x.shape[:axis], 1, *x.shape[axis:]), x.dtype)
    if y.is_float and g.chance(0.3):
        return g.node(g.pick("Softmax", "LogSoftmax"), y, axis=g.spell(axis, y.rank))
    return layout.reduce(g, g.pick(_kind(g, x), "ReduceProd"), y, [axis], g.pick(0, 1))


def reduction_without_axes(g):
    g.needs(g.opset >= 13)
    x, keeps_all = _operand(g), g.pick(0, 1)
    op = g.pick("ReduceSum", "ReduceL1", "ReduceSumSquare") if g.opset >= 18 else "ReduceSum"
    return g.node(
        op, x, axes=g.pick(None, []), noop_with_empty_axes=keeps_all, shape=x.shape if keeps_all else [1] * x.rank
    )


def spatial_reduction(g):
    x = g.tensor(rank=(3, 5))
    return layout.reduce(g, g.pick("ReduceMean", "ReduceMax"), x, list(range(g.near(2, 1), x.rank)), g.pick(0, 1))


def sum_over_count(g):
    x = _operand(g)
    axis = g.rng.randrange(x.rank)
    g.require(lambda size: size > 0, x.shape[axis])
    total = layout.reduce(g, "ReduceSum", x, [axis], g.pick(0, 1))
    return g.Div(total, layout.cast(g, sizes.as_scalar(g, sizes.size(g, g.near(x.shape[axis], 5))), x.dtype))


def softmax(g):
    x = g.tensor(rank=(2, 4))
    y = g.Softmax(layout.clip(g, x, -4, 4), axis=g.pick(None, g.spell(g.rng.randrange(x.rank), x.rank)))
    # In float16 a small probability loses its digits, which Log then shows.
    return g.Log(y) if x.dtype != "float16" and g.chance(0.7) else y


def softmax_by_hand(g):
    x = g.tensor(rank=(1, 4))
    axis = g.rng.randrange(x.rank)
    shifted = g.Sub(x, layout.reduce(g, "ReduceMax", x, [g.near(axis, 0)])) if g.chance(0.6) else g.Tanh(x)
    powers = g.Exp(shifted)
    total = layout.reduce(
        g, "ReduceSum", powers, [g.near(axis, -1)] if shifted.rough and x.dtype != "float16" else [axis]
    )
    return g.Div(powers, total)


def arg_extreme(g):
    x = g.tensor(rank=(1, 4), exact=True)
    axis = g.rng.randrange(x.rank)
    if g.chance(0.5):
        return layout.arg_extreme(g, x, axis)
    y = g.node(g.pick("Exp", "Neg", "Relu"), g.Floor(layout.clip(g, x, -4, 4)))  # Whole numbers stay apart.
    return layout.arg_extreme(g, y, axis, rough=False)


def top_k(g):
    x = g.tensor(rank=(1, 3), exact=True)
    axis = g.rng.randrange(x.rank)
    k = g.pick(1, 2, x.shape[axis])
    for dim in x.shape:
        g.require(lambda size: size > 0, dim)
    g.require(lambda k, size: k <= size, k, x.shape[axis])
    g.needs(g.opset >= 10)
    shape = replaced(x.shape, axis, k)
    return g.pick(
        *g.TopK(x, sizes.vector(g, [k]), axis=g.spell(axis, x.rank), results=[(shape, x.dtype), (shape, "int64")])
    )


def cumulative_sum(g):
    x = _operand(g)
    if g.chance(0.4):
        x = sizes.filled(g, x.shape, 1, x.dtype)
    return g.CumSum(x, g.constant(g.rng.randrange(x.rank)), exclusive=g.pick(None, 1), reverse=g.pick(None, 1))
