"""Open a GGUF model: map its file or shards, and check where each tensor lies."""

import math
import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Unpack

from opwire._base.errors import DOWNLOAD_AGAIN, FileError, Unsupported
from opwire._base.files import MappedFile, as_path, map_file
from opwire._base.limits import GGUF_SHARDS
from opwire._formats.block import Block, Overrides, read_block
from opwire._formats.gguf_header import MAGIC, Header, read_header
from opwire._formats.lookalikes import not_gguf
from opwire._formats.metadata import Contents, Metadata, read_only
from opwire._tensors.gguf_types import TYPE_BY_NAME
from opwire._tensors.tensor import Tensor, from_map, stored_shape

DEFAULT_ALIGNMENT = 32
SHARD_NAME = re.compile(r"(?P<stem>.*)-\d{5}-of-(?P<count>\d{5})\.gguf")
_SAME_MODEL = "download all the shards again, from one version of the model"


@dataclass(frozen=True, slots=True, eq=False)
class GGUFFile(Contents):
    """An open GGUF model. The file stays mapped while any of its tensors is in use."""

    def block(self, layer: int, **overrides: Unpack[Overrides]) -> Block:
        """One layer's tensors, checked against the metadata's sizes or `overrides`."""
        return read_block(self, layer, overrides)


def open_gguf(path: str | os.PathLike[str]) -> GGUFFile:
    """Map a GGUF file, or a whole set of shards given any one. No tensor is read."""
    file = open_any_gguf(as_path(path))
    for name, tensor in file.tensors.items():
        if tensor.type not in TYPE_BY_NAME:
            raise Unsupported(
                f"{file.path}: tensor {name!r} has the unknown {tensor.type}",
                actual=int(tensor.type.split()[1]),
                remediation="use another quantization of the model",
            )
    return file


def open_any_gguf(path: Path) -> GGUFFile:
    """Open a GGUF file, giving tensors of unknown types a shape but no bytes."""
    file = _open_one(path)
    count = Metadata(file).integer("split.count", default=1)
    return _join_shards(file, count) if count > 1 else file


def shard_paths(path: Path, count: int) -> list[Path]:
    """The files of `count` shards, named after one of them or after the whole."""
    if count <= 1:
        return [path]
    name = SHARD_NAME.fullmatch(path.name)
    stem = name["stem"] if name else path.name.removesuffix(".gguf")
    return [path.parent / f"{stem}-{i + 1:05}-of-{count:05}.gguf" for i in range(count)]


def _open_one(path: Path) -> GGUFFile:
    data = map_file(path)
    if data[: len(MAGIC)] != MAGIC:
        raise not_gguf(path, data)
    header = read_header(path, data)
    tensors = _place_tensors(path, data, header)
    metadata = read_only(path, "key", header.metadata)
    return GGUFFile(path, metadata, read_only(path, "tensor", tensors))


def _place_tensors(path: Path, data: MappedFile, header: Header) -> dict[str, Tensor]:
    def damaged(problem: str) -> FileError:
        return FileError(f"{path}: {problem}", remediation=DOWNLOAD_AGAIN)

    alignment = header.metadata.get("general.alignment", DEFAULT_ALIGNMENT)
    if type(alignment) is not int or alignment < 1:
        raise damaged(
            f"key 'general.alignment' is {alignment!r:.40}, expected a positive integer"
        )
    base = _round_up(header.size, alignment)

    sizes = {t.name: math.prod(stored_shape(t.shape, t.type)) for t in header.tensors}
    end, previous = header.size, ""
    for entry in sorted(header.tensors, key=lambda t: (t.offset, sizes[t.name])):
        start = base + entry.offset
        where = f"tensor {entry.name!r} at byte {start}"
        if entry.offset % alignment:
            raise damaged(f"{where}: not a multiple of the alignment, {alignment}")
        if start < end:
            raise damaged(f"{where}: overlaps {previous!r}, which ends at byte {end}")
        end, previous = start + sizes[entry.name], entry.name
        if end > len(data):
            raise damaged(
                f"{where}: needs {sizes[entry.name]} bytes, "
                f"but the file ends at byte {len(data)}"
            )
    # Writers pad the end of the file fully or not at all.
    is_measured = all(entry.type in TYPE_BY_NAME for entry in header.tensors)
    if is_measured and end < len(data) < (padded := _round_up(end, alignment)):
        raise damaged(f"the file ends at byte {len(data)}, expected {padded}")

    return {
        name: from_map(
            name, shape, kind, data, base + offset, big_endian=header.big_endian
        )
        for name, shape, kind, offset in header.tensors
    }


def _round_up(size: int, alignment: int) -> int:
    return size + -size % alignment


def _join_shards(given: GGUFFile, count: int) -> GGUFFile:
    if count > GGUF_SHARDS:
        raise Metadata(given).error("split.count", f"is {count}, which is too many")
    if not SHARD_NAME.fullmatch(given.path.name):
        raise FileError(
            f"{given.path}: is one of {count} shards, but is not named like one",
            remediation="restore the shards' names, such as "
            f"NAME-00001-of-{count:05}.gguf",
        )
    paths = shard_paths(given.path, count)
    shards = [_open_shard(given, path, i, count) for i, path in enumerate(paths)]
    tensors: dict[str, Tensor] = {}
    for shard in shards:
        if repeated := tensors.keys() & shard.tensors.keys():
            raise FileError(
                f"{shard.path}: tensor {min(repeated)!r} is also in an earlier shard",
                remediation=_SAME_MODEL,
            )
        tensors.update(shard.tensors)
    for shard in shards:
        total = Metadata(shard).integer("split.tensors.count")
        if total != len(tensors):
            raise FileError(
                f"{shard.path}: declares {total} tensors in all, "
                f"but the shards hold {len(tensors)}",
                remediation=_SAME_MODEL,
            )
    return GGUFFile(
        given.path, shards[0].metadata, read_only(given.path, "tensor", tensors)
    )


def _open_shard(given: GGUFFile, path: Path, index: int, count: int) -> GGUFFile:
    if not path.exists():
        raise FileError(
            f"{path}: shard {index + 1} of {count} is missing",
            remediation="put all the shards in one folder",
        )
    shard = given if path == given.path else _open_one(path)
    split = Metadata(shard, "split.")
    found = split.integer("no") + 1, split.integer("count")
    if found != (index + 1, count):
        raise FileError(
            f"{path}: is shard {found[0]} of {found[1]}, "
            f"expected {index + 1} of {count}",
            remediation=_SAME_MODEL,
        )
    return shard
