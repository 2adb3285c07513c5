"""glia's `.model` file: TOML front matter, named sections of text, then the weights."""

import math
import mmap
import os
import re
import tomllib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from opwire._errors import FileError, Unsupported
from opwire._files import map_file
from opwire._weights.encodings import ENCODINGS
from opwire._weights.gguf_header import DOWNLOAD_AGAIN, MAX_RANK
from opwire._weights.metadata import Contents, read_only
from opwire._weights.paths import as_path
from opwire._weights.tensor import Tensor, from_array, from_map

_VERSION = 2
_FRONT = "front matter"
_STANDARD = ("card", "config", "program", "graph", "tensors", "vocab", "chat", "eval")
_FRONT_MATTER = re.compile(rb"(?m)^(\xef\xbb\xbf)?[ \t]*\[\[?[ \t]*(cyb|files)[ \t]*\]")
_MARKER = re.compile(rb"(?m)^~~~([\w.-]+)[ \t]*\r?\n")


@dataclass(frozen=True, slots=True, eq=False)
class DotModel(Contents):
    """An open `.model` file. Its `metadata` is its config, under dotted keys."""

    sections: Mapping[str, str] = field(repr=False)


class Span(NamedTuple):
    """Where a section lies, in bytes."""

    marker: int
    start: int
    end: int


def is_dot_model(data: mmap.mmap) -> bool:
    text = data[:4096].partition(b"\0")[0]
    return _FRONT_MATTER.search(text) is not None


def open_dot_model(path: str | os.PathLike[str]) -> DotModel:
    """Map a `.model` file. Its vocabulary is not parsed, and no tensor is read."""
    path = as_path(path)
    data = map_file(path)
    spans = locate_sections(path, data)
    weights = spans.pop("weights")
    sections = {name: _text(path, data, name, span) for name, span in spans.items()}
    if "tensors" not in sections:
        raise FileError(f"{path}: has no section 'tensors'", remediation=DOWNLOAD_AGAIN)
    config = parse_toml(path, "config", sections.get("config", ""))
    table = parse_toml(path, "tensors", sections["tensors"])
    return DotModel(
        path,
        read_only(path, "key", dict(_flatten(config))),
        read_only(path, "tensor", _place_tensors(path, data, weights, table)),
        read_only(path, "section", sections),
    )


def locate_sections(path: Path, data: mmap.mmap) -> dict[str, Span]:
    """The sections in order, the weights last, checked against the front matter."""
    if not is_dot_model(data):
        raise FileError(f"{path}: does not start with a .model file's table [cyb]")
    if not (first := _MARKER.search(data)):
        raise FileError(
            f"{path}: no line ~~~NAME opens a section",
            remediation="check that the file is whole, with lines ending in LF or CRLF",
        )
    front = Span(0, 0, first.start())
    declared = declared_sections(path, _text(path, data, _FRONT, front))

    markers: dict[str, re.Match[bytes]] = {}
    for marker in _MARKER.finditer(data):
        name = marker[1].decode()
        if name in markers:
            raise FileError(f"{path}: section {name!r} is repeated")
        if name in declared or name in _STANDARD:  # others are code fences in the card
            markers[name] = marker
        if name == "weights":
            break
    if "weights" not in markers:
        raise FileError(f"{path}: has no weights", remediation=DOWNLOAD_AGAIN)
    size, found = declared["weights"].get("size"), len(data) - markers["weights"].end()
    if size != found:
        raise FileError(
            f"{path}: has {found} bytes of weights, but declares a size of {size!r}",
            expected=size,
            actual=found,
            remediation="it is cut short or was saved as text, so get it again",
        )
    ends = [*(marker.start() for marker in markers.values()), len(data)][1:]
    return {
        name: Span(*marker.span(), end)
        for (name, marker), end in zip(markers.items(), ends, strict=True)
    }


def parse_toml(path: Path, section: str, text: str) -> dict[str, Any]:
    try:
        return tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        raise FileError(f"{path}: {section}: not valid TOML: {error}") from None


def declared_sections(path: Path, front_matter: str) -> dict[str, dict[str, Any]]:
    front = parse_toml(path, _FRONT, front_matter)
    version = dict(_flatten(front)).get("cyb.format_version")
    if type(version) is not int or version != _VERSION:
        found = "missing" if version is None else repr(version)
        raise Unsupported(
            f"{path}: format_version is {found}, expected {_VERSION}",
            expected=_VERSION,
            actual=version,
            remediation="import the model again with a version of glia that writes it",
        )
    try:
        declared = {entry["name"]: entry for entry in front["files"]}
    except (KeyError, TypeError):
        raise FileError(
            f"{path}: expected [[files]] entries, each with a name"
        ) from None
    if "weights" not in declared:
        raise FileError(f"{path}: no [[files]] entry is named 'weights'")
    return declared


def _text(path: Path, data: mmap.mmap, name: str, span: Span) -> str:
    try:
        return data[span.start : span.end].decode().removeprefix("\N{BOM}")
    except UnicodeDecodeError as error:
        raise FileError(
            f"{path}: {name} at byte {span.start + error.start}: the text is not UTF-8",
            remediation=DOWNLOAD_AGAIN,
        ) from None


def _flatten(table: dict[str, Any]) -> Iterator[tuple[str, Any]]:
    pending = [("", table)]
    while pending:
        prefix, table = pending.pop()
        for key, value in table.items():
            if isinstance(value, dict):
                pending.append((f"{prefix}{key}.", value))
            else:
                yield prefix + key, value


class _Entry(NamedTuple):
    offset: int
    size: int
    name: str
    shape: tuple[int, ...]
    encoding: str


def _place_tensors(
    path: Path, data: mmap.mmap, weights: Span, table: dict[str, Any]
) -> dict[str, Tensor]:
    entries = [_entry(path, name, fields) for name, fields in table.items()]
    end, previous, room = 0, "", weights.end - weights.start
    for entry in sorted(entries):
        where = f"{path}: tensor {entry.name!r} at offset {entry.offset}"
        if entry.offset < end:
            raise FileError(f"{where}: overlaps {previous!r}, which ends at {end}")
        end, previous = entry.offset + entry.size, entry.name
        if end > room:
            raise FileError(f"{where}: ends at {end}, but the weights end at {room}")
    return {e.name: _tensor(e, data, weights.start + e.offset) for e in entries}


def _entry(path: Path, name: str, fields: object) -> _Entry:
    where = f"{path}: tensor {name!r}"
    match fields:
        case {
            "shape": list(shape),
            "encoding": str(encoding),
            "offset": int(offset),
            "size": int(size),
        } if offset >= 0 and all(type(n) is int and n > 0 for n in shape):
            if len(shape) > MAX_RANK:
                raise FileError(f"{where}: has more than {MAX_RANK} dimensions")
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


def _tensor(entry: _Entry, data: mmap.mmap, start: int) -> Tensor:
    encoding = ENCODINGS[entry.encoding]
    if math.prod(entry.shape[-1:]) % encoding.block_values == 0:
        return from_map(entry.name, entry.shape, entry.encoding, data, start)
    # Blocks that straddle rows cannot be read by the row, so these are decoded now.
    values = encoding.decode(np.frombuffer(data, np.uint8, entry.size, start)).ravel()
    values = values[: math.prod(entry.shape)].astype(np.float32)
    return from_array(entry.name, values.reshape(entry.shape))
