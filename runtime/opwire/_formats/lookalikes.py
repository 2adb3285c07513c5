"""Recognise the files that people mistake for a model, a program or weights."""

import mmap
import re
from pathlib import Path

from opwire._base.errors import FileError

_CONVERT = "make a GGUF file from the model's Hugging Face folder with `opwire convert`"
_NOT_RUN = "opwire does not run those, but `opwire-schema decode` reads them"
_IMPORT = "import it with `opwire.from_onnx` or `opwire convert`"

# How the file starts, what it therefore is, and what to do.
_LOOKALIKES = (
    (
        rb"version \S*git-lfs",
        "a Git LFS pointer",
        "fetch the file itself with `git lfs pull`",
    ),
    (
        rb"(?i)(\xef\xbb\xbf)?\s*<(!doctype|html|head|body|\?xml)",
        "an HTML or XML page",
        "the download failed, so check the link and your access to the model",
    ),
    (rb'(?s).{4}\0{4}\s*\{\s*["}]', "a safetensors file", _CONVERT),
    (
        rb"GGUF",
        "a GGUF file",
        "open it with `opwire.load_model`, or give it as weights",
    ),
    (rb"(?s).{4}TFL3", "a TFLite model", _NOT_RUN),
    (rb"(?s).{4}ET\d\d", "an ExecuTorch program", _NOT_RUN),
    (rb"\x93NUMPY", "a NumPy array", "load it with `numpy.load`"),
    (rb"lmgg|fmgg|tjgg|algg", "in the old GGML format", _CONVERT),
    (rb"(?s).*?\[cyb\]", "a .model file", "open it with `opwire.open_dot_model`"),
    (rb"OPWP", "a saved program", "open it with `opwire.load_program` or `opwire run`"),
    (rb"PK\x03\x04", "a zip archive, such as a PyTorch checkpoint", _CONVERT),
    (
        rb'\s*\{\s*"',
        "JSON text",
        "it may be a server's error message, so check the link",
    ),
)


def refuse_lookalike(path: Path, data: mmap.mmap, wanted: str) -> None:
    """Raise if the file is of a known kind that `wanted` does not mention."""
    start = data[:256]
    found = [(kind, advice) for at, kind, advice in _LOOKALIKES if re.match(at, start)]
    if path.suffix.lower() == ".onnx" and start[:1] == b"\x08":  # it has no magic
        found.insert(0, ("an ONNX file", _IMPORT))
    for kind, advice in found[:1]:
        if kind.removeprefix("a ") not in wanted:
            raise FileError(f"{path}: is {kind}, not {wanted}", remediation=advice)


def not_gguf(path: Path, data: mmap.mmap) -> FileError:
    """The error for a file that lacks GGUF's magic."""
    refuse_lookalike(path, data, "GGUF")
    return FileError(
        f"{path}: starts with {data[:4]!r}, expected b'GGUF'",
        remediation="check that this is the model's file, and that it is complete",
    )
