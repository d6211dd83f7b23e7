"""Layers with weights or windows, which several families of patterns use."""

from tests.fuzz import layout
from tests.fuzz.dims import at, each


def image(g, spatial=None):
    """A tensor with batch, fixed channels and spatial axes."""
    spatial = spatial or g.pick(1, 2, 2, 2, 2, 3)
    shape = [g.dim(), g.pick(1, 2, 3, 4), *(g.dim() + g.pick(0, 0, 2) for _ in range(spatial))]
    return g.tensor(
        ("float16",) if g.float_type == "float16" else ("float32",),
        static=[1],
        shape=shape,
        fits=lambda v: at(v.shape[-1]) > 1,
    )


def window(g, x, pool=False, dilates=True, ceil_mode=None, plain=False):
    """Random attributes for a sliding window, and the spatial dims that they give."""
    kernel, strides, dilations, before, after, dims = [], [], [], [], [], []
    auto_pad = g.pick("SAME_UPPER", "SAME_LOWER", "VALID") if g.chance(0.15) and not ceil_mode and not plain else None
    padded = not auto_pad and not plain and g.chance(0.5)
    for dim in x.shape[2:]:
        size = min(g.pick(1, 2, 3, 3), max(at(dim), 1))
        stride = min(g.pick(1, 1, 2), size if auto_pad else 2)
        dilation = 2 if dilates and not auto_pad and at(dim) > 4 and g.chance(0.2) else 1
        a, b = (g.rng.randrange(size if pool else 3) if padded else 0 for _ in range(2))
        room = dim + (a + b - (size - 1) * dilation - 1)
        g.require(lambda size: size > 0, dim)
        if auto_pad in ("SAME_UPPER", "SAME_LOWER"):
            count = (dim + (stride - 1)) // stride
        else:
            g.require(lambda room: room >= 0, room if not pool or dilation == 1 else room - (a + b))
            count = (room + (stride - 1) * bool(ceil_mode)) // stride + 1
            if ceil_mode:  # A last window that would start in the padding is dropped.
                count = each(lambda n, size, a, stride: n - ((n - 1) * stride >= size + a), count, dim, a, stride)
        for values, value in zip(
            (kernel, strides, dilations, before, after, dims), (size, stride, dilation, a, b, count), strict=True
        ):
            values.append(value)
    attributes = {
        "kernel_shape": kernel,
        "strides": strides if max(strides) > 1 or g.chance(0.3) else None,
        "dilations": dilations if max(dilations) > 1 else None,
        "pads": before + after if padded else None,
        "auto_pad": auto_pad,
    }
    return attributes, dims


def _bias(g, channels, dtype):
    return g.pick(None, g.weights((channels,), dtype) if g.chance(0.8) else g.constant([0] * channels, dtype))


def conv(g, x, plain=False):
    attributes, dims = window(g, x, plain=plain)
    group = g.pick(1, 1, *layout.divisors(x.shape[1]))
    channels = group * g.pick(1, 2, 3)
    w = g.weights((channels, x.shape[1] // group, *attributes["kernel_shape"]), x.dtype)
    if g.chance(0.3):
        del attributes["kernel_shape"]
    return g.Conv(x, w, _bias(g, channels, x.dtype), group=group, shape=(x.shape[0], channels, *dims), **attributes)


def conv_transpose(g, x):
    group, width = g.pick(1, *layout.divisors(x.shape[1])), g.pick(1, 2, 3)
    size, stride, spatial = g.pick(1, 2, 3), g.pick(1, 2), x.rank - 2
    before, after, extra = g.rng.randrange(size), g.pick(0, 0, size - 1), g.rng.randrange(stride)
    dims = [(d - 1) * stride + (size + extra - before - after) for d in x.shape[2:]]
    for dim in (*x.shape, *dims):
        g.require(lambda size: size > 0, dim)
    w = g.weights((x.shape[1], width, *[size] * spatial), x.dtype)
    attributes = {
        "strides": [stride] * spatial,
        "pads": [before] * spatial + [after] * spatial,
        "output_padding": [extra] * spatial,
    }
    return g.ConvTranspose(
        x, w, _bias(g, width * group, x.dtype), group=group, shape=(x.shape[0], width * group, *dims), **attributes
    )


def pool(g, x, op, plain=False):
    ceil_mode = 1 if g.opset >= 10 and op != "LpPool" and g.chance(0.25) else None
    attributes, dims = window(
        g, x, pool=True, dilates=op == "MaxPool" and g.opset >= 10, ceil_mode=ceil_mode, plain=plain
    )
    counts = g.pick(None, 1) if op == "AveragePool" else None
    return g.node(op, x, ceil_mode=ceil_mode, count_include_pad=counts, shape=(*x.shape[:2], *dims), **attributes)


def batch_norm(g, x):
    scale, bias, mean, variance = (g.weights(x.shape[1:2], x.dtype, positive=i == 3) for i in range(4))
    return g.BatchNormalization(x, scale, bias, mean, variance, epsilon=g.pick(None, 0.1))


def per_channel(g, x):
    """Constants along axis 1, a scalar, or now and then something along another axis."""
    along = (x.shape[1], *[1] * (x.rank - 2))
    shape = g.near(
        g.pick(along, (1, *along), (), (1,) * x.rank), (1, 1, *along), g.broadcast_shape(x.shape, static=True)
    )
    return g.weights(shape, x.dtype)


def affine_step(g, x, operand=per_channel):
    op, c = g.pick("Add", "Mul", "Add", "Mul", "Sub", "Div"), operand(g, x)
    return g.Div(x, c) if op == "Div" else g.either_order(op, x, c)


def linear(g, x, width=None, bias=None):
    width = width or g.pick(1, 2, 3, 4)
    y = layout.matmul(g, x, g.weights((x.shape[-1], width), x.dtype))
    return g.either_order("Add", y, g.weights((width,), x.dtype)) if (g.chance(0.6) if bias is None else bias) else y
