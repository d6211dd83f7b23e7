"""What the functions in _functions.py do with their arguments, and the reports."""

import json
import os
from dataclasses import dataclass, field, replace
from typing import Any, Literal, TypeAlias

import onnx

from onnxtrim import _core
from onnxtrim._errors import CheckError, InvalidOptionError, warn
from onnxtrim._extensions import extension_arguments
from onnxtrim._parts import source_of
from onnxtrim._shutdown import calls_core

Arguments: TypeAlias = dict[str, Any]  # By keyword.


@dataclass(frozen=True)
class LayerError:
    """A tensor of the original against its counterpart in the other model, over all runs."""

    name: str
    other_name: str
    op_type: str  # Of the original's node that computes it.
    node: str
    cosine: float
    relative_error: float  # |new - old| / |old|, in Euclidean lengths.
    largest_error: float
    lost_elements: int  # Those that are NaN or infinite in only one model.
    paired_by: Literal["name", "structure"]
    jumps: bool  # The error is far above that of the tensors which it is computed from.


@dataclass(frozen=True)
class LayerComparison:
    """The original's float tensors that the other model has too, in graph order."""

    tensors: list[LayerError]
    first_jump: int | None  # An index into them.
    unpaired: int


@dataclass(frozen=True)
class CheckReport:
    """What running two models showed. It is true only if the check passed, and str() gives the command's text."""

    verdict: Literal["passed", "failed", "undecided"]
    reason: str
    runs: list[str]
    largest_errors: dict[str, float]
    culprits: list[tuple[str, str]]  # The rules and nodes of the rewrites after which the check fails.
    text: str = field(repr=False)
    layers: LayerComparison | None = field(default=None, repr=False)  # If layers=True, and both models ran.

    def __bool__(self) -> bool:
        return self.verdict == "passed"

    def __str__(self) -> str:
        return self.text


def _check_report(*fields: Any) -> CheckReport:
    """The last field is the report as JSON."""
    layers = json.loads(fields[-1]).get("layers")
    if layers is not None:
        layers = LayerComparison(**layers | {"tensors": [LayerError(**tensor) for tensor in layers["tensors"]]})
    return replace(CheckReport(*fields[:-1]), layers=layers)


@dataclass(frozen=True)
class ModelSummary:
    """Nodes by operator, an initializer counting as a Constant, and the size in bytes with external data."""

    operators: dict[str, int]
    size: int
    metrics: dict[str, Any]  # Parameters, MACs and the rest, as --json prints them.


@dataclass(frozen=True)
class Refusal:
    """Nodes of one operator that a target refuses for one reason. Without nodes it is about the whole model."""

    op_type: str
    nodes: list[str]
    reason: str
    remedy: str  # Only what remains after a run has one.


@dataclass(frozen=True)
class TargetReport:
    """A prediction of what a target refuses before a run, and of what remains after it."""

    name: str
    source: str
    source_version: str
    tested: bool
    refused: list[Refusal]
    lowerings: dict[str, int]
    remaining: list[Refusal]


def _target_report(facts: dict[str, Any]) -> TargetReport:
    for key in ("refused", "remaining"):
        facts[key] = [Refusal(**refusal) for refusal in facts[key]]
    return TargetReport(**facts)


@dataclass(frozen=True)
class Report:
    """What a run did."""

    before: ModelSummary
    after: ModelSummary
    rules_fired: dict[str, int]
    notes: list[str]
    check: CheckReport | None  # If check_n asked for one.
    obstacles: list[str] | None  # Why nodes stayed, if explain asked.
    target: TargetReport | None = None  # If converter, without or max_rank was given.
    diff: dict[str, Any] | None = None  # What became of each node, as --json prints it, if graph_diff asked.


@dataclass(frozen=True)
class Rule:
    """A rewrite. Its tier, such as "default" or "lowering", tells when it runs; `exact` turns off those that round."""

    name: str
    family: str
    tier: str
    summary: str
    onnxsim_names: list[str]
    rounds: bool
    fuses_op: bool


def list_rules() -> list[Rule]:
    """Every rule, family by family."""
    return [Rule(*fields) for fields in _core.rules()]


def _with_target_as_text(arguments: Arguments) -> Arguments:
    target = arguments["converter"]
    return arguments | {"converter": os.path.abspath(target)} if isinstance(target, os.PathLike) else arguments


def _run(arguments: Arguments, wants_metrics: bool = True) -> tuple[onnx.ModelProto | None, Report]:
    """There is no model when it went to a file."""
    model, data_folder = arguments["model"], arguments["data_folder"]
    if data_folder is not None and isinstance(model, str | os.PathLike):
        raise InvalidOptionError("data_folder is for a model in memory; a file's data lies beside it")
    arguments = _with_target_as_text(arguments)
    arguments = arguments | extension_arguments(arguments["custom_rewriter"], arguments["function_rewrite_rules"])
    if not arguments["check_n"] and not arguments["dtype"]:
        arguments["input_data"] = dict.fromkeys(arguments["input_data"] or ())  # Nothing needs the arrays.
    output = arguments["output_path"]
    result, report_json, checked = _core.simplify(source_of(model), data_folder, output, arguments, wants_metrics)
    report = json.loads(report_json)
    before, after = (
        ModelSummary(side.pop("operators"), side.pop("size"), side) for side in (report["before"], report["after"])
    )
    check = None if checked is None else _check_report(*checked)
    obstacles = [obstacle["text"] for obstacle in report["obstacles"]] if arguments["explain"] else None
    target = _target_report(report["target"]) if "target" in report else None
    return result, Report(
        before, after, report["rules_fired"], report["notes"], check, obstacles, target, report.get("diff")
    )


@calls_core
def simplify_file(arguments: Arguments) -> Report:
    if arguments["output_path"] is None:
        raise TypeError("output_path is a path, not None")
    return _run(arguments)[1]


@calls_core
def simplify_with_report(arguments: Arguments, wants_metrics: bool = True) -> tuple[onnx.ModelProto, Report]:
    result, report = _run(arguments, wants_metrics)
    return _core.load_whole(arguments["output_path"]) if result is None else result, report


def simplify(arguments: Arguments) -> tuple[onnx.ModelProto, bool]:
    result, report = simplify_with_report(arguments, wants_metrics=False)
    if report.check is None or report.check:
        return result, True
    if report.check.verdict == "undecided":
        raise CheckError(f"the check could not be made: {report.check.reason}")
    warn(str(report.check), RuntimeWarning)
    return result, False


@calls_core
def info(arguments: Arguments) -> dict[str, Any]:
    facts: dict[str, Any] = json.loads(_core.inspect(source_of(arguments["model"]), _with_target_as_text(arguments)))
    return facts


def predict_refusals(arguments: Arguments) -> TargetReport:
    facts = info(arguments)
    if "target" not in facts:
        raise InvalidOptionError("give converter, without or max_rank")
    return _target_report(facts["target"])


@calls_core
def check(arguments: Arguments) -> CheckReport:
    original, other = source_of(arguments["original"]), source_of(arguments["other"])
    return _check_report(*_core.check(original, other, arguments["data_folder"], arguments))
