"""Those of onnxsim's parameters that take more than a new name."""

import inspect
import warnings
from collections.abc import Iterable, Mapping
from typing import TypeAlias

from onnxtrim._arguments import Shapes
from onnxtrim._errors import InvalidOptionError

Providers: TypeAlias = Iterable[str | tuple[str, Mapping[str, object]]]


def warn(message: str, category: type[Warning]) -> None:
    """Blames the first caller outside this package."""
    frame, level = inspect.currentframe(), 1
    while frame is not None and frame.f_globals.get("__package__") == __package__:
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)


def refuse_if_used(**is_used: object) -> None:
    for name, used in is_used.items():
        if used:
            raise InvalidOptionError(f"{name} is a feature of onnxsim that onnxtrim lacks; leave it at its default")


def settle_shapes(
    overwritten: Shapes | None, tested: Shapes | None, legacy: Shapes | None, stays_dynamic: bool
) -> tuple[Shapes | None, Shapes | None]:
    """The shapes to write into the model, and those to check at."""
    if stays_dynamic:
        warn(
            "dynamic_input_shape is not needed: dynamic dims stay dynamic, and test_input_shapes sizes the check",
            FutureWarning,
        )
        return overwritten, tested or legacy
    if legacy:
        warn("input_shapes is now called overwrite_input_shapes", FutureWarning)
    return overwritten or legacy, tested


def providers_with_options(providers: Providers | None) -> list[tuple[str, dict[str, str]]]:
    listed = [providers] if isinstance(providers, str) else providers or ()
    pairs = [(provider, {}) if isinstance(provider, str) else provider for provider in listed]
    return [(name, {key: str(value) for key, value in options.items()}) for name, options in pairs]
