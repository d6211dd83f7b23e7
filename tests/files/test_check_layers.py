"""The comparison layer by layer, running in pieces, and the check's progress."""

import copy
import json
from pathlib import Path

import numpy as np
import onnx
import onnx.parser
import pytest
from onnx import numpy_helper
from onnxruntime import quantization

import onnxtrim
from tests.files.command import listing, run, succeed

pytestmark = pytest.mark.usefixtures("folder")


def model(graph, **weights):
    parsed = onnx.parser.parse_model(f'<ir_version: 10, opset_import: ["" : 21]> g {graph}')
    parsed.graph.initializer.extend(numpy_helper.from_array(np.asarray(a), name) for name, a in weights.items())
    return parsed


def matrices(*names, size=32):
    random = np.random.default_rng(0)
    return {name: (random.standard_normal((size, size)) / np.sqrt(size)).astype(np.float32) for name in names}


def with_weight(original, name, change):
    changed = copy.deepcopy(original)
    (weight,) = (tensor for tensor in changed.graph.initializer if tensor.name == name)
    weight.CopyFrom(numpy_helper.from_array(change(numpy_helper.to_array(weight)), name))
    return changed


def without_names(original):
    """As some tools leave a model, whose inputs and outputs are renamed too."""
    renamed, names = copy.deepcopy(original), {}
    graph = renamed.graph
    del graph.value_info[:]
    for value in (*graph.input, *graph.output, *graph.initializer):
        value.name = names.setdefault(value.name, f"v{len(names)}")
    for node in graph.node:
        node.name = ""
        for side in (node.input, node.output):
            side[:] = [name and names.setdefault(name, f"v{len(names)}") for name in side]
    return renamed


def layers_of(original, other, **options):
    report = onnxtrim.check(original, other, layers=True, **options)
    assert report.layers, report
    return report.layers


def errors_of(layers):
    return {layer.name: layer.relative_error for layer in layers.tensors}


def first_jump(layers):
    return None if layers.first_jump is None else layers.tensors[layers.first_jump].name


NETWORK = model(
    """(float[n, 32] x) => (float[n, 32] y) {
        a = MatMul(x, wa)
        r = Relu(a)
        q = MatMul(r, wq)
        k = MatMul(r, wk)
        v = MatMul(r, wv)
        t = Tanh(k)
        m = Mul(q, t)
        s = Add(m, v)
        y = MatMul(s, wy)
    }""",
    **matrices("wa", "wq", "wk", "wv", "wy"),
)
ALL_TENSORS = list("arqkvtmsy")
FAULTY = with_weight(NETWORK, "wk", lambda weight: weight.T.copy())


def test_the_figures_are_those_of_numpy():
    x = np.random.default_rng(1).standard_normal((300, 32)).astype(np.float32)
    weights = matrices("wa", "wq", "wk")
    r = np.maximum(x @ weights["wa"], 0)
    old, new = (r @ weights["wk"]).ravel(), (r @ weights["wk"].T).ravel()
    layers = layers_of(NETWORK, FAULTY, input_data={"x": x})
    assert [layer.name for layer in layers.tensors] == ALL_TENSORS
    k = layers.tensors[3]
    assert (k.op_type, k.paired_by, k.jumps, layers.first_jump, layers.unpaired) == ("MatMul", "name", True, 3, 0)
    assert k.cosine == pytest.approx(old @ new / np.linalg.norm(old) / np.linalg.norm(new), abs=1e-5)
    assert k.relative_error == pytest.approx(np.linalg.norm(new - old) / np.linalg.norm(old), rel=1e-4)
    assert k.largest_error == pytest.approx(np.abs(new - old).max(), rel=1e-4)
    assert [name for name, error in errors_of(layers).items() if error > 0] == list("ktmsy")


@pytest.mark.parametrize("change", [lambda weight: weight.T.copy(), lambda weight: weight * 1.01, np.negative])
@pytest.mark.parametrize("name", "aqkvy")
def test_a_fault_is_found_without_names(name, change):
    layers = layers_of(NETWORK, without_names(with_weight(NETWORK, f"w{name}", change)))
    assert first_jump(layers) == name
    assert {layer.paired_by for layer in layers.tensors} == {"structure"}


def test_a_name_that_means_another_tensor_is_not_believed():
    swapped = copy.deepcopy(NETWORK)
    for node in swapped.graph.node:
        for side in (node.input, node.output):
            side[:] = [{"q": "v", "v": "q"}.get(name, name) for name in side]
    assert errors_of(layers_of(NETWORK, swapped)) == dict.fromkeys(ALL_TENSORS, 0)


def test_a_fused_node_is_paired_with_the_last_of_its_parts():
    original = model(
        "(float[n, 32] x) => (float[n, 32] y) { a = MatMul(x, w) b = Mul(a, three) c = Relu(b) y = MatMul(c, w2) }",
        three=np.float32(3),
        **matrices("w", "w2"),
    )
    fused = model(
        "(float[n, 32] x) => (float[n, 32] y) { p = Gemm<alpha = 3.0>(x, w) q = Relu(p) y = MatMul(q, w2) }",
        **matrices("w", "w2"),
    )
    layers = layers_of(original, fused)
    assert [(layer.name, layer.other_name) for layer in layers.tensors] == [("b", "p"), ("c", "q"), ("y", "y")]
    assert (layers.first_jump, layers.unpaired) == (None, 1)


def test_a_factor_that_was_moved_past_a_tensor_is_no_jump():
    moved = with_weight(with_weight(NETWORK, "wq", lambda weight: weight * 2), "wv", lambda weight: weight * 2)
    layers = layers_of(NETWORK, with_weight(moved, "wy", lambda weight: weight / 2))
    assert errors_of(layers)["q"] == pytest.approx(1)
    assert layers.first_jump is None
    assert first_jump(layers_of(NETWORK, moved)) == "q"
    assert first_jump(layers_of(NETWORK, with_weight(moved, "wk", np.negative))) == "k"


class Calibration(quantization.CalibrationDataReader):
    def __init__(self):
        self.feeds = [{"x": np.random.default_rng(2).standard_normal((500, 32)).astype(np.float32)}]

    def get_next(self):
        return self.feeds.pop() if self.feeds else None


def quantized(original, kind):
    onnx.save(original, "float.onnx")
    if kind == "dynamic":
        quantization.quantize_dynamic("float.onnx", "quantized.onnx")
    else:
        quantization.quantize_static(
            "float.onnx", "quantized.onnx", Calibration(), activation_type=quantization.QuantType.QUInt8
        )
    return onnx.load("quantized.onnx")


@pytest.mark.parametrize("rename", [lambda same: same, without_names], ids=["named", "nameless"])
@pytest.mark.parametrize("kind", ["static", "dynamic"])
def test_quantized_copies(kind, rename):
    data = Calibration().get_next()
    layers = layers_of(NETWORK, rename(quantized(NETWORK, kind)), input_data=data)
    errors = errors_of(layers)
    assert set("rqkvtmsy") <= set(errors)
    assert 0 < min(errors.values()) <= max(errors.values()) < 0.1
    assert layers.first_jump is None

    # One weight that is far larger than the rest leaves those few steps. It meets only zeros.
    def set_outlier(weight):
        weight = weight.copy()
        weight[0, 0] = 50
        return weight

    delicate = with_weight(
        with_weight(NETWORK, "wv", set_outlier), "wa", lambda weight: weight * np.float32(np.arange(32) > 0)
    )
    assert first_jump(layers_of(delicate, rename(quantized(delicate, kind)), input_data=data)) == "v"


def test_an_overflow_of_float16_is_found_and_a_mask_is_none():
    graph = """({0}[n, 8] x) => ({0}[n, 8] y) {{
        masked = Add(x, mask)
        shares = Softmax(masked)
        large = Mul(shares, factor)
        square = Mul(large, large)
        y = Div(square, factor)
    }}"""
    pair = [
        model(graph.format(name), factor=kind(1000), mask=kind([0, 0] + [np.finfo(kind).min / 2] * 6))
        for name, kind in (("float", np.float32), ("float16", np.float16))
    ]
    layers = layers_of(*pair)
    assert first_jump(layers) == "square"
    assert layers.tensors[layers.first_jump].lost_elements > 0
    assert errors_of(layers)["masked"] < 1e-2


CONTROL_FLOW = model(
    """(float[n, 32] x, bool flag) => (float[n, 32] y, float[3, n, 32] all) <int64 three = {3}> {
        a = MatMul(x, wa)
        b = If(flag) <
            then_branch = yes () => (float[n, 32] t2) { t1 = MatMul(a, wt) t2 = Tanh(t1) },
            else_branch = no () => (float[n, 32] e2) { e1 = MatMul(a, we) e2 = Sin(e1) }>
        y, all = Loop(three, "", b) <body = body (int64 i, bool go, float[n, 32] state) =>
            (bool again, float[n, 32] next, float[n, 32] product) {
                again = Identity(go)
                inner = Add(state, a)
                product = MatMul(inner, wl)
                next = Tanh(product)
            }>
    }""",
    **matrices("wa", "wt", "we", "wl"),
)


@pytest.mark.parametrize(("weight", "tensor"), [("wt", "t1"), ("we", "e1"), ("wl", "product")])
def test_it_reaches_into_branches_and_loops(weight, tensor):
    assert first_jump(layers_of(CONTROL_FLOW, with_weight(CONTROL_FLOW, weight, np.negative))) == tensor


SEQUENCES = model(
    """(float[n, 32] x, seq(float[n, 32]) more) => (float[k, 32] y, seq(float[n, 32]) list, float[32, 32] wa) {
        a = MatMul(x, wa)
        list = SequenceInsert(more, a)
        b = MatMul(a, wt)
        longer = SequenceInsert(list, b)
        c = ConcatFromSequence<axis = 0>(longer)
        text = Cast<to = 8>(c)
        d = Cast<to = 1>(text)
        y = MatMul(d, we)
    }""",
    **matrices("wa", "wt", "we"),
)


@pytest.mark.parametrize(("original", "weight"), [(NETWORK, "wk"), (CONTROL_FLOW, "we"), (SEQUENCES, "wt")])
def test_pieces_give_what_the_whole_gives(original, weight):
    faulty = with_weight(original, weight, lambda weight: weight * 1.01)
    whole, pieces = (onnxtrim.check(original, faulty, 2, check_memory=limit, check_atol=0) for limit in (None, 1))
    assert pieces.verdict == "failed"
    assert pieces.largest_errors == pytest.approx(whole.largest_errors, rel=1e-3)
    assert "in pieces" in str(pieces)
    assert "in pieces" not in str(whole)
    assert onnxtrim.check(original, original, 1, check_memory=1)


def test_the_runtime_never_gets_more_than_a_piece(monkeypatch):
    from onnxtrim import _runtime

    names = [f"w{index}" for index in range(8)]
    steps = " ".join(f"d{i} = Neg(w{i})" for i in range(8)) + " ".join(
        f" x{i + 1} = MatMul(x{i}, d{i})" for i in range(8)
    )
    chain = model(f"(float[n, 128] x0) => (float[n, 128] x8) {{ {steps} }}", **matrices(*names, size=128))
    sizes, session = [], _runtime.Session

    def open_session(path, *arguments):
        sizes.append(sum(file.stat().st_size for file in Path(path).parent.glob("model.onnx*")))
        return session(path, *arguments)

    monkeypatch.setattr(_runtime, "Session", open_session)
    assert onnxtrim.check(chain, chain, 1, check_memory="300KB")
    assert len(sizes) == 8
    assert max(sizes) < 140_000


def test_the_command_prints_a_table_or_json():
    onnx.save(NETWORK, "a.onnx")
    onnx.save(FAULTY, "b.onnx")
    result = run("check", "a.onnx", "b.onnx", "--layers")
    assert result.returncode == 1
    (marked,) = (line.split() for line in result.stdout.splitlines() if line.endswith("<- first jump"))
    assert marked[3:5] == ["MatMul", "k"]
    assert result.stdout.splitlines()[-1].startswith("The error first jumps at 'k' (MatMul")
    report = json.loads(run("check", "a.onnx", "b.onnx", "--layers", "--json").stdout)
    assert (report["verdict"], report["layers"]["first_jump"]) == ("failed", 3)
    assert [layer["name"] for layer in report["layers"]["tensors"]] == ALL_TENSORS
    assert "layers" not in json.loads(succeed("check", "a.onnx", "a.onnx", "--json"))
    assert succeed("a.onnx", "c.onnx", "1", "--layers").count("The error jumps nowhere.") == 1
    assert listing() == ["a.onnx", "b.onnx", "c.onnx"]


def test_a_model_that_does_not_run_has_a_note_and_no_layers():
    report = onnxtrim.check(NETWORK, with_weight(NETWORK, "wk", lambda weight: weight[:5]), layers=True)
    assert (report.verdict, report.layers) == ("failed", None)
    assert "The layers could not be compared" in str(report)


def test_progress_counts_the_runs():
    steps = []
    assert onnxtrim.check(NETWORK, NETWORK, 2, on_check_progress=lambda *step: steps.append(step))
    assert steps == [
        ("Loading the original", 0, 0),
        ("Running the original", 0, 2),
        ("Running the original", 1, 2),
        ("Loading the second model", 0, 0),
        ("Running the second model", 0, 2),
        ("Running the second model", 1, 2),
    ]
    with pytest.raises(ZeroDivisionError):
        onnxtrim.simplify(NETWORK, 1, on_check_progress=lambda step, done, total: done / total)
