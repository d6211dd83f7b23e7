"""Wrong models that the check must notice, and right ones that are hard to confirm."""

import re

import numpy as np
import onnx.parser
import onnxruntime
import pytest

import onnxtrim
from tests.files.test_check import model, shapes_tried


def assert_told_apart(template, right, wrong, **weights):
    """Returns the report on the wrong model. The right one passes, with nothing left uncovered."""
    original = model(template.replace("$", right), **weights)
    same = onnxtrim.check(original, original)
    assert (same.verdict, "Note" in str(same)) == ("passed", False), same
    report = onnxtrim.check(original, model(template.replace("$", wrong), **weights))
    assert report.verdict == "failed", report
    return report


@pytest.mark.parametrize(
    ("head", "reason"),
    [
        (
            "(float[n] b, float[n] a, float k) => (float[n] y, float[n] z) <float k = {2}>",
            "inputs are in another order",
        ),
        ("(float[n] a, float[n] b, float k) => (float[n] z, float[n] y) <float k = {2}>", "outputs are in another"),
        ("(float[n] a, float[1] b, float k) => (float[n] y, float[n] z) <float k = {2}>", "fixes dim 0 of input 'b'"),
        ("(float[n] a, float[n] b) => (float[n] y, float[n] z) <float k = {2}>", "has the optional input 'k'"),
        ("(float[n] a, float[n] b, float k) => (float[n] y, float[n] z)", "second model has the input 'k'"),
    ],
)
def test_a_changed_interface_fails(head, reason):
    body, weights = "{ y = Mul(a, k) z = Mul(b, w) }", {"w": np.float32(3)}
    first = "(float[n] a, float[n] b, float k) => (float[n] y, float[n] z) <float k = {2}>"
    report = onnxtrim.check(model(first + body, **weights), model(head + body, **weights))
    assert (report.verdict, reason in report.reason) == ("failed", True), report


@pytest.mark.parametrize("wrong", ["2, 8", "n", "n, 9"])
def test_a_declared_output_shape_must_hold_where_the_originals_does(wrong):
    template = "(float[n, 8] x) => (float[$] y) { y = Sin(x) }"
    assert "is declared as" in assert_told_apart(template, "n, 8", wrong).reason
    misdeclared = model(template.replace("$", wrong))
    assert onnxtrim.check(misdeclared, misdeclared)


@pytest.mark.parametrize("kind", ["seq", "optional"])
def test_a_frozen_dim_inside_a_sequence_or_optional_fails(kind):
    template = f"({kind}(float[$]) a, float[2] x) => (float[2] y) {{ y = Sin(x) }}"
    assert "fixes dim 0 of input 'a'" in assert_told_apart(template, "n", "3").reason


def test_an_optional_input_that_is_listed_but_ignored_fails():
    template = "(float[n] x, float k = {2}) => (float[n] y) { two = Constant<value = float {2}>() y = Mul(x, $) }"
    assert_told_apart(template, "k", "two")


def test_an_adapter_with_an_empty_default_is_given_elements():
    template = """(float[n, 8] x, float[8, r] a, float[r, 8] b) => (float[n, 8] y) {
        p = MatMul(x, a) q = MatMul(p, b) y = $(x, q) }"""
    assert_told_apart(template, "Add", "Sub", a=np.ones((8, 0), "f"), b=np.ones((0, 8), "f"))


def test_a_file_that_is_too_new_for_the_runtime_fails_where_the_original_loads():
    original, newer = (model("(float[n] x) => (float[n] y) { y = Sin(x) }") for _ in range(2))
    newer.ir_version = 99
    assert "has IR version 99" in onnxtrim.check(original, newer).reason


def test_first_dims_that_nothing_ties_get_different_sizes():
    assert_told_apart("(float[n] a, float[m] b) => (int64[1] y) { y = Shape($) }", "a", "b")


def test_a_dim_that_can_have_only_one_size_may_be_fixed():
    first, second = (
        model(f"(float[n, {k}] x) => (float[n, 2] y) {{ y = MatMul(x, w) }}", w=np.ones((3, 2), "f")) for k in "k3"
    )
    assert onnxtrim.check(first, second)


@pytest.mark.parametrize("kind", ["float[n, 8]", "float", "float16[1]", "int64[n, 8]", "int32"])
def test_inputs_are_negative_too(kind):
    assert_told_apart(f"({kind} x) => ({kind} y) {{ y = $(x) }}", "Abs", "Identity")


@pytest.mark.parametrize(
    ("body", "right", "wrong"),
    [
        ("c = Less(x, zero) w = Where(c, one, x) y = Cast<to = 1>($)", "w", "x"),
        ("a = $(x) s = ReduceSum(a) y = Cast<to = 1>(s)", "Abs", "Identity"),
        ("a = $(x) t = Transpose(a) p = MatMul(a, t) y = Cast<to = 1>(p)", "Identity", "Abs"),
        ("f = Cast<to = 1>(x) y = $(f)", "ReduceSum", "ReduceL1"),
    ],
)
def test_integers_are_negative_unless_they_may_be_a_mask(body, right, wrong):
    assert_told_apart(f"(int64[n, 8] x) => (float[] y) {{ {body} }}", right, wrong, **NUMBERS)


def test_an_input_that_must_be_positive_leaves_the_others_negative():
    template = "(float[n, 40] a, float[n, 40] b) => (float[] y) { r = Sqrt(a) s = $(b) t = Add(r, s) y = ReduceSum(t) }"
    assert_told_apart(template, "Relu", "Identity")


def test_a_model_that_refuses_negative_inputs_says_so():
    sized = model("(float[40] x) => (float[] y) { f = Floor(x) s = Cast<to = 7>(f) y = ConstantOfShape(s) }")
    assert "No run had negative inputs" in str(onnxtrim.check(sized, sized))


def stays_moderate(use, count=1):
    """Whether no run tells `x` from a copy whose magnitudes are clipped to 0.5 and 2.5."""
    template = f"(float[{count}] x) => (float[] y, float[] z) {{ {use} m = Abs(x) z = $ }}"
    numbers = {"low": np.float32(0.5), "high": np.float32(2.5), "ones": np.ones(1, np.float32), "pair": [1, 1]}
    plain, clipped = (model(template.replace("$", z), **numbers) for z in ("Identity(m)", "Clip(m, low, high)"))
    return onnxtrim.check(plain, clipped, 12).verdict == "passed"


SIZE_FROM_X = "a = Abs(x) d = Div(high, a) t = ReduceMax(d) c = Ceil(t) n = Cast<to = 7>(c)"


@pytest.mark.parametrize(
    "use",
    [
        "a = Abs(x) s = Squeeze(a) y = Range(low, high, s)",
        "a = Abs(x) r = Reciprocal(a) s = Add(r, ones) y = Resize(ones, , s)",
        f"{SIZE_FROM_X} y = ConstantOfShape(n)",
        f"{SIZE_FROM_X} y = Expand(ones, n)",
        f"{SIZE_FROM_X} y = Tile(ones, n)",
        f"{SIZE_FROM_X} p = Mul(n, pair) y = Pad(ones, p)",
        f"{SIZE_FROM_X} v = Concat<axis = 0>(ones, x) y = OneHot(pair, n, v)",
        f"""{SIZE_FROM_X} y = Loop<body = turn (int64 i, bool on, float[1] v) => (bool still, float[1] w) {{
            still = Identity(on) w = Add(v, ones) }}>(n, , ones)""",
    ],
)
def test_a_float_that_divides_a_size_is_neither_tiny_nor_large(use):
    assert stays_moderate(use)


@pytest.mark.parametrize(
    ("use", "count"),
    [
        ("y = Div(ones, x)", 1),
        ("r = Reciprocal(x) n = Shape(r) y = Expand(x, n)", 1),
        ("r = Reciprocal(x) g = Greater(r, low) n = Cast<to = 7>(g) y = ConstantOfShape(n)", 1),
        ("a = Abs(x) s = Add(a, ones) y = Resize(ones, , s)", 1),
        ('r = Reciprocal(x) y = Resize<coordinate_transformation_mode = "tf_crop_and_resize">(ones, r, ones)', 2),
        ("t = ReduceMax(x) a = Abs(t) d = Div(high, a) n = Cast<to = 7>(d) y = ConstantOfShape(n)", 9),
    ],
)
def test_other_floats_keep_their_whole_range(use, count):
    assert not stays_moderate(use, count)


def test_a_model_that_needs_positive_inputs_gets_them_even_in_one_run():
    template = "(float[n, 8] x) => (float y) { l = Log(x) y = $<keepdims = 0>(l) }"
    first, second = (model(template.replace("$", op)) for op in ("ReduceSum", "ReduceMean"))
    assert onnxtrim.check(first, second, 1).verdict == "failed"


def branching(then, otherwise, result="y"):
    return f"""{result} = If(c) <then_branch = t() => (float[n, m] p) {{ p = {then}(x) }},
                                 else_branch = e() => (float[n, m] q) {{ q = {otherwise}(x) }}>"""


NUMBERS = {"zero": np.int64(0), "one": np.int64(1), "k": np.int64(77), "limit": np.float32(500)}


@pytest.mark.parametrize("branches", [("$", "Cos"), ("Cos", "$")])
@pytest.mark.parametrize(
    ("inputs", "condition"),
    [
        (", int64 a", "c = Cast<to = 9>(a)"),
        (", int64[1] a", "b = Add(a, one) c = Greater(b, k)"),
        (", float a", "c = Equal(a, limit)"),
        (", bool a, bool b", "c = Xor(a, b)"),
        (", bool a, bool b, bool d", "e = Not(b) f = And(a, e) c = And(f, d)"),
        (", bool[2] a", "b = Gather(a, zero) d = Gather(a, one) c = And(b, d)"),
        (", optional(float[2]) a", "c = OptionalHasElement(a)"),
        (", float[n, past] a", "s = Shape<start = 1>(a) c = Equal(s, zero)"),
        (", float[2, n, past] a", "s = Size(a) c = Cast<to = 9>(s)"),
        (", bool a", "s = Shape<start = 1>(x) b = Equal(s, k) c = And(a, b)"),
        (", int64[1] a", "s = Shape<start = 1>(x) c = Greater(a, s)"),
        ("", "s = Shape<start = 1>(x) r = Mod(s, k) c = Equal(r, one)"),
        ("", "s = Shape<start = 1>(x) r = Shape<end = 1>(x) c = Greater(r, s)"),
        ("", "s = ReduceMin<keepdims = 0>(x) c = Greater(s, limit)"),
    ],
)
def test_every_branch_that_inputs_can_steer_is_run(inputs, condition, branches):
    template = f"(float[n, m] x{inputs}) => (float[n, m] y) {{ {condition} {branching(*branches)} }}"
    assert_told_apart(template, "Sin", "Tanh", **NUMBERS)


@pytest.mark.parametrize(
    "outer",
    [
        """y = If(a) <then_branch = u() => (float[n, m] v) { v = Neg(x) },
                      else_branch = w() => (float[n, m] z) { INNER }>""",
        """y = Loop(one, , x) <body = w(int64 i, bool g, float[n, m] h) => (bool f, float[n, m] z) {
               f = Identity(g) INNER }>""",
    ],
)
def test_nested_branches_are_run(outer):
    inner = "c = Equal(b, k) " + branching("$", "Cos", "z")
    template = f"(float[n, m] x, bool a, int64 b) => (float[n, m] y) {{ {outer.replace('INNER', inner)} }}"
    assert_told_apart(template, "Sin", "Tanh", **NUMBERS)


def test_branches_in_functions_are_run():
    text = f"""<ir_version: 10, opset_import: ["" : 21, "own" : 1]>
        g (float[n, m] x, bool a, bool b, bool d) => (float[n, m] y) {{ y = own.Pick(x, a, b, d) }}
        <domain: "own", opset_import: ["" : 21]>
        Pick (x, a, b, d) => (y) {{ e = Not(a) f = And(e, b) c = And(f, d) {branching("$", "Cos")} }}"""
    first, second = (onnx.parser.parse_model(text.replace("$", op)) for op in ("Sin", "Tanh"))
    assert onnxtrim.check(first, second).verdict == "failed"


def test_a_branch_that_no_run_takes_is_named():
    condition = "s = ReduceMax<keepdims = 0>(x) w = Sin(s) c = Greater(w, limit) [gate]"
    gated = model(f"(float[n, m] x) => (float[n, m] y) {{ {condition} {branching('Sin', 'Cos')} }}", **NUMBERS)
    report = onnxtrim.check(gated, gated)
    assert (report.verdict, "No run took the then branch of If node 'gate'." in str(report)) == ("passed", True)


@pytest.mark.parametrize(
    "arithmetic",
    [
        "i = Add(a, k)",
        "i = Sub(a, k)",
        "i = Sub(k, a)",
        "i = Div(a, k)",
        "i = Mod(a, rows)",
        "i = Clip(a, zero, last)",
        "b = Mul(a, two) i = Add(b, one)",
        "i = Add(a, other)",
        "i = Mul(a, other)",
        "i = Abs(a)",
        "i = Max(a, zero)",
        "i = ReduceMax(a)",
        "b = Add(a, one) i = Concat<axis = 0>(b, a)",
    ],
)
def test_indices_reach_the_end_of_their_table_through_arithmetic(arithmetic):
    template = f"(int64[n, m] a, int64[n, m] other) => (float[] y) {{ {arithmetic} y = Gather($, i) }}"
    table = np.arange(1000, dtype="f")
    numbers = NUMBERS | {"rows": np.int64(1000), "last": np.int64(999), "two": np.int64(2)}
    assert_told_apart(template, "table", "cut", table=table, cut=np.minimum(table, 900), **numbers)


def test_indices_are_followed_into_a_loop():
    template = """(int64[n, m] a) => (int64[] last, float[] y) {
        last, y = Loop(one, , a) <body = b(int64 i, bool g, int64[n, m] c) => (bool f, int64[n, m] d, float[] z) {
            f = Identity(g) d = Identity(c) z = Gather($, c) }> }"""
    table = np.arange(1000, dtype="f")
    assert_told_apart(template, "table", "cut", table=table, cut=np.minimum(table, 900), **NUMBERS)


@pytest.mark.parametrize("axis", [2, 3])
@pytest.mark.parametrize(
    "pool", ["kernel_shape = [1, 1], strides = [64, 64]", "kernel_shape = [40, 40], strides = [9, 9]"]
)
def test_the_first_run_gives_inner_maps_three_rows_and_columns(pool, axis):
    # The wrong model loses the third row or column.
    template = f"(float[n, 1, h, w] x) => (float[] y) {{ p = MaxPool<{pool}>(x) y = Slice(p, start, $, axis) }}"
    numbers = {"start": [0], "two": [2], "three": [3], "axis": [axis]}
    first, second = (model(template.replace("$", end), **numbers) for end in ("three", "two"))
    assert onnxtrim.check(first, second, 1).verdict == "failed"


@pytest.mark.parametrize("block", [3, 7, 100])
def test_sizes_that_divide_are_solved_for(block):
    blocks = model(f"(float[n, 1, h, w] x) => (float[] y) {{ y = SpaceToDepth<blocksize = {block}>(x) }}")
    sizes = [size for run in shapes_tried(blocks) for size in run["x"][2:]]
    assert all(size % block == 0 and size <= max(6 * block, 128) for size in sizes), sizes


@pytest.mark.parametrize("kind", ["float", "float16"])
@pytest.mark.parametrize(("dims", "axis"), [("1, 4, 8", 1), ("n, 50, 4", 2), ("1, 4", 1), ("200", 0)])
def test_scores_are_judged_apart_from_the_boxes_beside_them(kind, dims, axis):
    template = f"""({kind}[{dims}] a, {kind}[{dims}] b) => ({kind}[] y) {{
        boxes = Mul(a, side)
        scores = Sigmoid(b)
        scaled = Mul(scores, $)
        y = Concat<axis = {axis}>(boxes, scaled)
    }}"""
    dtype, factor = (np.float32, 1.002) if kind == "float" else (np.float16, 1.2)
    assert_told_apart(template, "one", "more", side=dtype(640), one=dtype(1), more=dtype(factor))


# The scores are all but tied, so that the order in which the two factors come decides.
DETECTOR = """(float[1, 64, 4] boxes, float[1, 1, 64] x) => (int64[] y) {
    faint = Mul(x, tiny)
    tied = Add(faint, base)
    SCORES
    STEP
}"""
STEPS = ["y = NonMaxSuppression(boxes, scores, count, overlap)", "top, y = TopK(scores, count)"]


def detector(scores, step):
    numbers = {"tiny": np.float32(1e-7), "a": np.float32(0.3), "b": np.float32(0.7), "overlap": np.float32([0.5])}
    numbers |= {"base": np.full(64, 0.9, "f"), "ab": np.float32(0.21), "count": [20], "fewer": [19]}
    return model(DETECTOR.replace("SCORES", scores).replace("STEP", step), **numbers)


@pytest.mark.parametrize("step", STEPS)
def test_where_ties_upset_a_step_the_tensors_before_it_decide(step):
    original = detector("t = Mul(tied, a) scores = Mul(t, b)", step)
    report = onnxtrim.check(original, detector("scores = Mul(tied, ab)", step))
    assert (report.verdict, "inner tensors" in str(report)) == ("passed", True), report
    assert onnxtrim.simplify(original, check_n=3)[1]
    wrong_scores = onnxtrim.check(original, detector("scores = Mul(tied, a)", step))
    assert (wrong_scores.verdict, "the tensor 'scores' before" in wrong_scores.reason) == ("failed", True), wrong_scores
    wrong_step = onnxtrim.check(original, detector("scores = Mul(tied, ab)", step.replace("count", "fewer")))
    assert wrong_step.verdict == "failed", wrong_step


def test_a_class_number_does_not_hide_wrong_scores():
    template = "(float[1, 4] x) => (int64[1, 1] y) { scores = Add(x, $) y = ArgMax<axis = 1>(scores) }"
    report = assert_told_apart(template, "a", "b", a=np.zeros(4, "f"), b=np.float32([0, 0, 0, 0.01]))
    assert "the tensor 'scores'" in report.reason


def test_noise_before_a_quantizer_does_not_hide_a_wrong_scale_behind_it():
    template = """(float[4, 256] x) => (float[4, 256] y) {
        raised = Add(x, large)
        noisy = Sub(raised, same)
        q = QuantizeLinear(noisy, step, zero)
        y = DequantizeLinear(q, $, zero)
    }"""
    large = np.linspace(4100, 8000, 256, dtype="f")
    numbers = {"step": np.float32(1e-3), "off": np.float32(1.0004e-3), "zero": np.int16(0)}
    assert_told_apart(template, "step", "off", large=large, same=large, **numbers)


def test_chaos_in_float16_is_compared_step_by_step():
    def chaotic(phase, last="Sin"):
        rounds = " ".join(f"m{k} = Mul(s{k}, gain) s{k + 1} = Sin(m{k})" for k in range(4))
        body = f"{phase} {rounds} y = {last}(s4)"
        numbers = {"a": np.float16(0.3), "b": np.float16(0.7), "ab": np.float16(0.21), "gain": np.float16(20)}
        return model(f"(float16[n, 64] x) => (float16[n, 64] y) {{ {body} }}", **numbers)

    original, merged = chaotic("t = Mul(x, a) s0 = Mul(t, b)"), "s0 = Mul(x, ab)"
    report = onnxtrim.check(original, chaotic(merged))
    assert (report.verdict, "inner tensors" in str(report)) == ("passed", True), report
    assert onnxtrim.check(original, chaotic(merged, "Tanh")).verdict == "failed"
    assert onnxtrim.check(original, chaotic("s0 = Mul(x, a)")).verdict == "failed"


@pytest.mark.parametrize("wave", ["Sin", "Cos"])
def test_the_last_bit_of_a_large_angle_is_noise(wave):
    def oscillator(phase):
        body = f"steps = Cast<to = 1>(k) time = Add(steps, ramp) {phase} y = {wave}(angle)"
        numbers = {"a": np.float32(np.pi), "b": np.float32(1.7), "ab": np.float32(np.pi) * np.float32(1.7)}
        ramp = np.arange(2000, 2256, dtype="f")
        return model(
            f"(int64[256] k) => (float[256] y) {{ {body} }}",
            ramp=ramp,
            off=numbers["ab"] * np.float32(1.00001),
            **numbers,
        )

    original = oscillator("t = Mul(time, a) angle = Mul(t, b)")
    assert onnxtrim.check(original, oscillator("angle = Mul(time, ab)")).verdict == "passed"
    assert onnxtrim.check(original, oscillator("angle = Mul(time, off)")).verdict == "failed"


def test_a_transpose_that_moved_past_a_decision_is_seen_where_the_data_set_the_size():
    def sized_by_data(flooring, scores):
        body = f"""kept = Greater(keys, tiny) rows = Compress<axis = 0>(table, kept) {flooring}
            cells = Mul(part, rows) faint = Mul(x, tiny) tied = Add(faint, base) {scores}
            top, y = TopK(scores, count)"""
        numbers = {"tiny": np.float32(1e-7), "a": np.float32(0.3), "b": np.float32(0.7), "ab": np.float32(0.21)}
        signature = "(float[64] keys, float[64, 3] table, float[64] x) => (int64[] y, float[] cells)"
        return model(f"{signature} {{ {body} }}", base=np.full(64, 0.9, "f"), count=[20], **numbers)

    square = 'gram = Einsum<equation = "ij,kj->ikj">(rows, rows) '
    early = square + "turned = Transpose(gram) whole = Floor(turned) rest = Sub(turned, whole) part = Transpose(rest)"
    late = square + "whole = Floor(gram) part = Sub(gram, whole)"
    original = sized_by_data(early, "t = Mul(tied, a) scores = Mul(t, b)")
    report = onnxtrim.check(original, sized_by_data(late, "scores = Mul(tied, ab)"))
    assert (report.verdict, "inner tensors" in str(report)) == ("passed", True), report
    assert (
        onnxtrim.check(original, sized_by_data(late.replace("Sub", "Add"), "scores = Mul(tied, ab)")).verdict
        == "failed"
    )


def test_inner_tensors_whose_size_the_data_set_are_not_all_held(monkeypatch):
    def chaotic(phase):
        rounds = " ".join(f"m{k} = Mul(s{k}, gain) s{k + 1} = Sin(m{k})" for k in range(40))
        # The first run keeps nearly all rows, while the last run keeps hardly any.
        choice = "s = Sign(side) bar = Mul(s, gain) kept = Less(keys, bar)"
        body = f"{choice} rows = Compress<axis = 0>(x, kept) {phase} {rounds} y = Neg(s40)"
        numbers = {"a": np.float32(0.3), "b": np.float32(0.7), "ab": np.float32(0.21), "gain": np.float32(3)}
        return model(f"(float[1024, 512] x, float[1024] keys, float[1] side) => (float[] y) {{ {body} }}", **numbers)

    sizes, run = [], onnxruntime.InferenceSession.run

    def counting_run(*arguments):
        outputs = run(*arguments)
        sizes.append(sum(output.size for output in outputs))
        return outputs

    monkeypatch.setattr(onnxruntime.InferenceSession, "run", counting_run)
    report = onnxtrim.check(chaotic("t = Mul(rows, a) s0 = Mul(t, b)"), chaotic("s0 = Mul(rows, ab)"), 3)
    assert report.verdict == "passed", report
    assert 2**22 < max(sizes) < 2**24 + 2**21


def test_large_tensors_do_not_crowd_out_a_small_one_before_a_tie():
    def beside_floors(scores):
        floors = " ".join(f"m{k} = Mul(f{k}, a) f{k + 1} = Floor(m{k})" for k in range(10))
        body = f"""{floors} faint = Mul(x, tiny) tied = Add(faint, base) {scores} top, y = TopK(scores, count)
            e = Mul(x, a) later, z = TopK(e, count)"""
        numbers = {"tiny": np.float32(1e-7), "a": np.float32(0.3), "b": np.float32(0.7), "ab": np.float32(0.21)}
        signature = "(float[64] x, float[2048, 1024] f0) => (int64[] y, int64[] z, float[] f10)"
        return model(f"{signature} {{ {body} }}", base=np.full(64, 0.9, "f"), count=[20], **numbers)

    report = onnxtrim.check(
        beside_floors("t = Mul(tied, a) scores = Mul(t, b)"), beside_floors("scores = Mul(tied, ab)"), 1
    )
    assert (report.verdict, "inner tensors" in str(report)) == ("passed", True), report


def test_the_verdict_comes_first_and_only_outputs_that_differ_follow():
    outputs = ", ".join(f"float[n] y{k}" for k in range(30))
    nodes = " ".join(f"y{k} = {'$' if k == 17 else 'Sin'}(x)" for k in range(30))
    text = str(assert_told_apart(f"(float[n] x) => ({outputs}) {{ {nodes} }}", "Sin", "Cos"))
    assert text.startswith("The check failed")
    assert set(re.findall(r"y\d+", text)) == {"y17"}
