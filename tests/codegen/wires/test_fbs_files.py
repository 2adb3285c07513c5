"""Large FlatBuffers, and those with a header or weights outside their tables."""

import json
import struct
import tracemalloc
from pathlib import Path

import pytest

import opwire_schema
from helpers.codecs_for_tests import command

TEXT = """
table Program { name: string; data: [ubyte] (force_align: 16); }
root_type Program; file_identifier "PROG";
"""
WEIGHTS = bytes(range(1, 200))


@pytest.fixture
def ir(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("old.fbs").write_text(TEXT)
    Path("new.fbs").write_text(
        TEXT.replace("16);", '16); note: string = "%s";' % ("x" * 300))
    )
    return opwire_schema.load("old.fbs")


def with_header(data, magic):
    """As ExecuTorch lays out a program (eh00) and a file of tensors (FH01)."""
    room = 32 if magic == b"eh00" else 48
    sizes = [len(data) + room] if magic == b"eh00" else [room, len(data)]
    header = struct.pack(
        f"<4sI{len(sizes) + 2}Q", magic, 24 + 8 * len(sizes), *sizes, 128, len(WEIGHTS)
    )
    root = struct.pack("<I", int.from_bytes(data[:4], "little") + room)
    return (root + data[4:8] + header.ljust(room, b"\0") + data[8:]).ljust(
        128, b"\0"
    ) + WEIGHTS


def check_header(ir, data, magic):
    numbers = struct.unpack_from("<3Q" if magic == b"eh00" else "<4Q", data, 16)
    *sizes, start, size = numbers
    assert (data[8:12], data[start:], start % 128, size) == (
        magic,
        WEIGHTS,
        0,
        len(WEIGHTS),
    )
    assert data.index(b"DATA") % 16 == 0 and not any(data[sum(sizes) : start])
    return ir.deserialize(data[: sum(sizes)])


@pytest.mark.parametrize("magic", [b"eh00", b"FH01"])
def test_a_known_header_is_brought_up_to_date(ir, magic):
    Path("a").write_bytes(
        original := with_header(ir.serialize(ir.Program("n", b"DATA")), magic)
    )
    assert "give `encode` --outside-from a" in command("decode", "old.fbs", "a").stderr
    assert command("migrate", "old.fbs", "new.fbs", "a", "-o", "b").exit_code == 0
    assert check_header(ir, Path("b").read_bytes(), magic).name == "n"

    Path("a.json").write_text(json.dumps({"name": "n" * 999, "data": b"DATA".hex()}))
    assert "would lose them" in command("encode", "old.fbs", "a.json", "-o", "a").stderr
    assert Path("a").read_bytes() == original
    command("encode", "old.fbs", "a.json", "-o", "a", "--outside-from", "a")
    edited = check_header(ir, Path("a").read_bytes(), magic)
    assert edited.name == "n" * 999
    kept = opwire_schema.keep_outside("old.fbs", original, ir.serialize(edited))
    assert kept == Path("a").read_bytes()


def test_other_bytes_stay_in_place_or_the_rewrite_is_refused(ir):
    Path("a").write_bytes(original := ir.serialize(ir.Program("n", b"DATA")) + WEIGHTS)
    assert (
        "--keep-outside"
        in command("migrate", "old.fbs", "old.fbs", "a", "-o", "b").stderr
    )
    grown = command("migrate", "old.fbs", "new.fbs", "a", "-o", "b", "--keep-outside")
    assert (
        "moving them would break any offset" in grown.stderr and not Path("b").exists()
    )
    kept = opwire_schema.keep_outside(
        "old.fbs", original, ir.serialize(ir.Program("m"))
    )
    assert (kept.index(WEIGHTS), ir.deserialize(kept).name) == (
        original.index(WEIGHTS),
        "m",
    )


def test_the_commands_do_not_copy_a_large_file(ir):
    weights = bytes(range(256)) * (1 << 16)
    Path("a").write_bytes(ir.serialize(ir.Program("n", weights)))
    for words in (
        ["decode", "old.fbs", "a", "-o", "a.json"],
        ["explain", "old.fbs", "a"],
        ["diff", "old.fbs", "new.fbs", "--corpus", "a"],
    ):
        tracemalloc.start()
        result = command(*words)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert (result.exit_code, peak < len(weights) / 2) == (0, True), words
    assert json.loads(Path("a.json").read_text()) == {
        "name": "n",
        "data": weights.hex(),
    }
    assert command("migrate", "old.fbs", "new.fbs", "a", "--in-place").exit_code == 0
    assert ir.deserialize(Path("a").read_bytes()).data == weights


def test_a_file_of_gigabytes(ir):
    small = ir.serialize(ir.Program(data=b""))
    with Path("a").open("wb") as file:  # with a hole for its data
        file.write(small[:-4] + struct.pack("<I", 1 << 30))
        file.truncate(len(small) + (1 << 30))
    assert "1073741824 bytes" in command("explain", "old.fbs", "a").stdout
