"""Packed schemas as plain data, and their YAML.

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


def unsized(type_):
    return unsized(type_[1]) if type_[0] == "sized" else type_
