"""Ops that store floats in fewer bits, and read them back."""

import numpy as np

import opwire_graph as ir
from opwire._base.errors import DTypeMismatch
from opwire._ops.checks import (
    attribute,
    divides,
    floats,
    positive,
    ranked,
    require,
    shaped,
)
from opwire._ops.registry import define
from opwire._ops.tiles import TILE, fill, per_element, tile_size, tiles
from opwire._tensors.blocks import ENCODERS, ratio, saturated
from opwire._tensors.dtypes import BLOCKS, DTYPE_NAMES, FLOATS
from opwire._tensors.encodings import ENCODINGS
from opwire._tensors.spec import Array, TensorSpec
from opwire._tensors.tensor import Tensor

_PLAIN = {"F32": "float32", "F16": "float16", "I8": "int8", "U8": "uint8"}


def _block_values(dtype: str) -> int:
    return BLOCKS[dtype][0] if dtype in BLOCKS else 1


def _quantize_rule(op: ir.Quantize, x: TensorSpec) -> TensorSpec:
    floats(x)
    dtype = _PLAIN.get(op.dtype.name, op.dtype.name.lower())
    if (values := _block_values(dtype)) == 1:
        return TensorSpec(x.shape, dtype)
    valid = bool(x.shape) and divides(values, x.shape[-1])
    require(valid, "x", x, f"a last axis of whole blocks of {values}")
    return TensorSpec((*x.shape[:-1], x.shape[-1] // values), dtype)


def _as_blocks(values: Array, stored: Array) -> tuple[Array, Array]:
    """Views as [blocks, values] and [blocks, bytes]."""
    stored = stored.reshape(-1, 1).view(np.uint8)
    return values.reshape(len(stored), -1), stored


def _quantize_scratch(op: ir.Quantize, x: TensorSpec, *, out: TensorSpec) -> int:
    return 0 if out.dtype in (*FLOATS, "bool") else 28 * min(x.size, TILE)


@define(ir.Quantize, rule=_quantize_rule, scratch=_quantize_scratch)
def _quantize(op: ir.Quantize, x: Array, *, out: Array) -> None:
    if encode := ENCODERS.get(DTYPE_NAMES[out.dtype]):
        x, out = _as_blocks(x, out)
        for tile in tiles(x.shape, whole=1):
            out[tile] = encode(x[tile])
    elif out.dtype.kind in "iu":
        fill(out, lambda x: saturated(x, out.dtype.name), x)
    else:
        out[...] = x


def _dequantize_rule(op: ir.Dequantize, x: TensorSpec) -> TensorSpec:
    if (values := _block_values(x.dtype)) == 1:
        return TensorSpec(x.shape, "float32")
    ranked("x", x, 1)
    return TensorSpec((*x.shape[:-1], x.shape[-1] * values), "float32")


@define(
    ir.Dequantize, rule=_dequantize_rule, scratch=per_element(28), keeps_float16=True
)
def _dequantize(op: ir.Dequantize, x: Array, *, out: Array) -> None:
    if (dtype := DTYPE_NAMES[x.dtype]) not in BLOCKS:
        out[...] = x
        return
    out, x = _as_blocks(out, x)
    kind = dtype if dtype in ENCODINGS else dtype.upper()
    for tile in tiles(out.shape, whole=1):
        out[tile] = Tensor("x", out[tile].shape, kind, x[tile]).to_numpy()


def _code_bytes(op: ir.KvCompress | ir.KvDecompress) -> int:
    """The bytes that the codes of one head's vector take."""
    positive(op, "head_dim")
    attribute(2 <= op.bits <= 8, "bits", op.bits, "2 to 8")
    return -(op.head_dim * op.bits // -8)


def _compress_rule(op: ir.KvCompress, x: TensorSpec) -> tuple[TensorSpec, TensorSpec]:
    size = _code_bytes(op)
    floats(x)
    valid = bool(x.shape) and divides(op.head_dim, x.shape[-1])
    require(valid, "x", x, f"a last axis of whole vectors of {op.head_dim}")
    lead, vectors = x.shape[:-1], x.shape[-1] // op.head_dim
    codes = TensorSpec((*lead, vectors * size), "uint8")
    return codes, TensorSpec((*lead, vectors), x.dtype)


def _by_vector(*arrays: Array, scales: Array) -> list[Array]:
    return [array.reshape(scales.size, -1) for array in (*arrays, scales)]


@define(
    ir.KvCompress,
    rule=_compress_rule,
    scratch=lambda op, x, out: 24 * tile_size((out[1].size, op.head_dim), whole=1),
)
def _compress(op: ir.KvCompress, x: Array, *, out: tuple[Array, Array]) -> None:
    x, packed, scales = _by_vector(x, out[0], scales=out[1])
    top = 2 ** (op.bits - 1) - 1
    for tile in tiles(x.shape, whole=1):
        scales[tile] = np.abs(x[tile]).max(1, keepdims=True) / top
        codes = ratio(x[tile], scales[tile]).clip(-top, top).astype(np.int8)
        bits = np.unpackbits(codes.view(np.uint8)[..., None], 2, op.bits, "little")
        packed[tile] = np.packbits(bits.reshape(len(bits), -1), 1, "little")


def _decompress_rule(
    op: ir.KvDecompress, codes: TensorSpec, scales: TensorSpec
) -> TensorSpec:
    size = _code_bytes(op)
    if codes.dtype != "uint8":
        raise DTypeMismatch(
            f"codes is {codes}, expected uint8", expected="uint8", actual=codes.dtype
        )
    ranked("scales", scales, 1)
    *lead, vectors = scales.shape
    shaped("codes", codes, (*lead, vectors * size))
    return TensorSpec((*lead, vectors * op.head_dim), floats(scales))


@define(
    ir.KvDecompress,
    rule=_decompress_rule,
    scratch=lambda op, _, scales, out: 20 * tile_size((scales.size, op.head_dim), 1),
)
def _decompress(
    op: ir.KvDecompress, codes: Array, scales: Array, *, out: Array
) -> None:
    packed, out, scales = _by_vector(codes, out, scales=scales)
    spare = 8 - op.bits  # shifting up and down again extends the sign
    for tile in tiles(out.shape, whole=1):
        bits = np.unpackbits(packed[tile], 1, op.head_dim * op.bits, "little")
        codes = np.packbits(bits.reshape(len(bits), -1, op.bits), 2, "little")[..., 0]
        np.multiply(
            (codes << spare).view(np.int8) >> spare, scales[tile], out=out[tile]
        )
