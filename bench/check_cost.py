"""What three runs of the check cost, over bare ONNX Runtime loading and running both models on the same inputs."""

import statistics
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any
from unittest import mock

import onnxruntime as ort

import onnxtrim
from bench.measure import print_heading, print_row
from onnxtrim import _runtime
from onnxtrim._arrays import to_array

RUNS = 3

Feeds = dict[str, Any]


def _inputs_of_check(original: Path, result: Path) -> list[Feeds]:
    """Those of its runs, among them the ones that it adds to reach every branch."""
    accepted: list[Feeds] = []
    run = _runtime.Session.run

    def remember(session: _runtime.Session, inputs: Any) -> Any:
        outputs = run(session, inputs)
        accepted.append({name: to_array(tensor) for name, tensor in inputs})
        return outputs

    def on_progress(step: str, done: int, total: int) -> None:
        if step == "Running the second model":
            places.append(len(accepted))

    places: list[int] = []
    with mock.patch.object(_runtime.Session, "run", remember):
        report = onnxtrim.check(original, result, RUNS, on_check_progress=on_progress)
    if not report:
        raise RuntimeError(f"{original}: {report.reason}")
    return [accepted[place] for place in places]


def _run_bare(paths: list[Path], all_feeds: list[Feeds]) -> None:
    for path in paths:
        options = ort.SessionOptions()
        options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
        options.log_severity_level = 4
        session = ort.InferenceSession(path, options, providers=["CPUExecutionProvider"])
        for feeds in all_feeds:
            session.run(None, feeds)
        del session


def _seconds(call: Callable[[], object]) -> float:
    start = time.perf_counter()
    call()
    return time.perf_counter() - start


def run(models: dict[str, Path], scratch: Path, repeat: int) -> None:
    scratch.mkdir(exist_ok=True)
    result = scratch / "result.onnx"
    print_heading("Model", "Runs", "ONNX Runtime", "The check", "Ratio")
    times = []
    for name, original in models.items():
        onnxtrim.simplify_file(original, result)
        all_feeds = _inputs_of_check(original, result)
        calls = partial(_run_bare, [original, result], all_feeds), partial(onnxtrim.check, original, result, RUNS)
        rounds = [[_seconds(call) for call in calls] for _ in range(repeat)]
        bare, check = map(statistics.median, zip(*rounds, strict=True))
        times.append((bare, check))
        print_row(name, str(len(all_feeds)), f"{bare:.2f} s", f"{check:.2f} s", f"{check / bare:.2f}")
    bare, check = map(sum, zip(*times, strict=True))
    print_row("All", "", f"{bare:.2f} s", f"{check:.2f} s", f"{check / bare:.2f}")
    print_row("Geometric mean", "", "", "", f"{statistics.geometric_mean(check / bare for bare, check in times):.2f}")
