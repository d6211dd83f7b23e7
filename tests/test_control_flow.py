"""Inference through If, Loop and Scan, and control flow at scale."""

import pytest

import onnxtrim
from tests.harness.inference import check_inferred_shapes
from tests.harness.text_models import edge_feeds, inferred_dims, operators, simplified, text_model


def branches(condition, then, otherwise):
    return f"t = If ({condition}) <then_branch = p () => (r) {{ {then} }}, else_branch = q () => (r) {{ {otherwise} }}>"


def loop(outputs, trips, step, condition="go"):
    return f"""{outputs} = Loop ({trips}, yes, x) <body = p (int64 i, bool go, a) => (bool more, b, item) {{
        more = Identity ({condition})  item = Sin (x)  {step} }}>"""


def scan(outputs, attributes=""):
    return f"""{outputs} = Scan (three, x) <num_scan_inputs = 1, scan_input_axes = [1], {attributes}
        body = p (a, column) => (b, item) {{ b = Identity (a)  item = Sin (column) }}>"""


WIDEN, GROW, FLATTEN = "Concat <axis = 1> (x, x)", "b = Concat <axis = 1> (a, x)", "ReduceSum <keepdims = 0> (x)"
CASES = {
    "if_agrees": (branches("c", "r = Sin (x)", "r = Cos (x)"), ["N", 2]),
    "if_differs_in_a_dim": (branches("c", f"r = {WIDEN}", "r = Cos (x)"), ["N", "?"]),
    "if_differs_in_rank": (branches("c", f"r = {FLATTEN}", "r = Cos (x)"), None),
    "if_is_decided": (branches("yes", f"r = {WIDEN}", "r = Cos (x)"), ["N", 4]),
    "loop_keeps_a_shape": (loop("t, u", "three", "b = Cos (a)"), ["N", 2]),
    "loop_grows_a_dim": (loop("t, u", "three", GROW), ["N", "?"]),
    "loop_counts_its_trips": (loop("u, t", "three", GROW), [3, "N", 2]),
    "loop_may_stop_early": (loop("u, t", "three", GROW, "c"), ["?", "?", "?"]),
    "scan_state": (scan("t, u"), []),
    "scan_output": (scan("u, t"), [2, "N"]),
    "scan_output_axis": (scan("u, t", "scan_output_axes = [-1],"), ["N", 2]),
}


@pytest.mark.parametrize("name", CASES)
def test_inference(name):
    nodes, expected = CASES[name]
    model = text_model(f"""g (float[N, 2] x, bool c) => (int64 y) <bool yes = {{1}}, int64 three = {{3}}> {{
        {nodes}  y = Size (t) }}""")
    assert inferred_dims(model, "t") == expected
    feeds = [feeds for feeds in edge_feeds(model) if feeds["x"].size > 0]
    assert check_inferred_shapes(model, feeds) >= len(expected or ()) - (expected or []).count("?")


def test_what_a_branch_requires_does_not_hold_outside_it():
    nodes = branches("c", "r = MatMul (x, x)", "r = Cos (x)")
    model = text_model(
        f"g (float[N, 2] x, bool c) => (float[?, 2] t, float[?, 2] y) {{ {nodes}  u = Sin (x)  y = Cos (u) }}"
    )
    assert inferred_dims(model, "u") == ["N", 2]


def test_thousands_of_decided_ifs_go_in_one_run():
    count = 3000
    nodes = [branches("yes", f"r = Sin (t{n})", f"r = Cos (t{n})").replace("t =", f"t{n + 1} =") for n in range(count)]
    model = text_model(f"g (float[2] t0) => (float[2] t{count}) <bool yes = {{1}}> {{ {' '.join(nodes)} }}")
    assert operators(onnxtrim.simplify(model)[0].graph) == ["Sin"] * count


def test_nested_constant_loops_do_not_explode():
    body = "b0 = Add (a0, i0)"
    for n in range(12):
        step = f"(int64 i{n}, bool go{n}, int64 a{n}) => (bool go{n}, int64 b{n}) {{ {body} }}"
        body = f"b{n + 1} = Loop (trips, yes, a{n + 1}) <body = p {step}>"
    model = text_model(f"g () => (int64 b12) <int64 trips = {{50}}, bool yes = {{1}}, int64 a12 = {{0}}> {{ {body} }}")
    report = onnxtrim.simplify_with_report(model)[1]
    assert sum(report.after.operators.values()) <= sum(report.before.operators.values())


def test_a_constant_that_only_a_branch_hands_out_is_stored_once():
    nodes = branches("c", "r = Identity (k)", "r = Cos (x)")
    result = simplified(text_model(f"g (float[2] x, bool c) => (float[2] t) <float[2] k = {{1, 2}}> {{ {nodes} }}"))
    assert not result.graph.initializer
