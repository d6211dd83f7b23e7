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
from tests.files.command import COMMAND, NATIVE_COMMAND, refuse, run, succeed
from tests.files.models import external, holding, save, weight

pytestmark = pytest.mark.usefixtures("folder")

ROOT = Path(__file__).parents[2]


def test_the_table_counts_operators_and_size():
    lines = succeed(save(holding(weight(size=2**18))), "out.onnx").splitlines()
    assert lines[:2] == ["Simplifying...", "Finish! Here is the difference:"]
    assert [line.split()[:4] for line in lines[2:6]] == [
        ["Original", "Model", "Simplified", "Model"],
        ["Constant", "1", "1"],
        ["Plugin", "1", "1"],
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


@pytest.mark.skipif(bool(NATIVE_COMMAND), reason="it has no interpreter")
def test_the_command_imports_only_itself():
    def imported(*command):
        environment = {**os.environ, "PYTHONPROFILEIMPORTTIME": "1"}
        lines = subprocess.run(command, env=environment, capture_output=True, text=True, check=True).stderr.splitlines()
        return {line.split("|")[-1].strip() for line in lines}

    extra = imported(COMMAND, ROOT / "scripts/example.onnxtxt", "out.onnx") - imported(sys.executable, "-c", "pass")
    assert extra - set(sys.builtin_module_names) == {"onnxtrim", "onnxtrim._core"}


def test_the_command_works_where_the_interpreters_path_has_a_space(folder):
    environment = folder / "my env"
    environment.symlink_to(sys.prefix)
    scripts = folder / "my scripts"
    scripts.mkdir()
    # This is what pip makes of the two files.
    shutil.copy(ROOT / "bindings/python/bin/onnxtrim", scripts)
    body = (ROOT / "bindings/python/bin/onnxtrim-script").read_text().removeprefix("#!python")
    (scripts / "onnxtrim-script").write_text(f"#!{environment}/bin/python{body}")
    Path("link").symlink_to(scripts / "onnxtrim")
    for command in (scripts / "onnxtrim", folder / "link"):
        assert subprocess.check_output([command, "--version"], text=True) == succeed("--version")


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
