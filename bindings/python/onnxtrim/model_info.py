"""What a model costs and how two models differ, under the names of `onnxsim.model_info`.

A model is a ModelProto, its bytes, or a path. One whose weights are in external data goes by its path.
"""

import ast
import json
import operator
import re
import sys
from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import onnx

from onnxtrim import _core
from onnxtrim._arguments import Model
from onnxtrim._errors import InternalError
from onnxtrim._parts import source_of
from onnxtrim._shutdown import calls_core

__all__ = [
    "METADATA_PREFIX",
    "GraphDiff",
    "ModelInfo",
    "NodeDiffEntry",
    "annotate_metadata",
    "diff_graphs",
    "print_graph_diff",
    "print_simplifying_info",
]

METADATA_PREFIX = "onnxsim."

_DIM_NAME = re.compile(r"(?![0-9])[\w\x80-\U0010ffff]+(?![\w\x80-\U0010ffff(])")
_OPERATORS: dict[type, Callable[..., Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
    ast.Pow: operator.pow,
    ast.USub: operator.neg,
}


def _evaluate(node: ast.expr, functions: Mapping[str, Callable[..., Any]]) -> Any:
    # A sum nests to the left as deep as it is long, so that side takes no recursion.
    chain = []
    while isinstance(node, ast.BinOp):
        chain.append(node)
        node = node.left
    value: Any
    match node:
        case ast.Constant(str(name)):
            value = functions["dim"](name)
        case ast.Constant(number):
            value = number
        case ast.UnaryOp(sign, operand):
            value = _OPERATORS[type(sign)](_evaluate(operand, functions))
        case ast.Call(ast.Name(name), operands):
            value = functions[name](*(_evaluate(operand, functions) for operand in operands))
        case _:
            raise InternalError(f"a formula holds {ast.unparse(node)}")
    for step in reversed(chain):
        value = _OPERATORS[type(step.op)](value, _evaluate(step.right, functions))
    return value


def _quantity(figure: Mapping[str, Any]) -> Any:
    if figure["formula"] is None:
        return figure["value"]
    functions: dict[str, Callable[..., Any]]
    try:
        import sympy
    except ImportError:
        functions = {"dim": lambda _: 1, "max": max, "min": min}
    else:
        functions = {"dim": sympy.Symbol, "max": _unevaluated(sympy.Max), "min": _unevaluated(sympy.Min)}
    # Quoted, a dim may have the name of one of Python's keywords.
    tree = ast.parse(_DIM_NAME.sub(r'"\g<0>"', figure["formula"]), mode="eval")
    try:
        return _evaluate(tree.body, functions)
    except ZeroDivisionError:
        return 0


def _unevaluated(extremum: Any) -> Any:
    """SymPy would otherwise try to order every pair of operands, which takes seconds."""
    return lambda *operands: extremum(*operands, evaluate=False)


class ModelInfo:
    """A model's metrics.

    One that depends on dynamic dims is a SymPy expression, or without SymPy its value when each of them is 1.
    `set_dims` gives sizes by dim name. `omitted_nodes` says, by metric, how many nodes of unknown cost it leaves out.
    """

    @calls_core
    def __init__(self, model: Model, set_dims: Mapping[str, int] | None = None) -> None:
        info = json.loads(_core.inspect(source_of(model), {"set_dims": set_dims}))
        self.op_nums: dict[str, int] = defaultdict(int, info["operators"])
        self.model_size: int = info["size"]
        self.parameters: int = info["parameters"]
        self.macs = _quantity(info["macs"])
        self.flops = _quantity(info["flops"])
        self.mem_access = _quantity(info["memory_access"])
        self.memory_footprint = _quantity(info["memory_footprint"])
        self.compute_density = _quantity(info["compute_density"])
        self.omitted_nodes: dict[str, int] = {
            "macs": info["macs"]["omitted_nodes"],
            "mem_access": info["memory_access"]["omitted_nodes"],
            "memory_footprint": info["memory_footprint"]["omitted_nodes"],
        }


@dataclass(frozen=True)
class NodeDiffEntry:
    """A node. `graph` is the path to its subgraph or function, and empty in the main graph."""

    op_type: str
    name: str
    inputs: tuple[str, ...]
    outputs: tuple[str, ...]
    graph: str = ""


@dataclass(frozen=True)
class GraphDiff:
    """Nodes are paired by names and structure. A value changes with its weights or its type as an interface."""

    removed_nodes: list[NodeDiffEntry]
    added_nodes: list[NodeDiffEntry]
    changed_nodes: list[tuple[NodeDiffEntry, NodeDiffEntry]]
    removed_values: list[str]
    added_values: list[str]
    changed_values: list[str]


def _entry(node: Mapping[str, Any]) -> NodeDiffEntry:
    return NodeDiffEntry(node["op_type"], node["name"], tuple(node["inputs"]), tuple(node["outputs"]), node["graph"])


@calls_core
def diff_graphs(model_ori: Model, model_opt: Model) -> GraphDiff:
    """What changed from the first model to the second, in subgraphs and functions too."""
    diff = json.loads(_core.diff(source_of(model_ori), source_of(model_opt), None))
    return GraphDiff(
        [_entry(node) for node in diff["removed_nodes"]],
        [_entry(node) for node in diff["added_nodes"]],
        [(_entry(change["before"]), _entry(change["after"])) for change in diff["changed_nodes"]],
        *([value["name"] for value in diff[kind]] for kind in ("removed_values", "added_values", "changed_values")),
    )


@calls_core
def print_graph_diff(model_ori: Model, model_opt: Model, limit: int = 50) -> None:
    """Prints the diff, with at most `limit` entries in each section."""
    print(_core.diff(source_of(model_ori), source_of(model_opt), max(limit, 0)), end="")


@calls_core
def print_simplifying_info(model_ori: Model, model_opt: Model) -> None:
    """Prints the table of operators and metrics, before and after."""
    print(_core.table(source_of(model_ori), source_of(model_opt), sys.stdout.isatty()), end="")


@calls_core
def annotate_metadata(model: Model, prefix: str = METADATA_PREFIX) -> onnx.ModelProto:
    """Returns a copy with the metrics in the `metadata_props` of the model, its graphs, nodes and values."""
    return onnx.load_model_from_string(_core.annotate(source_of(model), prefix))
