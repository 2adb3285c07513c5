"""Program files: loaded, shown, planned and run."""

import dataclasses
import hashlib
import json
import struct
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

import opwire
import opwire_program as stored

from . import graph
from ._common import FOLDER, MEMORY_LIMIT, as_file, command, no_refusal, pick

REFUSALS = (opwire.OpwireError,)
RAW_SHARE = 0.2
QUICK = 60
WORDS = [*graph.WORDS, "batch", "n", "2*n", "input", "output", "weight"]

_SEALED_FROM = 48  # after the magic, the version, the length and the checksum


def _sealed(data: bytes) -> bytes:
    """With the checksum right, as a writer who means harm would have it."""
    length = int.from_bytes(data[8:16], "little")
    digest = hashlib.sha256(data[_SEALED_FROM:length]).digest()
    return data[:16] + digest + data[_SEALED_FROM:]


def parse(data: bytes) -> Any:
    tree = stored.to_dict(
        stored.deserialize(data[: struct.unpack_from("<8xQ", data)[0]])
    )
    tree["blobs"] = [blob["length"] for blob in tree["blobs"]]
    del tree["length"], tree["sha256"]
    return graph.parse(json.dumps(tree).encode())


def write(tree: Any) -> bytes:
    tree = json.loads(json.dumps(tree))
    latest = graph.assigned_once(tree["graph"]["nodes"])
    tree["outputs"] = [latest.get(name, name) for name in tree["outputs"]]
    blobs = [bytes(min(length, 4096)) for length in tree["blobs"]]
    listed = [
        {"length": len(b), "sha256": [*hashlib.sha256(b).digest()]} for b in blobs
    ]
    header = stored.from_dict(tree | {"length": 0, "sha256": [0] * 32, "blobs": listed})
    length = len(stored.serialize(header))
    data = stored.serialize(dataclasses.replace(header, length=length))
    for blob in blobs:
        data += bytes(-len(data) % 64) + blob
    return _sealed(data)


def seeds() -> Iterator[bytes]:
    """The graph target's, with symbols for the inputs' axes where that can be."""
    for tree in map(graph.parse, graph.seeds()):
        for symbols in "nmkj", "n", "":
            with suppress(opwire.OpwireError):
                data = write(_header(tree, [{"Symbol": {"name": s}} for s in symbols]))
                opwire.load_program(as_file(data, "program"))
                yield data
                break


def _header(tree: Any, first: list[Any]) -> Any:
    header: Any = {"inputs": [], "weights": [], "constants": [], "blobs": []}
    for value in tree["given"]:
        shape = [{"Fixed": {"length": length}} for length in value["shape"]]
        declared = {"name": value["name"], "dtype": value["dtype"], "shape": shape}
        size = graph.filled(value["shape"], value["dtype"]).nbytes
        if not value["weight"]:
            shape[: len(first)] = first[: len(shape)]
            header["inputs"].append(declared | {"role": "input"})
        elif size > 64:
            header["weights"].append(declared | {"role": "weight"})
        else:
            blob = {"blob": len(header["blobs"])}
            header["constants"].append(
                {"declaration": declared | {"role": "constant"}} | blob
            )
            header["blobs"].append(size)
    header |= {"name": "seed", "max_memory_bytes": 1 << 20, "deterministic": False}
    outputs = tree["nodes"][-1]["outputs"]
    return header | {"outputs": outputs, "graph": {"nodes": tree["nodes"]}}


def check(data: bytes) -> None:
    path = as_file(_sealed(data), "program")
    program = opwire.load_program(path)
    symbols = sorted({name for s in program.inputs.values() for name in s.symbols})
    dims = {name: pick(data + name.encode(), [6, 6, 6, 12, 1, 0]) for name in symbols}
    with suppress(opwire.OpwireError):
        _show(path, dims, pick(data, range(32)))

    inputs, weights = (
        {name: graph.filled(s.bind(dims).shape, s.dtype) for name, s in specs.items()}
        for specs in (program.inputs, program.weights)
    )
    contract = opwire.Contract(MEMORY_LIMIT, program.contract.deterministic)
    session = opwire.Session(program, weights=weights, contract=contract, context=8)
    for name, result in session.run(inputs).items():
        assert np.ndim(result) == len(program.outputs[name].shape)


def _show(path: Path, dims: dict[str, int], choice: int) -> None:
    bound = [f"--dim={name}={length}" for name, length in dims.items()]
    if choice < 3:
        with no_refusal():
            command("inspect", path, "--format", ("text", "json", "dot")[choice])
    elif choice < 9:
        style = ("text", "json")[choice % 2]
        command("plan", path, "--format", style, *bound[: choice // 2 - 1])
    elif choice == 9:
        command("plan", path, "--svg", FOLDER / "plan.svg", *bound)
