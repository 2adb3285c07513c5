"""Ops that resize an image, or move its pixels."""

import math
from collections.abc import Iterator

import numpy as np

import opwire_graph as ir
from opwire._ops.checks import at_least, divides, floats, positive, require, shaped
from opwire._ops.registry import define
from opwire._ops.tiles import tile_size, tiles
from opwire._tensors.spec import Array, Shape, TensorSpec
from opwire._tensors.symbolic import scaled

# What finding the sources and their weights takes, for each new pixel of an axis.
_SOURCE_BYTES = {"Nearest": 30, "Bilinear": 48, "Area": 68}


def _image(name: str, spec: TensorSpec) -> Shape:
    require(len(spec.shape) == 4, name, spec, "[B, C, H, W]")
    return spec.shape


def _interpolate_rule(op: ir.Interpolate, x: TensorSpec) -> TensorSpec:
    positive(op, "scale")
    lengths = [scaled(length, op.scale) for length in _image("x", x)[2:]]
    require(all(at_least(n, 1) for n in lengths), "x", x, "a pixel left after scaling")
    return TensorSpec((*x.shape[:2], *lengths), floats(x))


def _sources(op: ir.Interpolate, old: int, new: int) -> Iterator[tuple[Array, Array]]:
    """Along one axis, the source pixels of each new pixel, with their weights."""
    at = np.arange(new)
    step = np.float32(1 / op.scale)  # PyTorch's precision, which decides some floors
    if op.mode is ir.InterpolateMode.Area:
        first, end = at * old // new, -((at + 1) * old // -new)
        for offset in range((end - first).max()):
            yield first + offset, (first + offset < end) / (end - first)
    elif op.mode is ir.InterpolateMode.Nearest:
        yield (at.astype(np.float32) * step).astype(int), np.ones(new)
    else:
        centres = at if old == new else np.maximum((at + 0.5) / op.scale - 0.5, 0)
        first = centres.astype(int)
        yield first, 1 - (centres - first)
        yield first + 1, centres - first


def _resize(op: ir.Interpolate, x: Array, axis: int, out: Array) -> None:
    out[...] = 0
    part = np.empty_like(out)
    for sources, weights in _sources(op, x.shape[axis], out.shape[axis]):
        weights = weights.astype(x.dtype).reshape(-1, *[1] * (-1 - axis))
        np.take(x, sources, axis, out=part, mode="clip")
        part *= weights
        np.add(out, part, out=out, where=weights != 0)  # 0 times an infinity is NaN


def _extent(x: Shape, out: Shape) -> Shape:
    """The shape to tile by: the larger image's."""
    return max(x, out, key=math.prod)


def _interpolate_scratch(op: ir.Interpolate, x: TensorSpec, *, out: TensorSpec) -> int:
    extent = _extent(x.shape, out.shape)
    rows = tile_size(extent, whole=2) // math.prod(extent[2:]) * out.shape[2]
    passes = (x.shape[3], out.shape[2]), (out.shape[3], out.shape[3])
    return 4 * rows * x.shape[3] + max(
        4 * rows * width + _SOURCE_BYTES[op.mode.name] * new for width, new in passes
    )


@define(ir.Interpolate, rule=_interpolate_rule, scratch=_interpolate_scratch)
def _interpolate(op: ir.Interpolate, x: Array, *, out: Array) -> None:
    for tile in tiles(_extent(x.shape, out.shape), whole=2):
        tall = np.empty((*out[tile].shape[:-1], x.shape[-1]), x.dtype)
        _resize(op, x[tile], -2, tall)
        _resize(op, tall, -1, out[tile])
        del tall


def _shuffle_rule(op: ir.PixelShuffle, x: TensorSpec) -> TensorSpec:
    positive(op, "upscale_factor")
    (batch, channels, height, width), by = _image("x", x), op.upscale_factor
    require(divides(by * by, channels), "x", x, f"a multiple of {by * by} channels")
    return TensorSpec((batch, channels // (by * by), height * by, width * by), x.dtype)


def _by_offset(image: Array, size: int) -> Array:
    """A view as [B, C, row in a patch, column in a patch, patch row, patch column]."""
    batch, channels, height, width = image.shape
    patches = image.reshape(batch, channels, height // size, size, width // size, size)
    return patches.transpose(0, 1, 3, 5, 2, 4)


@define(ir.PixelShuffle, rule=_shuffle_rule, keeps_float16=True)
def _shuffle(op: ir.PixelShuffle, x: Array, *, out: Array) -> None:
    target = _by_offset(out, op.upscale_factor)
    target[...] = x.reshape(target.shape)


def _unshuffle_rule(op: ir.PixelUnshuffle, x: TensorSpec) -> TensorSpec:
    positive(op, "downscale_factor")
    (batch, channels, height, width), by = _image("x", x), op.downscale_factor
    valid = divides(by, height) and divides(by, width)
    require(valid, "x", x, f"a height and a width that are multiples of {by}")
    return TensorSpec((batch, channels * by * by, height // by, width // by), x.dtype)


@define(ir.PixelUnshuffle, rule=_unshuffle_rule, keeps_float16=True)
def _unshuffle(op: ir.PixelUnshuffle, x: Array, *, out: Array) -> None:
    source = _by_offset(x, op.downscale_factor)
    out.reshape(source.shape)[...] = source


def _patch_size(patches: Shape, image: Shape) -> int:
    return math.isqrt(patches[2] // image[1])


def _unpatchify_rule(
    op: ir.Unpatchify, patches: TensorSpec, like: TensorSpec
) -> TensorSpec:
    batch, channels, height, width = _image("like", like)
    wanted = f"[B, N, {channels} * p * p]"
    require(len(patches.shape) == 3, "patches", patches, wanted)
    is_known = all(type(n) is int and n > 0 for n in (channels, patches.shape[2]))
    size = _patch_size(patches.shape, like.shape) if is_known else 0
    require(size > 0, "patches", patches, wanted)
    valid = divides(size, height) and divides(size, width)
    require(valid, "like", like, f"a height and a width that are multiples of {size}")
    count = (height // size) * (width // size)
    shaped("patches", patches, (batch, count, channels * size * size))
    return TensorSpec(like.shape, patches.dtype)


@define(ir.Unpatchify, rule=_unpatchify_rule, keeps_float16=True)
def _unpatchify(op: ir.Unpatchify, patches: Array, like: Array, *, out: Array) -> None:
    size = _patch_size(patches.shape, like.shape)
    target = _by_offset(out, size).transpose(0, 4, 5, 1, 2, 3)
    target[...] = patches.reshape(target.shape)
