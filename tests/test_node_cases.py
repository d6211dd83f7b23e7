"""ONNX's own operator tests, as they are and with their inputs as constants."""

import pytest

import onnxtrim
from tests.harness import promise
from tests.harness.graphs import constants
from tests.harness.node_cases import cases_by_operator, check_each
from tests.harness.outputs import TOLERANCES, difference
from tests.harness.runtime import RunError, Session


def simplified(model):
    result, _ = onnxtrim.simplify(model)
    promise.check_valid(model, result)
    promise.check_interface(model, result)
    return result


def check_run(case, model, result, feeds):
    """Where ONNX Runtime can run the original, its outputs are the measure."""
    if case.is_random:
        return
    try:
        outputs = Session(model).run(feeds)
    except RunError:
        return
    promise.check_same_outputs(model, result, [(feeds, outputs)])


def folded_outputs(model):
    """By position, the outputs that no longer need computing."""
    known = constants(model.graph)
    for node in model.graph.node:
        if node.op_type == "Identity" and node.input[0] in known:
            known[node.output[0]] = known[node.input[0]]
    return {index: known[o.name] for index, o in enumerate(model.graph.output) if o.name in known}


def check_as_is(case):
    result = simplified(case.model)
    check_run(case, case.model, result, case.feeds)
    promise.check_idempotent(result, {})


def check_with_constant_inputs(case):
    model, feeds = case.with_constants()
    result = simplified(model)
    folded = folded_outputs(result)
    for index, value in folded.items():
        by_type = TOLERANCES.get(value.dtype.name, 0)
        wrong = difference(case.expected[index], value, max(case.rtol, by_type), max(case.atol, by_type / 10))
        assert not wrong, f"output {index} is folded wrongly: {wrong}"
    if len(folded) < len(case.expected):
        check_run(case, model, result, feeds)


@pytest.mark.parametrize("operator", cases_by_operator())
def test_as_is(operator):
    check_each(operator, check_as_is)


@pytest.mark.parametrize("operator", cases_by_operator())
def test_with_constant_inputs(operator):
    check_each(operator, check_with_constant_inputs)


def test_folded_values_are_reached():
    """Otherwise the test above could pass without looking at one."""
    for case in cases_by_operator()["Concat"]:
        assert len(folded_outputs(simplified(case.with_constants()[0]))) == 1
