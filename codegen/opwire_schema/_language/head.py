"""Read what a schema says of whole files: `magic`, `version` and `roots`."""

from collections.abc import Mapping

from .._model.schema import Declaration, Enum, Magic, Version
from .reading import Reading
from .tree import Node, Pairs
from .type_reader import TypeReader


def read_magic(reading: Reading, node: Node | None) -> Magic | None:
    """Read a magic: `OPWR`, `{hex: 89504e47}` or `{text: OPWR, optional: true}`."""
    is_hex = is_optional = False
    if isinstance(node, Pairs):
        is_hex = not any(key.text == "text" for key, _ in node.pairs)
        form = "hex" if is_hex else "text"
        keys = reading.keys(node, "magic", [form], ["optional"])
        is_optional = reading.flag(keys.get("optional"), "magic", "'optional'")
        node = keys.get(form)
    text = reading.text(node, "magic")
    if node is None or text is None:
        return None
    try:
        value = bytes.fromhex(text) if is_hex else text.encode("ascii")
    except ValueError:
        value = b""
    if not value or (not is_hex and text.startswith("0x")):
        wanted = "pairs of hex digits" if is_hex else "ASCII text, or {hex: DIGITS}"
        reading.expected(node, "magic", wanted)
    return Magic(value, node.at, is_optional)


def read_roots(
    reading: Reading, node: Node | None, types: Mapping[str, Declaration]
) -> tuple[str, ...]:
    known = [name for name, each in types.items() if not isinstance(each, Enum)]
    items = reading.items(node, "roots")
    names = {reading.choice(item, "roots", "record or union", known) for item in items}
    return tuple(sorted(filter(None, names)))


def read_version(
    reading: Reading, node: Node | None, types: TypeReader
) -> Version | None:
    """Read a version: `2`, or `{value: 2, type: u16, oldest: 1}`."""
    if node is None:
        return None
    keys = reading.short_or_long(node, "version", "value", ["type", "oldest"])
    width = types.integer(keys.get("type"), "version", "u32")
    if width.is_signed or width.bits > 64:
        reading.expected(keys["type"], "version", "an unsigned type of up to 64 bits")
    value, oldest = (
        reading.integer(keys[key], "version", key, width) if key in keys else None
        for key in ("value", "oldest")
    )
    if value is not None and oldest is not None and oldest > value:
        message = f"'oldest' is {oldest}, which is newer than the version, {value}"
        reading.report(keys["oldest"].at, "version", message)
    return Version(value or 0, oldest or 0, width, node.at)
