"""Encode float32 as the blocks of each quantized type.

Every encoder takes [blocks, values] and gives [blocks, bytes]. Codes are the nearest
for scales that just cover a block's range; there is no search for better scales.
"""

from collections.abc import Callable
from functools import partial

import numpy as np

from opwire._tensors.spec import Array


def ratio(a: Array, b: Array) -> Array:
    """a / b to the nearest integer, or 0 where that is undefined."""
    return np.nan_to_num(np.rint(a / b), copy=False, posinf=0, neginf=0)


def _bytes(values: Array, dtype: str) -> Array:
    return values.astype(dtype).reshape(len(values), -1).view(np.uint8)


def saturated(values: Array, dtype: str) -> Array:
    """The nearest integers that the type has. NaN becomes 0."""
    limits = np.iinfo(dtype)
    nearest = np.nan_to_num(np.rint(values, dtype=np.float64), copy=False)
    return np.asarray(np.clip(nearest, limits.min, limits.max)).astype(dtype)


def _pack(codes: Array, bits: int, run: int) -> Array:
    """The low bits of each code. `run` bytes take `run` codes at each shift in turn."""
    fields = codes.reshape(len(codes), -1, 8 // bits, run) & (1 << bits) - 1
    fields <<= np.arange(0, 8, bits, dtype=np.uint8)[:, None]
    packed: Array = np.bitwise_or.reduce(fields, axis=2)
    return packed.reshape(len(codes), -1)


def _two_levels(steps: Array, most: int) -> tuple[Array, Array]:
    """Quantize sub-block scales to multiples, up to `most`, of one float16."""
    unit = np.abs(steps).max(1, keepdims=True) / most
    half = np.minimum(unit, np.finfo(np.float16).max).astype(np.float16)
    # Rounding up keeps a tiny unit from vanishing.
    half = np.where(half < unit, np.nextafter(half, np.float16(65504)), half)
    multiples = np.sign(steps) * np.ceil(np.abs(steps) / half - 1e-3)
    return half, np.nan_to_num(multiples).clip(-most, most).astype(np.float32)


def _offset_codes(x: Array, part: int, top: int, most: int) -> tuple[Array, ...]:
    """x ≈ d * scale * code - dmin * min: codes up to `top`, the others to `most`."""
    parts = x.reshape(len(x), -1, part)
    dmin, mins = _two_levels(-parts.min(2, initial=0), most)
    lifted = parts + (dmin * mins)[..., None]
    d, scales = _two_levels(lifted.max(2, initial=0) / top, most)
    codes = ratio(lifted, (d * scales)[..., None]).clip(0, top)
    units = np.hstack([_bytes(d, "<f2"), _bytes(dmin, "<f2")])
    return units, *(_bytes(values, "u1") for values in (scales, mins, codes))


def _signed_codes(x: Array, zero: int, most: int) -> tuple[Array, Array, Array]:
    """x ≈ d * scale * (code - zero), in parts of 16."""
    parts = x.reshape(len(x), -1, 16)
    extreme = np.take_along_axis(parts, np.abs(parts).argmax(2)[..., None], 2)[..., 0]
    d, scales = _two_levels(extreme / -zero, most)  # the negative side has a code more
    codes = (ratio(parts, (d * scales)[..., None]) + zero).clip(0, 2 * zero - 1)
    return _bytes(d, "<f2"), scales, _bytes(codes, "u1")


def _q2_k(x: Array) -> Array:
    units, scales, mins, codes = _offset_codes(x, part=16, top=3, most=15)
    return np.hstack([scales | mins << 4, _pack(codes, 2, 32), units])


def _q3_k(x: Array) -> Array:
    d, scales, codes = _signed_codes(x, zero=4, most=31)
    scales = _bytes(scales + 32, "u1")
    packed_scales = _pack(scales, 4, 8), _pack(scales >> 4, 2, 4)
    return np.hstack([_pack(codes >> 2, 1, 32), _pack(codes, 2, 32), *packed_scales, d])


def _q4_k_or_q5_k(x: Array, bits: int) -> Array:
    units, scales, mins, codes = _offset_codes(x, part=32, top=2**bits - 1, most=63)
    # Six bits each: the first four whole, and the last four in the gaps and after.
    first = [six[:, :4] | six[:, 4:] >> 4 << 6 for six in (scales, mins)]
    last = scales[:, 4:] & 15 | mins[:, 4:] << 4
    fifth_bits = [_pack(codes >> 4, 1, 32)] if bits == 5 else []
    return np.hstack([units, *first, last, *fifth_bits, _pack(codes, 4, 32)])


def _q6_k(x: Array) -> Array:
    d, scales, codes = _signed_codes(x, zero=32, most=127)
    packed_codes = _pack(codes, 4, 64), _pack(codes >> 4, 2, 32)
    return np.hstack([*packed_codes, _bytes(scales, "i1"), d])


def _fixed_scale(x: Array) -> Array:
    """A block's largest magnitude in 256ths, rounded up."""
    return saturated(np.ceil(np.abs(x).max(1, keepdims=True) * 256), "<i2")


def _q8(x: Array) -> Array:
    scale = _fixed_scale(x)
    codes = ratio(x * (127 * 256), scale).clip(-127, 127)
    return np.hstack([_bytes(scale, "<i2"), _bytes(codes, "i1")])


def _q4(x: Array) -> Array:
    scale = _fixed_scale(x)
    codes = _bytes((ratio(x * (8 * 256), scale) + 8).clip(0, 15), "u1")
    return np.hstack([_bytes(scale, "<i2"), _pack(codes, 4, 16)])


def _by_gguf(x: Array, kind: str) -> Array:
    import gguf

    return gguf.quants.quantize(x, gguf.GGMLQuantizationType[kind])


ENCODERS: dict[str, Callable[[Array], Array]] = {
    "bf16": partial(_by_gguf, kind="BF16"),
    "q8_0": partial(_by_gguf, kind="Q8_0"),
    "q4_0": partial(_by_gguf, kind="Q4_0"),
    "q2_k": _q2_k,
    "q3_k": _q3_k,
    "q4_k": partial(_q4_k_or_q5_k, bits=4),
    "q5_k": partial(_q4_k_or_q5_k, bits=5),
    "q6_k": _q6_k,
    "ternary": lambda x: _pack(_bytes((x > 0.5) + 2 * (x < -0.5), "u1"), 2, 1),
    "u32": lambda x: _bytes(saturated(x * 65536, "<i4"), "<i4"),
    "u16": lambda x: _bytes(saturated(x * 256, "<i2"), "<i2"),
    "q4": _q4,
    "q8": _q8,
}
