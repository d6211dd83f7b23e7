"""Running the installed command."""

import os
import subprocess
import sys
from pathlib import Path

# scripts/test-fronts runs the same tests on the native command.
NATIVE_COMMAND = os.environ.get("ONNXTRIM_NATIVE_COMMAND")
COMMAND = NATIVE_COMMAND or str(Path(sys.executable).with_name("onnxtrim"))


def run(*arguments, **options):
    return subprocess.run([COMMAND, *arguments], capture_output=True, text=True, timeout=120, check=False, **options)


def succeed(*arguments, **options):
    """Returns what the command printed."""
    result = run(*arguments, **options)
    assert (result.returncode, result.stderr) == (0, "")
    return result.stdout


def snapshot():
    """Everything under the working directory, hidden files included."""
    return {path: path.read_bytes() if path.is_file() else None for path in Path().rglob("*")}


def refuse(*arguments, status=1, **options):
    """Expects one line of complaint and no trace on the disk, and returns the line."""
    before = snapshot()
    result = run(*arguments, **options)
    assert result.returncode == status, result.stderr
    assert len(result.stderr.splitlines()) == 1
    assert snapshot() == before
    return result.stderr


def listing(path="."):
    return sorted(os.listdir(path))
