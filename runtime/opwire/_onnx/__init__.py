"""Import ONNX models as programs. Only a call needs the package `onnx`."""

import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import onnx

    from opwire._program.program import Program


def from_onnx(
    model: "str | os.PathLike[str] | onnx.ModelProto",
    *,
    dims: Mapping[str, int] | None = None,
) -> "Program":
    """Import an ONNX file or a ModelProto, with its weights as constants.

    Inputs and outputs keep their names. A named dimension stays a symbol, unless `dims`
    gives it a number. One error lists everything that cannot be imported.
    """
    from opwire._onnx.model import import_model

    return import_model(model, dims)


def is_onnx(path: Path) -> bool:
    """Whether a file is ONNX, by its name, since the format has no magic bytes."""
    return path.suffix.lower() == ".onnx"


def data_files(path: Path) -> Iterator[Path]:
    """The files of an ONNX model's external data, which no command may overwrite."""
    if is_onnx(path):
        from opwire._onnx.model import external_paths

        yield from external_paths(path)
