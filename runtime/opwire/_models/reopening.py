"""Find a pickled model's file again, and check that it is the same."""

import hashlib
from collections.abc import Iterable
from pathlib import Path

from opwire._base.errors import FileError
from opwire._formats.model_file import ModelFile, open_model_file
from opwire._tensors.tensor import mapped_files, stored_rows

Stamps = list[tuple[int, ...]]

_WHY = "a pickled model names its file, which must be in place wherever it is loaded"


def stamps_of(file: ModelFile) -> Stamps:
    return [tuple(mapped.stamp) for mapped in mapped_files(file.tensors.values())]


def fingerprint(file: ModelFile, *, sampled: bool = False) -> str:
    """A digest of the metadata and the tensors. Older pickles hold a `sampled` one."""
    digest = hashlib.sha256(repr(sorted(file.metadata.items())).encode())
    for tensor in file.tensors.values():
        rows = stored_rows(tensor)
        digest.update(repr(tensor).encode())
        rows = rows[:: 1 + len(rows) // 4, :256] if sampled else rows
        digest.update(rows.ravel().data)
    sections: Iterable[str] = () if sampled else getattr(file, "sections", {}).values()
    digest.update("\0".join(sections).encode())
    return digest.hexdigest()


def reopen(path: Path, digest: str, stamps: Stamps | None) -> ModelFile:
    """Open the file. It is read whole, unless `stamps` show it to be untouched."""
    try:
        file = open_model_file(path)
    except FileError as error:
        raise FileError(error.args[0], remediation=_WHY) from None
    is_untouched = stamps and stamps == stamps_of(file)
    if not is_untouched and fingerprint(file, sampled=stamps is None) != digest:
        raise FileError(f"{path}: has changed since it was loaded", remediation=_WHY)
    return file
