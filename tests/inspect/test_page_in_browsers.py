"""Writes reports, and has page_tasks.mjs use them in each browser."""

import itertools
import json
import os
import shlex
import shutil
import subprocess
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper

from tests.files.command import run, succeed
from tests.inspect.test_page import HOSTILE, hostile_model

ROOT = Path(__file__).parents[2]
BROWSERS = {"chromium": os.environ.get("CHROMIUM", "chromium"), "firefox": os.environ.get("FIREFOX", "firefox-esr")}
LARGE = int(os.environ.get("ONNXTRIM_PAGE_NODES", "2000"))
FRAMED = """<iframe sandbox="allow-scripts" src="frame.html" width="1200"></iframe>
    <script>onmessage = ({ data }) => (window.height = data)</script>"""
AWKWARD = ["line\nbreak\\x0a'", "-\ttab", "two  spaces", "=a", "$(exit)!", "__proto__", "日本語/層"]
BRANCHES = """<ir_version: 8, opset_import: ["" : 17]>
    main (bool c, float[2, 2] x) => (float y) {
      y = If(c) <then_branch = yes () => (float a) { a = Det(x) },
                 else_branch = no () => (float b) { b = ReduceSum<keepdims = 0>(x) }>
    }"""


def model_over(nodes, dims, weights=()):
    x, y = (helper.make_tensor_value_info(name, TensorProto.FLOAT, dims) for name in ("x", nodes[-1].output[0]))
    graph = helper.make_graph(nodes, "main", [x], [y], weights)
    return helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 17)])


def cnn():
    random = np.random.default_rng(0)
    nodes, weights, x = [], [], "x"
    for block in range(12):
        scope = f"/block.{block}"
        names = [f"{name}{block}" for name in ("w", "scale", "bias", "mean", "variance")]
        for name, dims in zip(names, [(2, 2, 3, 3), 2, 2, 2, 2], strict=True):
            weights.append(numpy_helper.from_array(random.uniform(0.1, 0.2, dims).astype(np.float32), name))
        conv, norm, relu = (f"{step} {block}" for step in ("conv", "norm", "relu"))
        nodes += [
            helper.make_node("Conv", [x, names[0]], [conv], f"{scope}/conv/Conv", pads=[1] * 4),
            helper.make_node("BatchNormalization", [conv, *names[1:]], [norm], f"{scope}/bn/BatchNormalization"),
            helper.make_node("Relu", [norm], [relu], f"{scope}/Relu"),
            helper.make_node("Add", [x, relu], [x := f"sum {block}"], f"{scope}/Add"),
        ]
    return model_over(nodes, ["batch", 2, 4, 4], weights)


def nameless_blocks(count):
    nodes, names = [], ["x", *(f"t{index}" for index in range(count))]
    for index in range(count):
        op = ("Sin", "Identity", "Cos", "Tanh", "Add")[index % 5]
        inputs = [names[index], names[index - 4]] if op == "Add" else [names[index]]
        nodes.append(helper.make_node(op, inputs, [names[index + 1]]))
    return model_over(nodes, [4])


@pytest.fixture(scope="module")
def reports(tmp_path_factory):
    if not shutil.which("node") or not (ROOT / "bindings/js/node_modules/puppeteer-core").exists():
        pytest.skip("Node.js or the packages of bindings/js are not installed")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(tmp_path_factory.mktemp("reports"))
        onnx.save(cnn(), "cnn.onnx")
        succeed("cnn.onnx", "small.onnx", "2", "--report", "run.html")
        succeed("info", "cnn.onnx", "--report", "model.html")
        exact = ["--check-rtol", "0", "--check-atol", "0"]
        assert run("cnn.onnx", "out.onnx", "1", *exact, "--report", "failed.html").returncode == 1
        damaged = cnn()
        (weight,) = (tensor for tensor in damaged.graph.initializer if tensor.name == "w5")
        weight.CopyFrom(numpy_helper.from_array(numpy_helper.to_array(weight) * 2, "w5"))
        onnx.save(damaged, "damaged.onnx")
        assert run("check", "cnn.onnx", "damaged.onnx", "1", "--layers", "--report", "layers.html").returncode == 1
        shutil.copy(ROOT / "bindings/js/page/report.html", "frame.html")
        Path("framed.html").write_text(FRAMED)
        Path("branches.onnxtxt").write_text(BRANCHES)
        run("info", "branches.onnxtxt", "--without", "Det", "--report", "branches.html")
        onnx.save(hostile_model(10), "hostile.onnx")
        Path("hostile.json").write_text(json.dumps(HOSTILE[:4]))
        succeed("hostile.onnx", "out.onnx", "--report", "hostile.html")
        steps = itertools.pairwise(["x", *AWKWARD, "y"])
        onnx.save(model_over([helper.make_node("Sin", [a], [b], f"from {a}") for a, b in steps], [2]), "awkward.onnx")
        Path("awkward.json").write_text(json.dumps(AWKWARD))
        succeed("info", "awkward.onnx", "--report", "awkward.html")
        onnx.save(nameless_blocks(LARGE), "large.onnx")
        succeed("large.onnx", "out.onnx", "--report", "large.html")
        return Path.cwd()


@pytest.mark.parametrize("browser", BROWSERS)
def test_a_users_tasks(browser, request):
    if not shutil.which(BROWSERS[browser]):
        pytest.skip(f"{BROWSERS[browser]} is not installed")
    command = ["node", Path(__file__).with_name("page_tasks.mjs"), browser]
    assert subprocess.run(command, cwd=request.getfixturevalue("reports"), timeout=600, check=False).returncode == 0


@pytest.mark.usefixtures("folder")
def test_the_flags_that_the_page_gives_cut_there():
    onnx.save(cnn(), "cnn.onnx")
    succeed("cnn.onnx", "head.onnx", *shlex.split("--outputs 'relu 2'"))
    succeed("cnn.onnx", "tail.onnx", *shlex.split("--inputs 'relu 2'"))
    assert [output.name for output in onnx.load("head.onnx").graph.output] == ["relu 2"]
    assert "relu 2" in [value.name for value in onnx.load("tail.onnx").graph.input]
