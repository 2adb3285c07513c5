"""Leave a file's large weights where they are stored, as views of its map.

Parsed whole, protobuf would copy them, and a session would hold each beside its packed
form. So the model's outer messages are split here, and protobuf parses their fields.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
import onnx

from opwire._base.files import MappedFile
from opwire._tensors.spec import Array
from opwire._tensors.tensor import (
    TYPE_OF_DTYPE,
    Tensor,
    from_array,
    from_map,
    release_pages,
    transposed,
)

LEAST_MAPPED = 1 << 16  # bytes of a weight

_VARINT, _SIZED = 0, 2  # protobuf's wire types
_FIXED_BYTES = {1: 8, 5: 4}
_GRAPH = onnx.ModelProto.GRAPH_FIELD_NUMBER
_INITIALIZER = onnx.GraphProto.INITIALIZER_FIELD_NUMBER
_RAW_DATA = onnx.TensorProto.RAW_DATA_FIELD_NUMBER


def parse_apart(data: memoryview, model: onnx.ModelProto) -> dict[int, memoryview]:
    """Fill in `model`, but return its large initializers' data, by their numbers."""
    apart = {}
    for graph in _merge_except(_GRAPH, data, model):
        for tensor in _merge_except(_INITIALIZER, graph, model.graph):
            index, proto = len(model.graph.initializer), model.graph.initializer.add()
            if len(tensor) < LEAST_MAPPED:
                proto.MergeFromString(tensor)
                continue
            for raw_data in _merge_except(_RAW_DATA, tensor, proto):
                apart[index] = raw_data
    return apart


def _merge_except(number: int, data: memoryview, message: Any) -> Iterator[memoryview]:
    """Parse `data` into `message`, except for one field, whose payloads are yielded."""
    merged = at = 0
    while at < len(data):
        start, (key, at) = at, _varint(data, at)
        if (kind := key & 7) in _FIXED_BYTES:
            at += _FIXED_BYTES[kind]
        elif kind in (_VARINT, _SIZED):
            value, at = _varint(data, at)
            payload, at = at, at + value * (kind == _SIZED)
        else:  # a group or damage, which is protobuf's to judge
            break
        if key == number << 3 | _SIZED and at <= len(data):
            message.MergeFromString(data[merged:start])
            yield data[payload:at]
            merged = at
    message.MergeFromString(data[merged:])


def _varint(data: memoryview, at: int) -> tuple[int, int]:
    """A number and its end, which is past the data if the number is malformed."""
    value = 0
    for count, byte in enumerate(data[at : at + 10]):
        value |= (byte & 127) << 7 * count
        if byte < 128:
            return value, at + count + 1
    return 0, len(data) + 1


def as_tensor(name: str, array: Array) -> Tensor:
    """A constant, which is mapped if it is a weight of the file or its transpose."""
    source: Any = array
    while isinstance(source, np.ndarray | memoryview):
        source = source.obj if isinstance(source, memoryview) else source.base
    if not (isinstance(source, MappedFile) and array.size):
        return from_array(name, array)
    if not array.flags.c_contiguous:
        is_turned = array.ndim == 2 and array.flags.f_contiguous
        return (
            transposed(as_tensor(name, array.T))
            if is_turned
            else from_array(name, array)
        )
    offset = array.ctypes.data - np.frombuffer(source, np.uint8).ctypes.data
    tensor = from_map(name, array.shape, TYPE_OF_DTYPE[array.dtype], source, offset)
    release_pages(tensor)
    return tensor
