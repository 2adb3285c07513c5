"""Find a pickled model's file again, and know it for the same."""

import hashlib
from pathlib import Path

from opwire._base.errors import FileError
from opwire._formats.model_file import ModelFile, open_model_file
from opwire._tensors.tensor import stored_rows

_WHY = "a pickled model names its file, which must be in place wherever it is loaded"


def fingerprint(file: ModelFile) -> str:
    """A digest of the metadata and of a few bytes of each tensor."""
    digest = hashlib.sha256(repr(sorted(file.metadata.items())).encode())
    for tensor in file.tensors.values():
        rows = stored_rows(tensor)
        digest.update(repr(tensor).encode())
        digest.update(rows[:: 1 + len(rows) // 4, :256].tobytes())
    return digest.hexdigest()


def reopen(path: Path, expected: str) -> ModelFile:
    try:
        file = open_model_file(path)
    except FileError as error:
        raise FileError(error.args[0], remediation=_WHY) from None
    if fingerprint(file) != expected:
        raise FileError(f"{path}: has changed since it was loaded", remediation=_WHY)
    return file
