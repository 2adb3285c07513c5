"""Files of a random format, from an encoder that shares no code with opwire."""

import re
import struct
import zlib
from contextlib import suppress
from functools import partial

from helpers.plain_formats import (
    FLOATS,
    NAMED,
    VARINTS,
    bounds,
    digits,
    is_in,
    versions_of,
)
from helpers.random_dependencies import Unwritable, line, result, sources, uses
from helpers.random_formats import random_format
from helpers.random_values import is_wrapped, number_in, random_value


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
        try:
            value = random_value(rng, format_, version)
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
        self.start = 0  # of the innermost sized part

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
        if name in NAMED:
            return self.named(NAMED[name][0], value)
        if name == "prefix64":
            size = next((n for n in range(1, 9) if value < 2 ** (7 * n)), 9)
            mark = 2 ** (size - 1) * (size < 9)
            return (value * 2 ** min(size, 8) + mark).to_bytes(size, "little")
        if name.startswith("vlq"):
            shifts = range(0, max(value.bit_length(), 1), 7)
            return bytes(value >> s & 127 | 128 * (s > 0) for s in reversed(shifts))
        if name not in VARINTS:
            return value.to_bytes(digits(name) // 8, order, signed=low < 0)
        if name.startswith("zigzag"):
            value = 2 * abs(value) - (value < 0)
        bits = max(value, ~value).bit_length() + name.startswith("vari")
        shifts = range(0, max(bits, 1), 7)
        return bytes(value >> s & 127 | 128 * (s != shifts[-1]) for s in shifts)

    def named(self, how, value):
        if value % how.get("unit", 1):
            raise Unwritable
        value = value // how.get("unit", 1) + how.get("plus", 0)
        value = 2 * abs(value) - (value < 0) if "zigzag" in how else value
        if "escapes" in how and value >= min(how["escapes"]):
            escape = min(n for n, t in how["escapes"].items() if value <= bounds(t)[1])
            return bytes([escape]) + self.number(how["escapes"][escape], value)
        raw = self.number(how["int"], value)
        return bytes(byte ^ 128 for byte in raw) if "stop" in how else raw

    def part(self, write, at):
        outer, self.start = self.start, at
        raw, self.start = write(at), outer
        return raw

    def length(self, given, count):
        name = given[0] if given else self.format.get("length", "u32")
        return b"" if name in ("rest", "counted") else self.number(name, count)

    def joined(self, raw, pairs, at):
        for type_, value in pairs:
            raw += self.value(type_, value, at + len(raw))
        return raw

    def sized(self, size, write, at):
        raw = self.part(write, at + len(self.number(size["type"], 0)))
        units, extra = divmod(len(raw), size.get("unit", 1))
        if extra:
            raise Unwritable
        return self.number(size["type"], units + size.get("plus", 0)) + raw

    def value(self, type_, value, at):
        match type_:
            case ("list", item, str(end)) if end.startswith("until "):
                return self.joined(b"", ((item, v) for v in [*value, end[6:]]), at)
            case ("list", item, *given):
                count = self.length(given, number_in(self.format, type_, value))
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
            case ("optional", (_, prefix), -1) if value is None:
                return self.number(prefix, -1)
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
            case ("bytes", "until 0x0a"):
                return bytes.fromhex(value) + b"\n"
            case ("bytes", "nul"):
                return bytes.fromhex(value) + b"\0"
            case ("string" | "bytes" as kind, int(size)):
                raw = value.encode() if kind == "string" else bytes.fromhex(value)
                return raw.ljust(size, b"\0")
            case ("string" | "bytes" as kind, *given):
                raw = value.encode() if kind == "string" else bytes.fromhex(value)
                return self.length(given, len(raw)) + raw
            case name if name not in self.format["types"]:
                return self.number(name, value)
        declared = self.format["types"][type_]
        if "enum" in declared:
            return self.number(declared["enum"], number_in(self.format, type_, value))
        if "fields" in declared:
            return self.record(declared, value, at)
        return self.variant(declared, value, at)

    def variant(self, union, value, at, has_tag=True):
        [(name, held)] = value.items() if isinstance(value, dict) else [(value, {})]
        variant = union["variants"].get(name)

        def payload(at):
            return (
                self.record(variant, held, at)
                if variant
                else bytes.fromhex(held["payload"])
            )

        if "bits" in union:
            word = {key: union[key] for key in ("bits", "bit_order") if key in union}
            fields = {"": {"type": union["union"], "const": variant["tag"]}}
            return self.record(word | {"fields": fields | variant["fields"]}, held, at)
        tag = self.number(union["union"], (variant or held)["tag"]) * has_tag
        at += len(tag)
        return tag + (
            self.sized(union["size"], payload, at) if "size" in union else payload(at)
        )

    def record(self, record, value, at):
        fields = {n: f for n, f in record["fields"].items() if is_in(f, self.version)}
        value = value | {n: f["const"] for n, f in fields.items() if "const" in f}
        for variable, (user, key) in sorted(
            sources(record).items(), key=lambda each: each[1][1] == "size"
        ):
            first, _, inner = variable.partition(".")
            if user not in fields:  # nor does this version store the count
                fields.pop(first, None)
                continue
            if key == "size":
                measure = len(
                    self.part(partial(self.item, fields[user], value[user]), 0)
                )
            else:
                measure = number_in(self.format, fields[user]["type"], value[user])
            factor, term = line(fields[user][key])
            number = (measure - term) // factor
            value[first] = value[first] | {inner: number} if inner else number
        known = {
            name: number_in(self.format, record["fields"][name]["type"], value[name])
            for name in (each.partition(".")[0] for each in uses(record))
            if name in value
        }
        raw, spans = self.word(record, fields, value)
        for name, field in (each for each in fields.items() if each[0] not in spans):
            raw += bytes(-(at + len(raw) - self.start) % field.get("pad", 1))
            if "checksum" in field:
                value[name] = zlib.crc32(
                    b"".join(map(spans.get, field["checksum"]["crc32"]))
                )
            spans[name] = self.field(field, value[name], known, at + len(raw))
            raw += spans[name]
            raw += bytes(-(at + len(raw)) % field.get("align", 1))
        return raw

    def word(self, record, fields, value):
        """The word's bytes, and those again for each of its fields."""
        if "bits" not in record:
            return b"", {}
        total = 64 if record["bits"] == "prefix64" else digits(record["bits"])
        word, used, names = 0, 0, []
        for name, field in fields.items():
            type_ = field["type"]
            if used == total or not re.fullmatch(r"bool|[ui]\d+(be|le)?", str(type_)):
                break
            width = 1 if type_ == "bool" else min(digits(type_), total - used)
            low, high = (0, 1) if type_ == "bool" else bounds(f"{type_[0]}{width}")
            if not low <= value[name] <= high:
                raise Unwritable
            shift = total - used - width if "bit_order" in record else used
            word, used = word + value[name] % 2**width * 2**shift, used + width
            names.append(name)
        raw = self.number(record["bits"], word)
        return raw, dict.fromkeys(names, raw)

    def field(self, field, value, known, at):
        if "if" in field and bool(result(field["if"], known)) != (value is not None):
            raise Unwritable
        if "if" in field and value is None:
            return b""
        write = partial(self.item, field, value)
        raw = self.part(write, at) if "size" in field else write(at)
        for key in {"count", "size", "tag"} & {*field}:
            actual = (
                len(raw)
                if key == "size"
                else number_in(self.format, field["type"], value)
            )
            if result(field[key], known) != actual:
                raise Unwritable
        return raw

    def item(self, field, value, at):
        """A field, without what its expressions say."""
        type_ = field["type"]
        if "if" in field:
            type_, value = type_[1], (
                value["?"] if is_wrapped(type_[1], value) else value
            )
        if "tag" in field:
            return self.variant(self.format["types"][type_], value, at, has_tag=False)
        if "count" in field:
            type_ = (
                (*type_, "counted") if isinstance(type_, tuple) else (type_, "counted")
            )
        return self.value(type_, value, at)
