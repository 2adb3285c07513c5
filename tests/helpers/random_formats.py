"""Random formats with every feature of the packed wire."""

from helpers.plain_formats import INTEGERS, LENGTHS, PRIMITIVES, bounds, is_valid
from helpers.random_dependencies import (
    Unwritable,
    dependent_fields,
)
from helpers.random_values import random_value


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
