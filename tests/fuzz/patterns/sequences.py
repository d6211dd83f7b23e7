"""Sequences and optionals."""

from tests.fuzz.dims import replaced


def _read(g, sequence, shapes, axis):
    """One use of a sequence whose elements have these shapes, which differ along the axis only."""
    match g.pick("at", "at", "length", "concat", "stack", "whole"):
        case "at":
            index = g.rng.randrange(-len(shapes), len(shapes))
            return g.SequenceAt(sequence, g.constant(index, g.pick("int64", "int32")), shape=shapes[index])
        case "concat" if shapes[0]:
            shape = replaced(shapes[0], axis, sum(s[axis] for s in shapes))
            return g.ConcatFromSequence(sequence, axis=g.spell(axis, len(shape)), shape=shape)
        case "stack" if len(set(shapes)) == 1:
            new = g.rng.randint(0, len(shapes[0]))
            shape = (*shapes[0][:new], len(shapes), *shapes[0][new:])
            return g.ConcatFromSequence(sequence, axis=g.spell(new, len(shape)), new_axis=1, shape=shape)
        case "whole" if g.opset >= 14:
            g.Identity(sequence, container="sequence")
    return g.SequenceLength(sequence, shape=(), dtype="int64")


def constructed_sequence(g):
    g.needs(g.opset >= 11)
    x = g.tensor(("float32", "int64", "float64"), rank=(1, 3))
    axis = g.rng.randrange(x.rank)

    def element():
        return g.other(x.shape if g.chance(0.6) else replaced(x.shape, axis, g.dim()), x.dtype)

    elements = [x, *(element() for _ in range(g.pick(0, 1, 2)))]
    sequence, shapes = g.SequenceConstruct(*elements, container="sequence"), [e.shape for e in elements]
    if g.chance(0.3):
        new, index = element(), g.pick(None, 0, -1)
        sequence = g.SequenceInsert(sequence, new, None if index is None else g.constant(index), container="sequence")
        shapes.insert(len(shapes) if index is None else index, new.shape)
    if len(shapes) > 1 and g.chance(0.2):
        index = g.pick(None, 0, -2)
        sequence = g.SequenceErase(sequence, None if index is None else g.constant(index), container="sequence")
        shapes.pop(-1 if index is None else index)
    return [_read(g, sequence, shapes, axis) for _ in range(g.pick(1, 2))][-1]


def split_to_sequence(g):
    g.needs(g.opset >= 11)
    axis = g.pick(0, -1)
    x = g.tensor(("float32", "int64"), rank=(1, 3), static=[axis])
    size, keepdims, style = x.shape[axis], g.pick(None, 0), g.pick("ones", "chunks", "listed")
    if style == "ones":
        operand, shapes = None, [replaced(x.shape, axis, *([] if keepdims == 0 else [1]))] * size
    else:
        step = g.pick(2, 3)
        lengths = [min(step, size - start) for start in range(0, size, step)]
        operand, shapes = (
            g.constant(step if style == "chunks" else lengths),
            [replaced(x.shape, axis, n) for n in lengths],
        )
        keepdims = None
    sequence = g.SplitToSequence(x, operand, axis=axis, keepdims=keepdims, container="sequence")
    return [_read(g, sequence, shapes, axis) for _ in range(g.pick(1, 2))][-1]


def split_to_a_sequence_of_varying_length(g):
    x = g.tensor(("float32",), rank=(1, 3))
    g.require(lambda size: size > 0, x.shape[0])
    sequence = g.SplitToSequence(x, container="sequence")
    if g.chance(0.5):
        return g.SequenceLength(sequence, shape=(), dtype="int64")
    return g.SequenceAt(sequence, g.constant(-1), shape=replaced(x.shape, 0, 1))


def optional(g):
    g.needs(g.opset >= 15)
    x = g.tensor(("float32", "int64"))
    wrapped = x if g.opset >= 18 and g.chance(0.3) else g.Optional(x, container="optional")
    return g.OptionalGetElement(wrapped) if g.chance(0.6) else g.OptionalHasElement(wrapped, shape=(), dtype="bool")
