"""Hold the C engine to a package's Python codec, which defines what it must do."""

import enum
import inspect
import math
import struct
import sys
import threading
from contextlib import suppress

import numpy as np
import pytest


def engine():
    reason = "the codec engine was not built; install a C compiler and run make again"
    return pytest.importorskip("opwire_speedups", reason=reason, exc_type=ImportError)


def engine_of(ir, **changes):
    """The engine's codec for a package, whatever OPWIRE_PURE says."""
    theirs = ir._tables.ENGINE
    table = theirs.table() | {"format": theirs.FORMAT} | changes
    return getattr(engine(), theirs.BINDER)(table)


def remembered(value):
    """What each part holds beyond its fields."""
    return [getattr(part, "_unknown", None) for part in all_parts(value)]


def parts_of(value):
    if type(value) is tuple:
        return value
    if isinstance(value, dict):
        return [part for pair in value.items() for part in pair]
    return [getattr(value, name, None) for name in getattr(value, "__match_args__", ())]


def all_parts(value):
    found = [value]
    for part in found:
        found += parts_of(part)
    return found


def spelled_out(value):
    """Every part with its exact type, and floats by their bits, NaNs included."""
    return [(type(part), _detail(part)) for part in all_parts(value)]


def _detail(part):
    if type(part) is float:
        return struct.pack("<d", part)
    is_leaf = isinstance(part, int | str | bytes | enum.Enum)
    return part if is_leaf else len(parts_of(part))


def check_decoding(ir, codec, data, lenient, excuse=lambda value: False):
    """The engine gives the Python codec's value, or declines with an `excuse`."""
    # Unlike `bytes`, this has nothing after its end that a sanitizer would let pass.
    found = codec.decode(np.frombuffer(data, np.uint8).copy(), lenient)
    if type(found) is tuple and hasattr(ir._support, "flat_reader"):
        reading = ir._support.flat_reader.Reading(*found)
        found = reading.completed(ir._tables.FORMAT, memoryview(data), 0, True)
    try:
        expected = inspect.unwrap(ir.deserialize)(data, lenient=lenient)
    except ir.DecodeError:
        assert found is NotImplemented, data.hex()
        return NotImplemented
    if found is not NotImplemented or not excuse(expected):
        assert spelled_out(found) == spelled_out(expected), data.hex()
        assert remembered(found) == remembered(expected), data.hex()
    return expected


def check_encoding(ir, codec, value, excuse=lambda value: False):
    found = codec.encode(value)
    try:
        expected = inspect.unwrap(ir.serialize)(value)
    except ir.EncodeError:
        expected = NotImplemented
    assert found == expected or (found is NotImplemented and excuse(value))
    return expected


def damaged(rng, data):
    data = bytearray(data)
    for _ in range(rng.choice([1, 1, 2, 4])):
        at = rng.randint(0, len(data))
        byte = bytes([rng.choice([0, 1, 2, 3, 4, 7, 0x80, 0xFF, rng.randrange(256)])])
        start, end, new = rng.choice(
            [
                *[(at, at + 1, byte)] * 6,
                (at, at, byte),
                (at, at + 1, b""),
                (at, len(data), b""),
                (at, at + 4, b"\1\0\x80\x7f"),  # a signalling NaN
            ]
        )
        data[start:end] = new
    return bytes(data)


class Text(str):
    pass


class Count(int):
    pass


ODD = [None, True, 0, 1.0, "", "x", "é\ud800", Text("x"), Count(1), b"x", bytearray(1)]
ODD += [(), [], [None], (0, 0), ["x"], object(), NotImplemented, math.nan, -math.inf]
ODD += [3.4028235e38, 3.4028236e38, 1e-46, 2**128, 10**400]
ODD += [
    s * 2**n + d
    for s in (1, -1)
    for n in (7, 8, 15, 16, 31, 32, 63, 64)
    for d in (0, -1)
]
UNSET = object()


def spoiled(rng, value, strangers):
    """A copy with one part replaced, past the constructors, or with a slot unset."""
    parts = list(parts_of(value))
    if not parts or rng.random() < 0.15:
        return rng.choice(rng.choice([ODD, strangers or ODD]))
    at = rng.randrange(len(parts))
    parts[at] = spoiled(rng, parts[at], strangers)
    if type(value) is tuple:
        return rng.choice([tuple, list])(parts)
    if isinstance(value, dict):
        with suppress(TypeError, AttributeError):  # a key that has no hash
            return dict(zip(parts[::2], parts[1::2], strict=True))
        return value
    if rng.random() < 0.05:
        parts[at] = UNSET
    twin = object.__new__(type(value))
    for name, part in zip(value.__match_args__, parts, strict=True):
        if part is not UNSET:
            object.__setattr__(twin, name, part)
    return twin


def on_a_small_stack(work, *arguments):
    results = []
    # Python 3.13 itself needs more to free any deep value, even nested tuples.
    size = 8 << 20 if sys.version_info[:2] == (3, 13) else 256 << 10
    before = threading.stack_size(size)
    thread = threading.Thread(target=lambda: results.append(work(*arguments)))
    thread.start()
    threading.stack_size(before)
    thread.join()
    return results[0]
