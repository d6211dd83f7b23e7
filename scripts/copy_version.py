"""Copies the version in pyproject.toml into the manifests that cannot read it. With --check, it only compares."""

import re
import sys
from pathlib import Path

ROOT = Path(__file__).parents[1]
NUMBER = r"\d+\.\d+\.\d+"
# Each pattern is what stands right before the version.
PLACES = {
    "bindings/js/package.json": [r'"name": "onnxtrim",\s+"version": "'],
    "bindings/js/package-lock.json": [r'"name": "onnxtrim",\s+"version": "'],
    "bindings/onnxsim/pyproject.toml": [r'\nversion = "', "onnxtrim=="],
    "bindings/onnxslim/pyproject.toml": ["onnxtrim=="],
    "bindings/rust/Cargo.toml": [r'\nversion = "'],
}


def main() -> int:
    version = re.findall(rf'\nversion = "({NUMBER})"', (ROOT / "pyproject.toml").read_text())[0]
    stale = []
    for name, patterns in PLACES.items():
        old = (ROOT / name).read_text()
        new = re.sub(f"({'|'.join(patterns)}){NUMBER}", rf"\g<1>{version}", old)
        if new != old and "--check" in sys.argv:
            stale.append(name)
        elif new != old:
            (ROOT / name).write_text(new)
    if stale:
        print(f"{', '.join(stale)}: not of version {version}; run python scripts/copy_version.py", file=sys.stderr)
    return int(bool(stale))


if __name__ == "__main__":
    sys.exit(main())
