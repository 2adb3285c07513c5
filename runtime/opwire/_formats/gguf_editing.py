"""Copy a GGUF file with one more key and further tensors, and all else as it was."""

import struct
from collections.abc import Iterable, Mapping
from pathlib import Path

from opwire._base.errors import Unsupported
from opwire._base.files import map_file
from opwire._base.limits import PARSED_BYTES, TENSOR_RANK, check_size
from opwire._formats.gguf import DEFAULT_ALIGNMENT
from opwire._formats.gguf_header import KEY_COUNT_AT, STRING, Header, read_header
from opwire._tensors.gguf_types import TYPE_BY_NAME
from opwire._tensors.tensor import Tensor, stored_rows

Pieces = Iterable[bytes | memoryview]

_TENSOR_COUNT_AT = 8  # after the magic and a u32 version
_TOTAL = "split.tensors.count"  # in every shard


def with_key(key: str, added: Mapping[str, Tensor], path: Path, text: bytes) -> Pieces:
    """The bytes of the file with `key` set to `text`, and the tensors appended."""
    data = map_file(path)
    header = read_header(path, data)
    order, name = ">" if header.big_endian else "<", key.encode()
    entry = struct.pack(f"{order}Q{len(name)}sIQ", len(name), name, STRING, len(text))

    keys_end = max(end for _, end in header.key_spans.values())
    start, end = header.key_spans.get(key, (keys_end, keys_end))
    new = _recounted(data[: header.size], header, len(added))
    new[start:end] = entry + text
    struct.pack_into(f"{order}Q", new, KEY_COUNT_AT, len({*header.metadata, key}))
    struct.pack_into(
        f"{order}Q", new, _TENSOR_COUNT_AT, len(header.tensors) + len(added)
    )

    # Offsets count from the start of the data, so they hold wherever that moves to.
    alignment = header.metadata.get("general.alignment", DEFAULT_ALIGNMENT)
    old = memoryview(data)[header.size + -header.size % alignment :]
    pieces: list[bytes | memoryview] = [old]
    offset = len(old)
    for tensor_name, tensor in added.items():
        pieces += [bytes(gap := -offset % alignment), stored_rows(tensor).ravel().data]
        new += _tensor_entry(tensor_name, tensor, offset + gap, header)
        offset += gap + tensor.nbytes
    pieces += [bytes(-offset % alignment)] * bool(added)
    check_size(len(new), PARSED_BYTES, f"{path}: with this graph, the header")
    return [bytes(new), bytes(-len(new) % alignment), *pieces]


def later_shard(path: Path, added: int) -> Pieces:
    """The bytes of another shard, once the first has gained so many tensors."""
    data = map_file(path)
    header = read_header(path, data)
    start = _recounted(data[: header.size], header, added)
    return [bytes(start), memoryview(data)[header.size :]]


def _recounted(data: bytes, header: Header, added: int) -> bytearray:
    new = bytearray(data)
    if added and _TOTAL in header.metadata:
        start, end = header.key_spans[_TOTAL]
        start += struct.calcsize(f"<Q{len(_TOTAL)}sI")  # the key, and the value's type
        total = header.metadata[_TOTAL] + added
        new[start:end] = total.to_bytes(
            end - start, "big" if header.big_endian else "little"
        )
    return new


def _tensor_entry(name: str, tensor: Tensor, offset: int, header: Header) -> bytes:
    rank, text = len(tensor.shape), name.encode()
    if header.big_endian:
        raise Unsupported("cannot add a tensor to a big-endian file")
    if tensor.type not in TYPE_BY_NAME or rank > TENSOR_RANK:
        raise Unsupported(
            f"GGUF cannot hold the weight {name!r}, {tensor.type} of rank {rank}"
        )
    fields = len(text), text, rank, *tensor.shape[::-1], TYPE_BY_NAME[tensor.type].id
    return struct.pack(f"<Q{len(text)}sI{rank}QIQ", *fields, offset)
