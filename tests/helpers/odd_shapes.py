"""The cases of op_cases at other lengths: tiny, lopsided, and all in between."""

import dataclasses
import math
import random
from contextlib import suppress

import numpy as np

import opwire
from helpers.graphs import graph
from helpers.op_cases import op_cases

MOST_ELEMENTS = 300_000  # in one value


def odd_cases(seed, tries=100):
    """For each op that `tries` new sets of lengths suit: a graph, and its inputs."""
    rng = random.Random(seed)
    for op, operands, count in op_cases(seed % 2):
        for _ in range(tries):
            with suppress(opwire.OpwireError):
                if case := _stretched(rng, op, operands, count):
                    yield case
                    break


def _stretched(rng, op, operands, count):
    """Equal lengths stay equal, in the operands and in the op's attributes."""
    lengths = {}
    for old in sorted({n for x in operands for n in x.shape}):
        top = rng.choice([3, 20, 200, MOST_ELEMENTS])
        lengths[old] = rng.choice([old, 1, *[int(top ** rng.random())] * 3])
    shapes = [tuple(lengths[n] for n in x.shape) for x in operands]
    if max(map(math.prod, shapes)) > MOST_ELEMENTS:
        return None
    attributes = {name: getattr(op, name) for name in op.__match_args__}
    changed = {k: lengths.get(v, v) for k, v in attributes.items() if type(v) is int}
    op = dataclasses.replace(op, **changed) if rng.random() < 0.8 else op

    names = [f"x{index}" for index in range(len(operands))]
    nodes = graph((op, " ".join(names), " ".join(f"y{n}" for n in range(count))))
    floats = rng.choice(["f4", "f4", "f2"])
    dtypes = [floats if x.dtype.kind == "f" else x.dtype for x in operands]
    each = map(opwire.TensorSpec, shapes, map(np.dtype, dtypes))
    specs = dict(zip(names, each, strict=True))
    plan = opwire.plan(nodes, inputs=specs, backend="numpy")
    if max(value.spec.size for value in plan.values.values()) > MOST_ELEMENTS:
        return None
    if plan.peak_memory_bytes > 200 * MOST_ELEMENTS or _is_slow(op, shapes):
        return None
    return nodes, {
        name: np.resize(x if x.dtype.kind == "f" else 0 * x, shape).astype(dtype)
        for name, x, shape, dtype in zip(names, operands, shapes, dtypes, strict=True)
    }


def _is_slow(op, shapes):
    """Some ops pair each element of one operand with each of another."""
    is_pairwise = hasattr(op, "num_heads") or hasattr(op, "kernel")
    return is_pairwise and math.prod(map(math.prod, shapes[:2])) > 1e9
