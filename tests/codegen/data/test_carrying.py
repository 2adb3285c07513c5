"""What only the bytes say survives `migrate` and text, or the command refuses."""

import random
import struct
from pathlib import Path

import pytest

import opwire_schema
from helpers.codecs_for_tests import command, schema_text


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def migrate(old, new, data, *flags, suffix=".yaml"):
    for name, text in ("old", old), ("new", new):
        Path(name + suffix).write_text(text)
    schemas = f"old{suffix}", f"new{suffix}"
    return command("migrate", *schemas, "-", "--binary", "-o-", *flags, input=data)


@pytest.mark.parametrize("kind", ["f16", "bf16", "f32", "f64", "f32be"])
def test_random_float_bits(kind):
    rng, size = random.Random(kind), int(kind.strip("bfe")) // 8
    # Half of them have an exponent of all ones.
    ones = {"f16": 0x7C00, "bf16": 0x7F80, "f64": 0x7FF << 52}.get(kind, 0x7F800000)
    words = [rng.getrandbits(8 * size) | ones * (n % 2) for n in range(400)]
    order = "big" if kind.endswith("be") else "little"
    data = struct.pack("<I", 400) + b"".join(w.to_bytes(size, order) for w in words)
    schema = schema_text("{}", f"list<{kind}>")
    assert migrate(schema, schema, data).stdout_bytes == data
    for notation in "json", "yaml":
        text = command("decode", "old.yaml", "-", "--format", notation, input=data)
        again = command("encode", "old.yaml", "-", input=text.stdout)
        assert (again.stdout_bytes, text.stderr) == (data, "")


@pytest.mark.parametrize("notation", ["json", "yaml"])
@pytest.mark.parametrize("root", ["Root", "map<string, varu32>"])
def test_text_remembers_that_varints_were_padded(notation, root):
    Path("s.yaml").write_text(
        f"package: p\noverlong: true\nroot: {root}\n"
        "types: {Root: {fields: {m: 'map<string, varu32>'}}}"
    )
    head = bytes.fromhex("01000000 01000000 37")
    words = "decode", "s.yaml", "-", "--binary", "--format", notation
    text = command(*words, input=head + b"\x81\x80\0").stdout
    refused = command("encode", "s.yaml", "-", input=text)
    assert (refused.exit_code, refused.stdout) == (2, "")
    assert "--drop spare-bytes" in refused.stderr
    again = command("encode", "s.yaml", "-", "--drop", "spare-bytes", input=text)
    assert again.stdout_bytes == head + b"\1"


def test_padded_varints():
    old = "overlong: true\n" + schema_text("Root: {fields: {x: varu32, y: u8}}")
    new, data = old.replace("y: u8", "y: u16"), bytes.fromhex("8180808000 07")
    assert migrate(old, old, data).stdout_bytes == data
    assert "--drop spare-bytes" in migrate(old, new, data).stderr
    assert migrate(old, new, data, "--drop", "spare-bytes").stdout_bytes == b"\1\7\0"
    assert migrate(old, new, b"\1\7").stdout_bytes == b"\1\7\0"

    Path("a").write_bytes(data)
    words, text = ("encode", "old.yaml", "-", "-o", "a"), "{x: 1, y: 7}"
    assert "spare bytes" in command(*words, input=text).stderr
    command(*words, "--drop", "spare-bytes", input=text)
    assert Path("a").read_bytes() == b"\1\7"


@pytest.mark.parametrize("setting", ["endian: big", "length: u16"])
def test_an_unlisted_variant_cannot_change_its_conventions(setting):
    old = schema_text("Root: {union: u8, size: u8, unknown: Other, variants: {A: 1}}")
    new, data = f"{setting}\n{old}", b"\2\2\1\0"
    result = migrate(old, new, data)
    assert result.exit_code == 2 and "list it in both schemas" in result.stderr
    assert migrate(old, new, b"\2\0").stdout_bytes == b"\2\0"
    wider = old.replace("size: u8", "size: u16")
    assert migrate(old, wider, data).stdout_bytes == b"\2\2\0\1\0"


@pytest.mark.parametrize("kind", ["table", "struct"])
def test_a_vector_that_gains_a_key(kind):
    text = (
        kind + " T { k: int %s; } table I { ts: [T]; } table R { i: [I]; } root_type R;"
    )
    Path("s.fbs").write_text(text % "")
    ir = opwire_schema.load("s.fbs")

    def stored(*keys):
        return ir.serialize(ir.R([ir.I(), ir.I(map(ir.T, keys))]))

    def run(data, *flags):
        return migrate(text % "", text % "(key)", data, *flags, suffix=".fbs")

    assert run(stored(-1, 2, 2)).stdout_bytes == stored(-1, 2, 2)
    assert "i[1].ts: sorting by k would change" in run(stored(2, -1)).stderr
    assert run(stored(2, -1), "--drop", "order").stdout_bytes == stored(-1, 2)
