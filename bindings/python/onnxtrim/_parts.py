"""A ModelProto as a skeleton and its weights.

Serializing one whole would copy every weight several times, and protobuf cannot do it beyond 2 GiB.
"""

import os
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, islice
from math import prod
from typing import Any, TypeAlias

import onnx
from google.protobuf.message import EncodeError, Message
from google.protobuf.unknown_fields import UnknownFieldSet

from onnxtrim._arguments import Path
from onnxtrim._errors import InvalidModelError

# A file, or a serialized model and the raw_data that was left out of it, as ModelBytes describes.
Source: TypeAlias = Path | tuple[bytes, list[bytes]]

_FEWEST_ELEMENTS = 1 << 13
_OPERATORS_WITH_WEIGHTS = {"Constant", "If", "Loop", "Scan", "SequenceMap"}

# glibc maps every large block afresh until it has freed one that is larger, as any array would be. From then on the
# result reuses the pages of the weights that we are done with, which saves a third of the time. This touches no page.
bytes(31 << 20)


def _is_weight(tensor: onnx.TensorProto) -> bool:
    return prod(tensor.dims) >= _FEWEST_ELEMENTS and tensor.HasField("raw_data") and not tensor.HasField("segment")


# The fields on the way to a weight, and which of their messages are worth looking into.
_MAY_HOLD_WEIGHTS: dict[str, Callable[[Any], bool]] = {
    "graph": lambda graph: True,
    "functions": lambda function: True,
    "initializer": _is_weight,
    "node": lambda node: node.op_type in _OPERATORS_WITH_WEIGHTS and any(map(_has_graph_or_weight, node.attribute)),
    "attribute": lambda attribute: isinstance(attribute, onnx.AttributeProto) and _has_graph_or_weight(attribute),
    "g": lambda graph: True,
    "t": _is_weight,
}


def _has_graph_or_weight(attribute: onnx.AttributeProto) -> bool:
    return attribute.HasField("g") or _is_weight(attribute.t)


def _copy_field(name: str, value: Any, target: Any, weights: list[bytes]) -> None:
    may_hold_weights = _MAY_HOLD_WEIGHTS.get(name)
    if name == "raw_data" and value:
        weights.append(value)
        target.segment.begin = -len(weights)
    elif isinstance(value, str | bytes | int | float):
        setattr(target, name, value)
    # A function's `attribute` lists only names.
    elif may_hold_weights is None or (name == "attribute" and isinstance(target, onnx.FunctionProto)):
        getattr(target, name).MergeFrom(value)
    elif isinstance(value, Message):
        if may_hold_weights(value):
            _copy_without_weights(value, getattr(target, name), weights)
        else:
            getattr(target, name).CopyFrom(value)
    else:
        add = getattr(target, name).add
        for element in value:
            if may_hold_weights(element):
                _copy_without_weights(element, add(), weights)
            else:
                add().CopyFrom(element)  # append() would serialize and parse it.


def _copy_without_weights(source: Message, target: Message, weights: list[bytes]) -> None:
    """Fields of a newer ONNX and names that are not UTF-8 cannot be set one by one: their message is copied whole."""
    count = len(weights)
    if len(UnknownFieldSet(source)) == 0:
        try:
            target.SetInParent()
            for field, value in source.ListFields():
                _copy_field(field.name, value, target, weights)
            return
        except ValueError:
            del weights[count:]
    target.CopyFrom(source)


def source_of(model: object) -> Source:
    if isinstance(model, onnx.ModelProto):
        skeleton = onnx.ModelProto()
        weights: list[bytes] = []
        try:
            _copy_without_weights(model, skeleton, weights)
            return skeleton.SerializeToString(), weights
        except (EncodeError, ValueError) as error:
            raise InvalidModelError(f"the model is over 2 GiB even without its raw_data: {error}") from error
    if isinstance(model, bytes | bytearray | memoryview):
        return bytes(model), []
    if isinstance(model, str | os.PathLike):
        return model
    raise TypeError(f"model is a ModelProto, a path or bytes, not {type(model).__name__}")


def _tensors_of_attributes(attributes: Iterable[onnx.AttributeProto]) -> Iterator[onnx.TensorProto]:
    for attribute in attributes:
        kind = attribute.type
        if kind == attribute.TENSOR:
            yield attribute.t
        elif kind == attribute.TENSORS:
            yield from attribute.tensors
        elif kind in (attribute.GRAPH, attribute.GRAPHS):
            for graph in [attribute.g] if kind == attribute.GRAPH else attribute.graphs:
                yield from chain(graph.initializer, _tensors_of_nodes(graph.node))


def _tensors_of_nodes(nodes: Iterable[onnx.NodeProto]) -> Iterator[onnx.TensorProto]:
    return _tensors_of_attributes(attribute for node in nodes for attribute in node.attribute)


def _tensors(model: onnx.ModelProto) -> Iterator[onnx.TensorProto]:
    yield from chain(model.graph.initializer, _tensors_of_nodes(model.graph.node))
    for function in model.functions:
        yield from chain(_tensors_of_nodes(function.node), _tensors_of_attributes(function.attribute_proto))


def assemble(skeleton: bytes, count: int, take_weight: Callable[[int], bytes]) -> onnx.ModelProto:
    """The model that the core's ModelParts describe. One weight at a time is on its way."""
    model = onnx.load_model_from_string(skeleton)
    for tensor in islice((tensor for tensor in _tensors(model) if tensor.data_location == tensor.EXTERNAL), count):
        index = next(int(entry.value) for entry in tensor.external_data if entry.key == "offset")
        tensor.raw_data = take_weight(index)
        tensor.ClearField("external_data")
        tensor.ClearField("data_location")
    return model
