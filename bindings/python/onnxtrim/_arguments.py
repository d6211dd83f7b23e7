"""The forms in which callers give models and shapes."""

import os
from collections.abc import Mapping, Sequence
from typing import TypeAlias

import onnx

Path: TypeAlias = str | os.PathLike[str]
Model: TypeAlias = onnx.ModelProto | Path | bytes
Shapes: TypeAlias = Mapping[str, Sequence[int]] | Mapping[str | None, Sequence[int]]


def shapes_by_name(shapes: Shapes | None) -> dict[str, list[int]]:
    return {name or "": list(dims) for name, dims in (shapes or {}).items()}
