"""Bytes before and after a FlatBuffer's tables stay valid, or a rewrite is refused."""

import io
import json
import pickle
import random
import struct
import zipfile
from dataclasses import replace
from pathlib import Path

import flatbuffers
import numpy as np
import pytest

import opwire_schema
from helpers.codecs_for_tests import build, command, schema_text
from helpers.engine_checks import check_decoding, engine_of
from opwire_schema._data import unknown

WEIGHTS = bytes(range(1, 200))
LONG = "a name that is longer than the room for it" * 9


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def load(text, name="s.fbs"):
    Path(name).write_text(text)
    return opwire_schema.load(name)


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
def ir():
    return load(schema(), "s.yaml")


def rewritten(ir, data, **changes):
    """Through both readers, a pickle and the JSON form."""
    value = pickle.loads(pickle.dumps(check_decoding(ir, engine_of(ir), data, False)))
    value = ir.from_dict(json.loads(json.dumps(ir.to_dict(value))))
    return ir.serialize(replace(value, **changes))


@pytest.mark.parametrize(
    "trailer",
    [
        random.Random(0).randbytes(5_000),
        np.arange(100, dtype="<i4").tobytes(),
        np.ones(4, dtype="<f4").tobytes(),
        struct.pack("<I", 8_000) + b"x" * 8_000,
        bytes(256),
        bytes(100) + b"\1",
        b"\1",
        built(),
    ],
    ids=len,
)
def test_a_trailer_stays_at_its_offset(ir, trailer):
    Path("a").write_bytes(data := built() + trailer)
    assert rewritten(ir, data, name="m")[len(built()) :] == trailer
    value = replace(ir.deserialize(data), name=LONG)
    with pytest.raises(ir.EncodeError, match=r'would break any offset.*drop="outside"'):
        ir.serialize(value)
    assert ir.serialize(value, drop="outside") == ir.serialize(ir.Root(LONG))

    said = command("decode", "s.yaml", "a", "-o", "a.yaml").stderr
    assert "no slot refers to them" in said
    command("encode", "s.yaml", "a.yaml", "-o", "b")
    command("migrate", "s.yaml", "s.yaml", "a", "-o", "c")
    assert {Path(name).read_bytes()[len(built()) :] for name in "bc"} == {trailer}

    load(schema(f"name: string, note: {{type: string, default: {LONG}}}"), "new.yaml")
    words = "migrate", "s.yaml", "new.yaml", "a", "-o", "d"
    if trailer == built():
        assert "would not be migrated" in command(*words).stderr
    else:  # it needs no rewrite
        assert command(*words).exit_code == 0 and Path("d").read_bytes() == data
    command(*words, "--drop", "outside")
    assert Path("d").read_bytes().endswith(f"{LONG}\0".encode())


def test_random_short_trailers_that_a_field_points_to():
    ir = load("table B { offset: ulong; size: ulong; note: string; } root_type B;")
    rng, outcomes = random.Random(0), []
    for _ in range(300):
        numbers = [rng.choice([0, 0, 1, 2, 3, 224]) for _ in range(rng.randint(2, 6))]
        trailer, at = struct.pack(f"<{len(numbers)}i", *numbers), rng.choice([64, 96])
        data = ir.serialize(ir.B(at, len(trailer), "abc")).ljust(at, b"\0") + trailer
        try:
            again = rewritten(ir, data, note="x" * rng.randrange(80))
        except ir.EncodeError:
            outcomes.append("refused")
        else:
            assert again[at:] == trailer
            outcomes.append("kept")
    assert min(map(outcomes.count, ["kept", "refused"])) > 50


@pytest.mark.parametrize(
    "data",
    [
        built() + bytes(15),
        built(lambda builder: [builder.CreateString(s) for s in ("a", "", "é" * 128)]),
        built(lambda builder: builder.CreateByteVector(b"\xff" * 33)),
        built(lambda builder: builder.CreateNumpyVector(np.arange(5.0))),
        built(unused_table),
    ],
    ids=len,
)
def test_what_a_builder_may_have_left_is_kept_and_moves(ir, data):
    assert rewritten(ir, data, name=LONG).endswith(data[data.index(b"model") + 6 :])
    assert not command("decode", "s.yaml", "-", input=data).stderr


@pytest.mark.parametrize(
    ("text", "data"),
    [
        ("table R { name: string; }", built()[:4] + bytes(4) + built()[8:]),
        (  # from flatc, which put the root at byte 4
            "table A { s: string; } table B { a: A; } table R { b: B; }",
            bytes.fromhex(
                "04000000f6ffffff0c000000000006000a000400060000000c000000"
                "000006000800040006000000040000000200000068690000"
            ),
        ),
    ],
)
def test_an_ordinary_file_has_nothing_outside(text, data):
    ir = load(f"{text} root_type R;")
    assert "$unknown" not in ir.to_dict(check_decoding(ir, engine_of(ir), data, False))
    assert not command("decode", "s.fbs", "-", input=data).stderr


def test_an_identifier_that_the_schema_lacks():
    bare = load("table Root { name: string; } root_type Root;")
    other = build(schema().replace("DEMO", "{text: ELSE, optional: true}"))
    for each in bare, other:
        assert rewritten(each, built(), name=LONG)[4:8] == b"DEMO"


def test_a_header_of_no_known_format(ir):
    plain = with_header(built(), header := b"a header, and 16")
    again = rewritten(ir, plain, name=LONG)
    assert (again[8:24], ir.deserialize(again).name) == (header, LONG)

    sized = with_header(built(), header := struct.pack("<4s3I", b"size", 52, 0, 0))
    again = rewritten(ir, sized, name="m")
    assert (again[8:24], len(again), len(sized)) == (header, 52, 52)
    with pytest.raises(ir.EncodeError, match="its header may hold the old size"):
        rewritten(ir, sized, name=LONG)
    with pytest.raises(ir.EncodeError, match="its header would move"):
        ir.serialize(ir.deserialize(plain), size_prefixed=True)


def test_a_root_that_is_put_inside_another():
    ir = load("table R { inner: R; } root_type R;")
    with pytest.raises(ir.EncodeError, match="inner: it was the root of a file"):
        ir.serialize(ir.R(ir.deserialize(ir.serialize(ir.R()) + WEIGHTS)))


PROGRAM = """
table Segment { size: ulong; }
table Program { name: string; data: [ubyte] (force_align: 16); segments: [Segment]; }
root_type Program; file_identifier "PROG";
"""


def as_executorch(data, magic=b"eh00"):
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
def test_a_known_header_is_brought_up_to_date(magic):
    ir = load(PROGRAM)
    data = as_executorch(ir.serialize(ir.Program("n", b"DATA")), magic)
    assert rewritten(ir, data) == data
    for name in LONG, LONG * 99, "":
        data = rewritten(ir, data, name=name)
        assert check_header(ir, data, magic).name == name
    assert len(data) < len(LONG * 99)  # the weights have come back

    Path("a").write_bytes(data)
    load(PROGRAM.replace("{ name: string;", "{ n: int; name: string;"), "new.fbs")
    assert command("migrate", "s.fbs", "new.fbs", "a", "-o", "b").exit_code == 0
    new = opwire_schema.load("new.fbs")
    assert check_header(new, Path("b").read_bytes(), magic).data == b"DATA"


def test_text_that_lacks_the_weights_takes_them_from_the_right_original():
    ir = load(PROGRAM)
    original = as_executorch(ir.serialize(ir.Program("n", b"DATA")))
    Path("a").write_bytes(original)
    Path("a.json").write_text(json.dumps({"name": LONG, "data": b"DATA".hex()}))
    words = "encode", "s.fbs", "a.json", "-o", "a"
    assert "would lose them" in command(*words).stderr
    other = ir.serialize(ir.Program(segments=[ir.Segment(5)]))
    Path("other").write_bytes(as_executorch(other))
    assert "its segments differ" in command(*words, "--outside-from", "other").stderr
    assert Path("a").read_bytes() == original

    command(*words, "--outside-from", "a")
    edited = Path("a").read_bytes()
    assert check_header(ir, edited, b"eh00").name == LONG
    for data in ir.serialize(ir.Program(LONG, b"DATA")), edited:
        assert opwire_schema.keep_outside("s.fbs", original, data) == edited


@pytest.mark.parametrize("longest", [100, 1000])
def test_the_wrong_original_is_noticed(monkeypatch, longest):
    monkeypatch.setattr(unknown, "_LONGEST_IN_TEXT", longest)
    ir = load(PROGRAM)
    Path("bare").write_bytes(bare := ir.serialize(ir.Program("n", b"DATA")))
    Path("a").write_bytes(data := as_executorch(bare))
    Path("retrained").write_bytes(data[:-1] + b"\0")
    command("decode", "s.fbs", "a", "-o", "a.yaml")
    words = "encode", "s.fbs", "a.yaml", "-o", "b"
    for wrong in "retrained", "bare":
        assert "not the file that this came" in (
            command(*words, "--outside-from", wrong).stderr
        )
    assert ("give --outside-from" in command(*words).stderr) == (longest == 100)
    command(*words, "--outside-from", "a")
    assert Path("b").read_bytes() == data


TFLITE = """
table Buffer { offset: ulong; size: ulong; }
table Operator { large_custom_options_offset: ulong; large_custom_options_size: ulong; }
table SubGraph { operators: [Operator]; }
table Model { description: string; buffers: [Buffer]; subgraphs: [SubGraph]; }
root_type Model; file_identifier "TFL3";
"""


def with_zip(data, comment=b""):
    with zipfile.ZipFile(file := io.BytesIO(data), "a") as archive:
        archive.writestr("labels.txt", "face")
        archive.comment = comment
    return file.getvalue()


@pytest.mark.parametrize("has_weights", [False, True])
@pytest.mark.parametrize("comment", [None, b"", b"a comment"])
def test_tflites_weights_and_labels_move(has_weights, comment):
    ir = load(TFLITE)
    data = ir.serialize(ir.Model("d", [], []))
    if has_weights:
        graph = ir.SubGraph([ir.Operator(), ir.Operator(512, 3)])
        model = ir.Model("d", [ir.Buffer(1, 1), ir.Buffer(256, 199)], [graph])
        data = (ir.serialize(model).ljust(256, b"\0") + WEIGHTS).ljust(512, b"\0")
        data += b"opt"
    data = data if comment is None else with_zip(data, comment)
    for description in LONG, LONG * 99, "":
        data = rewritten(ir, data, description=description)
        model = ir.deserialize(data)
        assert model.description == description and len(data) < len(description) + 900
        if has_weights:
            start = model.buffers[1].offset
            options = model.subgraphs[0].operators[1].large_custom_options_offset
            assert (data[start : start + 199], start % 64) == (WEIGHTS, 0)
            assert (data[options : options + 3], model.buffers[0].offset) == (b"opt", 1)
        if comment is not None:  # zipfile would forgive offsets that are all shifted
            assert zipfile.Path(io.BytesIO(data), "labels.txt").read_text() == "face"
            [directory] = struct.unpack_from("<I", data, len(data) - len(comment) - 6)
            [entry] = struct.unpack_from("<I", data, directory + 42)
            assert (data[directory:][:4], data[entry:][:4]) == (b"PK\1\2", b"PK\3\4")


def test_a_stream_of_messages():
    old = load("table M { id: int; s: string; } root_type M;")
    new = load("table M { s: string; id: long; } root_type M;", "new.fbs")

    def message(number):
        builder = flatbuffers.Builder()
        text = builder.CreateString("x" * number)
        builder.StartObject(2)
        builder.PrependInt32Slot(0, number, 0)
        builder.PrependUOffsetTRelativeSlot(1, text, 0)
        builder.FinishSizePrefixed(builder.EndObject())
        return bytes(builder.Output())

    def split(data, count):
        for _ in range(count):
            yield data[: (size := 4 + int.from_bytes(data[:4], "little"))]
            assert size % 4 == 0
            data = data[size:]
        yield data

    Path("a").write_bytes(data := b"".join(map(message, [1, 2, 9])) + WEIGHTS)
    first = replace(old.deserialize(data, size_prefixed=True), s=LONG)
    _, rest = split(old.serialize(first, size_prefixed=True), 1)
    assert rest == data[len(message(1)) :]
    with pytest.raises(old.EncodeError, match="need its size prefix"):
        old.serialize(first)

    command("migrate", "--size-prefixed", "s.fbs", "new.fbs", "a", "-o", "b")
    *messages, rest = split(Path("b").read_bytes(), 3)
    found = [new.deserialize(each, size_prefixed=True) for each in messages]
    assert (found, rest) == ([new.M("x" * n, n) for n in (1, 2, 9)], WEIGHTS)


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
