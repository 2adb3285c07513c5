"""List a file's bytes beside their meaning, as far as they have one."""

import json
from collections.abc import Callable
from dataclasses import dataclass

from _opwire_common.text import printable

from .._targets.python.support.errors import shortened
from .._wires import wire_of
from .._wires.interface import Data
from .._wires.rows import Fault, Row
from .codec import Codec, complaint

_WIDTH = 8  # bytes to a line
_LINES = 4  # to a value


@dataclass(frozen=True, slots=True)
class Listing:
    data: Data
    rows: list[Row]
    error: Fault | None


def list_bytes(codec: Codec, data: Data, lenient: bool) -> Listing:
    fault = None
    try:
        codec.deserialize(data, lenient)
    except codec.package.DecodeError as error:
        fault = error
    return Listing(
        data, wire_of(codec.schema).explain(codec.layout, data, fault), fault
    )


def listing_as_text(listing: Listing) -> str:
    rows, error = listing.rows, listing.error
    margin = min(48, max([4, *(len(row.path) for row in rows)]))

    def line(offset: object, shown: str, path: str = "", value: str = "") -> str:
        text = (
            f"{offset:>6}  {shown:<{3 * _WIDTH}} {shortened(path):<{margin}}  {value}"
        )
        return printable(text.rstrip())

    def lines(row: Row) -> list[str]:
        shown_end = min(row.end, row.start + _WIDTH * _LINES)
        first, *rest = [
            (at, listing.data[at : min(at + _WIDTH, row.end)].hex(" "))
            for at in range(row.start, shown_end, _WIDTH)
        ] or [(row.start, "(the end)")]
        value = row.value if len(row.value) <= 80 else f"{row.value[:77]}..."
        found = [line(*first, row.path, value)]
        if row.fault:
            pointer = f"{'':8}^^ {row.fault.kind}: {complaint(row.fault)}"
            found.append(printable(pointer))
        found += [line(*each) for each in rest]
        if shown_end < row.end:
            found.append(line(shown_end, f"({row.end - shown_end:,} more)"))
        return found

    text = [line("offset", "bytes", "path", "value")]
    text += [each for row in rows for each in lines(row)]
    read = rows[-1].end if rows else 0
    if any(row.fault for row in rows):
        text += lines(Row(read, len(listing.data), "", "(not read)"))
    elif error:
        if read < error.offset:
            text += lines(Row(read, error.offset, error.path, ""))
        # What is not listed yet, or else just the place.
        end = error.offset + 4 if read > error.offset else len(listing.data)
        text += lines(Row(error.offset, min(end, len(listing.data)), "", "", error))
    return "\n".join(text)


def listing_as_json(listing: Listing, to_hex: Callable[[memoryview], str]) -> str:
    rows = [
        {
            "offset": row.start,
            "hex": to_hex(memoryview(listing.data)[row.start : row.end]),
            "path": row.path,
            "value": row.value,
            "error": _error_form(row.fault),
        }
        for row in listing.rows
    ]
    return json.dumps({"rows": rows, "error": _error_form(listing.error)}, indent=2)


def _error_form(error: Fault | None) -> object:
    return error and {
        "kind": error.kind,
        "offset": error.offset,
        "path": error.path,
        "message": complaint(error),
    }
