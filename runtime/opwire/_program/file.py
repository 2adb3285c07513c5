"""A program's file: a checksummed header, then blobs. See schema/program.yaml."""

import hashlib
import struct
from collections.abc import Iterable
from pathlib import Path

import opwire_program as stored
from opwire._base.errors import FileError, Unsupported, listing
from opwire._base.files import MappedFile, map_file, replacing
from opwire._base.limits import PARSED_BYTES, check_size
from opwire._formats.lookalikes import refuse_lookalike
from opwire._tensors.tensor import Tensor, stored_rows

_MAGIC = b"OPWP"
_ALIGNMENT = 64
_VERSIONED = 8  # bytes of magic and version

# The header's first two fields, which say how to check the rest before it is decoded.
_SEAL = struct.Struct("<Q32s")
_SEALED_FROM = _VERSIONED + _SEAL.size

_AGAIN = "copy or save it again"


def is_program(data: MappedFile) -> bool:
    return data[: len(_MAGIC)] == _MAGIC


def write_file(path: Path, header: bytes, blobs: Iterable[Tensor]) -> None:
    """Fill in the header's length and checksum, and write it with the blobs."""
    check_size(len(header), PARSED_BYTES, f"{path}: the program's header")
    body = header[_SEALED_FROM:]
    seal = _SEAL.pack(len(header), hashlib.sha256(body).digest())
    with replacing(path) as scratch, scratch.open("wb") as file:
        file.write(header[:_VERSIONED] + seal + body)
        for tensor in blobs:
            file.write(bytes(-file.tell() % _ALIGNMENT))
            file.write(stored_rows(tensor).reshape(-1).data)


def read_file(path: Path) -> tuple[stored.Header, MappedFile, list[int]]:
    """The header, the mapped file and the blobs' offsets. Verifies each checksum."""
    data = map_file(path)
    header = _read_header(path, data)
    return header, data, _check_blobs(path, data, header)


def _read_header(path: Path, data: MappedFile) -> stored.Header:
    if not is_program(data):
        refuse_lookalike(path, data, "a program")
        raise FileError(
            f"{path}: not a program, which would start with {_MAGIC.decode()}"
        )
    try:  # the version comes first, since a newer file may be sealed in another way
        stored.deserialize(data[:_VERSIONED])
    except stored.DecodeError as error:
        if error.kind == "newer_version":
            (version,) = struct.unpack_from("<I", data, len(_MAGIC))
            problem = (
                f"{path}: format version {version} is newer than this opwire reads"
            )
            raise Unsupported(problem, remediation="update opwire") from None
        if error.kind != "truncated":
            raise FileError(f"{path}: {error}", remediation=_AGAIN) from None
    if len(data) < _SEALED_FROM:
        raise FileError(f"{path}: the file ends inside its header", remediation=_AGAIN)
    length, digest = _SEAL.unpack_from(data, _VERSIONED)
    if length > len(data):
        problem = f"the header needs {length} bytes, and the file has {len(data)}"
        raise FileError(f"{path}: {problem}", remediation=_AGAIN)
    check_size(length, PARSED_BYTES, f"{path}: the program's header")
    if hashlib.sha256(data[_SEALED_FROM:length]).digest() != digest:
        problem = "the header is damaged: its checksum differs"
        raise FileError(f"{path}: {problem}", remediation=_AGAIN)
    try:
        return stored.deserialize(data[:length])
    except stored.DecodeError as error:
        raise FileError(
            f"{path}: {error}", remediation="a newer opwire may have written it"
        ) from None


def _check_blobs(path: Path, data: MappedFile, header: stored.Header) -> list[int]:
    """The offset at which each blob starts."""
    offsets, end = [], header.length
    for index, blob in enumerate(header.blobs):
        start = end + -end % _ALIGNMENT
        is_padded, end = not any(data[end:start]), start + blob.length
        digest = hashlib.sha256(memoryview(data)[start:end]).digest()
        if end > len(data) or not is_padded or digest != bytes(blob.sha256):
            names = [c.declaration.name for c in header.constants if c.blob == index]
            fault = "is cut short" if end > len(data) else "is damaged"
            problem = f"the constant {listing(names)} at byte {start} {fault}"
            raise FileError(f"{path}: {problem}", remediation=_AGAIN)
        offsets.append(start)
    if end != len(data):
        problem = f"{len(data) - end} bytes follow the end of the program"
        raise FileError(f"{path}: {problem}", remediation=_AGAIN)
    return offsets
