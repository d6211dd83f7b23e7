"""check() and its report."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal, TypeAlias

from onnxtrim import _core
from onnxtrim._arguments import Model, Path, Shapes, shapes_by_name
from onnxtrim._arrays import RawTensor, from_array
from onnxtrim._onnxsim import Providers, providers_with_options
from onnxtrim._parts import source_of

InputFill: TypeAlias = Literal["random", "ones", "zeros", "arange"]


@dataclass(frozen=True)
class CheckReport:
    """What running two models showed. It is true only if the check passed, and str() gives the command's text."""

    verdict: Literal["passed", "failed", "undecided"]
    reason: str
    runs: list[str]
    largest_errors: dict[str, float]
    culprits: list[tuple[str, str]]  # The rules and nodes of the rewrites after which the check fails.
    text: str = field(repr=False)

    def __bool__(self) -> bool:
        return self.verdict == "passed"

    def __str__(self) -> str:
        return self.text


def _tensors(value: object) -> list[RawTensor]:
    if value is None:
        return []
    if isinstance(value, list) and all(getattr(element, "ndim", 0) > 0 for element in value):
        return [from_array(element) for element in value]
    return [from_array(value)]


def check_settings(
    check_n: int,
    test_input_shapes: Shapes | None,
    input_data: Mapping[str, object] | None,
    input_fill: InputFill,
    check_rtol: float | None,
    check_atol: float | None,
    custom_lib: Path | None,
    providers: Providers | None,
) -> dict[str, object]:
    return {
        "check_n": int(check_n),
        "test_input_shapes": shapes_by_name(test_input_shapes),
        "input_data": {name or "": _tensors(value) for name, value in (input_data or {}).items() if check_n},
        "input_fill": input_fill,
        "check_rtol": check_rtol,
        "check_atol": check_atol,
        "custom_lib": custom_lib or None,
        "providers": providers_with_options(providers),
    }


def check(
    original: Model,
    other: Model,
    check_n: int = 3,
    *,
    test_input_shapes: Shapes | None = None,
    input_data: Mapping[str, object] | None = None,
    input_fill: InputFill = "random",
    check_rtol: float | None = None,
    check_atol: float | None = None,
    custom_lib: Path | None = None,
    providers: Providers | None = None,
    data_folder: Path | None = None,
) -> CheckReport:
    """Runs two models in ONNX Runtime on the same inputs, and compares their outputs by name.

    Args:
        original: A ModelProto, its bytes, or a path. Inputs are chosen that this model accepts.
        other: The model that should do the same.
        check_n: The number of runs, each at other sizes.
        test_input_shapes: Dims by input name, None being the only input. A dim <= 0 is still chosen.
        input_data: Arrays by input name, for every run. A sequence is a list of arrays, an absent optional None.
        input_fill: What the other inputs hold.
        check_rtol: With this or check_atol, a number passes only if abs(new - old) <= atol + rtol * abs(old).
        check_atol: The one that is left out is then 1e-5, or 1e-4 for check_rtol.
        custom_lib: A library of operators for ONNX Runtime.
        providers: ONNX Runtime's execution providers, as names or (name, options) pairs.
        data_folder: Where the external data of a ModelProto or bytes lies.

    Raises:
        Error: A model cannot be read, or an option does not fit it.
    """
    settings = check_settings(
        check_n, test_input_shapes, input_data, input_fill, check_rtol, check_atol, custom_lib, providers
    )
    return CheckReport(*_core.check(source_of(original), source_of(other), data_folder, settings))
