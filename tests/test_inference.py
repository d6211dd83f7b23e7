"""Every inferred shape agrees with execution."""

import numpy as np
import onnx
import pytest
from onnx import helper

import onnxtrim
from tests.fuzz.generator import generate
from tests.harness.graphs import to_text
from tests.harness.inference import check_inferred_shapes
from tests.harness.node_cases import cases_by_operator, check_each
from tests.harness.promise import BrokenPromise

MOST_VARIED_ELEMENTS = 2000
CONCAT = """<ir_version: 10, opset_import: ["" : 18]>
g (float[N, 2] a, float[M, 2] b) => (float[?, ?] y) <{}> {{ t = Concat <axis = 0> (a, b)  y = Relu(t) }}"""
CONCAT_FEEDS = [{"a": np.zeros((n, 2), "float32"), "b": np.zeros((m, 2), "float32")} for n, m in ((0, 1), (2, 3))]


def is_small_integer(array):
    """Such inputs are mostly axes, sizes or counts."""
    return array.dtype.kind == "i" and array.ndim <= 1 and array.size <= 8


def make_symbolic(model):
    """Names every dim of the data inputs, and turns the outputs into inner values."""
    graph = model.graph
    for index, value in enumerate(graph.input):
        tensor = value.type.tensor_type
        if len(tensor.shape.dim) > 1 or tensor.elem_type != onnx.TensorProto.INT64:
            for axis, dim in enumerate(tensor.shape.dim):
                dim.dim_param = f"d{index}_{axis}"
    del graph.value_info[:]
    if all(opset.domain for opset in model.opset_import):
        model.opset_import.add(domain="", version=18)
    for value in graph.output:
        if value.type.HasField("tensor_type"):
            graph.node.append(helper.make_node("Identity", [value.name], [value.name + "_out"]))
            value.name += "_out"
            value.type.tensor_type.ClearField("shape")


def varied(feeds):
    """The feeds, then with one size changed wherever it occurs, so that dims that must agree still do."""
    yield feeds
    data = {k: v for k, v in feeds.items() if isinstance(v, np.ndarray) and not is_small_integer(v)}
    if sum(v.size for v in data.values()) > MOST_VARIED_ELEMENTS:
        return
    for old in sorted({size for array in data.values() for size in array.shape}):
        for new in (1, old + 1, 2 * old + 3):
            yield feeds | {k: np.resize(v, [new if size == old else size for size in v.shape]) for k, v in data.items()}


def check_node_case(case):
    has_operands = any(isinstance(v, np.ndarray) and is_small_integer(v) for v in case.feeds.values())
    for wanted in (is_small_integer, lambda array: False)[: 1 + has_operands]:
        model, feeds = case.with_constants(wanted)
        make_symbolic(model)
        # Attention has one length for each sample, and ONNX Runtime lets another batch size through.
        check_inferred_shapes(model, [feeds] if "nonpad_kv_seqlen" in case.feeds else varied(feeds))


@pytest.mark.parametrize("operator", cases_by_operator())
def test_node_cases(operator):
    check_each(operator, check_node_case)


@pytest.mark.parametrize("first_seed", range(0, 1000, 100))
def test_generated_graphs(first_seed):
    checked = 0
    for seed in range(first_seed, first_seed + 100):
        case = generate(seed)
        try:
            checked += check_inferred_shapes(case.model, case.all_feeds)
        except BrokenPromise as error:
            pytest.fail(f"seed {seed}: {error}\n{to_text(case.model)}", pytrace=False)
    assert checked > 1000


def test_formulas_are_reached():
    assert check_inferred_shapes(onnx.parser.parse_model(CONCAT.format("")), CONCAT_FEEDS) == 4


@pytest.mark.parametrize("claim", ['float["max(N, M)", 2]', "float[M, 2]", "float[?, 3]", "float[?]", "int64[?, 2]"])
def test_a_false_claim_is_caught(claim, monkeypatch):
    annotated = onnx.parser.parse_model(CONCAT.format(f"{claim} t"))
    monkeypatch.setattr(onnxtrim, "simplify", lambda model, **options: (annotated, True))
    with pytest.raises(BrokenPromise):
        check_inferred_shapes(onnx.parser.parse_model(CONCAT.format("")), CONCAT_FEEDS)
