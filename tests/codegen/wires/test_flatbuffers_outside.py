"""Bytes before and after a FlatBuffer's tables are never dropped without a word."""

import json
import random
import struct

import flatbuffers
import numpy as np
import pytest

from helpers.codecs_for_tests import command, schema_text


def schema(fields="name: string"):
    types = schema_text(f"Root: {{fields: {{{fields}}}}}")
    return f"wire: flatbuffers\nmagic: DEMO\n{types}"


def built(first=lambda builder: None, newer=lambda builder: 0, number=0):
    """`first` makes what ends the file, and `newer` the target of slot 2."""
    builder = flatbuffers.Builder()
    first(builder)
    extra = newer(builder)
    name = builder.CreateString("model")
    builder.StartObject(3)
    builder.PrependUOffsetTRelativeSlot(0, name, 0)
    builder.PrependUint32Slot(1, number, 0)
    builder.PrependUOffsetTRelativeSlot(2, extra, 0)
    builder.Finish(builder.EndObject(), b"DEMO")
    return bytes(builder.Output())


def with_header(data, header):
    root = struct.unpack_from("<I", data)[0] + len(header)
    return struct.pack("<I", root) + data[4:8] + header + data[8:]


def unused_table(builder):
    text = builder.CreateString("unused")
    builder.StartObject(2)
    builder.PrependUOffsetTRelativeSlot(0, text, 0)
    builder.PrependFloat64Slot(1, 2.5, 0)
    builder.EndObject()


@pytest.fixture
def run(tmp_path):
    (path := tmp_path / "s.yaml").write_text(schema())

    def run(data, *flags):
        (file := tmp_path / "model").write_bytes(data)
        warnings = command("decode", path, file).stderr
        result = command("migrate", path, path, file, "--in-place", *flags)
        assert result.exit_code == 0 or file.read_bytes() == data
        return warnings, result

    return run


@pytest.mark.parametrize(
    "data",
    [
        with_header(built(), b"eh00" + struct.pack("<IQQQ", 32, 72, 128, 0)),
        built() + random.Random(0).randbytes(5_000),
        built() + np.arange(100, dtype="<i4").tobytes(),
        built() + np.ones(4, dtype="<f4").tobytes(),
        built() + struct.pack("<I", 8_000) + b"x" * 8_000,
        built() + bytes(256),
        built() + bytes(100) + b"\1",
        built() + b"\1",
        built() + built(),
    ],
    ids=lambda data: len(data),
)
def test_a_header_or_a_trailer_stops_a_migration(run, data):
    for flags in (), ["--lenient"]:
        warnings, result = run(data, *flags)
        assert "no slot refers to them" in warnings
        assert result.exit_code == 2 and "--drop outside" in result.stderr
    assert run(data, "--drop", "outside")[1].exit_code == 0


@pytest.mark.parametrize(
    "data",
    [
        built(),
        built() + bytes(15),
        built(lambda builder: [builder.CreateString(s) for s in ("a", "", "é" * 128)]),
        built(lambda builder: builder.CreateByteVector(b"\xff" * 33)),
        built(lambda builder: builder.CreateNumpyVector(np.arange(5.0))),
        built(unused_table),
    ],
    ids=lambda data: len(data),
)
def test_padding_and_leftovers_do_not(run, data):
    warnings, result = run(data)
    assert (warnings, result.exit_code) == ("", 0)


def test_what_a_newer_slot_leads_to_is_no_trailer(run):
    data = built(newer=lambda builder: builder.CreateNumpyVector(np.arange(5_000.0)))
    warnings, result = run(data, "--lenient")
    assert "slot 2" in warnings and "no slot" not in warnings
    assert result.exit_code == 0
    assert run(data + b"weights" * 9, "--lenient")[1].exit_code == 2


@pytest.mark.parametrize(
    ("old", "new", "status"),
    [
        ("name: string", "name: string, size: u32", "safe"),
        ("name: string", "title: string, size: u32", "silent"),
        # Here the slot may have been another field's.
        (
            "name: string, z: {type: u8, slot: 5}",
            "name: string, size: u32, z: {type: u8, slot: 5}",
            "silent",
        ),
    ],
)
def test_a_corpus_file_that_is_only_newer_is_not_misread(tmp_path, old, new, status):
    (file := tmp_path / "model").write_bytes(built(number=7))
    for name, fields in ("old", old), ("new", new):
        (tmp_path / f"{name}.yaml").write_text(schema(fields))
    schemas = tmp_path / "old.yaml", tmp_path / "new.yaml"
    result = command("diff", *schemas, "--corpus", file, "--format", "json")
    assert [each["status"] for each in json.loads(result.stdout)["corpus"]] == [status]
