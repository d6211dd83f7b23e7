"""The diff of two models."""

import json

import pytest

from onnxtrim import model_info
from onnxtrim.model_info import NodeDiffEntry
from tests.files.command import refuse, succeed
from tests.files.models import save
from tests.inspect.models import parse

pytestmark = pytest.mark.usefixtures("folder")


def diff(a, b, *flags):
    return succeed("diff", save(a, "a.onnx"), save(b, "b.onnx"), *flags)


def entries(a, b):
    return [line.strip() for line in diff(a, b).splitlines() if line.startswith("  ")]


def test_every_section():
    a = parse("g (float[N] x) => (y) { t = Neg (x)  [last] y = Add (t, w) }", w=1)
    b = parse("g (float[2] x) => (y) { u, v = Split <num_outputs = 2> (x)  [last] y = Sub (u, w) }", w=2)
    assert diff(a, b).splitlines() == [
        "Graph diff:",
        "Nodes removed (1):",
        "  - Neg (t)",
        "Nodes added (1):",
        "  + Split (u/v)",
        "Nodes changed (1):",
        "  ~ Sub (last): Add -> Sub; inputs [t, w] -> [u, w]; w has other contents",
        "Values removed (1):",
        "  - t",
        "Values added (2):",
        "  + u",
        "  + v",
        "Values changed (2):",
        "  ~ x: input float[N] -> float[2]",
        "  ~ w: weight float[1] -> float[2]",
    ]


def test_a_value_that_takes_another_role():
    a = parse("g (float[1] x) => (y) { w = Neg (x)  y = Add (x, w) }")
    b = parse("g (float[1] x) => (y) { y = Add (x, w) }", w=1)
    assert "~ w: now a weight" in entries(a, b)
    assert "~ w: no longer a weight" in entries(b, a)


def test_attributes():
    a = parse("g (float[2] x) => (y) { y = HardSigmoid <alpha = 0.5, beta = nan> (x) }")
    b = parse("g (float[2] x) => (y) { y = HardSigmoid <alpha = 0.25> (x) }")
    assert entries(a, a) == []
    assert entries(a, b) == ["~ HardSigmoid (y): alpha 0.5 -> 0.25; beta nan -> none"]


def test_one_bit_of_a_large_weight():
    a, b = (parse("g (float[1] x) => (y) { y = Add (x, w) }", w=100_000) for _ in "ab")
    assert entries(a, b) == []
    data = bytearray(b.graph.initializer[0].raw_data)
    data[123_456] ^= 1
    b.graph.initializer[0].raw_data = bytes(data)
    assert entries(a, b) == ["~ Add (y): w has other contents", "~ w: weight has other contents"]


def test_subgraphs_and_functions():
    text = """g (bool c, float[2] x) => (y) {{ y = If (c) <
        then_branch = t () => (r) {{ r = local.f (x) }}, else_branch = e () => (r) {{ r = {0} (x) }}> }}
        <domain: "local", opset_import: ["" : 23]> f (x) => (y) {{ y = {0} (x) }}"""
    assert entries(parse(text.format("Neg")), parse(text.format("Abs"))) == [
        "~ Abs (r) in y.else_branch: Neg -> Abs",
        "~ Abs (y) in function local.f: Neg -> Abs",
    ]


def chain(length):
    nodes = " ".join(f"t{index + 1} = Identity (t{index})" for index in range(length))
    return parse(f"g (float[2] t0) => (y) {{ {nodes} y = Relu (t{length}) }}")


def test_long_sections_are_cut_unless_all_is_asked_for():
    assert diff(chain(60), chain(0)).count("  ... and 10 more\n") == 2
    assert diff(chain(60), chain(0), "--all").count("- Identity") == 60
    assert len(json.loads(diff(chain(60), chain(0), "--json"))["removed_nodes"]) == 60


NORMED = """g (float[1, 2, 3, 3] x) => (y) {{
    {0} a = Conv (x, w)  {1} b = BatchNormalization (a, s, s, s, s)  {2} y = Relu (b) }}"""


@pytest.mark.parametrize("names", [("[conv]", "[norm]", "[relu]"), ("", "", "")])
def test_a_node_that_takes_another_name_for_its_output_is_paired(names):
    succeed(save(parse(NORMED.format(*names), w=(2, 2, 1, 1), s=2), "a.onnx"), "b.onnx")
    found = json.loads(succeed("diff", "a.onnx", "b.onnx", "--json"))
    assert [fate["fate"] for fate in found["fates"]] == ["changed", "removed", "kept"]
    assert not found["added_nodes"]


def test_models_that_differ_only_in_names_have_the_same_nodes():
    text = "g (float[2] x) => (y) {{ {0} = Neg (x)  {1} = Abs ({0})  {2} = Abs ({1})  y = Add ({2}, {0}) }}"
    assert entries(parse(text.format(*"abc")), parse(text.format(*"def"))) == [
        *(f"- {n}" for n in "abc"),
        *(f"+ {n}" for n in "def"),
    ]


def test_a_subgraph_stays_paired_when_its_owner_gets_other_outputs():
    text = """g (bool c, float[2] x) => (y) {{ {0} = If (c) <
        then_branch = t () => (r) {{ r = Neg (x) }}, else_branch = e () => (s) {{ s = Abs (x) }}>  y = Relu ({0}) }}"""
    assert entries(parse(text.format("a")), parse(text.format("b"))) == ["- a", "+ b"]


def test_a_missing_file():
    assert "b.onnx" in refuse("diff", save(chain(1)), "b.onnx")


def test_python(capsys):
    found = model_info.diff_graphs(chain(1), chain(0))
    assert found.removed_nodes == [NodeDiffEntry("Identity", "", ("t0",), ("t1",))]
    assert [(before.inputs, after.inputs) for before, after in found.changed_nodes] == [(("t1",), ("t0",))]
    assert (found.added_nodes, found.removed_values, found.added_values) == ([], ["t1"], [])
    model_info.print_graph_diff(chain(3), chain(0), limit=1)
    assert "  - Identity (t1)\n  ... and 2 more\n" in capsys.readouterr().out
