"""Slice, Concat, Split, Pad and the Gather and Scatter families."""

import itertools

import numpy as np

from tests.fuzz import layout, sizes
from tests.fuzz.builder import ANY_TYPE
from tests.fuzz.dims import at, each, is_static, replaced
from tests.fuzz.layout import INT64_MAX, INT64_MIN


def _tensor_and_axis(g, static=False, rank=(1, 4)):
    axis = g.pick(0, -1) if static else None
    x = g.tensor(ANY_TYPE, rank=rank, static=[axis] if static else ())
    return x, axis % x.rank if static else g.rng.randrange(x.rank)


def _random_range(g, x, axis):
    size, step = at(x.shape[axis]), g.pick(1, 1, 1, 1, 2, 3, -1, -1, -2) if g.opset >= 10 else 1
    if step < 0:
        return axis, g.pick(-1, -1, -2, 1, size, INT64_MAX), g.pick(INT64_MIN, -INT64_MAX, -size - 1, 0, -3), step
    return (
        axis,
        g.pick(0, 0, 0, 1, 2, -1, -2, -size, -100),
        g.pick(INT64_MAX, INT64_MAX, 2**31 - 1, size, size, -1, 1, 3, 100),
        step,
    )


def _cuts(g, size, count):
    """Boundaries from 0 to the size."""
    if size % count == 0 and g.chance(0.5):
        return list(range(0, size + 1, size // count))
    return [
        0,
        *sorted(
            g.rng.randint(0, size) if g.chance(0.1) else g.rng.randint(1, max(size - 1, 1)) for _ in range(count - 1)
        ),
        size,
    ]


def _pieces(g, x, axis, cuts):
    if g.chance(0.5) and is_static(x.shape[axis]):
        return layout.split(g, x, axis, [b - a for a, b in itertools.pairwise(cuts)])
    ends = [*cuts[1:-1], g.pick(cuts[-1], INT64_MAX) if is_static(x.shape[axis]) else INT64_MAX]
    return [
        layout.slice_(g, x, (axis, g.near(a, a + 1, max(a - 1, 0)), b, 1)) for a, b in zip(cuts, ends, strict=False)
    ]


def slices(g):
    x, axis = _tensor_and_axis(g)
    for _ in range(g.pick(1, 2, 2, 3)):
        x = layout.slice_(
            g, x, *(_random_range(g, x, a) for a in ([axis] if g.chance(0.5) else g.some_axes(x.rank, 2)))
        )
    return x


def pieces_of_an_axis(g):
    x, axis = _tensor_and_axis(g, static=g.chance(0.8))
    g.needs(at(x.shape[axis]))
    parts = _pieces(g, x, axis, _cuts(g, at(x.shape[axis]), g.pick(1, 2, 2, 3)))
    if g.chance(0.5):
        return [layout.activation(g, part) for part in parts][-1]
    return layout.concat(g, g.near(parts, parts[::-1], parts[1:] or parts), axis)


def gathers_of_each_index(g):
    x, axis = _tensor_and_axis(g, static=True)
    g.needs(x.shape[axis] <= 4)
    listed = g.chance(0.3)
    parts = [layout.gather(g, x, axis, [i] if listed else g.near(i, 0, -1)) for i in range(x.shape[axis])]
    if g.chance(0.3):
        return layout.concat(g, parts if listed else [layout.unsqueeze(g, p, [axis]) for p in parts], axis)
    return [layout.activation(g, part) for part in parts][-1]


def _joined(g, x, axis):
    others = [
        g.other(replaced(x.shape, axis, g.pick(0, g.dim(), g.dim(), g.dim())), x.dtype)
        for _ in range(g.pick(0, 1, 1, 2))
    ]
    parts = g.shuffled([x, *others])
    return layout.concat(g, parts, axis), parts


def concats(g):
    x, axis = _tensor_and_axis(g)
    for _ in range(g.pick(1, 2, 2)):
        x, _ = _joined(g, x, g.near(axis, 0, x.rank - 1))
    return x


def part_of_a_concat(g):
    x, axis = _tensor_and_axis(g, static=g.chance(0.6))
    y, parts = _joined(g, x, axis)
    lengths = [p.shape[axis] for p in parts]
    if g.chance(0.3):
        lengths = g.near(lengths, lengths[::-1])
        return layout.split(g, y, axis, lengths, None if is_static(*lengths) else sizes.vector(g, lengths))[0]
    if g.chance(0.2):
        return layout.gather(g, y, axis, g.pick(0, -1, at(lengths[0]) - 1, [0]))
    index = g.rng.randrange(len(parts))
    start, end = sum(lengths[:index]), sum(lengths[: index + 1]) + g.near(0, 1)
    if is_static(start, end):
        return layout.slice_(g, y, (axis, start, end, 1))
    shape = replaced(y.shape, axis, each(layout.slice_length, y.shape[axis], start, end, 1))
    return g.Slice(y, starts=sizes.vector(g, [start]), ends=sizes.vector(g, [end]), axes=[axis], shape=shape)


def uneven_split(g):
    g.needs(g.opset >= 18)
    x, axis = _tensor_and_axis(g)
    count = g.pick(2, 3)
    piece = (x.shape[axis] + (count - 1)) // count
    lengths = [piece] * (count - 1) + [x.shape[axis] - piece * (count - 1)]
    g.require(lambda last: last > 0, lengths[-1])
    return g.Split(x, axis=axis, num_outputs=count, results=[(replaced(x.shape, axis, n), x.dtype) for n in lengths])[
        -1
    ]


def same_views_after_a_split(g):
    n, t, heads, width, count = g.dim(), g.dim(), g.pick(1, 2), g.pick(2, 3), g.pick(2, 3)
    x = g.tensor(shape=(n, t, count * heads * width))
    for piece in layout.split(g, x, 2, [heads * width] * count):
        y = sizes.reshape(g, piece, g.near((n, t, heads, width), (n, t, width, heads)))
        y = layout.transpose(g, y, g.near((0, 2, 1, 3), (0, 2, 3, 1)))
    return y


def roll(g):
    x, axis = _tensor_and_axis(g)
    shift = g.pick(1, -1, 2)
    return layout.concat(g, [layout.slice_(g, x, (axis, a, b, 1)) for a, b in ((shift, INT64_MAX), (0, shift))], axis)


def pads(g):
    x = g.tensor(rank=(1, 4))
    value = g.pick(None, 0, 1.5)
    for _ in range(g.pick(1, 2)):
        amounts = (0,) if g.chance(0.15) else (0, 0, 0, 1, 2, g.near(0, -1))
        before, after = ([g.pick(*amounts) for _ in x.shape] for _ in range(2))
        x = layout.pad(g, x, before, after, g.near(value, 2), g.pick(None, None, "constant", g.pick("reflect", "edge")))
    return x


def slice_that_undoes_a_pad(g):
    x = g.tensor(rank=(1, 3))
    before, after = ([g.pick(0, 1, 2) for _ in x.shape] for _ in range(2))
    ranges = [(a, g.near(before[a], 0, 1), -after[a] or INT64_MAX, 1) for a in range(x.rank)]
    return layout.slice_(g, layout.pad(g, x, before, after, g.pick(None, 1)), *ranges)


def gather_by_constants(g):
    x, axis = _tensor_and_axis(g)
    size = at(x.shape[axis])
    g.needs(size)
    for _ in range(g.pick(1, 1, 2)):
        spaced = list(range(g.pick(0, 0, 1, -size, -1), g.pick(size, size, size - 1, 1), g.pick(1, 1, 2)))
        indices = g.pick(
            spaced, spaced, spaced[::-1], g.rng.choices(range(-size, size), k=2), g.rng.randrange(-size, size)
        )
        x = layout.gather(g, x, axis, indices)
        if not isinstance(indices, list) or not (size := len(indices)):
            break
    return x


def gather_by_split_indices(g):
    x, axis = _tensor_and_axis(g, static=True, rank=(1, 3))
    indices = g.input((2, 4), "int64", fixed=g.numbers.integers(0, x.shape[axis], (2, 4)))
    along = g.pick(0, 1)
    parts = layout.split(g, indices, along, [indices.shape[along] // 2] * 2)
    gathered = [g.Gather(x, p, axis=axis, shape=replaced(x.shape, axis, *p.shape)) for p in g.near(parts, parts[::-1])]
    return layout.concat(g, gathered, axis + g.near(along, 1 - along))


def gather_elements(g):
    x = g.tensor(ANY_TYPE, rank=2, static=(0, 1))
    axis = g.pick(0, 1)
    shape = replaced(x.shape, axis, 3) if g.chance(0.8) else (1, 1)
    drawn = g.numbers.integers(-x.shape[axis], x.shape[axis], g.near(replaced(shape, 1 - axis, 1), shape))
    return g.GatherElements(x, g.constant(np.broadcast_to(drawn, shape)), axis=g.spell(axis, 2), shape=shape)


def gather_nd(g):
    x = g.tensor(ANY_TYPE, rank=(2, 4), static=(0, 1))
    depth = g.pick(1, 2)
    indices = np.stack([g.numbers.integers(-size, size, 3) for size in x.shape[:depth]], -1)
    return g.GatherND(x, g.constant(indices), shape=(3, *x.shape[depth:]))


def scatter_rows(g):
    x = g.tensor(rank=(1, 3), static=[0])
    rows = list(range(x.shape[0]))
    rows = g.pick(rows, rows, rows[::-1], rows[1:] or rows, rows[:1])
    updates = g.other((len(rows), *x.shape[1:]), x.dtype)
    reduction = g.near(None, "add", "mul") if x.dtype == "float32" else None
    return g.ScatterND(
        x,
        g.constant([[r] for r in rows]),
        updates,
        reduction=reduction,
        rough=x.rough or updates.rough or bool(reduction),
    )


def slice_assignment(g):
    """x[:, a:b] = y as PyTorch writes it."""
    g.needs(g.opset >= 11)
    x = g.tensor(rank=(2, 3))
    start, end, step = g.pick(0, 1), g.pick(2, 3, INT64_MAX), g.near(1, 2)
    columns = layout.slice_(g, sizes.count_to(g, x.shape[1]), (0, start, end, step))
    grid = (x.shape[0], columns.shape[0])
    rows = layout.unsqueeze(g, sizes.count_to(g, x.shape[0]), [1])
    indices = layout.concat(g, [layout.unsqueeze(g, sizes.expand(g, v, grid), [2]) for v in (rows, columns)], 2)
    return g.ScatterND(x, indices, g.other((*grid, *x.shape[2:]), x.dtype))


def data_dependent_size(g):
    """The mask is always fed the same, so that the generator knows what the simplifier cannot."""
    x = g.tensor(rank=(1, 3), static=[0])
    mask = g.numbers.random(x.shape[0]) < 0.6
    fed, count = g.input(mask.shape, "bool", fixed=mask), int(mask.sum())
    if g.chance(0.4):
        return g.Compress(x, fed, axis=0, shape=(count, *x.shape[1:]))
    indices = layout.squeeze(g, g.NonZero(fed, shape=(1, count), dtype="int64"), [0])
    return g.Gather(x, indices, shape=(count, *x.shape[1:]))
