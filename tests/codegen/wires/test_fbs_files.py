"""Large FlatBuffers are mapped, and their weights are not copied."""

import dataclasses
import json
import mmap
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


@pytest.fixture
def ir(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("old.fbs").write_text(TEXT)
    Path("new.fbs").write_text(
        TEXT.replace("16);", '16); note: string = "%s";' % ("x" * 300))
    )
    return opwire_schema.load("old.fbs")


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


def test_a_mapped_trailer_is_not_copied(ir):
    weights = bytes(range(256)) * (1 << 16)
    Path("a").write_bytes(ir.serialize(ir.Program("n")) + weights)
    tracemalloc.start()
    with Path("a").open("rb") as file:
        data = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
    value = dataclasses.replace(ir.deserialize(data, copy=False), name="m")
    result = command("migrate", "old.fbs", "old.fbs", "a", "-o", "b")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (result.exit_code, peak < len(weights) / 2) == (0, True)
    assert ir.serialize(value) == ir.serialize(ir.Program("m")) + weights

    del value
    copied = ir.deserialize(data)
    data.close()  # which a view of it would refuse
    assert ir.serialize(copied) == Path("b").read_bytes() == Path("a").read_bytes()


def test_a_file_of_gigabytes(ir):
    small = ir.serialize(ir.Program(data=b""))
    with Path("a").open("wb") as file:  # with a hole for its data
        file.write(small[:-4] + struct.pack("<I", 1 << 30))
        file.truncate(len(small) + (1 << 30))
    assert "1073741824 bytes" in command("explain", "old.fbs", "a").stdout
