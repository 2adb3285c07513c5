"""Structs, flags, keys, shared tables and the rest of the wire, judged by flatc."""

import dataclasses
import inspect
import json
import mmap
import pickle
import struct
from random import Random

import pytest

import opwire_schema
from helpers.codecs_for_tests import command, type_check
from helpers.engine_checks import damaged
from helpers.every_feature import SCHEMA, for_flatc, package, random_sheet
from helpers.flatc import Flatc

FORMS = [random_sheet(Random(seed)) for seed in range(40)]


@pytest.fixture(scope="module")
def flatc(tmp_path_factory):
    return Flatc(SCHEMA, tmp_path_factory.mktemp("flatc"))


@pytest.fixture(scope="module")
def verify(flatc):
    return flatc.verifier("lab::VerifySheetBuffer")


@pytest.fixture(params=["as installed", "in Python"])
def codec(request):
    functions = package().serialize, package().deserialize
    return [*map(inspect.unwrap, functions)] if "Python" in request.param else functions


def place(data, slot):
    """Where a slot of the root lies, and where its entry in the vtable does."""
    [root] = struct.unpack_from("<I", data)
    entry = root - struct.unpack_from("<i", data, root)[0] + 4 + 2 * slot
    return root + struct.unpack_from("<H", data, entry)[0], entry


def first_item(data, slot):
    at, _ = place(data, slot)
    return at + struct.unpack_from("<I", data, at)[0] + 4


def patched(data, at, new):
    return data[:at] + new + data[at + len(new) :]


@pytest.mark.parametrize("size_prefixed", [False, True])
def test_we_read_what_flatc_writes_and_it_reads_ours(flatc, codec, size_prefixed):
    ir, (serialize, deserialize) = package(), codec
    flags = ["--size-prefixed"] * size_prefixed
    theirs = flatc.encode([*map(for_flatc, FORMS)], ".lab", *flags)
    values = [deserialize(data, size_prefixed=size_prefixed) for data in theirs]
    assert [*map(ir.to_dict, values)] == FORMS
    assert values == [*map(ir.from_dict, FORMS)]
    ours = [serialize(value, size_prefixed=size_prefixed) for value in values]
    assert flatc.decode(ours, *flags) == flatc.decode(theirs, *flags)


def test_the_verifier_takes_ours(verify):
    ir = package()
    assert all(verify([ir.serialize(ir.from_dict(form)) for form in FORMS]))


def test_vectors_and_structs_are_aligned(codec):
    ir, (serialize, _) = package(), codec
    box = ir.from_dict(next(form["box"] for form in FORMS if form["box"]), ir.Box)
    for length in range(32):
        sheet = ir.Sheet(
            box,
            boxes=[box],
            weights=bytes(length),
            steps=[1],
            name="",
            kinds=[ir.Kind.Dense] * length,
        )
        data = serialize(sheet)
        places = place(data, 2)[0], first_item(data, 3), first_item(data, 14)
        assert [at % 16 for at in places] == [0, 0, 0]
        assert first_item(data, 13) % 32 == 0


def test_keys_are_sorted_when_written_and_demanded_when_read(codec):
    ir, (serialize, deserialize) = package(), codec
    titles = ["b", "\U0001f600", "", "\uffff", "ab", "B", "a"]
    entries = [ir.Entry(rank, size) for size, rank in enumerate([2, -1, 2, -7])]
    data = serialize(ir.Sheet(name="", notes=[*map(ir.Note, titles)], entries=entries))
    found = deserialize(data)
    assert [note.title for note in found.notes] == sorted(titles, key=str.encode)
    assert [entry.size for entry in found.entries] == [3, 1, 0, 2]

    data = patched(data, first_item(data, 4), struct.pack("<i", 9))
    with pytest.raises(
        ir.DecodeError, match="item 1 is not in order of rank"
    ) as caught:
        deserialize(data)
    assert (caught.value.kind, caught.value.path) == ("unsorted", "entries")
    assert deserialize(data, lenient=True).entries[0].rank == 9


def test_flags_and_unlisted_numbers_are_values():
    ir = package()
    both = ir.Rights.Read | ir.Rights.Fuse
    assert (both.value, ir.Rights.Fuse in both, bool(ir.Rights(0))) == (33, True, False)
    assert (repr(both), repr(ir.Kind(7))) == ("Rights.Read | Rights.Fuse", "Kind(7)")
    assert ir.Kind(1) is ir.Kind.Sparse
    assert ir.Kind(7) != ir.Kind(8)
    sheet = ir.Sheet(name="", rights=both | ir.Rights(128), kinds=[ir.Kind(7)])
    for again in pickle.loads(pickle.dumps(sheet)), ir.deserialize(ir.serialize(sheet)):
        assert (again, hash(again)) == (sheet, hash(sheet))
    assert ir.to_dict(sheet)["rights"] == ["Read", "Fuse", 128]
    with pytest.raises(
        ir.EncodeError, match=r"kinds\[0\].*40000 is out of range for i16"
    ):
        ir.serialize(dataclasses.replace(sheet, kinds=[ir.Kind(40_000)]))


def test_a_fault_in_a_struct_has_its_path():
    ir = package()
    box = ir.from_dict(next(form["box"] for form in FORMS if form["box"]), ir.Box)
    bad = dataclasses.replace(box, pairs=[ir.Pair(0, 0), ir.Pair(0, 200)])
    with pytest.raises(ir.EncodeError, match=r"boxes\[1\].pairs\[1\].mark: 200 is out"):
        ir.serialize(ir.Sheet(name="", boxes=[box, bad]))
    data = ir.serialize(ir.Sheet(box, name=""))
    with pytest.raises(ir.DecodeError, match=r"box.is_open at byte \d+: bool byte 2"):
        ir.deserialize(patched(data, place(data, 2)[0] + 33, b"\2"))


@pytest.mark.parametrize(
    "tag, kind", [(0, "invalid_union"), (77, "unknown_tag"), (None, "invalid_union")]
)
def test_a_union_that_the_verifier_lets_pass(verify, codec, tag, kind):
    ir, (serialize, deserialize) = package(), codec
    data = serialize(ir.Sheet(name="", part=ir.Empty()))
    if tag is None:  # it has a tag, and no value
        data = patched(data, place(data, 8)[1], bytes(2))
    else:
        data = patched(data, place(data, 7)[0], bytes([tag]))
    assert verify([data]) == [True]
    with pytest.raises(ir.DecodeError, match="lenient=True") as caught:
        deserialize(data)
    assert caught.value.kind == kind
    assert deserialize(data, lenient=True) == ir.Sheet(name="")


def test_lenient_reading_takes_the_damage_that_the_verifier_takes(verify):
    ir, rng = package(), Random(1)
    # The verifier never looks at a deprecated field.
    valid = [ir.serialize(ir.from_dict(form)) for form in FORMS]
    files = [damaged(rng, data) for data in valid * 20]
    taken = [data for data, ok in zip(files, verify(files), strict=True) if ok]
    assert len(taken) > 100
    for data in taken:
        try:
            ir.deserialize(data, lenient=True)
        except ir.DecodeError as error:
            assert error.path.endswith("old"), data.hex()


def test_bytes_may_be_views_of_a_map(tmp_path, codec):
    ir, (serialize, deserialize) = package(), codec
    sheet = ir.Sheet(name="", weights=b"abc")
    (tmp_path / "a.lab").write_bytes(data := serialize(sheet))
    with (tmp_path / "a.lab").open("rb") as file:
        mapped = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
    found = deserialize(mapped, copy=False)
    assert found.weights.obj is mapped and found.weights.readonly
    assert (found, hash(found), serialize(found)) == (sheet, hash(sheet), data)
    assert pickle.loads(pickle.dumps(found)) == sheet
    assert ir.to_dict(found)["weights"] == "616263"
    found.weights.release()
    with pytest.raises(
        ir.EncodeError, match="weights: the memoryview has been released"
    ):
        serialize(found)


@pytest.mark.external
def test_the_package_passes_mypy(tmp_path):
    (tmp_path / "lab.fbs").write_bytes(SCHEMA.read_bytes())
    opwire_schema.generate(tmp_path / "lab.fbs", tmp_path)
    (tmp_path / "use.py").write_text(
        "import lab\nrights = lab.Rights.Read | lab.Rights(64)\n"
        "sheet = lab.Sheet(name='', part=lab.Note('t'), rights=rights)\n"
        "assert isinstance(lab.deserialize(lab.serialize(sheet)).part, lab.Part)\n"
    )
    done = type_check(tmp_path, "lab", "use.py")
    assert done.returncode == 0, done.stdout


@pytest.mark.parametrize("notation", ["json", "yaml"])
def test_the_commands_go_both_ways_and_explain_every_byte(tmp_path, notation):
    ir, stored, text = package(), tmp_path / "a.lab", tmp_path / f"a.{notation}"
    for form in FORMS[:3]:
        stored.write_bytes(data := ir.serialize(ir.from_dict(form), size_prefixed=True))
        result = command("decode", SCHEMA, stored, "-o", text, "--size-prefixed")
        assert (result.exit_code, result.stderr) == (0, "")
        assert command("encode", SCHEMA, text, "--size-prefixed").stdout_bytes == data
        listing = command("explain", SCHEMA, stored, "--format=json", "--size-prefixed")
        rows = json.loads(listing.stdout)["rows"]
        assert "".join(row["hex"] for row in rows) == data.hex()
        assert "(not read)" not in {row["value"] for row in rows}
    assert "; --size-prefixed reads that" in command("decode", SCHEMA, stored).stderr


def test_flatcs_order_for_a_key_that_is_an_array(tmp_path):
    """flatc 25.12 made this of the keys 1, 2, 3. Its own C++ could not find the 1."""
    (schema := tmp_path / "s.fbs").write_text(
        "struct A { k: [ubyte:2] (key); } table R { a: [A]; } root_type R;"
    )
    data = bytes.fromhex(
        "0c00000000000600080004000600000004000000030000000200030001000000"
    )
    assert "flatc's JSON parser" in command("decode", schema, "-", input=data).stderr
    words = "migrate", schema, schema, "-", "-o-", "--lenient", "--drop", "order"
    again = opwire_schema.load(schema).deserialize(
        command(*words, input=data).stdout_bytes
    )
    assert [each.k for each in again.a] == [(1, 0), (2, 0), (3, 0)]
