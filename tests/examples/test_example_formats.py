"""The schemas of WebAssembly, SPIR-V and bincode, judged by each format's own tools."""

import dataclasses
import re
import shutil
from pathlib import Path
from typing import get_args

import pytest

from helpers.engine_checks import all_parts
from helpers.example_formats import package, rewritten
from helpers.outside_tools import BUILD, cargo, run, sql_js

HERE = Path(__file__).parent


def as_text(data, *flags):
    return run("wasm2wat", "-", *flags, input=data).decode()


def test_every_section_of_a_wasm_module(tmp_path):
    ir, file = package("wasm"), tmp_path / "m.wasm"
    for flags in ["--debug-names"], ["--no-canonicalize-leb128s"]:
        run("wat2wasm", HERE / "sections.wat", "-o", file, *flags)
        data = file.read_bytes()
        assert as_text(again := rewritten(ir, data)) == as_text(data)
        if flags == ["--debug-names"]:
            assert again == data
            assert {*map(type, ir.deserialize(data).sections)} == {
                *get_args(ir.Section)
            }
        else:
            assert len(again) < len(data)


def test_wabt_knows_every_wasm_instruction_by_our_name():
    ir = package("wasm")
    memory, types = ir.MemoryArgument(0, 300), [ir.ValueType.I32]
    given = {"body": [], "labels": [0], "types": types, "lanes": range(16)}

    def instance(cls):
        def argument(field):
            if "Memory" in field.type or "Reference" in field.type:
                return memory if "Memory" in field.type else ir.ReferenceType.FuncRef
            return given.get(field.name, 0)

        return cls(*map(argument, dataclasses.fields(cls)))

    apart = ir.End, ir.Else, ir.Extended, ir.Vector
    plain = [instance(cls) for cls in get_args(ir.Instruction) if cls not in apart]
    extended = [*map(instance, get_args(ir.ExtendedOp))]
    vector = [*map(instance, get_args(ir.VectorOp))]
    assert (len(plain), len(extended), len(vector)) == (181, 18, 236)  # as in the spec
    body = [*plain, *map(ir.Extended, extended), *map(ir.Vector, vector)]
    sections = [
        ir.TypeSection([ir.FunctionType([], [])]),
        ir.FunctionSection([0]),
        ir.TableSection([ir.TableType(ir.ReferenceType.FuncRef, ir.AtLeast(1))]),
        ir.MemorySection([ir.AtLeast(1)]),
        ir.DataCountSection(0),
        ir.CodeSection([ir.Function([], body)]),
    ]
    text = as_text(ir.serialize(ir.Module(sections)), "--no-check")
    theirs = [
        name for name in re.findall(r"^    ([\w.]+)", text, re.M) if name != "end"
    ]
    ours = [
        type(each).__name__.removesuffix("Typed") for each in plain + extended + vector
    ]
    assert [re.sub("[._]", "", name) for name in theirs] == [*map(str.lower, ours)]


@pytest.mark.external
def test_sqlite_as_a_wasm_module():
    data = (sql_js() / "sql-wasm.wasm").read_bytes()
    assert as_text(rewritten(package("wasm"), data)) == as_text(data)


@pytest.mark.parametrize("flags", [[], ["-g"], ["-Os"], ["--target-env", "vulkan1.3"]])
def test_spirv(tmp_path, flags):
    ir, file = package("spirv"), tmp_path / "a.spv"
    run("glslangValidator", "-V", HERE / "norm.comp", "-o", file, *flags)
    data = file.read_bytes()
    assert rewritten(ir, data) == data

    module = ir.deserialize(data)
    listing = run("spirv-dis", "--raw-id", "--no-header", file).decode()
    listing = re.sub(r'"(?:[^"\\]|\\.)*"', "", listing)
    lines = re.findall(r"^ *(?:%(\d+) = )?Op(\w+)", listing, re.M)
    listed = {cls.__name__ for cls in get_args(ir.Instruction)}
    for each, (result, name) in zip(module.instructions, lines, strict=True):
        assert type(each).__name__ == (name if name in listed else "Other")
        assert type(each) is ir.Other or str(getattr(each, "result", "")) == result
    assert {ir.Other, ir.FMul, ir.Constant} <= {*map(type, all_parts(module))}

    def renamed(each):
        is_entry = isinstance(each, ir.EntryPoint)
        return dataclasses.replace(each, name="a longer name") if is_entry else each

    edited = dataclasses.replace(module, instructions=map(renamed, module.instructions))
    file.write_bytes(ir.serialize(edited))
    run("spirv-val", file)
    assert b'"a longer name"' in run("spirv-dis", file)


def test_spirv_tools_give_each_instruction_our_opcode(tmp_path):
    ir, source, file = (
        package("spirv"),
        HERE / "instructions.spvasm",
        tmp_path / "a.spv",
    )
    run("spirv-as", source, "-o", file)
    names = re.findall(r"\bOp(\w+)", source.read_text())
    found = [*map(type, ir.deserialize(file.read_bytes()).instructions)]
    assert [cls.__name__ for cls in found] == names
    assert {*found} == {*get_args(ir.Instruction)} - {ir.Other}


@pytest.mark.external
def test_bincode(tmp_path):
    ir = package("bincode")
    shutil.copytree(HERE / "bincode", tmp_path / "peer")
    cargo("build", tmp_path / "peer", crates=["bincode", "serde"])
    peer = str(BUILD / "cargo/debug/bincode-peer")

    def node(op, label=None):
        return ir.Node(op, [0, 7], label)

    tensor = ir.Tensor(ir.DType.I8, [-1, 2], b"\1\xff", ir.Quantization(0.5, -3))
    nodes = [
        node(ir.Scale(0.1), "größe"),
        node(ir.Conv([1, 2], [3, 4], True)),
        node(ir.If([node(ir.Relu())], node(ir.Constant(tensor)))),
    ]
    model = ir.Model(
        "tiny", 2**100, nodes, {"author": "me", "licence": ""}, {9: tensor}
    )
    data = run(peer, "write")
    assert ir.deserialize(data) == model
    assert ir.serialize(model) == rewritten(ir, data) == data

    edited = ir.Model("b", 1, [node(ir.Conv([5, 6], None, False))], {"k": "v"}, {})
    assert run(peer, "read", input=ir.serialize(edited)).decode() == (
        'Model { name: "b", id: 1, nodes: [Node { op: Conv { stride: [5, 6], '
        "padding: None, has_bias: false }, inputs: [0, 7], label: None }], "
        'metadata: {"k": "v"}, weights: {} }\n'
    )
