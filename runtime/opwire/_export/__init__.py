"""Export programs as ONNX models. Only a call needs the package `onnx`."""

from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import onnx

    from opwire._program.binding import Weights
    from opwire._program.program import Program


def to_onnx(program: "Program", *, weights: "Weights" = None) -> "onnx.ModelProto":
    """Export a program, with its names and its symbols, at opset 21.

    Constants and bound `weights` become initializers, and unbound weights inputs. One
    error lists every op that has no ONNX form.
    """
    from opwire._export.model import export_model

    return export_model(program, weights)


def save_onnx(program: "Program", path: Path, weights: "Weights" = None) -> None:
    """Export to a file. Past protobuf's 2 GB, the weights go to `NAME.onnx.data`."""
    from opwire._export.model import save_model

    save_model(program, weights, path, data_path(path))


def data_path(path: Path) -> Path:
    return path.with_name(f"{path.name}.data")
