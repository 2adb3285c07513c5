"""Files of a random format, from an encoder that shares no code with opwire."""

import struct
from contextlib import suppress

from helpers.random_formats import (
    FLOATS,
    VARINTS,
    bounds,
    digits,
    is_in,
    is_wrapped,
    random_format,
    random_value,
    versions_of,
)


class Unwritable(Exception):
    """The value has no bytes in its format."""


def encode(format_, value, version):
    """The bytes of a file. The value is in the JSON form."""
    encoder = _Encoder(format_, version)
    head = format_.get("magic", "").encode()
    if "version" in format_:
        head += encoder.number(format_["version"]["type"], version)
    return head + encoder.value(format_["root"], value, len(head))


def written(rng, format_):
    """A random value, the version that it is written as, and its bytes."""
    for _ in range(50):
        version = rng.choice(versions_of(format_))
        value = random_value(rng, format_, version)
        try:
            return value, version, encode(format_, value, version)
        except Unwritable:
            continue
    raise Unwritable


def usable_format(rng):
    while True:
        format_ = random_format(rng)
        with suppress(Unwritable):
            return format_, [written(rng, format_) for _ in range(12)]


class _Encoder:
    """Each method takes the offset `at` which its bytes will lie."""

    def __init__(self, format_, version):
        self.format, self.version = format_, version

    def number(self, name, value):
        order = {"be": "big", "le": "little"}.get(name[-2:])
        order = order or self.format.get("endian", "little")
        if name in FLOATS:
            code = {16: "e", 32: "f", 64: "d"}[32 if name[0] == "b" else digits(name)]
            raw = struct.pack(">" + code, float(value))[: digits(name) // 8]
            return raw if order == "big" else raw[::-1]
        low, high = bounds(name)
        if not low <= value <= high:
            raise Unwritable
        if name not in VARINTS:
            return value.to_bytes(digits(name) // 8, order, signed=low < 0)
        if name.startswith("zigzag"):
            value = 2 * abs(value) - (value < 0)
        bits = max(value, ~value).bit_length() + name.startswith("vari")
        shifts = range(0, max(bits, 1), 7)
        return bytes(value >> s & 127 | 128 * (s != shifts[-1]) for s in shifts)

    def length(self, given, count):
        name = given[0] if given else self.format.get("length", "u32")
        return b"" if name in ("rest", "counted") else self.number(name, count)

    def joined(self, raw, pairs, at):
        for type_, value in pairs:
            raw += self.value(type_, value, at + len(raw))
        return raw

    def sized(self, size, write, at):
        raw = write(at + len(self.number(size["type"], 0)))
        units, extra = divmod(len(raw), size.get("unit", 1))
        if extra:
            raise Unwritable
        return self.number(size["type"], units + size.get("plus", 0)) + raw

    def value(self, type_, value, at):
        match type_:
            case ("list", item, str(end)) if end.startswith("until "):
                return self.joined(b"", ((item, v) for v in [*value, end[6:]]), at)
            case ("list", item, *given):
                count = self.length(given, len(value))
                return self.joined(count, ((item, each) for each in value), at)
            case ("array", item, _):
                return self.joined(b"", ((item, each) for each in value), at)
            case ("map", key, item, *given):
                pairs = value.items() if key == "string" else value
                parts = (part for k, v in pairs for part in ((key, k), (item, v)))
                return self.joined(self.length(given, len(value)), parts, at)
            case ("sized", item, *given):
                size = {"type": given[0] if given else self.format.get("length", "u32")}
                return self.sized(size, lambda at: self.value(item, value, at), at)
            case ("optional", item, *rest):
                flag = b"" if rest else bytes([value is not None])
                held = value["?"] if is_wrapped(item, value) else value
                return self.joined(flag, [(item, held)] * (value is not None), at)
            case "bool":
                return bytes([value])
            case "string" | "bytes":
                return self.value((type_,), value, at)
            case ("string", "nul"):
                return value.encode() + b"\0"
            case ("string" | "bytes" as kind, *given):
                raw = value.encode() if kind == "string" else bytes.fromhex(value)
                return self.length(given, len(raw)) + raw
            case name if name not in self.format["types"]:
                return self.number(name, value)
        declared = self.format["types"][type_]
        if "enum" in declared:
            return self.number(declared["enum"], declared["values"][value]["value"])
        if "fields" in declared:
            return self.record(declared, value, at)
        return self.variant(declared, value, at)

    def variant(self, union, value, at):
        [(name, held)] = value.items() if isinstance(value, dict) else [(value, {})]
        variant = union["variants"].get(name)

        def payload(at):
            return (
                self.record(variant, held, at)
                if variant
                else bytes.fromhex(held["payload"])
            )

        tag = self.number(union["union"], (variant or held)["tag"])
        at += len(tag)
        return tag + (
            self.sized(union["size"], payload, at) if "size" in union else payload(at)
        )

    def record(self, record, value, at):
        fields = {n: f for n, f in record["fields"].items() if is_in(f, self.version)}
        if "bits" in record:
            word = 0
            for name, field in reversed(fields.items()):
                span = 2 if field["type"] == "bool" else 2 ** digits(field["type"])
                word = word * span + value[name] % span
            return self.number(record["bits"], word)
        value, raw = dict(value), b""
        for name, field in fields.items():
            if "count" in field:
                size = len(
                    value[name].encode() if field["type"] == "string" else value[name]
                )
                value[field["count"]] = size // 2 if field["type"] == "bytes" else size
        for name, field in fields.items():
            type_ = field["type"]
            if name not in value:  # the count of a field that this version lacks
                continue
            if "count" in field:
                type_ = (
                    (*type_, "counted")
                    if isinstance(type_, tuple)
                    else (type_, "counted")
                )
            raw = self.joined(raw, [(type_, value[name])], at)
            raw += bytes(-(at + len(raw)) % field.get("align", 1))
        return raw
