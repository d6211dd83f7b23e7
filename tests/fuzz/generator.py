"""Turns a seed into a model, its feeds and the options to simplify it with."""

import random
from dataclasses import dataclass, field

import numpy as np
import onnx
from onnx import helper

from tests.fuzz import operators
from tests.fuzz.builder import FLOATS, Builder, Rejected, declare
from tests.fuzz.dims import at, is_static
from tests.fuzz.patterns import PATTERNS
from tests.harness import operator_kinds
from tests.harness.graphs import all_nodes, model_nodes
from tests.harness.use import JUMPS

FIRST_SLOW_SEED = 100_000  # The test suite stays below it, and so clear of graphs that run for seconds.
MOST_ATTEMPTS = 500
OPTIONS = [{}] * 5 + [{"aggressive": True}] * 3 + [{"exact": True}, {"skip_constant_folding": True}]
RULES_BY_NAME = [
    "concat_instead_of_constant_scatter",
    "explicit_auto_pad",
    "fuse_focus_into_conv",
    "rewrite_gatherelements_to_gather",
    "rewrite_gathernd_to_gather",
    "fuse_matmul_add_bias_into_gemm_batched",
    "fuse_qkv",
    "replace_einsum_with_matmul",
]


@dataclass
class Case:
    model: onnx.ModelProto
    all_feeds: list
    options: dict
    jump: str | None  # What the harsher judge appends to the outputs. Without one, that judge stays away.
    checks_inference: bool = False
    tracked_shapes: list = field(default_factory=list)  # For each of the feeds, what the generator expects by name.


def generate(seed, first_patterns=PATTERNS):
    """The graph starts with one of `first_patterns`."""
    rng = random.Random(seed)
    newest = operators.newest_opset()
    first = rng.choice(first_patterns)
    for _ in range(MOST_ATTEMPTS):
        opset = rng.randint(7, newest) if rng.random() < 0.5 else rng.choice([11, 13, 17, 18, 20, 21, 23, newest])
        g = Builder(rng, opset, PATTERNS, may_be_slow=seed >= FIRST_SLOW_SEED)
        try:
            # Often something comes before it, so that the pattern also meets computed values.
            g.grow(g.pick(0, 0, 1))
            g.scope.focus = first(g)
        except Rejected:
            continue
        g.grow(g.pick(0, 0, 1, 1, 2, 3))
        if g.scope.computed:
            return _finish(g)
    raise RuntimeError(f"the pattern {first.__name__} never fits")


def _finish(g):
    scope = g.scope
    names = _dim_names(g)
    inputs = [declare(value, [names(d) for d in value.shape]) for value in g.inputs]
    outputs = [declare(v, [d if is_static(d) and g.chance(0.5) else None for d in v.shape]) for v in _outputs(g)]
    ir_version = max(helper.find_min_ir_version_for([helper.make_opsetid("", g.opset)]), 8 if g.functions else 4)
    if g.opset <= 8 and not g.functions and g.chance(0.4):
        ir_version = 3
    listed = scope.initializers if ir_version == 3 or g.chance(0.03) else []
    overridable = []
    if not listed and len(scope.initializers) >= 4 and g.chance(0.06):
        # ONNX's inference takes a Slice of a shape for empty if it cannot read the axes, and the model may not load.
        axes = {name for node in scope.nodes if node.op_type == "Slice" for name in node.input[3:4]}
        picked = g.pick(*scope.initializers)
        listed = overridable = [] if picked.name in axes else [picked]
    inputs += [helper.make_tensor_value_info(t.name, t.data_type, t.dims) for t in listed]
    graph = helper.make_graph(scope.nodes, "g", inputs, outputs, scope.initializers)
    inner = [v for v in scope.computed if not v.container and v.name not in {o.name for o in outputs}]
    stale_share = 0.3 if g.chance(0.03) else 0
    graph.value_info.extend(declare(v, g.bound(v.shape, 0)) for v in inner if v in g.stale or g.chance(stale_share))
    imports = operators.imports(g.opset, _nodes(g))
    model = onnx.ModelProto(ir_version=ir_version, opset_import=imports, graph=graph, functions=g.functions)

    bindings = [b for b, alive in enumerate(g.alive) if alive]
    if all(is_static(*v.shape) for v in g.inputs):
        bindings = bindings[:2]
    all_feeds = [_feeds(g, b) for b in bindings]
    for tensor in overridable:
        if (default := onnx.numpy_helper.to_array(tensor)).dtype.kind == "f" and default.size > 4:
            all_feeds[-1][tensor.name] = default * 2
    if g.chance(0.5) and all(node.op_type in operator_kinds.NAN_SAFE for node in model_nodes(model)):
        all_feeds.append(_feeds(g, 0, specials=True))
        bindings.append(0)
    tracked = [
        {v.name: g.bound(v.shape, b) for v in scope.computed if v.name in {o.name for o in outputs} and not v.container}
        for b in bindings
    ]
    return Case(model, all_feeds, _options(g), g.pick(*JUMPS), g.chance(0.15) and not g.stale, tracked)


def _nodes(g):
    return [node for body in (g.scope.nodes, *(f.node for f in g.functions)) for node in all_nodes(body)]


def _outputs(g):
    candidates = [v for v in g.scope.computed if v.container != "optional"]
    outputs = [v for v in candidates if not v.read and g.chance(0.95)] or candidates[-1:]
    if g.chance(0.25):
        outputs += [g.pick(*candidates) for _ in range(g.pick(1, 1, 2))]
    return g.shuffled(list(dict.fromkeys(outputs)))


def _dim_names(g):
    """Names are honest, or the same for all dims, or missing; equal dims need not share one."""
    style, known = g.pick("honest", "honest", "honest", "apart", "alike", "missing"), {}

    def name(dim):
        if is_static(dim):
            return dim
        if style in ("alike", "missing"):
            return "n" if style == "alike" else None
        return known.setdefault(dim if style == "honest" else len(known), f"d{len(known)}")

    return name


def _feeds(g, binding, specials=False):
    feeds = {}
    for value, fixed in g.inputs.items():
        if fixed is not None:
            feeds[value.name] = fixed
            continue
        shape = [at(d, binding) for d in value.shape]
        if value.dtype in FLOATS:
            data = g.numbers.standard_normal(shape) * 2
            if binding % 2:  # Zeros, ties and halves.
                data = np.round(data * 2) / 2 + 0.0
            if specials:
                data = np.where(g.numbers.random(shape) < 0.3, g.numbers.choice([np.nan, np.inf, -np.inf], shape), data)
        elif value.dtype == "bool":
            data = g.numbers.integers(0, 2, shape) if shape else binding % 2
        else:
            data = g.numbers.integers(0 if value.dtype[0] == "u" else -6, 7, shape)
        feeds[value.name] = np.asarray(data, value.dtype)
    return feeds


def _options(g):
    options = dict(g.pick(*OPTIONS))
    if g.functions and g.chance(0.5):
        options["inline_functions"] = True
    if g.chance(0.04):
        options["extra_optimizers"] = RULES_BY_NAME
    if g.chance(0.04):
        options["tensor_size_threshold"] = "0.03KB"  # So that small constants already stay as their generators.
    return options
