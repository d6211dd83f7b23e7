"""The text cases in this folder. A case is a line and a graph:

    # 12 -> 13: Flatten Softmax           The operators of the result when nothing is simplified, or *.
    # 13 -> 11 stops at 13: its reason    The conversion is refused.

`# sizes:` may follow, as in the tests of rules. Both graphs are run, also after simplifying and converting back.
"""

import re
from pathlib import Path

import onnx
import pytest

import onnxtrim
from tests.harness import promise
from tests.harness.feeds import make_feeds, parse_bindings
from tests.harness.graphs import model_nodes
from tests.harness.runtime import Session
from tests.harness.text_models import edge_feeds, text_model
from tests.opsets.converting import STEPS_ONLY, convert, convert_towards, opset_of

CASE = re.compile(
    r"^# (?P<source>\d+) -> (?P<target>\d+)(?: stops at (?P<stop>\d+))?: (?P<expected>.*)\n"
    r"(?:# sizes: (?P<sizes>.*)\n)?(?P<graph>(?P<name>\w+) (?:.+\n)+)",
    re.MULTILINE,
)


def cases(refused):
    for path in sorted(Path(__file__).parent.glob("*.txt")):
        text = path.read_text()
        found = list(CASE.finditer(text))
        assert len(found) == len(re.findall(r"^# \d", text, re.MULTILINE)), f"a case in {path.name} is malformed"
        yield from (pytest.param(c, id=f"{path.stem}-{c['name']}") for c in found if bool(c["stop"]) == refused)


def model_of(case):
    imports = [onnx.helper.make_opsetid("", int(case["source"]))]
    return text_model(case["graph"], f'"" : {case["source"]}', max(onnx.helper.find_min_ir_version_for(imports), 4))


@pytest.mark.parametrize("case", list(cases(refused=False)))
def test_step(case):
    model, target = model_of(case), int(case["target"])
    result = convert(model, target, **STEPS_ONLY)
    assert case["expected"] in ("*", " ".join(node.op_type for node in model_nodes(result)))

    bindings = parse_bindings(case["sizes"]) if case["sizes"] else None
    feeds = [make_feeds(model, b, seed) for b in bindings for seed in (0, 1)] if bindings else edge_feeds(model)
    runs = Session(model).successful_runs(feeds)
    assert runs
    for other in (result, convert(model, target), convert_towards(result, opset_of(model), **STEPS_ONLY)):
        onnx.checker.check_model(other, full_check=True)
        promise.check_same_outputs(model, other, runs)


@pytest.mark.parametrize("case", list(cases(refused=True)))
def test_refusal(case):
    end = "lowest" if int(case["target"]) < int(case["source"]) else "highest"
    message = f"to opset {case['target']}: {case['expected']}. The {end} opset that works is {case['stop']}"
    with pytest.raises(onnxtrim.InvalidOptionError, match=re.escape(message) + "$"):
        convert(model_of(case), int(case["target"]), **STEPS_ONLY)
    convert(model_of(case), int(case["stop"]), **STEPS_ONLY)
