"""Models of many GiB. Their weights are holes in the input, but the output takes their whole size on disk."""

import os
from pathlib import Path

import numpy as np
import onnx
from onnx import TensorProto

from bench.builder import Builder
from bench.measure import describe, measure, print_heading, print_row

WIDTH = 4096
WEIGHT_BYTES = WIDTH * WIDTH * 4
GIB = 1 << 30


def _write(path: Path, size: int, step: str) -> None:
    g = Builder()
    x = g.input("x", ["batch", WIDTH])
    data = path.with_suffix(".data")
    with data.open("wb") as file:
        for offset in range(0, size, WEIGHT_BYTES):
            file.seek(offset)
            file.write(np.random.default_rng(offset).random(WIDTH, np.float32).tobytes())
            file.truncate(offset + WEIGHT_BYTES)
            weight = g.model.graph.initializer.add(name=f"w{offset}", dims=[WIDTH] * 2, data_type=TensorProto.FLOAT)
            weight.data_location = TensorProto.EXTERNAL
            for key, value in {"location": data.name, "offset": offset, "length": WEIGHT_BYTES}.items():
                weight.external_data.add(key=key, value=str(value))
            x = g.MatMul(x, g.Transpose(weight.name) if step == "transposed" else weight.name)
            x = g.Tanh(g.Mul(x, 1.5) if step == "scaled" else x)
    g.output(x, ["batch", WIDTH])
    onnx.save(g.model, path)


def run(scratch: Path) -> None:
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    model = scratch.with_name("large.onnx")
    print_heading(f"Weights of {WEIGHT_BYTES >> 20} MiB", "GiB", "Time, peak memory")
    for size, step in [
        (4 * GIB, "unchanged"),
        (4 * GIB, "scaled"),
        (4 * GIB, "transposed"),
        (memory + GIB, "unchanged"),
    ]:
        _write(model, size, step)
        print_row(step, f"{size / GIB:.0f}", describe(measure(["onnxtrim", model, "result.onnx"], scratch, 1)))
