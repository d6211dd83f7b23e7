"""Writes the fuzzer's seeds into a folder: every rule test, and a generated graph for each pattern."""

import sys
from pathlib import Path

from tests.fuzz.generator import generate
from tests.fuzz.patterns import PATTERNS
from tests.harness.rule_file import parse_model, read_cases


def seeds():
    for path in sorted((Path(__file__).parents[1] / "rules").glob("*.txt")):
        for case in read_cases(path.read_text()):
            yield f"{path.stem}-{case.name}", parse_model(case.before)
    for seed, pattern in enumerate(PATTERNS):
        yield f"generated-{seed}", generate(seed, [pattern]).model


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    folder.mkdir(parents=True, exist_ok=True)
    for name, model in seeds():
        (folder / name).write_bytes(model.SerializeToString())
