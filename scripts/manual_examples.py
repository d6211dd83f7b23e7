"""Runs the commands in the manual's `console` blocks, and writes what they print below them."""

import math
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

from examples.models import write_models

ROOT = Path(__file__).parent.parent
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])
CONSOLE = re.compile(r"(?<=^```console\n).*?(?=^```$)", re.MULTILINE | re.DOTALL)
# The last bits of a result depend on the processor, and so do these.
MEASURED_NUMBER = re.compile(r"(\d+(?:\.\d+)?e[-+]\d+|\d+\.\d{3,}|[\d.]+(?=% of its peak))")
ERROR_OF_A_PASS = re.compile(r"^(The largest error is .*|The outputs are identical\.)$", re.MULTILINE)


def transcript(block: str, folder: Path) -> str:
    """The block's commands, each followed by what it prints now."""
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    text = ""
    for command in re.findall(r"^\$ (.*)", block, re.MULTILINE):
        printed = subprocess.run(
            command,
            shell=True,
            cwd=folder,
            env=environment,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
            timeout=120,
            check=False,
        ).stdout
        text += f"$ {command}\n{printed}"
    return text


def agree_but_for_rounding(shown: str, printed: str) -> bool:
    old, new = (MEASURED_NUMBER.split(ERROR_OF_A_PASS.sub("", text)) for text in (shown, printed))
    numbers = zip(old[1::2], new[1::2], strict=False)
    return old[::2] == new[::2] and all(math.isclose(float(a), float(b), rel_tol=0.3, abs_tol=1e-4) for a, b in numbers)


def refreshed(page: str, folder: Path) -> str:
    """A page's blocks run in order, in a folder that starts with the example models."""

    def refresh(block: re.Match[str]) -> str:
        printed = transcript(block[0], folder)
        return block[0] if agree_but_for_rounding(block[0], printed) else printed

    write_models(folder)
    return CONSOLE.sub(refresh, page)


if __name__ == "__main__":
    for path in PAGES:
        with tempfile.TemporaryDirectory() as scratch:
            path.write_text(refreshed(path.read_text(encoding="utf-8"), Path(scratch)), encoding="utf-8")
