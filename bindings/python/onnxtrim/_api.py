"""simplify(), its report and its rules."""

import json
import os
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import wraps
from typing import Any, Literal, ParamSpec

import onnx

from onnxtrim import _core
from onnxtrim._arguments import Model, Path, Shapes, shapes_by_name
from onnxtrim._arrays import from_array
from onnxtrim._check import CheckReport, InputFill, check_settings
from onnxtrim._errors import CheckError, InvalidOptionError
from onnxtrim._extensions import Rewriter, RewriteRules, extension_settings
from onnxtrim._onnxsim import Providers, refuse_if_used, settle_shapes, warn
from onnxtrim._parts import source_of, written_model

Parameters = ParamSpec("Parameters")


@dataclass(frozen=True)
class ModelSummary:
    """Nodes by operator, an initializer counting as a Constant, and the size in bytes with external data."""

    operators: dict[str, int]
    size: int
    metrics: dict[str, Any]  # Parameters, MACs and the rest, as --json prints them.


@dataclass(frozen=True)
class Report:
    """What a run did."""

    before: ModelSummary
    after: ModelSummary
    rules_fired: dict[str, int]
    notes: list[str]
    check: CheckReport | None  # If check_n asked for one.
    obstacles: list[str] | None  # Why nodes stayed, if explain asked.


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


def simplify_with_report(
    model: Model,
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
    target_opset_version: int | Literal["latest"] | None = None,
    input_shapes: Shapes | None = None,
    import_custom_schemas: bool = True,
    custom_rewriter: Rewriter | None = None,
    function_rewrite_rules: RewriteRules | None = None,
    profile: Path | None = None,
    ort_profile: Path | None = None,
    merge_ort_profile: bool = False,
    check_rtol: float | None = None,
    check_atol: float | None = None,
    input_fill: InputFill = "random",
    extra_optimizers: Iterable[str] | None = None,
    providers: Providers | None = None,
    gemm_fusion_backend: Literal["ort_cpu", "unrestricted", "webgpu", "webnn"] | None = None,
    external_data_threshold: str | int | None = None,
    certify: bool | None = None,
    range_opt: bool = False,
    check_hazards: bool = False,
    check_gradients: bool = False,
    gradient_precision: str = "fp32",
    aggressive: bool = False,
    fused_ops: bool = True,
    exact: bool = False,
    converter: Literal["mnn", "ncnn", "opencv", "openvino", "tract"] | None = None,
    trust_dim_names: bool = False,
    value_info: Literal["none", "numeric", "symbolic"] = "numeric",
    set_dims: Mapping[str, int] | None = None,
    inputs: Iterable[str] | None = None,
    outputs: Iterable[str] | None = None,
    set_inputs: Mapping[str, object] | None = None,
    rename: Mapping[str, str] | None = None,
    dynamic_batch: bool = False,
    data_folder: Path | None = None,
    output_path: Path | None = None,
    save_as_external_data: bool = False,
    annotate: bool = False,
    explain: bool = False,
) -> tuple[onnx.ModelProto, Report]:
    """Simplifies a model, and leaves the argument as it is. The parameters are onnxsim's, then our own.

    simplify() returns the result and a flag, which is False, with a warning that says why, when the check fails.
    simplify_with_report() returns the result and a Report.

    Args:
        model: A ModelProto, its bytes, or a path. A file's external data is found beside it.
        check_n: How many times to run both models and compare them. check() describes test_input_shapes,
            input_data, custom_lib, check_rtol, check_atol and input_fill.
        perform_optimization: False skips every rule; constants are still folded.
        skip_fuse_bn: Skips the rule fuse_bn_into_conv.
        overwrite_input_shapes: Dims by input name, None being the only input. A dim <= 0 stays as it is.
        skipped_optimizers: Rules to skip. Unknown names are ignored.
        skip_constant_folding: Folds nothing.
        skip_shape_inference: Stores no inferred shapes, as value_info="none" does. Rewrites still use them.
        dynamic_input_shape: Makes input_shapes size the check and leave the model dynamic.
        include_subgraph: Ignored: subgraphs are always simplified.
        unused_output: Outputs to drop, with what only they need.
        tensor_size_threshold: The largest folded tensor to store, in bytes or as in "10MB".
        mutable_initializer: Initializers that are listed as inputs stay inputs.
        initializers_as_constants: False leaves every initializer as it is.
        freeze_initializers: Initializers that are listed as inputs become weights.
        inline_functions: Inlines the model's own functions first.
        target_opset_version: Converts the default domain up or down to this opset.
        input_shapes: The old name of overwrite_input_shapes, or with dynamic_input_shape of test_input_shapes.
        import_custom_schemas: False ignores the schemas registered with onnx, unless import_onnx_schemas() saw them.
        custom_rewriter: Gets the model each time our rewrites have settled. It returns a new model, None after
            editing it in place, or False for no change.
        function_rewrite_rules: (pattern, replacement) pairs of FunctionProto, or a file of them in ONNX text.
        profile: Writes a Chrome trace there and prints a summary. "" picks the default name.
        ort_profile: Has ONNX Runtime write a trace of each session, with this prefix. "" picks the default.
        merge_ort_profile: Puts ONNX Runtime's events in the trace, and implies profile.
        extra_optimizers: Rules to apply as well. Unknown names are an error.
        providers: ONNX Runtime's execution providers, for folding and the check: names or (name, options) pairs.
        gemm_fusion_backend: Any but "ort_cpu" also turns a float16 MatMul and Add into Gemm.
        external_data_threshold: A larger result gets `<output_path>.data`. In bytes or as in "100MB".
        certify: Refused when true, like range_opt, check_hazards, check_gradients and another gradient_precision.
        aggressive: Fewer nodes, in forms that some converters lack.
        fused_ops: False does not bring in operators such as Gelu.
        exact: Only rewrites that do not change rounding.
        converter: Picks the rules that suit this converter.
        trust_dim_names: Takes input dims with one name to be equal.
        value_info: What the result says about the shapes of its inner values.
        set_dims: Sizes by dim name, for all inputs.
        inputs: Tensors at which the model should start.
        outputs: Tensors at which it should end.
        set_inputs: Numbers or arrays by input name. Those inputs become constants.
        rename: New names by old name, for inputs, outputs and dims. All other options go by the old names.
        dynamic_batch: Lets a fixed batch have any size.
        data_folder: Where the external data of a ModelProto or bytes lies.
        output_path: Writes the result there. The model that is returned leaves external data on disk, and so
            the weights of a file above 100 MiB: onnx.load_external_data_for_model() fetches them.
        save_as_external_data: Puts the weights in `<output_path>.data`.
        annotate: Stores the metrics in the result's metadata_props.
        explain: Fills in the report's obstacles.

    Raises:
        CheckError: From simplify(), when the check could not be made.
        Error: One of its other subclasses, whose message names the cause.
    """
    refuse_if_used(
        certify=certify,
        range_opt=range_opt,
        check_hazards=check_hazards,
        check_gradients=check_gradients,
        gradient_precision=gradient_precision != "fp32",
    )
    overwrite_input_shapes, test_input_shapes = settle_shapes(
        overwrite_input_shapes, test_input_shapes, input_shapes, dynamic_input_shape
    )
    if data_folder is not None and isinstance(model, str | os.PathLike):
        raise InvalidOptionError("data_folder is for a model in memory; a file's data lies beside it")

    settings: dict[str, object] = {
        "perform_optimization": bool(perform_optimization),
        "skipped_optimizers": _names(skipped_optimizers) + (["fuse_bn_into_conv"] if skip_fuse_bn else []),
        "extra_optimizers": _names(extra_optimizers),
        "aggressive": bool(aggressive),
        "fused_ops": bool(fused_ops),
        "exact": bool(exact),
        "converter": converter or "",
        "skip_constant_folding": bool(skip_constant_folding),
        "tensor_size_threshold": None if tensor_size_threshold is None else str(tensor_size_threshold),
        "initializers_as_constants": bool(initializers_as_constants),
        "mutable_initializer": bool(mutable_initializer),
        "freeze_initializers": bool(freeze_initializers),
        "trust_dim_names": bool(trust_dim_names),
        "value_info": "none" if skip_shape_inference else value_info,
        "overwrite_input_shapes": shapes_by_name(overwrite_input_shapes),
        "set_dims": dict(set_dims or {}),
        "unused_output": _names(unused_output),
        "inputs": _names(inputs),
        "outputs": _names(outputs),
        "set_inputs": {name: from_array(value) for name, value in (set_inputs or {}).items()},
        "rename": dict(rename or {}),
        "dynamic_batch": bool(dynamic_batch),
        "inline_functions": bool(inline_functions),
        "target_opset_version": None if target_opset_version is None else str(target_opset_version),
        "save_as_external_data": bool(save_as_external_data),
        "external_data_threshold": None if external_data_threshold is None else str(external_data_threshold),
        "gemm_fusion_backend": gemm_fusion_backend,
        "annotate": bool(annotate),
        "explain": bool(explain),
        "profile": profile,
        "ort_profile": ort_profile,
        "merge_ort_profile": bool(merge_ort_profile),
        **extension_settings(import_custom_schemas, custom_rewriter, function_rewrite_rules),
        **check_settings(
            check_n, test_input_shapes, input_data, input_fill, check_rtol, check_atol, custom_lib, providers
        ),
    }
    result, report_json, checked = _core.simplify(source_of(model), data_folder, output_path, settings)
    if result is None:
        assert output_path is not None
        result = written_model(output_path)
    check = None if checked is None else CheckReport(*checked)
    report = json.loads(report_json)
    before, after = (
        ModelSummary(side.pop("operators"), side.pop("size"), side) for side in (report["before"], report["after"])
    )
    obstacles = [obstacle["text"] for obstacle in report["obstacles"]] if explain else None
    return result, Report(before, after, report["rules_fired"], report["notes"], check, obstacles)


def _without_report(
    function: Callable[Parameters, tuple[onnx.ModelProto, Report]],
) -> Callable[Parameters, tuple[onnx.ModelProto, bool]]:
    @wraps(function, assigned=("__doc__",))
    def simplify(*args: Parameters.args, **kwargs: Parameters.kwargs) -> tuple[onnx.ModelProto, bool]:
        result, report = function(*args, **kwargs)
        if report.check is None or report.check:
            return result, True
        if report.check.verdict == "undecided":
            raise CheckError(f"the check could not be made: {report.check.reason}")
        warn(str(report.check), RuntimeWarning)
        return result, False

    simplify.__qualname__ = simplify.__name__
    return simplify


simplify = _without_report(simplify_with_report)
