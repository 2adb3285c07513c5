"""Read named integers, and numbers that are written as text."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import replace

from .._model.numbers import I32, U16, Escaped, Fixed, Integer, Mapped, Varint, mapped
from .reading import Reading
from .tree import Node, Scalar

ENCODINGS = ("stop", "escapes", "unit", "plus", "zigzag")


def read_integer(
    reading: Reading,
    base: Integer,
    keys: Mapping[str, Node],
    owner: str,
    read_type: Callable[[Node, str, str], Integer],
) -> Integer:
    """Apply the `ENCODINGS` among `keys` to `base`."""

    def refuse(key: str, wanted: str) -> None:
        reading.report(keys[key].at, owner, f"`{key}` is for {wanted}, not {base}")

    if isinstance(base.encoding, Mapped) and any(key in keys for key in ENCODINGS):
        message = f"{base} is scaled already; give all the keys in one named integer"
        reading.report(keys["int"].at, owner, message)
        return base
    if stop := reading.choice(keys.get("stop"), owner, "stop bit", ("0", "1")):
        if isinstance(base.encoding, Varint) and base.encoding.form != "prefix":
            base = replace(base, encoding=replace(base.encoding, stop=int(stop)))
        else:
            refuse("stop", "a varint of seven bits to a byte, such as vlq64")
    if "escapes" in keys and not _is_plain(base):
        refuse("escapes", "an unsigned integer of fixed width, such as u8")
    elif "escapes" in keys:
        base = _escaped(reading, base, keys["escapes"], owner, read_type)
    unit, plus = (
        reading.integer(keys[word], owner, word, type_) if word in keys else None
        for word, type_ in (("unit", U16), ("plus", I32))
    )
    if unit == 0:
        reading.expected(keys["unit"], owner, "a unit of 1 or more")
    is_zigzag = reading.flag(keys.get("zigzag"), owner, "'zigzag'")
    if is_zigzag and base.is_signed:
        refuse("zigzag", "an unsigned integer")
        return base
    if base.bits > 64 and (unit or plus or is_zigzag):
        refuse(next(key for key in ENCODINGS[2:] if key in keys), "up to 64 bits")
    return mapped(base, unit or 1, plus or 0, is_zigzag)


def _is_plain(number: Integer) -> bool:
    return isinstance(number.encoding, Fixed) and not number.is_signed


def _escaped(
    reading: Reading,
    first: Integer,
    node: Node,
    owner: str,
    read_type: Callable[[Node, str, str], Integer],
) -> Integer:
    escapes: dict[int, Integer] = {}
    for key, value in reading.pairs(node, owner, "escape"):
        number = reading.integer(key, owner, "escape", first)
        wider = read_type(value, owner, "u64")
        if not _is_plain(wider) or wider.bits < first.bits:
            wanted = f"an unsigned integer of fixed width, no narrower than {first}"
            reading.expected(value, owner, wanted)
        elif number in escapes or any(e.bits == wider.bits for e in escapes.values()):
            message = f"two escapes have this number, or {wider.bits} bits; remove one"
            reading.report(key.at, owner, message)
        elif number is not None:
            escapes[number] = wider
    if not escapes:
        return first
    in_order = sorted(escapes.items(), key=lambda escape: escape[1].bits)
    return Integer(in_order[-1][1].bits, False, Escaped(first, tuple(in_order)))


def number_or_text(
    reading: Reading, node: Node, owner: str, noun: str, of: Integer, whose: str = ""
) -> int | None:
    """Read a number, or ASCII text of its width in the order of the file's bytes."""
    text = node.text if isinstance(node, Scalar) else ""
    is_text = text.isascii() and len(text) == -(-of.bits // 8)
    with suppress(ValueError):
        is_text &= not text.isdigit()
        int(text, 0)
        is_text = False
    if is_text and isinstance(of.encoding, Fixed):
        return of.unpack(text.encode())
    if is_text and len(text) == 1 and ord(text) in of.bounds:  # such as a u7
        return ord(text)
    return reading.integer(node, owner, noun, of, whose)
