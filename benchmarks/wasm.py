"""Decode SQLite's WebAssembly module, beside a pure-Python parser and wabt.

    pip install -e '.[dev,codec-peers]'
    python benchmarks/wasm.py

It needs npm, to fetch sql.js, and wabt's `wasm-validate`.
"""

import dataclasses
import inspect
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

from timing import race, show, show_scaling
from wasm_tools import api
from wasm_tools.models import ObjdumpState
from wasm_tools.parser import BinaryReader

import opwire_schema

ROOT = Path(__file__).resolve().parents[1]
sys.path.append(str(ROOT / "tests"))


def in_wasm_tools(data: bytes) -> object:
    """The one pass that makes an object for each instruction, without its analyses."""
    collector = api._BinaryReaderJsonCollector("", ObjdumpState())
    BinaryReader(data, collector).read_module()
    return collector


def main() -> None:
    from helpers.outside_tools import sql_js

    wasm = opwire_schema.load(ROOT / "examples/formats/wasm.yaml")
    assert wasm.uses_engine()
    data = (file := sql_js() / "sql-wasm.wasm").read_bytes()
    with tempfile.NamedTemporaryFile() as empty:
        empty.write(wasm.serialize(wasm.Module([])))
        empty.flush()
        validate = partial(subprocess.run, check=True)
        contenders = {
            "engine": lambda: wasm.deserialize(data),
            "wasm-validate": lambda: validate(["wasm-validate", file]),
            "its start": lambda: validate(["wasm-validate", empty.name]),
            "pure Python": lambda: inspect.unwrap(wasm.deserialize)(data),
            "wasm-tools": lambda: in_wasm_tools(data),
        }
        times = race(contenders, rounds=5)
    times["wasm-validate"] -= times.pop("its start")
    pairs = [("engine", "wasm-tools"), ("engine", "wasm-validate")]
    show(f"Decode {len(data):,} bytes", times, *pairs, ("pure Python", "wasm-tools"))

    module = wasm.deserialize(data)
    large = dataclasses.replace(module, sections=module.sections * 10)
    show_scaling(wasm, module, large)


if __name__ == "__main__":
    main()
