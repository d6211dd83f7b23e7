"""Follows each remedy that --explain gives."""

import json
import re
from pathlib import Path

import onnx
import pytest

import onnxtrim
from tests.harness.rule_file import parse_model, read_cases
from tests.inspect.models import parse

pytestmark = pytest.mark.usefixtures("folder")

RULES = {rule.name for rule in onnxtrim.list_rules()}


@pytest.fixture
def run(capfd):
    def report(model, flags):
        onnx.save(model, "in.onnx")
        status = onnxtrim.main(["in.onnx", "out.onnx", "--json", "--explain", *flags])
        printed = capfd.readouterr()
        assert status == 0, printed.err
        return json.loads(printed.out)

    return report


def changed_flags(flags, obstacle):
    replaced, kept = {*obstacle["drop"], "--no-large-tensor"} & {*obstacle["drop"], *obstacle["add"]}, []
    is_dropped = False
    for word in flags:
        is_dropped = word in replaced if word.startswith("--") else is_dropped
        kept += [] if is_dropped else [word]
    return kept + [re.sub(r"(?<=[=:,])N\b", "2", word) for word in obstacle["add"]]


def follow(run, model, flags):
    """Returns the remedies. Each has to make its rule fire, or else take its obstacle away."""
    first = run(model, flags)
    remedies = [obstacle for obstacle in first["obstacles"] if obstacle["add"] or obstacle["drop"]]
    for obstacle in remedies:
        second = run(model, changed_flags(flags, obstacle))
        rule = re.match(r"\w+", obstacle["text"])[0]
        context = obstacle, onnx.printer.to_text(model)
        assert obstacle["text"] not in [other["text"] for other in second["obstacles"]], context
        if rule in RULES:
            # Another rule that the remedy turns on may come first.
            assert second["rules_fired"] != first["rules_fired"], context
        else:
            assert second["after"]["operators"] != first["after"]["operators"], context
    return remedies


SWISH = """g (float[2] x) => ({}) {{ t = HardSigmoid <alpha = 0.16666667, beta = 0.5> (x)  y = Mul (x, t) }}"""
SIBLINGS = """g (float[1, 2, 4] x) => (y, z) <float[4] b = {1, 2, 3, 4}>
    { t = MatMul (x, v)  y = Add (t, b)  u = MatMul (x, w)  z = Add (u, b) }"""
MEASURED = "g (float[{}] x) => (y) {{ s = Shape (x)  y = ConstantOfShape (s) }}"
GROWN = "g () => (y) <int64[2] dims = {{{}, 4}}> {{ flat = Expand (w, dims)  y = Neg (flat) }}"
CALLING = """g (float[2] x) => (y) { t = local.f (x)  y = Neg (t) }
    <domain: "local", opset_import: ["" : 23]> f (x) => (y) { y = Neg (x) }"""
SHARED_WEIGHT = """g (float[1, 64] x, float[1, 64] u) => (y, z) <float two = {2}>
    { t = MatMul (x, large)  y = Mul (t, two)  z = MatMul (u, large) }"""


@pytest.mark.parametrize(
    ("text", "flags", "add", "drop"),
    [
        (SWISH.format("y, t"), "", "--unused-output t", ""),
        (SWISH.format("y, t"), "--rename y=z", "--unused-output t", ""),
        (SWISH.format("y"), "--no-fused-ops", "", "--no-fused-ops"),
        (SWISH.format("y, t"), "--no-fused-ops", "--unused-output t", "--no-fused-ops"),
        (SWISH.format("y"), "--no-fused-ops --skip-optimization", "", "--no-fused-ops --skip-optimization"),
        (SIBLINGS, "", "--aggressive", ""),
        (SIBLINGS, "--exact", "--aggressive", "--exact"),
        (SIBLINGS, "--skip-optimization merge_sibling_matmuls", "--aggressive", "--skip-optimization"),
        (MEASURED.format("rows, 3"), "", "--set-dim rows=N", ""),
        (MEASURED.format("?, 3"), "", "--overwrite-input-shape x:N,0", ""),
        (MEASURED.format("?, 3"), "--rename x=image", "--overwrite-input-shape x:N,0", ""),
        (MEASURED.format("rows, ?"), "", "--set-dim rows=N --overwrite-input-shape x:0,N", ""),
        (MEASURED.format("rows"), "--skip-constant-folding", "--set-dim rows=N", "--skip-constant-folding"),
        (GROWN.format(2), "--skip-constant-folding", "", "--skip-constant-folding"),
        (GROWN.format(2), "--skip-optimization fold_constants", "", "--skip-optimization"),
        (GROWN.format(131072), "", "--no-large-tensor 2MB", ""),
        (GROWN.format(131072), "--skip-constant-folding", "--no-large-tensor 2MB", "--skip-constant-folding"),
        (SHARED_WEIGHT, "--no-large-tensor", "--no-large-tensor 16KB", ""),
        (SHARED_WEIGHT, "--no-large-tensor --skip-optimization", "--no-large-tensor 16KB", "--skip-optimization"),
        (CALLING, "", "--inline-functions", ""),
        ("g (float[2] x) => (y) { t = Neg (x)  y = Abs (x) }", "--skip-optimization", "", "--skip-optimization"),
        (
            "g (float[2] x) => (y) { a = Sin (x)  b = Sin (x)  y = Pow (a, b) }",
            "--skip-optimization merge_equal_nodes",
            "",
            "--skip-optimization",
        ),
    ],
)
def test_a_remedy_names_every_flag_that_it_needs(run, text, flags, add, drop):
    shapes = {"v": (4, 4), "w": (4, 4) if text == SIBLINGS else (1, 4), "large": (64, 64)}
    model = parse(text, **{n: s for n, s in shapes.items() if re.search(rf"\b{n}\b", text)})
    assert (add.split(), drop.split()) in [(r["add"], r["drop"]) for r in follow(run, model, flags.split())]


def test_every_remedy_for_the_rules_examples(run):
    followed = 0
    paths = sorted((Path(__file__).parents[1] / "rules").glob("*.txt"))
    for index, path in enumerate(paths):
        cases = [case for case in read_cases(path.read_text(encoding="utf-8")) if case.options.keys() <= {"aggressive"}]
        for case in cases[::12]:
            flags = [[], ["--exact"], ["--no-fused-ops", "--no-large-tensor"], ["--skip-optimization", case.rule]]
            followed += len(follow(run, parse_model(case.before), flags[index % len(flags)]))
    assert followed > 50
