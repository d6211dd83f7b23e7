"""--dtype float16 beside the other converters. Every result is judged with float16 rounded as on a GPU."""

import json
import re
import statistics
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

from bench.measure import Command, copy_command, duration, measure, print_heading, print_row

OURS, UNMEASURED = "onnxtrim", "onnxtrim, unmeasured"
# The converter leaves its Casts at the end of the graph, so its callers sort the nodes.
ONNXRUNTIME = """import sys, onnx
from onnxruntime.transformers.float16 import convert_float_to_float16
from onnxruntime.transformers.onnx_model import OnnxModel
model = OnnxModel(convert_float_to_float16(onnx.load(sys.argv[1])))
model.topological_sort()
onnx.save(model.model, sys.argv[2])"""
VALIDATE = """import sys, onnx, onnxruntime as ort
ort.disable_telemetry_events()
onnx.checker.check_model(sys.argv[1])
ort.InferenceSession(sys.argv[1])"""


def _commands(model: Path, result: Path) -> dict[str, Command]:
    commands: dict[str, Command] = {
        OURS: [OURS, model, result, "--dtype", "float16"],
        UNMEASURED: [OURS, model, result, "--dtype", "float16", "--no-measure-ranges"],
        "onnxruntime": [sys.executable, "-c", ONNXRUNTIME, model, result],
    }
    if find_spec("onnxslim"):
        commands["onnxslim"] = [sys.executable, "-m", "onnxslim", model, result, "--dtype", "fp16"]
    return commands


def _size(model: Path) -> int:
    return sum(file.stat().st_size for file in model.parent.glob(f"{model.name}*"))


def _quality(model: Path, result: Path) -> tuple[str, str]:
    """How many tensors overflow, and the largest error as a share of an output's peak."""
    if subprocess.run([sys.executable, "-c", VALIDATE, result], capture_output=True).returncode != 0:
        return "", "INVALID"
    done = subprocess.run([OURS, "check", model, result, "--layers", "--json"], capture_output=True)
    report = json.loads(done.stdout or "{}")
    tensors = report.get("layers", {}).get("tensors")
    overflows = "?" if tensors is None else str(sum(tensor["lost_elements"] > 0 for tensor in tensors))
    notes = " ".join(report.get("notes", []))
    drift = re.search(r"[\d.e+-]+%(?= of its peak)|overflowed|came out differently|no output moved", notes)
    return overflows, drift[0] if drift else report.get("verdict", "not compared")


def run(models: dict[str, Path], scratch: Path, repeat: int) -> None:
    result = scratch / "result.onnx"
    ratios = []
    print_heading("Model", "Tool", "Time", "Peak MiB", "Size", "Overflowing tensors", "Error")
    for name, model in models.items():
        seconds = {}
        for tool, command in _commands(model, result).items():
            cost = measure(command, scratch, repeat)
            outcome = ("", "", "FAILED")
            if cost.succeeded and result.exists():
                seconds[tool] = cost.seconds
                outcome = (f"{_size(result) / _size(model):.0%}", *_quality(model, result))
            print_row(name, tool, duration(cost.seconds), f"{cost.peak_mib:.0f}", *outcome)
        cost = measure(copy_command(model, scratch), scratch, repeat)
        print_row(name, "file copy", duration(cost.seconds), f"{cost.peak_mib:.0f}", "100%", "", "")
        peers = [time for tool, time in seconds.items() if tool not in (OURS, UNMEASURED)]
        if peers and UNMEASURED in seconds:
            ratios.append(min(peers) / seconds[UNMEASURED])
    if ratios:
        print_heading("The fastest peer's time over ours, unmeasured", "Geometric mean", "Least")
        print_row("", f"{statistics.geometric_mean(ratios):.1f}", f"{min(ratios):.1f}")
