"""The command beside other simplifiers and a file copy."""

import json
import statistics
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

from bench.measure import Command, copy_command, duration, measure, print_heading, print_row

OURS, COPY = "onnxtrim", "file copy"
ONNXSCRIPT = """import sys, onnx_ir, onnxscript.optimizer
model = onnx_ir.load(sys.argv[1])
onnx_ir.save(onnxscript.optimizer.optimize(model), sys.argv[2])"""
ONNXRUNTIME = """import sys, onnxruntime as ort
ort.disable_telemetry_events()
options = ort.SessionOptions()
options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_ENABLE_BASIC
options.optimized_model_filepath = sys.argv[2]
ort.InferenceSession(sys.argv[1], options)"""
PEERS = {
    "onnxsim": ["-m", "onnxsim"],
    "onnxslim": ["-m", "onnxslim"],
    "onnxscript": ["-c", ONNXSCRIPT],
    "onnxruntime": ["-c", ONNXRUNTIME],
}

Seconds = dict[str, dict[str, float]]  # By model, then by tool.


def count_nodes(model: Path) -> int:
    info = json.loads(subprocess.run([OURS, "info", model, "--json"], capture_output=True, check=True).stdout)
    return sum(count for op, count in info["operators"].items() if op != "Constant")


def _verdict(model: Path, result: Path) -> str:
    passed = subprocess.run([OURS, "check", model, result], capture_output=True).returncode == 0
    return "same outputs" if passed else "CHECK NOT PASSED"


def run(models: dict[str, Path], scratch: Path, repeat: int) -> Seconds:
    result = scratch / "result.onnx"
    tools: dict[str, Command] = {OURS: [OURS]}
    tools |= {peer: [sys.executable, *words] for peer, words in PEERS.items() if find_spec(peer)}
    seconds: Seconds = {name: {} for name in models}
    print_heading("Model", "Tool", "Time", "Peak MiB", "Nodes", "Verdict")
    for name, model in models.items():
        for tool, command in tools.items():
            cost = measure([*command, model, result], scratch, repeat)
            outcome = (count_nodes(result), _verdict(model, result)) if cost.succeeded else ("", "FAILED")
            print_row(name, tool, duration(cost.seconds), f"{cost.peak_mib:.0f}", *outcome)
            if cost.succeeded:
                seconds[name][tool] = cost.seconds
        cost = measure(copy_command(model, scratch), scratch, repeat)
        print_row(name, COPY, duration(cost.seconds), f"{cost.peak_mib:.0f}", count_nodes(model), "")
        seconds[name][COPY] = cost.seconds

    print_heading("Its time over ours", "Geometric mean", "Least")
    for tool in [*tools, COPY][1:]:
        if ratios := [row[tool] / row[OURS] for row in seconds.values() if tool in row and OURS in row]:
            print_row(tool, f"{statistics.geometric_mean(ratios):.1f}", f"{min(ratios):.1f}")
    return seconds


def draw(seconds: Seconds, path: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(8, 1.2 + 0.45 * len(seconds)), layout="constrained")
    axes = figure.subplots()
    for tool, marker in zip([COPY, OURS, *PEERS], "|osD^v", strict=True):
        points = {name: row[tool] for name, row in seconds.items() if tool in row}
        axes.scatter(list(points.values()), list(points), label=tool, marker=marker, s=70, zorder=2)
    axes.set(xscale="log", xlabel="Seconds for the whole process")
    axes.margins(y=0.5 / len(seconds))
    axes.grid(alpha=0.3)
    figure.legend(loc="outside upper center", ncols=6, frameon=False, columnspacing=0.8, handletextpad=0.1)
    figure.savefig(path, dpi=110)
