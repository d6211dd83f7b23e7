"""onnxslim's function, in terms of our options."""

import csv
import os
import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np
import onnx

import onnxtrim
from onnxtrim._api import Arguments, Report, list_rules
from onnxtrim._arguments import Model, Path
from onnxtrim._errors import CheckError, FileError, InvalidModelError, InvalidOptionError, warn
from onnxtrim._functions import simplify, simplify_file, simplify_with_report
from onnxtrim._steps import infer_shapes

Words: TypeAlias = str | Iterable[str] | None

OPTIMIZATIONS = [
    "constant_folding",
    "graph_fusion",
    "dead_node_elimination",
    "subexpression_elimination",
    "weight_tying",
]
# The rules that would bring about what a pattern of onnxslim does.
_INTO_EARLIER = "move_affine_into_earlier_weights"
FUSION_PATTERNS = {
    "FusionConvBN": ["fuse_bn_into_conv", _INTO_EARLIER],
    "FusionConvTransposeBN": ["fuse_bn_into_conv", _INTO_EARLIER],
    "FusionConvMul": ["fuse_mul_into_conv", _INTO_EARLIER],
    "FusionConvTransposeMul": ["fuse_mul_into_conv", _INTO_EARLIER],
    "FusionConvAdd": ["fuse_add_bias_into_conv", _INTO_EARLIER],
    "FusionConvTransposeAdd": ["fuse_add_bias_into_conv", _INTO_EARLIER],
    "FusionPadConv": ["fuse_pad_into_conv"],
    "FusionGemm": ["fuse_matmul_add_bias_into_gemm"],
    "FusionGemmMul": ["fuse_affine_into_matmul", _INTO_EARLIER],
    "FusionGemmAdd": ["fuse_affine_into_matmul", _INTO_EARLIER],
    "FusionGelu": ["fuse_gelu"],
    "FusionReduce": ["fuse_view_into_reduce", "keep_reduced_axes"],
    "FusionConcatReshape": ["use_constant_reshape_target"],
    "EliminationConcat": ["merge_concats"],
    "EliminationReshape": ["merge_reshapes", "merge_views"],
    "EliminationReshapeAs": ["rebuild_shape_arithmetic"],
    "EliminationSlice": ["merge_slices"],
    "EliminationTranspose": ["merge_transposes", "merge_views", "cancel_transposes_around_operators"],
    "EliminationTransposeAsReshape": ["merge_views"],
    "EliminationTransposeViewTranspose": ["merge_views"],
    "EliminationUnsqueeze": ["merge_unsqueezes", "merge_views"],
}
_TYPES = {"fp16": "float16", "fp32": "float32", "int32": "int32", "bool": "bool"}
_CHECK_RUNS = 3


def slim(
    model: Model | list[Model],
    output_model: Path | None = None,
    *,
    input_shapes: Words | Mapping[str, Sequence[int]] = None,
    inputs: Words = None,
    outputs: Words = None,
    dtype: str | None = None,
    no_shape_infer: bool = False,
    skip_optimizations: Words = None,
    skip_fusion_patterns: Words = None,
    size_threshold: int | str | None = None,
    save_as_external_data: bool = False,
    model_check: bool = False,
    model_check_inputs: Words = None,
    inspect: bool = False,
    dump_to_disk: bool = False,
    verbose: bool = False,
    **unknown: object,
) -> Any:
    """Does what onnxslim.slim does: it returns the simplified ModelProto, or writes it to `output_model`.

    The result is None if it was written, if `model_check` failed, or for a list of models, which are only described.
    """
    keywords = dict(locals())
    for name in unknown:
        warn(f"slim() has no keyword {name!r}, so it changes nothing", UserWarning)
    if isinstance(model, list) or inspect:
        for each in model if isinstance(model, list) else [model]:
            _inspect(each, dump_to_disk)
    if isinstance(model, list):
        return None
    if output_model:
        slim_to_file(model, output_model, keywords)
        return None
    options = _options(keywords) | _check_options(keywords)
    if not verbose and not model_check:
        return simplify(model, **options)[0]  # It spares the report's metrics.
    result, report = simplify_with_report(model, **options)
    if verbose:
        _print_summary(report, verbose)
    return result if _has_passed(report) else None


def slim_to_file(model: Model, output: Path | None, keywords: Arguments) -> bool:
    """Says what the run did, and whether it passed its check. Without an output it keeps nothing."""
    options = _options(keywords) | {"save_as_external_data": keywords["save_as_external_data"]}
    if keywords["model_check"] or not output:
        # onnxslim leaves the output alone when the check fails, whereas simplify_file() would write it.
        with tempfile.TemporaryDirectory() as folder:
            report = simplify_file(model, os.path.join(folder, "model.onnx"), **options, **_check_options(keywords))
        if not _has_passed(report):
            return False
    if output:
        report = simplify_file(model, output, **options)
    _print_summary(report, keywords["verbose"])
    return True


def _words(given: Words) -> list[str]:
    return [given] if isinstance(given, str) else list(given or ())


def _named_dims(word: str) -> tuple[str, list[int]]:
    name, _, dims = word.rpartition(":")
    try:
        return name, [int(dim) for dim in dims.split(",")]
    except ValueError:
        raise InvalidOptionError(f"{word!r} is not a shape such as images:1,3,224,224") from None


def _shape_options(given: Words | Mapping[str, Sequence[int]]) -> Arguments:
    shapes = given if isinstance(given, Mapping) else dict(map(_named_dims, _words(given)))
    dynamic = [(name, axis) for name, dims in shapes.items() for axis, size in enumerate(dims) if size < 0]
    return {
        "overwrite_input_shapes": shapes,
        "dynamic_batch": any(axis == 0 for _, axis in dynamic),
        "dynamic_dims": {f"{name}:{axis}": f"{name}_dim{axis}" for name, axis in dynamic if axis > 0},
    }


def _cut_options(keywords: Arguments) -> Arguments:
    """A name may hold colons too, as in "x:0"."""
    options: Arguments = {"inputs": [], "outputs": [], "io_types": {}}
    for side in ("inputs", "outputs"):
        for word in _words(keywords[side]):
            name, colon, type_ = word.rpartition(":")
            is_typed = colon and type_ in _TYPES
            options[side].append(name if is_typed else word)
            if is_typed:
                options["io_types"][name] = _TYPES[type_]
    return options


def _skipped_rules(optimizations: list[str], patterns: list[str]) -> Iterator[str]:
    for name in [*optimizations, *patterns]:
        if name not in OPTIMIZATIONS and name not in FUSION_PATTERNS:
            warn(f"onnxslim has nothing to skip that is called {name!r}", UserWarning)
        yield from FUSION_PATTERNS.get(name, ())
    for rule in list_rules() if optimizations else ():
        if rule.tier == "default" and _optimization_of(rule.name, rule.family) in optimizations:
            yield rule.name


def _optimization_of(rule: str, family: str) -> str | None:
    """onnxslim counts no-ops as dead nodes, and always drops what nothing reads."""
    if family == "Constants and dead code":
        return {"merge_equal_nodes": "subexpression_elimination", "merge_equal_initializers": "weight_tying"}.get(rule)
    return "dead_node_elimination" if family == "No-ops" or rule == "drop_neutral_operand" else "graph_fusion"


def _options(keywords: Arguments) -> Arguments:
    optimizations = _words(keywords["skip_optimizations"])
    return {
        **_shape_options(keywords["input_shapes"]),
        **_cut_options(keywords),
        "dtype": keywords["dtype"] or None,
        "skip_shape_inference": keywords["no_shape_infer"],
        "skip_constant_folding": "constant_folding" in optimizations,
        "skipped_optimizers": sorted(set(_skipped_rules(optimizations, _words(keywords["skip_fusion_patterns"])))),
        "tensor_size_threshold": keywords["size_threshold"] or None,
    }


def _check_options(keywords: Arguments) -> Arguments:
    if not keywords["model_check"]:
        return {}
    words = _words(keywords["model_check_inputs"])
    files = [word.rpartition(":") for word in words if word.endswith(".npy")]
    try:
        arrays = {name: np.load(path) for name, _, path in files}
    except (OSError, ValueError) as error:
        raise FileError(f"an array for the check cannot be read: {error}") from error
    shapes = dict(_named_dims(word) for word in words if not word.endswith(".npy"))
    return {"check_n": _CHECK_RUNS, "test_input_shapes": shapes, "input_data": arrays}


def _has_passed(report: Report) -> bool:
    if report.check is None or report.check:
        return True
    if report.check.verdict == "undecided":
        raise CheckError(f"the check could not be made: {report.check.reason}")
    warn(str(report.check), RuntimeWarning)
    return False


def _print_summary(report: Report, lists_rules: bool) -> None:
    sides = report.before, report.after
    nodes = [sum(count for name, count in side.operators.items() if name != "Constant") for side in sides]
    print(f"Nodes: {nodes[0]} -> {nodes[1]}. Bytes: {report.before.size} -> {report.after.size}.")
    for rule, count in report.rules_fired.items() if lists_rules else ():
        print(f"{count:>7}  {rule}")
    for note in report.notes:
        # The caller named groups, and not the rules that are skipped for them.
        if not note.startswith("Skipping '"):
            print(note)


def _inspect(model: Model, dumps: bool) -> None:
    with tempfile.TemporaryDirectory() as folder:
        if isinstance(model, str | os.PathLike):
            path = os.fspath(model)
        else:
            path = os.path.join(folder, "OnnxModel")
            with open(path, "wb") as file:
                file.write(model if isinstance(model, bytes) else model.SerializeToString())
        if onnxtrim.main(["info", "--", path]) != 0:
            raise InvalidModelError(f"{path!r} cannot be inspected")
        if dumps:
            _dump_nodes(infer_shapes(path).graph, f"{os.path.basename(path)}_model_info.csv")


def _dump_nodes(graph: onnx.GraphProto, path: str) -> None:
    types = {value.name: value.type.tensor_type for value in [*graph.value_info, *graph.output]}
    with open(path, "w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file)
        writer.writerow(["NodeName", "OpType", "OutputDtype", "OutputShape"])
        for node in graph.node:
            # A spreadsheet would take such a name for a formula.
            head = [f"'{name}" if name.startswith(tuple("=+-@\t\r")) else name for name in (node.name, node.op_type)]
            for output in filter(None, node.output):
                type_ = types.get(output, onnx.TypeProto.Tensor())
                element = onnx.helper.tensor_dtype_to_np_dtype(type_.elem_type) if type_.elem_type else ""
                dims = tuple(
                    dim.dim_value if dim.HasField("dim_value") else dim.dim_param or "?" for dim in type_.shape.dim
                )
                writer.writerow([*head, element, dims if type_.HasField("shape") else ""])
                head = ["", ""]
    print(f"The nodes are listed in {path}")
