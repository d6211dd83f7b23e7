"""simplify(), its report and its rules."""

import os
import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import wraps
from typing import Literal, ParamSpec, TypeAlias

import onnx

from onnxtrim import _core
from onnxtrim._errors import InvalidOptionError

Path: TypeAlias = str | os.PathLike[str]
Shapes: TypeAlias = Mapping[str, Sequence[int]] | Mapping[str | None, Sequence[int]]
Parameters = ParamSpec("Parameters")


@dataclass(frozen=True)
class ModelSummary:
    """Nodes by operator, an initializer counting as a Constant, and the size in bytes with external data."""

    operators: dict[str, int]
    size: int


@dataclass(frozen=True)
class Report:
    """What a run did."""

    before: ModelSummary
    after: ModelSummary
    rules_fired: dict[str, int]
    notes: list[str]


@dataclass(frozen=True)
class Rule:
    """A rewrite. Its tier is "default", "aggressive" or "by name"; `exact` turns off those that round."""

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


def _names(names: Iterable[str] | None) -> list[str]:
    return [names] if isinstance(names, str) else list(names or ())


def _source(model: object) -> bytes | Path:
    if isinstance(model, onnx.ModelProto):
        serialized: bytes = model.SerializeToString()
        return serialized
    if isinstance(model, bytes | bytearray | memoryview):
        return bytes(model)
    if isinstance(model, str | os.PathLike):
        return model
    raise TypeError(f"model is a ModelProto, a path or bytes, not {type(model).__name__}")


def simplify_with_report(
    model: onnx.ModelProto | Path | bytes,
    check_n: int = 0,
    perform_optimization: bool = True,
    skip_fuse_bn: bool = False,
    overwrite_input_shapes: Shapes | None = None,
    test_input_shapes: Shapes | None = None,
    skipped_optimizers: Iterable[str] | None = None,
    skip_constant_folding: bool = False,
    skip_shape_inference: bool = False,
    input_data: Mapping[str, object] | None = None,
    dynamic_input_shape: bool = False,
    custom_lib: Path | None = None,
    include_subgraph: bool = False,
    unused_output: Iterable[str] | None = None,
    tensor_size_threshold: str | int | None = None,
    mutable_initializer: bool = False,
    *,
    initializers_as_constants: bool = True,
    freeze_initializers: bool = False,
    inline_functions: bool = False,
    extra_optimizers: Iterable[str] | None = None,
    aggressive: bool = False,
    fused_ops: bool = True,
    exact: bool = False,
    trust_dim_names: bool = False,
    value_info: Literal["none", "numeric", "symbolic"] = "numeric",
    set_dims: Mapping[str, int] | None = None,
    data_folder: Path | None = None,
    output_path: Path | None = None,
    save_as_external_data: bool = False,
) -> tuple[onnx.ModelProto, Report]:
    """Simplifies a model, and leaves the argument as it is. The parameters are onnxsim's, then our own.

    simplify() returns the result and True; simplify_with_report() returns the result and a Report.

    Args:
        model: A ModelProto, its bytes, or a path. A file's external data is found beside it.
        perform_optimization: False skips every rule; constants are still folded.
        skip_fuse_bn: Skips the rule fuse_bn_into_conv.
        overwrite_input_shapes: Dims by input name, None being the only input. A dim <= 0 stays as it is.
        skipped_optimizers: Rules to skip. Unknown names are ignored.
        skip_constant_folding: Folds nothing.
        include_subgraph: Ignored: subgraphs are always simplified.
        unused_output: Outputs to drop, with what only they need.
        tensor_size_threshold: The largest folded tensor to store, in bytes or as in "10MB".
        mutable_initializer: Initializers that are listed as inputs stay inputs.
        initializers_as_constants: False leaves every initializer as it is.
        freeze_initializers: Initializers that are listed as inputs become weights.
        inline_functions: Inlines the model's own functions first.
        extra_optimizers: Rules to apply as well. Unknown names are an error.
        aggressive: Fewer nodes, in forms that some converters lack.
        fused_ops: False does not bring in operators such as Gelu.
        exact: Only rewrites that do not change rounding.
        trust_dim_names: Takes input dims with one name to be equal.
        value_info: What the result says about the shapes of its inner values.
        set_dims: Sizes by dim name, for all inputs.
        data_folder: Where the external data of a ModelProto or bytes lies.
        output_path: Also writes the result there. The model that is returned does not load its external data.
        save_as_external_data: Puts the weights in `<output_path>.data`.

    Raises:
        Error: One of its subclasses, whose message names the cause. check_n, test_input_shapes,
            skip_shape_inference, input_data and custom_lib are accepted only at their defaults.
    """
    unsupported = {
        "check_n": check_n,
        "test_input_shapes": test_input_shapes,
        "skip_shape_inference": skip_shape_inference,
        "input_data": input_data,
        "custom_lib": custom_lib,
    }
    for name, value in unsupported.items():
        if value:
            raise InvalidOptionError(f"{name} is not supported")
    if dynamic_input_shape:
        warnings.warn("dynamic_input_shape has no effect: dynamic dims stay dynamic", FutureWarning, stacklevel=2)
    source = _source(model)
    if data_folder is not None and not isinstance(source, bytes):
        raise InvalidOptionError("data_folder is for a model in memory; a file's data lies beside it")

    settings: dict[str, object] = {
        "perform_optimization": bool(perform_optimization),
        "skipped_optimizers": _names(skipped_optimizers) + (["fuse_bn_into_conv"] if skip_fuse_bn else []),
        "extra_optimizers": _names(extra_optimizers),
        "aggressive": bool(aggressive),
        "fused_ops": bool(fused_ops),
        "exact": bool(exact),
        "skip_constant_folding": bool(skip_constant_folding),
        "tensor_size_threshold": None if tensor_size_threshold is None else str(tensor_size_threshold),
        "initializers_as_constants": bool(initializers_as_constants),
        "mutable_initializer": bool(mutable_initializer),
        "freeze_initializers": bool(freeze_initializers),
        "trust_dim_names": bool(trust_dim_names),
        "value_info": value_info,
        "overwrite_input_shapes": {name or "": list(dims) for name, dims in (overwrite_input_shapes or {}).items()},
        "set_dims": dict(set_dims or {}),
        "unused_output": _names(unused_output),
        "inline_functions": bool(inline_functions),
        "save_as_external_data": bool(save_as_external_data),
    }
    serialized, before, after, rules_fired, notes = _core.simplify(source, data_folder, output_path, settings)
    del source  # A copy of all the weights, and parsing is about to make another.
    if output_path is None:
        result = onnx.load_model_from_string(serialized)
    else:
        result = onnx.load_model(output_path, format="protobuf", load_external_data=False)
    return result, Report(ModelSummary(*before), ModelSummary(*after), dict(rules_fired), notes)


def _without_report(
    function: Callable[Parameters, tuple[onnx.ModelProto, Report]],
) -> Callable[Parameters, tuple[onnx.ModelProto, bool]]:
    @wraps(function, assigned=("__doc__",))
    def simplify(*args: Parameters.args, **kwargs: Parameters.kwargs) -> tuple[onnx.ModelProto, bool]:
        return function(*args, **kwargs)[0], True

    simplify.__qualname__ = simplify.__name__
    return simplify


simplify = _without_report(simplify_with_report)
