"""Graphs that are well-formed protobuf, but cannot run or ask for too much. They pass through, and quickly."""

import onnx
import pytest

import onnxtrim
from tests.harness.text_models import inferred_dims, operators, simplified, text_model

CONSTANTS = """float[2] f = {1, 2}, double[2] d = {1, 2}, int64[2] i = {0, 1}, int64[1] two = {2}, bool yes = {1},
    string[2] s = {"a", "b"}"""
BRANCH = "b () => (float[2] r) { r = Neg (x) }"

# Each would fold or be dropped if it fitted its schema.
MISFITS = {
    "too few inputs": "y = Sum ()",
    "too many inputs": "y = Identity (x, f)",
    "omitted input": 'y = Max (f, "", f)',
    "omitted data": 'y = Cast <to = 1> ("")',
    "too many outputs": "y, z = Neg (f)",
    "omitted first output": '"", y = Dropout (f)',
    "missing attribute": "y = Concat (f, f)",
    "stray attribute": "y = Identity <stray = 1> (x)",
    "attribute of another type": "y = Transpose <perm = 0> (x)",
    "repeated attribute": "y = Concat <axis = 0, axis = 5> (f, f)",
    "mixed element types": "y = Where (yes, f, d)",
    "floats for indices": "y = Reshape (x, f)",
    "strings for numbers": "y = Sum (s)",
    "tensor for a sequence": "y = SequenceLength (f)",
    "more outputs than the branches": f"y, z = If <then_branch = {BRANCH}, else_branch = {BRANCH}> (yes)",
}


def model_of(nodes, inputs="float[2] x", constants=CONSTANTS, opset=18):
    model = text_model(f"g ({inputs}) => (float y) <{constants}> {{ {nodes} }}", f'"" : {opset}')
    model.graph.output[0].ClearField("type")
    return model


def result_of(model, **options):
    return onnxtrim.simplify(model, **options)[0]


@pytest.mark.parametrize("name", MISFITS)
def test_a_node_that_does_not_fit_its_schema_is_carried(name):
    model = model_of(MISFITS[name])
    (before,), (after,) = model.graph.node, result_of(model).graph.node
    assert (after.op_type, after.input, after.output) == (before.op_type, before.input, before.output)
    assert [(a.name, a.type) for a in after.attribute] == [(a.name, a.type) for a in before.attribute]


def test_the_graph_around_a_misfit_is_simplified():
    model = model_of("a = Identity (x)  b = Relu <stray = 1> (a)  c = Identity (b)  y = Neg (c)")
    assert operators(result_of(model).graph) == ["Relu", "Neg"]


def test_a_float_type_that_only_later_opsets_allow_is_no_misfit():
    assert operators(result_of(model_of("a = Identity (x)  y = Neg (a)", "bfloat16[2] x", opset=11)).graph) == ["Neg"]


def test_a_call_may_not_make_a_misfit_of_a_body():
    model = text_model(
        """g (float[2] x) => (float[2] y) <bool[2] c = {0, 1}, int8[2] i = {1, 2}, double[2] d = {1, 2}>
        { y = local.F (c, i, d) }
        <domain: "local", opset_import: ["" : 18]> F (c, a, b) => (r) { r = Where (c, a, b) }""",
        '"" : 18, "local" : 1',
    )
    assert operators(result_of(model).functions[0]) == ["Where"]


def test_ranks_cannot_double_for_ever():
    nodes = "\n".join(f"v{n + 1} = Gather (v{n}, v{n})" for n in range(60))
    assert len(result_of(model_of(f"{nodes}  y = Neg (v60)", "int64[1, 1] v0")).graph.node) == 61


def test_a_shape_too_large_to_exist_counts_as_unknown():
    assert inferred_dims(model_of("t = Neg (x)  y = Abs (t)", f"float[{2**62}, 4] x"), "t") is None


@pytest.mark.parametrize(
    ("nodes", "constants"),
    [
        ("y = Expand (s, n)", f'string[1] s = {{"{"a" * 100_000}"}}, int64[1] n = {{1000000}}'),
        ("y = LRN <size = 2147483647> (c)", "float[1, 1, 1, 1] c = {1}"),
        (
            f"y = MaxPool <kernel_shape = {[10**6] * 2}, pads = {[500_000] * 4}, strides = [9, 9]> (c)",
            "float[1, 1, 1, 1] c = {1}",
        ),
    ],
    ids=["long strings", "wide LRN", "wide pool"],
)
def test_the_runtime_is_not_asked_for_unbounded_work(nodes, constants):
    model = model_of(nodes, constants=constants)
    result, report = onnxtrim.simplify_with_report(model)
    assert (operators(result.graph), report.notes) == (operators(model.graph), [])


def test_a_loop_without_end_stays():
    body = "b (int64 n, bool go, float[2] v) => (bool on, float[2] w) { on = Identity (go)  w = Neg (v) }"
    assert operators(result_of(model_of(f'y = Loop <body = {body}> ("", yes, f)')).graph) == ["Loop"]


@pytest.mark.parametrize("op_type", ["Div", "Mod"])
def test_a_64_bit_division_that_traps_stays(op_type):
    model = model_of(f"y = {op_type} (a, b)", constants=f"int64 a = {{{-(2**63)}}}, int64 b = {{-1}}")
    assert operators(result_of(model).graph) == [op_type]


def test_conflicting_value_info_is_replaced():
    model = text_model("g (float[N, 2] x) => (int64[2] y, float[N, 2] z) { t = Neg (x)  y = Shape (t)  z = Abs (t) }")
    model.graph.value_info.extend(
        onnx.helper.make_tensor_value_info("t", onnx.TensorProto.FLOAT, dims) for dims in ([7, 2], [3])
    )
    assert "Shape" in operators(simplified(model).graph)
