"""The fuzzer's graphs with their first axis as a batch. ONNXTRIM_BATCH_SEEDS sets how many."""

import os

import numpy as np

import onnxtrim
from tests.fuzz.generator import generate
from tests.harness.feeds import fed_inputs
from tests.harness.runtime import RunError, Session


def verdict_for(seed):
    """Of the check, which runs the original on the samples. None if the change is refused, or there is no batch."""
    case = generate(seed)
    model, feeds = case.model, case.all_feeds[seed % len(case.all_feeds)]
    floats = [
        value for value in fed_inputs(model) if feeds[value.name].ndim > 1 and feeds[value.name].dtype == "float32"
    ]
    if not floats or not all(array.size for array in feeds.values()):
        return None
    old = len(feeds[floats[0].name])
    batched = [value.name for value in floats if len(feeds[value.name]) == old]
    for value in fed_inputs(model):
        for axis, size in enumerate(feeds[value.name].shape):
            if axis == 0 or seed % 3:
                value.type.tensor_type.shape.dim[axis].dim_value = size
    try:
        Session(model).run(feeds)
    except RunError:
        return None
    shapes = {name: [old + 2, *feeds[name].shape[1:]] for name in batched}
    rng = np.random.default_rng(seed)
    data = feeds | {name: rng.standard_normal(shape).astype("float32") for name, shape in shapes.items()}
    if seed % 2 and all(name in batched or array.shape[:1] != (old,) for name, array in feeds.items()):
        options = {"dynamic_batch": True}
    else:
        options = {"overwrite_input_shapes": {name: [old + 2] + [0] * (len(shapes[name]) - 1) for name in batched}}
    try:
        return onnxtrim.simplify_with_report(model, 1, input_data=data, exact=True, **options)[1].check
    except onnxtrim.InvalidOptionError:
        return None


def test_a_batch_is_right_or_refused():
    checks = {seed: verdict_for(seed) for seed in range(int(os.environ.get("ONNXTRIM_BATCH_SEEDS", "150")))}
    assert sum(bool(check) for check in checks.values()) > len(checks) / 8
    assert {seed: check.reason for seed, check in checks.items() if check is not None and not check} == {}
