"""What a decoded value holds beyond its schema, as the commands report and move it."""

import hashlib
from collections.abc import Iterator
from typing import Any

from .._model.schema import Record, Schema
from .._targets.python.support.flat_containers import (
    POINTERS,
    known_header,
    moved_zip,
    spans,
)
from .._targets.python.support.flat_leftovers import count_zeros
from .._targets.python.support.flat_unknown import KEY, Outside, unknown_of
from .._targets.python.support.values import replaced
from .paths import Trail, keys_of, spell

_LONGEST_IN_TEXT = 64 << 20  # bytes; text has only the digest of a longer trailer
_TAILS = "trailer", "following"

SPARE_BYTES = "varints have spare bytes"
SPARE_MARK = "$spare_bytes"  # a key of the root, in the text of such a file
ROOT_KEY = "$root"  # holds a root that is no record, where it needs that mark


def records_in(value: object) -> Iterator[tuple[Trail, Any]]:
    """Each record of a FlatBuffers value, parents first."""
    pending: list[tuple[Trail, Any]] = [(None, value)]
    while pending:
        trail, part = pending.pop()
        if hasattr(part, "_unknown"):
            yield trail, part
            parts = [(name, getattr(part, name)) for name in part.__match_args__]
        elif type(part) is tuple and part and hasattr(part[0], "_unknown"):
            parts = [*enumerate(part)]
        else:
            continue
        pending += [((trail, key), each) for key, each in reversed(parts)]


def describe_unknown(value: object) -> str | None:
    """The first slot that the schema lacks, or the first struct with used padding."""
    for trail, record in records_in(value):
        unknown, name = unknown_of(record), type(record).__name__
        place = f"{spell(keys_of(trail))}: " if trail else ""
        for slot in unknown.get("slots", ()):
            return f"{place}slot {slot} of {name} is not in the schema"
        if "padding" in unknown:
            return f"{place}the padding of {name} is not empty"
    return None


def outside_of(value: object) -> Outside:
    return unknown_of(value).get("outside", {})


def describe_outside(outside: Any) -> str | None:
    """The trailer, or else the header or the identifier."""
    for key, where in (
        ("following", "after"),
        ("trailer", "after"),
        ("header", "before"),
    ):
        if key in outside:
            what = f"{len(outside[key]):,} bytes lie {where} the FlatBuffer's tables"
            return f"at byte {outside[f'{key}_at']}: {what}, and no slot refers to them"
    if "identifier" in outside:
        return f"the file identifier {outside['identifier']!r} is not in the schema"
    return None


def with_spare_mark(form: Any, schema: Schema) -> Any:
    """The text form of a file with padded varints, marked so that `encode` knows."""
    is_record = isinstance(schema.types.get(str(schema.root)), Record)
    return {**(form if is_record else {ROOT_KEY: form}), SPARE_MARK: True}


def abridge(form: Any, outside: Any) -> bool:
    """Replace each tail that is too long for text by a digest, in the JSON form."""
    long = [key for key in _TAILS if len(outside.get(key, b"")) > _LONGEST_IN_TEXT]
    for key in long:
        form[KEY]["outside"][key] = _digest(outside[key])
    return bool(long)


def restore(form: Any, original: object) -> None:
    """Undo `abridge`, from the value that `original` is, if that is not None."""
    unknown = form.get(KEY) if isinstance(form, dict) else None
    written = unknown.get("outside") if isinstance(unknown, dict) else None
    stored: Any = outside_of(original)
    for key in _TAILS:
        if isinstance(written, dict) and str(written.get(key))[:7] == "sha256:":
            if original is None:
                raise ValueError(
                    f"its {key} is too long for text, which has only the digest; give "
                    "--outside-from with the file that was decoded"
                )
            if written[key] != _digest(stored.get(key, b"")):
                raise _wrong_original(f"its {key} differs")
            written[key] = memoryview(stored[key])


def _digest(data: bytes | memoryview) -> str:
    return f"sha256:{hashlib.sha256(data).hexdigest()}"


def with_outside_of(original: Any, value: Any, schema: Schema) -> Any:
    """`value` with the header and trailer of `original`, if that can be its source."""
    theirs: Any = outside_of(original)
    ours: Any = outside_of(value)
    if ours:
        if essence(ours) != essence(theirs):
            raise _wrong_original("the bytes around its tables are not the same")
        return value
    header = known_header(theirs.get("header", b""))
    pointers = POINTERS.get(schema.magic.value, ()) if schema.magic else ()
    if header and len({getattr(v, header.parts, None) for v in (value, original)}) > 1:
        raise _wrong_original(f"its {header.parts} differ")
    if not {*spans(value, pointers)} <= {*spans(original, pointers)}:
        raise _wrong_original("it has its data at other offsets")
    unknown = {**unknown_of(value), "outside": theirs}
    return replaced(value, {"_unknown": unknown}) if theirs else value


def essence(outside: Outside) -> list[object]:
    """All that stays the same from one rewrite of a file to the next."""
    header, trailer = outside.get("header", b""), outside.get("trailer", b"")
    trailer = memoryview(trailer)[count_zeros(trailer) :]
    header = header[:4] if known_header(header) else header.rstrip(b"\0")
    return [header, moved_zip(trailer, 0) or trailer, outside.get("following")]


def _wrong_original(reason: str) -> ValueError:
    return ValueError(f"the original is not the file that this came from: {reason}")
