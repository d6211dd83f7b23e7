"""Holds what a run says that it did to each node against the two models."""

from collections import Counter
from dataclasses import dataclass

import onnx

import onnxtrim
from tests.harness.graphs import copy_of


@dataclass
class Placed:
    node: onnx.NodeProto
    weights: dict
    roots: set  # The model's inputs that it depends on.

    def attributes(self):
        plain = [a for a in self.node.attribute if not a.HasField("g") and not a.graphs]
        return {a.name: tensor_key(a.t) if a.HasField("t") else a.SerializeToString() for a in plain}

    def constants(self):
        return [self.weights.get(name) for name in trimmed(self.node.input)]


def tensor_key(tensor):
    array = onnx.numpy_helper.to_array(tensor)
    return tensor.data_type, array.shape, array.tolist() if array.dtype == object else array.tobytes()


def trimmed(names):
    names = list(names)
    while names and not names[-1]:
        names.pop()
    return names


def placed_nodes(model):
    """In the order of the account."""
    found = []

    def walk(graph, weights, roots):
        inputs = {getattr(value, "name", value) for value in graph.input}
        weights = weights | {t.name: tensor_key(t) for t in getattr(graph, "initializer", ()) if t.name not in inputs}
        for node in graph.node:
            own, start = set().union(*(roots.get(name, ()) for name in node.input)), len(found)
            found.append(Placed(node, weights, own))
            for attribute in node.attribute:
                for body in [attribute.g] if attribute.HasField("g") else attribute.graphs:
                    walk(body, weights, dict(roots))
            own.update(*(inner.roots for inner in found[start + 1 :]))
            roots |= dict.fromkeys(filter(None, node.output), own)

    walk(model.graph, {}, {value.name: {value.name} for value in model.graph.input})
    for function in model.functions:
        walk(function, {}, {})
    return found


def with_named_nodes(model):
    model = copy_of(model)
    for index, placed in enumerate(placed_nodes(model)):
        placed.node.name = f"node{index}"
    return model


def check_kept(before, after):
    assert (before.node.op_type, before.attributes()) == (after.node.op_type, after.attributes())
    for earlier, later in zip(before.constants(), after.constants(), strict=True):
        assert earlier is None or later is None or earlier == later


def check_fate(fate, before, heirs, fired):
    kind, rule = fate["fate"], fate["rule"]
    assert (rule == "") == (kind == "kept")
    assert rule in {"", "inlining", *fired} or rule.startswith("the ")
    assert kind == "folded" or bool(heirs) == (kind != "removed")
    for heir in heirs:
        if kind == "kept":
            check_kept(before, heir)
        elif kind in ("changed", "merged"):
            assert heir.node.op_type == before.node.op_type or rule.startswith("the ")
    if kind == "fused" and before.roots and not rule.startswith("the "):
        assert any(before.roots & heir.roots or not heir.roots for heir in heirs)


def account(model, **options):
    """Runs, checks what must hold of every account, and returns it."""
    result, report = onnxtrim.simplify_with_report(model, graph_diff=True, **options)
    before, after, diff = placed_nodes(model), placed_nodes(result), report.diff
    if "inputs" in options:
        for placed in after:
            placed.roots = set()  # They are other inputs now.
    fates, sources = diff["fates"], diff["sources"]
    for listed, nodes in ((fates, before), (sources, after)):
        assert [entry["node"]["outputs"] for entry in listed] == [trimmed(placed.node.output) for placed in nodes]

    versions, links = Counter(), set()
    by_name = {(placed.node.name, placed.node.op_type): index for index, placed in enumerate(after)}
    for index, (fate, placed) in enumerate(zip(fates, before, strict=True)):
        try:
            check_fate(fate, placed, [after[heir] for heir in fate["into"]], report.rules_fired)
            # The rewriter hands a name on to a node's next version.
            namesake = by_name.get((placed.node.name, placed.node.op_type))
            assert namesake is None or namesake in fate["into"]
        except AssertionError as error:
            raise AssertionError(f"{fate}\n{onnx.printer.to_text(model)}\n{onnx.printer.to_text(result)}") from error
        links |= {(index, heir) for heir in fate["into"]}
        versions.update(fate["into"] if fate["fate"] in ("kept", "changed") else ())
    assert links == {(origin, index) for index, source in enumerate(sources) for origin in source["from"]}
    assert [versions[index] for index in range(len(after))] == [int(s["state"] != "new") for s in sources]
    assert diff["removed_nodes"] == [fate["node"] for fate in fates if fate["fate"] not in ("kept", "changed")]
    assert diff["added_nodes"] == [source["node"] for source in sources if source["state"] == "new"]
    return diff
