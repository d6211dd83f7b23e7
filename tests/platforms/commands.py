"""The command of another platform, which scripts/test-platforms names, and the ordinary build's."""

import os
import shlex
import subprocess
from pathlib import Path

ROOT = Path(__file__).parents[2]
PLATFORM_COMMAND = shlex.split(os.environ["ONNXTRIM_PLATFORM_COMMAND"])
# This one has no runtime either.
ORDINARY_COMMAND = [ROOT / "build/bindings/native/onnxtrim"]


def run(*arguments, command=PLATFORM_COMMAND):
    return subprocess.run([*command, *arguments], capture_output=True, encoding="utf-8", timeout=600, check=False)


def succeed(*arguments, command=PLATFORM_COMMAND):
    result = run(*arguments, command=command)
    assert result.returncode == 0, result.stderr
    return result.stdout
