"""Every op with operands of random sizes, up to some hundred thousand elements."""

import numpy as np

import opwire_graph as ir


def op_cases(seed):
    """A list of (op, operands, the number of results)."""
    rng = np.random.default_rng(seed)

    def n(low, high):
        return int(rng.integers(low, high + 1))

    def f(*shape):
        return rng.random(shape, np.float32) * 4 - 2

    def whole(*shape, below=50, dtype=np.int64):
        return rng.integers(0, below, shape, dtype)

    def some(count, low, high):
        return tuple(n(low, high) for _ in range(count))

    rows, width = [(n(200, 300), 2 * n(200, 400)), (2, 2 * n(50_000, 70_000))][seed % 2]
    x, gain = f(2, rows // 2, width), f(width)
    outer = 3 if width > 1000 else n(400, 900)
    w, w_down = f(outer, width) / width**0.5, f(n(50, 99), outer) / outer**0.5
    c = 4 * n(2, 5)
    image, channel = f(2, c, 2 * n(40, 70), 2 * n(40, 70)), f(c)
    line, volume = f(2, c, n(5000, 9000)), f(1, c, *some(3, 12, 20))
    k2, k3, k = some(2, 1, 4), some(3, 1, 3), n(1, 5)
    queries, keys = n(150, 250), n(250, 700)
    q, kv, full = f(2, 4, queries, 16), f(2, 2, keys, 16), f(2, 4, keys, 16)
    blocks, bits = f(n(100, 150), 512), n(2, 8)
    side = n(100, 200)
    scale = float(rng.choice([0.3, 0.5, 0.7, 1.004, 1.3, 2, 2.5]))

    def conv(kind, rank, kernel):
        return kind(kernel, some(rank, 1, 2), some(rank, 0, 2), some(rank, 1, 2), 2)

    unary = [ir.Silu(), ir.Gelu(False), ir.Gelu(True), ir.Relu(), ir.Sigmoid()]
    unary += [ir.Tanh(), ir.LeakyRelu(0.25), ir.Glu(), ir.Clamp(-0.5, 1)]
    unary += [ir.NanToNum(0, 1, -1), ir.Softmax(n(-3, 2)), ir.Argmax(n(-3, 2))]
    unary += [ir.Transpose([2, 0, 1]), ir.Permute([1, 0, 2]), ir.Reshape([-1, 2])]
    methods = [ir.Greedy(), ir.Temperature(0.8), ir.TopK(5, 1), ir.TopP(0.9, 1)]
    unary += [ir.Sample(method) for method in (*methods, ir.MinP(0.1, 1))]
    pool = k2, some(2, 1, 3), tuple(length // 2 for length in k2)
    cases = [
        *[(op, [x]) for op in unary],
        *[(op, [x, gain + 3]) for op in (ir.Add(), ir.Sub(), ir.Mul(), ir.Div())],
        *[(op, [x, -x]) for op in (ir.SwiGlu(), ir.GeGlu(), ir.Concat(n(0, 2)))],
        *[(op, [x, w, -w, w_down]) for op in (ir.SwiGlu(), ir.GeGlu())],
        (ir.Mul(), [whole(rows, width), whole(width)]),
        (ir.Matmul(), [x, w]),
        (ir.Matmul(), [q, full]),
        (
            ir.Matmul(),
            [whole(side, 60, dtype=np.int32), whole(400, 60, dtype=np.int32)],
        ),
        (ir.ReshapeLike([-2, -1], [0]), [x, gain]),
        (ir.Split(2, [7, width - 7]), [x], 2),
        (ir.Chunk(2, 2), [x], 2),
        (ir.Sdpa(4, 2, 16, True), [q, kv, -kv]),
        (ir.Sdpa(4, 2, 16, False), [q, kv, -kv, f(4, 1, keys)]),
        (ir.FlashAttention(4, 2, 16), [q, kv, -kv]),
        (ir.SdpaSliding(4, 2, 16, n(9, 300)), [q, kv, -kv]),
        (ir.SdpaCross(4, 16), [q, full, -full]),
        (ir.SdpaWindow(4, 16, n(30, 300)), [full, -full, full]),
        (ir.KvCompress(64, bits), [blocks], 2),
        (ir.KvDecompress(64, bits), [whole(900, 32 * bits, dtype=np.uint8), f(900, 4)]),
        (ir.Rope(64, 2 * n(1, 32), 1e4), [f(side, n(1, 40), 64), whole(side)]),
        (ir.SinusoidalEmbed(2 * n(100, 200)), [f(3, side)]),
        (ir.RelativePosEmbedding(32), [f(1, 3, queries, keys), f(32, 3)]),
        (ir.RmsNorm(1e-5), [x, gain]),
        (ir.LayerNorm(1e-5), [x, gain, -gain]),
        (ir.AdaLN(), [x, f(2, 1, width), gain]),
        (ir.BatchNorm(1e-5, 0.1), [image, channel, f(c), f(c), channel + 2.5]),
        (ir.GroupNorm(4, 1e-5), [image, channel, f(c)]),
        (ir.InstanceNorm(1e-5), [line, channel]),
        (ir.PRelu(), [image, channel]),
        (ir.Conv1d(k, n(1, 2), n(0, 3), n(1, 3), 2), [line, f(6, c // 2, k), f(6)]),
        (conv(ir.Conv2d, 2, k2), [image, f(6, c // 2, *k2)]),
        (conv(ir.Conv3d, 3, k3), [volume, f(6, c // 2, *k3), f(6)]),
        (ir.ConvTranspose2d(*pool), [image, f(c, 5, *k2), f(5)]),
        (ir.CausalConv1d(k), [line, f(8, c // 4, k)]),
        (ir.DepthwiseConv(k, n(1, 2)), [image, f(c, 1, k, k), channel]),
        *[(ir.Pool(mode, *pool), [image]) for mode in ir.PoolMode],
        *[(ir.Interpolate(mode, scale), [image]) for mode in ir.InterpolateMode],
        (ir.PixelShuffle(2), [image]),
        (ir.PixelUnshuffle(2), [image]),
        (ir.PatchEmbed(k), [image, f(9, c, k, k), f(9)]),
        (ir.Unpatchify(), [f(2, image[0, 0].size // 4, 4 * c), image]),
        (ir.TokenEmbed(), [whole(3, 900, dtype=np.int32), f(50, side)]),
        (ir.PosEmbed(), [whole(900), f(50, side)]),
        (ir.NoiseSchedule(), [x, np.array(0.5, "f4"), np.array(2, "f4")]),
        (ir.FlowStep(), [x, gain, -x]),
        *[(ir.Quantize(dtype), [blocks]) for dtype in ir.DType],
        (ir.Dequantize(), [whole(rows, width, dtype=np.int8)]),
        (ir.LoraApply(3, 2), [x, f(2, 1, outer), w[:3], f(outer, 3)]),
        (ir.Kron(), [f(*some(2, 20, 30)), f(2, *some(2, 10, 20))]),
        (ir.MatrixInverse(), [f(3, side, side) + 40 * np.eye(side, dtype="f4")]),
        (ir.FusedNormMatmul(1e-5), [x, gain, w]),
        (ir.FusedSkipNorm(1e-5), [x, 2 * x, gain], 2),
        (ir.FusedSwiGlu(), [x, w, -w]),
        *_general_cases(f, whole, n, x, gain, image, (q, full)),
        *_quantized_cases(f, whole, x, w, image),
        *_recurrent_cases(f, whole, n),
        (ir.Branch(1), [x, -x, np.array(seed % 2 == 0)]),
        (ir.Require(ir.AxisLength(0, 2), ir.AxisLength(1, 0), "one width"), [x, gain]),
    ]
    return [(op, operands, *(count or [1])) for op, operands, *count in cases]


def _general_cases(f, whole, n, x, gain, image, heads):
    """The ops that are no part of glia."""
    u, b = ir.UnaryFunction, ir.BinaryFunction
    (_, rows, width), channels = x.shape, image.shape[1]
    mask, counts = x > 0, whole(*x.shape) + 1
    logic = b.And, b.Or, b.Xor
    at, window = whole(9000, 2, below=1), ((2, 1), (1, 0), (0, 2), (1, 2))
    q, k = heads

    def fixed(*lengths):
        return [ir.FixedLength(length) for length in lengths]

    def resize(kind, length):
        grid = ir.ResizeGrid.HalfPixel
        return ir.Resize(n(2, 3), *fixed(length), kind, grid, antialias=True)

    return [
        *[(ir.Unary(each), [mask if each is u.Not else abs(x)]) for each in u],
        *[(ir.Binary(each), [abs(x), gain + 3]) for each in b if each not in logic],
        *[(ir.Binary(each), [mask, gain > 0]) for each in logic],
        *[
            (ir.Binary(each), [counts, whole(width, below=3) + 1])
            for each in (b.Pow, b.TruncDiv)
        ],
        (ir.Where(), [mask, x, gain]),
        (ir.Cast(ir.ScalarType.Int32), [x]),
        *[(ir.Reduce(each, [n(-3, 2)]), [x]) for each in ir.Reduction],
        (ir.Reduce(ir.Reduction.Sum, [0], True), [counts]),
        *[(ir.Cumsum(n(0, 2)), [each]) for each in (x, counts)],
        (ir.TopValues(2, 2 * n(0, 1)), [x], 2),
        (ir.Lengths([ir.AxisLength(0, 1)]), [x]),
        (ir.Iota(ir.AxisLength(0, 2)), [x]),
        (ir.Broadcast([*fixed(3), ir.AxisLength(0, 0)]), [gain, gain]),
        (ir.StridedSlice(fixed(1, 0, 0), [-1, 1, 2], fixed(2, rows, width // 2)), [x]),
        (ir.Gather(2), [x, whole(3, 90)]),
        (ir.GatherElements(2), [x, counts]),
        (ir.GatherNd(), [image[..., :4, :4].copy(), at]),
        (ir.ScatterNd(ir.Reduction.Sum), [f(300, 200), at, f(9000)]),
        *[
            (ir.PadAxes([0, 1, 2, 3], [1, 0, 0, 9], mode), [image])
            for mode in ir.PadMode
        ],
        (ir.Conv(*window, 2), [image, f(6, channels // 2, 3, 2), f(6)]),
        *[
            (ir.PoolNd(mode, (3, 3), *window, True, False), [image])
            for mode in ir.PoolMode
        ],
        *[(resize(kind, n(30, 200)), [image]) for kind in ir.ResizeFilter],
        (ir.LocalResponseNorm(n(1, 6), 0.1, 0.75, 1), [image]),
        (ir.SdpaScaled(0.3, True), [q, k, -k, f(4, 1, k.shape[2])]),
    ]


def _quantized_cases(f, whole, x, w, image):
    def codes(*shape, dtype=np.uint8):
        return np.asarray(whole(*shape, below=256)).astype(dtype)

    width, conv = x.shape[-1], ir.IntegerConv((2, 1), (1, 0), (0, 2), (1, 2), 2)
    filters = codes(6, image.shape[1] // 2, 3, 2, dtype=np.int8)
    bias = whole(6, dtype=np.int32)
    return [
        (ir.QuantizeLinear(), [x, np.array(0.01, "f4"), codes()]),
        (ir.DequantizeLinear(-1), [codes(*x.shape), f(width), codes(width)]),
        (ir.DynamicQuantize(), [x], 3),
        (ir.IntegerMatmul(), [codes(*x.shape), codes(*w.shape), codes(), codes()]),
        (conv, [codes(*image.shape), filters, codes(), codes(6, dtype=np.int8), bias]),
    ]


def _recurrent_cases(f, whole, n):
    batch, units, cells = n(100, 150), n(60, 90), ir.RecurrentCell
    x, lengths = f(3, batch, 7), whole(batch, below=4)
    for cell, gates, count in (cells.Rnn, 1, 1), (cells.Gru, 3, 1), (cells.Lstm, 4, 2):
        rows, states = gates * units, [f(2, batch, units)] * count
        weights = f(2, rows, 7), f(2, rows, units) / units, f(2, 2 * rows)
        yield ir.Recurrent(cell), [x, *weights, *states, lengths], 1 + count
