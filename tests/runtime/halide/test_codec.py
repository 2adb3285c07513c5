"""The generated Halide package against Halide's own files, flatc and the layout."""

import collections
import copy
import json
import pickle
import random
import sys
import typing

import pytest

import opwire_halide as hl
from helpers.halide_files import INDEX, SMALL, halide_same, read
from helpers.locations import ROOT
from opwire_schema._language import load_schema
from opwire_schema._model.schema import Enum, Union, cases_of
from opwire_schema._model.types import Optional

LAYOUT = json.loads(read("layout.json"))
EVERY_FILE = [*SMALL, pytest.param("large.hlpipe", marks=pytest.mark.external)]


def test_the_schema_declares_the_whole_layout():
    schema = load_schema(ROOT / "schema/halide.yaml")

    def numbers(kind):
        return {
            name: (str(each.width), {c.name: n for n, c in cases_of(each).items()})
            for name, each in schema.types.items()
            if isinstance(each, kind)
        }

    def ours(field):
        type_ = field.type.item if isinstance(field.type, Optional) else field.type
        return field.name, field.slot, str(type_), field.default and field.default.value

    def theirs(field):
        type_ = f"list<{field['type']}>" if field["vector"] else field["type"]
        type_ = type_.replace("list<u8>", "bytes")
        return field["name"], field["slot"], type_, field["default"]

    enums, unions = LAYOUT["enums"].items(), LAYOUT["unions"].items()
    assert numbers(Enum) == {name: (e["scalar"], e["values"]) for name, e in enums}
    assert numbers(Union) == {name: ("u8", u["members"]) for name, u in unions}
    assert {r.name: [*map(ours, r.fields)] for r in schema.records()} == {
        name: [*map(theirs, fields)] for name, fields in LAYOUT["tables"].items()
    }


def tables(root):
    """Each table with its depth."""
    pending = [(root, 1)]
    while pending:
        part, depth = pending.pop()
        if isinstance(part, tuple):
            pending += [(item, depth) for item in part]
        elif hasattr(part, "__match_args__"):
            yield part, depth
            pending += [(getattr(part, f), depth + 1) for f in part.__match_args__]


@pytest.mark.parametrize("name", EVERY_FILE)
def test_a_file_agrees_with_the_index(name):
    pipeline, facts = hl.deserialize(read(name)), INDEX[name]
    found = list(tables(pipeline))
    assert len(found) == facts["tables"]
    assert max(depth for _, depth in found) == facts["max_depth"]
    assert [func.name for func in pipeline.funcs] == facts["functions"]
    assert list(pipeline.output_names) == facts["outputs"]
    for key in ("parameters", "external_parameters", "buffers"):
        assert sorted(each.name for each in getattr(pipeline, key)) == facts[key]
    for union, counts in facts["union_members"].items():
        classes = typing.get_args(getattr(hl, union))
        names = (type(part).__name__ for part, _ in found if type(part) in classes)
        assert collections.Counter(names) == counts
    assert hl.deserialize(hl.serialize(pipeline)) == pipeline


def from_flatc(table, data):
    """flatc's JSON in our JSON form, going by the layout alone."""

    def convert(field, value, member):
        if field["kind"] == "union":
            fields = from_flatc(member, value)
            return {member: fields} if fields else member
        return from_flatc(field["type"], value) if field["kind"] == "table" else value

    def whole(field):
        value, member = data.get(field["name"]), data.get(field["name"] + "_type")
        if value is None or not field["vector"]:
            return value if value is None else convert(field, value, member)
        if field["type"] == "u8":
            return bytes(value).hex()
        pairs = zip(value, member or value, strict=True)
        return [convert(field, *pair) for pair in pairs]

    return {field["name"]: whole(field) for field in LAYOUT["tables"][table]}


@pytest.mark.parametrize("name", ["brighten", "gradient", "lookup"])
def test_a_file_agrees_with_flatc(name):
    expected = from_flatc("Pipeline", json.loads(read(f"{name}.flatc.json")))
    assert hl.to_dict(hl.deserialize(read(f"{name}.hlpipe"))) == expected


def test_extreme_constants_survive():
    pipeline = hl.deserialize(hl.serialize(hl.deserialize(read("expressions.hlpipe"))))
    kinds = hl.IntImm, hl.UIntImm, hl.FloatImm, hl.StringImm
    values = [part.value for part, _ in tables(pipeline) if isinstance(part, kinds)]
    assert {2**64 - 1, -(2**63), float("inf")} <= set(values)
    assert any(isinstance(v, str) and not v.isascii() for v in values)


def test_the_deep_file_needs_no_recursion():
    limit = sys.getrecursionlimit()
    one, other = (hl.deserialize(read("deep.hlpipe")) for _ in range(2))
    assert INDEX["deep.hlpipe"]["max_depth"] > limit
    assert one == other and hash(one) == hash(other)
    assert (
        repr(one).count("Add(") == INDEX["deep.hlpipe"]["union_members"]["Expr"]["Add"]
    )
    assert hl.from_dict(hl.to_dict(one)) == other
    assert pickle.loads(pickle.dumps(one)) == copy.deepcopy(one) == other
    assert sys.getrecursionlimit() == limit


def test_every_truncation_is_refused():
    for data in (theirs := read("gradient.hlpipe")), hl.serialize(
        hl.deserialize(theirs)
    ):
        # Halide's writer pads the string that ends its file, after the NUL.
        needed = len(data.rstrip(b"\0")) + 1 if data is theirs else len(data)
        for size in range(min(needed, len(data))):
            with pytest.raises(hl.DecodeError) as caught:
                hl.deserialize(data[:size])
            assert caught.value.kind == "truncated" and caught.value.offset <= size


def test_damage_is_refused_or_read_consistently():
    rng, data = random.Random(0), read("brighten.hlpipe")
    outcomes = collections.Counter()
    for _ in range(400):
        damaged = bytearray(data)
        damaged[rng.randrange(len(data))] = rng.choice(
            [0, 1, 4, 255, rng.randrange(256)]
        )
        try:
            pipeline = hl.deserialize(damaged)
        except hl.DecodeError as error:
            outcomes[error.kind] += 1
        else:
            again = hl.serialize(pipeline, drop=["unknown", "outside"])
            assert hl.deserialize(again) == pipeline
    assert {"invalid_offset", "invalid_vtable", "truncated"} <= set(outcomes)


@pytest.mark.external
@pytest.mark.parametrize("name", INDEX)
def test_halide_accepts_what_we_write(name, tmp_path):
    ours = tmp_path / name
    ours.write_bytes(hl.serialize(hl.deserialize(read(name))))
    verdict = halide_same(name, ours)
    assert verdict.returncode == 0, verdict.stdout + verdict.stderr
