"""The engine and Python agree on structs, flags, keys, views and size prefixes."""

import dataclasses
import inspect
import math
from random import Random

import pytest

import opwire_schema
from helpers.engine_checks import (
    ODD,
    all_parts,
    check_decoding,
    check_encoding,
    damaged,
    engine,
    engine_of,
)
from helpers.every_feature import package, random_sheet


@pytest.mark.parametrize("seed", range(8))
def test_values_and_damage(seed):
    ir, rng = package(), Random(seed)
    codec = engine_of(ir)
    for _ in range(6):
        data = check_encoding(ir, codec, ir.from_dict(random_sheet(rng, depth=1)))
        assert check_decoding(ir, codec, data, False) is not NotImplemented
        for _ in range(25):
            bad = damaged(rng, data)
            check_decoding(ir, codec, bad, False)
            # Leaving an item out of a list of unions is left to Python.
            check_decoding(ir, codec, bad, True, excuse=lambda _: "loose=(" in repr(_))


@pytest.mark.parametrize("seed", range(4))
def test_odd_values(seed):
    ir, rng = package(), Random(seed)
    codec = engine_of(ir)
    for _ in range(60):
        sheet = ir.from_dict(random_sheet(rng, depth=0))
        parts = all_parts(sheet)
        record = rng.choice([p for p in parts if getattr(p, "__match_args__", ())])
        odd = rng.choice(
            [rng.choice(ODD), rng.choice(parts[1:]), memoryview(b"abcd")[::2]]
        )
        if not any(p is record for p in all_parts(odd)):
            object.__setattr__(record, rng.choice(record.__match_args__), odd)
            check_encoding(ir, codec, sheet)


def test_the_other_ways_to_read_and_write():
    ir, rng = package(), Random(0)
    table = ir._tables.ENGINE.engines[False, True].table() | {"format": 3}
    codec, serialize = engine().bind(table), inspect.unwrap(ir.serialize)
    for _ in range(20):
        sheet = dataclasses.replace(ir.from_dict(random_sheet(rng)), weights=b"abc")
        data = serialize(sheet, size_prefixed=True)
        found = codec.decode(data, False)
        assert found == sheet and type(found.weights) is memoryview
        assert codec.encode(found) == data
        assert codec.decode(data[:-1], False) is NotImplemented


def test_every_kind_of_key_sorts_alike(tmp_path):
    keys = {
        "float": [0.0, -0.0, math.nan, -1.5, math.inf],
        "ulong": [0, 2**63, 2**64 - 1, 5],
        "byte": [0, -128, 127, -1],
        "bool": [False, True],
        "E": ["A", "B", -7, 100],
        "S": [{"a": a, "b": [b, 1]} for a in (-1, 1) for b in (0, 200)],
    }
    text = "enum E : byte { A = -1, B } struct S { a: short; b: [ubyte:2]; }"
    for n, type_ in enumerate(keys):
        text += f"table T{n} {{ k: {type_} (key); place: int; }}"
    fields = "".join(f"t{n}: [T{n}];" for n in range(len(keys)))
    (tmp_path / "keys.fbs").write_text(f"{text} table R {{ {fields} }} root_type R;")
    ir, rng = opwire_schema.load(tmp_path / "keys.fbs"), Random(0)
    codec = engine_of(ir)
    for count in range(12):
        form = {
            f"t{n}": [{"k": rng.choice(values), "place": i} for i in range(count)]
            for n, values in enumerate(keys.values())
        }
        data = check_encoding(ir, codec, ir.from_dict(form))
        found = check_decoding(ir, codec, data, False)
        assert [each.k for each in found.t1] == sorted(each["k"] for each in form["t1"])
