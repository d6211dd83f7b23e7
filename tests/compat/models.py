"""Small models of the kinds that onnxsim's callers have."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx.parser
import onnxruntime as ort

EXAMPLE = Path(__file__).parents[2] / "scripts/example.onnxtxt"
IMAGE = np.linspace(-1, 1, 32, dtype=np.float32).reshape(2, 1, 4, 4)
SIMPLIFIED = ["Conv", "Relu", "Reshape"]
SHIM = Path(__file__).parents[2] / "bindings/onnxsim"


def parse(graph):
    return onnx.parser.parse_model(f'<ir_version: 10, opset_import: ["" : 18]> g {graph}')


def exported():
    """Conv, BatchNormalization and shape arithmetic, from `image` with a dynamic batch to `features`."""
    return onnx.parser.parse_model(EXAMPLE.read_text())


def loaded(model):
    return model if isinstance(model, onnx.ModelProto) else onnx.load(model)


def operators(model):
    return [node.op_type for node in loaded(model).graph.node]


def dims(value_info):
    return [dim.dim_param or dim.dim_value for dim in value_info.type.tensor_type.shape.dim]


def batch_of(model):
    return dims(loaded(model).graph.input[0])[0]


def assert_simplified(model, expected=SIMPLIFIED, batch="batch"):
    """It has these operators and this batch dim, and computes what exported() does."""
    assert (operators(model), batch_of(model)) == (expected, batch)
    old, new = (
        ort.InferenceSession(each.SerializeToString()).run(None, {"image": IMAGE})[0]
        for each in (exported(), loaded(model))
    )
    np.testing.assert_allclose(new, old, atol=1e-5)


def python_m_onnxsim(*arguments):
    command = [sys.executable, "-m", "onnxsim", *arguments]
    return subprocess.run(command, env={**os.environ, "PYTHONPATH": str(SHIM)}, capture_output=True, text=True)
