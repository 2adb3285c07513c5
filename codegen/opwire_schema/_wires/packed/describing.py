"""The reference's account of a packed file as a whole."""

from collections.abc import Iterator

from ..._model.schema import Record, Schema, Union
from ..._model.types import (
    Exactly,
    Integer,
    Map,
    Optional,
    Rest,
    Sized,
    Terminator,
    Until,
)
from ..._model.types import parts_of_type as parts_of

_INTEGERS = {
    "vlq": "`vlq` has seven bits to a byte, highest first, as in MIDI.",
    "prefix64": "In `prefix64`, the first byte's trailing zeros count the others.",
    "int<": (
        "`int<T, ...>` stores `value / unit + plus` as a T, after any `zigzag`. With "
        "`stop 1`, only a varint's last byte has its top bit set. With `251 u16`, a "
        "T of 251 is followed by a u16 that holds the value."
    ),
}


def describe(schema: Schema) -> Iterator[str]:
    yield (
        "Everything is little-endian, in the order given here, with no padding. A "
        "string, bytes or a list starts with its u32 length, an optional with a u8 "
        "flag, a union with its tag, and an array with nothing. Nothing may follow the "
        "root value."
    )
    if notes := [f"- {note}" for note in _departures(schema)]:
        yield "A type can say otherwise:"
        yield "\n".join(notes)
    parts = [f"the bytes `{schema.magic.value.hex(' ')}`"] if schema.magic else []
    if version := schema.version:
        parts.append(f"its version as a {version.width} (now {version.value})")
    yield f"A file holds {', then '.join([*parts, f'one `{schema.root}`'])}."
    if schema.roots:
        names = "`, `".join(schema.roots)
        yield f"These are also stored by themselves, with no head: `{names}`."


def _departures(schema: Schema) -> Iterator[str]:
    """A note for each notation that the schema uses."""
    types = [t for _, _, whole in schema.written_types() for t in parts_of(whole)]
    lengths = [getattr(type_, "length", None) for type_ in types]
    used: list[object] = [*types, *lengths, schema.version and schema.version.width]
    for each in schema.own_types():
        used.append(each.bits if isinstance(each, Record) else each.width)
        used.append(isinstance(each, Union) and each.size and each.size.type)
    encodings = [getattr(each, "encoding", None) for each in used]

    if any(getattr(each, "order", "") == "big" for each in encodings):
        yield "A number whose name ends in `be` is big-endian."
    spelled = " ".join(str(each) for each in used if isinstance(each, Integer))
    yield from (note for word, note in _INTEGERS.items() if word in spelled)
    if any(isinstance(each, Exactly) for each in lengths):
        yield "A number inside `<>` is the count of bytes. Zeros fill up a string."
    if any(isinstance(t, Optional) and t.null_length for t in types):
        yield "`optional<T, -1>` has no flag: a length of -1 stands for none."
    if any(word in spelled for word in ("varu", "vari", "zigzag3", "zigzag6")):
        spare = "may have" if schema.overlong else "has no"
        yield (
            "`varu` is unsigned LEB128, `vari` signed LEB128, and `zigzag` is zigzag, "
            f"then unsigned LEB128. A varint {spare} spare bytes."
        )
    if any(isinstance(each, Integer) and str(each) != "u32" for each in lengths):
        yield "An integer type that comes last inside `<>` is the type of the length."
    if any(isinstance(each, Map) for each in types):
        yield "A map is a count, then each key and its value. No key is repeated."
    if any(isinstance(each, Sized) for each in types):
        yield "`sized<T>` is a count of bytes, then a T that fills them."
    if Rest() in lengths or any(isinstance(t, Optional) and t.is_rest for t in types):
        yield (
            "`rest` has no length or flag, and runs to the end of the enclosing sized "
            "part or of the file."
        )
    if Terminator() in lengths:
        yield "`nul` has no length, and ends with a zero byte."
    if any(isinstance(each, Terminator) and each.byte for each in lengths):
        yield "`until` with a number has no length, and ends with that byte."
    if any(isinstance(each, Until) for each in lengths):
        yield "`until End` has no length. The variant End closes the list."
