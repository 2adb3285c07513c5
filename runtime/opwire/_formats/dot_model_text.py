"""The text of a `.model` file: its front matter, its sections, and their TOML."""

import json
import mmap
import re
import tomllib
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from _opwire_common.text import decode_text
from opwire._base.errors import DOWNLOAD_AGAIN, FileError, Unsupported
from opwire._base.limits import (
    CONFIG_BYTES,
    INTEGER_BITS,
    KEY_CHARACTERS,
    KEY_PARTS,
    PARSED_BYTES,
    check_size,
)
from opwire._base.text import not_text, unquoted

_VERSION = 2
_FRONT = "front matter"
_STANDARD = ("card", "config", "program", "graph", "tensors", "vocab", "chat", "eval")
_FRONT_MATTER = re.compile(
    r"""(?m)^\ufeff*[ \t]*\[\[?[ \t]*["']?(cyb|files)["']?[ \t]*\]"""
)
_FRONT_MATTER_WITHIN = 1 << 16  # bytes, which leaves room for a licence in comments
_MARKER = re.compile(rb"(?m)^~~~([\w.-]+)[ \t]*\r?\n")
_WEIGHTS_MARKER = re.compile(r"\n~~~weights[ \t]*\r?\n\Z")

# tomllib takes time and memory by the square of a key's parts.
_KEY_PART = r"""[ \t]*+(?:[\w-]++|"(?:[^"\\\n]|\\.)*+"|'[^'\n]*+')[ \t]*+"""
_LONG_KEY = re.compile(rf"(?m)(?:^|[\[{{,])(?:{_KEY_PART}\.){{{KEY_PARTS}}}")


class Span(NamedTuple):
    """The byte range of a section in the text."""

    marker: int
    start: int
    end: int


class Layout(NamedTuple):
    text: bytes  # all that comes before the weights, as UTF-8
    spans: dict[str, Span]  # in order; the last is the line that opens the weights
    weights_start: int  # in the file


def is_dot_model(data: mmap.mmap) -> bool:
    text = _decoded(data[:_FRONT_MATTER_WITHIN]).partition("\0")[0]
    return _FRONT_MATTER.search(text) is not None


def _decoded(data: bytes, errors: str = "replace") -> str:
    return data.decode(json.detect_encoding(data), errors)


def read_layout(path: Path, data: mmap.mmap) -> Layout:
    """Find the sections, and check them against the front matter."""
    if not is_dot_model(data):
        raise FileError(f"{path}: does not start with a .model file's table [cyb]")
    declared = declared_sections(path, _front_matter(path, data))
    text, weights_start = _before_weights(path, data, declared["weights"].get("size"))

    markers: dict[str, re.Match[bytes]] = {}
    for marker in _MARKER.finditer(text):
        name = marker[1].decode()
        if name in markers:
            raise FileError(f"{path}: section {name!r} is repeated")
        if name in declared or name in _STANDARD:  # others are code fences in the card
            markers[name] = marker
    ends = [*(marker.start() for marker in markers.values()), len(text)][1:]
    spans = {
        name: Span(*marker.span(), end)
        for (name, marker), end in zip(markers.items(), ends, strict=True)
    }
    return Layout(text, spans, weights_start)


def _front_matter(path: Path, data: mmap.mmap) -> str:
    start = _decoded(data[: CONFIG_BYTES + _FRONT_MATTER_WITHIN]).encode()
    if not (first := _MARKER.search(start)):
        check_size(len(start), CONFIG_BYTES, f"{path}: the {_FRONT}")
        raise FileError(
            f"{path}: no line ~~~NAME opens a section",
            remediation="check that the file is whole, with lines ending in LF or CRLF",
        )
    return section_text(path, start, _FRONT, Span(0, 0, first.start()))


def _before_weights(path: Path, data: mmap.mmap, size: object) -> tuple[bytes, int]:
    """The text as UTF-8, and where it ends: before weights of the declared `size`."""
    size = unquoted(size)
    end = max(0, len(data) - size) if type(size) is int and size >= 0 else 0
    check_size(end, PARSED_BYTES, f"{path}: the text before a line ~~~weights")
    if _WEIGHTS_MARKER.search(_decoded(data[:end])[-_FRONT_MATTER_WITHIN:]):
        try:
            return _decoded(data[:end], "strict").encode(), end
        except UnicodeDecodeError as error:
            raise not_text(f"{path}: the text", error, FileError) from None
    raise FileError(
        f"{path}: declares weights of {size!r} bytes, but does not end with a line "
        "~~~weights and that many",
        expected=size,
        remediation="it is cut short or was saved as text, so get it again",
    )


def section_text(path: Path, text: bytes, name: str, span: Span) -> str:
    if name in (_FRONT, "config"):
        check_size(span.end - span.start, CONFIG_BYTES, f"{path}: the {name}")
    return decode_text(text[span.start : span.end])


def parse_toml(path: Path, section: str, text: str) -> dict[str, Any]:
    if _LONG_KEY.search(text):
        raise FileError(f"{path}: {section}: a key has more than {KEY_PARTS} parts")
    try:
        table = tomllib.loads(text)
    except RecursionError:
        raise FileError(f"{path}: {section}: the TOML is nested too deeply") from None
    except ValueError as error:
        raise FileError(f"{path}: {section}: not valid TOML: {error}") from None
    if _has_huge_integer(table):  # which no float holds, and Python may not print
        problem = f"an integer has more than {INTEGER_BITS} bits"
        raise FileError(f"{path}: {section}: {problem}", remediation=DOWNLOAD_AGAIN)
    return table


def _has_huge_integer(table: dict[str, Any]) -> bool:
    pending: list[Any] = [table]
    while pending:
        part = pending.pop()
        if type(part) is dict:
            pending += part.values()
        elif type(part) is list:
            pending += part
        elif type(part) is int and part.bit_length() > INTEGER_BITS:
            return True
    return False


def declared_sections(path: Path, front_matter: str) -> dict[str, dict[str, Any]]:
    front = parse_toml(path, _FRONT, front_matter)
    version = unquoted(dict(flatten(path, front)).get("cyb.format_version"))
    if type(version) is not int or version != _VERSION:
        found = "missing" if version is None else repr(version)
        raise Unsupported(
            f"{path}: format_version is {found}, expected {_VERSION}",
            expected=_VERSION,
            actual=version,
            remediation="import the model again with a version of glia that writes it",
        )
    try:
        declared = {entry["name"]: entry for entry in front["files"]}
    except (KeyError, TypeError):
        raise FileError(
            f"{path}: expected [[files]] entries, each with a name"
        ) from None
    if "weights" not in declared:
        raise FileError(f"{path}: no [[files]] entry is named 'weights'")
    return declared


def flatten(path: Path, table: dict[str, Any]) -> Iterator[tuple[str, Any]]:
    """Flatten nested tables, giving each value under its dotted key."""
    pending = [("", table)]
    while pending:
        prefix, table = pending.pop()
        for key, value in table.items():
            if len(key := prefix + key) > KEY_CHARACTERS:
                problem = f"has more than {KEY_CHARACTERS:,} characters"
                raise FileError(f"{path}: the key {key[:40]!r}... {problem}")
            if isinstance(value, dict):
                pending.append((f"{key}.", value))
            else:
                yield key, value
