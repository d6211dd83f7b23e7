"""Why nodes stayed."""

import re
from pathlib import Path

import pytest

import onnxtrim
from tests.files.command import succeed
from tests.files.models import save
from tests.harness.rule_file import parse_model, read_cases
from tests.inspect.models import parse


def obstacles(model, **options):
    return onnxtrim.simplify_with_report(model, explain=True, **options)[1].obstacles


def test_shape_nodes_name_the_dims_that_they_need():
    model = parse("g (float[N, 3, H, W] images) => (y) { s = Shape <start = 2> (images)  y = ConstantOfShape (s) }")
    assert obstacles(model) == ["1 node computes shapes from the dims 'H' and 'W'; pin them with set_dims."]
    assert obstacles(model, set_dims={"H": 8, "W": 8}) == []


def test_shapes_that_the_data_decides():
    [text] = obstacles(parse("g (float[5] x) => (y) { found = NonZero (x)  [count] y = Shape (found) }"))
    assert "depend on the data" in text
    assert "Shape node 'count'" in text


@pytest.mark.parametrize(("rows", "size"), [(512, "2.0MiB"), (32768, "128.0MiB")])
def test_a_fold_that_is_too_large(rows, size):
    model = parse(f"g () => (y) <int64[2] dims = {{{rows}, 1024}}> {{ [grow] y = Expand (w, dims) }}", w=1024)
    [text] = obstacles(model)
    assert f"Expand node 'grow'. It would store {size}" in text
    if rows == 512:
        remedy = re.search(r'tensor_size_threshold="(\w+)"', text)[1]
        assert not onnxtrim.simplify(model, tensor_size_threshold=remedy)[0].graph.node


@pytest.mark.parametrize(
    ("outputs", "reader", "cause"), [("y, t", "", "is a graph output"), ("y, z", "z = Erf (t)", "has other readers")]
)
def test_a_value_that_is_also_read_elsewhere(outputs, reader, cause):
    text = f"""g (float[2] x) => ({outputs})
        {{ [first] t = HardSigmoid <alpha = 0.16666667, beta = 0.5> (x)  [second] y = Mul (x, t)  {reader} }}"""
    [text] = obstacles(parse(text))
    assert "HardSigmoid node 'first' and Mul node 'second' stay apart" in text
    assert f"because the HardSigmoid's result 't' {cause}" in text


def test_a_rule_that_an_option_leaves_out():
    text = "g (float[2] x) => (y) { t = HardSigmoid <alpha = 0.16666667, beta = 0.5> (x)  [last] y = Mul (x, t) }"
    [text] = obstacles(parse(text), fused_ops=False)
    assert text.endswith("would apply to Mul node 'last'; fused_ops=False leaves it out.")


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"skipped_optimizers": ["drop_idempotent_function"]}, "skipped_optimizers leaves it out"),
        ({"perform_optimization": False}, "all rules are skipped"),
    ],
)
def test_a_rule_that_was_skipped(options, cause):
    [text] = obstacles(parse("g (float[2] x) => (y) { t = Floor (x)  [last] y = Ceil (t) }"), **options)
    assert text == f"drop_idempotent_function would apply to Ceil node 'last'; {cause}."


@pytest.mark.parametrize(
    ("rule", "case", "reason"),
    [
        ("fuse_pad_into_conv", "when_the_batch_is_padded", "the Pad adds to the batch or the channels"),
        ("fuse_preceding_add_into_conv", "when_padded", "the layer pads with zeros, which the shift never reached"),
        (
            "fuse_matmul_add_bias_into_gemm",
            "for_integers",
            "ONNX Runtime has no Gemm for this type and rank at this opset",
        ),
    ],
)
def test_a_failed_precondition_is_named(rule, case, reason):
    cases = read_cases((Path(__file__).parent.parent / "rules" / f"{rule}.txt").read_text())
    [model] = [parse_model(found.before) for found in cases if found.name == f"unchanged_{case}"]
    assert any(text.startswith(f"{rule} leaves") and text.endswith(f": {reason}.") for text in obstacles(model))


def test_the_reason_that_a_rule_gives():
    [text] = obstacles(parse("g (float[2] x) => (y) { t = Cast <to = 6> (x)  [back] y = Cast <to = 1> (t) }"))
    assert text.endswith("leaves Cast node 'back': the inner Cast changes values.")


def test_operators_that_are_never_touched():
    text = """g () => (y, z) <int8[2] q = {1, 2}, float s = {2}>
        { t = DequantizeLinear (q, s)  y = local.Plugin (t)  z = RandomNormal <shape = [2]> () }"""
    quantized, random, unknown = obstacles(parse(text))
    assert "quantization" in quantized
    assert "random" in random
    assert unknown == "1 node passes through untouched, because onnxtrim has no rules for Plugin."


@pytest.mark.usefixtures("folder")
def test_the_command_lists_rules_and_obstacles():
    save(parse("g (float[N] x) => (y) { a = Neg (x)  b = Abs (x)  y = Shape (x) }"))
    lines = succeed("in.onnx", "out.onnx", "--quiet", "--explain").splitlines()
    assert lines[0] == "Rules that fired:"
    assert ["2", "drop_unread_node"] in [line.split() for line in lines]
    assert lines[-2] == "What stayed, and why:"


def test_explaining_changes_no_result():
    """Rules are rehearsed on the finished model, which must leave no trace."""
    for path in sorted((Path(__file__).parents[1] / "rules").glob("*.txt")):
        for case in read_cases(path.read_text(encoding="utf-8")):
            if case.after is None:
                model = parse_model(case.before)
                plain, explained = (onnxtrim.simplify(model, explain=on, **case.options)[0] for on in (False, True))
                assert plain.SerializeToString() == explained.SerializeToString(), f"{path.name}: {case.name}"


LOOP = """g (int64 n, float[2, 3] x, int64[2] at) => (y) {{
    [loop] y = Loop (n, "") <body = body (int64 i, bool go) => (bool again, float[3, 2] row) {{
        again = Identity (go)  step = Cast <to = 1> (i)  {body} }}> }}"""


@pytest.mark.parametrize(
    ("body", "reason"),
    [
        ("moved = Add (x, step)  row = Transpose (moved)", "the loop may make no trip"),
        ("flat = Transpose (x)  picked = Gather <axis = 1> (flat, at)  row = Add (picked, step)", "could fail"),
    ],
)
def test_the_reason_of_a_rule_for_subgraphs(body, reason):
    assert any("Loop node 'loop'" in text and reason in text for text in obstacles(parse(LOOP.format(body=body))))


def test_a_dry_run_that_edits_a_loop_leaves_no_trace():
    model = parse("""g (int64 n, float[2] x) => (y, length) {
        empty = SequenceEmpty ()
        items = Loop (n, "", empty) <body = body (int64 i, bool go, seq(float) old) => (bool again, seq(float) new) {
            again = Identity (go)  step = Cast <to = 1> (i)  item = Add (x, step)  new = SequenceInsert (old, item) }>
        y = ConcatFromSequence <axis = 0, new_axis = 1> (items)  length = SequenceLength (items) }""")
    explained, report = onnxtrim.simplify_with_report(model, explain=True, verify_edits=True)
    assert any("accumulate_in_scan_output" in text for text in report.obstacles)
    assert explained == onnxtrim.simplify(model)[0]
