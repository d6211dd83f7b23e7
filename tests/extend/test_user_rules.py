"""function_rewrite_rules and --rules."""

from pathlib import Path

import onnx
import pytest
from onnx.parser import parse_function

import onnxtrim
from tests.files.command import refuse, succeed
from tests.files.models import save
from tests.harness.text_models import operators, simplified, text_model

HEADER = '<domain: "rules", opset_import: ["" : 18, "my" : 3]>'


def rule(pattern, replacement, name="mine"):
    return parse_function(f"{HEADER} {name} {pattern}"), parse_function(f"{HEADER} instead {replacement}")


def rewritten(graph, *rules, imports='"" : 18', **options):
    return onnxtrim.simplify_with_report(text_model(graph, imports), function_rewrite_rules=rules, **options)


SILU = rule("(x) => (y) { s = Sigmoid(x)  y = Mul(x, s) }", "(x) => (y) { y = my.Silu(x) }")
UNARY = "g (float[N] x) => (float[N] y)"
BINARY = "g (float[N] x, float[N] z) => (float[N] y)"


@pytest.mark.parametrize("operands", ["x, s", "s, x"])
def test_a_match_is_replaced_and_its_domain_imported(operands):
    result, report = rewritten(f"{UNARY} {{ s = Sigmoid(x)  y = Mul({operands}) }}", SILU)
    assert [(node.op_type, node.input, node.output) for node in result.graph.node] == [("Silu", ["x"], ["y"])]
    assert ("my", 3) in [(opset.domain, opset.version) for opset in result.opset_import]
    assert report.rules_fired["mine"] == 1


@pytest.mark.parametrize(
    "graph",
    [
        f"{BINARY} {{ s = Sigmoid(z)  y = Mul(x, s) }}",
        f"{UNARY} {{ s = Sigmoid(x)  y = Div(x, s) }}",
        f"{UNARY} {{ s = my.Sigmoid(x)  y = Mul(x, s) }}",
        f"{UNARY} {{ s = Sigmoid(x)  t = Mul(x, s)  y = Pow(t, s) }}",
        "g (float[N] x) => (float[N] y, float[N] s) { s = Sigmoid(x)  y = Mul(x, s) }",
    ],
)
def test_what_differs_or_is_read_outside_stays(graph):
    _, report = rewritten(graph, SILU, imports='"" : 18, "my" : 3')
    assert "mine" not in report.rules_fired


def test_operands_are_swapped_only_where_order_does_not_matter():
    pair = rule("(x) => (y) { s = Sigmoid(x)  y = Sub(x, s) }", "(x) => (y) { y = my.Op(x) }")
    assert "mine" not in rewritten(f"{UNARY} {{ s = Sigmoid(x)  y = Sub(s, x) }}", pair)[1].rules_fired


def test_inputs_pair_up_by_name():
    pair = rule("(a, b) => (y) { t = Sub(a, b)  y = Sin(t) }", "(b, a) => (y) { y = my.Op(a, b) }")
    result, _ = rewritten(f"{BINARY} {{ t = Sub(x, z)  y = Sin(t) }}", pair)
    assert result.graph.node[0].input == ["x", "z"]


def test_rules_and_our_rewrites_feed_each_other():
    pair = rule(
        "(x) => (y) { t = Exp(x)  y = Log(t) }",
        "(x) => (y) { one = Constant<value_float = 1.0>()  y = Mul(x, one) }",
    )
    model = text_model(f"{UNARY} {{ a = Tanh(x)  b = Exp(a)  c = Identity(b)  y = Log(c) }}")
    assert operators(simplified(model, function_rewrite_rules=[pair]).graph) == ["Tanh"]


def test_a_pattern_is_tried_before_our_rules_take_its_parts():
    pair = rule("(x) => (y) { t = Identity(x)  y = Sin(t) }", "(x) => (y) { y = my.Op(x) }")
    assert operators(rewritten(f"{UNARY} {{ t = Identity(x)  y = Sin(t) }}", pair)[0].graph) == ["Op"]


@pytest.mark.parametrize(("given", "bound"), [("<alpha = 0.5>", 0.5), ("", 0.01)])
def test_a_reference_binds_the_attribute_or_its_default(given, bound):
    pair = rule(
        "<a> (x) => (y) { y = LeakyRelu<alpha: float = @a>(x) }", "<a> (x) => (y) { y = my.Op<slope: float = @a>(x) }"
    )
    result, _ = rewritten(f"{UNARY} {{ y = LeakyRelu{given}(x) }}", pair)
    assert [(a.name, a.f) for a in result.graph.node[0].attribute] == [("slope", pytest.approx(bound))]


@pytest.mark.parametrize(
    ("wanted", "given", "matches"),
    [
        ("<alpha = 0.5>", "<alpha = 0.5>", True),
        ("<alpha = 0.5>", "<alpha = 0.25>", False),
        ("<alpha = 0.5>", "", False),
        ("", "<alpha = 0.5>", False),
        ("", "<alpha = 1.0>", True),
        ("<alpha = 1.0>", "", True),
    ],
)
def test_attributes_must_agree(wanted, given, matches):
    pair = rule(f"(x) => (y) {{ y = Elu{wanted}(x) }}", "(x) => (y) { y = my.Op(x) }")
    assert ("mine" in rewritten(f"{UNARY} {{ y = Elu{given}(x) }}", pair)[1].rules_fired) == matches


@pytest.mark.parametrize(("second", "matches"), [(0.5, True), (0.25, False)])
def test_a_reference_stands_for_one_value(second, matches):
    pair = rule(
        "<a> (x) => (y) { t = Elu<alpha: float = @a>(x)  y = Elu<alpha: float = @a>(t) }", "(x) => (y) { y = my.Op(x) }"
    )
    _, report = rewritten(f"{UNARY} {{ t = Elu<alpha = 0.5>(x)  y = Elu<alpha = {second}>(t) }}", pair)
    assert ("mine" in report.rules_fired) == matches


@pytest.mark.parametrize(
    ("graph", "matches"),
    [
        (f"{UNARY} <float c = {{7}}> {{ y = Pow(x, c) }}", True),
        (f"{UNARY} {{ c = Constant<value_float = 7.0>()  y = Pow(x, c) }}", True),
        (f"{UNARY} <float c = {{8}}> {{ y = Pow(x, c) }}", False),
        ("g (float[N] x, float c) => (float[N] y) { y = Pow(x, c) }", False),
    ],
)
def test_a_constant_matches_the_same_bytes(graph, matches):
    pair = rule("(x) => (y) { c = Constant<value = float {7}>()  y = Pow(x, c) }", "(x) => (y) { y = my.Op(x) }")
    assert ("mine" in rewritten(graph, pair)[1].rules_fired) == matches


def test_a_reference_binds_an_initializer():
    pair = rule(
        "<v> (x) => (y) { c = Constant<value: tensor = @v>()  y = Pow(x, c) }",
        "<v> (x) => (y) { y = my.Op<power: tensor = @v>(x) }",
    )
    result, _ = rewritten(f"{UNARY} <float c = {{7}}> {{ y = Pow(x, c) }}", pair)
    assert onnx.numpy_helper.to_array(result.graph.node[0].attribute[0].t) == 7


def test_outputs_of_several_nodes_pair_up_by_position():
    pair = rule("(x) => (s, c) { s = Sin(x)  c = Cos(x) }", "(x) => (p, q) { p, q = my.SinCos(x) }")
    result, _ = rewritten(f"{UNARY} {{ c = Cos(x)  e = Exp(c)  t = Tan(x)  s = Sin(x)  y = Sum(e, t, s) }}", pair)
    assert operators(result.graph) == ["SinCos", "Exp", "Tan", "Sum"]
    assert result.graph.node[0].output == ["s", "c"]


def test_a_replacement_that_would_need_its_own_output_is_refused():
    pair = rule("(a, b) => (s, y) { s = Sin(a)  y = Pow(a, b) }", "(a, b) => (s, y) { s, y = my.Op(a, b) }")
    result, report = rewritten(f"{UNARY} {{ s = Sin(x)  e = Exp(s)  y = Pow(x, e) }}", pair)
    assert operators(result.graph) == ["Sin", "Exp", "Pow"]
    assert "before all its inputs exist" in report.notes[0]


def test_subgraphs_are_searched():
    result, _ = rewritten(
        """g (float[N] x, bool c) => (float[N] y) { y = If<
            then_branch = a () => (float[N] p) { s = Sigmoid(x)  p = Mul(x, s) },
            else_branch = b () => (float[N] q) { q = Sin(x) }>(c) }""",
        SILU,
    )
    assert operators(result.graph.node[0].attribute[0].g) == ["Silu"]


@pytest.mark.parametrize(
    ("replacement", "reason"),
    [
        ("y = Mish(x)", "opset 13 has no Mish"),
        ("y = ReduceMean(x, x)", "ReduceMean is not valid at opset 13"),
        ("y = Cast<to = 7>(x)", "would change a type"),
    ],
)
def test_a_replacement_that_does_not_fit_is_reported(replacement, reason):
    pair = rule("(x) => (y) { y = Sin(x) }", f"(x) => (y) {{ {replacement} }}")
    result, report = rewritten(f"{UNARY} {{ y = Sin(x) }}", pair, imports='"" : 13')
    assert operators(result.graph) == ["Sin"]
    assert reason in report.notes[0]


@pytest.mark.parametrize("replacement", ["y = Sin(x)", "t = Sin(x)  y = Sin(t)", "t = Identity(x)  y = Sin(t)"])
def test_a_rule_that_never_settles_is_stopped_and_ours_still_run(replacement):
    pair = rule("(x) => (y) { y = Sin(x) }", f"(x) => (y) {{ {replacement} }}")
    result, report = rewritten(f"{UNARY} {{ t = Sin(x)  u = Identity(t)  y = Exp(u) }}", pair)
    assert set(operators(result.graph)) == {"Sin", "Exp"}
    assert len(report.notes) == 1
    assert "'mine' never settled" in report.notes[0]
    onnx.checker.check_model(result)


def test_a_rule_is_skipped_and_blamed_by_its_name():
    wrong = rule("(x) => (y) { y = Sin(x) }", "(x) => (y) { y = Cos(x) }")
    graph = f"{UNARY} {{ y = Sin(x) }}"
    assert operators(rewritten(graph, wrong, skipped_optimizers=["mine"])[0].graph) == ["Sin"]
    assert [name for name, _ in rewritten(graph, wrong, check_n=1)[1].check.culprits] == ["mine"]


@pytest.mark.parametrize(
    ("pattern", "replacement", "cause"),
    [
        ("(a, b) => (y, z) { y = Sin(a)  z = Sin(b) }", "(a, b) => (y, z) { y, z = my.Op(a, b) }", "not connected"),
        ("(a) => (a) {}", "(a) => (y) { y = Sin(a) }", "needs outputs"),
        ("(a) => (y) { y = Sin(a) }", "(a) => (y, z) { y, z = my.Op(a) }", "number of outputs"),
        ("(a) => (y) { y = Sin(a) }", "(b) => (y) { y = Cos(b) }", "no input of that name"),
        ("(a) => (y) { y = Sin(a) }", "<k> (a) => (y) { y = Elu<alpha: float = @k>(a) }", "does not bind"),
        ("(a) => (y) { y = Sin(b) }", "(a) => (y) { y = Cos(a) }", "never defined"),
    ],
)
def test_a_senseless_rule_is_an_error(pattern, replacement, cause):
    with pytest.raises(onnxtrim.InvalidOptionError, match=cause):
        rewritten(f"{UNARY} {{ y = Sin(x) }}", rule(pattern, replacement))


RULE_FILE = """\ufeff# A comment.\r
silu (x) => (y) { s = Sigmoid(x)\r
  y = Mul(x, s) }\r
silu (x) => (y) { y = my.Silu(x) }\r
# The end."""


@pytest.mark.usefixtures("folder")
def test_rules_come_from_a_file():
    save(text_model(f"{UNARY} {{ s = Sigmoid(x)  y = Mul(x, s) }}"))
    Path("rules.txt").write_bytes(RULE_FILE.encode())
    succeed("in.onnx", "out.onnx", "--rules", "rules.txt")
    assert operators(onnx.load("out.onnx").graph) == ["Silu"]
    assert onnxtrim.simplify("in.onnx", function_rewrite_rules="rules.txt")[0] == onnx.load("out.onnx")


@pytest.mark.usefixtures("folder")
@pytest.mark.parametrize(
    ("text", "cause"),
    [("p (x) => (y) { y = Sin(x) }", "no replacement"), ("p (x) => {", "not valid ONNX text"), (None, "cannot")],
)
def test_a_bad_file_of_rules_is_named(text, cause):
    save(text_model(f"{UNARY} {{ y = Sin(x) }}"))
    if text is not None:
        Path("rules.txt").write_text(text)
    complaint = refuse("in.onnx", "out.onnx", "--rules", "rules.txt")
    assert "rules.txt" in complaint
    assert cause in complaint
