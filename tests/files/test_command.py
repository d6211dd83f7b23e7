"""The command line."""

import os
import re
import resource
import shutil
import subprocess
import sys
from pathlib import Path

import onnx
import pytest

import onnxtrim
from tests.files.command import listing, refuse, run, succeed
from tests.files.models import external, holding, save, weight

pytestmark = pytest.mark.usefixtures("folder")

ROOT = Path(__file__).parents[2]


def test_the_table_counts_operators_and_size():
    lines = succeed(save(holding(weight(size=2**18))), "out.onnx").splitlines()
    assert lines[:2] == ["Simplifying...", "Finish! Here is the difference:"]
    assert [line.split()[:4] for line in lines[2:7]] == [
        ["Original", "Model", "Simplified", "Model"],
        ["Nodes", "1", "1"],
        ["Plugin", "1", "1"],
        ["Initializers", "1", "1"],
        ["Model", "Size", "1.0MiB", "1.0MiB"],
    ]


def test_the_example_is_a_valid_model():
    succeed(ROOT / "scripts/example.onnxtxt", "out.onnx")
    onnx.checker.check_model("out.onnx", full_check=True)


def test_the_version_is_the_projects():
    version = re.search(r'^version = "(.*)"', (ROOT / "pyproject.toml").read_text(), re.MULTILINE)[1]
    assert onnxtrim.__version__ == version
    assert succeed("--version") == succeed("-v") == f"onnxtrim {version}\n"


def test_help_is_the_same_through_python_m():
    through_module = subprocess.run([sys.executable, "-m", "onnxtrim", "-h"], capture_output=True, text=True)
    assert "--overwrite-input-shape" in through_module.stdout
    assert through_module.stdout == succeed("--help")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ([], "INPUT is required"),
        (["in.onnx"], "OUTPUT is required"),
        (["in.onnx", "out.onnx", "--no-such-flag"], "--no-such-flag"),
        (["in.onnx", "out.onnx", "--no-large-tensor", "big"], "not a size"),
    ],
)
def test_bad_usage(arguments, cause):
    save(holding())
    assert cause in refuse(*arguments, status=2)


def test_a_run_without_the_runtime_starts_no_interpreter():
    save(holding(weight("w", 4)))
    assert run("in.onnx", "out.onnx", env={**os.environ, "PYTHONHOME": "nowhere"}).returncode == 0


NEEDS_RUNTIME = """<ir_version: 10, opset_import: ["" : 18]>
    g (float x) => (float y) <float[2, 2] m = {0, 2, 4, 0}> { d = Det(m)  y = Mul(x, d) }"""


def operators_of(path):
    return [node.op_type for node in onnx.load(path).graph.node]


def test_the_command_works_where_the_interpreters_path_has_a_space(folder):
    environment = folder / "my env"
    environment.symlink_to(sys.prefix)
    scripts = folder / "my scripts"
    scripts.mkdir()
    # This is what pip makes of the two files.
    shutil.copy(Path(sys.executable).with_name("onnxtrim"), scripts)
    body = (ROOT / "bindings/python/launcher/onnxtrim-script").read_text().removeprefix("#!python")
    (scripts / "onnxtrim-script").write_text(f"#!{environment}/bin/python{body}")
    Path("link").symlink_to(scripts / "onnxtrim")
    Path("in.onnxtxt").write_text(NEEDS_RUNTIME)
    for command in (scripts / "onnxtrim", folder / "link"):
        subprocess.check_call([command, "in.onnxtxt", "out.onnx"])
        assert operators_of("out.onnx") == ["Mul"]


def test_the_command_works_as_a_link_into_an_installers_cache():
    # This is what uv makes of the two files with --link-mode symlink.
    for name in ("cache", "bin"):
        Path(name).mkdir()
    shutil.copy(Path(sys.executable).with_name("onnxtrim"), "cache")
    shutil.copy(ROOT / "bindings/python/launcher/onnxtrim-script", "cache")
    shutil.copy(Path(sys.executable).with_name("onnxtrim-script"), "bin")
    Path("bin/onnxtrim").symlink_to("../cache/onnxtrim")
    Path("link").symlink_to("bin/onnxtrim")
    Path("in.onnxtxt").write_text(NEEDS_RUNTIME)
    for command in ("bin/onnxtrim", "./link", "onnxtrim"):
        subprocess.check_call([command, "in.onnxtxt", "out.onnx"], env={**os.environ, "PATH": "bin"})
        assert operators_of("out.onnx") == ["Mul"]


def test_a_run_that_turns_out_to_need_the_runtime_says_and_does_everything_once():
    Path("in.onnxtxt").write_text(NEEDS_RUNTIME)
    printed = succeed("in.onnxtxt", "out.onnx", "--dynamic-input-shape")
    assert printed.count("Simplifying...") == 1
    assert len(set(lines := re.findall("Warning.*", printed))) == len(lines) > 0
    assert listing() == ["in.onnxtxt", "out.onnx"]


def test_of_several_models_none_is_edited_twice():
    onnx.save(onnx.parser.parse_model(NEEDS_RUNTIME.replace("Det", "ReduceMax<keepdims = 0>")), "a.onnx")
    onnx.save(onnx.parser.parse_model(NEEDS_RUNTIME), "b.onnx")
    succeed("batch", "a.onnx", "b.onnx", ".", "--rename", "x=input")
    assert operators_of("b.onnx") == ["Mul"]


@pytest.mark.skipif(sys.platform != "linux", reason="the limit is Linux's")
def test_weights_are_not_loaded():
    size = 256 * 2**20
    with open("data", "wb") as data:
        data.truncate(size)
    save(holding(external(size=size // 4, location="data")))
    result = run("in.onnx", "out.onnx", preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_DATA, (size // 4,) * 2))
    assert result.returncode == 0, result.stderr
    assert os.path.getsize("out.onnx.data") == size
    os.remove("out.onnx.data")
