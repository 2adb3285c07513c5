"""Time an edit of a TFLite model beside flatc's object API, and at ten times the size.

    pip install -e '.[dev,codec-peers]'
    python benchmarks/editing.py

The peer only unpacks and packs. Ours also redirects, removes an op and prunes.
"""

import gc
import mmap
import shutil
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

from ai_edge_litert.schema_py_generated import ModelT
from tflite import MODELS, packed, private_bytes
from timing import race, show

import opwire_schema
from opwire_schema._data.codec import Codec
from opwire_schema._data.comparing import compare
from opwire_schema._data.outline import Outline
from opwire_schema._language import load_schema

sys.path.append(str((ROOT := Path(__file__).resolve().parents[1]) / "tests"))
from helpers.real_schemas import tflite_models, tflite_schema


def round_trip(ir: Any, data: Any, with_pass: bool) -> bytes:
    model = ir.thaw(ir.deserialize(data, copy=False))
    graph = model.subgraphs[0]
    graph.tensors.append(graph.tensors.pop(0))  # which renumbers every tensor
    if with_pass:
        op = graph.operators.pop(len(graph.operators) // 2)
        ir.redirect(model, op.outputs[0], op.inputs[0])
        ir.prune(model)
    written: bytes = ir.serialize(ir.freeze(model))
    return written


def speed(ir: Any, file: Path) -> None:
    data = file.read_bytes()
    works = {
        "renumber": lambda: round_trip(ir, data, with_pass=False),
        "redirect, prune": lambda: round_trip(ir, data, with_pass=True),
        "flatc": lambda: packed(ModelT.InitFromPackedBuf(data), len(data) + 65536),
    }
    pairs = [(name, "flatc") for name in works if name != "flatc"]
    show(f"Read, edit and write {file.name}", race(works, 21), *pairs)


def memory(ir: Any, file: Path) -> None:
    model = ir.thaw(ir.deserialize(file.read_bytes()))
    model.buffers += [ir.Buffer(bytes(1 << 20))] * 1000
    with tempfile.TemporaryFile() as large:
        large.write(ir.serialize(ir.freeze(model)))
        large.flush()
        data, before = (
            mmap.mmap(large.fileno(), 0, access=mmap.ACCESS_READ),
            private_bytes(),
        )
        model = ir.thaw(ir.deserialize(data, copy=False))
        model.buffers.reverse()
        for buffer in model.buffers:
            buffer.size = 1
        frozen, added = ir.freeze(model), private_bytes() - before
    print(
        f"\nThaw, edit, freeze {len(frozen.buffers):,} buffers of a mapped model of",
        f"{len(data) / 1e9:.2f} GB: {added / 1e6:.1f} MB of private memory",
    )


def growth(ir: Any, schema: Path, file: Path, copies: int) -> tuple[float, float]:
    """Seconds to prune and to compare, on one graph with so many copies of the ops."""
    value = ir.deserialize(file.read_bytes())
    model, *others = (ir.thaw(value) for _ in range(copies))
    graph = model.subgraphs[0]
    for other in others:
        graph.tensors += other.subgraphs[0].tensors
        graph.operators += other.subgraphs[0].operators
        model.buffers += other.buffers
        model.operator_codes += other.operator_codes
    for number, tensor in enumerate(graph.tensors):
        tensor.name += f".{number}"
    files = [schema.with_name(name) for name in "ab"]
    files[0].write_bytes(ir.serialize(ir.freeze(model)))
    del graph.operators[::20]
    gc.collect()
    start = time.process_time()
    ir.prune(model)
    pruning = time.process_time() - start
    files[1].write_bytes(ir.serialize(ir.freeze(model)))

    codec = Codec(load_schema(schema))
    values = [codec.deserialize(each.read_bytes()) for each in files]
    start = time.process_time()
    assert compare(*(Outline(codec, each) for each in values))
    return pruning, time.process_time() - start


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        shutil.copy(ROOT / "examples/formats/tflite.refs.yaml", folder)
        fbs = shutil.copyfile(tflite_schema(), Path(folder, "tflite.fbs"))
        package = opwire_schema.load(fbs)
        models = [tflite_models()[name] for name in MODELS]
        for each in models:
            speed(package, each)
        if sys.platform == "linux":
            memory(package, models[0])
        small, large = (growth(package, fbs, models[0], n) for n in (10, 100))
    print("\nAt ten times the size")
    for name, one, ten in zip(("prune", "compare"), small, large, strict=True):
        print(f"  {name:10}{one:8.2f} s{ten:8.2f} s{ten / one:8.1f} times")
