"""Every platform writes the same bytes."""

from collections import defaultdict
from pathlib import Path

import onnx
import pytest

from tests.fronts.web_models import network
from tests.harness.rule_file import parse_model, read_cases
from tests.platforms.commands import ORDINARY_COMMAND, PLATFORM_COMMAND, ROOT, run, succeed

pytestmark = pytest.mark.usefixtures("folder")

FLAGS = {"converter": "--for", "extra_optimizers": "--enable-optimization", "skipped_optimizers": "--skip-optimization"}


def flags_of(options):
    for keyword, value in options.items():
        yield FLAGS.get(keyword, "--" + keyword.replace("_", "-"))
        if value is not True:
            yield from map(str, value if isinstance(value, list) else [value])


def results(folder):
    return {path.name: path.read_bytes() for path in Path(folder).iterdir()}


def test_the_cases_of_every_rule():
    # An emulator takes longer to start than to simplify, so the cases with the same flags go together.
    batches = defaultdict(list)
    for path in sorted((ROOT / "tests/rules").glob("*.txt")):
        for case in read_cases(path.read_text(encoding="utf-8")):
            if case.after:
                name = f"{path.stem}-{case.name}.onnx"
                onnx.save(parse_model(case.before), name)
                batches[tuple(flags_of(case.options))].append(name)
    for flags, names in batches.items():
        # A command line on Windows holds 32,767 characters.
        for start in range(0, len(names), 200):
            for folder, command in (("ordinary", ORDINARY_COMMAND), ("platform", PLATFORM_COMMAND)):
                run("batch", *names[start : start + 200], folder, "--quiet", *flags, command=command)
    expected, found = results("ordinary"), results("platform")
    assert len(expected) > 0.99 * sum(map(len, batches.values()))
    assert [name for name in expected if found.get(name) != expected[name]] == []


@pytest.mark.parametrize("flags", [[], ["--dtype", "float16", "--no-measure-ranges"]], ids=["float32", "float16"])
def test_fused_weights(flags):
    onnx.save(network(1500), "in.onnx")
    succeed("in.onnx", "ordinary.onnx", *flags, command=ORDINARY_COMMAND)
    succeed("in.onnx", "platform.onnx", *flags)
    assert Path("platform.onnx").read_bytes() == Path("ordinary.onnx").read_bytes()
