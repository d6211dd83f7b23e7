"""A height or width that became dynamic gives, at each size, what an export at that size gives."""

import random
from contextlib import nullcontext

import numpy as np
import pytest

import onnxtrim
from tests.edit import test_random_extents as traced
from tests.edit.models import interface, model_of
from tests.edit.test_extents import EXPORTS, export
from tests.harness.feeds import make_feeds
from tests.harness.runtime import Session

BOTH = {"x:2": "h", "x:3": "w"}


def assert_equals_export(result, wanted):
    feeds = make_feeds(wanted, {})
    np.testing.assert_allclose(Session(result).run(feeds)[0], Session(wanted).run(feeds)[0], atol=1e-3, strict=True)


@pytest.mark.parametrize("body", EXPORTS.values(), ids=EXPORTS)
def test_it_equals_an_export_at_each_size(body):
    height = "2*h" if body == EXPORTS["patches"] else "h"
    result, passed = onnxtrim.simplify(export(body, 8, 8), 1, dynamic_dims={"x:2": height, "x:3": "w"})
    assert passed
    assert interface(result.graph.input) == {"x": [1, 4, height, "w"]}
    for size in [(8, 8), (12, 16), (4, 7), (16, 4)]:
        assert_equals_export(result, export(body, *size))


def test_with_a_dynamic_batch_and_another_fixed_dim():
    body = EXPORTS["tokens and back"]
    options = {"dynamic_batch": True, "overwrite_input_shapes": {"x": [0, 0, 6, 6]}, "dynamic_dims": {"-1": "batch"}}
    result, passed = onnxtrim.simplify(export(body, 8, 8), 2, **options)
    assert passed
    assert interface(result.graph.input) == {"x": ["batch_2", 4, 6, "batch"]}
    assert_equals_export(result, export(body, 6, 5))


def test_a_length_that_two_inputs_share():
    body = "m = Reshape (mask, {1, 12, 1})  y = Mul (x, m)"
    model = model_of("float[1, 12, 4] x, float[1, 12] mask", body)
    result, _ = onnxtrim.simplify(model, dynamic_dims={"x:1": "seq", "mask:1": "seq"})
    feeds = {"x": np.ones((1, 3, 4), "float32"), "mask": np.float32([[1, 0, 2]])}
    assert Session(result).run(feeds)[0].sum(2).tolist() == [[4, 0, 8]]


def test_pads_for_an_even_size_fit_only_its_multiples():
    model = model_of("float[1, 1, 8] x", "[n] y = Conv <pads = [0, 1], strides = [2]> (x, w)", w=(1, 1, 3))
    with pytest.raises(onnxtrim.InvalidOptionError, match=r"become dynamic: Conv node 'n' pads.*can change to 2\*t"):
        onnxtrim.simplify(model, dynamic_dims={"2": "t"})
    result, passed = onnxtrim.simplify(model, 2, dynamic_dims={"2": "2*t"})
    assert passed
    assert interface(result.graph.input) == {"x": [1, 1, "2*t"]}


@pytest.mark.parametrize(
    ("body", "dims", "message"),
    [
        ("[n] y = Add (x, w)", {"2": "t"}, "Add node 'n' reads 'w'"),
        ("[n] y, z = Split <axis = 2> (x, {3, 5})", {"2": "t"}, "Split node 'n' has sizes that add up to the old"),
        ("y = Relu (x)", {"0": "t"}, "a dim of 1. For a batch, there is dynamic_batch"),
        ("y = Relu (x)", {"3": "t"}, "declares 3 dims, so it has no axis 3"),
        ("y = Relu (x)", {"x": "t"}, "not an input's axis"),
        ("y = Relu (x)", {"2": "3*t"}, "is 8, which is no multiple of 3"),
        ("y = Relu (x)", {"2": "t*2"}, "neither a dim's name nor a multiple"),
        ("y = Relu (x)", {"1": "t", "2": "t"}, "'t' cannot name both a dim of 4 and one of 8"),
        ("y = Relu (x)", {"-1": "t", "2": "u"}, "made dynamic twice"),
    ],
)
def test_a_refusal_names_its_cause(body, dims, message):
    with pytest.raises(onnxtrim.InvalidOptionError, match=message):
        onnxtrim.simplify(model_of("float[1, 4, 8] x", body, w=(8,)), dynamic_dims=dims)


@pytest.mark.parametrize(("extra", "pads", "is_steady"), [(2, 0, True), (2, 1, False), (4, 0, False)])
def test_padding_at_the_end_is_kept_only_for_the_window_that_needs_it(extra, pads, is_steady):
    body = f"[n] p = Pad (x, {traced.ints(0, 0, 0, 0, 0, extra)})  y = Conv <pads = {[pads] * 2}> (p, w)"
    model = model_of("float[1, 1, 8] x", body, w=(1, 1, 3))
    with nullcontext() if is_steady else pytest.raises(onnxtrim.InvalidOptionError, match="Pad node 'n' pads by"):
        assert onnxtrim.simplify(model, 1, dynamic_dims={"2": "t"})[1]


def test_a_model_that_would_run_only_at_its_old_size_is_refused():
    model = model_of("float[4, 4] x", "[n] y = Det (x)")
    with pytest.raises(onnxtrim.InvalidOptionError, match="Det node 'n'"):
        onnxtrim.simplify(model, dynamic_dims={"1": "t"})


def is_freed_rightly(layers, old, sizes):
    """False if it is refused."""
    try:
        result, _ = onnxtrim.simplify(traced.export(layers, *old), dynamic_dims=BOTH)
    except onnxtrim.InvalidOptionError:
        return False
    for size in sizes:
        assert_equals_export(result, traced.export(layers, *size))
    return True


@pytest.mark.parametrize("seed", range(40))
def test_a_random_network_is_right_or_refused(seed):
    rng = random.Random(seed)
    layers = rng.choices(traced.FOLLOWED, k=rng.randint(1, 3))
    layers.insert(rng.randint(0, len(layers)), rng.choice(traced.IN_DOUBT + traced.FOLLOWED))
    old = rng.randint(17, 24), rng.randint(17, 24)
    is_freed_rightly(layers, old, [old, old[::-1], (rng.randint(17, 28), rng.randint(17, 28))])


@pytest.mark.parametrize("seed", range(10))
def test_layers_without_stale_constants_are_followed(seed):
    assert is_freed_rightly(random.Random(seed).sample(traced.FOLLOWED, k=4), (12, 20), [(20, 12), (9, 15)])
