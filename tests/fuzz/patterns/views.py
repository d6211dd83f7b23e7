"""Reshape, Flatten, Squeeze, Unsqueeze, Transpose, Expand and Tile."""

import math

from tests.fuzz import layout, sizes
from tests.fuzz.builder import ANY_TYPE, NUMBERS
from tests.fuzz.dims import each, is_static, replaced


def _regrouped(g, shape):
    """Another shape with as many elements."""
    style, axis = (
        g.pick("merge", "merge", "split", "split", "one", "shuffle", "same", "flat"),
        g.rng.randrange(len(shape) or 1),
    )
    if style == "merge" and len(shape) > axis + 1:
        return (*shape[:axis], shape[axis] * shape[axis + 1], *shape[axis + 2 :])
    if style == "split" and shape:
        factor = g.pick(*layout.divisors(shape[axis]) or [1])
        return replaced(shape, axis, *g.shuffled([factor, shape[axis] // factor]))
    if style == "one":
        return (*shape[:axis], 1, *shape[axis:])
    return g.shuffled(shape) if style == "shuffle" else (math.prod(shape),) if style == "flat" else shape


def _view(g, x):
    style = g.pick("reshape", "reshape", "flatten", "squeeze", "squeeze", "unsqueeze", "transpose")
    if style == "squeeze" and (ones := [a for a, d in enumerate(x.shape) if d == 1]):
        return layout.squeeze(g, x, g.rng.sample(ones, g.rng.randint(1, len(ones))))
    if style in ("squeeze", "unsqueeze") and x.rank < 5:
        count = g.pick(1, 1, 2)
        return layout.unsqueeze(g, x, g.rng.sample(range(x.rank + count), count))
    if style == "flatten" and x.rank:
        return layout.flatten(g, x, g.rng.randint(0, x.rank))
    if style == "transpose" and x.rank:
        return layout.transpose(g, x)
    return sizes.reshape(g, x, _regrouped(g, x.shape))


def view(g):
    return _view(g, g.tensor(ANY_TYPE))


def view_chain(g):
    x = g.tensor(ANY_TYPE)
    for _ in range(g.pick(2, 2, 3, 4)):
        x = _view(g, x)
    return x


def reshape_chain(g):
    x = y = g.tensor(ANY_TYPE)
    for _ in range(g.pick(1, 2)):
        y = sizes.reshape(g, y, _regrouped(g, y.shape))
    return sizes.reshape(g, y, x.shape if g.chance(0.4) else _regrouped(g, y.shape))


def unsqueezes_and_squeezes(g):
    x = g.tensor(ANY_TYPE, rank=(0, 3))
    for _ in range(g.pick(1, 2)):
        x = layout.unsqueeze(g, x, axes := g.some_axes(x.rank + 1, 1))
    if g.chance(0.3):
        x = layout.activation(g, x)
    for _ in range(g.pick(0, 1, 2)):
        if ones := [a for a, d in enumerate(x.shape) if d == 1]:
            x, axes = layout.squeeze(g, x, axes if axes and g.chance(0.6) else [g.pick(*ones)]), None
    return x


def squeeze_without_axes(g):
    """Its rank depends on the sizes, so only a flat view or its shape goes on."""
    x = g.tensor(ANY_TYPE, rank=(1, 4))
    y = g.Squeeze(x, shape=[d for d in x.shape if d != 1])
    if all(type(d) is int for d in x.shape):
        return y
    g.hide(y)
    if g.chance(0.5):
        return g.Shape(y, shape=(sum(each(lambda size: int(size != 1), d) for d in x.shape),), dtype="int64")
    return g.Reshape(y, [-1], shape=(math.prod(x.shape),))


def elementwise_between_reshapes(g):
    x = g.tensor(rank=(1, 4))
    shape = (math.prod(x.shape[:-1]), x.shape[-1]) if g.chance(0.6) else _regrouped(g, x.shape)
    y = sizes.reshape(g, x, shape)
    for _ in range(g.pick(1, 2)):
        if g.chance(0.5):
            y = layout.activation(g, y)
        else:
            other = sizes.reshape(g, g.other(x.shape, x.dtype), shape) if g.chance(0.4) else g.operand(y)
            y = g.either_order(g.pick("Add", "Mul"), y, other)
    g.needs(y.shape == tuple(shape))
    return sizes.reshape(g, y, g.near(x.shape, x.shape[::-1]))


def transposes(g):
    x = g.tensor(ANY_TYPE, rank=(1, 4))
    perm = g.shuffled(range(x.rank))
    return layout.transpose(g, layout.transpose(g, x, perm), layout.inverse(perm) if g.chance(0.4) else None)


def _layout_neutral(g, y, perm):
    def sibling(shape):
        return layout.transpose(g, g.other([shape[a] for a in layout.inverse(perm)], y.dtype), perm)

    axis = g.rng.randrange(y.rank)
    match g.pick("unary", "binary", "binary", "concat", "split", "slice", "pad", "tile", "reduce", "softmax", "other"):
        case "binary":
            other = sibling(y.shape) if g.chance(0.4) else g.pick(g.operand, g.partner)(y)
            return g.either_order(g.pick("Add", "Mul", "Sub"), y, other)
        case "concat":
            shape = replaced(y.shape, axis, g.dim())
            return layout.concat(g, [y, sibling(shape) if g.chance(0.7) else g.other(shape, y.dtype)], axis)
        case "split":
            g.require(lambda size: size > 1, y.shape[axis])
            pieces = [1, y.shape[axis] - 1]
            return g.pick(*layout.split(g, y, axis, pieces, None if is_static(*pieces) else sizes.vector(g, pieces)))
        case "slice":
            return layout.slice_(g, y, (axis, g.pick(0, 1), g.pick(-1, 3, layout.INT64_MAX), 1))
        case "pad":
            return layout.pad(g, y, *([g.pick(0, 0, 1, 2) for _ in y.shape] for _ in range(2)))
        case "tile":
            return _tile(g, y, [g.pick(1, 1, 2) for _ in y.shape])
        case "reduce":
            return layout.reduce(
                g, g.pick("ReduceSum", "ReduceMean", "ReduceMax"), y, g.some_axes(y.rank, 2), g.pick(0, 1, 1)
            )
        case "softmax":
            return g.node(
                g.pick("Softmax", "LogSoftmax", "Softmax" if y.rough else "Hardmax"), y, axis=g.spell(axis, y.rank)
            )
        case "other":
            return g.pick(
                _view,
                lambda g, y: layout.gather(g, y, axis, g.pick(0, [0, 0])),
                lambda g, y: layout.arg_extreme(g, y, axis),
            )(g, y)
    return layout.activation(g, y)


def operators_between_transposes(g):
    x = g.tensor(rank=(2, 4))
    perm = g.shuffled(range(x.rank))
    y = layout.transpose(g, x, perm)
    for _ in range(g.pick(1, 1, 2, 3)):
        if y.rank == x.rank and y.dtype == x.dtype:
            y = _layout_neutral(g, y, perm)
    g.needs(y.rank)
    return layout.transpose(g, y, layout.inverse(perm) if y.rank == x.rank and g.chance(0.8) else None)


def one_operator_between_transposes(g):
    x = g.tensor(rank=(2, 4))
    perm = g.shuffled(range(x.rank))
    y = _layout_neutral(g, layout.transpose(g, x, perm), perm)
    return layout.transpose(g, y, layout.inverse(perm) if y.rank == x.rank else None) if y.rank else y


def _tile(g, x, repeats):
    return g.Tile(x, sizes.vector(g, repeats), shape=[d * r for d, r in zip(x.shape, repeats, strict=True)])


def expand(g):
    x = g.tensor(ANY_TYPE)
    for _ in range(g.pick(1, 1, 2)):
        x = sizes.expand(g, x, g.broadcast_shape(x.shape))
    return x


def tile(g):
    x = g.tensor(ANY_TYPE, rank=(1, 3))
    return _tile(g, x, [g.pick(1, 1, 1, 2, g.dim()) for _ in x.shape])


def repeated_operand_of_a_broadcast(g):
    x = g.tensor(NUMBERS, rank=(1, 4))
    small = g.other([g.pick(1, d) for d in x.shape], x.dtype)
    if g.chance(0.3):
        wide = _tile(g, small, [d if s == 1 else 1 for d, s in zip(x.shape, small.shape, strict=True)])
    else:
        wide = sizes.expand(g, small, x.shape)
    if g.chance(0.3):
        wide = layout.activation(g, wide)
    return g.either_order(g.pick("Add", "Mul", "Sub"), wide, x if g.chance(0.7) else g.partner(x))


def pixel_shuffle(g):
    n, c, h, w, b = g.dim(), g.pick(1, 2), g.dim(), g.dim(), 2
    image, blocks, perm, result = g.pick(
        ((n, c * b * b, h, w), (n, b, b, c, h, w), (0, 3, 4, 1, 5, 2), (n, c, h * b, w * b)),
        ((n, c * b * b, h, w), (n, c, b, b, h, w), (0, 1, 4, 2, 5, 3), (n, c, h * b, w * b)),
        ((n, c, h * b, w * b), (n, c, h, b, w, b), (0, 3, 5, 1, 2, 4), (n, c * b * b, h, w)),
        ((n, c, h * b, w * b), (n, c, h, b, w, b), (0, 1, 3, 5, 2, 4), (n, c * b * b, h, w)),
    )
    x = sizes.reshape(g, g.tensor(shape=image), blocks)
    return sizes.reshape(g, layout.transpose(g, x, g.near(perm, (0, 1, 4, 3, 5, 2), (0, 3, 5, 2, 1, 4))), result)


def depth_and_space(g):
    n, c, h, w = g.dim(), g.pick(1, 2), g.dim(), g.dim()
    x = g.DepthToSpace(
        g.tensor(shape=(n, c * 4, h, w)), blocksize=2, mode=g.pick(None, "CRD"), shape=(n, c, h * 2, w * 2)
    )
    return g.SpaceToDepth(x, blocksize=2, shape=(n, c * 4, h, w)) if g.chance(0.5) else x


def channel_shuffle(g):
    n, groups, width, rest = g.dim(), g.pick(2, 3), g.pick(2, 3), [g.dim() for _ in range(g.pick(0, 1, 2))]
    x = g.tensor(shape=(n, groups * width, *rest))
    y = sizes.reshape(g, x, (n, groups, width, *rest))
    return sizes.reshape(g, layout.transpose(g, y, (0, 2, 1, *range(3, y.rank))), x.shape)


def repeat_along_an_axis(g):
    x = g.tensor(rank=(1, 4))
    axis = g.rng.randrange(x.rank)
    new = axis + g.pick(0, 1, 1)
    y = layout.unsqueeze(g, x, [new])
    return sizes.reshape(g, sizes.expand(g, y, replaced(y.shape, new, 2)), replaced(x.shape, axis, x.shape[axis] * 2))


def stack_then_merge(g):
    x = g.tensor(ANY_TYPE, rank=(1, 3))
    axis = g.rng.randrange(x.rank)
    new = axis + g.pick(0, 0, 1)
    y = layout.concat(g, [layout.unsqueeze(g, v, [new]) for v in (x, g.other(x.shape, x.dtype))], new)
    return sizes.reshape(g, y, replaced(x.shape, axis, x.shape[axis] * 2))
