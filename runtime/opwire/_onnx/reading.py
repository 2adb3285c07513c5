"""Read an ONNX file, its tensors and its attributes."""

import math
import os
from collections.abc import Callable, Mapping
from functools import cache
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import onnx
from google.protobuf.message import DecodeError  # type: ignore[import-untyped]
from onnx import TensorProto, numpy_helper

from opwire._base.errors import DOWNLOAD_AGAIN, FileError, Unsupported
from opwire._base.files import MappedFile, map_file, unreadable
from opwire._formats.lookalikes import refuse_lookalike
from opwire._onnx.mapping import LEAST_MAPPED, parse_apart
from opwire._onnx.traversal import read_in
from opwire._tensors.spec import Array

_Mapper: TypeAlias = Callable[[Path], MappedFile]

_DTYPES: dict[int, str] = {
    TensorProto.FLOAT: "float32",
    TensorProto.DOUBLE: "float64",
    TensorProto.FLOAT16: "float16",
    TensorProto.INT64: "int64",
    TensorProto.INT32: "int32",
    TensorProto.INT8: "int8",
    TensorProto.UINT8: "uint8",
    TensorProto.BOOL: "bool",
}


def read_model(
    path: Path, apart: dict[int, memoryview] | None = None
) -> onnx.ModelProto:
    """Read a model without its external data, which is left to `read_tensor`.

    Given `apart`, the data of large initializers goes there, as `parse_apart` has it.
    """
    model, data = onnx.ModelProto(), memoryview(mapped := map_file(path))
    try:
        if apart is None:
            model.ParseFromString(data)
        else:
            apart.update(parse_apart(data, model))
    except DecodeError:
        refuse_lookalike(path, mapped, "an ONNX file")
        problem = f"{path}: not a valid ONNX file"
        raise FileError(problem, remediation=DOWNLOAD_AGAIN) from None
    if not (model.graph.output and model.opset_import):
        refuse_lookalike(path, mapped, "an ONNX file")
        problem = f"{path}: not a whole ONNX model: it lacks outputs or an opset"
        raise FileError(problem, remediation=DOWNLOAD_AGAIN)
    return model


def dtype_of(code: int) -> str:
    if code not in _DTYPES:
        is_named = code in TensorProto.DataType.values()
        name = TensorProto.DataType.Name(code).lower() if is_named else code
        raise Unsupported(f"the type {name}")
    return _DTYPES[code]


def read_weights(
    graph: onnx.GraphProto,
    path: Path | None,
    refused: dict[str, None],
    apart: Mapping[int, memoryview] = {},
) -> dict[str, Array | None]:
    """Read a graph's initializers. One that is unused or `refused` is None."""
    arrays: dict[str, Array | None] = {}
    read, mapped = read_in(graph), cache(map_file)
    for index, tensor in enumerate(graph.initializer):
        arrays[tensor.name] = None
        try:
            if tensor.name in read:
                arrays[tensor.name] = read_tensor(
                    tensor, path, apart.get(index), mapped
                )
        except Unsupported as error:
            refused[f"a weight with {error.args[0]}"] = None
    return arrays


def read_tensor(
    tensor: TensorProto,
    path: Path | None,
    raw_data: memoryview | None = None,
    mapped: _Mapper | None = None,
) -> Array:
    """Read a tensor of the model at `path`. `raw_data` is its own, if left apart."""
    dtype = np.dtype(dtype_of(tensor.data_type)).newbyteorder("<")
    about = f"{f'{path}: ' if path else ''}tensor {tensor.name!r}"
    try:
        if min(tensor.dims, default=0) < 0:
            raise ValueError(f"its shape is {tensor.dims}")
        if tensor.data_location == TensorProto.EXTERNAL:
            return _external(tensor, dtype, path, about, mapped).reshape(tensor.dims)
        if raw_data is None:
            return numpy_helper.to_array(tensor)
        return np.frombuffer(raw_data, dtype).reshape(tensor.dims)
    except (ValueError, OverflowError) as error:
        problem = f"{about} is malformed: {error}"
        raise FileError(problem, remediation=DOWNLOAD_AGAIN) from None


def _external(
    tensor: TensorProto,
    dtype: np.dtype[Any],
    model: Path | None,
    about: str,
    mapped: _Mapper | None,
) -> Array:
    entries = {entry.key: entry.value for entry in tensor.external_data}
    location = entries.get("location", "")
    about = f"{about} has its data in {location!r}"
    if model is None:
        raise FileError(
            f"{about}, which was not loaded",
            remediation="give from_onnx the model's path",
        )
    path = Path(os.path.realpath(model.parent / location))
    plain = Path(os.path.normpath(location))
    leaves = plain.is_absolute() or ".." in plain.parts
    if leaves or not any(map(path.is_relative_to, _folders(model))):
        raise FileError(
            f"{about}, which is outside the model's folder",
            remediation="keep the data beside the model, under a relative path",
        )
    count, offset = math.prod(tensor.dims), int(entries.get("offset", 0))
    nbytes = count * dtype.itemsize
    if offset < 0 or int(entries.get("length", nbytes)) != nbytes:
        raise ValueError(f"it needs {nbytes:,} bytes, and refers to {entries}")
    try:
        if not path.is_file():
            advice = "put that file beside the model"
            raise FileError(f"{about}, which is missing", remediation=advice)
        if (size := path.stat().st_size) < offset + nbytes:
            problem = f"{about}, up to byte {offset + nbytes:,} of {size:,}"
            raise FileError(problem, remediation=DOWNLOAD_AGAIN)
        # A map keeps its file open, so a file for each tensor is read instead.
        if mapped and LEAST_MAPPED <= nbytes < size:
            return np.frombuffer(mapped(path), dtype, count, offset)
        return np.fromfile(path, dtype, count, offset=offset)
    except OSError as error:
        raise unreadable(path, error) from error


def _folders(model: Path) -> list[Path]:
    """Where the links to a model's data may lead."""
    folder = model.parent.resolve()
    folders = [folder, model.resolve().parent]
    # The hub's cache: CACHE/REPO/snapshots/COMMIT/... links to CACHE/REPO/blobs, whose
    # files may link on to CACHE/blobs.
    for snapshots in folder.parents:
        repo = snapshots.parent
        if snapshots.name == "snapshots" and repo.name.startswith("models--"):
            folders.append(repo / "blobs")
            if (repo.parent / "blobs/.huggingface-shared-blobs").is_file():
                folders.append(repo.parent / "blobs")
    return folders


def read_attribute(attribute: onnx.AttributeProto, path: Path | None) -> Any:
    value = onnx.helper.get_attribute_value(attribute)
    if isinstance(value, TensorProto):
        return read_tensor(value, path)
    if attribute.type == attribute.STRINGS:
        return [text.decode() for text in value]
    return value.decode() if isinstance(value, bytes) else value
