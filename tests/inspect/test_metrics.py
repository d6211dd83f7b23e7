"""The metrics, against values that are derived in the tests."""

import os
import resource
import sys

import onnx
import pytest

import onnxtrim
from onnxtrim import model_info
from tests.files.command import refuse, run, succeed
from tests.files.models import external, save
from tests.inspect.models import evaluate, info, parse

pytestmark = pytest.mark.usefixtures("folder")

MACS = {
    "grouped Conv": (
        "(float[2, 6, 9, 9] x, float[4, 3, 3, 3] w) => (y) { y = Conv <group = 2, strides = [2, 2]> (x, w) }",
        (2 * 4 * 4 * 4) * 3 * 9,
    ),
    "ConvTranspose": (
        "(float[1, 4, 5, 5] x, float[4, 3, 2, 2] w) => (y) { y = ConvTranspose <strides = [2, 2]> (x, w) }",
        100 * 3 * 4,
    ),
    "QLinearConv": (
        """(uint8[1, 2, 5] x, uint8[3, 2, 2] w, float s, uint8 z) => (y)
        { y = QLinearConv (x, s, z, w, s, z, s, z) }""",
        (3 * 4) * 2 * 2,
    ),
    "transposed Gemm": (
        "(float[5, 2] a, float[3, 5] b) => (y) { y = Gemm <transA = 1, transB = 1> (a, b) }",
        2 * 3 * 5,
    ),
    "broadcast MatMul": ("(float[7, 1, 2, 5] a, float[4, 5, 3] b) => (y) { y = MatMul (a, b) }", 7 * 4 * 2 * 3 * 5),
    "dot product": ("(float[5] a) => (y) { y = MatMul (a, a) }", 5),
    "Attention with a past": (
        """(float[2, 4, 3, 8] q, float[2, 2, 5, 8] k, float[2, 2, 5, 6] v, float[2, 2, 7, 8] pk, float[2, 2, 7, 6] pv)
        => (y, k2, v2) { y, k2, v2 = Attention (q, k, v, , pk, pv) }""",
        2 * 4 * 3 * (5 + 7) * (8 + 6),
    ),
    "Attention of rank 3": (
        """(float[2, 3, 32] q, float[2, 5, 16] k, float[2, 5, 12] v) => (y)
        { y = Attention <q_num_heads = 4, kv_num_heads = 2> (q, k, v) }""",
        2 * 4 * 3 * 5 * (8 + 6),
    ),
    "bidirectional LSTM": (
        """(float[7, 2, 3] x, float[2, 20, 3] w, float[2, 20, 5] r) => (y)
        { y = LSTM <hidden_size = 5, direction = "bidirectional"> (x, w, r) }""",
        7 * 2 * 2 * 4 * 5 * (3 + 5),
    ),
    "GRU": (
        "(float[7, 2, 3] x, float[1, 15, 3] w, float[1, 15, 5] r) => (y) { y = GRU <hidden_size = 5> (x, w, r) }",
        7 * 2 * 3 * 5 * (3 + 5),
    ),
    "Einsum": (
        '(float[1, 2, 5] a, float[4, 3, 5] b) => (y) { y = Einsum <equation = "...ik,...jk->...ij"> (a, b) }',
        4 * 2 * 3 * 5,
    ),
    "Einsum of three": (
        '(float[2, 3] a, float[3, 5] b, float[5, 7] c) => (y) { y = Einsum <equation = "ij,jk,kl->il"> (a, b, c) }',
        2 * 3 * 5 + 2 * 5 * 7,
    ),
    "Einsum that only moves": ('(float[2, 3] a) => (y) { y = Einsum <equation = "ij->ji"> (a) }', 0),
    "MatMulNBits": (
        """(float[3, 32] a, uint8[5, 1, 16] b, float[5] s) => (y)
        { y = com.microsoft.MatMulNBits <K = 32, N = 5, bits = 4, block_size = 32> (a, b, s) }""",
        3 * 5 * 32,
    ),
    "DynamicQuantizeLSTM": (
        """(float[5, 2, 3] x, int8[1, 3, 16] w, int8[1, 4, 16] r) => (y)
        { y = com.microsoft.DynamicQuantizeLSTM <hidden_size = 4> (x, w, r) }""",
        5 * 2 * (3 + 4) * 16,
    ),
    "the costlier branch": (
        """(bool c, float[4, 4] x) => (y) { y = If (c) <
            then_branch = t () => (a) { a = MatMul (x, x) },
            else_branch = e () => (d) { b = MatMul (x, x)  d = MatMul (b, x) }> }""",
        2 * 64,
    ),
    "the branch that is taken": (
        """(float[4, 4] x) => (y) <bool c = {1}> { y = If (c) <
            then_branch = t () => (a) { a = MatMul (x, x) },
            else_branch = e () => (d) { b = MatMul (x, x)  d = MatMul (b, x) }> }""",
        64,
    ),
    "every trip of a Loop": (
        """(float[4, 4] x) => (y) <int64 n = {10}> { y = Loop (n, , x) <
            body = b (int64 i, bool go, float[4, 4] v) => (go, w) { w = MatMul (v, x) }> }""",
        10 * 64,
    ),
    "every step of a Scan": (
        """(float[4, 6] x, float[4, 3] w) => (y) { y = Scan (x) <num_scan_inputs = 1, scan_input_axes = [1],
            body = b (float[4] v) => (r) { r = MatMul (v, w) }> }""",
        6 * 12,
    ),
    "each call of a function": (
        """(float[2, 2] a, float[3, 3] b) => (y, z) { y = local.square (a)  z = local.square (b) }
        <domain: "local", opset_import: ["" : 23]> square (x) => (y) { y = MatMul (x, x) }""",
        8 + 27,
    ),
}


def exactly(value):
    return {"value": value, "formula": None, "omitted_nodes": 0}


@pytest.mark.parametrize(("text", "macs"), MACS.values(), ids=MACS)
def test_macs(text, macs):
    metrics = info(parse("g " + text))
    assert (metrics["macs"], metrics["flops"]) == (exactly(macs), exactly(2 * macs))


def test_memory_of_a_chain():
    metrics = info(parse("g (float[10, 4] x) => (y) { t = MatMul (x, w)  y = Relu (t) }", w=(4, 6)))
    x, w, t = 160, 96, 240
    assert metrics["parameters"] == 24
    assert metrics["memory_access"] == exactly((x + w + t) + (t + t))
    assert metrics["memory_footprint"] == exactly(w + t + t)
    assert metrics["compute_density"]["value"] == pytest.approx(2 * 240 / 976)


def test_scalars_and_four_bit_types_count():
    metrics = info(parse("g (int4[3, 3] q, float s) => (y) { y = DequantizeLinear (q, s) }"))
    assert metrics["memory_access"] == exactly(5 + 4 + 36)


def test_a_result_that_nothing_reads_is_freed():
    metrics = info(parse("g (float[10] x) => (y) { a = Relu (x)  b = Neg (x)  y = Abs (x) }"))
    assert metrics["memory_footprint"] == exactly(80)


def test_a_captured_value_lives_until_its_subgraph_has_run():
    text = """g (float[100] x, bool c) => (y) { t = Relu (x)  y = If (c) <
        then_branch = a () => (p) { u = Neg (t)  p = Abs (u) }, else_branch = b () => (q) { q = Abs (t) }> }"""
    assert info(parse(text))["memory_footprint"] == exactly(1 + 400 + 400 + 800)


def test_formulas_are_factored_and_take_one_name_for_one_size():
    text = """g (float[batch, seq, 8] q, float[batch, 8, seq] k) => (y)
        { p = MatMul (q, w)  y = MatMul (p, k) }"""
    model = parse(text, w=(8, 8))
    assert info(model)["macs"]["formula"] == "8*batch*seq*(seq + 8)"
    assert info(model, "--set-dim", "batch=2")["macs"]["formula"] == "16*seq*(seq + 8)"


DYNAMIC = {
    "strides": "(float[N, 3, H, H] x, float[8, 3, 3, 3] w) => (y) { t = Conv <strides = [2, 2]> (x, w)  y = Relu (t) }",
    "peaks that take turns": "(float[N, 9] x, float[H] z) => (a, b) { a = ReduceSum (x)  t = Neg (z)  b = Add (t, z) }",
    "branches that take turns": """(bool c, float[N, N] x, float[H, 2] z, float[2, 2] w) => (y) { y = If (c) <
        then_branch = t () => (a) { p = MatMul (x, x)  a = ReduceSum (p) },
        else_branch = e () => (b) { q = MatMul (z, w)  b = ReduceSum (q) }> }""",
    "trips": """(float[N, N] x, float[H] z) => (y) { n = Size (z)  y = Loop (n, , x) <
        body = b (int64 i, bool go, v) => (go, w) { w = MatMul (v, x) }> }""",
    "half bytes": "(int4[N, H] q, float s) => (y) { y = DequantizeLinear (q, s) }",
}


@pytest.mark.parametrize("text", DYNAMIC.values(), ids=DYNAMIC)
def test_a_formula_gives_the_number_of_the_pinned_model(text):
    model = parse("g " + text)
    dynamic = info(model)
    for n, h in [(1, 301), (40, 3)]:
        pinned = info(model, "--set-dim", f"N={n}", f"H={h}")
        for metric in ("macs", "flops", "memory_access", "memory_footprint", "compute_density"):
            assert pinned[metric] == exactly(pytest.approx(evaluate(dynamic[metric], N=n, H=h), rel=1e-12))
            assert dynamic[metric]["value"] == pytest.approx(evaluate(dynamic[metric], **dynamic["example_sizes"]))


def test_totals_beyond_int64():
    size = 2**24
    assert info(parse(f"g (float[{size}, {size}] x) => (y) {{ y = MatMul (x, x) }}"))["macs"] == exactly(2.0**72)


@pytest.mark.parametrize(
    ("text", "macs"),
    [
        ("(float[2, 2] x) => (y) { t = MatMul (x, x)  y = local.Plugin (t) }", 8),
        ("(float[2, 2] x, bool[2] keep) => (y) { t = Compress <axis = 0> (x, keep)  y = MatMul (t, x) }", 0),
        (
            """(float[2, 2] x, int64 n) => (y) { y = Loop (n, , x) <
            body = b (int64 i, bool go, float[2, 2] v) => (go, w) { w = MatMul (v, x) }> }""",
            8,
        ),
    ],
)
def test_a_total_says_that_it_omits_nodes(text, macs):
    assert info(parse("g " + text))["macs"] == {"value": macs, "formula": None, "omitted_nodes": 1}
    printed = succeed("info", "in.onnx")
    assert ["MACs", f"{macs}+"] in [line.split() for line in printed.splitlines()]
    assert "of unknown shape or cost" in printed


def test_info_lists_the_interface_and_the_costliest():
    text = "g (float[N, 4] x) => (y) { [small] t = MatMul (x, v)  [large] y = MatMul (t, w) }"
    lines = [line.split() for line in succeed("info", save(parse(text, v=(4, 8), w=(8, 256)))).splitlines()]
    assert lines[0][:6] == ["IR", "version", "11,", "opset", "ai.onnx", "23,"]
    assert ["x", "float[N,", "4]"] in lines
    assert ["y", "float[?,", "256]"] in lines
    assert ["MACs", "~2.1K", "2080*N"] in lines
    assert [line[-1] for line in lines if len(line) == 4 and line[2] == "MatMul"] == ["large", "small"]
    assert lines[-2:] == [["8.0KiB", "float[8,", "256]", "w"], ["128B", "float[4,", "8]", "v"]]


def test_info_refuses_a_dim_that_the_model_lacks():
    save(parse("g (float[N] x) => (y) { y = Relu (x) }"))
    assert "no input has a dim 'M'" in refuse("info", "in.onnx", "--set-dim", "M=1")


@pytest.mark.skipif(sys.platform != "linux", reason="the limit is Linux's")
def test_info_reads_no_weights():
    size = 256 * 2**20
    with open("data", "wb") as data:
        data.truncate(size)
    # Folding would run this Cast at once, to see whether every number fits.
    model = parse("g () => (y) { y = Cast <to = 6> (w) }")
    model.graph.initializer.append(external(size=size // 4, location="data"))
    result = run("info", save(model), preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_DATA, (size // 4,) * 2))
    os.remove("data")
    assert result.returncode == 0, result.stderr
    assert "256.0MiB" in result.stdout


LAYER = "g (float[lambda, 4] x) => (float[lambda, 6] y) { t = MatMul (x, w)  y = Relu (t) }"


def test_model_info_without_sympy(monkeypatch):
    monkeypatch.setitem(sys.modules, "sympy", None)
    summary = model_info.ModelInfo(parse(LAYER, w=(4, 6)))
    assert summary.op_nums == {"Constant": 1, "MatMul": 1, "Relu": 1}
    assert (summary.macs, summary.flops, summary.mem_access, summary.memory_footprint) == (24, 48, 184, 144)
    assert model_info.ModelInfo(parse(LAYER, w=(4, 6)), {"lambda": 10}).macs == 240


def test_model_info_with_sympy():
    sympy = pytest.importorskip("sympy")
    assert model_info.ModelInfo(parse(LAYER, w=(4, 6))).macs == 24 * sympy.Symbol("lambda")
    peak = model_info.ModelInfo(parse("g " + DYNAMIC["peaks that take turns"])).memory_footprint
    assert peak.subs({"N": 100, "H": 1}) == 3600 + 4 + 4


def properties(proto):
    assert len({entry.key for entry in proto.metadata_props}) == len(proto.metadata_props)
    return {entry.key: entry.value for entry in proto.metadata_props}


def test_annotate_metadata():
    model = parse(LAYER.replace("lambda", "N"), w=(4, 6))
    model.graph.node[0].metadata_props.add(key="mine", value="kept")
    annotated = model_info.annotate_metadata(model_info.annotate_metadata(model))
    onnx.checker.check_model(annotated, full_check=True)
    graph = annotated.graph
    assert properties(graph.node[0]) == {
        "mine": "kept",
        "onnxsim.macs": "24*N",
        "onnxsim.flops": "48*N",
        "onnxsim.mem_access": "40*N + 96",
    }
    assert properties(graph)["onnxsim.mem_access"] == properties(annotated)["onnxsim.mem_access"] == "88*N + 96"
    assert properties(annotated)["onnxsim.memory_footprint"] == "48*N + 96"
    values = [*graph.initializer, *graph.input, *graph.value_info, *graph.output]
    assert [properties(value)["onnxsim.bytes"] for value in values] == ["96", "16*N", "24*N", "24*N"]
    assert properties(model) == {}
    size = properties(model_info.annotate_metadata(model, "p."))["p.model_size"]
    assert int(size) == pytest.approx(model.ByteSize(), abs=8)  # Empty fields are not written.


def test_annotate_describes_the_result():
    model = parse("g (float[2, 4] x) => (y) { unread = MatMul (x, w)  y = MatMul (x, w) }", w=(4, 6))
    succeed(save(model), "out.onnx", "--annotate")
    result = onnx.load("out.onnx")
    assert properties(result)["onnxsim.macs"] == properties(result.graph.node[0])["onnxsim.macs"] == "48"
    assert onnxtrim.simplify(model, annotate=True)[0] == result
