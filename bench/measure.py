"""Timing a whole process, and printing rows."""

import shutil
import statistics
import subprocess
import tempfile
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

Command = Sequence[str | Path]


@dataclass(frozen=True)
class Cost:
    seconds: float
    peak_mib: float
    succeeded: bool


def measure(command: Command, scratch: Path, repeat: int) -> Cost:
    """The median of some runs. `scratch` is emptied before each, since deleting an old output takes time too."""
    times = []
    # A child of ours would inherit our peak memory, so GNU time starts the command.
    with tempfile.NamedTemporaryFile("r") as peak:
        for _ in range(repeat):
            shutil.rmtree(scratch, ignore_errors=True)
            scratch.mkdir(parents=True)
            start = time.perf_counter()
            done = subprocess.run(["time", "-q", "-f%M", "-o", peak.name, *command], capture_output=True, cwd=scratch)
            times.append(time.perf_counter() - start)
        return Cost(statistics.median(times), int(peak.read()) / 1024, done.returncode == 0)


def files_of(model: Path) -> list[Path]:
    return list(model.parent.glob(f"{model.name}*"))


def copy_command(model: Path, scratch: Path) -> Command:
    """The floor: the model and its data file are read once and written once."""
    return ["cp", "--reflink=never", *files_of(model), scratch]


def print_row(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def print_heading(*titles: str) -> None:
    print()
    print_row(*titles)
    print("|" + "---|" * len(titles))


def duration(seconds: float) -> str:
    return f"{seconds * 1000:.0f} ms" if seconds < 1 else f"{seconds:.1f} s"


def describe(cost: Cost) -> str:
    return f"{duration(cost.seconds)}, {cost.peak_mib:.0f} MiB" if cost.succeeded else "failed"
