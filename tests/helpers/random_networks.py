"""Random convolutional networks, of the ops that have native float32 layers."""

import itertools
import math
import random
from contextlib import suppress

import numpy as np

import opwire
import opwire_graph as ir


def random_network(seed, side=12, nodes=9):
    """A program over lines or images, and its inputs."""
    rng, b = random.Random(seed), opwire.Builder(f"network {seed}")
    numbers, names = np.random.default_rng(seed), (f"w{n}" for n in itertools.count())
    rank = rng.choice([1, 2, 2])

    def some(low, high):
        return [rng.randint(low, high) for _ in range(rank)]

    def w(*shape, least=None):
        values = numbers.normal(size=shape) / math.prod(shape[1:]) ** 0.5
        values = values if least is None else abs(values) + least
        return b.constant(next(names), values.astype("f4"))

    def channel(x):
        return w(x.shape[1], *[1] * rank)

    def conv(x):
        channels = x.shape[1]
        groups = rng.choice([1, 1, channels, math.gcd(channels, 6)])
        filters = groups * rng.choice([1, 1, 3] if groups > 6 else [1, 8, 17, 36])
        op = ir.Conv(some(1, 2), some(0, 2), some(0, 2), some(1, 2), groups)
        bias = [w(filters)] * rng.randint(0, 1)
        return b.apply(op, x, w(filters, channels // groups, *some(1, 3)), *bias)

    def pool(x):
        window = some(2, 3), some(1, 2), some(0, 1), some(0, 1), some(1, 1)
        flags = rng.random() < 0.5, rng.random() < 0.5
        return b.apply(ir.PoolNd(rng.choice(list(ir.PoolMode)), *window, *flags), x)

    def batch_norm(x):
        count = x.shape[1]
        return b.batch_norm(x, w(count), w(count), w(count), w(count, least=0.5))

    def residual(x):
        count = x.shape[1]
        op = ir.Conv(*[[n] * rank for n in (1, 0, 0, 1)], 1)
        return b.relu(x + b.apply(op, x, w(count, count, *[1] * rank)))

    def shuffle(x):
        if rank == 1 or x.shape[1] % 2:
            return x
        halves = x.reshape(x.shape[0], 2, -1, *x.shape[2:])
        return b.swapaxes(halves, 1, 2).reshape(x.shape)

    def excite(x):
        image = residual(x)
        pooled = rng.choice([b.mean, b.max])(image, range(2, x.ndim), keepdims=True)
        return b.sigmoid(pooled) * image

    layers = [
        *[conv, conv, pool, batch_norm, residual, shuffle, excite, b.relu, b.gelu],
        lambda x: conv(
            b.pad(x, [(0, 0), (0, 0), *zip(some(0, 2), some(0, 1), strict=True)])
        ),
        lambda x: b.pad(x, 1, value=0.5),
        lambda x: conv(x) * 0.5 - 1,
        lambda x: (y := conv(x)) * channel(y) + channel(y),
        lambda x: b.clamp(b.leaky_relu(x, 0.3), -0.25, 1),
        lambda x: b.unary(x, ir.UnaryFunction.HardSwish),
        lambda x: b.concat(x, b.silu(x), axis=rng.randrange(x.ndim)),
        lambda x: b.chunk(b.concat(x, x * x, axis=1), 1, 2)[1],
        lambda x: x[:, ::-1, ..., ::2],
        lambda x: b.local_response_norm(
            x, rng.randint(1, 6), 0.5, rng.choice([0.75, 1]), 1
        ),
    ]
    shape = rng.randint(1, 2), rng.choice([1, 3, 8, 42]), *some(side // 2, side)
    x = b.input("x", opwire.TensorSpec(shape))
    for _ in range(nodes):
        with suppress(opwire.ShapeMismatch):  # the image has become too small
            y = rng.choice(layers)(x)
            x = y if y.shape[1] < 120 else x
    b.output(x, "image")
    rows = x.reshape(x.shape[0], -1)
    b.output(b.matmul(rows, w(5, rows.shape[1])), "scores")
    return b.build(), {"x": numbers.normal(size=shape).astype("f4")}
