"""decode, encode, explain and migrate, on bytes that are written out here."""

import json
import os
import random
import struct
import sys
from pathlib import Path

import numpy as np
import pytest
import yaml

from helpers.codecs_for_tests import command, commit, git, schema_text
from helpers.dependent_cases import CASES
from helpers.locations import DATA, ROOT
from helpers.random_schemas import as_yaml, encode, random_types, random_value

GRAPH = ROOT / "schema/graph.yaml"
OPS = """
Root: {fields: {ops: list<Op>}}
Mode: {enum: u8, values: {Max: 0, no: 1}, fallback: Max}
Op:
  union: u8
  variants:
    Pool: {tag: 0, fields: {mode: Mode, name: string}}
    Rope: {tag: 1, fields: {dim: u16, theta: f64}}
"""
STORED = struct.pack("<IBBI2sBHd", 2, 0, 1, 2, b"hi", 1, 300, 0.1)
VALUE = {
    "ops": [
        {"Pool": {"mode": "no", "name": "hi"}},
        {"Rope": {"dim": 300, "theta": 0.1}},
    ]
}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("s.yaml").write_text(schema_text(OPS))
    Path("a.bin").write_bytes(STORED)


def round_trip(schema, data, notation):
    text = command("decode", schema, "-", "--binary", "--format", notation, input=data)
    assert command("encode", schema, "-", input=text.stdout_bytes).stdout_bytes == data
    return text.stdout


@pytest.mark.parametrize("seed", range(4))
def test_random_values_lose_nothing(seed):
    rng = random.Random(seed)
    types = random_types(rng)
    root = ("list", "T0")
    Path("s.yaml").write_text(as_yaml(types, root))
    value = [random_value(rng, types) for _ in range(8)]
    data = encode(types, value, root)
    text = round_trip("s.yaml", data, "json")
    # Every float here is an exact f32, which prints in as few digits as it can.
    assert json.loads(text, parse_float=lambda each: float(np.float32(each))) == value
    assert yaml.safe_load(round_trip("s.yaml", data, "yaml")) == json.loads(text)
    listing = command("explain", "s.yaml", "-", "--format=json", input=data).stdout
    assert "".join(row["hex"] for row in json.loads(listing)["rows"]) == data.hex()


@pytest.mark.parametrize("notation", ["json", "yaml"])
def test_text_that_looks_like_something_else(notation):
    words = ["no", "null", "1e5", "0o7", "010", "", " ", "~", "a: b", "<<", ".inf", "="]
    words += ["\x1b[2J", "\x85", "\x9b", "\u2028", "\u202e", "\ufeff", "é🙂", "a\r\nb"]
    Path("s.yaml").write_text(as_yaml({}, ("list", "string")))
    text = round_trip("s.yaml", encode({}, words, ("list", "string")), notation)
    assert not {"\x1b", "\x9b", "\u202e"} & set(text)


@pytest.mark.parametrize("name", CASES)
def test_explain_lists_every_byte_of_dependent_fields(name):
    Path("s.yaml").write_text(CASES[name].text("demo_ir"))
    for data in (bytes.fromhex(digits) for digits, _ in CASES[name].valid):
        words = "explain", "s.yaml", "-", "--binary", "--format=json"
        rows = json.loads(command(*words, input=data).stdout)["rows"]
        assert "".join(row["hex"] for row in rows) == data.hex()


def test_a_value_that_is_too_deep_for_the_json_module():
    chain = "Root: {union: u8, variants: {End: 0, Neg: {tag: 1, fields: {a: Root}}}}"
    Path("s.yaml").write_text(schema_text(chain))
    data = b"\1" * 1200 + b"\0"
    assert round_trip("s.yaml", data, "yaml").count("Neg") == 1200
    Path("new.yaml").write_text(schema_text(chain.replace("tag: 1", "tag: 2")))
    command("migrate", "s.yaml", "new.yaml", "-", "-o", "b.bin", input=data)
    assert Path("b.bin").read_bytes() == b"\2" * 1200 + b"\0"


@pytest.mark.parametrize(
    "content",
    [STORED.hex().encode(), STORED.hex(" ").upper().encode("utf-16"), STORED],
    ids=["hex", "spaced", "bytes"],
)
def test_bytes_or_hex(content):
    assert json.loads(command("decode", "s.yaml", "-", input=content).stdout) == VALUE


def test_a_file_that_reads_both_ways_needs_a_flag():
    Path("s.yaml").write_text(as_yaml({}, ("optional", "u8")))
    assert (
        "give --hex or --binary" in command("decode", "s.yaml", "-", input="00").stderr
    )
    assert command("decode", "s.yaml", "-", "--hex", input="00").stdout == "null\n"


def test_yaml_as_people_type_it():
    text = "ops:\n- Pool: {mode: no, name: hi}\n- Rope: {dim: 0x12c, theta: 1e-1}\n"
    assert command("encode", "s.yaml", "-", "--hex", input=text).stdout.strip() == (
        STORED.hex()
    )


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{"ops": [], "ops": []}', "v:1:13: repeated key 'ops'"),
        (
            "ops: [Rope: {dim: 010, theta: 1}]",
            "ops[0].dim (in Rope): expected an integer",
        ),
        ("ops: [Rope: {dim: 70000, theta: 1}]", "70000 is out of range for u16"),
        ('{"ops": [{"Rope": {"dim": 1, "theta": 1e999}}]}', "expected a number (f64)"),
        ("ops: [Rop]", "did you mean 'Rope'?"),
        ("ops: [", "v:1:7: not valid YAML"),
        ("ops: &a [*a]", "needs a complete &a"),
        ("", "it is empty"),
    ],
)
def test_bad_text_is_refused_and_nothing_is_written(text, message):
    Path("v").write_text(text)
    result = command("encode", "s.yaml", "v", "-o", "a.bin")
    assert result.exit_code == 2 and message in result.stderr
    assert Path("a.bin").read_bytes() == STORED


def test_lenient_decoding_says_that_it_loses_something():
    Path("a.bin").write_bytes(STORED[:5] + b"\7" + STORED[6:])
    assert (
        "--lenient reads it as Mode.Max" in command("decode", "s.yaml", "a.bin").stderr
    )
    result = command("decode", "s.yaml", "a.bin", "--lenient")
    assert (
        '"Max"' in result.stdout and "lacks what --lenient passed over" in result.stderr
    )


def test_explain_goes_as_far_as_it_can():
    result = command("explain", "s.yaml", "-", input=STORED[:-3])
    assert result.exit_code == 1
    assert [" ".join(line.split()) for line in result.stdout.splitlines()] == [
        "offset bytes path value",
        "0 02 00 00 00 ops 2 items",
        "4 00 ops[0] Pool (tag 0)",
        "5 01 ops[0].mode no (1)",
        "6 02 00 00 00 ops[0].name 2 bytes",
        '10 68 69 ops[0].name "hi"',
        "12 01 ops[1] Rope (tag 1)",
        "13 2c 01 ops[1].dim 300",
        "15 9a 99 99 99 99",
        "^^ truncated: ops[1].theta (in Rope) at byte 15: needs 8 bytes, 5 remain",
    ]


def test_explain_reads_on_past_a_count_that_cannot_fit():
    start = (DATA / "graph/smollm2-135m.graph").read_bytes()[:100]
    listing = command("explain", GRAPH, "-", input=start).stdout
    assert "^^ truncated: nodes at byte 0: a length of 633 items" in listing
    assert "RmsNorm (tag 40)" in listing


def migrate(*edits, flags=("-o", "b.bin")):
    text = OPS
    for before, after in edits:
        text = text.replace(before, after)
    Path("new.yaml").write_text(schema_text(text))
    return command("migrate", "s.yaml", "new.yaml", "a.bin", *flags)


def test_migrate_goes_by_name():
    fields = "base: {type: f64, was: theta}, n: {type: u8, default: 7}, dim: f32"
    result = migrate(
        ("dim: u16, theta: f64", fields),
        ("Pool: {tag: 0", "Mean: {was: Pool, tag: 5"),
        ("no: 1", "off: {value: 9, was: no}"),
        ("name: string", "name: optional<string>"),
    )
    assert result.exit_code == 0
    expected = struct.pack("<IBBBI2sBdBf", 2, 5, 9, 1, 2, b"hi", 1, 0.1, 7, 300)
    assert Path("b.bin").read_bytes() == expected


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (("dim: u16", "dim: u8"), "ops[1].Rope.dim: 300 does not fit u8"),
        (("f64", "f32"), "ops[1].Rope.theta: 0.1 does not fit f32"),
        (("name: string", "name: bytes"), 'ops[0].Pool.name: "hi" does not fit bytes'),
        (("list<Op>", "array<Op; 3>"), "ops: expected 3 items, found 2"),
        ((", no: 1", ""), "ops[0].Pool.mode: Mode has no no; if it has a new name"),
        (("dim: u16", "dim: u16, n: u8"), "Rope.n is new; give it a `default`"),
        (("dim: u16, ", ""), "ops[1].Rope.dim: 300 would be lost"),
    ],
)
def test_migrate_refuses_and_leaves_every_file_alone(edit, message):
    Path("fine.bin").write_bytes(bytes(4))
    result = migrate(edit, ("tag: 1", "tag: 2"), flags=["fine.bin", "--in-place"])
    assert result.exit_code == 2 and message in result.stderr
    assert Path("a.bin").read_bytes() == STORED
    assert len(list(Path().iterdir())) == 4


def test_migrate_drops_what_it_is_told_to_and_keeps_hex():
    Path("a.bin").write_text(STORED.hex())
    migrate(("dim: u16, ", ""), flags=["--in-place", "--drop", "Rope.dim"])
    assert Path("a.bin").read_text() == (STORED[:13] + STORED[15:]).hex() + "\n"


def test_output_goes_through_a_link_and_never_replaces_a_pipe():
    Path("link").symlink_to("a.bin")
    assert migrate(("tag: 0", "tag: 3"), flags=["-o", "link"]).exit_code == 0
    assert Path("link").is_symlink() and Path("a.bin").read_bytes()[4] == 3
    os.mkfifo("pipe")
    result = command("decode", "new.yaml", "a.bin", "-o", "pipe")
    assert "not a regular file" in result.stderr and Path("pipe").is_fifo()


def test_git_shows_stored_files_as_text_and_has_the_old_schema():
    git("init", "--quiet")
    Path(".gitattributes").write_text("*.bin diff=opwire\n")
    convert = f'"{sys.executable}" -m opwire_schema decode --format yaml s.yaml'
    git("config", "diff.opwire.textconv", convert)
    commit()
    Path("a.bin").write_bytes(STORED.replace(b"hi", b"ho"))
    assert "-    name: hi\n+    name: ho\n" in git("diff")

    Path("s.yaml").write_text(schema_text(OPS.replace("tag: 0", "tag: 3")))
    command("migrate", "--against", "HEAD", "s.yaml", "a.bin", "--in-place")
    assert Path("a.bin").read_bytes()[4] == 3


def test_an_output_that_ends_in_a_slash_is_a_folder():
    assert command("migrate", "s.yaml", "s.yaml", "a.bin", "-o", "new/").exit_code == 0
    assert Path("new/a.bin").read_bytes() == STORED


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("decode a.bin s.yaml", "a.bin: is a binary file, not a schema; check the"),
        ("migrate s.yaml a.bin a.bin -o b", "a.bin: is a binary file, not a schema"),
        ("encode value.yaml s.yaml", "value.yaml: has no 'package', 'root' or 'types'"),
        ("encode s.yaml a.bin", "is a binary file, not JSON or YAML; `decode` reads"),
        ("decode s.lock a.bin", "s.lock: is a lock, not a schema"),
        ("decode graph a.bin", "run `opwire-schema shipped graph > graph.yaml`"),
        ("diff main s.yaml", "to compare with a commit, give --against main"),
    ],
)
def test_an_argument_of_the_wrong_kind_gets_one_line(line, message):
    Path("value.yaml").write_text(yaml.safe_dump(VALUE))
    command("lock", "s.yaml")
    result = command(*line.split())
    [problem] = result.stderr.splitlines()
    assert result.exit_code == 2 and message in problem
