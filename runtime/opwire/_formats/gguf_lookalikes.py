"""Recognise the files that people mistake for a GGUF model."""

import mmap
import re
from pathlib import Path

from opwire._base.errors import FileError

_CONVERT = "make a GGUF file from the model's Hugging Face folder with `opwire convert`"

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


def not_gguf(path: Path, data: mmap.mmap) -> FileError:
    """The error for a file that lacks GGUF's magic."""
    start = data[:256]
    for pattern, kind, advice in _LOOKALIKES:
        if re.match(pattern, start):
            return FileError(f"{path}: is {kind}, not GGUF", remediation=advice)
    return FileError(
        f"{path}: starts with {start[:4]!r}, expected b'GGUF'",
        remediation="check that this is the model's file, and that it is complete",
    )
