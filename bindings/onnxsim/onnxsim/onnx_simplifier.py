"""Where some callers take these from."""

from onnxsim import main
from onnxtrim import import_onnx_schemas, simplify

__all__ = ["import_onnx_schemas", "main", "simplify"]
