"""Ops at random sizes and attributes, large enough to be cut into tiles."""

import numpy as np
import pytest

import opwire_graph as ir
from helpers.graphs import run_op
from helpers.op_cases import op_cases

pytestmark = pytest.mark.external


def reference(op, x, *rest):
    """PyTorch's result in float64, or None for an op that it has no form of."""
    import torch
    from torch.nn import functional as f

    def attend(q, k, v, mask=None):
        return f.scaled_dot_product_attention(q, k, v, mask, enable_gqa=True)

    def ages():
        keys = torch.arange(rest[0].shape[2])
        return keys[-x.shape[2] :, None] - keys

    def convolve(function):
        sizes = op.stride, op.padding, op.dilation, op.groups
        return function(x, rest[0], rest[1] if rest[1:] else None, *sizes)

    match op:
        case ir.Conv1d():
            return convolve(f.conv1d)
        case ir.Conv2d():
            return convolve(f.conv2d)
        case ir.Conv3d():
            return convolve(f.conv3d)
        case ir.ConvTranspose2d(_, stride, padding):
            return f.conv_transpose2d(x, *rest, stride, padding)
        case ir.CausalConv1d(kernel):
            return f.conv1d(f.pad(x, (kernel - 1, 0), "replicate"), *rest, groups=4)
        case ir.DepthwiseConv(_, stride):
            return f.conv2d(x, *rest, stride, groups=x.shape[1])
        case ir.PatchEmbed(size):
            return f.conv2d(x, *rest, size).flatten(2).mT
        case ir.Unpatchify():
            return f.fold(x.mT, rest[0].shape[2:], 2, stride=2)
        case ir.Pool(mode, kernel, stride, padding):
            pool = f.max_pool2d if mode is ir.PoolMode.Max else f.avg_pool2d
            return pool(x, kernel, stride, padding)
        case ir.Interpolate(mode, scale):
            written = float(str(np.float32(scale)))  # 1.3, which the op holds as an f32
            return f.interpolate(x, scale_factor=written, mode=mode.name.lower())
        case ir.Sdpa(causal=False) | ir.SdpaCross():
            return attend(x, *rest)
        case ir.Sdpa() | ir.FlashAttention():
            return attend(x, *rest, ages() >= 0)
        case ir.SdpaSliding(window=window):
            return attend(x, *rest, (ages() >= 0) & (ages() < window))
        case ir.SdpaWindow(window_size=size):
            blocks = torch.arange(x.shape[2]) // size
            return attend(x, *rest, blocks[:, None] == blocks)
        case ir.Rope(head_dim, rope_dim, base):
            pairs = torch.arange(head_dim // 2, dtype=x.dtype)
            angles = rest[0][:, None, None] * base ** (-2 * pairs / head_dim)
            turn = torch.exp(1j * angles * (pairs < rope_dim // 2))
            turned = torch.complex(*x.chunk(2, -1)) * turn
            return torch.cat([turned.real, turned.imag], -1)
        case ir.LayerNorm(eps):
            return f.layer_norm(x, x.shape[-1:], *rest, eps)
        case ir.RmsNorm(eps):
            return f.rms_norm(x, x.shape[-1:], *rest, eps)
        case ir.GroupNorm(groups, eps):
            return f.group_norm(x, groups, *rest, eps)
        case ir.InstanceNorm(eps):
            return f.instance_norm(x, weight=rest[0], eps=eps)
        case ir.Softmax(dim):
            return x.softmax(dim)
        case ir.Argmax(dim):
            return x.argmax(dim)
        case ir.Gelu(approximate):
            return f.gelu(x, approximate="tanh" if approximate else "none")
    plain = {ir.Glu: f.glu, ir.PRelu: f.prelu, ir.Silu: f.silu, ir.Kron: torch.kron}
    plain |= {ir.MatrixInverse: torch.linalg.inv, ir.Matmul: lambda x, w: x @ w.mT}
    return plain[type(op)](x, *rest) if type(op) in plain else None


@pytest.mark.parametrize("seed", range(20))
def test_large_operands_agree_with_pytorch(seed):
    import torch

    compared = 0
    for op, operands, _ in op_cases(seed):
        wide = [x.astype("f8") if x.dtype.kind == "f" else x for x in operands]
        if (expected := reference(op, *map(torch.from_numpy, wide))) is not None:
            result = run_op(op, *operands)
            np.testing.assert_allclose(result, expected, 1e-4, 1e-4, err_msg=repr(op))
            compared += 1
    assert compared > 30
