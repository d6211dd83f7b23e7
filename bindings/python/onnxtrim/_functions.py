"""The functions that take options."""

# Written by scripts/document-options. Change src/job/option_table.cc instead.

from collections.abc import Callable, Iterable, Mapping
from typing import Any, Literal

import onnx

from onnxtrim import _api
from onnxtrim._api import CheckReport, Report, TargetReport
from onnxtrim._arguments import Model, Path, Providers, Shapes
from onnxtrim._extensions import Rewriter, RewriteRules


def simplify(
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
    extra_optimizers: Iterable[str] | None = None,
    aggressive: bool = False,
    fused_ops: bool = True,
    exact: bool = False,
    function_rewrite_rules: RewriteRules | None = None,
    converter: str | None = None,
    without: Iterable[str] | None = None,
    max_rank: int | None = None,
    initializers_as_constants: bool = True,
    freeze_initializers: bool = False,
    set_dims: Mapping[str, int] | None = None,
    trust_dim_names: bool = False,
    value_info: Literal["none", "numeric", "symbolic"] = "numeric",
    inputs: Iterable[str] | None = None,
    outputs: Iterable[str] | None = None,
    set_inputs: Mapping[str, object] | None = None,
    rename: Mapping[str, str] | None = None,
    dynamic_batch: bool = False,
    dynamic_dims: Mapping[str, str] | None = None,
    rederive_sizes: bool = True,
    int32_io: bool = False,
    io_types: Mapping[str, str] | None = None,
    image_nhwc: bool = False,
    image_uint8: bool = False,
    image_bgr: bool = False,
    image_mean: float | Iterable[float] | None = None,
    image_scale: float | Iterable[float] | None = None,
    image_inputs: Iterable[str] | None = None,
    dtype: Literal["float16", "float32", "fp16", "fp32"] | None = None,
    keep_io_types: bool = False,
    keep_float32: Iterable[str] | None = None,
    measure_ranges: bool = True,
    target_opset_version: int | Literal["latest"] | None = None,
    inline_functions: bool = False,
    save_as_external_data: bool = False,
    external_data_threshold: str | int | None = None,
    explain: bool = False,
    graph_diff: bool = False,
    report: Path | None = None,
    annotate: bool = False,
    input_fill: Literal["random", "ones", "zeros", "arange"] = "random",
    check_rtol: float | None = None,
    check_atol: float | None = None,
    layers: bool = False,
    check_memory: str | int | None = None,
    providers: Providers | None = None,
    profile: Path | None = None,
    ort_profile: Path | None = None,
    merge_ort_profile: bool = False,
    verify_edits: bool = False,
    import_custom_schemas: bool = True,
    gemm_fusion_backend: Literal["ort_cpu", "unrestricted", "webgpu", "webnn"] | None = None,
    input_shapes: Shapes | None = None,
    certify: bool = False,
    range_opt: bool = False,
    check_hazards: bool = False,
    check_gradients: bool = False,
    gradient_precision: str = "fp32",
    custom_rewriter: Rewriter | None = None,
    data_folder: Path | None = None,
    on_check_progress: Callable[[str, int, int], object] | None = None,
    output_path: Path | None = None,
) -> tuple[onnx.ModelProto, bool]:
    """Simplifies a model, and leaves the argument as it is. The positional parameters are onnxsim's.

    The flag that it returns is False, with a warning that says why, when the check fails. It raises CheckError when the
    check could not be made, and otherwise another subclass of Error, whose message names the cause.

    Args:
        model: A ModelProto, its bytes, or a path. A file's external data lies beside it.
        check_n: Run both models this many times and compare them.
        perform_optimization: If False: Skip all rules; constants are still folded.
        skip_fuse_bn: If True: Skip fuse_bn_into_conv.
        overwrite_input_shapes: Fix inputs' shapes; a dim of 0 or less is left alone. They go by input name, None being
            the only input.
        test_input_shapes: Check at these shapes; a dim of 0 or less is still chosen. They go by input name, None being
            the only input.
        skipped_optimizers: Skip these rules; the flag alone skips all.
        skip_constant_folding: If True: Do not fold constants.
        skip_shape_inference: If True: Store no inferred shapes; rewrites still use them.
        input_data: Check on these NumPy arrays. They go by input name. A sequence is a list of arrays, an absent
            optional None.
        dynamic_input_shape: If True: Make the obsolete input shapes size only the check.
        custom_lib: Load these operators into ONNX Runtime.
        include_subgraph: If True: Does nothing.
        unused_output: Drop these outputs, and what only they need.
        tensor_size_threshold: Store no larger folded tensor; the flag alone means 1KB. In bytes, or as in "10MB".
        mutable_initializer: If True: Initializers listed as inputs stay inputs.
        extra_optimizers: Also apply these rules.
        aggressive: If True: Fewer nodes, in forms that some converters lack.
        fused_ops: If False: Do not bring in operators such as Gelu.
        exact: If True: Only rewrites that do not change rounding.
        function_rewrite_rules: (pattern, replacement) pairs of FunctionProto, or a file of them in ONNX text.
        converter: Suit a converter: one that is built in, or a JSON file.
        without: Rewrite these operators into others, or fail.
        max_rank: Rewrite tensors of a higher rank, or fail.
        initializers_as_constants: If False: Leave every initializer as it is.
        freeze_initializers: If True: Initializers listed as inputs become weights.
        set_dims: Fix named dims in all inputs.
        trust_dim_names: If True: Take input dims with one name to be equal.
        value_info: Shapes to store: none, numeric (default) or symbolic.
        inputs: Start the model at these tensors.
        outputs: End the model at these tensors.
        set_inputs: Make inputs constant, with numbers or a NumPy array. They go by input name.
        rename: Rename inputs, outputs and dims. All other options go by the old names.
        dynamic_batch: If True: Let a fixed batch have any size.
        dynamic_dims: Let a fixed height, width or length have any size. All other options go by the old names.
        rederive_sizes: If False: Change a fixed dim only in the input's declaration.
        int32_io: If True: Make inputs and outputs of int64 int32.
        io_types: Give these inputs and outputs another element type. All other options go by the old names.
        image_nhwc: If True: Take the image with its channels last.
        image_uint8: If True: Take the image as uint8.
        image_bgr: If True: Take the image with red and blue swapped.
        image_mean: Subtract this from the image, or one number from each channel.
        image_scale: Then divide by this, or each channel by its own number.
        image_inputs: Say which inputs are images.
        dtype: Convert the whole model: float16, float32, fp16 or fp32.
        keep_io_types: If True: Leave the types of inputs and outputs as they are.
        keep_float32: Leave these nodes or operators in float32.
        measure_ranges: If False: Do not run the model to find what would overflow.
        target_opset_version: Convert up or down to this opset, or to the latest.
        inline_functions: If True: Inline the model's own functions.
        save_as_external_data: If True: Put the weights in a data file, OUTPUT.data.
        external_data_threshold: Give a larger result a data file. In bytes, or as in "10MB".
        explain: If True: Say which rules fired, and what blocked the rest.
        graph_diff: If True: List what became of the nodes and values.
        report: Write a page that draws the graph, with all findings.
        annotate: If True: Store the metrics in the result's metadata.
        input_fill: Fill other inputs: random (default), ones, zeros or arange.
        check_rtol: The rtol in an allowed error of atol + rtol * |value|.
        check_atol: The atol in an allowed error of atol + rtol * |value|.
        layers: If True: Also give each inner tensor's error, and mark its jumps.
        check_memory: Run a model with more weights than this in pieces. In bytes, or as in "10MB".
        providers: Fold and check with these ONNX Runtime providers. Names, or (name, options) pairs.
        profile: Write a Chrome trace and print where the time went. "" picks the default name.
        ort_profile: Have ONNX Runtime write a trace of each session. "" picks the default name.
        merge_ort_profile: If True: Profile, with ONNX Runtime's events in the trace.
        verify_edits: If True: Check the graph after each change, to debug onnxtrim.
        import_custom_schemas: If False: Ignore the schemas registered with onnx.
        gemm_fusion_backend: Any but the first of these also fuses a float16 Gemm: ort_cpu, unrestricted, webgpu or
            webnn.
        input_shapes: Fix inputs' shapes, or check at them. They go by input name, None being the only input.
        certify: If True: Is refused.
        range_opt: If True: Is refused.
        check_hazards: If True: Is refused.
        check_gradients: If True: Is refused.
        gradient_precision: Any but the default is refused.
        custom_rewriter: Gets the model each time our rewrites have settled. It returns a new model, None after editing
            it in place, or False for no change.
        data_folder: Where the external data of a ModelProto or bytes lies.
        on_check_progress: Is told each step of the check, how many of its runs or pieces are done, and their total.
            Without it, a terminal shows that.
        output_path: Also writes the result there. simplify_file() saves reading it back.
    """
    return _api.simplify(locals())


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
    extra_optimizers: Iterable[str] | None = None,
    aggressive: bool = False,
    fused_ops: bool = True,
    exact: bool = False,
    function_rewrite_rules: RewriteRules | None = None,
    converter: str | None = None,
    without: Iterable[str] | None = None,
    max_rank: int | None = None,
    initializers_as_constants: bool = True,
    freeze_initializers: bool = False,
    set_dims: Mapping[str, int] | None = None,
    trust_dim_names: bool = False,
    value_info: Literal["none", "numeric", "symbolic"] = "numeric",
    inputs: Iterable[str] | None = None,
    outputs: Iterable[str] | None = None,
    set_inputs: Mapping[str, object] | None = None,
    rename: Mapping[str, str] | None = None,
    dynamic_batch: bool = False,
    dynamic_dims: Mapping[str, str] | None = None,
    rederive_sizes: bool = True,
    int32_io: bool = False,
    io_types: Mapping[str, str] | None = None,
    image_nhwc: bool = False,
    image_uint8: bool = False,
    image_bgr: bool = False,
    image_mean: float | Iterable[float] | None = None,
    image_scale: float | Iterable[float] | None = None,
    image_inputs: Iterable[str] | None = None,
    dtype: Literal["float16", "float32", "fp16", "fp32"] | None = None,
    keep_io_types: bool = False,
    keep_float32: Iterable[str] | None = None,
    measure_ranges: bool = True,
    target_opset_version: int | Literal["latest"] | None = None,
    inline_functions: bool = False,
    save_as_external_data: bool = False,
    external_data_threshold: str | int | None = None,
    explain: bool = False,
    graph_diff: bool = False,
    report: Path | None = None,
    annotate: bool = False,
    input_fill: Literal["random", "ones", "zeros", "arange"] = "random",
    check_rtol: float | None = None,
    check_atol: float | None = None,
    layers: bool = False,
    check_memory: str | int | None = None,
    providers: Providers | None = None,
    profile: Path | None = None,
    ort_profile: Path | None = None,
    merge_ort_profile: bool = False,
    verify_edits: bool = False,
    import_custom_schemas: bool = True,
    gemm_fusion_backend: Literal["ort_cpu", "unrestricted", "webgpu", "webnn"] | None = None,
    input_shapes: Shapes | None = None,
    certify: bool = False,
    range_opt: bool = False,
    check_hazards: bool = False,
    check_gradients: bool = False,
    gradient_precision: str = "fp32",
    custom_rewriter: Rewriter | None = None,
    data_folder: Path | None = None,
    on_check_progress: Callable[[str, int, int], object] | None = None,
    output_path: Path | None = None,
) -> tuple[onnx.ModelProto, Report]:
    """Does what simplify() does, and returns a Report for the flag. A check that does not pass raises nothing."""
    return _api.simplify_with_report(locals())


def simplify_file(
    model: Model,
    output_path: Path,
    check_n: int = 0,
    *,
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
    extra_optimizers: Iterable[str] | None = None,
    aggressive: bool = False,
    fused_ops: bool = True,
    exact: bool = False,
    function_rewrite_rules: RewriteRules | None = None,
    converter: str | None = None,
    without: Iterable[str] | None = None,
    max_rank: int | None = None,
    initializers_as_constants: bool = True,
    freeze_initializers: bool = False,
    set_dims: Mapping[str, int] | None = None,
    trust_dim_names: bool = False,
    value_info: Literal["none", "numeric", "symbolic"] = "numeric",
    inputs: Iterable[str] | None = None,
    outputs: Iterable[str] | None = None,
    set_inputs: Mapping[str, object] | None = None,
    rename: Mapping[str, str] | None = None,
    dynamic_batch: bool = False,
    dynamic_dims: Mapping[str, str] | None = None,
    rederive_sizes: bool = True,
    int32_io: bool = False,
    io_types: Mapping[str, str] | None = None,
    image_nhwc: bool = False,
    image_uint8: bool = False,
    image_bgr: bool = False,
    image_mean: float | Iterable[float] | None = None,
    image_scale: float | Iterable[float] | None = None,
    image_inputs: Iterable[str] | None = None,
    dtype: Literal["float16", "float32", "fp16", "fp32"] | None = None,
    keep_io_types: bool = False,
    keep_float32: Iterable[str] | None = None,
    measure_ranges: bool = True,
    target_opset_version: int | Literal["latest"] | None = None,
    inline_functions: bool = False,
    save_as_external_data: bool = False,
    external_data_threshold: str | int | None = None,
    explain: bool = False,
    graph_diff: bool = False,
    report: Path | None = None,
    annotate: bool = False,
    input_fill: Literal["random", "ones", "zeros", "arange"] = "random",
    check_rtol: float | None = None,
    check_atol: float | None = None,
    layers: bool = False,
    check_memory: str | int | None = None,
    providers: Providers | None = None,
    profile: Path | None = None,
    ort_profile: Path | None = None,
    merge_ort_profile: bool = False,
    verify_edits: bool = False,
    import_custom_schemas: bool = True,
    gemm_fusion_backend: Literal["ort_cpu", "unrestricted", "webgpu", "webnn"] | None = None,
    input_shapes: Shapes | None = None,
    certify: bool = False,
    range_opt: bool = False,
    check_hazards: bool = False,
    check_gradients: bool = False,
    gradient_precision: str = "fp32",
    custom_rewriter: Rewriter | None = None,
    data_folder: Path | None = None,
    on_check_progress: Callable[[str, int, int], object] | None = None,
) -> Report:
    """Writes the result as the command does, and loads no weight that stays as it is. The options are simplify()'s."""
    return _api.simplify_file(locals())


def info(
    model: Model,
    *,
    extra_optimizers: Iterable[str] | None = None,
    converter: str | None = None,
    without: Iterable[str] | None = None,
    max_rank: int | None = None,
    overwrite_input_shapes: Shapes | None = None,
    set_dims: Mapping[str, int] | None = None,
    inputs: Iterable[str] | None = None,
    outputs: Iterable[str] | None = None,
    set_inputs: Mapping[str, object] | None = None,
    int32_io: bool = False,
    report: Path | None = None,
    tensors: Iterable[str] | None = None,
) -> dict[str, Any]:
    """What `onnxtrim info --json` prints: a model's inputs, outputs, operators and costs.

    Args:
        model: A ModelProto, its bytes, or a path. A file's external data lies beside it.
        extra_optimizers: Also apply these rules.
        converter: Suit a converter: one that is built in, or a JSON file.
        without: Rewrite these operators into others, or fail.
        max_rank: Rewrite tensors of a higher rank, or fail.
        overwrite_input_shapes: Fix inputs' shapes; a dim of 0 or less is left alone. They go by input name, None being
            the only input.
        set_dims: Fix named dims in all inputs.
        inputs: Start the model at these tensors.
        outputs: End the model at these tensors.
        set_inputs: Make inputs constant, with numbers or a NumPy array. They go by input name.
        int32_io: If True: Make inputs and outputs of int64 int32.
        report: Write a page that draws the graph, with all findings.
        tensors: List tensors with this in their names; * is any text.
    """
    return _api.info(locals())


def predict_refusals(
    model: Model,
    *,
    extra_optimizers: Iterable[str] | None = None,
    converter: str | None = None,
    without: Iterable[str] | None = None,
    max_rank: int | None = None,
    overwrite_input_shapes: Shapes | None = None,
    set_dims: Mapping[str, int] | None = None,
    inputs: Iterable[str] | None = None,
    outputs: Iterable[str] | None = None,
    set_inputs: Mapping[str, object] | None = None,
    int32_io: bool = False,
    report: Path | None = None,
) -> TargetReport:
    """Tells what a target will refuse, what a run would lower, and what would remain. The options are simplify()'s."""
    return _api.predict_refusals(locals())


def check(
    original: Model,
    other: Model,
    check_n: int = 3,
    *,
    report: Path | None = None,
    test_input_shapes: Shapes | None = None,
    input_data: Mapping[str, object] | None = None,
    input_fill: Literal["random", "ones", "zeros", "arange"] = "random",
    check_rtol: float | None = None,
    check_atol: float | None = None,
    layers: bool = False,
    check_memory: str | int | None = None,
    custom_lib: Path | None = None,
    providers: Providers | None = None,
    data_folder: Path | None = None,
    on_check_progress: Callable[[str, int, int], object] | None = None,
) -> CheckReport:
    """Runs two models in ONNX Runtime on the same inputs, and compares their outputs by name.

    Args:
        original: A ModelProto, its bytes, or a path. Inputs are chosen that it accepts.
        other: The model that should do the same.
        check_n: The number of runs, each at other sizes.
        report: Write a page that draws the graph, with all findings.
        test_input_shapes: Check at these shapes; a dim of 0 or less is still chosen. They go by input name, None being
            the only input.
        input_data: Check on these NumPy arrays. They go by input name. A sequence is a list of arrays, an absent
            optional None.
        input_fill: Fill other inputs: random (default), ones, zeros or arange.
        check_rtol: The rtol in an allowed error of atol + rtol * |value|.
        check_atol: The atol in an allowed error of atol + rtol * |value|.
        layers: If True: Also give each inner tensor's error, and mark its jumps.
        check_memory: Run a model with more weights than this in pieces. In bytes, or as in "10MB".
        custom_lib: Load these operators into ONNX Runtime.
        providers: Fold and check with these ONNX Runtime providers. Names, or (name, options) pairs.
        data_folder: Where the external data of a ModelProto or bytes lies.
        on_check_progress: Is told each step of the check, how many of its runs or pieces are done, and their total.
            Without it, a terminal shows that.
    """
    return _api.check(locals())
