"""Decode .pyc files beside `marshal`, and the JDK's class files beside construct.

    pip install -e '.[dev,codec-peers]'
    python benchmarks/bytecodes.py [pyc] [jvm]

It needs CPython 3.11 and a JDK.
"""

import marshal
import sys
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from types import ModuleType

from timing import Work, race, show, show_scaling

import opwire_schema

ROOT = Path(__file__).resolve().parents[1]
sys.path.append(str(ROOT / "tests"))
PYC_HEADER_BYTES = 16


def load(name: str) -> ModuleType:
    package = opwire_schema.load(ROOT / f"examples/formats/{name}.yaml")
    assert package.uses_engine()
    return package


def each_of(files: Sequence[bytes], decode: Callable[[bytes], object]) -> Work:
    def work() -> None:
        for data in files:
            decode(data)

    return work


def title(files: Sequence[bytes], what: str) -> str:
    return f"Decode {len(files):,} {what}, of {sum(map(len, files)):,} bytes"


def pyc() -> None:
    from helpers.example_formats import standard_library

    ir, files = load("pyc"), [*standard_library().values()][::4]
    bodies = [data[PYC_HEADER_BYTES:] for data in files]
    contenders = {
        "engine": each_of(files, ir.deserialize),
        "marshal": each_of(bodies, marshal.loads),
    }
    show(title(files, ".pyc files"), race(contenders, 7), ("engine", "marshal"))

    modules = [*map(ir.deserialize, files[:200])]
    one, ten = (
        replace(modules[0], code=ir.Tuple(False, [each.code for each in modules] * n))
        for n in (1, 10)
    )
    show_scaling(ir, one, ten)


def jvm() -> None:
    import jvm_peer

    from helpers.example_formats import code_attributes, java_base

    ir, files = load("jvm"), [*java_base().values()][::20]
    classes, codes = [*map(ir.deserialize, files)], []
    for data, ours in zip(files, classes, strict=True):
        theirs = jvm_peer.CLASS_FILE.parse(data)
        assert len(theirs.constants) == len(ours.constants)
        codes += code_attributes(ir, data)
    for data in codes:
        tags = [each.TAG for each in ir.deserialize(data, ir.Code).instructions]
        assert tags == [each.tag for each in jvm_peer.CODE.parse(data).instructions]

    for what, inputs, decode, peer in (
        ("class files", files, ir.deserialize, jvm_peer.CLASS_FILE),
        ("Code attributes", codes, lambda d: ir.deserialize(d, ir.Code), jvm_peer.CODE),
    ):
        contenders = {
            "engine": each_of(inputs, decode),
            "construct": each_of(inputs, peer.parse),
        }
        show(title(inputs, what), race(contenders, 5), ("engine", "construct"))

    # The larger class has nearly as many members as its u16 counts allow.
    members = ([method for each in classes for method in each.methods] * 10)[:6500]
    one, ten = (
        replace(classes[0], fields=members * n, methods=members * n) for n in (1, 10)
    )
    show_scaling(ir, one, ten)


if __name__ == "__main__":
    parts = {"pyc": pyc, "jvm": jvm}
    for name in sys.argv[1:] or parts:
        parts[name]()
