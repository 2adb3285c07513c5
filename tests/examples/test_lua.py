"""examples/formats/lua.yaml, judged by Lua 5.4."""

import dataclasses
import re
from dataclasses import replace
from typing import get_args

import pytest

from helpers.example_formats import SAMPLES, package, rewritten
from helpers.outside_tools import run

SAMPLE = (SAMPLES / "sample.luac").read_bytes()


def listed(file):
    """Each instruction's name and operands, as `luac -l` prints them."""
    listing = run("luac5.4", "-l", "-p", file).decode()
    lines = re.findall(r"^\t\d+\t\[.+?]\t(\w+) *\t([-\d ]*)", listing, re.M)
    return [(name, [*map(int, operands.split())]) for name, operands in lines]


def name_of(instruction):
    return type(instruction).__name__.removesuffix("Op").upper()


def test_a_chunk():
    ir = package("lua")
    assert rewritten(ir, SAMPLE) == SAMPLE
    main = ir.deserialize(SAMPLE).main
    assert main.constants[1:4] == (
        ir.ShortString(b"hello"),
        ir.Integer(1 << 40),
        ir.Float(0.5),
    )
    assert main.code[6:8] == (ir.GtI(a=4, k=False, sb=1, c=0), ir.Jmp(sj=11))
    assert main.functions[0].code[1] == ir.LoadI(a=0, sbx=-1)
    assert (main.source, main.functions[0].source) == (b"@sample.lua", None)


@pytest.mark.external
@pytest.mark.parametrize("flags", [[], ["-s"]])
def test_a_large_program(tmp_path, flags):
    ir, file = package("lua"), tmp_path / "a.luac"
    numbers = ", ".join(f"{n}.5" for n in range(140_000))  # beyond what LoadK reaches
    source = f"local t = {{{numbers}}}\n" + "\n" * 300 + f"t[1] = '{'x' * 20_000}'\n"
    source += (SAMPLES / "sample.lua").read_text()
    run("luac5.4", *flags, "-o", file, "-", input=source.encode())
    assert rewritten(ir, file.read_bytes()) == file.read_bytes()
    main = ir.deserialize(file.read_bytes()).main
    code = [*main.code, *main.functions[0].code]
    assert [*map(name_of, code)] == [name for name, _ in listed(file)]
    assert {ir.LoadKX, ir.ExtraArg} < {*map(type, code)}


@pytest.mark.external
def test_luac_knows_every_instruction_by_our_name(tmp_path):
    ir, file = package("lua"), tmp_path / "a.luac"
    given = {"k": False, "sb": -3, "sc": -4, "sbx": -5, "sj": -6}
    code = [
        cls(*(given.get(field.name, 0) for field in dataclasses.fields(cls)))
        for cls in get_args(ir.Instruction)
    ]
    assert len(code) == 83  # as in lopcodes.h
    chunk = ir.deserialize(SAMPLE)
    main = replace(chunk.main, code=code, line_steps=[])
    file.write_bytes(ir.serialize(replace(chunk, main=main)))
    for ours, (name, operands) in zip(code, listed(file)[:83], strict=True):
        assert name_of(ours) == name
        assert {*dataclasses.astuple(ours)} - {0} == {*operands} - {0}, name


@pytest.mark.external
def test_lua_runs_an_edit(tmp_path):
    ir, file = package("lua"), tmp_path / "a.luac"
    chunk = ir.deserialize(SAMPLE)
    first, _, *others = chunk.main.constants
    constants = [first, ir.LongString(b"hello" * 40), *others]
    code = [*chunk.main.code]
    code[3] = ir.LoadI(a=2, sbx=3)  # the loop's limit
    main = replace(chunk.main, constants=constants, code=code)
    file.write_bytes(ir.serialize(replace(chunk, main=main)))
    assert run("lua5.4", file) == (b"hello" * 40 + b"\t1099511627771.5\tfalse\n") * 2
