"""Networks with random weights, in the forms that exporters give them."""

from collections.abc import Callable
from functools import partial

import onnx
from onnx import TensorProto

from bench.builder import Builder


def _conv(g: Builder, x: str, inputs: int, outputs: int, kernel: int, stride: int = 1, group: int = 1) -> str:
    weight = g.weight(outputs, inputs // group, kernel, kernel, spread=(group / inputs) ** 0.5 / kernel)
    x = g.Conv(x, weight, kernel_shape=[kernel] * 2, strides=[stride] * 2, pads=[kernel // 2] * 4, group=group)
    scale, variance = (g.weight(outputs, mean=1, spread=0.3) for _ in range(2))
    return g.node("BatchNormalization", x, scale, g.weight(outputs), g.weight(outputs), variance)


def residual_cnn() -> onnx.ModelProto:
    """Bottleneck blocks whose BatchNormalizations were not folded."""
    g, channels = Builder(), 64
    x = g.Relu(_conv(g, g.input("images", [1, 3, 128, 128]), 3, channels, 7, 2))
    for width, blocks in [(64, 3), (128, 4), (256, 6), (512, 3)]:
        for stride in [2] + [1] * (blocks - 1):
            y = g.Relu(_conv(g, g.Relu(_conv(g, x, channels, width, 1)), width, width, 3, stride))
            shortcut = _conv(g, x, channels, 4 * width, 1, stride) if stride > 1 else x
            x, channels = g.Relu(g.Add(_conv(g, y, width, 4 * width, 1), shortcut)), 4 * width
    g.output(g.Flatten(g.GlobalAveragePool(x)), [1, channels])
    return g.model


def mobile_cnn() -> onnx.ModelProto:
    """Small, channels-last, with written-out HardSwish and a dynamic batch."""
    g, channels = Builder(), 16

    def layer(x: str, *shape: int) -> str:
        x = g.Transpose(_conv(g, g.Transpose(x, perm=[0, 3, 1, 2]), *shape), perm=[0, 2, 3, 1])
        return g.node("Div", g.Mul(x, g.Clip(g.Add(x, 3.0), 0.0, 6.0)), 6.0)

    x = layer(g.input("images", ["batch", 96, 96, 3]), 3, channels, 3, 2)
    for width in [32, 64, 64, 128, 128, 256, 256, 256, 512, 512]:
        x, channels = (
            layer(layer(x, channels, channels, 3, 1 + (width > channels), channels), channels, width, 1),
            width,
        )
    x = g.ReduceMean(x, axes=[1, 2])
    g.output(g.Reshape(x, g.sizes(g.size(x, 0), -1)), ["batch", channels])
    return g.model


def transformer(layers: int, width: int, cached: bool) -> onnx.ModelProto:
    """Every layer works out its shapes and its mask anew, and transposes its weights."""
    g, head = Builder(), 64

    def linear(x: str, inputs: int, outputs: int) -> str:
        weight = g.Transpose(g.weight(outputs, inputs, spread=inputs**-0.5), perm=[1, 0])
        return g.node("Add", g.weight(outputs), g.MatMul(x, weight))

    def norm(x: str) -> str:
        centred = g.Sub(x, g.ReduceMean(x, axes=[-1]))
        deviation = g.Sqrt(g.Add(g.ReduceMean(g.Pow(centred, 2.0), axes=[-1]), 1e-5))
        return g.node("Add", g.Mul(g.Div(centred, deviation), g.weight(width, mean=1)), g.weight(width))

    def heads(x: str, cache: str = "") -> str:
        x = linear(x, width, width)
        x = g.node(
            "Transpose", g.Reshape(x, g.sizes(g.size(x, 0), g.size(x, 1), width // head, head)), perm=[0, 2, 1, 3]
        )
        if cached and cache:
            x = g.node("Concat", g.input(cache, ["batch", width // head, "past", head]), x, axis=2)
            g.output(x, ["batch", width // head, "total", head])
        return x

    x = g.Gather(g.weight(8000, width, spread=1), g.input("ids", ["batch", "sequence"], TensorProto.INT64))
    for index in range(layers):
        h = norm(x)
        q, k, v = heads(h), heads(h, f"key_{index}"), heads(h, f"value_{index}")
        scores = g.MatMul(q, g.Transpose(k, perm=[0, 1, 3, 2]))
        scores = g.Div(scores, g.Sqrt(g.Cast(g.size(q, 3), to=TensorProto.FLOAT)))
        count = g.size(h, 1)
        later = g.Greater(g.Range(0, count, 1), g.Unsqueeze(g.Range(0, count, 1), [1]))
        masked = scores if cached else g.Add(scores, g.Where(later, -1e4, 0.0))
        h = g.Transpose(g.MatMul(g.Softmax(masked, axis=-1), v), perm=[0, 2, 1, 3])
        x = g.Add(x, linear(g.Reshape(h, g.sizes(g.size(h, 0), g.size(h, 1), width)), width, width))
        h = linear(norm(x), width, 4 * width)
        h = g.Mul(g.Mul(h, g.Add(g.Erf(g.Div(h, 2**0.5)), 1.0)), 0.5)
        x = g.Add(x, linear(h, 4 * width, width))
    g.output(x, ["batch", "sequence", width])
    return g.model


NETWORKS: dict[str, Callable[[], onnx.ModelProto]] = {
    "mobile_cnn": mobile_cnn,
    "residual_cnn": residual_cnn,
    "deep_decoder": partial(transformer, 24, 128, cached=True),
    "wide_encoder": partial(transformer, 12, 768, cached=False),
}
