"""A quick slice of the fuzzer, and proof that it finds and reduces a planted fault."""

import contextlib

import onnx
import pytest

import onnxtrim
from tests.fuzz.generator import generate
from tests.fuzz.limits import with_limits
from tests.fuzz.mutants import mutate
from tests.fuzz.oracle import judge
from tests.fuzz.patterns import PATTERNS, elementwise
from tests.fuzz.reducer import as_rule_test, reduce
from tests.fuzz.workers import Worker
from tests.harness.graphs import copy_of, model_nodes
from tests.harness.rule_file import parse_model, read_cases
from tests.harness.runtime import Session

SEEDS_PER_PATTERN = 8


@pytest.fixture(scope="module")
def worker():
    """ONNX Runtime's optimiser crashes on a few originals."""
    with contextlib.closing(Worker(generate)) as started:
        yield started


@pytest.mark.parametrize("pattern", PATTERNS, ids=lambda pattern: pattern.__name__)
def test_simplified_graphs_keep_the_promise(pattern, worker):
    first, ran = PATTERNS.index(pattern) * SEEDS_PER_PATTERN, 0
    for seed in range(first, first + SEEDS_PER_PATTERN):
        case = generate(seed, [pattern])
        verdict = worker.judge(case)
        if verdict.kind:
            case = reduce(case, lambda smaller, kind=verdict.kind: worker.judge(smaller).kind == kind)
            pytest.fail(as_rule_test(case, worker.judge(case)), pytrace=False)
        ran += verdict.ran
    assert ran >= SEEDS_PER_PATTERN * 3 // 4


def test_random_targets_keep_the_promise_and_their_limits(worker):
    lowered = 0
    for seed in range(120):
        case = with_limits(generate, seed)
        verdict = worker.judge(case)
        assert not verdict.kind, as_rule_test(case, verdict)
        lowered += any(rule.startswith("lower_") for rule in verdict.rules_fired)
    assert lowered > 0


def test_the_generator_knows_its_shapes():
    for seed in range(200):
        case = generate(seed)
        onnx.checker.check_model(case.model)
        outputs = Session(case.model).run(case.all_feeds[0])
        shapes = {
            o.name: list(v.shape)
            for o, v in zip(case.model.graph.output, outputs, strict=True)
            if not isinstance(v, list)
        }
        assert shapes == case.tracked_shapes[0], f"seed {seed}"


def test_a_seed_gives_the_same_graph():
    assert all(generate(seed).model == generate(seed).model for seed in range(20))


def test_a_planted_fault_is_found_and_reduced(monkeypatch):
    real = onnxtrim.simplify_with_report

    def faulty(model, **options):
        model = copy_of(model)
        for node in model.graph.node:
            node.op_type = {"Sub": "Add"}.get(node.op_type, node.op_type)
        return real(model, **options)

    def is_wrong(case):
        return judge(case).kind == "wrong output"

    monkeypatch.setattr(onnxtrim, "simplify_with_report", faulty)
    cases = (generate(seed, [elementwise.constant_chain]) for seed in range(100))
    case = reduce(next(c for c in cases if len(c.model.graph.node) > 8 and is_wrong(c)), is_wrong)
    (printed,) = read_cases(as_rule_test(case, judge(case)))
    assert [node.op_type for node in parse_model(printed.before).graph.node] == ["Sub"]


def test_variations_of_the_rule_tests_keep_the_promise(worker):
    verdicts = [worker.judge(case) for case in map(mutate, range(400)) if not may_never_end(case.model)]
    assert [verdict.detail for verdict in verdicts if verdict.kind] == []
    assert sum(verdict.ran for verdict in verdicts) > 300


def may_never_end(model):
    """Waiting for the time limit is slow. ONNX Runtime hangs on a Conv whose kernel turns out empty."""
    stored = {tensor.name for tensor in model.graph.initializer}
    return any(
        node.op_type == "Loop" or (node.op_type in ("Conv", "ConvTranspose") and node.input[1] not in stored)
        for node in model_nodes(model)
    )
