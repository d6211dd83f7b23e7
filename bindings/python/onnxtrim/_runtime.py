"""The core's Executor over the onnxruntime wheel. Importing this module fails when that is not installed."""

import ctypes
import os
import re
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

# onnxruntime reads this while it is being imported.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")

import onnxruntime as ort

ort.disable_telemetry_events()

# The element type as in TensorProto, the dims, the bytes as in raw_data, and the elements of a string tensor.
RawTensor: TypeAlias = tuple[int, list[int], bytes, list[bytes]]

_STRING = 8
_FATAL_ONLY = 4
_ELEMENT_TYPES = {
    "float32": 1,
    "uint8": 2,
    "int8": 3,
    "uint16": 4,
    "int16": 5,
    "int32": 6,
    "int64": 7,
    "bool": 9,
    "float16": 10,
    "float64": 11,
    "uint32": 12,
    "uint64": 13,
}
_NUMPY_TYPE_NAMES = {"float", "double", "string", *_ELEMENT_TYPES}


def _to_runtime(tensor: RawTensor) -> Any:
    element_type, dims, data, strings = tensor
    if element_type == _STRING:
        return np.array([text.decode() for text in strings], dtype=object).reshape(dims)
    value = ort.OrtValue.ortvalue_from_shape_and_type(dims, element_type)
    if value.tensor_size_in_bytes() != len(data):
        raise ValueError(f"{len(data)} bytes do not fit a tensor of dims {dims}")
    if data:
        ctypes.memmove(value.data_ptr(), data, len(data))
    return value


def _from_runtime(value: Any) -> RawTensor:
    if isinstance(value, ort.OrtValue):
        if value.element_type() != _STRING:
            size = value.tensor_size_in_bytes()
            return value.element_type(), value.shape(), ctypes.string_at(value.data_ptr(), size) if size else b"", []
        value = value.numpy()
    if not isinstance(value, np.ndarray):
        raise TypeError("the output is not made of tensors")
    if value.dtype == object:
        return _STRING, list(value.shape), b"", [text.encode() for text in value.flat]
    return _ELEMENT_TYPES[value.dtype.name], list(value.shape), value.tobytes(), []


def _elements(output: Any) -> list[Any]:
    if output is None:
        return []
    return output if isinstance(output, list) else [output]


def _load(model: bytes | Path) -> Any:
    options = ort.SessionOptions()
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.log_severity_level = _FATAL_ONLY
    # How a sum is split among threads would show in the folded bytes.
    options.intra_op_num_threads = 1
    arguments = {"sess_options": options, "providers": ["CPUExecutionProvider"], "enable_fallback": False}
    try:
        return ort.InferenceSession(model, **arguments)
    except Exception as error:
        newest = re.search(r"max supported IR version: (\d+)", str(error))
        if newest is None:
            raise
    # Newer IR versions add element types and fields: a model that really uses them is still refused.
    if isinstance(model, Path):
        options.add_session_config_entry("session.model_external_initializers_file_folder_path", str(model.parent))
        model = model.read_bytes()
    ir_version_field = bytes([0x08, int(newest[1])])  # In protobuf, a field's last occurrence counts.
    return ort.InferenceSession(model + ir_version_field, **arguments)


class Session:
    """A loaded model."""

    def __init__(self, model: bytes | Path) -> None:
        self._session = _load(model)

    def run(self, inputs: dict[str, RawTensor]) -> list[list[RawTensor]]:
        """Returns a list for each output: a tensor alone, or the elements of a sequence or optional."""
        feeds = {name: _to_runtime(tensor) for name, tensor in inputs.items()}
        options = ort.RunOptions()
        options.log_severity_level = _FATAL_ONLY
        # NumPy lacks types such as bfloat16, and an OrtValue does not give up a sequence's elements.
        types = [re.search(r"(\w+)\)*$", output.type) for output in self._session.get_outputs()]
        fits_numpy = all(name and name[1] in _NUMPY_TYPE_NAMES for name in types)
        run = self._session.run if fits_numpy else self._session.run_with_ort_values
        # Python handles Ctrl-C only in the main thread, and not while that is inside onnxruntime.
        worker = ThreadPoolExecutor(max_workers=1)
        try:
            outputs = worker.submit(run, None, feeds, options).result()
        finally:
            options.terminate = True
            worker.shutdown(wait=False)
        return [[_from_runtime(value) for value in _elements(output)] for output in outputs]
