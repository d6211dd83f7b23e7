"""ONNX's own operator tests."""

import functools
import warnings

import numpy as np
import onnx
import pytest
from onnx import numpy_helper
from onnx.backend.test.case.node import collect_testcases

from tests.harness.graphs import RANDOM, copy_of, model_nodes


class NodeCase:
    def __init__(self, case):
        self.name, self.model, self.rtol, self.atol = case.name, case.model, case.rtol, case.atol
        inputs, outputs = ([_as_array(v) for v in values] for values in case.data_sets[0])
        self.feeds = dict(zip((i.name for i in case.model.graph.input), inputs, strict=True))
        self.expected = outputs

    @property
    def is_random(self):
        return "training_dropout" in self.name or any(node.op_type in RANDOM for node in model_nodes(self.model))

    def with_constants(self, wanted=lambda array: True):
        """The model with the wanted tensor inputs as initializers, and the feeds for the others."""
        model = copy_of(self.model)
        model.ir_version = max(model.ir_version, 4)
        del model.graph.input[:]
        for value in self.model.graph.input:
            array = self.feeds[value.name]
            if value.type.HasField("tensor_type") and wanted(array):
                model.graph.initializer.append(numpy_helper.from_array(array, value.name))
            else:
                model.graph.input.append(value)
        return model, {i.name: self.feeds[i.name] for i in model.graph.input}


def _as_array(value):
    if isinstance(value, list):
        return [_as_array(element) for element in value]
    if value is None:
        return None
    array = numpy_helper.to_array(value) if isinstance(value, onnx.TensorProto) else np.asarray(value)
    return array.astype(object) if array.dtype.kind == "U" else array


@functools.cache
def cases_by_operator():
    """A case that spells an operator out as its function is listed with that operator."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        cases = collect_testcases()
    operators = {case.name: case.model.graph.node[0].op_type for case in cases}
    grouped = {}
    for case in cases:
        operator = operators.get(case.name.partition("_expanded")[0], operators[case.name])
        grouped.setdefault(operator, []).append(NodeCase(case))
    return dict(sorted(grouped.items()))


def check_each(operator, check):
    """Runs the check on all of the operator's cases and reports every one that fails."""
    failures = []
    for case in cases_by_operator()[operator]:
        try:
            check(case)
        except Exception as error:
            failures.append(f"{case.name}: {type(error).__name__}: {error}")
    if failures:
        pytest.fail("\n".join(failures), pytrace=False)
