"""Inputs for a model at given sizes of its symbolic dims.

A binding maps dim names to sizes, with `?` for every unnamed dim. `shape:x` gives the whole shape of the input x,
and `value:x` its elements.
"""

import itertools
import random
import re

import numpy as np
from onnx import helper

EDGE_SIZES = (0, 1, 3)
MOST_MIXED_BINDINGS = 27


def parse_bindings(text):
    """Reads `N=2,T=3 | shape:x=2x5,value:axes=0x-1`."""
    return [
        {
            name: [int(n) for n in value.split("x") if n] if ":" in name else int(value)
            for name, value in re.findall(r"([^\s,=]+) *= *([-\dx]*)", part)
        }
        for part in text.split("|")
    ]


def fed_inputs(model):
    defaults = {t.name for t in model.graph.initializer}
    return [i for i in model.graph.input if i.name not in defaults]


def tensor_type(declared):
    """The tensor type itself, or that of a sequence's or optional's element."""
    kind = declared.WhichOneof("value")
    return declared.tensor_type if kind == "tensor_type" else tensor_type(getattr(declared, kind).elem_type)


def declared_dims(declared):
    """Numbers and names."""
    dims = tensor_type(declared).shape.dim
    return [d.dim_value if d.HasField("dim_value") and d.dim_value >= 0 else d.dim_param or "?" for d in dims]


def edge_bindings(model):
    """Sizes 0, 1 and 3 for each symbolic dim, equal and mixed, after one binding in which all differ."""
    names = list(dict.fromkeys(d for i in fed_inputs(model) for d in declared_dims(i.type) if isinstance(d, str)))
    if len(EDGE_SIZES) ** len(names) <= MOST_MIXED_BINDINGS:
        sizes = list(itertools.product(EDGE_SIZES, repeat=len(names)))
    else:
        rng = random.Random(0)
        sizes = [[size] * len(names) for size in EDGE_SIZES]
        sizes += [rng.choices(EDGE_SIZES, k=len(names)) for _ in range(MOST_MIXED_BINDINGS)]
    return [dict(zip(names, s, strict=True)) for s in (range(2, 2 + len(names)), *sizes)]


def make_feeds(model, binding, seed=0):
    """Even seeds give integers of 0 and 1, which suit most indices; odd seeds give wider ones, without 0."""
    rng = np.random.default_rng(seed)

    def make(name, declared):
        kind = declared.WhichOneof("value")
        if kind == "sequence_type":
            return [make(name, declared.sequence_type.elem_type) for _ in range(3)]
        if kind == "optional_type":
            return make(name, declared.optional_type.elem_type)
        dtype = helper.tensor_dtype_to_np_dtype(declared.tensor_type.elem_type)
        shape = binding.get(f"shape:{name}")
        if shape is None:
            shape = [binding.get(d, EDGE_SIZES[-1]) if isinstance(d, str) else d for d in declared_dims(declared)]
        if f"value:{name}" in binding:
            return np.array(binding[f"value:{name}"], dtype).reshape(shape if len(shape) != 1 else -1)
        return np.asarray(_elements(rng, dtype, shape, odd=seed % 2 == 1)).astype(dtype)

    return {i.name: make(i.name, i.type) for i in fed_inputs(model)}


def _elements(rng, dtype, shape, odd):
    if dtype.kind == "O":
        return rng.choice(["a", "b", "c"], shape)
    if dtype.kind == "b":
        # A lone condition takes both values.
        return rng.integers(0, 2, shape) if np.prod(shape) > 1 else np.full(shape, odd)
    if dtype.kind in "iu":
        signs = rng.choice([-1, 1], shape) if dtype.kind == "i" else 1
        return rng.integers(1, 8, shape) * signs if odd else rng.integers(0, 2, shape)
    return rng.standard_normal(shape) * (2 if odd else 1)
