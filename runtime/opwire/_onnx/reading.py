"""Read an ONNX file, its tensors and its attributes."""

import math
import os
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from google.protobuf.message import DecodeError  # type: ignore[import-untyped]
from onnx import TensorProto, numpy_helper

from opwire._base.errors import DOWNLOAD_AGAIN, FileError, Unsupported
from opwire._base.files import map_file, unreadable
from opwire._tensors.spec import Array

_DTYPES: dict[int, str] = {
    TensorProto.FLOAT: "float32",
    TensorProto.FLOAT16: "float16",
    TensorProto.INT64: "int64",
    TensorProto.INT32: "int32",
    TensorProto.INT8: "int8",
    TensorProto.UINT8: "uint8",
    TensorProto.BOOL: "bool",
}


def read_model(path: Path) -> onnx.ModelProto:
    """Without its external data, which `read_tensor` checks and reads."""
    with map_file(path) as data, memoryview(data) as view:
        model = onnx.ModelProto()
        try:
            model.ParseFromString(view)
        except DecodeError:
            problem = f"{path}: not a valid ONNX file"
            raise FileError(problem, remediation=DOWNLOAD_AGAIN) from None
    if not (model.graph.output and model.opset_import):
        problem = f"{path}: not a whole ONNX model: it lacks outputs or an opset"
        raise FileError(problem, remediation=DOWNLOAD_AGAIN)
    return model


def dtype_of(code: int) -> str:
    if code not in _DTYPES:
        is_named = code in TensorProto.DataType.values()
        name = TensorProto.DataType.Name(code).lower() if is_named else code
        raise Unsupported(f"the type {name}")
    return _DTYPES[code]


def read_tensor(tensor: TensorProto, path: Path | None) -> Array:
    """`path` is the model's file. A double may be read, since a Cast can take it."""
    is_double = tensor.data_type == TensorProto.DOUBLE
    dtype = np.dtype("float64" if is_double else dtype_of(tensor.data_type))
    about = f"{f'{path}: ' if path else ''}tensor {tensor.name!r}"
    try:
        if min(tensor.dims, default=0) < 0:
            raise ValueError(f"its shape is {tensor.dims}")
        if tensor.data_location != TensorProto.EXTERNAL:
            return numpy_helper.to_array(tensor)
        return _external(tensor, dtype, path, about).reshape(tensor.dims)
    except (ValueError, OverflowError) as error:
        problem = f"{about} is malformed: {error}"
        raise FileError(problem, remediation=DOWNLOAD_AGAIN) from None


def _external(
    tensor: TensorProto, dtype: np.dtype[Any], model: Path | None, about: str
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
    # In a hub's cache, the model and its data are both links into one other folder.
    folders = model.parent.resolve(), model.resolve().parent
    if Path(location).is_absolute() or not any(map(path.is_relative_to, folders)):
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
        return np.fromfile(path, dtype.newbyteorder("<"), count, offset=offset)
    except OSError as error:
        raise unreadable(path, error) from error


def read_attribute(attribute: onnx.AttributeProto, path: Path | None) -> Any:
    value = onnx.helper.get_attribute_value(attribute)
    if isinstance(value, TensorProto):
        return read_tensor(value, path)
    return value.decode() if isinstance(value, bytes) else value
