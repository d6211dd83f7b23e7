"""The package that scripts/test-fronts has installed."""

import os
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[2]
PREFIX = ROOT / "build-fronts/prefix"
PYTHON_COMMAND = Path(sys.executable).with_name("onnxtrim")
LIBRARY_PATH = {"LD_LIBRARY_PATH": str(PREFIX / "lib")}


def output_of(*command, **variables):
    result = subprocess.run(command, capture_output=True, text=True, env={**os.environ, **variables}, timeout=600)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout
