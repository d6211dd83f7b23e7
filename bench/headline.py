"""The README's table: nodes left, time and peak memory on published models, beside other simplifiers and a copy."""

import sys
from dataclasses import astuple, dataclass
from pathlib import Path
from statistics import geometric_mean

from bench.measure import Command, copy_command, duration, measure, print_heading, print_row
from bench.peers import COPY, OURS, PEERS, count_nodes
from bench.public_models import MODELS, fetch

SIMPLIFIERS = ["onnxsim", "onnxslim", "onnxscript"]
TOOLS = [OURS, *SIMPLIFIERS, COPY]


@dataclass(frozen=True)
class Figures:
    nodes: float
    seconds: float
    peak_mib: float

    def cells(self) -> list[str]:
        return [f"{self.nodes:,.0f}", duration(self.seconds), f"{self.peak_mib:,.0f} MiB"]


Row = dict[str, Figures]  # By tool. One that failed is missing.


def _measure_tools(model: Path, scratch: Path, repeat: int) -> Row:
    result = scratch / model.name
    commands: dict[str, Command] = {
        OURS: [OURS, model, result],
        **{tool: [sys.executable, *PEERS[tool], model, result] for tool in SIMPLIFIERS},
        COPY: copy_command(model, scratch),
    }
    row = {}
    for tool, command in commands.items():
        cost = measure(command, scratch, repeat)
        if cost.succeeded:
            row[tool] = Figures(count_nodes(result), cost.seconds, cost.peak_mib)
    return row


def _mean(figures: list[Figures]) -> Figures:
    return Figures(*(geometric_mean(column) for column in zip(*map(astuple, figures), strict=True)))


def _best_of_others(row: Row) -> Figures:
    return Figures(*(min(column) for column in zip(*(astuple(row[tool]) for tool in SIMPLIFIERS), strict=True)))


def _print_means(rows: dict[str, Row]) -> None:
    # Means over different models could not be compared.
    complete = [row for row in rows.values() if len(row) == len(TOOLS)]
    print(f"Geometric means over the {len(complete)} of {len(rows)} models on which every tool succeeds:")
    if complete:
        print_heading("Tool", "Nodes left", "Time", "Peak memory")
        for tool in TOOLS:
            print_row(tool, *_mean([row[tool] for row in complete]).cells())
        print_row("best other simplifier for each model", *_mean([_best_of_others(row) for row in complete]).cells())


def run(names: list[str], cache: Path, scratch: Path, repeat: int) -> None:
    models = {name: fetch(name, cache) for name in names}
    rows = {}
    for name, model in models.items():
        print(f"Measuring {name}", file=sys.stderr)
        rows[name] = _measure_tools(model, scratch, repeat)
    _print_means(rows)

    print("\nNodes left, time and peak memory for each model. Constant nodes do not count.")
    print_heading("Model", *TOOLS)
    for name, row in rows.items():
        print_row(name, *("; ".join(row[tool].cells()) if tool in row else "failed" for tool in TOOLS))

    print_heading("Model", "Size", "Credit", "Licence", "Source")
    for name, path in models.items():
        origin = MODELS[name]
        print_row(name, f"{path.stat().st_size / 2**20:.0f} MiB", origin.credit, origin.licence, origin.source)
