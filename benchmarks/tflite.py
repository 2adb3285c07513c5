"""Time a codec from TFLite's .fbs beside the object API that flatc generates for it.

    pip install -e '.[dev,codec-peers]'
    python benchmarks/tflite.py [MODEL.tflite ...]

The peer is LiteRT's `schema_py_generated`, with NumPy. It leaves each vector of
numbers in the file, as `copy=False` does with bytes. The schema and the models come
from PyPI's wheels: see tests/helpers/real_schemas.py.
"""

import dataclasses
import mmap
import re
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import flatbuffers
from ai_edge_litert.schema_py_generated import ModelT
from timing import race, show

import opwire_schema

sys.path.append(str(Path(__file__).resolve().parents[1] / "tests"))
from helpers.real_schemas import tflite_models, tflite_schema

MODELS = "face_detection_short_range", "face_landmark_with_attention"


def packed(model: Any, size: int) -> bytearray:
    builder = flatbuffers.Builder(size)  # so that it never has to grow
    builder.Finish(model.Pack(builder), file_identifier=b"TFL3")
    return builder.Output()


def speed(ir: Any, file: Path) -> None:
    data = file.read_bytes()
    ours, theirs = ir.deserialize(data), ModelT.InitFromPackedBuf(data)
    decoders = {
        "engine": lambda: ir.deserialize(data),
        "engine, copy=False": lambda: ir.deserialize(data, copy=False),
        "flatc": lambda: ModelT.InitFromPackedBuf(data),
    }
    encoders = {
        "engine": lambda: ir.serialize(ours),
        "flatc": lambda: packed(theirs, len(data) + 65536),
    }
    for verb, works in ("Decode", decoders), ("Encode", encoders):
        pairs = [(name, "flatc") for name in works if name != "flatc"]
        show(f"{verb} {file.name}, {len(data) / 1e6:.1f} MB", race(works, 21), *pairs)


def private_bytes() -> int:
    [kilobytes] = re.findall(r"RssAnon:\s*(\d+)", Path("/proc/self/status").read_text())
    return int(kilobytes) * 1024


def opening(ir: Any, file: Path) -> None:
    model = ir.deserialize(file.read_bytes())
    buffers = [*model.buffers, *[ir.Buffer(bytes(1 << 20))] * 1000]
    with tempfile.TemporaryFile() as large:
        large.write(ir.serialize(dataclasses.replace(model, buffers=buffers)))
        large.flush()
        before, start = private_bytes(), time.perf_counter()
        data = mmap.mmap(large.fileno(), 0, access=mmap.ACCESS_READ)
        model = ir.deserialize(data, copy=False)
        seconds, added = time.perf_counter() - start, private_bytes() - before
    print(
        f"\nOpen a model of {len(data) / 1e9:.2f} GB: {seconds * 1e3:.0f} ms,",
        f"{added / 1e6:.1f} MB of private memory",
    )


if __name__ == "__main__":
    package = opwire_schema.load(tflite_schema())
    files = [*map(Path, sys.argv[1:])] or [tflite_models()[name] for name in MODELS]
    for each in files:
        speed(package, each)
    if sys.platform == "linux":
        opening(package, files[0])
