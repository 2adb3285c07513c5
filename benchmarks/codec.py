"""Time the generated codecs beside msgspec, protobuf and Halide.

    pip install -e '.[dev,codec-peers]'
    python benchmarks/codec.py [graphs] [scaling] [halide] [imports]

Contenders take turns, and each figure is a median. A time includes releasing what was
made. The files come from the reference data: see docs/development.md.
"""

import gc
import importlib
import os
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any

from codec_peers import in_msgspec, in_protobuf
from timing import Work, peak_bytes, race, show, smollm2

import opwire_graph as ir

ROOT = Path(__file__).resolve().parents[1]
SHARED = Path(os.environ.get("OPWIRE_SHARED") or ROOT.parent / "shared")


def load_twice(name: str) -> tuple[Any, Any]:
    """A package on the engine, and a second copy of it in pure Python."""
    importlib.import_module("opwire_speedups")  # fail here if it was not built
    engine = importlib.import_module(name)
    if not engine.uses_engine():
        sys.exit("unset OPWIRE_PURE: both ways are measured")
    first = {n: sys.modules.pop(n) for n in [*sys.modules] if n.startswith(name)}
    os.environ["OPWIRE_PURE"] = "1"
    pure = importlib.import_module(name)
    assert not pure.uses_engine()
    del os.environ["OPWIRE_PURE"]
    sys.modules |= first
    return engine, pure


def both_ways(package: Any, data: bytes) -> tuple[Work, Work]:
    value = package.deserialize(data)
    return lambda: package.deserialize(data), lambda: package.serialize(value)


def graphs() -> None:
    engine, pure = load_twice("opwire_graph")
    pairs = ("engine", "msgspec"), ("engine", "protobuf"), ("pure Python", "protobuf")
    for copies, rounds in (1, 150), (100, 7):
        data = smollm2(copies)
        graph = ir.deserialize(data)
        parsers, builders = in_protobuf(graph)
        contenders = {
            "engine": both_ways(engine, data),
            "pure Python": both_ways(pure, data),
            "msgspec": in_msgspec(graph),
        }
        decoders = {name: works[0] for name, works in contenders.items()} | parsers
        encoders = {name: works[1] for name, works in contenders.items()} | builders
        for verb, works in ("Decode", decoders), ("Encode", encoders):
            show(f"{verb} {len(graph.nodes):,} nodes", race(works, rounds), *pairs)


def scaling() -> None:
    packages = dict(zip(("engine", "pure"), load_twice("opwire_graph"), strict=True))
    print(f"\n{'Per node':26}   decode   encode   decode's peak   encode's peak")
    for copies in 1, 10, 100, 1000:
        data = smollm2(copies)
        nodes = len(ir.deserialize(data).nodes)
        for name, package in packages.items():
            decode, encode = both_ways(package, data)
            gc.collect()
            rounds = max(3, 30 // copies)
            times = race({"decode": decode, "encode": encode}, rounds)
            print(
                f"  {nodes:7,} nodes, {name:9}",
                *(f"{seconds / nodes * 1e9:5.0f} ns" for seconds in times.values()),
                *(f"{peak_bytes(work) / nodes:13.0f} B" for work in (decode, encode)),
                flush=True,
            )


def halide() -> None:
    file = SHARED / "data/halide/large.hlpipe"
    if not file.exists():
        print(f"\nHalide is left out, since {file} is missing.")
        return
    data, library = file.read_bytes(), importlib.import_module("halide")
    pipeline = library.deserialize_pipeline(data)
    engine, pure = (both_ways(each, data) for each in load_twice("opwire_halide"))
    theirs = (
        lambda: library.deserialize_pipeline(data),
        lambda: library.serialize_pipeline(pipeline),
    )
    for way, verb in enumerate(("Decode", "Encode")):
        times = race({"engine": engine[way], "Halide": theirs[way]}, rounds=21)
        times |= race({"pure Python": pure[way]}, rounds=1)
        show(f"{verb} {file.name}", times, ("engine", "Halide"))


def imports() -> None:
    script = "from time import time; start = time(); import {}; print(time() - start)"
    print("\nImport from bytecode, in a new interpreter")
    for folder in sorted(p.parent for p in ROOT.glob("generated/*/__init__.py")):
        command = [sys.executable, "-c", script.format(folder.name)]
        with tempfile.TemporaryDirectory() as cache:
            settings = {"PYTHONPYCACHEPREFIX": cache, "PYTHONDONTWRITEBYTECODE": ""}
            run = partial(subprocess.check_output, command, env=os.environ | settings)
            seconds = median(float(run()) for _ in range(8))
        print(f"  {folder.name:36}{seconds * 1e3:12.0f} ms")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (graphs, scaling, halide, imports)}
    if not parts.keys() >= {*sys.argv[1:]}:
        sys.exit(__doc__)
    for chosen in sys.argv[1:] or parts:
        parts[chosen]()
