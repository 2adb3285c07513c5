"""Test vectors for a reader that is written by hand: small valid files, and damage."""

import itertools
import json
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress

from .._data.codec import Codec
from .._data.paths import Key, keys_of
from .._model.numbers import Varint
from .._model.schema import Member, Record, Schema, Union, cases_of, fields_of
from .._model.types import (
    Float,
    Integer,
    Map,
    Named,
    Primitive,
    String,
    Type,
    innermost,
    parts_of_type,
)
from .._model.versions import distinct_versions, stored_in
from .._wires import wire_of
from .changes import ARRIVE, KEY, Route
from .witnesses.samples import Point, Sample, Sampler, TooLarge, replaying

_LONGEST_DAMAGED = 5000  # bytes
_MOST_ALIKE = 4  # rows of one field, in the items of a list, that are damaged


class _Boundaries(Sampler):
    def options(self, type_: Primitive, serial: int) -> Sequence[object]:
        plain, *_ = usual = super().options(type_, serial)
        if isinstance(type_, Integer):
            edges = [0, 1, -1, type_.bounds.start, type_.bounds.stop - 1]
            if isinstance(type_.encoding, Varint):
                edges += 63, 64, -64, -65, 127, 128
            return [plain, *(n for n in edges if n in type_.bounds)]
        if isinstance(type_, Float):
            return [*usual, -0.0, "inf", "-inf", "nan"]
        if isinstance(type_, String):
            return plain, "", "\0", "\xe9\u4e2d\U0010ffff", "a" * 128
        return usual


def render_vectors(schema: Schema) -> str:
    """The test vectors as JSON lines: `hex`, with its `value` or its `error`."""
    codec, lines = Codec(schema), []
    valid = dict.fromkeys(
        data for version in _versions(schema) for data in _valid(codec, version)
    )
    lines += [{"hex": data.hex(), "value": codec.decode(data)} for data in valid]
    shapes, faults = set(), set()
    for data in (each for each in valid if len(each) <= _LONGEST_DAMAGED):
        rows = wire_of(schema).explain(codec.layout, data, None)
        places = [re.sub(r"\[\d+]", "", row.path) for row in rows]
        if (shape := frozenset(Counter(places).items())) in shapes:
            continue
        shapes.add(shape)
        seen = Counter[str]()
        spans = []
        for place, row in zip(places, rows, strict=True):
            seen[place] += 1
            spans += [(row.start, row.end)] * (seen[place] <= _MOST_ALIKE)
        for bad in _damaged(data, spans):
            if not (fault := codec.fault_in(bad)):
                continue
            if (found := (fault.kind, re.sub(r"\[\d+]", "", fault.path))) not in faults:
                faults.add(found)
                where = {"offset": fault.offset, "path": fault.path}
                lines.append({"hex": bad.hex(), "error": fault.kind, **where})
    return "".join(f"{json.dumps(line)}\n" for line in lines)


def _versions(schema: Schema) -> list[int]:
    """The first and the last version of each layout."""
    if not (head := schema.version):
        return [0]
    lasts = distinct_versions(schema)
    return sorted(
        {head.oldest, *lasts, *(last + 1 for last in lasts[1:])}, reverse=True
    )


def _valid(codec: Codec, version: int) -> Iterator[bytes]:
    """Valid files: the plainest for each record and case, then one change at a time."""
    sampler = _Boundaries(stored_in(codec.schema, version))
    for route in _routes(sampler.schema):
        points: dict[Point, int] = {}

        def plainest(
            point: Point, options: int, points: dict[Point, int] = points
        ) -> int:
            points[point] = options
            return 0

        with suppress(TooLarge):
            focus = keys_of(Sample(sampler, route, plainest).focus)
            near = {p: n for p, n in points.items() if _is_under(focus, keys_of(p[0]))}
            steps = ({p: option} for p, n in near.items() for option in range(1, n))
            for picks in itertools.chain([{}], steps):
                with suppress(TooLarge, ValueError):
                    yield codec.encode(
                        Sample(sampler, route, replaying(picks)).value, version
                    )


def _is_under(focus: tuple[Key, ...], keys: tuple[Key, ...]) -> bool:
    """Whether a point lies under the focus. Only the first two items of a list do."""
    is_early = all(isinstance(key, str) or key < 2 for key in keys)
    return is_early and keys[: len(focus)] == focus


def _routes(schema: Schema) -> Iterator[Route]:
    """The shortest routes to the root, and to each record, variant and value."""
    yield ()
    pending: list[tuple[Type, Route]] = [(schema.root, ())]
    seen = set()
    for whole, route in pending:  # which grows meanwhile
        keys = (each.key for each in parts_of_type(whole) if isinstance(each, Map))
        for core, way in (innermost(whole), route), *((k, (*route, KEY)) for k in keys):
            if not isinstance(core, Named):
                yield (*way, ARRIVE)  # so that its lists and optionals hold something
            if not isinstance(core, Named) or core.name in seen:
                continue
            seen.add(core.name)
            each = schema.types[core.name]
            forms: list[Record | Member] = (
                [each] if isinstance(each, Record) else [*cases_of(each).values()]
            )
            if isinstance(each, Union) and each.unknown:
                yield (*way, each.unknown.name)
            for form in forms:
                inside = way if form is each else (*way, form.name)
                yield (*inside, ARRIVE) if form is each else inside
                pending += [(f.value_type, (*inside, f.name)) for f in fields_of(form)]


def _damaged(data: bytes, spans: list[tuple[int, int]]) -> Iterator[bytes]:
    yield data + b"\0"
    for start, end in spans:
        before, part, after = data[:start], data[start:end], data[end:]
        yield data[: end - 1]
        number = int.from_bytes(part, "little")
        near = ((number + step) % 256 ** len(part) for step in (1, -1))
        others = [n.to_bytes(len(part), "little") for n in near]
        others += [bytes([byte]) * len(part) for byte in (0, 0x7F, 0xFF)]
        others += (
            [part[:-1] + bytes([part[-1] | 0x80, 0]), b"\xff" * 10] if part else []
        )
        others += {data[a:b]: 0 for a, b in spans if b - a == len(part) and b <= start}
        yield from (before + other + after for other in others)
