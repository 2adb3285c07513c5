"""Random formats with every feature of the packed wire, and random values for them.

A format is a schema as plain data. A type is a name, or a tuple that is spelled as
`first<second, ...>`: ("list", "u8", "rest"), ("string", "nul"), ("array", T, N). Every
field is a mapping with "type".
"""

import json
from contextlib import suppress

from helpers.random_dependencies import (
    Unwritable,
    dependent_fields,
    hidden,
    result,
    uses,
)
from opwire_schema._base.problems import SourceError
from opwire_schema._language import parse_schema

FIXED = [f"{sign}{bits}" for sign in "ui" for bits in (8, 16, 32, 64)]
FIXED += ["u16be", "i32be", "u64be", "u32le", "u128", "i128", "u128be", "i128be"]
VARINTS = [f"{form}{bits}" for form in ("varu", "vari", "zigzag") for bits in (32, 64)]
VARINTS += ["vlq32", "vlq64", "prefix64"]
# Named integers, which each schema declares as it uses them, with their bounds.
NAMED = {
    "Stop": ({"int": "vlq64", "stop": 1}, 0, 2**64 - 1),
    "Plus": ({"int": "u16", "plus": 1}, -1, 2**16 - 2),
    "Unit": ({"int": "u8", "unit": 4}, 0, 1020),
    "Escape": ({"int": "u8", "escapes": {251: "u16", 252: "u32be"}}, 0, 2**32 - 1),
    "Signed": ({"int": "prefix64", "zigzag": True}, -(2**63), 2**63 - 1),
}
FLOATS = ["f16", "bf16", "f32", "f64", "f16be", "bf16be", "f32le", "f64be"]
INTEGERS = [*FIXED, *VARINTS, "Stop", "Plus", "Escape", "Signed"]
PRIMITIVES = [*INTEGERS, "Unit", *FLOATS, *["bool", "string", "bytes"] * 3]
LENGTHS = ["u8", "u8", "i8", "u16", "u32be", "u64", "u128", "varu32", "zigzag64"]
LENGTHS += ["Stop", "Plus", "Escape"]
RENAMED = "_renamed"  # ends each name that `edited` changes with a `was`


class _BadCount(Exception):
    """The numbers that were chosen give a count that is negative or large."""


def digits(name):
    return int("".join(filter(str.isdigit, name)))


def bounds(name):
    if name in NAMED:
        return NAMED[name][1:]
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
        if "holds" in part:  # a variant that shares its fields with that record
            part = {
                k: v
                for k, v in part.items()
                if k not in ("fields", "bits", "bit_order")
            }
            part["type"] = part.pop("holds")
        elif (
            "tag" in part
            and "bits" not in part
            and part.get("fields") == {"value": {"type": "i32"}}
        ):
            part = {k: v for k, v in part.items() if k != "fields"} | {"type": "i32"}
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

    schema = spelled(format_)
    text = json.dumps(schema)
    schema["types"] |= {name: each[0] for name, each in NAMED.items() if name in text}
    return json.dumps(schema, indent=1, ensure_ascii=False)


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
        self.names = [name for name in self.types if name[0] == "T"] or [
            f"T{n}" for n in range(rng.randint(2, 6))
        ]
        if not format_:
            self.head()
            for index in reversed(range(len(self.names))):
                self.types[self.names[index]] = self.declaration(index)
            last = self.names[-1]
            if "version" not in self.format and "enum" not in self.types[last]:
                self.format["roots"] = [last]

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
        if kind == "union" and self.often(0.15):
            return self.union_in_word(name)
        width = rng.choice(["u8", "u8", "varu32", *INTEGERS])
        low, high = bounds(width)
        if "128" in width:  # the engine takes tags of up to 64 bits
            low, high = 0, 2**64 - 1
        numbers = rng.sample([low, high, 1, 2, 7, 100], rng.randint(2, 4))
        if kind == "enum":
            values = {
                f"M{i}": {"value": number, **(self.lifetime() if i else {})}
                for i, number in enumerate(numbers)
            }
            if not any(len(each) > 1 for each in values.values()) and self.often(0.3):
                return {"enum": width, "open": True, "values": values}
            if self.often(0.15):
                values = {f"M{i}": {"value": 4 << i} for i in range(3)}
                return {"enum": "u16", "flags": True, "values": values}
            return {"enum": width, "values": values}
        variants = {f"{name}V0": {"tag": numbers[0], "fields": {}}}
        for i, tag in enumerate(numbers[1:], 1):
            variants[f"{name}V{i}"] = {
                "tag": tag,
                **self.record(self.names),
                **self.lifetime(),
            }
        records = [n for n in later if "fields" in self.types[n]]
        if records and self.often(0.2):
            held = rng.choice(records)
            variants[f"{name}V8"] = {"tag": 8, "holds": held, **self.types[held]}
        if self.often(0.2):
            fields = {"value": {"type": "i32"}}
            variants[f"{name}V9"] = {
                "tag": 9,
                "fields": fields,
                "takes": rng.randint(1, 3),
            }
        union = {"union": width, "variants": variants}
        if self.often(0.4):
            scale = rng.choice([{}, {}, {}, {"plus": 1}, {"unit": 2, "plus": 1}])
            union["size"] = {"type": rng.choice(["u16", "u32be", "varu32"]), **scale}
            union |= {"unknown": f"{name}Other"} if self.often(0.6) else {}
        return union

    def bit_fields(self):
        kinds = self.rng.sample(["u1", "u3", "i5", "bool", "i1", "bool", "u4"], 3)
        kinds += ["string"] * self.often(0.3)  # which follows the word
        return {f"f{n}": {"type": kind} for n, kind in enumerate(kinds)}

    def word(self):
        word = self.rng.choice(["u16", "u32be", "varu32", "prefix64"])
        is_msb = word[0] == "u" and self.often(0.4)
        return {"bits": word} | ({"bit_order": "msb"} if is_msb else {})

    def union_in_word(self, name):
        variants = {f"{name}V0": {"tag": 0, "fields": {}}}
        for i, tag in enumerate(self.rng.sample([1, 2, 7, 15], 2), 1):
            variants[f"{name}V{i}"] = {"tag": tag, "fields": self.bit_fields()}
        return {"union": "u4", **self.word(), "variants": variants}

    def record(self, safe):
        rng = self.rng
        if self.often(0.12):
            return {**self.word(), "fields": self.bit_fields()}
        if self.often(0.35):
            fields = dependent_fields(self, safe)
            is_in_word = fields.get("n") == {"type": "u64"}
            return {"fields": fields} | ({"bits": "prefix64"} if is_in_word else {})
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
        except (
            LookupError,
            ValueError,
            RecursionError,
            Unwritable,
        ):  # its type has no value yet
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
                [
                    rng.choice([("string", "nul"), ("bytes", "until 0x0a")]),
                    ("string", "u8"),
                    ("bytes", "vari32"),
                    ("string", 12),
                    ("bytes", 2),
                    ("optional", ("string", "Plus"), -1),
                ]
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
            enums = [
                n
                for n in names
                if "enum" in self.types.get(n, {}) and "flags" not in self.types[n]
            ]
            key = rng.choice(["string", "string", "bytes", "bool", "vari32", *enums])
            return kind, key, held, *length
        if kind == "array":
            return kind, held, rng.randint(0, 3)
        return (kind, held) if kind == "optional" else (kind, held, *length)


def unsized(type_):
    return unsized(type_[1]) if type_[0] == "sized" else type_


def is_wrapped(item, value):
    """Whether a value of `optional<item>` is {"?": ...}."""
    return (
        unsized(item)[0] == "optional" and isinstance(value, dict) and [*value] == ["?"]
    )


def number_in(format_, type_, value):
    """What an expression reads of a value: its number, or else its length."""
    while type_[0] in ("optional", "sized"):
        type_ = type_[1]
    declared = format_["types"].get(type_ if isinstance(type_, str) else None, {})
    if value is None or isinstance(value, int) or "fields" in declared:
        return value or 0
    if "variants" in declared:
        [(name, held)] = value.items() if isinstance(value, dict) else [(value, {})]
        return declared["variants"].get(name, held)["tag"]
    if "enum" in declared:
        names = value if isinstance(value, list) else [value]
        return sum(
            n if isinstance(n, int) else declared["values"][n]["value"] for n in names
        )
    if isinstance(value, str):
        return len(value) // 2 if "bytes" in (type_, type_[0]) else len(value.encode())
    variants = (
        format_["types"].get(type_[1], {}).get("variants", {})
        if type_[0] == "list"
        else {}
    )
    names = (next(iter(each)) if isinstance(each, dict) else each for each in value)
    return (
        sum(variants.get(n, {}).get("takes", 1) for n in names)
        if variants
        else len(value)
    )


def random_value(rng, format_, version, type_=None, room=4, count=None):
    """A value in the JSON form, which that version can hold. With None, any can."""
    type_, types = type_ or format_["root"], format_["types"]
    size = rng.randint(0, 3) * (room > 0) if count is None else count

    if room < -8:  # counts and conditions keep leading deeper
        raise Unwritable

    def inner(item, count=None):
        return random_value(rng, format_, version, item, room - 1, count)

    def stored(entries):
        chosen = [version] if version is not None else versions_of(format_)
        return [n for n, each in entries.items() if all(is_in(each, v) for v in chosen)]

    def numbers(record):
        """A small number for each field that an expression may read."""
        found = {}
        for name, field in record["fields"].items():
            held = field["type"]
            if any(each.startswith(f"{name}.") for each in uses(record)):
                found[name] = numbers(types[held])
            elif held == "bool":
                found[name] = rng.random() < 0.5
            elif (
                isinstance(held, str)
                and held not in types
                and held not in (*FLOATS, "string", "bytes")
            ):
                found[name] = rng.randint(
                    max(bounds(held)[0], -2), min(bounds(held)[1], 4)
                )
            else:
                found[name] = 0
        return found

    def dependent(field, known):
        held = field["type"]
        if "if" in field and not result(field["if"], known):
            return None
        held = held[1] if "if" in field else held
        count = result(field["count"], known) if "count" in field else None
        if count is not None and not 0 <= count <= 9:
            raise _BadCount
        value = random_value(rng, format_, version, held, room - 1, count)
        return (
            {"?": value}
            if "if" in field and (value is None or is_wrapped(held, value))
            else value
        )

    def fields(record):
        kept, read = stored(record["fields"]), uses(record)
        for _ in range(20):
            known, value = numbers(record), {}
            with suppress(_BadCount):
                for name, field in record["fields"].items():
                    if name in hidden(format_, record):
                        continue
                    if name not in kept:
                        value[name] = field["default"]
                    elif isinstance(known[name], dict):
                        left_out = hidden(format_, types[field["type"]])
                        given = {
                            k: v
                            for k, v in known[name].items()
                            if f"{name}.{k}" in read and k not in left_out
                        }
                        value[name] = inner(field["type"]) | given
                    elif (
                        name in read
                        and isinstance(field["type"], str)
                        and field["type"] not in (*types, "string", "bytes")
                    ):
                        value[name] = known[name]
                    else:
                        value[name] = dependent(field, known)
                    if name in read:
                        known[name] = number_in(format_, field["type"], value[name])
                return value
        raise Unwritable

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
            return {
                key: inner(item) for key in rng.sample(["?", "é", "", *"abcdefk"], size)
            }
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
        case ("string", int(most)):
            return rng.choice(["", "é中🙂", "a\0b"]) if most > 8 else "x"[:most]
        case ("bytes", int(exactly)):
            return rng.randbytes(exactly).hex()
        case "string" | ("string", _):
            texts = ["", "x", "é中🙂", '"\\\n', "long" * 9, "nul\0in"]
            return (
                "s" * count
                if count is not None
                else rng.choice(texts[: 6 - ("nul" in type_)])
            )
        case ("bytes", "nul" | "until 0x0a" as end):
            last = b"\0" if end == "nul" else b"\n"
            return rng.randbytes(size).replace(last, b"\xff").hex()
        case "bytes" | ("bytes", _):
            return rng.randbytes(size).hex()
        case name if name in FLOATS:
            exact = rng.randint(-255, 255) / 64
            return rng.choice([exact, exact, -0.0, "nan", "inf", "-inf"])
        case name if name not in types:
            low, high = bounds(name)
            small = max(low, min(high, rng.randint(-200, 200)))
            number = rng.choice([low, high, small, small, rng.randint(low, high)])
            return number - number % 4 * (name == "Unit")
    declared = types[type_]
    if "flags" in declared:
        ordered = sorted(declared["values"].items(), key=lambda each: each[1]["value"])
        return [name for name, _ in ordered if rng.random() < 0.5]
    if "enum" in declared:
        return rng.choice(stored(declared["values"]) + [55] * ("open" in declared))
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
