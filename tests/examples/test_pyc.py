"""examples/formats/pyc.yaml, judged by `marshal`."""

import marshal
import py_compile
import sys
from dataclasses import replace
from typing import get_args

import pytest

from helpers.engine_checks import all_parts
from helpers.example_formats import package, rewritten, standard_library
from helpers.outside_tools import need

HEADER_BYTES = 16


def test_every_type_that_marshal_writes():
    ir, shared = package("pyc"), [1.5, 2j]
    texts = ["a b", "a b" * 100, "\ud800", b"\xff"]
    texts += map(sys.intern, ["name", "name" * 100, "größe"])
    numbers = [-7, -(2**45) - 5, None, True, False, ..., StopIteration]
    value = (texts, numbers, {1: shared}, shared, {2}, frozenset([3]), (0,) * 300)
    data = marshal.dumps(value, 4)
    decoded = ir.deserialize(data, ir.Object)
    assert ir.serialize(decoded) == data
    assert {*get_args(ir.Object)} - {*map(type, all_parts(decoded))} == {
        ir.Null,
        ir.Code,
    }
    long = decoded.items[1].items[1]
    assert (long.size, long.digits) == (-4, (5, 0, 0, 1))


@pytest.mark.parametrize("mode", py_compile.PycInvalidationMode)
def test_marshal_loads_an_edit(tmp_path, mode):
    need(sys.version_info[:2] == (3, 11), "CPython 3.11")
    ir, source, file = package("pyc"), tmp_path / "a.py", tmp_path / "a.pyc"
    source.write_text("text = 'hello there'")
    py_compile.compile(source, file, invalidation_mode=mode)
    assert rewritten(ir, file.read_bytes()) == file.read_bytes()

    module = ir.deserialize(file.read_bytes())
    assert type(module.source).__name__.upper() == mode.name.replace("_", "")
    text, *others = module.code.consts.items
    longer = ir.Ascii(text.is_shared, text.value * 30)
    consts = replace(module.code.consts, items=[longer, *others])
    data = ir.serialize(replace(module, code=replace(module.code, consts=consts)))
    exec(marshal.loads(data[HEADER_BYTES:]), names := {})
    assert names["text"] == "hello there" * 30


@pytest.mark.external
def test_the_standard_library():
    ir = package("pyc")
    for number, (name, data) in enumerate(standard_library().items()):
        module, theirs = ir.deserialize(data), marshal.loads(data[HEADER_BYTES:])
        again = ir.serialize(module) if number % 50 else rewritten(ir, data)
        assert again == data, name
        assert module.code.stacksize == theirs.co_stacksize
        assert module.code.code.value == theirs.co_code
