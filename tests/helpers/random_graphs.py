"""Random programs, with each value worked out apart by plain NumPy in float64."""

import random

import numpy as np

import opwire


def _rms(x):
    return x / np.sqrt((x * x).mean(-1, keepdims=True) + 0.5)


def _silu(x):
    return x * (1 + np.tanh(x / 2)) / 2


def _softmax(x, axis):
    weights = np.exp(x - x.max(axis, keepdims=True))
    return weights / weights.sum(axis, keepdims=True)


class _Grower:
    def __init__(self, seed, lengths):
        self.rng, self.data = random.Random(seed), np.random.default_rng(seed)
        self.lengths, self.b = lengths, opwire.Builder(f"random{seed}")
        self.inputs, self.known = {}, []
        self.given(*[self.rng.choice(lengths) for _ in "ab"], 2, constant=False)

    def given(self, *shape, scale=1.0, constant=None):
        array = (self.data.random(shape, np.float32) * 2 - 1) * np.float32(scale)
        name = f"given{len(self.known)}"
        if self.rng.random() < 0.7 if constant is None else constant:
            value = self.b.constant(name, array)
        else:
            self.inputs[name] = array
            value = self.b.input(name, opwire.TensorSpec(shape))
        return self.keep(value, array.astype(np.float64))

    def keep(self, value, expected):
        self.known.append((value, expected))
        return value, expected

    def pick(self):
        cubes = [pair for pair in self.known if pair[1].ndim == 3]
        return self.rng.choice(cubes[-4:] if self.rng.random() < 0.8 else cubes)

    def partner(self, p):
        alike = [pair for pair in self.known if pair[1].shape == p.shape]
        if self.rng.random() < 0.8:
            return self.rng.choice(alike[-4:])
        return self.given(*p.shape[self.rng.randrange(3) :])

    def project(self, x, p, rows):
        w, m = self.given(rows, p.shape[-1], scale=p.shape[-1] ** -0.5)
        return self.b.matmul(x, w), p @ m.T

    def grow(self):
        b, rng = self.b, self.rng
        x, p = self.pick()
        axis, width = rng.randrange(3), p.shape[-1]
        rows = rng.choice(self.lengths) if width > 4 else 2
        match rng.randrange(14):
            case 0 | 1:
                y, q = self.partner(p)
                self.keep(
                    *rng.choice([lambda: (x + y, p + q), lambda: (y - x, q - p)])()
                )
            case 2:
                y, q = self.partner(p)
                self.keep(b.silu(x) * b.tanh(y), _silu(p) * np.tanh(q))
            case 3:
                self.keep(b.relu(x), np.maximum(p, 0))
            case 4 | 5:
                order = rng.sample(range(3), 3)
                self.keep(b.transpose(x, order), p.transpose(order))
            case 6:
                shape = rng.sample(p.shape, 3)
                self.keep(b.reshape(x, shape), p.reshape(shape))
            case 7:
                self.keep(b.softmax(x, axis), _softmax(p, axis))
            case 8:
                self.keep(*self.project(x, p, rows))
            case 9:
                (y, q), (gain, g) = self.partner(p), self.given(width)
                total, t = self.keep(x + y, p + q)
                self.keep(b.rms_norm(total, gain, 0.5), _rms(t) * g)
            case 10:
                gain, g = self.given(width)
                self.keep(*self.project(b.rms_norm(x, gain, 0.5), _rms(p) * g, rows))
            case 11:
                (gate, g), (up, u) = (self.project(x, p, rows) for _ in "gu")
                self.keep(b.tanh(b.silu(gate) * up), np.tanh(_silu(g) * u))
            case 12 if p.shape[axis] > 1:
                parts = b.split(x, axis, [1, p.shape[axis] - 1])
                self.keep(b.concat(*parts[::-1], axis=axis), np.roll(p, -1, axis))
            case _:
                (gain, g), mean = self.given(width), p.mean(-1, keepdims=True)
                self.keep(b.layer_norm(x, gain, eps=0.5), _rms(p - mean) * g)


def random_program(seed, lengths=(3, 4, 8), nodes=20):
    """The program, its inputs, and the outputs that it should give."""
    grower = _Grower(seed, lengths)
    for _ in range(nodes):
        grower.grow()
    chosen = [grower.known[-1], *grower.rng.sample(grower.known[:-1], 3)]
    for value, _ in chosen:
        grower.b.output(value)
    expected = {value.name: array for value, array in chosen}
    return grower.b.build(), grower.inputs, expected


def assert_matches(results, expected):
    assert results.keys() == expected.keys()
    for name, array in expected.items():
        np.testing.assert_allclose(results[name], array, rtol=1e-4, atol=1e-4)
