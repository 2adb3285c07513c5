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


def random_quantized_network(seed, side=10, nodes=5):
    """A program of 8-bit layers over lines or images, and its inputs."""
    rng, b = random.Random(seed), opwire.Builder(f"quantized network {seed}")
    numbers, names = np.random.default_rng(seed), (f"w{n}" for n in itertools.count())
    rank = rng.choice([1, 2, 2])

    def some(low, high):
        return [rng.randint(low, high) for _ in range(rank)]

    def constant(values, dtype):
        return b.constant(next(names), np.asarray(values).astype(dtype))

    def codes(dtype, *shape, spread=128):
        middle = 128 * (dtype == "uint8")
        return constant(middle + numbers.integers(-spread, spread, shape), dtype)

    def quantized(x):
        """Codes, their scale and their zero."""
        if rng.random() < 0.3:
            return b.apply(ir.DynamicQuantize(), x)
        zero = codes(rng.choice(["int8", "uint8"]), spread=20)
        grid = constant(rng.uniform(0.01, 0.05), "f4"), zero
        return b.apply(ir.QuantizeLinear(0), x, *grid), *grid

    def rounded(x):
        return b.apply(ir.DequantizeLinear(0), *quantized(x))

    def product(op, x, filters, *window):
        dtype, trailing = rng.choice(["int8", "uint8"]), [1] * (len(window) - 1)
        x, scale, zero = quantized(x)
        own = rng.choice([(), (filters,)])
        w_zero = rng.choice([codes(dtype, *own, spread=9), constant(0, dtype)])
        bias = [constant(numbers.integers(-999, 999, filters), "i4")] * rng.randint(
            0, 1
        )
        sums = b.apply(op, x, codes(dtype, filters, *window), zero, w_zero, *bias)
        factors = numbers.uniform(0.005, 0.02, (*own, *trailing))
        y = sums.astype("float32") * (
            scale * constant(factors / math.prod(window) ** 0.5, "f4")
        )
        shift = constant(numbers.normal(size=(filters, *trailing)), "f4")
        return rng.choice([y, y + shift])

    def conv(x):
        channels = x.shape[1]
        groups = rng.choice([1, 1, channels, math.gcd(channels, 6)])
        filters = groups * rng.choice([1, 1, 2] if groups > 6 else [1, 8, 17, 70])
        op = ir.IntegerConv(some(1, 2), some(0, 2), some(0, 2), some(1, 2), groups)
        return product(op, x, filters, channels // groups, *some(1, 3))

    def residual(x):
        op = ir.IntegerConv(*[[n] * rank for n in (1, 0, 0, 1)], 1)
        y = product(op, x, x.shape[1], x.shape[1], *[1] * rank)
        return rng.choice([rounded, b.relu])(y) + rng.choice([rounded(x), x])

    def joined(x):
        x, *grid = quantized(x)
        return b.apply(ir.DequantizeLinear(0), b.concat(x, x, axis=1), *grid)

    layers = [
        conv,
        conv,
        residual,
        joined,
        rounded,
        lambda x: b.leaky_relu(conv(x), 0.3),
    ]
    shape = rng.randint(1, 2), rng.choice([1, 3, 8, 42]), *some(side // 2, side)
    x = b.input("x", opwire.TensorSpec(shape))
    for _ in range(nodes):
        with suppress(opwire.ShapeMismatch):  # the image has become too small
            y = rng.choice(layers)(x)
            x = y if y.shape[1] < 150 else x
    b.output(quantized(x)[0], "image")
    rows = x.reshape(x.shape[0], -1)
    b.output(product(ir.IntegerMatmul(), rows, 5, rows.shape[1]), "scores")
    return b.build(), {"x": numbers.normal(size=shape).astype("f4")}


def recurrent_layer(op, times, batch, directions, units, lengths=None):
    """A program of one recurrent layer, and its inputs. `lengths` is their dtype."""
    rng, b = np.random.default_rng(units), opwire.Builder(op.cell.name)
    rows = units * {"Rnn": 1, "Gru": 3, "Lst": 4}[op.cell.name[:3]]
    inputs = {"x": rng.normal(size=(times, batch, 7)).astype("f4")}
    for name in "hc"[: rows // units // 4 + 1]:
        inputs[name] = rng.normal(size=(directions, batch, units)).astype("f4")
    if lengths:
        inputs["lengths"] = rng.integers(times + 1, size=batch).astype(lengths)
    x, *rest = (
        b.input(k, opwire.TensorSpec(v.shape, v.dtype)) for k, v in inputs.items()
    )
    weights = [
        b.constant(name, np.float32(rng.normal(size=(directions, *s)) / s[-1] ** 0.5))
        for name, s in [("w", (rows, 7)), ("r", (rows, units)), ("bias", (2 * rows,))]
    ]
    for index, each in enumerate(b.apply(op, x, *weights, *rest)):
        b.output(each, f"y{index}")
    return b.build(), inputs
