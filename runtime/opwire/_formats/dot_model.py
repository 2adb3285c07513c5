"""glia's `.model` file: TOML front matter, named sections of text, then the weights."""

import math
import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from opwire._base.errors import DOWNLOAD_AGAIN, FileError, Unsupported
from opwire._base.files import MappedFile, as_path, map_file
from opwire._base.limits import TENSOR_RANK
from opwire._base.text import unquoted
from opwire._formats.dot_model_text import (
    flatten,
    parse_toml,
    read_layout,
    section_text,
)
from opwire._formats.metadata import Contents, read_only
from opwire._tensors.encodings import ENCODINGS
from opwire._tensors.tensor import Tensor, from_array, from_map

# The keys of the config that opwire reads as numbers or flags.
_NUMERIC = re.compile(r"^architecture\.|(_token_ids?|add_bos_token|_embeddings)$")


@dataclass(frozen=True, slots=True, eq=False)
class DotModel(Contents):
    """An open `.model` file. Its `metadata` is its config, under dotted keys."""

    sections: Mapping[str, str] = field(repr=False)


def open_dot_model(path: str | os.PathLike[str]) -> DotModel:
    """Map a `.model` file. Its vocabulary is not parsed, and no tensor is read."""
    path = as_path(path)
    data = map_file(path)
    text, spans, start = read_layout(path, data)
    del spans["weights"]
    sections = {name: section_text(path, text, name, at) for name, at in spans.items()}
    if "tensors" not in sections:
        raise FileError(f"{path}: has no section 'tensors'", remediation=DOWNLOAD_AGAIN)
    config = parse_toml(path, "config", sections.get("config", ""))
    metadata = {
        key: unquoted(value) if _NUMERIC.search(key) else value
        for key, value in flatten(path, config)
    }
    table = parse_toml(path, "tensors", sections["tensors"])
    return DotModel(
        path,
        read_only(path, "key", metadata),
        read_only(path, "tensor", _place_tensors(path, data, start, table)),
        read_only(path, "section", sections),
    )


class _Entry(NamedTuple):
    offset: int
    size: int
    name: str
    shape: tuple[int, ...]
    encoding: str


def _place_tensors(
    path: Path, data: MappedFile, start: int, table: dict[str, Any]
) -> dict[str, Tensor]:
    entries = [_entry(path, name, fields) for name, fields in table.items()]
    end, previous, room = 0, "", len(data) - start
    for entry in sorted(entries):
        where = f"{path}: tensor {entry.name!r} at offset {entry.offset}"
        if entry.offset < end:
            raise FileError(f"{where}: overlaps {previous!r}, which ends at {end}")
        end, previous = entry.offset + entry.size, entry.name
        if end > room:
            raise FileError(f"{where}: ends at {end}, but the weights end at {room}")
    return {e.name: _tensor(e, data, start + e.offset) for e in entries}


def _entry(path: Path, name: str, fields: object) -> _Entry:
    where = f"{path}: tensor {name!r}"
    if isinstance(fields, dict):
        fields = {key: unquoted(value) for key, value in fields.items()}
    match fields:
        case {
            "shape": list(shape),
            "encoding": str(encoding),
            "offset": int(offset),
            "size": int(size),
        } if offset >= 0 and all(type(n) is int and n > 0 for n in shape):
            if len(shape) > TENSOR_RANK:
                raise FileError(f"{where}: has more than {TENSOR_RANK} dimensions")
            if encoding not in ENCODINGS:
                raise Unsupported(
                    f"{where}: the encoding {encoding!r} is not one of "
                    + ", ".join(ENCODINGS),
                    actual=encoding,
                )
            block_values, block_bytes, _ = ENCODINGS[encoding]
            needed = -(-math.prod(shape) // block_values) * block_bytes
            if size != needed:
                raise FileError(
                    f"{where}: size is {size}, but {shape} in {encoding} takes {needed}"
                )
            return _Entry(offset, size, name, tuple(shape), encoding)
    raise FileError(
        f"{where}: expected a shape of positive lengths, an encoding, an offset from 0 "
        f"up and a size, found {fields!r:.120}"
    )


def _tensor(entry: _Entry, data: MappedFile, start: int) -> Tensor:
    encoding = ENCODINGS[entry.encoding]
    if math.prod(entry.shape[-1:]) % encoding.block_values == 0:
        return from_map(entry.name, entry.shape, entry.encoding, data, start)
    # Blocks that straddle rows cannot be read by the row, so these are decoded now.
    values = encoding.decode(np.frombuffer(data, np.uint8, entry.size, start)).ravel()
    values = values[: math.prod(entry.shape)].astype(np.float32)
    return from_array(entry.name, values.reshape(entry.shape))
