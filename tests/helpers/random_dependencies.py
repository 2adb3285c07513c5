"""Random fields that depend on others. Python's `eval` judges their expressions."""

import re
from types import SimpleNamespace

KEYS = ("count", "size", "tag", "if")
NAME = re.compile(r"\b(?!and\b|or\b|not\b|abs\b|len\b)[A-Za-z_][\w.]*")
SMALL = [
    "u8",
    "i8",
    "u16be",
    "varu32",
    "zigzag64",
    "vlq32",
    "prefix64",
    "Plus",
    "Escape",
]
LINEAR = ["n", "n", "n + 1", "n - 2", "2 * n", "(n << 1) + 1", "3 - n"]
OTHER = ["abs(p)", "q - p + 1", "p % 3", "(p * q) & 3", "p // 2 + q // 2", "q >> 1 | 1"]
CONDITIONS = [
    "p & 2",
    "p",
    "not q",
    "p < q",
    "0 < p <= 2",
    "p == 1 or q > 2",
    "p and q % 2",
]


class Unwritable(Exception):
    """The value has no bytes in its format."""


def dependent_fields(designer, safe):
    """A few fields, of which the later ones depend on the earlier."""
    rng, types = designer.rng, designer.types

    def small():
        return {"type": rng.choice(SMALL)}

    def run():
        return rng.choice(
            ["string", "bytes", ("list", designer.type(designer.names, 2))]
        )

    unions = [n for n in safe if "union" in types.get(n, {}) and "bits" not in types[n]]
    condition, held = rng.choice(CONDITIONS), designer.type(safe, 1)
    match rng.choice(
        ["count", "other", "if", "if", "size", "tag", "dots", "word", "check"]
    ):
        case "count":
            return {
                "n": small(),
                "g": {"type": "u8"},
                "a": {"type": run(), "count": rng.choice(LINEAR)},
            }
        case "other":
            return {
                "p": small(),
                "q": small(),
                "a": {"type": run(), "count": rng.choice(OTHER)},
            }
        case "if":
            fields = {"p": small(), "q": {"type": rng.choice(["bool", *SMALL])}}
            fields["a"] = {"type": ("optional", run()), "if": condition}
            fields["a"] |= {"count": "abs(p)"} if designer.often(0.3) else {}
            return fields | {"b": {"type": ("optional", held), "if": "len(a) > 1"}}
        case "tag" if unions:
            union = rng.choice(unions)
            body = {"type": union, "tag": "k"} | (
                {"size": "n"} if designer.often(0.5) else {}
            )
            return {"n": small(), "k": {"type": types[union]["union"]}, "a": body}
        case "size" | "tag":
            body = {"type": rng.choice([held, designer.open_type()])}
            body |= {"size": rng.choice(["n", "n - 4", "n + 1"])}
            return {
                "n": small(),
                "a": body | ({"pad": 4} if designer.often(0.3) else {}),
            }
        case "dots":
            head = f"H{len(types)}x{rng.randrange(999)}"
            bits = {"n": {"type": "u5"}, "p": {"type": "bool"}}
            types[head] = {"bits": "u8", "fields": bits}
            items = {"type": run(), "count": "h.n"}
            return {
                "h": {"type": head},
                "a": items,
                "b": {"type": ("optional", held), "if": "h.p"},
            }
        case "word":
            bits = {"p": {"type": "bool"}, "n": {"type": "u64"}}
            return bits | {
                "a": {"type": run(), "count": "n"},
                "b": {"type": ("optional", held), "if": "p"},
            }
    constant = rng.choice(
        [("u8", 7), ("i32be", -2), ("varu32", 300), ("f32", 1.5), ("string", "é")]
    )
    covered = rng.sample(["c", "a", "b"], rng.randint(1, 3))
    return {
        "c": dict(zip(("type", "const"), constant, strict=True)),
        "a": {"type": held, "pad": rng.choice([1, 2, 3])},
        "b": small(),
        "crc": {"type": rng.choice(["u32", "u32be"]), "checksum": {"crc32": covered}},
    }


def result(expression, values):
    """`values` has each field's number, or its length; a record's are in a dict."""
    names = {
        k: SimpleNamespace(**v) if isinstance(v, dict) else v for k, v in values.items()
    }
    try:
        return int(eval(expression, {"len": lambda length: length, **names}))
    except (ArithmeticError, ValueError):
        raise Unwritable from None


def uses(record):
    """By the name of each variable: the fields that read it, with the key."""
    found = {}
    for name, field in record["fields"].items():
        for key in (key for key in KEYS if key in field):
            for variable in {*NAME.findall(field[key])}:
                found.setdefault(variable, []).append((name, key))
    return found


def line(expression):
    """The factor and term of an expression that has one variable and is linear."""
    if len({*NAME.findall(expression)}) != 1 or re.search(
        r"[/%&|=]|>|(?<!<)<(?!<)|\b(abs|len|and|or|not)\b", expression
    ):
        return None
    a, b, c = (result(NAME.sub("x", expression), {"x": x}) for x in range(3))
    return (b - a, a) if b - a == c - b != 0 else None


def sources(record):
    """For each variable that a writer computes: the field and key that give it."""
    found, fields = {}, record["fields"]
    for variable, readers in uses(record).items():
        if all(key != "if" and line(fields[name][key]) for name, key in readers):
            readers = [each for each in readers if each[1] != "size"] or readers
            sure = [
                each for each in readers if fields[each[0]]["type"][0] != "optional"
            ]
            found |= {variable: sure[0]} if sure else {}
    return found


def hidden(format_, record):
    """The fields that are not in the record's value."""
    fields, types = record["fields"], format_["types"]
    names = {*sources(record)}
    names |= {name for name, each in fields.items() if {"const", "checksum"} & {*each}}
    for declared in types.values():
        for holder in declared.get("variants", {"": declared}).values():
            for variable in sources(holder) if "fields" in holder else ():
                first, _, inner = variable.partition(".")
                if inner and types[holder["fields"][first]["type"]] is record:
                    names.add(inner)
    return names
