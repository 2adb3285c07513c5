"""The builder's layers, with PyTorch's defaults and sizes from the weights."""

from collections.abc import Iterable
from typing import Any, SupportsIndex, TypeAlias

import numpy as np

import opwire_graph as ir
from opwire._base.errors import ErrorContext, InvalidInput
from opwire._ops.checks import require
from opwire._program.methods import Methods
from opwire._program.value import Operand, Value

Sizes: TypeAlias = SupportsIndex | Iterable[SupportsIndex]  # one stands for every axis


class Layers(Methods):
    def conv1d(
        self,
        x: Operand,
        w: Operand,
        bias: Operand | None = None,
        *,
        kernel: Sizes | None = None,
        stride: Sizes = 1,
        padding: Sizes = 0,
        dilation: Sizes = 1,
        groups: Any = 1,
        name: str | None = None,
    ) -> Value:
        """Convolution over one axis. `w` is [filters, channels / groups, kernel]."""
        sizes = self._sizes(1, w, name or "conv1d", kernel, stride, padding, dilation)
        fields: list[Any] = [n[0] if len(n) == 1 else n for n in (*sizes, [groups])]
        op = ir.Conv1d(*fields)
        return self._node(op, (x, w, bias), name)[0]

    def conv2d(
        self,
        x: Operand,
        w: Operand,
        bias: Operand | None = None,
        *,
        kernel: Sizes | None = None,
        stride: Sizes = 1,
        padding: Sizes = 0,
        dilation: Sizes = 1,
        groups: Any = 1,
        name: str | None = None,
    ) -> Value:
        """Convolution over two axes. `w` is [filters, channels / groups, *kernel]."""
        sizes = self._sizes(2, w, name or "conv2d", kernel, stride, padding, dilation)
        return self._node(ir.Conv2d(*[*sizes, groups]), (x, w, bias), name)[0]

    def conv3d(
        self,
        x: Operand,
        w: Operand,
        bias: Operand | None = None,
        *,
        kernel: Sizes | None = None,
        stride: Sizes = 1,
        padding: Sizes = 0,
        dilation: Sizes = 1,
        groups: Any = 1,
        name: str | None = None,
    ) -> Value:
        """Convolution over three axes. `w` is [filters, channels / groups, *kernel]."""
        sizes = self._sizes(3, w, name or "conv3d", kernel, stride, padding, dilation)
        return self._node(ir.Conv3d(*[*sizes, groups]), (x, w, bias), name)[0]

    def conv_transpose2d(
        self,
        x: Operand,
        w: Operand,
        bias: Operand | None = None,
        *,
        kernel: Sizes | None = None,
        stride: Sizes = 1,
        padding: Sizes = 0,
        name: str | None = None,
    ) -> Value:
        """Transposed convolution. `w` is [channels, filters, *kernel]."""
        sizes = self._sizes(2, w, name or "conv_transpose2d", kernel, stride, padding)
        return self._node(ir.ConvTranspose2d(*sizes), (x, w, bias), name)[0]

    def causal_conv1d(
        self,
        x: Operand,
        w: Operand,
        bias: Operand | None = None,
        *,
        kernel: Any = None,
        name: str | None = None,
    ) -> Value:
        """`conv1d`, padded on the left with kernel - 1 copies of the first value."""
        kernel = self._width(w, kernel, name or "causal_conv1d")
        return super().causal_conv1d(x, w, bias, kernel=kernel, name=name)

    def depthwise_conv(
        self,
        x: Operand,
        w: Operand,
        bias: Operand | None = None,
        *,
        kernel: Any = None,
        stride: Any = 1,
        name: str | None = None,
    ) -> Value:
        """One filter for each channel, unpadded, in 1-D or 2-D by the rank of x."""
        kernel = self._width(w, kernel, name or "depthwise_conv")
        return super().depthwise_conv(
            x, w, bias, kernel=kernel, stride=stride, name=name
        )

    def patch_embed(
        self,
        x: Operand,
        w: Operand,
        bias: Operand | None = None,
        *,
        patch_size: Any = None,
        name: str | None = None,
    ) -> Value:
        """Projects each square patch of an image, giving [B, patches, D]."""
        size = self._width(w, patch_size, name or "patch_embed")
        return super().patch_embed(x, w, bias, patch_size=size, name=name)

    def pool(
        self,
        x: Operand,
        mode: ir.PoolMode | str,
        kernel: Sizes,
        stride: Sizes | None = None,
        padding: Sizes = 0,
        *,
        name: str | None = None,
    ) -> Value:
        """The "max" or "avg" of each window. The stride is the kernel by default."""
        modes = {"max": ir.PoolMode.Max, "avg": ir.PoolMode.Avg}
        if isinstance(mode, str) and mode not in modes:
            problem = f"mode is {mode!r}, expected 'max' or 'avg'"
            raise InvalidInput(problem, graph=self.name, node=name or "pool")
        kernel = _each(kernel, 2)
        stride = kernel if stride is None else _each(stride, 2)
        mode = modes[mode] if isinstance(mode, str) else mode
        return super().pool(x, mode, kernel, stride, _each(padding, 2), name=name)

    def gelu(
        self, x: Operand, approximate: Any = False, *, name: str | None = None
    ) -> Value:
        """Gaussian error linear unit, in the erf form unless it is `approximate`."""
        return super().gelu(x, approximate, name=name)

    def leaky_relu(
        self, x: Operand, slope: Any = 0.01, *, name: str | None = None
    ) -> Value:
        """x where it is positive, else slope * x."""
        return super().leaky_relu(x, slope, name=name)

    def batch_norm(
        self,
        x: Operand,
        gain: Operand,
        bias: Operand,
        mean: Operand,
        variance: Operand,
        eps: Any = 1e-5,
        momentum: Any = 0.1,
        *,
        name: str | None = None,
    ) -> Value:
        """Normalizes each channel by stored statistics, as at inference."""
        return super().batch_norm(
            x, gain, bias, mean, variance, eps, momentum, name=name
        )

    def group_norm(
        self,
        x: Operand,
        gain: Operand | None = None,
        bias: Operand | None = None,
        *,
        num_groups: Any,
        eps: Any = 1e-5,
        name: str | None = None,
    ) -> Value:
        """Normalizes each group of channels of each sample."""
        return super().group_norm(
            x, gain, bias, num_groups=num_groups, eps=eps, name=name
        )

    def instance_norm(
        self,
        x: Operand,
        gain: Operand | None = None,
        bias: Operand | None = None,
        *,
        eps: Any = 1e-5,
        name: str | None = None,
    ) -> Value:
        """Normalizes each channel of each sample."""
        return super().instance_norm(x, gain, bias, eps=eps, name=name)

    def _sizes(
        self, rank: int, w: Operand, name: str, kernel: Sizes | None, *others: Sizes
    ) -> list[Any]:
        """Expand each size to every axis. The kernel defaults to that of `w`."""
        if kernel is None:
            spec = self._value(w).spec
            kernel = spec.shape[2:]
            valid = len(kernel) == rank and all(type(n) is int for n in kernel)
            with ErrorContext(self.name, name):
                require(valid, "w", spec, f"two axes, then a kernel of {rank}")
        return [_each(sizes, rank) for sizes in (kernel, *others)]

    def _width(self, w: Operand, given: Any, name: str) -> Any:
        """The side of a square kernel."""
        rank = max(1, self._value(w).ndim - 2)
        return self._sizes(rank, w, name, None)[0][-1] if given is None else given


def _each(sizes: Any, rank: int) -> tuple[Any, ...]:
    return tuple(sizes) if np.iterable(sizes) else (sizes,) * rank
