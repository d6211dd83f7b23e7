"""Turns a seed into one of the rule tests with a few small changes, which finds the near misses that nobody wrote."""

import contextlib
import functools
import random
from pathlib import Path

import numpy as np
import onnx
from onnx import AttributeProto, TensorProto, helper, numpy_helper

from tests.fuzz.generator import Case
from tests.fuzz.operators import newest_opset
from tests.harness.feeds import edge_bindings, fed_inputs, make_feeds
from tests.harness.graphs import RANDOM, model_nodes, subgraphs
from tests.harness.rule_file import parse_model, read_cases
from tests.harness.use import JUMPS

RULE_TESTS = Path(__file__).parent.parent / "rules"
MOST_ATTEMPTS = 50
MOST_FEEDS = 6
LOOKALIKES = [
    ["Add", "Sub", "Mul", "Div"],
    ["Min", "Max"],
    ["Less", "LessOrEqual", "Greater", "GreaterOrEqual", "Equal"],
    ["And", "Or", "Xor"],
    ["Relu", "Abs", "Neg", "Sigmoid", "Tanh", "Erf", "Softplus", "Identity"],
    ["Softmax", "LogSoftmax"],
    ["ReduceSum", "ReduceMean", "ReduceMax", "ReduceMin", "ReduceL2"],
    ["ArgMax", "ArgMin"],
    ["Conv", "ConvTranspose"],
    ["MaxPool", "AveragePool"],
    ["Squeeze", "Unsqueeze"],
    ["Reshape", "Expand", "Tile"],
    ["Gather", "GatherElements"],
]
WORDS = {
    "auto_pad": ["SAME_UPPER", "SAME_LOWER", "VALID"],
    "mode": ["constant", "reflect", "edge", "nearest", "linear", "DCR", "CRD"],
    "coordinate_transformation_mode": ["asymmetric", "align_corners", "pytorch_half_pixel", "half_pixel"],
    "nearest_mode": ["floor", "ceil", "round_prefer_ceil"],
    "reduction": ["add", "mul", "max"],
    "direction": ["reverse", "bidirectional"],
    "approximate": ["tanh", "none"],
}


def changes_interface(case):
    return "unused_output" in case.options or case.rule == "name_input_dims"


@functools.cache
def rule_cases():
    cases = [case for path in sorted(RULE_TESTS.glob("*.txt")) for case in read_cases(path.read_text(encoding="utf-8"))]
    # The oracle compares whole interfaces, and random numbers depend on a node's place.
    return [
        case
        for case in cases
        if case.runs and not changes_interface(case) and not any(op in case.before for op in RANDOM)
    ]


def mutate(seed):
    rng = random.Random(seed)
    case = rng.choice(rule_cases())
    for _ in range(MOST_ATTEMPTS):
        model = parse_model(case.before)
        _loosen_shapes(model)
        with contextlib.suppress(ValueError, onnx.shape_inference.InferenceError, onnx.checker.ValidationError):
            if all(rng.choice(CHANGES)(rng, model) for _ in range(rng.choice([1, 1, 2, 3]))):
                _require_valid(model)
                # A changed input must still hold the values that the case gives it.
                for binding in case.bindings or []:
                    make_feeds(model, binding, seed)
                break
    else:
        model = parse_model(case.before)
    own = case.bindings or []
    bindings = [binding | (rng.choice(own) if own else {}) for binding in edge_bindings(model)]
    bindings = bindings[:1] + rng.sample(bindings, min(len(bindings), MOST_FEEDS - 1))
    all_feeds = [make_feeds(model, binding, seed + index) for index, binding in enumerate(bindings)]
    options = case.options | ({"aggressive": True} if rng.random() < 0.2 else {})
    return Case(model, all_feeds, options, None if case.is_gentle else rng.choice(JUMPS))


def _require_valid(model):
    onnx.shape_inference.infer_shapes(model, check_type=True, strict_mode=True)
    context = onnx.checker.C.CheckerContext()
    context.ir_version = model.ir_version
    context.opset_imports = {o.domain: o.version for o in model.opset_import}
    for node in model.graph.node:
        if not node.domain and not subgraphs(node):
            onnx.checker.check_node(node, context)


def _graphs(model):
    return [model.graph, *(graph for node in model_nodes(model) for graph in subgraphs(node))]


def _loosen_shapes(model):
    """Only the model's inputs keep theirs, so that no change contradicts a declaration."""
    for value in [*model.graph.output, *(v for body in _graphs(model)[1:] for v in (*body.input, *body.output))]:
        if value.type.tensor_type.shape.dim:
            value.type.tensor_type.ClearField("shape")


def _pick(rng, candidates):
    return rng.choice(candidates) if candidates else None


def _near(rng, number):
    return rng.choice([number + 1, number - 1, -number, 0, 1, -1, 2, number * 2])


def _constant(rng, model):
    tensors = [tensor for graph in _graphs(model) for tensor in graph.initializer]
    return _pick(rng, [t for t in tensors if t.data_type <= TensorProto.DOUBLE and t.data_type != TensorProto.STRING])


def _store(tensor, array):
    tensor.CopyFrom(numpy_helper.from_array(array, tensor.name))
    return True


# Each change says whether it found something to change.


def change_an_element(rng, model):
    if not (tensor := _constant(rng, model)) or 0 in tensor.dims:
        return False
    array = numpy_helper.to_array(tensor).copy()
    index = rng.randrange(array.size)
    number = array.flat[index].item()
    if not abs(number) < 1e4:
        return False
    array.flat[index] = np.array(_near(rng, number)).astype(array.dtype)
    return _store(tensor, array)


def reshape_a_constant(rng, model):
    if not (tensor := _constant(rng, model)):
        return False
    array = numpy_helper.to_array(tensor)
    return _store(tensor, rng.choice([array[None], array[..., None], array.squeeze(), array.T]))


def change_an_attribute(rng, model):
    attribute = _pick(rng, [a for node in model_nodes(model) for a in node.attribute if not a.ref_attr_name])
    if attribute is None:
        return False
    if attribute.type == AttributeProto.INT:
        attribute.i = _near(rng, attribute.i) if attribute.name in ("axis", "start", "end") else 1 - attribute.i
        return attribute.i >= 0 or attribute.name in ("axis", "start", "end")
    if attribute.type == AttributeProto.FLOAT:
        attribute.f *= rng.choice([0.5, 2])
    elif attribute.name == "perm":
        attribute.ints[:] = rng.sample(list(attribute.ints), len(attribute.ints))
    elif attribute.ints:
        index = rng.randrange(len(attribute.ints))
        attribute.ints[index] += rng.choice([-1, 1]) if abs(attribute.ints[index]) < 1e4 else 0
        return attribute.ints[index] > 0 or attribute.name not in ("strides", "dilations", "kernel_shape")
    elif attribute.name in WORDS:
        attribute.s = rng.choice(WORDS[attribute.name]).encode()
    return True


def add_or_drop_an_attribute(rng, model):
    node = _pick(rng, [n for n in model_nodes(model) if not n.domain and onnx.defs.has(n.op_type)])
    if node is None or not (known := onnx.defs.get_schema(node.op_type).attributes):
        return False
    name = rng.choice(sorted(known))
    present = [a for a in node.attribute if a.name == name]
    if present:
        node.attribute.remove(present[0])
        return not known[name].required
    values = {
        AttributeProto.INT: [0, 1, 1, -1] if name == "axis" else [0, 1, 1],
        AttributeProto.FLOAT: [0.5, 2.0],
        AttributeProto.INTS: [[1, 0, 0, 1], [0, 1]] if name == "pads" else [[2], [1, 2], [2, 2]],
        AttributeProto.STRING: WORDS.get(name),
    }.get(int(known[name].type))
    if values:
        node.attribute.append(helper.make_attribute(name, rng.choice(values)))
    return bool(values)


def change_an_operator(rng, model):
    pair = _pick(rng, [(n, ops) for n in model_nodes(model) for ops in LOOKALIKES if n.op_type in ops])
    if pair:
        pair[0].op_type = rng.choice(pair[1])
    return bool(pair)


def swap_operands(rng, model):
    if node := _pick(rng, [n for n in model_nodes(model) if len(n.input) > 1 and all(n.input) and not subgraphs(n)]):
        a, b = rng.sample(range(len(node.input)), 2)
        node.input[a], node.input[b] = node.input[b], node.input[a]
    return bool(node)


def read_another_value(rng, model):
    graph = model.graph
    index = _pick(rng, [i for i, node in enumerate(graph.node) if node.input and not subgraphs(node)])
    if index is None:
        return False
    names = [v.name for v in (*graph.input, *graph.initializer)] + [o for n in graph.node[:index] for o in n.output]
    graph.node[index].input[rng.randrange(len(graph.node[index].input))] = rng.choice(names)
    return True


def expose_a_value(rng, model):
    outputs = {o.name for o in model.graph.output}
    inner = onnx.shape_inference.infer_shapes(model).graph.value_info
    if value := _pick(rng, [v for v in inner if v.name not in outputs and v.type.tensor_type.elem_type]):
        model.graph.output.append(helper.make_tensor_value_info(value.name, value.type.tensor_type.elem_type, None))
    return bool(value)


def change_a_dim(rng, model):
    dims = [dim for value in fed_inputs(model) for dim in value.type.tensor_type.shape.dim]
    if not dims:
        return False
    dim = rng.choice(dims)
    if rng.random() < 0.5:
        dim.dim_param = rng.choice(["N", "other"])
    else:
        dim.dim_value = rng.choice([1, 2, dim.dim_value + 1, max(dim.dim_value, 2) * 2])
    return True


def change_the_opset(rng, model):
    if model.functions or len(model.opset_import) > 1:
        return False
    version = model.opset_import[0].version = rng.randint(9, newest_opset())
    return all(onnx.defs.has(node.op_type, version) for node in model_nodes(model))


CHANGES = [
    *[change_an_element, change_an_attribute, change_a_dim] * 2,
    reshape_a_constant,
    add_or_drop_an_attribute,
    change_an_operator,
    swap_operands,
    read_another_value,
    expose_a_value,
    change_the_opset,
]
