"""Whether two models are the same graph, however they spell it.

Ignored: inner names, node order, how constants are stored and shared, trailing omitted operands, attributes at their
default, the operand order of commutative operators, and all shapes but the inputs'.
"""

import itertools
from collections import Counter

import numpy as np
import onnx
from onnx import AttributeProto, helper, numpy_helper

from tests.harness.graphs import constants, free_names
from tests.harness.outputs import difference

COMMUTATIVE = {"Add", "Mul", "And", "Or", "Xor", "Equal", "Min", "Max", "Sum", "Mean"}
COMMUTATIVE |= {"BitwiseAnd", "BitwiseOr", "BitwiseXor"}


def structural_difference(expected, actual):
    """Says where the models differ; None when they do not."""
    for what, describe in (("inputs", _inputs), ("outputs", _outputs), ("functions", _functions)):
        if (wanted := list(describe(expected))) != (found := list(describe(actual))):
            return f"the {what} are {found}, not {wanted}"
    opsets = {o.domain: o.version for o in expected.opset_import}
    functions = (_functions(m).values() for m in (expected, actual))
    for wanted, found in [(expected.graph, actual.graph), *zip(*functions, strict=True)]:
        matcher = _Matcher(opsets)
        if not matcher.same_graph(_Scope(wanted), _Scope(found)):
            return matcher.first_mismatch
    return None


def _inputs(model):
    return [helper.printable_value_info(i) for i in model.graph.input]


def _outputs(model):
    return [o.name for o in model.graph.output]


def _functions(model):
    return dict(sorted(((f.domain, f.name, f.overload), f) for f in model.functions))


def _without_trailing_omissions(names):
    names = list(names)
    while names and not names[-1]:
        names.pop()
    return names


class _Scope:
    """A graph or function body, with what each of its names stands for."""

    def __init__(self, graph, outer=None):
        self.outer, self.depth = outer, outer.depth + 1 if outer else 0
        self.inputs = [getattr(i, "name", i) for i in graph.input]
        self.outputs = [getattr(o, "name", o) for o in graph.output]
        self.constants = constants(graph)
        nodes = [n for n in graph.node if not (n.op_type == "Constant" and n.output[0] in self.constants)]
        self.producers = {name: node for node in nodes for name in node.output}
        self.operators = Counter(node.op_type for node in nodes)
        read = {*free_names(nodes), *self.outputs}
        self.operators.update("unread constant" for name in self.constants if name not in read)

    def owner(self, name):
        if self.outer is None or name in self.producers or name in self.constants or name in self.inputs:
            return self
        return self.outer.owner(name)

    def is_constant(self, name):
        return name in self.owner(name).constants

    def describe(self, name):
        if name in self.constants:
            return f"the constant {self.constants[name].dtype} {self.constants[name].tolist()}"
        return f"{name} from {self.producers[name].op_type}" if name in self.producers else f"the input {name}"


class _Matcher:
    def __init__(self, opsets):
        self.opsets, self.known, self.first_mismatch = opsets, {}, None

    def mismatch(self, text):
        self.first_mismatch = self.first_mismatch or text
        return False

    def same_graph(self, left, right):
        if left.operators != right.operators:
            missing, extra = dict(left.operators - right.operators), dict(right.operators - left.operators)
            return self.mismatch(f"missing {missing}, extra {extra}")
        if len(left.inputs) != len(right.inputs):
            return self.mismatch(f"a body takes {right.inputs}, not {left.inputs}")
        return self.same_values(left, left.outputs, right, right.outputs)

    def same_values(self, left, left_names, right, right_names):
        if len(left_names) != len(right_names):
            return self.mismatch(f"{list(right_names)} stand for {left_names}")
        return all(self.same_value(left, a, right, b) for a, b in zip(left_names, right_names, strict=True))

    def same_value(self, left, a, right, b):
        if not a or not b:
            return a == b or self.mismatch(f"only one side omits the operand {a or b}")
        key = left.owner(a), a, right.owner(b), b
        if key not in self.known:
            self.known[key] = self.same_definition(*key)
        return self.known[key] or self.mismatch(f"{key[2].describe(b)} stands for {key[0].describe(a)}")

    def same_definition(self, left, a, right, b):
        if a in left.constants and b in right.constants:
            return _same_array(left.constants[a], right.constants[b])
        if left.depth != right.depth:
            return False
        if a in left.inputs and b in right.inputs:
            return left.inputs.index(a) == right.inputs.index(b)
        if a not in left.producers or b not in right.producers:
            return False
        one, other = left.producers[a], right.producers[b]
        return list(one.output).index(a) == list(other.output).index(b) and self.same_node(left, one, right, other)

    def same_node(self, left, one, right, other):
        if (one.domain, one.op_type) != (other.domain, other.op_type):
            return False
        if len(_without_trailing_omissions(one.output)) != len(_without_trailing_omissions(other.output)):
            return self.mismatch(f"{one.op_type} gives {list(other.output)}, not {list(one.output)}")
        wanted, found = self.attributes(one), self.attributes(other)
        for name in sorted(wanted.keys() | found.keys()):
            if (
                name not in wanted
                or name not in found
                or not self.same_attribute(left, wanted[name], right, found[name])
            ):
                return self.mismatch(f"the attribute {name} of {one.op_type} differs")
        operands, candidates = (_without_trailing_omissions(node.input) for node in (one, other))
        orders = [candidates]
        if one.op_type in COMMUTATIVE:
            # The first order tried names the mismatch, so it pairs constants with constants.
            operands.sort(key=left.is_constant)
            orders = itertools.permutations(sorted(candidates, key=right.is_constant))
        earlier = self.first_mismatch
        if not any(self.same_values(left, operands, right, order) for order in orders):
            return False
        self.first_mismatch = earlier  # An operand order that did not fit is no mismatch.
        return True

    def attributes(self, node):
        defaults = {}
        if onnx.defs.has(node.op_type, self.opsets.get(node.domain, 1), node.domain):
            schema = onnx.defs.get_schema(node.op_type, self.opsets.get(node.domain, 1), node.domain)
            defaults = {name: a.default_value for name, a in schema.attributes.items() if a.default_value.type}
        written = {a.name: a for a in node.attribute if not _is_default_list(a)}
        return defaults | written

    def same_attribute(self, left, one, right, other):
        if (one.type, one.ref_attr_name) != (other.type, other.ref_attr_name):
            return False
        if one.ref_attr_name:
            return True
        if one.type == AttributeProto.GRAPH:
            return self.same_graph(_Scope(one.g, left), _Scope(other.g, right))
        if one.type == AttributeProto.TENSOR:
            return _same_array(numpy_helper.to_array(one.t), numpy_helper.to_array(other.t))
        a, b = helper.get_attribute_value(one), helper.get_attribute_value(other)
        if one.type in (AttributeProto.FLOAT, AttributeProto.FLOATS):
            return _same_array(np.array(a, np.float32), np.array(b, np.float32))
        return a == b


def _is_default_list(attribute):
    """Defaults that depend on the rank, which a schema gives only in prose."""
    default = {"pads": 0, "output_padding": 0, "strides": 1, "dilations": 1}.get(attribute.name)
    return not attribute.ref_attr_name and set(attribute.ints) == {default}


def _same_array(expected, actual):
    # Small beside the largest element, so that a tiny epsilon is still told from zero.
    finite = np.abs(expected[np.isfinite(expected)]) if expected.dtype.kind == "f" else np.zeros(0)
    return not difference(expected, actual, atol=1e-6 * float(finite[finite < 1e4].max(initial=0)))
