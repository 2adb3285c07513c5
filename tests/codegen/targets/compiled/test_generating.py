"""`--target` and `vectors`, where no compiler is needed."""

import difflib
import json
from pathlib import Path
from typing import get_args

import pytest

import opwire_schema
from helpers.codecs_for_tests import command, schema_text
from helpers.locations import ROOT

OPS = schema_text("Op: {union: u8, variants: {A: 0, C: 2}}", "list<Op>")
BOTH = "--target", "rust", "--target", "cpp"
AWKWARD = Path(__file__).with_name("awkward.yaml")


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("s.yaml").write_text(OPS)


def written():
    return {str(p): p.read_text("utf-8") for p in Path("out").rglob("*") if p.is_file()}


def test_each_target_checks_and_touches_only_its_own_files():
    Path("t.yaml").write_text(OPS.replace("demo_ir", "other"))
    for schema in "t.yaml", "s.yaml":
        assert command("generate", schema, "-o", "out", *BOTH).exit_code == 0
    Path("out/demo_ir-rs/src/mine.rs").write_text("// mine")
    assert command("generate", "s.yaml", "-o", "out", *BOTH, "--check").exit_code == 0
    assert {"out/other.hpp", "out/demo_ir-rs/Cargo.toml"} <= written().keys()
    assert not Path("out/demo_ir").exists()

    Path("out/demo_ir.hpp").write_text(written()["out/demo_ir.hpp"] + "// edit\n")
    result = command("generate", "s.yaml", "-o", "out", *BOTH, "--check")
    assert result.exit_code == 1 and "out/demo_ir.hpp is stale" in result.stderr
    Path("out/demo_ir.hpp").write_text("// mine")
    result = command("generate", "s.yaml", "-o", "out", *BOTH)
    assert result.exit_code == 2 and "will not replace it" in result.stderr


def test_a_new_op_only_adds_a_few_lines():
    command("generate", "s.yaml", "-o", "out", *BOTH)
    before = written()
    Path("s.yaml").write_text(OPS.replace("C: 2", "B: {tag: 1, fields: {x: u8}}, C: 2"))
    command("generate", "s.yaml", "-o", "out", *BOTH)
    for file, text in written().items():
        lines = difflib.ndiff(before[file].splitlines(), text.splitlines())
        marks = [line[0] for line in lines]
        assert marks.count("-") == 0 and marks.count("+") < 30


def test_a_flatbuffers_schema_is_sent_to_flatc():
    Path("s.yaml").write_text("wire: flatbuffers\n" + schema_text("Root: {fields: {}}"))
    result = command("generate", "s.yaml", "-o", "out", "--target", "python", *BOTH)
    assert result.exit_code == 2 and "flatc" in result.stderr
    assert not Path("out").exists()


def vectors(schema):
    assert command("vectors", schema, "-o", "v.jsonl").exit_code == 0
    return [*map(json.loads, Path("v.jsonl").read_text().splitlines())]


def test_vectors_have_every_variant_boundary_and_version():
    ir, found = opwire_schema.load(AWKWARD), vectors(AWKWARD)
    files = [bytes.fromhex(each["hex"]) for each in found if "value" in each]
    seen = {(ir.version_of(d), type(op)) for d in files for op in ir.deserialize(d)}
    assert seen == {(version, op) for version in (1, 2) for op in get_args(ir.Option)}
    values = [op for data in files for op in ir.deserialize(data)]
    assert {0, 255} <= {op.linux for op in values if type(op) is ir.EOF}
    assert {*ir.NULL} == {op.errno for op in values if type(op) is ir.EOF}


def test_vectors_have_every_kind_of_damage():
    types = """
    Root:
      fields:
        table: map<u8, optional<bool>, i8>
        text: {type: string<varu32>, align: 4}
        flags: Flags
        units: list<Unit>
        draw: Draw
        mode: Mode
        computed: Computed
    Computed:
      fields:
        mark: {type: u8, const: 7}
        capped: int<u64, plus 1>
        n: u8
        data: {type: bytes, count: (1 << n) // n}
        crc: {type: u32, checksum: {crc32: [mark]}}
    Flags: {bits: u8, fields: {a: u3}}
    Unit: {fields: {}}
    Mode: {enum: u8, values: {A: 0}}
    Draw: {union: u8, slots: {k: {type: u8, unused: 1}}, variants: {Greedy: 0}}
    """
    Path("s.yaml").write_text(
        "magic: M\nversion: {value: 2, oldest: 2}\n" + schema_text(types)
    )
    manual = (ROOT / "docs/codec.md").read_text("utf-8").partition("| Kind |")[2]
    rows = manual.partition("\n\n")[0].splitlines()[2:]
    kinds = {kind for row in rows for kind in row.split("|")[1].split("`")[1::2]}
    found = {each.get("error") for each in vectors("s.yaml")}
    assert kinds - found == {"invalid_hex", "too_deep"}


def test_a_long_array_gives_no_more_vectors_than_a_short_one():
    counts = []
    for length in 8, 1024:
        Path("s.yaml").write_text(
            schema_text(f"Root: {{fields: {{a: array<u8; {length}>}}}}")
        )
        counts.append(len(vectors("s.yaml")))
    assert counts[0] == counts[1] > 5


def test_a_namespace_is_clear_of_the_c_library():
    Path("s.yaml").write_text(OPS.replace("demo_ir", "log"))
    assert (
        "namespace log_ {" in opwire_schema.generate("s.yaml", "out", "cpp").read_text()
    )
