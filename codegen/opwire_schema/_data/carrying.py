"""Decide which of the bytes that neither schema explains stay valid in a migration."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from .._model.matching import successors
from .._model.schema import Record, Schema, Union
from .._targets.python.support.flat_leftovers import count_zeros
from .._targets.python.support.flat_unknown import KEY
from .._wires.interface import Pieces
from .codec import Buffer, Codec
from .paths import Trail, keys_of, spell
from .translation import Remembered, Translation
from .unknown import outside_of, records_in

_PREFIX = 4  # bytes
_SEPARATOR = 64  # the most bytes, after any zeros, that one is taken to have


class Loss(NamedTuple):
    """Something of a file that its rewrite cannot keep."""

    trail: Trail
    problem: str
    kind: str = ""  # what `--drop` calls it, if it may be dropped
    is_in_rewrite: bool = False  # the file as it is would keep it valid

    def __str__(self) -> str:
        return f"{spell(keys_of(self.trail))}: " * bool(self.trail) + self.problem


def carry(translation: Translation, old: Codec, new: Codec) -> Iterator[Loss]:
    """Take out of a translated value what the new schema cannot keep, and say why."""
    for each in translation.remembered:
        unknown = each.holder.pop(KEY)
        if isinstance(each.new, Record) and old.schema.wire == new.schema.wire:
            yield from _carry_record(each, unknown, old, new)
            each.holder[KEY] = unknown
        else:
            for key in unknown:
                kind = "outside" if key == "outside" else "unknown"
                problem = f"{each.old.name} has {kind} bytes, which would have no place"
                yield Loss(each.trail, problem, kind)
    for trail, before, after in translation.payloads:
        was, now = _conventions(old.schema, before), _conventions(new.schema, after)
        if was != now:
            yield Loss(
                trail,
                f"an unlisted variant of {before.name} is stored with {was}, and "
                f"cannot be converted to {now}; list it in both schemas",
            )


def _conventions(schema: Schema, union: Union) -> str:
    owners = (each for each in schema.imports if each.file == union.at.file)
    return next(owners, schema).conventions


def _carry_record(
    record: Remembered, unknown: dict[str, Any], old: Codec, new: Codec
) -> Iterator[Loss]:
    assert isinstance(record.new, Record)
    name, trail = record.old.name, record.trail
    before = {p.field.name: p for p in old.layout.parts_of(record.old)}
    after = {p.field.name: p for p in new.layout.parts_of(record.new)}
    if "padding" in unknown:
        places = [
            (c.layout.structs.get(r.name), [(p.offset, p.size) for p in parts.values()])
            for c, r, parts in ((old, record.old, before), (new, record.new, after))
        ]
        if places[0] != places[1]:
            del unknown["padding"]
            problem = f"the padding of {name} is not empty, and its layout changes"
            yield Loss(trail, problem, "unknown")
    kept = successors(record.old.fields, record.new.fields)
    is_renumbered = any(before[n].slots != after[f.name].slots for n, f in kept.items())
    taken = {slot: field for field, part in after.items() for slot in part.slots}
    for slot, content in unknown.pop("slots", ()):
        problem = f"slot {slot} of {name} is not in the old schema"
        if slot in taken:
            yield Loss(trail, f"{problem}, and is {taken[slot]} in the new", "unknown")
        elif is_renumbered or record.new.is_struct:
            yield Loss(trail, f"{problem}, whose other slots move", "unknown")
        elif content is None:
            yield Loss(trail, f"{problem}, and may refer to more data", "unknown", True)
        else:
            unknown.setdefault("slots", []).append([slot, content])


def reorderings(value: object, codec: Codec) -> Iterator[Loss]:
    """The vectors that writing would sort, so that indices into them would be wrong."""
    if not any(part.key for parts in codec.layout.parts.values() for part in parts):
        return
    format = codec.package._tables.FORMAT
    for trail, record in records_in(value):
        fields = getattr(format.records.get(type(record)), "fields", ())
        for field in fields:
            item = format.types[field.type]
            if field.is_list and getattr(item, "key", None):
                items = getattr(record, field.attribute) or ()
                keys = [format.sort_key(item, each) for each in items]
                if keys != sorted(keys):
                    problem = (
                        f"sorting by {item.key.name} would change what indices mean"
                    )
                    yield Loss((trail, field.name), problem, "order")


def second_message(value: object, old: Codec) -> Iterator[Loss]:
    """Bytes after the tables that are another file of the old schema, and would stay.

    Between size-prefixed messages there may be a separator, such as a checksum.
    """
    outside = outside_of(value)
    trailer, at = memoryview(outside.get("trailer", b"")), outside.get("trailer_at", 0)
    start = count_zeros(trailer)
    start = max(start - (at + start) % 4, 0)
    places = [(at + start, trailer[start:])]
    following = memoryview(outside.get("following", b""))
    zeros, at = count_zeros(following), outside.get("following_at", 0)
    starts = range(max(zeros - _PREFIX, 0), min(zeros + _SEPARATOR, len(following)))
    places += [(at + start, following[start:]) for start in starts]
    for at, rest in places:
        if rest and old.accepts(rest):
            yield Loss(
                None,
                f"at byte {at}: another FlatBuffer follows, and would not be "
                "migrated; --keep-outside leaves it as it is",
                "outside",
            )
            return


def split_messages(data: Buffer, old: Codec) -> list[Buffer]:
    """The size-prefixed messages of a stream. The last has whatever follows it."""
    view, messages = memoryview(data), list[Buffer]()
    while old.schema.is_size_prefixed and old.accepts(rest := view[_size_of(view) :]):
        messages.append(view[: _size_of(view)])
        view = rest
    return [*messages, view] if messages else [data]


def _size_of(message: memoryview) -> int:
    return _PREFIX + int.from_bytes(message[:_PREFIX], "little")


def padded_like(original: Buffer, message: Pieces) -> bytes:
    """A rewritten message, with zeros that keep the next one aligned as it was."""
    body = b"".join(message)[_PREFIX:]
    align = min(len(original) & -len(original), 8)
    body += bytes(-(_PREFIX + len(body)) % align)
    return len(body).to_bytes(_PREFIX, "little") + body
