"""onnxslim's keywords and command, and the calls that Ultralytics and Optimum make."""

import csv
import re
import runpy
import sys
from pathlib import Path

import numpy as np
import onnx
import pytest

import onnxslim
import onnxtrim
from onnxtrim import _slim
from tests.compat.models import SHIM, assert_simplified, batch_of, dims, exported, operators, parse

PROJECT = (SHIM.with_name("onnxslim") / "pyproject.toml").read_text()


@pytest.fixture(autouse=True)
def folder_with_a_model(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    onnx.save(exported(), "in.onnx")


@pytest.fixture
def command(monkeypatch):
    def run(line):
        monkeypatch.setattr(sys, "argv", ["onnxslim", *line.split()])
        with pytest.raises(SystemExit) as ending:
            runpy.run_module("onnxslim", run_name="__main__")
        return ending.value.code

    return run


def test_the_distribution_is_what_callers_ask_for():
    assert f'name = "onnxslim"\nversion = "{onnxslim.__version__}"' in PROJECT
    assert tuple(map(int, re.findall(r"\d+", onnxslim.__version__))) >= (0, 1, 82)
    assert f'"onnxtrim=={onnxtrim.__version__}"' in PROJECT


def test_as_ultralytics_calls_it():
    model = onnxslim.slim(onnx.load("in.onnx"))
    model.metadata_props.add(key="stride", value="32")
    onnx.save(model, "in.onnx")
    assert_simplified("in.onnx")


def test_as_optimum_calls_it_and_then_replaces_the_data_file():
    onnx.save(exported(), "big.onnx", save_as_external_data=True, location="big.onnx_data", size_threshold=0)
    model = onnxslim.slim("big.onnx")
    Path("big.onnx_data").unlink(missing_ok=True)
    onnx.checker.check_model(model)
    assert_simplified(model)


@pytest.mark.parametrize("shapes", [["image:2,1,4,4"], {"image": [2, 1, 4, 4]}])
def test_input_shapes(shapes):
    assert_simplified(onnxslim.slim("in.onnx", input_shapes=shapes), batch=2)


def test_a_negative_dim_becomes_dynamic():
    model = onnxslim.slim(parse("(float[1, 3, 8] x) => (float[1, 3, 8] y) { y = Relu (x) }"), input_shapes="x:-1,3,-1")
    assert dims(model.graph.input[0]) == ["batch", 3, "x_dim2"]


def test_inputs_and_outputs_with_types():
    model = parse("(float[2] x) => (float[2] y) { a = Relu (x)  b = Neg (a)  y = Exp (b) }")
    model.graph.node[0].output[0] = model.graph.node[1].input[0] = "a:0"
    assert operators(onnxslim.slim(model, inputs=["a:0"], outputs=["b"])) == ["Neg"]
    result = onnxslim.slim(model, inputs=["a:0:fp16"], outputs=["b:int32"])
    ends = [(value.name, value.type.tensor_type.elem_type) for value in (*result.graph.input, *result.graph.output)]
    assert ends == [("a:0", onnx.TensorProto.FLOAT16), ("b", onnx.TensorProto.INT32)]


def test_no_shape_infer():
    assert onnxslim.slim("in.onnx").graph.value_info
    assert not onnxslim.slim("in.onnx", no_shape_infer=True).graph.value_info


@pytest.mark.parametrize(
    ("kind", "kept"),
    [
        ("constant_folding", "Sqrt"),
        ("graph_fusion", "Transpose"),
        ("dead_node_elimination", "Dropout"),
        ("subexpression_elimination", "Exp"),
    ],
)
def test_each_optimization_can_be_skipped(kind, kept):
    model = parse("""(float[2, 3] x) => (float[2, 3] y) <float c = {4}> { r = Sqrt (c)  d = Dropout (x)
        t = Transpose (d)  u = Transpose (t)  a = Exp (x)  b = Exp (x)  y = Sum (u, a, b, r) }""")
    plain = operators(onnxslim.slim(model))
    assert {op for op in operators(onnxslim.slim(model, skip_optimizations=[kind])) if op not in plain} <= {kept}
    assert operators(onnxslim.slim(model, skip_optimizations=[kind])).count(kept) > plain.count(kept)


def test_skipping_groups_that_overlap_names_no_rules(capsys):
    onnxslim.slim("in.onnx", "out.onnx", skip_optimizations=["constant_folding", "graph_fusion"])
    printed = capsys.readouterr().out
    assert "Nodes: " in printed
    assert "off already" not in printed


def test_weight_tying_can_be_skipped():
    model = parse(
        "(float[2] x) => (float[2] y) <float[2] a = {3, 4}, float[2] b = {3, 4}> { p = Pow (x, a)  y = Add (p, b) }"
    )
    assert len(onnxslim.slim(model).graph.initializer) == 1
    assert len(onnxslim.slim(model, skip_optimizations=["weight_tying"]).graph.initializer) == 2


def test_a_fusion_can_be_skipped():
    assert "BatchNormalization" in operators(onnxslim.slim("in.onnx", skip_fusion_patterns=["FusionConvBN"]))
    named = {rule for rules in _slim.FUSION_PATTERNS.values() for rule in rules}
    assert named <= {rule.name for rule in onnxtrim.list_rules()}


def test_size_threshold():
    model = parse("""(float[4096] x) => (float[4096] y) <float a = {0}, float b = {4096}, float c = {1}> {
        r = Range (a, b, c)  y = Add (x, r) }""")
    assert operators(onnxslim.slim(model)) == ["Add"]
    assert operators(onnxslim.slim(model, size_threshold="1000")) == ["Range", "Add"]


def test_a_failed_check_gives_and_writes_nothing():
    model = parse("(float[2] x) => (float[2] y) { y = Relu (x) }")
    failed = onnxtrim.CheckReport("failed", "", [], {}, [], "y differs")
    report = onnxtrim.simplify_with_report(model)[1]
    report = onnxtrim.Report(**vars(report) | {"check": failed})
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(_slim, "simplify_with_report", lambda *_, **__: (model, report))
        patch.setattr(_slim, "simplify_file", lambda _, path, **__: Path(path).touch() or report)
        for output in (None, "out.onnx"):
            with pytest.warns(RuntimeWarning, match="y differs"):
                assert onnxslim.slim(model, output, model_check=True) is None
    assert not Path("out.onnx").exists()


def test_the_checks_inputs():
    np.save("good.npy", np.ones((5, 1, 4, 4), "float32"))
    for given in ("image:3,1,4,4", "image:good.npy"):
        assert_simplified(onnxslim.slim("in.onnx", model_check=True, model_check_inputs=[given]))
    for given in ("other:3,1,4,4", "other:good.npy", "image:missing.npy", "image:3,x"):
        with pytest.raises(onnxtrim.Error):
            onnxslim.slim("in.onnx", model_check=True, model_check_inputs=[given])


def test_unknown_names_are_warned_of():
    with pytest.warns(UserWarning, match="no keyword 'fast'"):
        assert_simplified(onnxslim.slim("in.onnx", fast=True))
    with pytest.warns(UserWarning, match="nothing to skip that is called 'Fusion'"):
        onnxslim.slim("in.onnx", skip_fusion_patterns=["Fusion"])


def test_the_command(command, capfd):
    assert command("in.onnx --model-check out.onnx --input-shapes image:2,1,4,4 --verbose") == 0
    assert batch_of("out.onnx") == 2
    assert re.search(r"Nodes: \d+ -> 3.*fuse_bn_into_conv", capfd.readouterr().out, re.DOTALL)
    assert command("in.onnx") == 0
    assert command("missing.onnx out.onnx") == 1
    assert "missing.onnx" in capfd.readouterr().err
    assert command("in.onnx --dump-to-disk") == 2


def test_external_data(command):
    model = parse("(float[4096] x) => (float[4096] y) { y = Add (x, w) }")
    model.graph.initializer.append(onnx.numpy_helper.from_array(np.arange(4096, dtype="float32"), "w"))
    onnx.save(model, "in.onnx")
    assert command("in.onnx out.onnx --save-as-external-data") == 0
    assert Path("out.onnx.data").stat().st_size == 4 * 4096


def test_inspecting(command, capfd):
    assert onnxslim.slim([exported()]) is None
    assert command("--inspect in.onnx in.onnx in.onnx --dump-to-disk") == 0
    assert capfd.readouterr().out.count("Inputs:") == 4
    with open("in.onnx_model_info.csv", newline="") as file:
        conv = next(row for row in csv.DictReader(file) if row["OpType"] == "Conv")
    assert conv["OutputDtype"] == "float32"
    assert conv["OutputShape"].startswith("('batch', ")


def test_dtype(command):
    def input_type(model):
        return model.graph.input[0].type.tensor_type.elem_type

    assert command("in.onnx half.onnx --dtype fp16 --model-check") == 0
    assert input_type(onnx.load("half.onnx")) == onnx.TensorProto.FLOAT16
    assert input_type(onnxslim.slim("half.onnx", dtype="fp32")) == onnx.TensorProto.FLOAT
