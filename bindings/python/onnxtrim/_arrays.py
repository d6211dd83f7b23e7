"""Between NumPy's arrays and the core's tensors."""

from typing import Any, TypeAlias

import numpy as np

# The element type as in TensorProto, the dims, the bytes as in raw_data, and the elements of a string tensor.
RawTensor: TypeAlias = tuple[int, list[int], bytes, list[bytes]]

STRING = 8
ELEMENT_TYPES = {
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
    "bfloat16": 16,
}


def from_array(value: Any) -> RawTensor:
    array = np.asarray(value)
    if array.dtype.kind in "OSU":
        texts = [text if isinstance(text, bytes) else str(text).encode() for text in array.flat]
        return STRING, list(array.shape), b"", texts
    if array.dtype.name not in ELEMENT_TYPES:
        raise TypeError(f"arrays of {array.dtype.name} are not supported")
    little_endian = array.astype(array.dtype.newbyteorder("<"), copy=False)
    return ELEMENT_TYPES[array.dtype.name], list(array.shape), little_endian.tobytes(), []


def to_array(tensor: RawTensor) -> Any:
    element_type, dims, data, strings = tensor
    if element_type == STRING:
        return np.array([text.decode() for text in strings], dtype=object).reshape(dims)
    dtype = {number: name for name, number in ELEMENT_TYPES.items()}[element_type]
    return np.frombuffer(data, dtype).reshape(dims)


def elements_of(output: Any) -> list[Any]:
    """The tensors in what a runtime gives for one output."""
    if isinstance(output, dict):
        keys = sorted(output)
        return [keys, [output[key] for key in keys]]
    if isinstance(output, list):
        return [tensor for element in output for tensor in elements_of(element)]
    return [] if output is None else [output]
