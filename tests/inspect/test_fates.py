"""What became of each node."""

import json
from pathlib import Path

import pytest

import onnxtrim
from tests.files.command import succeed
from tests.files.models import save
from tests.fuzz.generator import generate
from tests.fuzz.limits import with_limits
from tests.harness.rule_file import parse_model, read_cases
from tests.inspect.account import account, with_named_nodes
from tests.inspect.models import parse

pytestmark = pytest.mark.usefixtures("folder")


def texts(model, **options):
    return {fate["node"]["name"]: fate["text"] for fate in account(model, **options)["fates"]}


def test_every_node_of_the_rules_examples_has_one_true_fate():
    for path in sorted((Path(__file__).parents[1] / "rules").glob("*.txt")):
        changing = [case for case in read_cases(path.read_text(encoding="utf-8")) if case.after]
        for case in changing[:2]:
            account(with_named_nodes(parse_model(case.before)), **case.options)


@pytest.mark.parametrize("edit", ["none", "limits", "opset", "cut"])
def test_every_node_of_a_random_model_has_one_true_fate(edit):
    seen = set()
    for seed in range(60):
        case = with_limits(generate, seed) if edit == "limits" else generate(seed)
        options = case.options | {"inline_functions": seed % 2 == 0}
        if edit == "opset":
            options["target_opset_version"] = (11, 13, 17, 23)[seed % 4]
        if edit == "cut":
            nodes = case.model.graph.node
            options |= {"inputs": [nodes[len(nodes) // 2].output[0]]}
        try:
            seen |= {fate["fate"] for fate in account(with_named_nodes(case.model), **options)["fates"]}
        except onnxtrim.InvalidOptionError:
            assert edit != "none"
    assert seen >= {"kept", "changed", "fused", "folded", "removed"}


NORMED = """g (float[1, 2, 3, 3] x) => (y) {
    [conv] a = Conv (x, w)  [norm] b = BatchNormalization (a, s, s, s, s)  [relu] y = Relu (b) }"""


def normed():
    return parse(NORMED, w=(2, 2, 1, 1), s=2)


def test_a_fusion_is_told_from_the_node_that_went():
    assert texts(normed()) == {
        "conv": "changed by fuse_bn_into_conv",
        "norm": "fused into Conv (conv) by fuse_bn_into_conv",
        "relu": "kept",
    }


def test_nodes_need_no_names():
    model = normed()
    for node in model.graph.node:
        node.name = ""
    assert [(fate["fate"], fate["into"]) for fate in account(model)["fates"]] == [
        ("changed", [0]),
        ("fused", [0]),
        ("kept", [1]),
    ]


def test_the_command_tells_the_same_everywhere():
    save(normed())
    line = "BatchNormalization (norm): fused into Conv (conv) by fuse_bn_into_conv\n"
    assert succeed("in.onnx", "out.onnx", "-q", "--fate", "norm") == line
    assert succeed("in.onnx", "out.onnx", "-q", "--fate", "b") == line
    assert succeed("in.onnx", "out.onnx", "-q", "--fate", "or") == line
    assert succeed("in.onnx", "out.onnx", "-q", "--fate", "tanh").startswith("No node of the original has 'tanh'")
    listed = succeed("in.onnx", "out.onnx", "-q", "--graph-diff")
    assert f"Nodes removed (1):\n  - {line}" in listed
    assert "      1  fused by fuse_bn_into_conv: BatchNormalization\n" in listed
    assert json.loads(succeed("in.onnx", "out.onnx", "--json", "--graph-diff"))["diff"] == account(normed())


def test_a_node_is_followed_through_several_rules():
    model = parse(
        """g (float[1, 2, 3, 3] x) => (y) <int64[8] pads = {0, 0, 1, 1, 0, 0, 1, 1}> {
        [pad] p = Pad (x, pads)  [turn] t = Transpose <perm = [1, 0, 2, 3]> (w)  [conv] a = Conv (p, t)
        [copy] c = Identity (a)  [twin] d = Identity (a)  [one] e = Relu (c)  [two] f = Relu (d)  [sum] y = Sub (e, f)
        [dead] z = Neg (y) }""",
        w=(2, 2, 3, 3),
    )
    found = texts(model)
    assert found["pad"] == "fused into Conv (conv) by fuse_pad_into_conv"
    assert found["turn"] == "folded into a constant of Conv (conv) by fold_constants"
    assert found["copy"] == "removed by drop_identity"
    assert found["two"] == "merged into Relu (one) by merge_equal_nodes"
    assert found["dead"] == "removed by drop_unread_node"


def test_a_node_that_was_only_measured_is_no_part_of_the_constant():
    found = texts(parse("g (float[2] x) => (y) { [neg] t = Neg (x)  [shape] y = Shape (t) }"))
    assert found == {"neg": "removed by fold_constants", "shape": "folded into a constant by fold_constants"}


BRANCHES = """g ({0} float[2] x) => (y) {1} {{ [if] y = If (c) <
    then_branch = t () => (r) {{ [neg] n = Neg (x)  [copy] r = Identity (n) }},
    else_branch = e () => (s) {{ [abs] s = Abs (x) }}> }}"""


def test_subgraphs():
    found = texts(parse(BRANCHES.format("bool c,", "")))
    assert found == {"if": "kept", "neg": "kept", "copy": "removed by drop_identity", "abs": "kept"}
    found = texts(parse(BRANCHES.format("", "<bool c = {1}>")))
    assert (found["neg"], found["abs"]) == ("kept, now in the main graph", "removed by inline_decided_if")


def test_inlined_functions():
    model = parse("""g (float[2] x) => (y) { [first] t = local.f (x)  [second] y = local.f (t) }
        <domain: "local", opset_import: ["" : 23]> f (x) => (y) { [sin] s = Sin (x)  [copy] y = Identity (s) }""")
    assert texts(model, inline_functions=True) == {
        "first": "replaced with Sin (sin) by inlining",
        "second": "replaced with Sin (sin_0) by inlining",
        "sin": "kept, in 2 copies",
        "copy": "removed by drop_identity",
    }


def test_a_cut():
    assert texts(normed(), inputs=["b"]) == {
        "conv": "removed by the cut",
        "norm": "removed by the cut",
        "relu": "kept",
    }


@pytest.mark.parametrize(
    ("options", "cause"),
    [({"without": ["HardSwish"]}, "lower_"), ({"target_opset_version": 13}, "the opset conversion")],
)
def test_nodes_that_are_written_out_one_after_the_other(options, cause):
    model = parse("g (float[2] x) => (y) { [first] t = HardSwish (x)  [second] y = HardSwish (t) }")
    fates = account(model, **options)["fates"]
    assert [(fate["fate"], fate["into"]) for fate in fates] == [("replaced", [0, 1]), ("replaced", [2, 3])]
    assert all(fate["rule"].startswith(cause) for fate in fates)


def test_a_long_list_of_new_nodes_starts_with_the_one_that_gives_the_result():
    diff = account(parse("g (float[2] x) => (y) { [act] y = Gelu (x) }"), without=["Gelu"])
    last = diff["sources"][-1]["node"]
    assert len(diff["sources"]) > 3
    assert diff["fates"][0]["text"].startswith(f"replaced with {last['op_type']} ({last['name']}), ")


def test_edits_outside_the_rewriter():
    diff = account(parse("g (float[2, 2] x) => (y) { [product] y = MatMul (x, w) }", w=(2, 2)), dtype="float16")
    assert [fate["text"] for fate in diff["fates"]] == ["changed by the conversion of floats"]
    sources = account(parse("g (float[1, 3, 2, 2] x) => (y) { y = Sin (x) }"), image_uint8=True)["sources"]
    assert [source["text"] for source in sources] == ["added by the edit of inputs and outputs", "kept"]


def test_attempts_that_were_taken_back_leave_no_trace():
    """The rules edit the graph before most of these preconditions fail."""
    for path in sorted((Path(__file__).parents[1] / "rules").glob("*.txt")):
        for case in [case for case in read_cases(path.read_text(encoding="utf-8")) if not case.after][-1:]:
            diff = account(with_named_nodes(parse_model(case.before)), explain=True, **case.options)
            assert case.rule not in {entry["rule"] for entry in diff["fates"] + diff["sources"]}


def test_a_custom_rewriter():
    def drop_relu(model):
        for node in model.graph.node:
            if node.op_type == "Relu":
                node.op_type = "Abs"
        return model

    found = texts(normed(), custom_rewriter=drop_relu)
    assert found["norm"] == "fused into Conv (conv) by fuse_bn_into_conv"
    assert found["relu"] == "replaced with Abs (relu) by the custom rewriter"
