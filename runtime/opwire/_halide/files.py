"""Pipeline files: read, and written only if they are valid."""

import os
from collections.abc import Collection
from pathlib import Path
from typing import Literal, TypeAlias

import opwire_halide as hl
from opwire._base.errors import FileError
from opwire._base.files import as_path, map_file, replacing
from opwire._base.limits import PARSED_BYTES, check_size
from opwire._halide.checks import validate

_Drop: TypeAlias = Literal["unknown", "outside"]


def load(path: str | os.PathLike[str]) -> hl.Pipeline:
    """Decode a file without checking it. `validate` does that."""
    with map_file(as_path(path)) as data:
        content = data[:]
    try:
        return hl.deserialize(content)
    except hl.DecodeError as error:
        raise FileError(f"{path}: not a Halide 21 pipeline: {error}") from None


def load_to_show(path: Path) -> hl.Pipeline:
    """Load a pipeline, within the limit that the commands put on what they parse."""
    with map_file(path) as data:
        check_size(len(data), PARSED_BYTES, f"{path}: the pipeline")
    return load(path)


def save(
    pipeline: hl.Pipeline,
    path: str | os.PathLike[str],
    *,
    drop: _Drop | Collection[_Drop] = (),
) -> None:
    """Validate it, and write it whole or not at all. `drop` is that of `serialize`."""
    validate(pipeline)
    try:
        data = hl.serialize(pipeline, drop=drop)
    except hl.EncodeError as error:
        raise FileError(f"{path}: {error}") from None
    with replacing(as_path(path)) as scratch:
        scratch.write_bytes(data)
