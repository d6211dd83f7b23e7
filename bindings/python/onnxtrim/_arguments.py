"""The forms in which callers give models and shapes."""

import os
from collections.abc import Mapping, Sequence
from typing import TypeAlias

import onnx

Path: TypeAlias = str | os.PathLike[str]
Model: TypeAlias = onnx.ModelProto | Path | bytes
Shapes: TypeAlias = Mapping[str, Sequence[int]] | Mapping[str | None, Sequence[int]]


def source_of(model: object) -> bytes | Path:
    if isinstance(model, onnx.ModelProto):
        serialized: bytes = model.SerializeToString()
        return serialized
    if isinstance(model, bytes | bytearray | memoryview):
        return bytes(model)
    if isinstance(model, str | os.PathLike):
        return model
    raise TypeError(f"model is a ModelProto, a path or bytes, not {type(model).__name__}")


def shapes_by_name(shapes: Shapes | None) -> dict[str, list[int]]:
    return {name or "": list(dims) for name, dims in (shapes or {}).items()}
