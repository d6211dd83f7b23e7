"""What a run prints."""

import json
import os
import resource
import select
import subprocess
import sys

import pytest

import onnxtrim
from onnxtrim import model_info
from tests.files.command import COMMAND, succeed
from tests.files.models import save
from tests.inspect.models import info, parse

pytestmark = pytest.mark.usefixtures("folder")

WASTEFUL = "g (float[N, 4] x) => (y) { unread = MatMul (x, v)  y = MatMul (x, w) }"


def wasteful():
    return parse(WASTEFUL, v=(4, 2), w=(4, 6))


def rows(text):
    return [line.split() for line in text.splitlines()]


def test_nodes_lead_and_falls_are_marked():
    printed = succeed(save(wasteful()), "out.onnx")
    assert rows(printed)[3:5] == [["Nodes", "2", "1", "-50%", "*"], ["MatMul", "2", "1", "-50%", "*"]]
    assert ["Initializers", "2", "1", "-50%", "*"] in rows(printed)
    assert ["MACs", "~32", "~24", "-25%", "*"] in rows(printed)
    assert ["Memory", "Footprint", "~168B", "~136B", "-19%", "*"] in rows(printed)
    assert ["Compute", "Density", "~0.33", "FLOP/Byte", "~0.35", "FLOP/Byte"] in rows(printed)
    assert "\x1b" not in printed


def test_growth_is_marked():
    printed = succeed(save(parse("g (float[2] x) => (y) { y = HardSwish (x) }")), "out.onnx", "--without", "HardSwish")
    assert ["Nodes", "1", "2", "+100%", "!"] in rows(printed)
    assert ["Mul", "0", "1", "new", "!"] in rows(printed)


def test_a_change_that_the_cells_do_not_show_is_not_marked():
    model = parse("g (float[1, 1000] x) => (y) { y = MatMul (x, w) }", w=(1000, 100), unread=1)
    assert ["Parameters", "100.0K", "100.0K"] in rows(succeed(save(model), "out.onnx"))


@pytest.mark.parametrize("dim", ["N", "批量", "размер", "größe"])
def test_formulas_on_demand(dim):
    model = wasteful()
    model.graph.input[0].type.tensor_type.shape.dim[0].dim_param = dim
    printed = succeed(save(model), "out.onnx", "--formulas")
    assert f"~ At {dim}=1." in printed
    assert f"MACs:\n  before: 32*{dim}\n  after:  24*{dim}\n" in printed
    assert str(model_info.ModelInfo(model).macs) in (f"32*{dim}", "32")


CACHED = """g (float[batch, seq, 4] x, float[batch, 1, total] {0}, float[batch, past, 4] cache) => (y) {{
    kept = Concat <axis = 1> (cache)  keys = Concat <axis = 1> (kept, x)
    turned = Transpose <perm = [0, 2, 1]> (keys)  scores = MatMul (x, turned)
    {1} }}"""


@pytest.mark.parametrize(
    ("name", "use"), [("bias", "y = Add (scores, bias)"), ("mask", "all = ReduceSum (mask)  y = Add (scores, all)")]
)
def test_a_mask_is_as_long_as_the_cache_and_the_new_tokens(name, use):
    sizes = info(parse(CACHED.format(name, use)))["example_sizes"]
    assert sizes == {"batch": 1, "past": 256, "seq": 256, "total": 512}


def test_example_sizes_are_ones_that_the_model_takes():
    model = parse("g (float[1, n] x) => (y) <int64[2] rows = {-1, 7}> { y = Reshape (x, rows) }")
    assert info(model)["example_sizes"]["n"] % 7 == 0


@pytest.mark.parametrize("cut", [("--outputs", "t"), ("--inputs", "t")])
def test_after_a_cut_the_first_column_describes_the_cut_model(cut):
    model = parse("g (float[1, 100] x) => (y) { [a] t = MatMul (x, v)  [b] y = Add (t, w) }", v=(100, 100), w=(50, 100))
    report = json.loads(succeed(save(model), "out.onnx", "--json", *cut))
    before, after = report["before"], report["after"]
    assert before.pop("size") == pytest.approx(after.pop("size"), rel=0.01)
    assert before == after
    assert "Cut Model" in succeed("in.onnx", "out.onnx", *cut)


def test_a_formula_is_shown_by_an_example():
    text = "g (float[batch, 3, height, width] x) => (y) { y = Conv <strides = [2, 2], pads = [1, 1, 1, 1]> (x, w) }"
    printed = succeed(save(parse(text, w=(8, 3, 3, 3))), "out.onnx")
    assert ["MACs", "~3.5M", "~3.5M"] in rows(printed)
    assert "~ At batch=1, height=256, width=256." in printed
    assert max(map(len, printed.splitlines())) <= 80


def test_json_describes_both_files():
    model = parse("g (float[N, 4] x) => (y, z) { y = MatMul (x, w)  z = MatMul (x, w) }", w=(4, 6))
    report = json.loads(succeed(save(model), "out.onnx", "--json", "--explain", "--graph-diff"))
    assert report["before"].items() <= info(model).items()
    assert report["after"].items() <= json.loads(succeed("info", "out.onnx", "--json")).items()
    assert (report["rules_fired"]["merge_equal_nodes"], report["obstacles"]) == (1, [])
    assert [fate["fate"] for fate in report["diff"]["fates"]] == ["kept", "merged"]
    assert [source["text"] for source in report["diff"]["sources"]] == ["kept", "added by the writer"]


def test_quiet_prints_nothing():
    assert succeed(save(wasteful()), "out.onnx", "--quiet") == ""
    assert os.path.exists("out.onnx")


def test_python_gets_the_same(capsys):
    result, report = onnxtrim.simplify_with_report(wasteful())
    assert (report.before.metrics["macs"]["formula"], report.after.metrics["parameters"]) == ("32*N", 24)
    model_info.print_simplifying_info(wasteful(), result)
    assert capsys.readouterr().out in succeed(save(wasteful()), "out.onnx")


@pytest.fixture
def terminal():
    ours, theirs = os.openpty()
    yield ours, theirs
    os.close(ours)
    os.close(theirs)


def read_until(descriptor, wanted):
    text = b""
    while wanted not in text:
        assert select.select([descriptor], [], [], 60)[0], text
        text += os.read(descriptor, 4096)
    return text


@pytest.mark.parametrize(("no_colour", "cell"), [("", b" -25%\x1b[0m"), ("1", b" -25% *")])
def test_a_terminal_gets_colour_unless_it_is_refused(terminal, no_colour, cell):
    environment = {**os.environ, "TERM": "xterm", "NO_COLOR": no_colour}
    subprocess.run([COMMAND, save(wasteful()), "out.onnx"], stdout=terminal[1], env=environment, check=True)
    assert cell in read_until(terminal[0], b"Density")


@pytest.mark.skipif(sys.platform != "linux", reason="the limits are Linux's")
def test_a_run_on_a_terminal_needs_no_second_thread(terminal):
    def leave_no_room_for_a_stack():
        resource.setrlimit(resource.RLIMIT_STACK, (2**32, 2**32))
        resource.setrlimit(resource.RLIMIT_DATA, (2**31, 2**31))

    command, environment = [COMMAND, save(wasteful()), "out.onnx"], {**os.environ, "TERM": "xterm"}
    subprocess.check_call(command, stderr=terminal[1], env=environment, preexec_fn=leave_no_room_for_a_stack)
    assert os.path.getsize("out.onnx") > 0


def test_a_long_run_shows_its_stage_on_a_terminal(terminal, folder):
    # The check imports this runtime, which keeps it waiting until the test has seen the progress.
    (folder / "onnxruntime.py").write_text("import sys\nsys.stdin.read()\nraise ImportError")
    environment = {**os.environ, "TERM": "xterm", "PYTHONPATH": str(folder)}
    command = [COMMAND, save(wasteful()), "out.onnx", "1"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stderr=terminal[1], env=environment):
        assert read_until(terminal[0], b"Checking... ").startswith(b"\r")
