"""The forms in which callers give models and the values of options."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import TypeAlias

import numpy as np
import onnx

from onnxtrim._arrays import RawTensor, from_array

Path: TypeAlias = str | os.PathLike[str]
Model: TypeAlias = onnx.ModelProto | Path | bytes
Shapes: TypeAlias = Mapping[str, Sequence[int]] | Mapping[str | None, Sequence[int]]
Providers: TypeAlias = Iterable[str | tuple[str, Mapping[str, object]]]


def tensors_of(value: object) -> list[RawTensor]:
    """The data for one input: an array, a list of them for a sequence, or None for an absent optional."""
    if value is None:
        return []
    if isinstance(value, list) and all(getattr(element, "ndim", 0) > 0 for element in value):
        return [from_array(element) for element in value]
    return [from_array(value)]


def providers_with_options(providers: Providers) -> list[tuple[str, dict[str, str]]]:
    listed = [providers] if isinstance(providers, str) else providers
    pairs = [(provider, {}) if isinstance(provider, str) else provider for provider in listed]
    return [(name, {key: str(value) for key, value in options.items()}) for name, options in pairs]


def flat_numbers(numbers: float | Iterable[float]) -> list[float]:
    """A number, or a list or an array of them in any shape."""
    listed = list(numbers) if isinstance(numbers, Iterator) else numbers
    return [float(number) for number in np.asarray(listed).flat]
