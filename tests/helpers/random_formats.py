"""Random formats with every feature of the packed wire, and random values for them.

A format is a schema as plain data. A type is a name, or a tuple that is spelled as
`first<second, ...>`: ("list", "u8", "rest"), ("string", "nul"), ("array", T, N). Every
field is a mapping with "type".
"""

import json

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


def digits(name):
    return int("".join(filter(str.isdigit, name)))


def bounds(name):
    count = 2 ** digits(name)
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
        format_ = Designer(rng).format
        if is_valid(format_):
            return format_


class Designer:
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
        if digits(width) == 128:  # the engine takes tags of up to 64 bits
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


def unsized(type_):
    return unsized(type_[1]) if type_[0] == "sized" else type_


def count_fields(record):
    return {field["count"] for field in record["fields"].values() if "count" in field}


def is_wrapped(item, value):
    """Whether a value of `optional<item>` is {"?": ...}."""
    return (
        unsized(item)[0] == "optional" and isinstance(value, dict) and [*value] == ["?"]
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
        shared, counts = rng.randint(0, 2) * (room > 0), count_fields(record)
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
            return {"?": value} if value is None or is_wrapped(item, value) else value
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
