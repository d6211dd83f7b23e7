"""custom_rewriter."""

import itertools

import onnx
import pytest

import onnxtrim
from tests.extend.test_user_rules import SILU
from tests.files.models import holding, weight
from tests.harness.text_models import operators, text_model

MODEL = text_model("g (float[N] x) => (float[N] y) { a = Identity(x)  b = Sin(a)  y = Exp(b) }")


def sin_to_identity(model):
    for node in model.graph.node:
        node.op_type = node.op_type.replace("Sin", "Identity")


def on_a_copy(model):
    copy = onnx.load_model_from_string(model.SerializeToString())
    sin_to_identity(copy)
    return copy


@pytest.mark.parametrize("rewriter", [sin_to_identity, on_a_copy])
def test_it_takes_turns_with_our_rewrites(rewriter):
    seen = []

    def watched(model):
        seen.append(operators(model.graph))
        return rewriter(model)

    result, report = onnxtrim.simplify_with_report(MODEL, custom_rewriter=watched)
    assert seen == [["Sin", "Exp"], ["Exp"]]
    assert operators(result.graph) == ["Exp"]
    assert (report.rules_fired["custom_rewriter"], report.notes) == (1, [])


@pytest.mark.parametrize("rewriter", [lambda model: model, lambda model: None, lambda model: False])
def test_no_change_ends_it(rewriter):
    assert onnxtrim.simplify(MODEL, custom_rewriter=rewriter) == onnxtrim.simplify(MODEL)


def test_a_change_that_we_undo_ends_it():
    calls = []

    def add_dead_node(model):
        calls.append(model.graph.node.append(onnx.helper.make_node("Cos", ["x"], ["dead"])))

    result, report = onnxtrim.simplify_with_report(MODEL, custom_rewriter=add_dead_node)
    assert (operators(result.graph), len(calls), report.notes) == (["Sin", "Exp"], 1, [])


def test_one_that_never_settles_is_stopped():
    counter = itertools.count(1)

    def renumber(model):
        model.model_version = next(counter)

    result, report = onnxtrim.simplify_with_report(MODEL, custom_rewriter=renumber)
    assert result.model_version == 50
    assert "never settled" in report.notes[0]


def test_weights_outlive_the_rewriters_model():
    def rename(model):
        model.graph.name = "renamed"

    result, _ = onnxtrim.simplify(holding(weight(size=100_000)), custom_rewriter=rename)
    assert (result.graph.name, list(result.graph.initializer)) == ("renamed", [weight(size=100_000)])


def test_initializers_stay_tunable_after_its_turn():
    model = text_model("g (float[1] x) => (float[1] y) <float[1] w = {2}> { a = Neg(w)  b = Sin(x)  y = Pow(b, a) }")
    result, _ = onnxtrim.simplify(model, custom_rewriter=sin_to_identity, initializers_as_constants=False)
    assert operators(result.graph) == ["Neg", "Pow"]


def test_the_check_blames_it():
    _, report = onnxtrim.simplify_with_report(MODEL, 1, custom_rewriter=sin_to_identity)
    assert report.check.culprits == [("custom_rewriter", "the model")]


def test_its_exception_reaches_the_caller():
    with pytest.raises(ZeroDivisionError):
        onnxtrim.simplify(MODEL, custom_rewriter=lambda model: 1 / 0)


def test_a_bad_answer_is_an_error():
    with pytest.raises(TypeError, match="not bool"):
        onnxtrim.simplify(MODEL, custom_rewriter=lambda model: True)
    for added_input in ("undefined", "x"):
        with pytest.raises(onnxtrim.InvalidModelError, match="custom rewriter returned an invalid model"):
            onnxtrim.simplify(MODEL, custom_rewriter=lambda m, name=added_input: m.graph.node[0].input.append(name))


def test_it_excludes_function_rules():
    with pytest.raises(ValueError, match="together"):
        onnxtrim.simplify(MODEL, custom_rewriter=sin_to_identity, function_rewrite_rules=[SILU])


def test_an_onnxscript_rule_set_works_in_it():
    rewriter = pytest.importorskip("onnxscript.rewriter")
    rules = rewriter.pattern.RewriteRuleSet(
        [rewriter.pattern.RewriteRule(lambda op, x: op.Log(op.Exp(x)), lambda op, x: op.Identity(x))]
    )
    model = text_model("g (float[N] x) => (float[N] y) { a = Tanh(x)  b = Exp(a)  c = Identity(b)  y = Log(c) }")
    result, report = onnxtrim.simplify_with_report(model, 2, custom_rewriter=lambda m: rewriter.rewrite(m, rules))
    assert (operators(result.graph), bool(report.check), report.notes) == (["Tanh"], True, [])
