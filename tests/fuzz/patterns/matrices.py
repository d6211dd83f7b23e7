"""MatMul, Gemm, Einsum and recurrent layers."""

import math

from tests.fuzz import layers, layout, sizes
from tests.fuzz.builder import FLOATS
from tests.fuzz.dims import is_static

PRODUCTS = ["ij,jk->ik", "bij,bjk->bik", "bhid,bhjd->bhij", "bhij,bhjd->bhid", "bij,jk->bik", "ij,kj->ik", "ij,jk->ki"]
PRODUCTS += ["ji,jk->ik", "ij,jk", "bij,jbk->bik"]
OTHER_EQUATIONS = ["bij,bjk->ik", "ij,ij->ij", "ij,j->i", "i,j->ij", "ij->ji", "ij->i", "ii->i"]


def _rows(g, rank=(2, 4)):
    return g.tensor(FLOATS if g.chance(0.9) else ("int32", "int64"), rank=rank, static=[-1])


def _any_operand(g, x):
    return g.weights(x.shape[-1:], x.dtype) if is_static(*x.shape[-1:]) and g.chance(0.5) else g.operand(x)


def _matrix(g, shape, dtype):
    return g.weights(shape, dtype) if is_static(*shape) and g.chance(0.7) else g.other(shape, dtype)


def _gemm(g, a, width=None):
    flip_a, flip_b = int(g.chance(0.25)), g.pick(0, 1)
    (rows, inner), width = a.shape[:: -1 if flip_a else 1], width or g.dim(static=g.chance(0.8))
    g.require(lambda size: size > 0, inner)
    shape = (inner, width)[:: -1 if flip_b else 1]
    b = layout.transpose(g, _matrix(g, shape[::-1], a.dtype), (1, 0)) if g.chance(0.2) else _matrix(g, shape, a.dtype)
    c = _matrix(g, g.pick((width,), (width,), (1, width), (), (rows, 1), (rows, width)), a.dtype)
    if g.chance(0.35):
        c = None if g.opset >= 11 and g.chance(0.7) else g.constant([0], a.dtype)
    scales = {"alpha": g.pick(None, None, 0.5), "beta": g.pick(None, None, 2.0, g.near(1.0, 0.0))}
    return g.Gemm(a, b, c, transA=flip_a or None, transB=flip_b or None, shape=(rows, width), **scales)


def matmul(g):
    a = g.tensor(rank=(1, 4))
    batch = g.broadcast_shape(a.shape[:-2])
    return layout.matmul(g, a, g.other(a.shape[-1:] if g.chance(0.15) else (*batch, a.shape[-1], g.dim()), a.dtype))


def matmul_then_add(g):
    x = _rows(g, rank=2 if g.chance(0.6) else (1, 4))
    if x.rank == 2 and g.chance(0.2):
        y = layout.matmul(g, g.weights((3, x.shape[1]), x.dtype), layout.transpose(g, x, (1, 0)))
    else:
        y = layers.linear(g, x, bias=False)
    return g.either_order("Add", y, _any_operand(g, y) if g.chance(0.7) else g.partner(y))


def product_then_affine(g):
    x = _rows(g)
    y = _gemm(g, x) if x.rank == 2 and x.is_float and g.chance(0.7) else layers.linear(g, x)
    if g.chance(0.2):
        y = sizes.reshape(g, y, g.near((1, *y.shape), (*y.shape[::-1], 1)))
    for _ in range(g.pick(1, 1, 2)):
        normalises = y.is_float and is_static(y.shape[1]) and g.chance(0.3)
        y = layers.batch_norm(g, y) if normalises else layers.affine_step(g, y, _any_operand)
    return y


def affine_then_products(g):
    x = _rows(g)
    for _ in range(g.pick(1, 2)):
        x = layers.affine_step(g, x, _any_operand)
    return [_gemm(g, x) if x.rank == 2 and g.chance(0.4) else layers.linear(g, x) for _ in range(g.pick(1, 1, 2))][-1]


def transposes_around_a_product(g):
    a = g.tensor(rank=2)
    if g.chance(0.7):
        a = layout.transpose(g, a, g.near((1, 0), (0, 1)))
    if g.chance(0.7):
        y = _gemm(g, a)
    else:
        y = layout.matmul(g, a, layout.transpose(g, _matrix(g, (g.dim(), a.shape[1]), a.dtype), (1, 0)))
    return layout.transpose(g, y, (1, 0)) if g.chance(0.5) else y


def product_between_reshapes(g):
    x = _rows(g, rank=(3, 4))
    flat = sizes.reshape(g, x, (math.prod(x.shape[:-1]), x.shape[-1]))
    y = (
        layers.linear(g, flat)
        if g.chance(0.6)
        else g.Gemm(flat, g.weights((x.shape[-1], 2), x.dtype), g.weights((2,), x.dtype), shape=(flat.shape[0], 2))
    )
    return sizes.reshape(g, y, (*g.near(x.shape[:-1], x.shape[-2::-1]), y.shape[-1]))


def batched_product_between_reshapes(g):
    a = g.tensor(rank=4)
    (n, heads, rows, inner), width = a.shape, g.dim()
    b = g.other((*g.near((n, heads), (heads, n)), inner, width), a.dtype)
    y = layout.matmul(g, *(sizes.reshape(g, v, (n * heads, *v.shape[2:])) for v in (a, b)))
    return sizes.reshape(g, y, (n, heads, rows, width))


def sibling_products(g):
    x, bias = _rows(g), g.pick(True, False, None)
    return [layout.activation(g, layers.linear(g, x, bias=bias)) for _ in range(g.pick(2, 3))][-1]


def product_of_products(g):
    x, width = _rows(g), g.pick(2, 4)
    y = layers.linear(g, layers.linear(g, x, bias=g.chance(0.2)), width, bias=False)
    if g.chance(0.3):
        return y
    return g.either_order("Add", layers.linear(g, x, width), g.Mul(y, 2) if g.chance(0.5) else y)


def linear_on_a_moved_axis(g):
    x = g.tensor(rank=(3, 4), static=[1])
    perm = [0, *range(2, x.rank), 1]
    return layout.transpose(g, layers.linear(g, layout.transpose(g, x, perm)), layout.inverse(perm))


def residual_blocks(g):
    x = g.tensor(rank=3, static=[-1])
    for _ in range(g.pick(1, 2)):
        y = g.Tanh(layers.linear(g, x, bias=True))
        x = g.Add(x, layers.linear(g, y, x.shape[-1], bias=True))
        if g.opset >= 17 and g.chance(0.5):
            x = g.LayerNormalization(x, *(g.weights(x.shape[-1:], x.dtype) for _ in range(2)), epsilon=0.1)
    return x


def einsum(g):
    g.needs(g.opset >= 12)
    equation = g.pick(*PRODUCTS, *OTHER_EQUATIONS)
    terms, _, result = equation.partition("->")
    dims = {letter: g.dim() for letter in dict.fromkeys(terms)}
    g.require(lambda size: size > 0, math.prod(dims[letter] for letter in terms if letter != ","))
    operands = [g.other([dims[letter] for letter in term], g.float_type) for term in terms.split(",")]
    if g.chance(0.2):
        equation = (
            equation.replace("b", "...") if all(t[0] == "b" for t in (*terms.split(","), result or "i")) else equation
        )
    return g.Einsum(*operands, equation=equation, shape=[dims[letter] for letter in result or "ik"])


def one_hot_times_a_matrix(g):
    depth = g.pick(3, 4)
    indices = g.tensor(("int64",), rank=(1, 2))
    if g.chance(0.7):
        indices = g.Mod(indices, g.near(depth, depth + 1, -depth))
    values = g.constant(g.near([0, 1], [0, 2], [1, 0]), "float32")
    hot = g.OneHot(indices, g.constant(depth), values, shape=(*indices.shape, depth), dtype="float32")
    return layers.linear(g, hot)


def recurrent(g):
    op, gates = g.pick(("LSTM", 4), ("GRU", 3), ("RNN", 1))
    x = g.tensor(("float32",), rank=3, static=[2])
    (steps, batch, width), hidden, ways = x.shape, 2, g.pick(1, 1, 2)
    g.require(lambda a, b: min(a, b) > 0, steps, batch)
    state = (ways, batch, hidden)

    def initial():
        fill = g.near(0, 0.5)
        match g.pick("none", "filled", "expanded", "sliced", "input"):
            case "filled":
                return sizes.filled(g, state, fill, x.dtype)
            case "expanded":
                return sizes.expand(g, g.constant([[[fill] * hidden]] * ways, x.dtype), state)
            case "sliced":
                return layout.slice_(g, sizes.filled(g, (ways * 2, *state[1:]), fill, x.dtype), (0, 0, ways, 1))
            case "input":
                return g.other(state, x.dtype)
        return None

    w, r = (g.weights((ways, gates * hidden, size), x.dtype) for size in (width, hidden))
    bias = g.pick(None, g.weights((ways, 2 * gates * hidden), x.dtype))
    lengths = (
        sizes.expand(g, layout.cast(g, sizes.size(g, g.near(steps, 1)), "int32"), [batch]) if g.chance(0.3) else None
    )
    states = [initial() for _ in range(2 if op == "LSTM" else 1)]
    results = [((steps, *state), x.dtype), *[(state, x.dtype)] * g.rng.randint(0, len(states))]
    direction = "bidirectional" if ways == 2 else g.pick(None, "reverse")
    outputs = g.node(op, x, w, r, bias, lengths, *states, hidden_size=hidden, direction=direction, results=results)
    for unread in outputs:
        unread.read = g.chance(0.4)
    return g.pick(*outputs)
