"""Several operators between views, which may all move to another layout."""

import math

from tests.fuzz import layers, layout, sizes
from tests.fuzz.dims import replaced


def _step(g, values, enter):
    """Another value of the same shape."""
    y = g.pick(*values)
    axis = g.rng.randrange(y.rank)
    match g.pick("unary", "join", "join", "operand", "enter", "centre", "softmax", "linear", "squeeze", "roll"):
        case "join":
            return g.node(g.pick("Add", "Sub"), y, g.pick(*values))
        case "operand":
            return g.either_order(g.pick("Add", "Mul"), y, g.pick(g.operand, g.partner)(y))
        case "enter":
            return g.either_order("Add", y, enter())
        case "centre":
            return g.Sub(y, layout.reduce(g, "ReduceSum", y, [axis]))
        case "softmax":
            return g.Softmax(y, axis=g.spell(axis, y.rank))
        case "linear" if type(y.shape[-1]) is int:
            return layers.linear(g, y, y.shape[-1])
        case "squeeze":
            return layout.squeeze(g, layout.activation(g, layout.unsqueeze(g, y, [axis])), [axis])
        case "roll":
            return layout.concat(g, [layout.slice_(g, y, (axis, *ends, 1)) for ends in ((1, 99), (0, 1))], axis)
    return layout.activation(g, y)


def _region(g, x, view):
    values = [view(x)]
    for _ in range(g.pick(1, 2, 3, 5)):
        values.append(_step(g, values, lambda: view(g.other(x.shape, x.dtype))))
        g.needs(values[-1].shape == values[0].shape)
    return values[-1]


def between_transposes(g):
    x = g.tensor(rank=(2, 4))
    perm = g.shuffled(range(x.rank))
    return layout.transpose(
        g, _region(g, x, lambda v: layout.transpose(g, v, perm)), g.near(layout.inverse(perm), None)
    )


def between_reshapes(g):
    dims = [g.dim() for _ in range(g.pick(2, 3, 3, 4))]
    axis = g.rng.randrange(len(dims) - 1)
    outside, inside = g.shuffled([dims, [*dims[:axis], math.prod(dims[axis : axis + 2]), *dims[axis + 2 :]]])
    x = g.tensor(shape=tuple(outside))
    return sizes.reshape(g, _region(g, x, lambda v: sizes.reshape(g, v, tuple(inside))), x.shape)


def packed_heads(g):
    n, steps, count, heads, width = g.dim(), g.dim(), g.pick(2, 3), g.pick(1, 2), g.pick(1, 2)
    x = g.tensor(shape=(n, steps, count * heads * width))
    if g.chance(0.5):
        pieces = layout.split(g, x, 2, [heads * width] * count)
        pieces = [layout.transpose(g, sizes.reshape(g, p, (n, steps, heads, width)), (0, 2, 1, 3)) for p in pieces]
    else:
        stack = layout.transpose(g, sizes.reshape(g, x, (n, steps, count, heads, width)), (2, 0, 3, 1, 4))
        pieces = [layout.gather(g, stack, 0, g.near(index, -1)) for index in range(count)]
    scores = layout.matmul(g, pieces[0], layout.transpose(g, pieces[1], (0, 1, 3, 2)))
    return layout.matmul(g, scores, pieces[2]) if count == 3 else scores


def shifted_windows(g):
    n, across, side, depth = g.dim(), g.pick(1, 2), 2, g.pick(2, g.dim())
    x = g.tensor(shape=(n, across * side, 2 * side, depth))
    for axis in g.some_axes(3, 2):
        x = layout.concat(g, [layout.slice_(g, x, (axis, *ends, 1)) for ends in ((1, 99), (0, 1))], axis)
    if g.chance(0.3):
        x = layout.gather(g, x, 2, [-1, 0, 0, 2])
    y = layout.transpose(g, sizes.reshape(g, x, (n, across, side, 2, side, depth)), (0, 1, 3, 2, 4, 5))
    return sizes.reshape(g, y, replaced((n, side * side, depth), 0, n * across * 2))
