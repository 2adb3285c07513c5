"""How the window of a convolution or a pool moves over an image."""

from collections.abc import Sequence
from typing import NamedTuple

from opwire._ops.checks import at_least, require
from opwire._tensors.spec import Shape, TensorSpec
from opwire._tensors.symbolic import Dim


class Axis(NamedTuple):
    """How a window moves along one axis."""

    kernel: int
    stride: int = 1
    before: int = 0  # padding
    after: int = 0
    dilation: int = 1

    @property
    def span(self) -> int:
        return self.dilation * (self.kernel - 1) + 1

    def padded(self, length: Dim) -> Dim:
        return self.before + length + self.after

    def positions(self, length: Dim) -> Dim:
        return (self.padded(length) - self.span + self.stride) // self.stride


def positions(x: TensorSpec, axes: Sequence[Axis]) -> Shape:
    """The result's lengths along the axes that the window moves on."""
    require(len(x.shape) == 2 + len(axes), "x", x, f"[B, C] and {len(axes)} more axes")
    for axis, length in zip(axes, x.shape[2:], strict=True):
        valid = at_least(length, 1) and at_least(axis.padded(length), axis.span)
        require(valid, "x", x, f"room for a window of {axis.span}, with its padding")
    return tuple(map(Axis.positions, axes, x.shape[2:]))
