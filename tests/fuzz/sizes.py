"""Shape arithmetic as exporters write it: nodes that compute given dims at run time."""

import math

import numpy as np

from tests.fuzz import layout
from tests.fuzz.builder import make_tensor
from tests.fuzz.dims import each, is_static


def shape_of(g, x):
    return g.Shape(x, shape=(x.rank,), dtype="int64")


def read_dim(g, x, axis):
    """A scalar or a vector of one."""
    style = g.rng.random()
    if style < 0.15 and g.opset >= 15:
        end = None if axis == x.rank - 1 else g.spell(axis + 1, x.rank)
        return g.Shape(x, start=g.spell(axis, x.rank), end=end, shape=(1,), dtype="int64")
    if style < 0.3:
        return layout.slice_(g, shape_of(g, x), (0, axis, axis + 1, 1))
    index = g.spell(axis, x.rank)
    return layout.gather(g, shape_of(g, x), 0, [index] if style < 0.4 else index)


def _holders(g):
    """For each dim in view, the values and axes that have it."""
    holders = {}
    for value in g.scope.visible:
        for axis, dim in enumerate(value.shape):
            holders.setdefault(dim, []).append((value, axis))
    return holders


def size(g, dim):
    """A scalar or a vector of one that holds the dim."""
    holders = _holders(g)
    if is_static(dim) and (dim not in holders or g.chance(0.75)):
        return g.constant(g.pick(dim, [dim], [dim]))
    if dim in holders:
        return _detour(g, read_dim(g, *g.pick(*holders[dim])))
    varying = [d for d in holders if not is_static(d)]
    for a in varying:
        for b in (2, 3, 4, 6, 1, *varying):
            for op, result in (("Mul", a * b), ("Add", a + b), ("Div", a // b if is_static(b) else None)):
                if result == dim:
                    return g.node(op, size(g, a), size(g, b))
    return read_dim(g, g.input((dim,), g.float_type), 0)


def _detour(g, value):
    """The same number, after steps that change nothing."""
    style = g.rng.random()
    if style < 0.08:
        return layout.cast(g, layout.cast(g, value, g.pick("int32", "int32", "int64", "float32")), "int64")
    if style < 0.11:
        return g.Div(g.Mul(value, 4), 4)
    if style < 0.13:
        return g.Abs(value)
    return value


def as_scalar(g, value):
    if not value.rank:
        return value
    return layout.squeeze(g, value, [0]) if g.chance(0.7) else layout.gather(g, value, 0, 0)


def as_vector(g, value):
    if value.rank:
        return value
    return layout.unsqueeze(g, value, [0]) if g.chance(0.8) else g.Reshape(value, [g.pick(1, -1)], shape=(1,))


def vector(g, dims):
    """A vector that holds the dims, which may be values already."""
    dims = tuple(dims)
    plain = all(type(d) is int for d in dims)
    if plain and (not dims or g.chance(0.7)):
        return g.constant(list(dims))
    if g.chance(0.4) and (same := [v for v in g.scope.visible if v.shape == dims]):
        return shape_of(g, g.pick(*same))
    parts = [as_vector(g, d if hasattr(d, "name") else size(g, d)) for d in dims]
    return parts[0] if len(parts) == 1 and g.chance(0.5) else layout.concat(g, parts, 0)


def reshape(g, x, shape):
    """Reshapes through a constant or computed target, with 0 and -1 where they fit."""
    shape = tuple(shape)
    allowzero = g.opset >= 14 and g.chance(0.2)
    copies = not allowzero and g.chance(0.5)
    target = [0 if copies and x.shape[a : a + 1] == (d,) and g.chance(0.8) else d for a, d in enumerate(shape)]
    if shape and g.chance(0.4):
        varying = [a for a, d in enumerate(target) if not is_static(d)]
        axis = g.pick(*varying or range(len(shape)))
        g.require(lambda rest: rest > 0, math.prod(shape[:axis] + shape[axis + 1 :]))
        target[axis] = -1
    for axis, dim in enumerate(shape):
        if not allowzero and target[axis] == dim:  # An entry that is 0 at run time copies the input's dim.
            g.require(lambda size, copied: size > 0 or copied == 0, dim, x.shape[axis] if axis < x.rank else 1)
    return g.node("Reshape", x, vector(g, target), allowzero=1 if allowzero else None, shape=shape)


def expand(g, x, shape):
    return g.Expand(x, vector(g, shape), shape=g.broadcast(x.shape, shape))


def filled(g, shape, fill, dtype):
    value = None if (fill, dtype) == (0, "float32") and g.chance(0.5) else make_tensor("", np.array([fill], dtype))
    return g.ConstantOfShape(vector(g, shape), value=value, shape=shape, dtype=dtype)


def count_to(g, end, start=0, step=1):
    bounds = [as_scalar(g, size(g, d)) for d in (start, end, step)]
    return g.Range(*bounds, shape=(each(lambda *b: len(range(*b)), start, end, step),))


def _truncated(a, b):
    return int(a / b) if b else 0


ARITHMETIC = {
    "Add": lambda a, b: a + b,
    "Sub": lambda a, b: a - b,
    "Mul": lambda a, b: a * b,
    "Div": _truncated,
    "Mod": lambda a, b: a % b if b else 0,
    "Min": min,
    "Max": max,
}
COMPARISONS = {
    "Equal": lambda a, b: a == b,
    "Less": lambda a, b: a < b,
    "Greater": lambda a, b: a > b,
    "LessOrEqual": lambda a, b: a <= b,
    "GreaterOrEqual": lambda a, b: a >= b,
}


def condition(g, depth=0):
    """A comparison of sizes, and its truth."""
    (a, left), (b, right) = expression(g, depth), _leaf(g, 0.7)
    op = g.pick(*list(COMPARISONS)[: 5 if g.opset >= 12 else 3])
    return g.node(op, a, b), each(COMPARISONS[op], left, right)


def _leaf(g, constant_share):
    if g.chance(constant_share):
        number = g.pick(0, 1, 1, 2, 2, 3, 4, -1, -2)
        return g.constant(number), number
    x = g.tensor(rank=(1, 4))
    if g.chance(0.08):
        return g.Size(x, shape=(), dtype="int64"), math.prod(x.shape)
    axis = g.rng.randrange(x.rank)
    return _detour(g, read_dim(g, x, axis)), x.shape[axis]


def expression(g, depth):
    """Random integer arithmetic on sizes, and its result, which may be negative."""
    if depth == 0:
        return _leaf(g, 0.05)
    a, left = expression(g, depth - 1)
    style = g.rng.random()
    if style < 0.12:
        return _through_float(g, a, left)
    if style < 0.17:
        return (g.Neg(a), 0 - left) if g.chance(0.5) else (g.Abs(a), each(abs, left))
    b, right = _leaf(g, 0.6)
    if style < 0.27 and g.opset >= 11:
        test, truth = condition(g)
        return g.Where(test, a, b), each(lambda t, x, y: x if t else y, truth, left, right)
    if g.chance(0.2):
        (a, left), (b, right) = (b, right), (a, left)
    op = g.pick(*list(ARITHMETIC)[: 7 if g.opset >= 12 else 5 if g.opset >= 10 else 4])
    if op in ("Div", "Mod"):
        if right == 0:
            b, right = g.constant(2), 2
        g.require(lambda divisor: divisor != 0, right)
    if op == "Mod" and g.chance(0.3):
        return g.Mod(a, b, fmod=1), each(lambda x, y: x - y * _truncated(x, y), left, right)
    return g.node(op, a, b), each(ARITHMETIC[op], left, right)


def _through_float(g, value, dim):
    """One rounding at most, which every implementation must get the same."""
    op, factor = g.pick(("Mul", 0.5), ("Mul", 2), ("Mul", 1.5), ("Div", 2), ("Div", 4), ("Add", 1), ("Add", 0.5))
    number = g.node(op, layout.cast(g, value, "float32"), factor, rough=False)
    rounding = g.pick("Floor", "Ceil", None)
    whole = {"Floor": math.floor, "Ceil": math.ceil, None: int}[rounding]
    exact = {"Mul": lambda n: n * factor, "Div": lambda n: n / factor, "Add": lambda n: n + factor}[op]
    return layout.cast(g, g.node(rounding, number) if rounding else number, "int64"), each(
        lambda n: whole(exact(n)), dim
    )


def length(g):
    """A small expression that is not negative, and its result."""
    value, dim = expression(g, g.pick(0, 1, 1, 2))
    g.require(lambda size: 0 <= size <= 40, dim)
    return value, dim
