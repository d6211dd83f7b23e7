"""Attention and rotary embeddings."""

import math

import numpy as np

from tests.fuzz import layers, layout, sizes
from tests.fuzz.dims import replaced


def _heads(g, x, heads, width):
    y = layers.linear(g, x, heads * width)
    if g.chance(0.2):
        y = g.Mul(y, 0.5)
    return layout.transpose(g, sizes.reshape(g, y, (*x.shape[:2], heads, width)), (0, 2, 1, 3))


def _repeated_heads(g, x):
    n, heads, steps, width = x.shape
    axis = g.near(2, 1)
    y = layout.unsqueeze(g, x, [axis])
    return sizes.reshape(g, sizes.expand(g, y, replaced(y.shape, axis, 2)), (n, heads * 2, steps, width))


def _rotated(g, x, cos, sin):
    half = x.shape[-1] // 2
    if g.chance(0.3):
        low, high = layout.split(g, x, 3, [half, half])
    else:
        low, high = (layout.slice_(g, x, (3, a, b, 1)) for a, b in ((0, half), (half, layout.INT64_MAX)))
    turned = layout.concat(g, [low, g.Neg(high)] if g.near(False, True) else [g.Neg(high), low], 3)
    return g.either_order("Add", g.either_order("Mul", x, cos), g.either_order("Mul", turned, sin))


def _tables(g, n, steps, width, dtype):
    angles = g.other((g.pick(1, n), steps, width // 2), dtype)
    doubled = layout.concat(g, [angles, g.Neg(angles) if g.near(False, True) else angles], 2)
    return [layout.unsqueeze(g, g.node(op, doubled), [1]) for op in ("Cos", "Sin")]


def rotary_embedding(g):
    n, steps, width = g.dim(), g.dim(), g.pick(2, 4)
    x = g.tensor(shape=(n, g.pick(1, 2), steps, width))
    cos, sin = _tables(g, n, steps, width, x.dtype)
    y = _rotated(g, x, cos, sin)
    return g.Add(y, _rotated(g, g.other(x.shape, x.dtype), cos, sin)) if g.chance(0.6) else y


def _weights(g, scores):
    n, _, rows, columns = scores.shape
    shape = g.pick((n, 1, rows, columns), (n, 1, 1, columns), (rows, columns))
    match g.pick("none", "added", "zeros", "selected"):
        case "added":
            scores = g.Add(scores, g.other(shape, scores.dtype))
        case "zeros":
            scores = g.Add(scores, sizes.filled(g, shape, 0, scores.dtype))
        case "selected":
            return _masked_weights(g, scores, g.other(shape, "bool"))
    weights = g.Softmax(scores, axis=g.near(3, 2))
    return _guarded(g, weights) if g.chance(0.3) else weights


def _masked_weights(g, scores, keep):
    """A row may be masked whole, which gives NaN before the guard."""
    masked = g.Add(scores, mask := g.Where(keep, g.constant(0, scores.dtype), g.pick(-math.inf, -30)))
    weights = g.Softmax(masked, axis=3)
    g.hide(mask, masked, weights)
    return _guarded(g, weights)


def _guarded(g, weights):
    return g.Where(g.IsNaN(weights), g.constant(0, weights.dtype), weights)


def attention(g):
    g.needs(g.opset >= 13)
    n, steps, heads, width = g.dim(), g.dim(), g.pick(1, 2), g.pick(2, 4)
    grouped = g.chance(0.3)
    if g.chance(0.6):
        x = g.Tanh(g.tensor(rank=3, static=[-1]))
        q, k, v = (_heads(g, x, count, width) for count in (heads * (1 + grouped), heads, heads))
    else:
        past = g.pick(steps, g.dim())
        q, k, v = (
            g.other((n, h, t, width), g.float_type, exact=True)
            for h, t in ((heads * (1 + grouped), steps), (heads, past), (heads, past))
        )
    if q.shape[2] == k.shape[2] and g.chance(0.2):
        tables = _tables(g, q.shape[0], q.shape[2], width, q.dtype)
        q, k = (_rotated(g, t, *tables) for t in (q, k))
    if grouped:
        k, v = (_repeated_heads(g, t) for t in (k, v))
    if g.opset >= 23 and g.chance(0.2):
        g.require(lambda size: size > 0, math.prod(q.shape) * k.shape[2])
        y = g.Attention(g.Mul(q, 0.5), k, v, scale=g.pick(None, 0.25))
    else:
        y = layout.matmul(g, _weights(g, _scores(g, q, layout.transpose(g, k, (0, 1, 3, 2)))), v)
    if g.chance(0.5):
        return y
    y = layout.transpose(g, y, (0, 2, 1, 3))
    return layers.linear(g, sizes.reshape(g, y, (*y.shape[:2], y.shape[2] * width)))


def _scores(g, q, k):
    match g.pick("both", "query", "product", "computed"):
        case "both":
            return layout.matmul(g, g.Mul(q, 0.6), g.Mul(k, 0.6))
        case "query":
            return layout.matmul(g, g.Mul(q, 0.35), k)
        case "product":
            return g.node(g.pick("Div", "Mul"), layout.matmul(g, q, k), 0.75)
    return g.Div(layout.matmul(g, q, k), g.Sqrt(layout.cast(g, sizes.read_dim(g, q, q.rank - 1), q.dtype)))


def _hidden(g, scores):
    """Adds or fills one mask, of any shape that broadcasts."""
    n, heads, rows, columns = scores.shape
    shape = g.pick((n, 1, rows, columns), (n, 1, 1, columns), (rows, columns), (heads, rows, columns), (columns,))
    if g.chance(0.25):
        return g.either_order("Add", scores, g.other(shape, scores.dtype))
    if g.chance(0.3):
        positions = layout.unsqueeze(g, sizes.count_to(g, columns, columns - rows), [1])
        keep = g.node(g.near("LessOrEqual", "Less", "GreaterOrEqual"), sizes.count_to(g, columns), positions)
    else:
        keep = g.input(shape, "bool")
    lowest = float(np.finfo(scores.dtype).min)
    fill, zero = (g.constant(number, scores.dtype) for number in (g.pick(-math.inf, lowest), 0))
    match g.pick("selected", "filled", "multiplied"):
        case "selected":
            return g.Add(scores, g.Where(keep, zero, fill))
        case "filled":
            return g.Where(keep, scores, fill) if g.chance(0.5) else g.Where(g.Not(keep), fill, scores)
    return g.Add(scores, g.Mul(layout.cast(g, g.Not(keep), scores.dtype), lowest))


def _folded(g, x):
    return sizes.reshape(g, x, (x.shape[0] * x.shape[1], *x.shape[2:]))


def masked_attention_with_cache(g):
    g.needs(g.opset >= 23)
    n, steps, past = g.dim(static=g.chance(0.7)), g.dim(static=g.chance(0.7)), g.pick(*g.symbols)
    heads, groups, width = g.pick(1, 2), g.pick(1, 2), g.pick(2, 4)
    x = g.Tanh(g.source((n, steps, 3), g.float_type))
    q, k, v = (_heads(g, x, count, width) for count in (heads * groups, heads, heads))
    if g.chance(0.6):
        k, v = (layout.concat(g, [g.input((n, heads, past, width), t.dtype), t], 2) for t in (k, v))
    if groups > 1:
        k, v = (_repeated_heads(g, t) for t in (k, v))
    earlier = len(g.scope.computed)
    folds = g.chance(0.3)
    if folds:
        scores = _scores(g, _folded(g, q), layout.transpose(g, _folded(g, k), (0, 2, 1)))
        scores = sizes.reshape(g, scores, (*q.shape[:3], k.shape[2]))
    else:
        scores = _scores(g, q, layout.transpose(g, k, (0, 1, 3, 2)))
    if g.chance(0.2):
        scores = g.Mul(g.Tanh(g.Div(scores, 3)), 3)
    for _ in range(g.pick(0, 1, 1, 1, 2)):
        scores = _hidden(g, scores)
    weights = g.Softmax(_folded(g, scores) if folds else scores, axis=-1)
    weights = _guarded(g, weights) if g.chance(0.4) else weights
    g.hide(*g.scope.computed[earlier:])
    y = layout.matmul(g, weights, _folded(g, v) if folds else v)
    y = layout.transpose(g, sizes.reshape(g, y, q.shape) if folds else y, (0, 2, 1, 3))
    return sizes.reshape(g, y, (n, steps, heads * groups * width))
