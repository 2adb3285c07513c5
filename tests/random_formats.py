"""Random formats with every feature of the packed wire, and an encoder of their own.

A format is a schema as plain data. A type is a name, or a tuple that is spelled as
`first<second, ...>`: ("list", "u8", "rest"), ("string", "nul"), ("array", T, N). Every
field is a mapping with "type".
"""

import copy
import json
import struct
from contextlib import suppress

from opwire_schema._base.problems import SourceError
from opwire_schema._language import parse_schema

FIXED = [f"{sign}{bits}" for sign in "ui" for bits in (8, 16, 32, 64)]
FIXED += ["u16be", "i32be", "u64be", "u32le", "u128", "i128", "u128be", "i128be"]
VARINTS = [f"{form}{bits}" for form in ("varu", "vari", "zigzag") for bits in (32, 64)]
FLOATS = ["f16", "bf16", "f32", "f64", "f16be", "bf16be", "f32le", "f64be"]
INTEGERS = FIXED + VARINTS
PRIMITIVES = [*INTEGERS, *FLOATS, *["bool", "string", "bytes"] * 3]
LENGTHS = ["u8", "u8", "i8", "u16", "u32be", "u64", "u128", "varu32", "zigzag64"]
RENAMED = "_renamed"  # ends each name that `edited` changes with a `was`


class Unwritable(Exception):
    """The value has no bytes in its format."""


def _digits(name):
    return int("".join(filter(str.isdigit, name)))


def bounds(name):
    count = 2 ** _digits(name)
    is_signed = name.startswith(("i", "vari", "zigzag"))
    return (-count // 2, count // 2 - 1) if is_signed else (0, count - 1)


def is_in(entry, version):
    return entry.get("since", 0) <= version <= entry.get("until", version)


def versions_of(format_):
    head = format_.get("version")
    return range(head["oldest"], head["value"] + 1) if head else [0]


def spell(type_):
    if not isinstance(type_, tuple):
        return str(type_)
    kind, *rest = type_
    return f"{kind}<{('; ' if kind == 'array' else ', ').join(map(spell, rest))}>"


def as_yaml(format_):
    def spelled(part):
        if not isinstance(part, dict):
            return spell(part) if isinstance(part, tuple) else part
        return {
            key: (
                each
                if key == "default"
                else (
                    spelled(each) | {"was": key.removesuffix(RENAMED)}
                    if key.endswith(RENAMED)
                    else spelled(each)
                )
            )
            for key, each in part.items()
        }

    return json.dumps(spelled(format_), indent=1, ensure_ascii=False)


def is_valid(format_):
    try:
        return bool(parse_schema(as_yaml(format_), "s.yaml"))
    except SourceError:
        return False


def random_format(rng):
    """A valid one. `T0` is the root, and any type may be recursive."""
    while True:
        format_ = _Designer(rng).format
        if is_valid(format_):
            return format_


class _Designer:
    def __init__(self, rng, format_=None):
        self.rng = rng
        self.format = format_ or {"package": "demo_ir", "root": "T0", "types": {}}
        self.types = self.format["types"]
        self.names = [*self.types] or [f"T{n}" for n in range(rng.randint(2, 6))]
        if not format_:
            self.head()
            for index in reversed(range(len(self.names))):
                self.types[self.names[index]] = self.declaration(index)

    def often(self, chance):
        return self.rng.random() < chance

    def head(self):
        rng = self.rng
        width = rng.choice(["u8", "u16be", "u32", "varu32"])
        options = {"endian": "big", "length": rng.choice(LENGTHS), "overlong": True}
        options |= {"magic": "OP!"}
        self.format |= {key: each for key, each in options.items() if self.often(0.3)}
        if self.often(0.6):
            self.format["version"] = {"value": 3, "oldest": 1, "type": width}

    def lifetime(self):
        options = {"since": 2}, {"since": 3}, {"until": 2}, {"since": 2, "until": 2}
        is_versioned = "version" in self.format and self.often(0.25)
        return self.rng.choice(options) if is_versioned else {}

    def declaration(self, index):
        rng, name, later = self.rng, self.names[index], self.names[index + 1 :]
        kind = rng.choice(["fields", "union", "union", "enum"][: 4 if index else 3])
        if kind == "fields":
            return self.record(later)
        width = rng.choice(["u8", "u8", "varu32", *INTEGERS])
        low, high = bounds(width)
        if _digits(width) == 128:  # the engine takes tags of up to 64 bits
            low, high = 0, 2**64 - 1
        numbers = rng.sample([low, high, 1, 2, 7, 100], rng.randint(2, 4))
        if kind == "enum":
            values = {
                f"M{i}": {"value": number, **(self.lifetime() if i else {})}
                for i, number in enumerate(numbers)
            }
            return {"enum": width, "values": values}
        variants = {f"{name}V0": {"tag": numbers[0], "fields": {}}}
        for i, tag in enumerate(numbers[1:], 1):
            variants[f"{name}V{i}"] = {
                "tag": tag,
                **self.record(self.names),
                **self.lifetime(),
            }
        union = {"union": width, "variants": variants}
        if self.often(0.4):
            scale = rng.choice([{}, {}, {}, {"plus": 1}, {"unit": 2, "plus": 1}])
            union["size"] = {"type": rng.choice(["u16", "u32be", "varu32"]), **scale}
            union |= {"unknown": f"{name}Other"} if self.often(0.6) else {}
        return union

    def record(self, safe):
        rng = self.rng
        if self.often(0.12):
            kinds = rng.sample(["u1", "u3", "i5", "bool", "i1", "bool", "u4"], 3)
            fields = {f"f{n}": {"type": kind} for n, kind in enumerate(kinds)}
            return {"bits": rng.choice(["u16", "u32be", "varu32"]), "fields": fields}
        fields = {f"f{n}": self.field(safe) for n in range(rng.randint(0, 4))}
        if self.often(0.25):
            fields = {"n": {"type": rng.choice(LENGTHS)}, **fields}
            for name in rng.choice(["a", "ab"]):
                held = self.type(self.names, 2)
                kind = rng.choice(
                    ["string", "bytes", ("list", held), ("map", "i8", held)]
                )
                fields[name] = {"type": kind, "count": "n"}
        if self.often(0.1):
            fields["last"] = {"type": self.open_type()}
        return {"fields": fields}

    def field(self, safe):
        field = {"type": self.type(safe)}
        if lifetime := self.lifetime():
            field["type"] = self.type([*self.types][:1], leads_to=[*self.types][:1])
            field |= lifetime | {"default": self.default(field["type"])}
        return field | (
            {"align": self.rng.choice([2, 4, 7])} if self.often(0.08) else {}
        )

    def default(self, type_):
        try:
            return random_value(self.rng, self.format, None, type_, room=1)
        except (LookupError, ValueError, RecursionError):  # its type has no value yet
            return None

    def open_type(self):
        held = self.type(self.names, 2)
        return self.rng.choice(
            [
                ("string", "rest"),
                ("bytes", "rest"),
                ("list", held, "rest"),
                ("optional", held, "rest"),
                ("map", "u8", held, "rest"),
            ]
        )

    def type(self, safe, depth=0, leads_to=None):
        """A type that must hold only `safe` names, so that its values can end."""
        rng, names = self.rng, self.names if leads_to is None else leads_to
        forms = ["list", "optional", "array", "map", "sized", "text", "until"]
        kind = rng.choice([*forms, *["plain"] * (5 + 4 * depth)])
        length = [rng.choice(LENGTHS)] * self.often(0.5)
        if kind == "plain":
            return rng.choice(safe if safe and self.often(0.5) else PRIMITIVES)
        if kind == "text":
            return rng.choice(
                [("string", "nul"), ("string", "u8"), ("bytes", "vari32")]
            )
        if kind == "until":
            unions = [n for n in names if "union" in self.types.get(n, {})]
            union = unions and rng.choice(unions)
            return ("list", union, f"until {union}V0") if union else "u8"
        if kind == "sized" and leads_to is None and self.often(0.5):
            return kind, self.open_type(), *length
        held = self.type(
            safe if kind in ("array", "sized") else names, depth + 1, leads_to
        )
        if kind == "map":
            enums = [n for n in names if "enum" in self.types.get(n, {})]
            key = rng.choice(["string", "string", "bytes", "bool", "vari32", *enums])
            return kind, key, held, *length
        if kind == "array":
            return kind, held, rng.randint(0, 3)
        return (kind, held) if kind == "optional" else (kind, held, *length)


def _unsized(type_):
    return _unsized(type_[1]) if type_[0] == "sized" else type_


def _counts(record):
    return {field["count"] for field in record["fields"].values() if "count" in field}


def _is_wrapped(item, value):
    """Whether a value of `optional<item>` is {"?": ...}."""
    return (
        _unsized(item)[0] == "optional"
        and isinstance(value, dict)
        and [*value] == ["?"]
    )


def random_value(rng, format_, version, type_=None, room=4, count=None):
    """A value in the JSON form, which that version can hold. With None, any can."""
    type_, types = type_ or format_["root"], format_["types"]
    size = rng.randint(0, 3) * (room > 0) if count is None else count

    def inner(item, count=None):
        return random_value(rng, format_, version, item, room - 1, count)

    def stored(entries):
        chosen = [version] if version is not None else versions_of(format_)
        return [n for n, each in entries.items() if all(is_in(each, v) for v in chosen)]

    def fields(record):
        shared, counts = rng.randint(0, 2) * (room > 0), _counts(record)
        kept = stored(record["fields"])
        return {
            name: (
                inner(field["type"], shared if "count" in field else None)
                if name in kept
                else field["default"]
            )
            for name, field in record["fields"].items()
            if name not in counts
        }

    match type_:
        case ("list", item, str(end)) if end.startswith("until "):
            return [each for each in map(inner, [item] * size) if each != end[6:]]
        case ("list", item, *_):
            return [inner(item) for _ in range(size)]
        case ("array", item, length):
            return [inner(item) for _ in range(length)]
        case ("sized", item, *_):
            return random_value(rng, format_, version, item, room)
        case ("map", "string", item, *_):
            return {key: inner(item) for key in rng.sample(["?", "é", "", "k"], size)}
        case ("map", key, item, *_):
            keys = rng.sample(range(9), size) if count else map(inner, [key] * size)
            return [[each, inner(item)] for each in dict.fromkeys(keys)]
        case ("optional", item, *_):
            if room <= 0 or rng.random() < 0.3:
                return None
            value = inner(item)
            return {"?": value} if value is None or _is_wrapped(item, value) else value
        case "bool":
            return rng.random() < 0.5
        case "string" | ("string", _):
            texts = ["", "x", "é中🙂", '"\\\n', "long" * 9, "nul\0in"]
            return (
                "s" * count
                if count is not None
                else rng.choice(texts[: 6 - ("nul" in type_)])
            )
        case "bytes" | ("bytes", _):
            return rng.randbytes(size).hex()
        case name if name in FLOATS:
            exact = rng.randint(-255, 255) / 64
            return rng.choice([exact, exact, -0.0, "nan", "inf", "-inf"])
        case name if name not in types:
            low, high = bounds(name)
            small = max(low, min(high, rng.randint(-200, 200)))
            return rng.choice([low, high, small, small, rng.randint(low, high)])
    declared = types[type_]
    if "enum" in declared:
        return rng.choice(stored(declared["values"]))
    if "fields" in declared:
        return fields(declared)
    variants = declared["variants"]
    if "unknown" in declared and rng.random() < 0.2:
        payload = rng.randbytes(2 * size).hex()
        return {declared["unknown"]: {"tag": 55, "payload": payload}}
    names = stored(variants)
    name = (
        rng.choice(names)
        if room > 0
        else min(names, key=lambda n: len(variants[n]["fields"]))
    )
    return {name: payload} if (payload := fields(variants[name])) else name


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
            code = {16: "e", 32: "f", 64: "d"}[32 if name[0] == "b" else _digits(name)]
            raw = struct.pack(">" + code, float(value))[: _digits(name) // 8]
            return raw if order == "big" else raw[::-1]
        low, high = bounds(name)
        if not low <= value <= high:
            raise Unwritable
        if name not in VARINTS:
            return value.to_bytes(_digits(name) // 8, order, signed=low < 0)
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
                held = value["?"] if _is_wrapped(item, value) else value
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
                span = 2 if field["type"] == "bool" else 2 ** _digits(field["type"])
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


def edited(rng, format_):
    """A copy with one edit, which may leave it invalid."""
    format_ = copy.deepcopy(format_)
    designer, head = _Designer(rng, format_), format_.get("version")
    declared = rng.choice([*format_["types"].values()])
    cases = declared.get("variants") or declared.get("values")

    def toggle(entry, key, *options):
        if entry.pop(key, None) is None or rng.random() < 0.5:
            entry[key] = rng.choice(options)
        return format_

    if designer.often(0.06):
        options = [("endian", "big"), ("overlong", True), ("length", *LENGTHS)]
        return toggle(format_, *rng.choice(options))
    if cases and designer.often(0.25):
        options = [("size", {"type": "u16"}, {"type": "varu32"}, {"type": "varu64"})]
        options += [
            ("unknown", "Other"),
            ("union" if "union" in declared else "enum", *INTEGERS),
        ]
        return toggle(declared, *rng.choice(options))
    if "variants" in declared and designer.often(0.6):
        declared, cases = rng.choice([*cases.values()]), None
    entries = cases or declared["fields"]

    def fresh():
        if cases:
            number = rng.choice([0, 1, 2, 3, 7, 100])
            return (
                {"tag": number, "fields": {}}
                if "union" in declared
                else {"value": number}
            )
        if "bits" in declared:
            return {"type": rng.choice(["u2", "u5", "i6", "bool"])}
        return (
            {"type": designer.open_type()}
            if designer.often(0.2)
            else designer.field([])
        )

    def versioned(entry, **ends):
        entry |= ends if cases else {**ends, "default": designer.default(entry["type"])}
        return entry

    pairs = [[*pair] for pair in entries.items()]
    one, other = (rng.choice(pairs), rng.choice(pairs)) if pairs else (None, None)
    edits = [
        "add",
        "remove",
        "was",
        "name",
        "move",
        "swap",
        "change",
        "retype",
        "retype",
    ]
    edits += ["align", *["since", "until", "lifetime", "default"] * bool(head)]
    place, name = rng.randint(0, len(pairs)), f"N{rng.randrange(999)}"
    match rng.choice(edits) if pairs else "add":
        case "add":
            pairs.insert(rng.choice([place, len(pairs)]), [name, fresh()])
        case "since":
            head["value"] += designer.often(0.8)
            pairs.insert(place, [name, versioned(fresh(), since=head["value"])])
        case "until":
            versioned(one[1], until=head["value"])
            head["value"] += 1
        case "lifetime":
            versioned(one[1], **{rng.choice(["since", "until"]): rng.randint(1, 3)})
        case "default":
            versioned(one[1])
        case "remove":
            pairs.remove(one)
        case "was":
            one[0] = one[0].removesuffix(RENAMED) + RENAMED
        case "name":
            one[0] += "x"
        case "move":
            rng.shuffle(pairs)
        case "swap":
            one[0], other[0] = other[0], one[0]
        case "change":
            one[1] = fresh()
        case "retype" if not cases:
            one[1]["type"] = _retyped(rng, one[1]["type"])
        case "align":
            toggle(one[1], "align", 2, 4)
    entries.clear()
    entries.update(pairs)
    return format_


def _retyped(rng, type_):
    """A type that is close to this one."""
    if isinstance(type_, str):
        near = type_.replace("32", "64"), f"{type_}be", ("sized", type_), "u5"
        return rng.choice([*near, near[0], (type_, rng.choice([*LENGTHS, "nul"]))])
    at = rng.randrange(1, len(type_))
    if isinstance(type_[at], int) or rng.random() < 0.3:
        return *type_[: 3 if type_[0] == "map" else 2], rng.choice([*LENGTHS, "rest"])
    return *type_[:at], _retyped(rng, type_[at]), *type_[at + 1 :]
