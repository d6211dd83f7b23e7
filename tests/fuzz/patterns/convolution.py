"""Conv, ConvTranspose and pools, and what folds into them."""

import math

from tests.fuzz import layers, layout, sizes
from tests.fuzz.layout import INT64_MAX


def conv_then_affine(g):
    x = layers.image(g)
    y = layers.conv_transpose(g, x) if g.chance(0.3) else layers.conv(g, x)
    for _ in range(g.pick(0, 1, 1, 2, 3)):
        y = layers.batch_norm(g, y) if g.chance(0.4) and y.rank == x.rank else layers.affine_step(g, y)
    return y


def conv_then_batch_norm(g):
    return layers.batch_norm(g, g.pick(layers.conv, layers.conv_transpose)(g, layers.image(g)))


def affine_then_conv(g):
    x = y = layers.image(g)
    for _ in range(g.pick(1, 1, 2)):
        y = layers.batch_norm(g, y) if g.chance(0.25) else layers.affine_step(g, y)
        g.needs(y.rank == x.rank)
    return layers.conv(g, y, plain=g.chance(0.5))


def batch_norm_among_affine_steps(g):
    x = layers.image(g)
    for step in g.shuffled([layers.batch_norm, g.pick(layers.batch_norm, layers.affine_step)]):
        x = step(g, x)
    return x


def _padded(g, x, value):
    sides = ([0, g.near(0, 1), *(g.near(g.pick(0, 1, 1), -1, 3) for _ in x.shape[2:])] for _ in range(2))
    return layout.pad(g, x, *sides, g.near(value, 1), g.near(None, "reflect", "edge"))


def pad_then_conv(g):
    return layers.conv(g, _padded(g, layers.image(g), g.pick(None, 0)))


def pad_then_pool(g):
    x, op = layers.image(g), g.pick("MaxPool", "MaxPool", "AveragePool", "AveragePool", "LpPool")
    if op == "MaxPool" and g.chance(0.5):
        x = g.Relu(x)
    padded = _padded(g, x, -math.inf if op == "MaxPool" and g.chance(0.5) else None)
    y = layers.pool(g, padded, op, plain=g.chance(0.6))
    if op != "MaxPool":
        return y
    g.hide(padded, y)
    return layout.clip(g, y, -50, None)  # Kernels start a maximum at the lowest float or at minus infinity.


def pool(g):
    x = layers.image(g)
    if g.chance(0.2):
        g.require(lambda size: size > 0, math.prod(x.shape[2:]))
        op = g.pick("GlobalAveragePool", "GlobalMaxPool")
        return layout.flatten(g, g.node(op, x, shape=(*x.shape[:2], *[1] * (x.rank - 2))), 1)
    y = layers.pool(g, x, g.pick("MaxPool", "AveragePool"))
    return sizes.shape_of(g, y) if g.chance(0.3) else y


def _same_size_conv(g, x, size, channels, before=None):
    before = size // 2 if before is None else before
    w, bias = g.weights((channels, x.shape[1], size, size), x.dtype), g.pick(None, g.weights((channels,), x.dtype))
    g.require(lambda h, w: min(h, w) > 0, *x.shape[2:])
    return g.Conv(x, w, bias, pads=[before] * 2 + [size - 1 - before] * 2, shape=(x.shape[0], channels, *x.shape[2:]))


def parallel_convs(g):
    x = layers.image(g, 2)
    channels = g.pick(x.shape[1], 2)
    y = g.Add(_same_size_conv(g, x, 3, channels, g.near(1, 0, 2)), _same_size_conv(g, x, g.pick(1, 3), channels))
    return g.Add(y, g.pick(x, layers.batch_norm(g, x))) if channels == x.shape[1] and g.chance(0.4) else y


def conv_then_conv(g):
    return layers.conv(g, layers.conv(g, layers.image(g, 2)), plain=g.chance(0.5))


def conv_then_crop(g):
    x = layers.image(g, 1)
    size, stride = g.pick(2, 3), g.near(1, 2)
    g.require(lambda length: length > 0, x.shape[2])
    shape = (x.shape[0], 2, (x.shape[2] + (size - 2)) // stride + 1)
    y = g.Conv(x, g.weights((2, x.shape[1], size), x.dtype), pads=[size - 1] * 2, strides=[stride], shape=shape)
    return layout.slice_(g, y, (2, g.pick(0, 0, 1), g.near(1 - size, -size, -1), 1))


def conv_in_channels_last(g):
    x = g.tensor(("float32",), rank=4, static=[3])
    for _ in range(g.pick(1, 2)):
        y = layout.transpose(g, x, (0, 3, 1, 2))
        x = layout.transpose(g, layers.conv(g, y) if g.chance(0.7) else layers.pool(g, y, "MaxPool"), (0, 2, 3, 1))
        x = layout.activation(g, g.Add(x, g.weights(x.shape[3:], x.dtype)))
    return x


def focus(g):
    x = g.tensor(("float32",), shape=(g.dim(), g.pick(1, 2), g.dim() * 2, g.dim() * 2))
    corners = g.shuffled([(0, 0), (1, 0), (0, 1), g.near((1, 1), (0, 0))])
    parts = [layout.slice_(g, x, (2, row, INT64_MAX, 2), (3, column, INT64_MAX, 2)) for row, column in corners]
    return layers.conv(g, layout.concat(g, parts, 1))


def conv_between_space_and_batch(g):
    """A dilated Conv as tf2onnx writes it."""
    n, c, h, w = g.pick(1, 2, g.dim()), g.pick(1, 2), g.pick(1, 2, 3), g.pick(1, 2)
    x = g.tensor(("float32",), shape=(n, h * 2, w * 2, c))
    y = layout.pad(g, x, (0, 2, 2, 0), (0, 2, 2, 0))
    y = layout.transpose(g, sizes.reshape(g, y, (n, h + 2, 2, w + 2, 2, c)), (2, 4, 0, 1, 3, 5))
    y = layout.transpose(g, sizes.reshape(g, y, (n * 4, h + 2, w + 2, c)), (0, 3, 1, 2))
    y = layout.transpose(g, g.Conv(y, g.weights((2, c, 3, 3), x.dtype), shape=(n * 4, 2, h, w)), (0, 2, 3, 1))
    y = layout.transpose(g, sizes.reshape(g, y, (2, 2, n, h, w, 2)), g.near((2, 3, 0, 4, 1, 5), (2, 3, 1, 4, 0, 5)))
    return sizes.reshape(g, y, (n, h * 2, w * 2, 2))
