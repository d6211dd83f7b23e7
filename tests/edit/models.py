"""Small models for the edits, and what their samples get alone."""

import re

import numpy as np
from onnx import numpy_helper

from tests.harness.feeds import declared_dims
from tests.harness.text_models import text_model


def model_of(inputs, body, opset=18, outputs="float[] y", **weights):
    """In `body`, {1, 2} is an int64 list and #3 an int64 scalar. A weight is an array, or a shape to fill at random."""
    arrays = {}

    def constant(match):
        name = f"c{len(arrays)}"
        arrays[name] = np.array(int(match[2]) if match[2] else [int(n) for n in match[1].split(",")], np.int64)
        return name

    body = re.sub(r"\{(-?\d[-\d, ]*)\}|#(-?\d+)", constant, body)
    model = text_model(f"g ({inputs}) => ({outputs}) {{ {body} }}", f'"" : {opset}, "custom" : 1')
    rng = np.random.default_rng(0)
    for name, weight in weights.items():
        arrays[name] = weight if isinstance(weight, np.ndarray) else rng.standard_normal(weight).astype("float32")
    model.graph.initializer.extend(numpy_helper.from_array(array, name) for name, array in arrays.items())
    return model


def interface(values):
    return {value.name: declared_dims(value.type) for value in values}
