"""On the FlatBuffers wire too, the engine takes just what the Python codec takes."""

import json
import random
import struct

import pytest

import opwire_halide
from helpers import halide_files
from helpers.codecs_for_tests import build, schema_text
from helpers.engine_checks import (
    all_parts,
    check_decoding,
    check_encoding,
    engine_of,
    spoiled,
)
from helpers.flat_schemas import as_flat_yaml, encode, random_types
from helpers.random_schemas import random_value


def flat(types):
    return build(f"wire: flatbuffers\n{schema_text(types)}")


def nudged(rng, data):
    """Damage that moves nothing, and so is often found only by the finest check."""
    data = bytearray(data)
    for _ in range(rng.choice([1, 1, 1, 2])):
        at = rng.randrange(len(data))
        near = data[at] + rng.choice([-8, -4, -2, -1, 1, 2, 4, 8])
        data[at] = rng.choice([near, near, near, 0, 2, 255, rng.randrange(256)]) % 256
    return bytes(data[: -rng.randint(1, 9)] if rng.random() < 0.1 else data)


@pytest.mark.parametrize("seed", range(50))
def test_random_schemas_values_and_damage(seed):
    rng = random.Random(seed)
    types = random_types(rng)
    schema = json.loads(as_flat_yaml(types))
    for each in schema["types"].values():
        cases = each.get("values") or each.get("variants", {})
        bare = [n for n, case in cases.items() if "enum" in each or not case["fields"]]
        if bare and rng.random() < 0.7:
            each["fallback"] = rng.choice(bare)
    if has_magic := rng.random() < 0.3:
        schema["magic"] = {"text": "OPWR", "optional": rng.random() < 0.5}
    ir = build(json.dumps(schema, ensure_ascii=False))
    if seed % 3 == 0:  # then both readers begin each file with a dry run
        ir._support.flat_reader.BUDGET = ir._support.flat_table.BUDGET = 0
    codec = engine_of(ir)
    for _ in range(6):
        form = random_value(rng, types, room=4)
        value = ir.from_dict(form)
        ours, googles = check_encoding(ir, codec, value), encode(types, form, rng)
        assert check_decoding(ir, codec, ours, False) == value
        is_refused = has_magic and not schema["magic"]["optional"]  # Google's lacks it
        expected = NotImplemented if is_refused else value
        assert check_decoding(ir, codec, googles, False) == expected
        for _ in range(25):
            data = nudged(rng, rng.choice([ours, googles]))
            check_decoding(ir, codec, data, rng.random() < 0.5)
        for _ in range(10):
            check_encoding(ir, codec, spoiled(rng, value, all_parts(value)))


@pytest.mark.parametrize("name", halide_files.SMALL)
def test_halides_files(name):
    ir, codec = opwire_halide, engine_of(opwire_halide)
    pipeline = check_decoding(ir, codec, halide_files.read(name), False)
    assert codec.decode(check_encoding(ir, codec, pipeline), False) == pipeline


def test_every_small_change_to_one_file():
    ir = flat("""
    Root:
      fields:
        wide: list<f64>
        one: optional<U>
        many: list<U>
        on: bool
        rounded: {type: list<f32>, default: [0.1]}
        last: string
    U: {union: u8, variants: {A: 1, B: {tag: 2, fields: {x: u64}}}, fallback: A}
    """)
    codec = engine_of(ir)
    value = ir.Root([1.5], ir.B(7), many=[ir.A(), ir.B(0)], on=True, last="abc")
    data = check_encoding(ir, codec, value)
    for at, byte in enumerate(data):
        check_decoding(ir, codec, data[:at], False)
        for other in {0, 2, 255, *((byte + d) % 256 for d in (-4, -2, -1, 1, 2, 4))}:
            for lenient in False, True:
                changed = data[:at] + bytes([other]) + data[at + 1 :]
                check_decoding(ir, codec, changed, lenient)


def test_many_vtables_and_the_last_slot():
    fields = ", ".join(f"f{n}: u8" for n in range(9))
    last = "z: {type: f64, slot: 8000}"
    ir = flat(
        f"Root: {{fields: {{all: list<T>}}}}\nT: {{fields: {{{fields}, {last}}}}}"
    )
    items = [ir.T(*map(int, f"{n:09b}"), z=float(n == 5)) for n in range(512)]
    data = check_encoding(ir, engine_of(ir), ir.Root(items * 2))
    assert ir.deserialize(data) == ir.Root(items * 2)


def test_the_budget_for_sharing_ends_at_the_same_byte():
    ir = flat("Root: {fields: {words: list<string>}}")
    codec, count, length = engine_of(ir), 210, 50_000
    head = struct.pack("<I3H2xiII", 12, 6, 8, 4, 8, 4, count)
    references = struct.pack(f"<{count}I", *range(4 * count, 0, -4))
    data = head + references + struct.pack("<I", length) + b"x" * length + b"\0"
    cost = 16 + 4 * count + count * (length // 8)
    enough = (cost - 2**20) // 4
    for size, is_taken in (enough, True), (enough - 1, False):
        found = check_decoding(ir, codec, data.ljust(size, b"\0"), False)
        assert (found is not NotImplemented) == is_taken


@pytest.mark.parametrize("table_size", [5, 8, 12])
@pytest.mark.parametrize("gap", [0, 4])
def test_tables_with_the_same_bytes_may_still_differ(table_size, gap):
    """The engine shares them. But a field may pass its table's end, or be askew."""
    ir = flat("Root: {fields: {all: list<T>}}\nT: {fields: {x: u64}}")
    vtables = struct.pack("<6H", 6, 8, 4, 6, table_size, 4)
    starts = [1060 + n * (16 + gap) for n in range(256)]
    references = [start - (36 + 4 * n) for n, start in enumerate(starts)]
    data = struct.pack("<I12s8xiII256I", 24, vtables, 20, 4, 256, *references)
    for n, start in enumerate(starts):
        data = data.ljust(start, b"\0") + struct.pack("<iQ", start - 10, (n % 2) << 56)
    found = check_decoding(ir, engine_of(ir), data, False)
    expected = ir.Root([ir.T(0), ir.T(1 << 56)] * 128)
    assert found is NotImplemented if gap else found == expected
