"""A model's own functions: inlined, simplified where they are, and inferred through."""

import onnx
import pytest

import onnxtrim
from tests.harness.graphs import model_nodes
from tests.harness.text_models import inferred_dims, operators, simplified, text_model

IMPORTS = '"" : 18, "local" : 1'
SIGNATURE = "g (float[N, 2] x) => (float[N, 2] y)"


def function(text, imports=IMPORTS, overload=""):
    return f'\n<domain: "local", overload: "{overload}", opset_import: [{imports}]>\n{text}'


def model_with(graph, *functions, imports=IMPORTS):
    return text_model(graph + "".join(functions), imports)


def inlined(model):
    result = simplified(model, inline_functions=True)
    assert not result.functions
    assert "local" not in {opset.domain for opset in result.opset_import}
    return result


def doubling(levels):
    """A few lines that stand for 2 ** levels nodes."""
    functions = [function(f"f{n + 1} (a) => (b) {{ t = local.f{n} (a)  b = local.f{n} (t) }}") for n in range(levels)]
    graph = f"{SIGNATURE} {{ y = local.f{levels} (x) }}"
    return model_with(graph, function("f0 (a) => (b) { b = Sin (a) }"), *functions)


def test_attributes_pass_through_nested_calls():
    model = model_with(
        f"{SIGNATURE} {{ t = local.outer <rate = 0.5> (x)  y = local.outer (t) }}",
        function(
            "outer <rate> (a) => (b) { t = local.inner <slope: float = @rate> (a)  b = Elu <alpha: float = @rate> (t) }"
        ),
        function("inner <slope: float = 0.25> (a) => (t) { t = Selu <alpha: float = @slope> (a) }"),
    )
    result, _ = onnxtrim.simplify(model, inline_functions=True)
    found = [(node.op_type, [a.f for a in node.attribute]) for node in result.graph.node]
    assert found == [("Selu", [0.5]), ("Elu", [0.5]), ("Selu", [0.25]), ("Elu", [])]


def test_a_resolved_node_is_simplified():
    model = model_with(
        f"{SIGNATURE} {{ y = local.f <type = 1, k = float {{3}}> (x) }}",
        function("""f <type, k> (a) => (b) {
            c = Constant <value: tensor = @k> ()  d = Mul (c, c)  t = Cast <to: int = @type> (a)  b = Add (t, d) }"""),
    )
    assert operators(inlined(model).graph) == ["Add"]


def test_overloads_are_told_apart():
    model = model_with(
        f"{SIGNATURE} {{ t = local.f:one (x)  y = local.f:two (t) }}",
        function("f (a) => (b) { b = Sin (a) }", overload="one"),
        function("f (a) => (b) { b = Cos (a) }", overload="two"),
    )
    assert operators(inlined(model).graph) == ["Sin", "Cos"]


def test_inputs_and_outputs_may_be_omitted():
    model = model_with(
        f'{SIGNATURE} <float k = {{0.5}}> {{ t = local.f (x, "", k)  "", y = local.f (t, k) }}',
        function("f (a, low, high) => (b, c) { t = Clip (a, low, high)  b = Sin (t)  c = Cos (t) }"),
    )
    result, _ = onnxtrim.simplify(model, inline_functions=True, perform_optimization=False)
    clips = [[name == "k" for name in node.input[1:]] for node in result.graph.node if node.op_type == "Clip"]
    assert clips == [[False, True], [True, False]]
    assert result.graph.node[-1].op_type == "Cos"
    assert list(result.graph.node[-1].output) == ["y"]


def test_calls_in_subgraphs_and_subgraphs_in_bodies():
    model = model_with(
        """g (float[N, 2] x, bool c, bool d) => (float[N, 2] y) {
            t = local.choose <slope = 2.0> (x, c)
            y = If (d) <then_branch = p () => (float[N, 2] r) { r = local.choose <slope = 3.0> (t, c) },
                        else_branch = q () => (float[N, 2] r) { r = Cos (t) }> }""",
        function("""choose <slope> (a, c) => (b) {
            b = If (c) <then_branch = p () => (float[N, 2] s) { s = Elu <alpha: float = @slope> (a) },
                        else_branch = q () => (float[N, 2] s) { s = Sin (a) }> }"""),
    )
    assert sorted(n.attribute[0].f for n in model_nodes(inlined(model)) if n.op_type == "Elu") == [2, 3]


def test_a_graph_as_an_attribute_keeps_its_captures():
    model = model_with(
        """g (float[N, 2] x, bool c) => (float[N, 2] y) {
            a = Cos (x)
            y = local.f <branch = p () => (float[N, 2] r) { r = Exp (a) }> (x, c) }""",
        function("""f <branch> (a, c) => (b) {
            b = If (c) <then_branch: graph = @branch, else_branch = q () => (float[N, 2] s) { s = Sin (a) }> }"""),
    )
    result, _ = onnxtrim.simplify(model, inline_functions=True)
    onnx.checker.check_model(result, full_check=True)
    reads = {node.op_type: node.input[0] for node in model_nodes(result)}
    assert reads == {"Cos": "x", "If": "c", "Exp": result.graph.node[0].output[0], "Sin": "x"}


def test_the_model_gains_a_functions_import():
    body = function("f (a) => (b) { b = ai.onnx.ml.Binarizer (a) }", '"ai.onnx.ml" : 3')
    result, _ = onnxtrim.simplify(model_with(f"{SIGNATURE} {{ y = local.f (x) }}", body), inline_functions=True)
    assert {(o.domain, o.version) for o in result.opset_import} == {("", 18), ("ai.onnx.ml", 3)}


def test_opsets_may_differ_only_where_operators_do_not():
    graph = f"{SIGNATURE} {{ y = local.f (x) }}"
    assert operators(inlined(model_with(graph, function("f (a) => (b) { b = Sin (a) }", '"" : 11'))).graph) == ["Sin"]
    with pytest.raises(onnxtrim.InvalidOptionError, match=r"'f' cannot be inlined.*Softmax.*11.*18"):
        onnxtrim.simplify(
            model_with(graph, function("f (a) => (b) { b = Softmax (a) }", '"" : 11')), inline_functions=True
        )


def test_a_call_that_does_not_fit_is_an_error():
    model = model_with(f"{SIGNATURE} {{ t, y = local.f (x) }}", function("f (a) => (b) { b = Sin (a) }"))
    with pytest.raises(onnxtrim.InvalidModelError, match="'f' needs an output"):
        onnxtrim.simplify(model, inline_functions=True)


def test_functions_that_explode_are_refused_and_can_stay():
    assert operators(inlined(doubling(5)).graph) == ["Sin"] * 32
    with pytest.raises(onnxtrim.InvalidOptionError, match="more than 1000000 nodes"):
        onnxtrim.simplify(doubling(70), inline_functions=True)
    assert len(onnxtrim.simplify(doubling(70))[0].functions) == 71


def test_a_body_is_simplified_in_place():
    model = model_with(
        f"{SIGNATURE} {{ y = local.f (x) }}",
        function("""f (a) => (b) {
            k = Constant <value_float = 3.0> ()  m = Mul (k, k)
            t = Identity (a)  unread = Sin (t)  b = Add (t, m) }"""),
    )
    assert operators(simplified(model).functions[0]) == ["Constant", "Add"]


def test_a_bodys_declarations_are_not_trusted():
    model = model_with(
        "g (float[2] x, int32[3] k) => (float[2] y, float[3] z) { y = local.f (x)  z = local.f (k) }",
        function("""f <axis: int = 0> (a) => (b) {
            t = Concat <axis: int = @axis> (a)  n = Size (t)
            m = Cast <to = 1> (n)  u = Cast <to = 1> (t)  b = Add (u, m) }"""),
    )
    stale = [onnx.helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, [2]) for name in ("a", "t")]
    model.functions[0].value_info.extend(stale)
    assert operators(onnxtrim.simplify(model)[0].functions[0]) == operators(model.functions[0])


def test_an_input_that_a_call_omits_is_not_taken_to_be_there():
    model = model_with(
        "g (float[2] x) => (bool y) { y = local.outer (x) }",
        function("outer (a, maybe) => (b) { b = local.inner (a, maybe) }"),
        function("inner (a, maybe) => (b) { o = Optional <type = float[2]> (maybe)  b = OptionalHasElement (o) }"),
    )
    assert operators(onnxtrim.simplify(model)[0].functions[1]) == ["Optional", "OptionalHasElement"]


def test_a_body_of_another_opset_stays_compatible():
    model = model_with(
        f"{SIGNATURE} {{ y = local.f (x) }}",
        function("f (a) => (b) { t = Neg (a)  b = Neg (t) }", '"" : 13'),
    )
    assert operators(simplified(model).functions[0]) == ["Identity"]


def test_each_call_is_inferred_through_the_body():
    model = model_with(
        """g (float[N, 2] x) => (float[?, ?] y, float[?, ?] z) <float[7, 7] s, float[7, 7] t> {
            s = local.outer <axis = 1> (x)  t = local.outer <axis = -1> (s)  y = Sin (s)  z = Sin (t) }""",
        function("outer <axis> (a) => (b) { b = local.inner <along: int = @axis> (a) }"),
        function("inner <along> (a) => (b) { b = Concat <axis: int = @along> (a, a) }"),
    )
    assert (inferred_dims(model, "s"), inferred_dims(model, "t")) == (["N", 4], ["N", 8])


def test_a_stale_shape_after_a_call_is_not_folded():
    model = model_with(
        "g (float[4] x) => (int64[?] y) <float[7] t> { t = local.f (x)  y = Shape (t) }",
        function("f (a) => (b) { b = plugin.Mystery (a) }", '"plugin" : 1'),
    )
    assert operators(onnxtrim.simplify(model)[0].graph) == ["f", "Shape"]
