"""Holds a result to the promise as users meet it, beyond random floats in a runtime that optimises nothing."""

import tempfile
from pathlib import Path

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

import onnxtrim
from tests.harness import next_tool, promise
from tests.harness.graphs import RANDOM, copy_of, free_names, has_bodies, model_nodes, subgraphs
from tests.harness.hard_data import hard_feeds
from tests.harness.operator_kinds import NO_LAYERS
from tests.harness.outputs import difference
from tests.harness.promise import BrokenPromise, describe_feeds
from tests.harness.runtime import RunError, Session, Tracer
from tests.harness.sensitivity import excess, is_float, noisy_outputs
from tests.harness.specification import breaks_shape_rules

JUMPS = ("Floor", "Cast", "Sqrt")
# On other data, a value that lies exactly on a step is too rare to look for.
DATA_ON_STEPS = ("whole numbers", "flat inputs")
DRAWS_ON_STEPS = 8


def check_in_use(original, result, runs, options, jump="Floor", enter=lambda stage: None):
    """`runs` are those that `result` has passed, and `options` made it. `enter` is told what runs next."""
    if any(node.op_type in RANDOM for node in model_nodes(original)):
        return  # What they draw depends on the runs before.
    enter("running the original")
    # Other tiers may change a quantized graph so that the runtime quantizes more of it.
    is_quantized = any(node.op_type.endswith("uantizeLinear") for node in model_nodes(original))
    may_optimise = next_tool.is_default_tier(options) or not is_quantized
    optimised = may_optimise and _outputs_or_none(original, runs[0][0], optimised=True) is not None
    session, hard_runs = Session(original), {}
    for kind, feeds in hard_feeds(original, runs[0][0]):
        hard_runs.update((kind, run) for run in session.successful_runs([feeds]))
    enter("running the result")
    _check_runs(original, result, hard_runs)
    next_tool.check_fitness(original, result, hard_runs.get("whole numbers", runs[0])[0], options)
    all_runs = {f"random data {index}": run for index, run in enumerate(runs)} | hard_runs
    with tempfile.TemporaryDirectory() as folder:
        enter("simplifying")
        path = _simplify_on_disk(original, options, Path(folder))
        enter("running the optimised result")
        try:
            _check_runs(original, path, all_runs, optimised)
        except BrokenPromise:
            _check_runs(original, path, all_runs, optimised)
    enter("simplifying before a jump")
    on_steps = [feeds for _, feeds in hard_feeds(original, runs[0][0], DATA_ON_STEPS, DRAWS_ON_STEPS)]
    _check_before_a_jump(original, on_steps, options, jump)


def _check_runs(original, result, runs, optimised=False):
    setting = "optimised" if optimised else "from disk" if isinstance(result, Path) else "on hard data"
    try:
        session = Session(result, optimised)
    except RunError as error:
        raise BrokenPromise(f"does not load {setting}", error) from None
    for data, (feeds, expected) in runs.items():
        try:
            actual = session.run(feeds)
        except RunError as error:
            kind, detail, actual = "does not run", error, None
        else:
            kind, detail = "wrong output", difference(expected, actual, atol=0)
        if detail and (detail := _unexplained(original, feeds, expected, actual, detail, optimised)):
            raise BrokenPromise(f"{kind} {setting}", f"{detail}\nwith {data} at {describe_feeds(feeds)}")


def _outputs_or_none(model, feeds, optimised):
    """Initializers that are listed as inputs count as weights, as they do for the result."""
    frozen, weights = copy_of(model), {tensor.name for tensor in model.graph.initializer} - feeds.keys()
    frozen.ir_version = max(model.ir_version, 4)
    del frozen.graph.input[:]
    frozen.graph.input.extend(value for value in model.graph.input if value.name not in weights)
    try:
        return Session(frozen, optimised).run(feeds)
    except RunError:
        return None


def _unexplained(original, feeds, expected, actual, detail, optimised):
    """What remains of a difference after a closer look at the original, which is slow."""
    if actual is not None and not excess(expected, actual, []):
        return None
    variants = [_outputs_or_none(original, feeds, optimised)] if optimised else []
    if None in variants:
        return None
    values = Tracer(original).run(feeds)
    if breaks_shape_rules(original, values) or _is_undefined(original, feeds, values):
        return None
    if actual is None:
        return detail
    variants.append([values[output.name] for output in original.graph.output])
    detail = excess(expected, actual, variants + noisy_outputs(original, feeds, values))
    # No noise gets into a body.
    return (
        None if detail and has_bodies(original) and promise.is_rounding(original, values, expected, actual) else detail
    )


def _is_undefined(model, feeds, values):
    """Kernels differ on a NaN that infinite inputs cause, and on a float that the integer type cannot hold."""
    if any(is_float(v) and np.isinf(v).any() for v in feeds.values()):
        has_nan = any(is_float(v) and np.isnan(v).any() for v in values.values())
        # A pool's maximum starts at the lowest float, or at minus infinity.
        if has_nan or has_bodies(model) or any(node.op_type.endswith("MaxPool") for node in model.graph.node):
            return True
    casts = [
        (values.get(n.input[0]), values.get(n.output[0])) for n in model.graph.node if n.op_type.startswith("Cast")
    ]
    return any(is_float(x) and y is not None and y.dtype.kind in "iu" and (np.trunc(x) != y).any() for x, y in casts)


def _simplify_on_disk(original, options, folder):
    """From a file with every initializer in external data, to another with a data file."""
    stored, source, path = copy_of(original), folder / "original.onnx", folder / "result.onnx"
    for tensor in stored.graph.initializer:
        if tensor.data_type != TensorProto.STRING and not tensor.HasField("raw_data"):
            tensor.CopyFrom(numpy_helper.from_array(numpy_helper.to_array(tensor), tensor.name))
    onnx.save(stored, source, save_as_external_data=True, location="original.data", size_threshold=0)
    onnxtrim.simplify_file(source, path, save_as_external_data=True, **options)
    (folder / "original.data").unlink(missing_ok=True)
    if b"result.onnx.data" in onnx.load(path).SerializeToString():
        raise BrokenPromise("does not load from disk", "onnx.load() leaves some of the data behind")
    return path


def with_jump(model, jump):
    """The model with a jump or the edge of a domain behind each float output."""
    longer = copy_of(model)
    for output in longer.graph.output:
        declared = output.type.tensor_type
        if declared.elem_type in (TensorProto.FLOAT, TensorProto.DOUBLE):
            source, output.name = output.name, f"{output.name}_jump"
            attributes = {"to": TensorProto.INT64} if jump == "Cast" else {}
            longer.graph.node.append(helper.make_node(jump, [source], [output.name], **attributes))
            declared.elem_type = attributes.get("to", declared.elem_type)
    return longer


def _check_before_a_jump(original, all_feeds, options, jump):
    longer = with_jump(original, jump)
    if not all_feeds or len(longer.graph.node) == len(original.graph.node):
        return
    try:
        result, _ = onnxtrim.simplify(longer, **options)
    except onnxtrim.InvalidOptionError as error:
        # A lowering that rounds stops before a jump, and `without` or `max_rank` is then not met.
        if "cannot lower" in str(error):
            return
        raise
    try:
        session, runs = Session(result), Session(longer).successful_runs(all_feeds)
    except RunError as error:
        if _outputs_or_none(longer, all_feeds[0], optimised=False) is None:
            return
        raise BrokenPromise("does not load before a jump", error) from None
    for feeds, expected in runs:
        for output, wanted, found in zip(longer.graph.output, expected, session.run(feeds), strict=True):
            if not output.name.endswith("_jump"):
                continue
            steps = [np.isnan(wanted), np.isnan(found)] if jump == "Sqrt" else [wanted, found]
            if (detail := difference(*steps, rtol=1e-4, atol=0)) and not _rounds_further_back(longer, result, feeds):
                raise BrokenPromise("wrong step", f"{jump} of {output.name}: {detail}\nat {describe_feeds(feeds)}")


def _rounds_further_back(original, result, feeds):
    """Rounding may change in front of a layer and in folded constants. In float16 it depends on the neighbours."""
    # A weight that has become constant is packed, and summed in another order. The optimised original shows that too.
    plain, optimised = (_outputs_or_none(original, feeds, optimised) for optimised in (False, True))
    if plain is not None and optimised is not None and difference(plain, optimised, rtol=1e-4, atol=1e-4):
        return True
    before, after = Tracer(original).run(feeds), Tracer(result).run(feeds)
    if breaks_shape_rules(original, before) or _is_undefined(original, feeds, before):
        return True
    inner = [node for node in model_nodes(original) if node not in original.graph.node]
    if promise.computes_in_float16(original, before) or any(node.op_type not in NO_LAYERS for node in inner):
        return True
    free = {tensor.name for tensor in result.graph.initializer}
    for node in reversed(original.graph.node):
        is_layer = node.op_type not in NO_LAYERS and not subgraphs(node) and not node.domain
        if is_layer or free.intersection(node.output):
            free.update(free_names([node]))
    # A weight, or a value that a scale now passes through, may keep its name and hold other numbers.
    shared = [name for node in original.graph.node for name in node.output if name in free and name in after]
    return any(_differ_by_rounding(before.get(name), after[name]) for name in shared)


def _differ_by_rounding(one, other):
    if not is_float(one) or not difference(one, other, rtol=0, atol=0):
        return False
    return not difference(one, other, rtol=1e-3, atol=1e-4 * np.abs(one[np.isfinite(one)]).max(initial=1))
