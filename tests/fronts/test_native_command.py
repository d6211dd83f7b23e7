"""What the native command does otherwise than Python's: it links with ONNX Runtime, or has none."""

import json
import os
import signal
import subprocess
import time
from pathlib import Path

import onnx
import onnx.parser
import pytest

from tests.files.command import COMMAND, listing, run, succeed
from tests.files.models import save
from tests.fronts.package import PYTHON_COMMAND, ROOT, output_of

pytestmark = pytest.mark.usefixtures("folder")
needs_runtime = pytest.mark.skipif("libonnxruntime" not in output_of("ldd", COMMAND), reason="it was built without")


def model(graph, ir_version=10):
    header = f'<ir_version: {ir_version}, opset_import: ["" : 21, "ai.onnx.ml" : 3]>'
    return onnx.parser.parse_model(f"{header} g {graph}")


RARE = model("(float[2] x) => (float[2] y) <float[2, 2] m = {1, 2, 3, 5}> { d = Det(m) y = Add(x, d) }")


def test_without_a_runtime_it_says_so():
    command = [ROOT / "build/bindings/native/onnxtrim", save(RARE), "out.onnx", "1"]
    result = subprocess.run(command, capture_output=True, text=True)
    assert (result.returncode, result.stdout.count("this program has no runtime")) == (1, 2)
    assert [node.op_type for node in onnx.load("out.onnx").graph.node] == ["Det", "Add"]


@needs_runtime
def test_rare_operators_fold_as_in_python():
    assert "The check passed" in succeed(save(RARE), "out.onnx", "2")
    output_of(PYTHON_COMMAND, "in.onnx", "expected.onnx")
    assert [node.op_type for node in onnx.load("out.onnx").graph.node] == ["Add"]
    assert Path("out.onnx").read_bytes() == Path("expected.onnx").read_bytes()


@needs_runtime
@pytest.mark.parametrize(
    ("interface", "original", "other"),
    [
        ("(float[2] x) => (bfloat16[2] y)", "y = Cast<to = 16>(x)", "n = Neg(x) y = Cast<to = 16>(n)"),
        ("(string[2] x) => (string[2] y)", "y = Identity(x)", "y = StringConcat(x, x)"),
        ("(bool x, float[0] none) => (bool y)", "y = Identity(x)", "y = Not(x)"),
        ("(seq(float[2]) x) => (seq(float[2]) y)", "y = Identity(x)", "y = SequenceErase(x)"),
        ("(optional(seq(float[2])) x) => (bool y)", "y = OptionalHasElement(x)", "y = Constant<value = bool {0}>()"),
        ("(float[2] x) => (optional(float[2]) y)", "y = Optional<type = float[2]>()", "y = Optional(x)"),
        (
            "(float[1, 2] x) => (seq(map(int64, float)) y)",
            "y = ai.onnx.ml.ZipMap<classlabels_int64s = [1, 2]>(x)",
            "y = ai.onnx.ml.ZipMap<classlabels_int64s = [2, 1]>(x)",
        ),
    ],
)
def test_every_kind_of_value_crosses(interface, original, other):
    succeed("check", save(model(f"{interface} {{ {original} }}")), "in.onnx")
    result = run("check", "in.onnx", save(model(f"{interface} {{ {other} }}"), "other.onnx"))
    assert (result.returncode, "output 'y'" in result.stdout) == (1, True), result.stdout


@needs_runtime
def test_an_ir_version_that_the_runtime_does_not_know():
    newest = onnx.ModelProto()
    newest.CopyFrom(RARE)
    newest.ir_version = 99
    assert "The check passed" in succeed(save(newest), "out.onnx", "1")
    assert len(onnx.load("out.onnx").graph.node) == 1


@needs_runtime
def test_the_runtimes_trace_is_merged():
    succeed(save(RARE), "out.onnx", "--profile", "trace.json", "--merge-ort-profile")
    assert any(event.get("cat") == "onnxruntime" for event in json.loads(Path("trace.json").read_text())["traceEvents"])
    assert listing() == ["in.onnx", "out.onnx", "trace.json"]


@needs_runtime
def test_ctrl_c_ends_a_model_that_runs_for_ever(folder):
    endless = model("""(float x) => (float y) <bool yes = {1}> {
        y = Loop<body = b (int64 i, bool c, float v) => (bool d, float w) { d = Identity(c) w = Sin(v) }>("", yes, x)
    }""")
    os.mkdir("temporary")
    # As text, it has to be copied for the runtime, which shows when the check has begun.
    Path("in.onnxtxt").write_text(onnx.printer.to_text(endless))
    with subprocess.Popen(
        [COMMAND, "in.onnxtxt", "out.onnx", "1"],
        env={"TMPDIR": str(folder / "temporary")},
        stderr=subprocess.PIPE,
    ) as process:
        try:
            while process.poll() is None and not list(Path("temporary").glob("*/model.onnx")):
                time.sleep(0.01)
            time.sleep(0.5)
            process.send_signal(signal.SIGINT)
            assert process.communicate(timeout=60)[1] == b"onnxtrim: cancelled\n"
        finally:
            process.kill()
    assert (process.returncode, listing(), listing("temporary")) == (130, ["in.onnxtxt", "temporary"], [])
