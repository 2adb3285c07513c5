"""Graphs that decode but make no sense, through the planner and both backends.

An input is JSON: the nodes, and the values that they are given, by name.
"""

import json
import math
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any
from unittest import mock

import numpy as np

import opwire
import opwire_graph as ir
from helpers.graphs import graph
from helpers.locations import DATA
from helpers.random_graphs import random_program
from opwire._tensors.dtypes import DTYPE_NAMES, DTYPES

from ._common import MEMORY_LIMIT, pick

REFUSALS = (opwire.OpwireError, ir.EncodeError)
RAW_SHARE = 0
QUICK = 200
WORDS = [*DTYPES, "input_ids", "pos"]

_MOST_VALUES = 1 << 16


def assigned_once(nodes: Any) -> dict[str, str]:
    """In a tree a node may assign to a name again, so any nodes in a row form a chain.

    This gives each such result a name of its own, and returns the latest names.
    """
    latest: dict[str, str] = {}
    for index, node in enumerate(nodes):
        node["inputs"] = [latest.setdefault(name, name) for name in node["inputs"]]
        for name in node["outputs"]:
            latest[name] = f"{name}@{index}" if name in latest else name
        node["outputs"] = [latest[name] for name in node["outputs"]]
        node["id"] = index
    return latest


def parse(data: bytes) -> Any:
    return json.loads(re.sub(rb"@\d+", b"", data))


def write(tree: Any) -> bytes:
    tree = json.loads(json.dumps(tree))  # in which no two places share a node
    assigned_once(tree["nodes"])
    ir.from_dict({"nodes": tree["nodes"]})
    return json.dumps(tree, separators=(",", ":")).encode()


def _seed(nodes: ir.Graph, arrays: dict[str, Any], weights: Any = ()) -> bytes:
    given = [
        {"name": n, "dtype": DTYPE_NAMES[a.dtype], "shape": a.shape}
        | {"weight": n in weights}
        for n, a in arrays.items()
    ]
    return write(ir.to_dict(nodes) | {"given": given})


def seeds() -> Iterator[bytes]:
    with np.load(DATA / "ops/arrays.npz") as arrays:
        for line in (DATA / "ops/nodes.jsonl").read_text().splitlines():
            node = ir.from_dict(json.loads(line), ir.Node)
            # Under the same names, so that nodes of two seeds can be joined.
            given = {f"x{i}": arrays[name] for i, name in enumerate(node.inputs)}
            results = " ".join(f"x{i}" for i in range(len(node.outputs)))
            one = graph((node.op, " ".join(given), results))
            stored = [n for n, a in given.items() if a.dtype == "f4" and n != "x0"]
            yield _seed(one, given, stored)
    for seed in range(8):
        program, inputs, _ = random_program(seed, nodes=6)
        constants = {name: np.array(t) for name, t in program.constants.items()}
        yield _seed(program.graph, inputs | constants, constants)
    for attention in ir.Sdpa(2, 1, 8, True), ir.SdpaSliding(2, 1, 8, 2):
        decoder = graph(
            (ir.TokenEmbed(), "input_ids x1", "x0"),
            (ir.Matmul(), "x0 x2", "h"),
            (ir.Rope(8, 8, 100), "h pos", "k"),
            (ir.KvCache(), "k k", "keys values"),
            (attention, "x0 keys values", "y0"),
        )
        weights = {"x1": np.ones((4, 16), "f4"), "x2": np.ones((8, 16), "f4")}
        yield _seed(decoder, {"input_ids": np.arange(3)} | weights, weights)


def filled(shape: Any, dtype: str) -> Any:
    """None for what is no array, or too large a one to try."""
    with suppress(TypeError, ValueError, KeyError, OverflowError):
        if all(type(n) is int for n in shape) and math.prod(shape) <= _MOST_VALUES:
            values = np.arange(math.prod(shape)).reshape(shape) ** 2 % 7 % 3
            return values.astype(DTYPES[dtype])
    return None


def check(data: bytes) -> None:
    try:
        tree = json.loads(data)
        given = {v["name"]: filled(v["shape"], v["dtype"]) for v in tree["given"]}
        stored = {v["name"] for v in tree["given"] if v["weight"]}
        nodes = {"nodes": tree["nodes"]}
    except (ValueError, TypeError, KeyError):
        return
    nodes = ir.from_dict(nodes)
    read = {name for node in nodes.nodes for name in node.inputs}
    given = {name: a for name, a in given.items() if name in read and a is not None}
    weights = {name: given.pop(name) for name in stored & given.keys()}

    options = {"weights": weights, "seed": 0, "context": 8, "threads": 2}
    options["contract"] = opwire.Contract(MEMORY_LIMIT)
    isa, rewrite = pick(data, [(i, r) for i in ("", "portable") for r in (True, False)])
    with mock.patch.dict(os.environ, OPWIRE_ISA=isa):
        native = opwire.Session(nodes, **options)
    plain = opwire.Session(nodes, backend="numpy", rewrite=rewrite, **options)
    for _ in range(2):  # the second run finds rows in the caches
        ours, theirs = (
            {name: (a.shape, a.dtype) for name, a in session.run(given).items()}
            for session in (native, plain)
        )
        assert ours == theirs
