"""The main ratios in one run: the command over a copy, and the command and the call against the fastest peer.

Only the fastest peer counts, so each runs once and is stopped when another has been faster. No result is checked.
"""

import statistics
import subprocess
import sys
import time
from importlib.util import find_spec
from pathlib import Path

from bench.interfaces import PEER_CALLS
from bench.measure import copy_command, duration, files_of, measure, print_heading, print_row
from bench.peers import OURS, PEERS

SIMPLIFIERS = ("onnxslim", "onnxscript", "onnxsim")
LARGEST_MESSAGE = 2 << 30
LONGEST_SECONDS = 600.0

# A process of its own, so that the first call finds no memory that an earlier one has warmed. The alarm kills it.
TIME_CALL = """import importlib, signal, sys, time, onnx
module, function, path, repeat, limit = sys.argv[1:]
call, model, times = getattr(importlib.import_module(module), function), onnx.load(path), []
for _ in range(int(repeat)):
    signal.setitimer(signal.ITIMER_REAL, float(limit))
    start = time.perf_counter()
    result = call(model)
    times.append(time.perf_counter() - start)
    signal.alarm(0)
    del result
print("\\n", *times)"""

# Each title, and the columns that it divides.
RATIOS = {
    "The command over a file copy": ("Command", "Copy"),
    "In place, with a data file, over a file copy": ("In place", "Copy"),
    "The fastest simplifier over the command": ("Fastest simplifier", "Command"),
    "The faster peer's call over our first": ("Faster peer's call", "First call"),
    "The faster peer's call over our later ones": ("Faster peer's call", "Later calls"),
}
COLUMNS = ("Copy", "Command", "In place", "Fastest simplifier", "First call", "Later calls", "Faster peer's call")

Row = dict[str, float]  # Seconds by column.


def _time_command(model: Path, scratch: Path) -> Row:
    row = {"Copy": measure(copy_command(model, scratch), scratch, 1).seconds}
    if len(files_of(model)) > 1:
        start = time.perf_counter()
        subprocess.run([OURS, model.name, model.name], capture_output=True, check=True, cwd=scratch)
        row["In place"] = time.perf_counter() - start
    cost = measure([OURS, model, "result.onnx"], scratch, 1)
    if not cost.succeeded:
        raise RuntimeError(f"{OURS} fails on {model}")
    return row | {"Command": cost.seconds}


def _time_call(module: str, function: str, model: Path, repeat: int, limit: float) -> list[float]:
    command = [sys.executable, "-c", TIME_CALL, module, function, str(model), str(repeat), str(limit)]
    done = subprocess.run(command, capture_output=True, text=True)
    return [float(word) for word in done.stdout.splitlines()[-1].split()] if done.returncode == 0 else []


def _time_peers_and_calls(model: Path, scratch: Path, repeat: int) -> Row:
    first, *later = _time_call(OURS, "simplify", model, 1 + repeat, LONGEST_SECONDS)
    row = {"First call": first, "Later calls": statistics.median(later)}
    for peer in filter(find_spec, SIMPLIFIERS):
        limit = row.get("Fastest simplifier", LONGEST_SECONDS)
        cost = measure(["timeout", str(limit), sys.executable, *PEERS[peer], model, "result.onnx"], scratch, 1)
        if cost.succeeded:
            row["Fastest simplifier"] = min(cost.seconds, limit)
    for peer in filter(find_spec, PEER_CALLS):
        limit = row.get("Faster peer's call", LONGEST_SECONDS)
        for seconds in _time_call(peer, PEER_CALLS[peer], model, 1, limit):
            row["Faster peer's call"] = seconds
    return row


def run(models: dict[str, Path], scratch: Path, repeat: int) -> None:
    """A model over 2 GiB only runs through our command, since a peer would take several times that in memory."""
    rows: dict[str, Row] = {}
    print_heading("Model", *COLUMNS)
    for name, model in models.items():
        rounds = [_time_command(model, scratch) for _ in range(repeat)]
        row = rows[name] = {column: statistics.median(each[column] for each in rounds) for column in rounds[0]}
        if sum(file.stat().st_size for file in files_of(model)) < LARGEST_MESSAGE:
            row |= _time_peers_and_calls(model, scratch, repeat)
        print_row(name, *(duration(row[column]) if column in row else "" for column in COLUMNS))

    print_heading("", "Geometric mean", "Least", "Most")
    for title, (above, below) in RATIOS.items():
        ratios = sorted((row[above] / row[below], name) for name, row in rows.items() if {above, below} <= row.keys())
        if ratios:
            mean = statistics.geometric_mean(ratio for ratio, _ in ratios)
            print_row(title, f"{mean:.2f}", *(f"{ratio:.2f}, {name}" for ratio, name in (ratios[0], ratios[-1])))
