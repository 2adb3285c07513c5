"""Random schemas and values, and the packed wire written out apart from the generator.

A type is a name, or ("list", T), ("optional", T) or ("array", T, N).
"""

import copy
import json
import struct

CODES = {"u8": "B", "u16": "H", "u32": "I", "u64": "Q"}
CODES |= {"i8": "b", "i16": "h", "i32": "i", "i64": "q"}
FLOATS = {"f32": "f", "f64": "d"}
PRIMITIVES = [*CODES, *FLOATS, "bool", "string", "bytes"]


def bounds(name):
    bits = int(name[1:])
    return (
        (0, 2**bits - 1)
        if name[0] == "u"
        else (-(2 ** (bits - 1)), 2 ** (bits - 1) - 1)
    )


def random_types(rng):
    """Declarations by name. `T0` is the root, and any may be recursive."""
    names = [f"T{index}" for index in range(rng.randint(1, 6))]

    def some_type(safe, depth=0):
        """A type that must hold only `safe` names, so that values can end."""
        kind = rng.choice(["list", "optional", "array", *["plain"] * (3 + 2 * depth)])
        if kind == "plain":
            return rng.choice(safe if safe and rng.random() < 0.5 else PRIMITIVES)
        if kind == "array":
            return kind, some_type(safe, depth + 1), rng.randint(0, 3)
        return kind, some_type(names, depth + 1)

    def fields(safe):
        return {f"f{n}": some_type(safe) for n in range(rng.randint(0, 4))}

    types = {}
    for index, name in enumerate(names):
        later, width = names[index + 1 :], rng.choice(list(CODES))
        numbers = rng.sample([*bounds(width), 1, 2, 7, 100], rng.randint(1, 4))
        kind = rng.choice(["fields", "union", "enum"] if index else ["fields", "union"])
        if kind == "fields":
            types[name] = {"fields": fields(later)}
        elif kind == "enum":
            values = {f"M{i}": number for i, number in enumerate(numbers)}
            types[name] = {"enum": width, "values": values}
        else:
            variants = {
                f"{name}V{i}": {"tag": tag, "fields": fields(names if i else later)}
                for i, tag in enumerate(numbers)
            }
            types[name] = {"union": width, "variants": variants}
    return types


def as_yaml(types, root="T0"):
    def spell(part):
        if isinstance(part, dict):
            return {key: spell(value) for key, value in part.items()}
        if not isinstance(part, tuple):
            return part
        return f"{part[0]}<{'; '.join(str(spell(each)) for each in part[1:])}>"

    schema = {"package": "demo_ir", "root": spell(root), "types": spell(types)}
    return json.dumps(schema, indent=2)


def random_value(rng, types, type_="T0", room=5):
    """A value in the JSON form."""

    def inner(item):
        return random_value(rng, types, item, room - 1)

    match type_:
        case ("list", item):
            return [inner(item) for _ in range(rng.randint(0, 3) if room > 0 else 0)]
        case ("array", item, length):
            return [inner(item) for _ in range(length)]
        case ("optional", item):
            if room <= 0 or rng.random() < 0.3:
                return None
            value = inner(item)
            return {"?": value} if value is None or _is_nested_none(value) else value
        case "bool":
            return rng.random() < 0.5
        case "string":
            return rng.choice(["", "x", "nul\0in", "é中🙂", '"\\\n'])
        case "bytes":
            return rng.randbytes(rng.randint(0, 4)).hex()
        case "f32" | "f64":
            exact = rng.randint(-(2**20), 2**20) / 64
            return rng.choice([exact, exact, -0.0, "nan", "inf", "-inf"])
        case name if name in CODES:
            return rng.choice([*bounds(name), rng.randint(*bounds(name))])
    declared = types[type_]
    if "enum" in declared:
        return rng.choice(list(declared["values"]))
    if "fields" in declared:
        return {name: inner(item) for name, item in declared["fields"].items()}
    variants = list(declared["variants"].items())
    name, variant = rng.choice(variants) if room > 0 else variants[0]
    payload = {field: inner(item) for field, item in variant["fields"].items()}
    return {name: payload} if payload else name


def _is_nested_none(value):
    return isinstance(value, dict) and "?" in value


def encode(types, value, type_="T0"):
    """The bytes of a value in the JSON form."""

    def joined(pairs):
        return b"".join(encode(types, each, item) for each, item in pairs)

    match type_:
        case ("list", item):
            return joined([(len(value), "u32"), *((each, item) for each in value)])
        case ("array", item, _):
            return joined((each, item) for each in value)
        case ("optional", item):
            if value is None:
                return b"\0"
            return b"\1" + encode(
                types, value["?"] if _is_nested_none(value) else value, item
            )
        case "bool":
            return bytes([value])
        case "string" | "bytes":
            raw = value.encode() if type_ == "string" else bytes.fromhex(value)
            return struct.pack("<I", len(raw)) + raw
        case "f32" | "f64":
            return struct.pack("<" + FLOATS[type_], float(value))
        case name if name in CODES:
            return struct.pack("<" + CODES[name], value)
    declared = types[type_]
    if "enum" in declared:
        return encode(types, declared["values"][value], declared["enum"])
    if "fields" in declared:
        return joined((value[name], item) for name, item in declared["fields"].items())
    [(name, payload)] = value.items() if isinstance(value, dict) else [(value, {})]
    variant = declared["variants"][name]
    fields = ((payload[field], item) for field, item in variant["fields"].items())
    return joined([(variant["tag"], declared["union"]), *fields])


RENAMED = "_renamed"  # ends each name that `random_edit` changes with a `was`


def random_edit(rng, types):
    """A copy of the declarations with one edit, which may leave them invalid."""
    types = copy.deepcopy(types)
    declared = types[rng.choice(list(types))]
    cases = declared.get("variants") or declared.get("values")
    if cases and rng.random() < 0.15:
        declared["union" if "union" in declared else "enum"] = rng.choice(list(CODES))
        return types
    entries = cases or declared["fields"]
    if "variants" in declared and rng.random() < 0.6:
        entries, cases = rng.choice(list(cases.values()))["fields"], None

    def fresh():
        if not cases:
            plain = rng.choice([*PRIMITIVES, *types, *types])
            wrapped = ("list", plain), ("optional", plain), ("array", plain, 0)
            return rng.choice([plain, plain, ("array", plain, 2), *wrapped])
        number = rng.choice([0, 1, 2, 3, 7, 100])
        return {"tag": number, "fields": {}} if "union" in declared else number

    pairs = [list(pair) for pair in entries.items()]
    one, other = (rng.choice(pairs), rng.choice(pairs)) if pairs else (None, None)
    edits = ["add", "remove", "was", "name", "move", "swap", "swap", "change"]
    match rng.choice(edits) if pairs else "add":
        case "add":
            pairs.insert(
                rng.randint(0, len(pairs)), [f"N{rng.randrange(999)}", fresh()]
            )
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
    entries.clear()
    entries.update(pairs)
    return types


def with_was(part, heading=None):
    """The declarations, with a `was` for each name that ends in RENAMED."""
    if not isinstance(part, dict):
        return part
    spelled = {name: with_was(entry, name) for name, entry in part.items()}
    for name, entry in spelled.items():
        if name.endswith(RENAMED):
            key = "type" if heading == "fields" else "value"
            entry = entry if isinstance(entry, dict) else {key: entry}
            spelled[name] = entry | {"was": name.removesuffix(RENAMED)}
    return spelled
