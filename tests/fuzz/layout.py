"""Operators that change a shape, with the shape that they give."""

import math

from tests.fuzz.builder import FLOATS
from tests.fuzz.dims import at, each, is_static, replaced
from tests.fuzz.operators import TYPE_CODES

INT64_MAX = 2**63 - 1
INT64_MIN = -(2**63)


def spelled(g, axes, rank):
    return [g.spell(a, rank) for a in axes]


def cast(g, x, dtype):
    if x.is_float and dtype not in FLOATS:
        g.needs(not x.rough and dtype[0] != "u")  # A negative float has no defined unsigned value.
    narrows = dtype == "float16" and x.dtype != dtype
    g.needs(not (narrows and x.rough))
    # ONNX Runtime skips the rounding to float16 when it widens the next operator.
    return g.Cast(x, to=TYPE_CODES[dtype], dtype=dtype, rough=x.rough or narrows)


def transpose(g, x, perm=None):
    perm = g.shuffled(range(x.rank)) if perm is None else list(perm)
    implied = perm == list(range(x.rank))[::-1] and g.chance(0.4)
    return g.Transpose(x, perm=None if implied else perm, shape=[x.shape[a] for a in perm])


def inverse(perm):
    return [perm.index(a) for a in range(len(perm))]


def unsqueeze(g, x, axes):
    rank, dims = x.rank + len(axes), iter(x.shape)
    return g.Unsqueeze(x, axes=spelled(g, axes, rank), shape=[1 if a in axes else next(dims) for a in range(rank)])


def squeeze(g, x, axes):
    for axis in axes:
        g.require(lambda size: size == 1, x.shape[axis])
    return g.Squeeze(x, axes=spelled(g, axes, x.rank), shape=[d for a, d in enumerate(x.shape) if a not in axes])


def flatten(g, x, axis):
    shape = math.prod(x.shape[:axis]), math.prod(x.shape[axis:])
    return g.Flatten(x, axis=g.spell(axis, x.rank) if axis < x.rank else axis, shape=shape)


def concat(g, parts, axis):
    shape = replaced(parts[0].shape, axis, sum(p.shape[axis] for p in parts))
    return g.Concat(*parts, axis=g.spell(axis, len(shape)), shape=shape)


def split(g, x, axis, sizes, operand=None):
    """Equal pieces may leave their sizes unsaid."""
    results = [(replaced(x.shape, axis, size), x.dtype) for size in sizes]
    if operand is None and len(set(sizes)) == 1 and (g.chance(0.4) or not is_static(*sizes)):
        return g.Split(
            x, axis=g.spell(axis, x.rank), num_outputs=len(sizes) if g.opset >= 18 else None, results=results
        )
    g.needs(operand or is_static(*sizes))
    return g.Split(x, axis=g.spell(axis, x.rank), split=operand or list(sizes), results=results)


def slice_length(size, start, end, step):
    # Unlike Python, ONNX clamps a backward start that lies before the axis to element 0.
    return len(range(max(size, 0))[max(start, -size) if step < 0 else start : end : step])


def slice_(g, x, *ranges):
    """Each range is axis, start, end and step, all numbers."""
    shape = list(x.shape)
    for axis, *bounds in ranges:
        shape[axis] = each(slice_length, shape[axis], *bounds)
    axes, starts, ends, steps = map(list, zip(*ranges, strict=True))
    plain = set(steps) == {1} and (g.opset < 10 or g.chance(0.5))
    leading = axes == list(range(len(axes))) and g.chance(0.3)
    operands = {
        "starts": starts,
        "ends": ends,
        "axes": None if leading else spelled(g, axes, x.rank),
        "steps": None if plain else steps,
    }
    if g.opset >= 10 and g.chance(0.08):
        narrowed = {k: [max(min(n, 2**31 - 1), -(2**31)) for n in v] for k, v in operands.items() if v}
        operands = {k: g.constant(v, "int32") for k, v in narrowed.items()}
    return g.Slice(x, shape=shape, **operands)


def gather(g, x, axis, indices):
    """The indices are a number or a flat list."""
    for index in indices if isinstance(indices, list) else [indices]:
        g.require(lambda size, index: -size <= index < size, x.shape[axis], index)
    operand = g.constant(indices, g.pick("int64", "int64", "int32"))
    return g.Gather(x, operand, axis=g.spell(axis, x.rank), shape=replaced(x.shape, axis, *operand.shape))


def pad(g, x, before, after, value=None, mode=None):
    shape = [d + a + b for d, a, b in zip(x.shape, before, after, strict=True)]
    for dim, a, b in zip(x.shape, before, after, strict=True):
        if mode not in (None, "constant"):
            g.require(lambda size, a, b: size + min(a, 0) + min(b, 0) > max(a, b, 0), dim, a, b)
        elif min(a, b) < 0:
            g.require(lambda size, a, b: size + min(a, 0) + min(b, 0) > 0, dim, a, b)
    if g.opset < 11:
        return g.Pad(x, pads=[*before, *after], mode=mode, value=None if value is None else float(value), shape=shape)
    axes = [a for a in g.shuffled(range(x.rank)) if before[a] or after[a]] if g.opset >= 18 and g.chance(0.4) else []
    pads = [side[a] for side in (before, after) for a in axes or range(x.rank)]
    return g.Pad(x, pads, mode=mode, constant_value=value, axes=spelled(g, axes, x.rank) or None, shape=shape)


def reduce(g, op, x, axes, keepdims=1):
    if op not in ("ReduceSum", "ReduceL1", "ReduceSumSquare"):
        for axis in axes:
            g.require(lambda size: size > 0, x.shape[axis])
    axes = [a % x.rank for a in axes]
    shape = [1 if a in axes else d for a, d in enumerate(x.shape) if keepdims or a not in axes]
    implied = len(axes) == x.rank and g.chance(0.5)
    written = spelled(g, axes, x.rank)
    if any(d == 0 or 0 in getattr(d, "sizes", ()) for d in x.shape):
        written = axes  # ONNX Runtime ignores a negative axis of an empty tensor.
    return g.node(op, x, axes=None if implied else written, keepdims=keepdims, shape=shape)


def clip(g, x, low, high):
    return g.Clip(x, min=None if low is None else float(low), max=None if high is None else float(high))


def matmul(g, a, b):
    shape = g.broadcast(a.shape[:-2], b.shape[:-2]) + a.shape[-2:-1] + (b.shape[-1:] if b.rank > 1 else ())
    # ONNX Runtime leaves the result of an empty sum unwritten for some types and ranks.
    g.require(lambda size: size > 0, a.shape[-1])
    return g.MatMul(a, b, shape=shape)


def activation(g, x):
    """Any elementwise step that keeps shape and type."""
    if x.dtype == "bool":
        return g.Not(x)
    if not x.is_float or g.chance(0.3):
        return g.either_order(g.pick("Add", "Mul", "Sub"), x, g.weights((), x.dtype))
    return g.node(g.pick("Relu", "Tanh", "Sigmoid", "Neg", "Abs"), x)


def divisors(dim):
    return [n for n in range(1, 7) if dim % n == 0 and at(dim)]


def arg_extreme(g, x, axis, rough=None):
    for dim in x.shape:
        g.require(lambda size: size > 0, dim)
    keepdims, last = g.pick(0, 1), 1 if g.opset >= 12 and g.chance(0.3) else None
    shape = replaced(x.shape, axis, *[1] * keepdims)
    op = g.pick("ArgMax", "ArgMin")
    return g.node(
        op,
        x,
        axis=g.spell(axis, x.rank),
        keepdims=keepdims,
        select_last_index=last,
        shape=shape,
        dtype="int64",
        rough=rough,
    )
