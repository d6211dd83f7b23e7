"""Graphs of any number of nodes, each in a shape that invites quadratic work. They are written as ONNX text."""

from collections.abc import Callable, Iterable

import onnx
import onnx.parser

DEEPEST_IF = 24


def _model(inputs: str, constants: Iterable[str], nodes: Iterable[str], result: str) -> onnx.ModelProto:
    body = "\n".join(nodes)
    text = f"g ({inputs}) => (float[] y) <{', '.join(['int64 zero = {0}', *constants])}> {{ {body} y = Abs({result}) }}"
    return onnx.parser.parse_model(f'<ir_version: 8, opset_import: ["" : 17]> {text}')


def _steps(count: int, inputs: str, step: str, constants: Iterable[str] = ()) -> onnx.ModelProto:
    """Repeats `step`, which makes x{j} from x{i}."""
    return _model(inputs, constants, (step.format(i=i, j=i + 1) for i in range(count)), f"x{count}")


def chain(nodes: int) -> onnx.ModelProto:
    return _steps(nodes // 3, "float[N, 8] x0", "a{i} = Relu(x{i}) b{i} = Identity(a{i}) x{j} = Sin(b{i})")


def fan_out(nodes: int) -> onnx.ModelProto:
    return _steps(nodes // 2, "float[N, 8] x0", "a{i} = LeakyRelu<alpha = {j}.5>(x0) x{j} = Add(x{i}, a{i})")


def huge_concat(nodes: int) -> onnx.ModelProto:
    parts = (f"a{i} = LeakyRelu<alpha = {i}.5>(x)" for i in range(nodes))
    whole = f"whole = Concat<axis = 1>({', '.join(f'a{i}' for i in range(nodes))})"
    return _model("float[N, 8] x", [], [*parts, whole], "whole")


def _constants(nodes: int, last_element: Callable[[int], int]) -> onnx.ModelProto:
    constants = (f"float[8] c{i} = {{1, 2, 3, 4, 5, 6, 7, {last_element(i)}}}" for i in range(nodes // 2))
    return _steps(nodes // 2, "float[N, 8] x0", "a{i} = Mul(x{i}, c{i}) x{j} = Sin(a{i})", constants)


def equal_constants(nodes: int) -> onnx.ModelProto:
    return _constants(nodes, lambda _: 8)


def nearly_equal_constants(nodes: int) -> onnx.ModelProto:
    return _constants(nodes, lambda index: index)


def _branch(name: str, depth: int) -> str:
    inner = f"{name}t = Sin(x{{i}})" if depth == 1 else _branch(f"{name}t", depth - 1)
    return (
        f"{name} = If(c{depth}) <then_branch = t() => (float[] {name}t) {{{{ {inner} }}}}, "
        f"else_branch = e() => (float[] {name}e) {{{{ {name}e = Cos(x{{i}}) }}}}>"
    )


def _ifs(nodes: int, depth: int) -> onnx.ModelProto:
    inputs = ", ".join(["float[N, 8] x0", *(f"bool c{level + 1}" for level in range(depth))])
    return _steps(nodes // (2 * depth + 1), inputs, _branch("x{j}", depth))


def small_ifs(nodes: int) -> onnx.ModelProto:
    return _ifs(nodes, 1)


def nested_ifs(nodes: int) -> onnx.ModelProto:
    return _ifs(nodes, DEEPEST_IF)


def shape_arithmetic(nodes: int) -> onnx.ModelProto:
    step = """s{i} = Shape(x{i}) n{i} = Gather(s{i}, zero) d{i} = Mul(n{i}, two) h{i} = Div(d{i}, two)
        u{i} = Unsqueeze(h{i}, first) t{i} = Concat<axis = 0>(u{i}, rest) r{i} = Reshape(x{i}, t{i}) x{j} = Sin(r{i})"""
    constants = ["int64 two = {2}", "int64[1] first = {0}", "int64[1] rest = {8}"]
    return _steps(nodes // 8, "float[N, 8] x0", step, constants)


def transpose_ladder(nodes: int) -> onnx.ModelProto:
    step = """a{i} = Transpose<perm = [0, 2, 1]>(x{i}) b{i} = Sin(a{i}) c{i} = Transpose<perm = [0, 2, 1]>(b{i})
        x{j} = Add(c{i}, x{i})"""
    return _steps(nodes // 4, "float[N, 4, 8] x0", step)


def conv_and_batch_norm(nodes: int) -> onnx.ModelProto:
    step = "a{i} = Conv(x{i}, w{i}) b{i} = BatchNormalization(a{i}, s, b, b, s) x{j} = Relu(b{i})"
    weights = [f"float[2, 2, 1, 1] w{i} = {{1, 2, 3, {i}}}" for i in range(nodes // 3)]
    return _steps(nodes // 3, "float[N, 2, 4, 4] x0", step, ["float[2] s = {1, 2}", "float[2] b = {3, 4}", *weights])


SHAPES = [
    chain,
    fan_out,
    huge_concat,
    equal_constants,
    nearly_equal_constants,
    small_ifs,
    nested_ifs,
    shape_arithmetic,
    transpose_ladder,
    conv_and_batch_norm,
]
