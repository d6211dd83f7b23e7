"""What systems do differently with files."""

import json
import os
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import numpy_helper

from tests.fronts.web_models import far_weight, network
from tests.platforms.commands import ORDINARY_COMMAND, run, succeed

pytestmark = pytest.mark.usefixtures("folder")

NAMES = ["plain", "mod\u00e8le \u6a21\u578b \U0001f600"]


def contents(path):
    model = onnx.load(path)
    return list(model.graph.node), [numpy_helper.to_array(tensor).tobytes() for tensor in model.graph.initializer]


@pytest.mark.parametrize("name", NAMES, ids=["ascii", "unicode"])
@pytest.mark.parametrize("external", [False, True], ids=["one file", "external data"])
@pytest.mark.parametrize("in_place", [False, True], ids=["copy", "in place"])
def test_a_model_is_simplified(name, external, in_place):
    Path(name).mkdir()
    source = f"{name}/{name}.onnx"
    target = source if in_place else f"{name}/{name}-small.onnx"
    onnx.save(network(64), source, save_as_external_data=external, location=f"{name}.onnx.data")
    succeed(source, "expected.onnx", command=ORDINARY_COMMAND)
    succeed(source, target)
    assert contents(target) == contents("expected.onnx")
    assert all(entry.startswith(name) for entry in os.listdir(name))


def test_data_in_a_subfolder_is_found():
    Path("weights").mkdir()
    onnx.save(network(64), "in.onnx", save_as_external_data=True, location="weights/all.bin")
    succeed("in.onnx", "expected.onnx", command=ORDINARY_COMMAND)
    succeed("in.onnx", "out.onnx")
    assert contents("out.onnx") == contents("expected.onnx")


def test_a_weight_beyond_4_gib_is_read():
    onnx.save(far_weight(Path()), "in.onnx")
    succeed("in.onnx", "out.onnx")
    assert contents("out.onnx")[1] == [(-np.arange(512, dtype=np.float32)).tobytes()]


def test_names_in_any_script_reach_the_model_and_the_output():
    onnx.save(network(2), "in.onnx")
    succeed("in.onnx", "out.onnx", "--rename", f"image={NAMES[1]}")
    assert onnx.load("out.onnx").graph.input[0].name == NAMES[1]
    assert json.loads(succeed("info", "out.onnx", "--json"))["inputs"][0]["name"] == NAMES[1]


def test_a_missing_file_is_named():
    result = run(f"{NAMES[1]}.onnx", "out.onnx")
    assert result.returncode == 1
    assert NAMES[1] in result.stderr
    assert "No such file" in result.stderr


def test_a_damaged_model_stays_as_it_is():
    damaged = network(8).SerializeToString()[:-40]
    Path("in.onnx").write_bytes(damaged)
    assert run("in.onnx", "in.onnx").returncode == 1
    assert os.listdir() == ["in.onnx"]
    assert Path("in.onnx").read_bytes() == damaged
