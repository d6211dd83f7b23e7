"""Small models, and what the command says about them."""

import json

import numpy as np
import onnx
from onnx import numpy_helper

from tests.files.command import succeed
from tests.files.models import save

HEADER = '<ir_version: 11, opset_import: ["" : 23, "com.microsoft" : 1, "local" : 1]>\n'


def parse(text, **shapes):
    """Each keyword adds a float weight of that shape."""
    model = onnx.parser.parse_model(HEADER + text)
    rng = np.random.default_rng(0)
    for name, shape in shapes.items():
        model.graph.initializer.append(numpy_helper.from_array(rng.random(shape, np.float32), name))
    return model


def info(model, *flags):
    return json.loads(succeed("info", save(model), "--json", *flags))


def evaluate(figure, **sizes):
    return eval(figure["formula"], {}, sizes) if figure["formula"] else figure["value"]
