"""A stored tensor: a view of its bytes, and how to decode them.

A tensor is a stack of rows along its last axis, so a vector is one row.
"""

import hashlib
import math
import mmap
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from opwire._base.errors import (
    DTypeMismatch,
    InvalidInput,
    ResourceLimitExceeded,
    Unsupported,
)
from opwire._base.files import MappedFile
from opwire._base.pickles import public
from opwire._tensors.encodings import ENCODINGS
from opwire._tensors.gguf_types import TYPE_BY_NAME

# Values dequantized at a time: the temporaries stay in the processor's cache.
_CHUNK_VALUES = 1 << 18

# The types that are read as they are stored.
_PLAIN: dict[str, np.dtype[Any]] = {
    "F32": np.dtype("<f4"),
    "F64": np.dtype("<f8"),
    "I8": np.dtype("<i1"),
    "I16": np.dtype("<i2"),
    "I32": np.dtype("<i4"),
    "I64": np.dtype("<i8"),
    "U8": np.dtype("u1"),  # GGUF lacks these two, which are named as in safetensors
    "BOOL": np.dtype("?"),
}
TYPE_OF_DTYPE = {np.dtype("<f2"): "F16"} | {d: name for name, d in _PLAIN.items()}
# The types that NumPy has too, with its names for them.
STORED_DTYPES = {kind: dtype.name for dtype, kind in TYPE_OF_DTYPE.items()}
_Q8_0_BLOCK = np.dtype([("scale", "<f2"), ("values", "i1", 32)])


@public
@dataclass(frozen=True, slots=True, eq=False)
class Tensor:
    """A named array in its stored form. Nothing is read until it is asked for."""

    name: str
    shape: tuple[int, ...]  # in NumPy's order, the reverse of GGUF's
    type: str  # GGUF's "F32", "Q8_0", ..., or a .model's "u16", "q8", ...
    _rows: NDArray[Any] = field(repr=False)  # bytes; or values, if `transposed`
    _big_endian: bool = field(default=False, repr=False)
    _order: NDArray[np.intp] | None = field(default=None, repr=False)
    _mapped_at: tuple[MappedFile, int] | None = field(default=None, repr=False)

    @property
    def nbytes(self) -> int:
        """The size of the stored form."""
        return self._rows.nbytes

    def to_numpy(self) -> NDArray[Any]:
        """The values, as float32; integer and F64 tensors keep their own type.

        Where no conversion is needed the result is a read-only view of the file.
        """
        try:
            if self.type in _PLAIN:
                return stored_rows(self).view(_PLAIN[self.type]).reshape(self.shape)
            return _read_floats(self, np.arange(len(self._rows))).reshape(self.shape)
        except MemoryError:
            raise ResourceLimitExceeded(
                f"tensor {self.name!r}: not enough memory for its "
                f"{math.prod(self.shape):,} values",
                actual=math.prod(self.shape),
            ) from None

    def __reduce__(self) -> tuple[object, ...]:
        """A pickle holds the bytes, and so needs no file."""
        _check_file(self)
        stored = self._rows, self._big_endian, self._order
        return Tensor, (self.name, self.shape, self.type, *stored)

    def __array__(
        self, dtype: DTypeLike | None = None, copy: bool | None = None
    ) -> NDArray[Any]:
        return np.array(self.to_numpy(), dtype, copy=copy)


@public
@dataclass(frozen=True, slots=True, eq=False)
class ShortFactors(Tensor):
    """LongRoPE's first divisors, which hold only for texts of up to `positions`."""

    positions: int = 0

    def __reduce__(self) -> tuple[object, ...]:
        stored = self._rows, False, None, None
        return ShortFactors, (self.name, self.shape, self.type, *stored, self.positions)


def from_array(name: str, array: ArrayLike) -> Tensor:
    """A tensor over `array`, sharing its memory where it is contiguous."""
    values = np.asarray(array)
    dtype = values.dtype.newbyteorder("<")
    if dtype not in TYPE_OF_DTYPE:
        raise DTypeMismatch(
            f"tensor {name!r}: cannot store {values.dtype} values",
            actual=str(values.dtype),
            remediation="use an array of floats, signed integers, uint8 or bool",
        )
    kind = TYPE_OF_DTYPE[dtype]
    data = np.ascontiguousarray(values, dtype).reshape(-1).view(np.uint8)
    rows = data.reshape(stored_shape(values.shape, kind))
    rows.flags.writeable = False
    return Tensor(name, values.shape, kind, rows)


def from_map(
    name: str,
    shape: tuple[int, ...],
    kind: str,
    mapped: MappedFile,
    offset: int,
    *,
    big_endian: bool = False,
) -> Tensor:
    """A tensor over a read-only map, which the caller has checked to be long enough."""
    layout = stored_shape(shape, kind)
    rows = np.frombuffer(mapped, np.uint8, math.prod(layout), offset).reshape(layout)
    return Tensor(name, shape, kind, rows, big_endian, None, (mapped, offset))


def stored_shape(shape: tuple[int, ...], kind: str) -> tuple[int, int]:
    """The number of rows, and the bytes in each: none, for an unknown type."""
    if kind in _PLAIN:
        return math.prod(shape[:-1]), _row_length(shape) * _PLAIN[kind].itemsize
    if not (layout := ENCODINGS.get(kind) or TYPE_BY_NAME.get(kind)):
        return math.prod(shape[:-1]), 0
    blocks = _row_length(shape) // layout.block_values
    return math.prod(shape[:-1]), blocks * layout.block_bytes


def stored_rows(tensor: Tensor) -> NDArray[np.uint8]:
    """Read-only little-endian bytes, [rows, row_bytes], copied only if they differ."""
    rows = _select(tensor, slice(None))
    rows.flags.writeable = False
    return rows


def tensor_sha256(tensor: Tensor) -> bytes:
    return hashlib.sha256(stored_rows(tensor).reshape(-1).data).digest()


def mapped_files(tensors: Iterable[Tensor]) -> list[MappedFile]:
    """The files that these tensors lie in, each once."""
    return list(dict.fromkeys(t._mapped_at[0] for t in tensors if t._mapped_at))


def is_stored_as_read(tensor: Tensor) -> bool:
    """Whether `stored_rows` makes no copy."""
    is_in_order = tensor._order is None and tensor._rows.flags.c_contiguous
    return is_in_order and not tensor._big_endian


def values_dtype(tensor: Tensor) -> str | None:
    """The dtype of its `stored_values`, or None if NumPy cannot have such a view."""
    is_plain = tensor._order is None and not tensor._big_endian
    return STORED_DTYPES.get(tensor.type) if is_plain else None


def stored_values(tensor: Tensor) -> NDArray[Any]:
    """A view of the values where they lie, which may be unaligned or transposed."""
    _check_file(tensor)
    return tensor._rows.view(STORED_DTYPES[tensor.type]).reshape(tensor.shape)


def transposed(matrix: Tensor) -> Tensor:
    """The transpose of a matrix that has `stored_values`, over the same bytes."""
    values = stored_values(matrix)
    return replace(matrix, shape=values.T.shape, _rows=values.T)


def take_rows(tensor: Tensor, indices: ArrayLike) -> NDArray[np.float32]:
    """The given rows as float32, [*indices.shape, row_length]; no others are read."""
    rows = _row_indices(tensor, indices)
    values = _read_floats(tensor, rows.reshape(-1))
    return values.reshape(*rows.shape, values.shape[1])


def with_row_order(tensor: Tensor, order: ArrayLike) -> Tensor:
    """The tensor whose row i is row `order[i]` of this one. Nothing is read."""
    rows = _row_indices(tensor, order).copy()
    if rows.shape != (len(tensor._rows),):
        raise InvalidInput(
            f"tensor {tensor.name!r} has {len(tensor._rows)} rows, "
            f"but their order has shape {rows.shape}"
        )
    composed = rows if tensor._order is None else tensor._order[rows]
    return replace(tensor, _order=composed)


def row_range(tensor: Tensor, start: int, stop: int) -> Tensor:
    """Some rows of a matrix in its stored order, as a tensor over the same bytes."""
    rows, at = tensor._rows[start:stop], tensor._mapped_at
    return replace(
        tensor,
        shape=(len(rows), tensor.shape[1]),
        _rows=rows,
        _mapped_at=at and (at[0], at[1] + start * rows.shape[1]),
    )


def release_pages(tensor: Tensor) -> None:
    """Let the system take back a mapped tensor's memory. It stays readable."""
    if tensor._mapped_at and tensor.nbytes and hasattr(mmap, "MADV_DONTNEED"):
        mapped, offset = tensor._mapped_at
        lead = offset % mmap.PAGESIZE
        with suppress(OSError):  # only advice, which is refused for locked pages
            mapped.madvise(mmap.MADV_DONTNEED, offset - lead, lead + tensor.nbytes)


def _row_length(shape: tuple[int, ...]) -> int:
    return shape[-1] if shape else 1


def _row_indices(tensor: Tensor, indices: ArrayLike) -> NDArray[np.intp]:
    rows, count = np.asarray(indices), len(tensor._rows)
    if rows.size and rows.dtype.kind not in "iu":
        raise InvalidInput(
            f"tensor {tensor.name!r}: row numbers must be integers, not {rows.dtype}"
        )
    if rows.size and (outside := rows[(rows < 0) | (rows >= count)]).size:
        raise InvalidInput(
            f"tensor {tensor.name!r} has {count} rows, so no row {outside[0]}"
        )
    return rows.astype(np.intp, copy=False)


def _select(tensor: Tensor, which: slice | NDArray[np.intp]) -> NDArray[np.uint8]:
    """Little-endian bytes of the rows at these logical positions."""
    _check_file(tensor)
    rows = tensor._rows[which if tensor._order is None else tensor._order[which]]
    rows = np.ascontiguousarray(rows).view(np.uint8)
    if not tensor._big_endian:
        return rows
    layout = TYPE_BY_NAME[tensor.type]
    if layout.wide_fields is None:
        raise Unsupported(
            f"tensor {tensor.name!r}: {tensor.type} has no established big-endian form",
            remediation="use a little-endian copy of the model",
        )
    source = np.arange(layout.block_bytes)
    for offset, width in layout.wide_fields:
        source[offset : offset + width] = source[offset : offset + width][::-1]
    return rows.reshape(-1, layout.block_bytes).take(source, axis=1).reshape(rows.shape)


def _check_file(tensor: Tensor) -> None:
    if tensor._mapped_at:
        tensor._mapped_at[0].check_unchanged()


def _read_floats(tensor: Tensor, rows: NDArray[np.intp]) -> NDArray[np.float32]:
    length = _row_length(tensor.shape)
    values = np.empty((len(rows), length), np.float32)
    if values.size:
        step = max(1, _CHUNK_VALUES // length)
        for start in range(0, len(rows), step):
            chunk = slice(start, start + step)
            _dequantize(tensor, _select(tensor, rows[chunk]), values[chunk])
    return values


def _dequantize(
    tensor: Tensor, rows: NDArray[np.uint8], out: NDArray[np.float32]
) -> None:
    match tensor.type:
        case plain if plain in _PLAIN:
            out[...] = rows.view(_PLAIN[plain])
        case "F16":
            out[...] = rows.view("<f2")
        case "BF16":  # the upper half of a float32
            np.left_shift(rows.view("<u2"), 16, out=out.view(np.uint32), dtype="u4")
        case "Q8_0":
            blocks = rows.view(_Q8_0_BLOCK)
            scales = blocks["scale"].astype(np.float32)[..., None]
            np.multiply(blocks["values"], scales, out=out.reshape(len(out), -1, 32))
        case encoding if encoding in ENCODINGS:
            out[...] = ENCODINGS[encoding].decode(rows).reshape(out.shape)
        case _:
            out[...] = _dequantize_rare(tensor, rows)


def _dequantize_rare(tensor: Tensor, rows: NDArray[np.uint8]) -> NDArray[Any]:
    import gguf

    try:
        return gguf.quants.dequantize(rows, gguf.GGMLQuantizationType[tensor.type])
    except (KeyError, NotImplementedError):
        raise Unsupported(
            f"tensor {tensor.name!r}: the gguf package cannot dequantize {tensor.type}",
            actual=tensor.type,
            remediation="upgrade that package, or use another quantization",
        ) from None
