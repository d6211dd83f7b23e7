"""ONNX's own operator tests, converted down, back up, and to the newest opset.

python -m tests.opsets.node_cases [OPERATOR...]     Runs all of them, which takes some minutes.
"""

import collections
import sys
import warnings

import numpy as np
from onnx.reference import ReferenceEvaluator

from tests.harness import promise
from tests.harness.node_cases import cases_by_operator
from tests.harness.outputs import TOLERANCES, difference
from tests.harness.runtime import RunError, Session
from tests.opsets.converting import NEWEST, NEWEST_THAT_RUNS, OLDEST, STEPS_ONLY, convert_towards, opset_of


def in_runtime(model, feeds):
    return Session(model).run(feeds)


def in_reference(model, feeds):
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            outputs = ReferenceEvaluator(model).run(None, feeds)
    except Exception as error:
        raise RunError(str(error)) from None
    return [np.asarray(o) if isinstance(o, np.generic) else o for o in outputs]


def wrong_output(case, outputs):
    for expected, actual in zip(case.expected, outputs, strict=True):
        if "float8" in str(getattr(expected, "dtype", "")) and actual.dtype == np.uint8:
            actual = actual.view(expected.dtype)  # ONNX Runtime returns the bytes.
        by_type = TOLERANCES.get(expected.dtype.name, 0) if isinstance(expected, np.ndarray) else 0
        if wrong := difference(expected, actual, max(case.rtol, by_type), max(case.atol, by_type / 10)):
            return wrong
    return None


def outcome(case, model, result, feeds):
    """Who ran the result. One that gets the original wrong in the same way is no judge."""
    promise.check_valid(model, result, strict=True)
    for judge in () if case.is_random else (in_runtime, in_reference):
        try:
            outputs = judge(result, feeds)
        except RunError as error:
            if judge is in_runtime and not lacks_kernel(error) and is_right(judge, case, model, feeds):
                raise AssertionError(f"it does not run at opset {opset_of(result)}: {error}") from None
            continue
        if not (wrong := wrong_output(case, outputs)):
            return judge.__name__
        assert is_same(judge, model, feeds, outputs), f"wrong {judge.__name__} at opset {opset_of(result)}: {wrong}"
    return "not_run"


def lacks_kernel(error):
    return "NOT_IMPLEMENTED" in str(error) or "Unsupported model IR" in str(error) or "official support" in str(error)


def is_right(judge, case, model, feeds):
    try:
        return not wrong_output(case, judge(model, feeds))
    except RunError:
        return False


def is_same(judge, model, feeds, outputs):
    try:
        return not difference(judge(model, feeds), outputs)
    except RunError:
        return False


def is_operand(array):
    """Axes, sizes and scales, which lower opsets want as constants."""
    return array.ndim <= 1 and array.size <= 8


def check_case(case, stops=(), options=STEPS_ONLY):
    """Counts the conversions by who ran them."""
    counts = collections.Counter()
    if opset_of(case.model) is None:
        return counts
    first = case.feeds.get(case.model.graph.input[0].name) if case.feeds else None
    forms = [(case.model, case.feeds), case.with_constants(lambda array: array is not first and is_operand(array))]
    for model, feeds in forms[: 1 if len(forms[1][1]) == len(case.feeds) else 2]:
        lowest = convert_towards(model, OLDEST, **options)
        results = [lowest, convert_towards(lowest, NEWEST_THAT_RUNS, **options)]
        results += [convert_towards(model, stop, **options) for stop in stops if stop > opset_of(lowest)]
        for result in results:
            if result is not lowest or opset_of(result) != opset_of(model):
                counts[outcome(case, model, result, feeds)] += 1
    return counts


def main(operators):
    counts = collections.Counter()
    for operator in operators or cases_by_operator():
        for case in cases_by_operator()[operator]:
            try:
                counts += check_case(case, stops=(11, 13, 17, NEWEST))
                counts += check_case(case, options={})
            except Exception as error:
                counts["failed"] += 1
                print(f"{case.name}: {type(error).__name__}: {error}", flush=True)
    print(dict(counts))
    return 1 if counts["failed"] else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
