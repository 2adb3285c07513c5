"""examples/formats/mlir.yaml, judged by mlir-opt."""

import re
from dataclasses import replace
from itertools import accumulate, pairwise

import pytest

from helpers.engine_checks import all_parts
from helpers.example_formats import SAMPLES, package, rewritten
from helpers.outside_tools import run

MLIR_OPT = "mlir-opt-19"
SAMPLE = (SAMPLES / "sample.mlirbc").read_bytes()
# Lowering it leaves the uses of results and of arguments out of order.
LOOPS = """
func.func @loops(%m: memref<8x8xf32>, %a: i32, %b: i32) -> i32 {
  %low, %high = arith.mulsi_extended %a, %b : i32
  affine.for %i = 0 to 8 {
    affine.for %j = 0 to 8 {
      %x = affine.load %m[%j, %i] : memref<8x8xf32>
      %y = arith.addi %low, %high : i32
      %z = arith.sitofp %y : i32 to f32
      %w = arith.addf %x, %z : f32
      affine.store %w, %m[%i, %j] : memref<8x8xf32>
    }
  }
  %sum = arith.addi %low, %high : i32
  return %sum : i32
}
"""


def body(file, kind):
    return next(each.body for each in file.sections if isinstance(each.body, kind))


def strings_of(ir, file):
    table = body(file, ir.Strings)
    ends = accumulate(reversed(table.lengths), initial=0)
    return [table.text[start : end - 1].decode() for start, end in pairwise(ends)]


def op_names(ir, file):
    """In the order of the text form."""
    strings, table = strings_of(ir, file), body(file, ir.Dialects)
    names = [
        f"{strings[table.dialects[group.dialect].name]}.{strings[each.name]}"
        for group in table.groups
        for each in group.names
    ]

    def within(block):
        for op in block.ops:
            yield names[op.name]
            for region in op.regions.regions if op.regions else ():
                yield from (name for each in region.blocks for name in within(each))

    return [*within(body(file, ir.Ir).block)]


def test_regions_blocks_and_an_aligned_section():
    ir = package("mlir")
    assert rewritten(ir, SAMPLE) == SAMPLE
    file = ir.deserialize(SAMPLE)
    assert " ".join(op_names(ir, file)) == (
        "builtin.module func.func arith.constant arith.mulsi_extended scf.if "
        "arith.addi scf.yield scf.yield cf.br func.return func.func"
    )
    assert [each.alignment.to for each in file.sections if each.is_aligned] == [16]


@pytest.mark.external
@pytest.mark.parametrize("version", [5, 6])
def test_lowered_programs(version):
    ir, parts = package("mlir"), set()
    source = (LOOPS + (SAMPLES / "sample.mlir").read_text()).encode()
    emit = "--emit-bytecode", f"--emit-bytecode-version={version}"
    passes = ["--affine-loop-unroll", "--lower-affine", "--convert-scf-to-cf", "--cse"]
    for count in range(len(passes) + 1):
        data = run(MLIR_OPT, *passes[:count], *emit, input=source)
        file = ir.deserialize(data)
        assert ir.serialize(file, version=version) == data
        text = run(MLIR_OPT, "--mlir-print-op-generic", input=data).decode()
        assert op_names(ir, file) == re.findall(r'"(\w+\.\w+)"\(', text)
        parts.update(map(type, all_parts(file)))
    assert {ir.UseOrder, ir.UseOrderOf, ir.Inline, ir.Isolated} < parts


@pytest.mark.external
def test_mlir_opt_reads_an_edit():
    ir = package("mlir")
    file = ir.deserialize(SAMPLE)
    texts = [
        f"{'good_morning' * 20 if each == 'hello' else each}\0".encode()
        for each in strings_of(ir, file)
    ]

    def without_declarations(block):
        [module] = block.ops
        [region] = module.regions.regions
        blocks = [replace(each, ops=each.ops[:1]) for each in region.blocks]
        regions = ir.Isolated([replace(region, blocks=blocks)])
        return replace(block, ops=[replace(module, regions=regions)])

    bodies = {
        ir.Strings: ir.Strings(map(len, reversed(texts)), b"".join(texts)),
        ir.Ir: ir.Ir(without_declarations(body(file, ir.Ir).block)),
    }
    sections = [
        replace(each, body=bodies.get(type(each.body), each.body))
        for each in file.sections
    ]
    edited = ir.serialize(replace(file, sections=sections))
    expected = run(MLIR_OPT, input=SAMPLE).replace(b"hello", b"good_morning" * 20)
    expected = expected.replace(b"  func.func private @declared()\n", b"")
    assert run(MLIR_OPT, input=edited) == expected
