"""How time and memory follow the number of nodes."""

from itertools import pairwise
from pathlib import Path

import onnx

from bench.measure import describe, measure, print_heading, print_row
from bench.shapes import SHAPES

SIZES = (10_000, 100_000, 1_000_000)


def run(scratch: Path, repeat: int) -> None:
    model = scratch.with_name("graph.onnx")
    print_heading("Shape", *(f"{size:,} nodes" for size in SIZES), "Time for ten times the nodes")
    for shape in SHAPES:
        costs = []
        for size in SIZES:
            onnx.save(shape(size), model)
            costs.append(measure(["onnxtrim", model, "result.onnx"], scratch, repeat if size < SIZES[-1] else 1))
        steps = ", ".join(f"{large.seconds / small.seconds:.1f}" for small, large in pairwise(costs))
        print_row(shape.__name__, *map(describe, costs), steps)
