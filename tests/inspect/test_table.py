"""What a run prints."""

import json
import os
import select
import subprocess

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


def test_short_formulas_are_shown_and_falls_are_marked():
    printed = succeed(save(wasteful()), "out.onnx")
    assert ["MatMul", "2", "1", "*"] in rows(printed)
    assert ["MACs", "32*N", "24*N", "*"] in rows(printed)
    assert ["Compute", "Density", "~0.33", "FLOP/Byte", "~0.35", "FLOP/Byte"] in rows(printed)
    assert "\x1b" not in printed


def test_a_long_formula_is_shown_by_an_example():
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
    assert [change["after"]["op_type"] for change in report["diff"]["changed_nodes"]] == ["Identity"]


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


@pytest.mark.parametrize(("no_colour", "cell"), [("", b" 24*N\x1b[0m"), ("1", b" 24*N *")])
def test_a_terminal_gets_colour_unless_it_is_refused(terminal, no_colour, cell):
    environment = {**os.environ, "TERM": "xterm", "NO_COLOR": no_colour}
    subprocess.run([COMMAND, save(wasteful()), "out.onnx"], stdout=terminal[1], env=environment, check=True)
    assert cell in read_until(terminal[0], b"Density")


def test_a_long_run_shows_its_stage_on_a_terminal(terminal, folder):
    # The check imports this runtime, which keeps it waiting until the test has seen the progress.
    (folder / "onnxruntime.py").write_text("import sys\nsys.stdin.read()\nraise ImportError")
    environment = {**os.environ, "TERM": "xterm", "PYTHONPATH": str(folder)}
    command = [COMMAND, save(wasteful()), "out.onnx", "1"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stderr=terminal[1], env=environment):
        assert read_until(terminal[0], b"Checking... ").startswith(b"\r")
