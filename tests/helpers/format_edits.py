"""Random edits to a random format, for the tests of the review."""

import copy
import re

from helpers.plain_formats import INTEGERS, LENGTHS, RENAMED
from helpers.random_dependencies import KEYS, NAME
from helpers.random_formats import Designer


def edited(rng, format_):
    """A copy with one edit, which may leave it invalid."""
    format_ = copy.deepcopy(format_)
    designer, head = Designer(rng, format_), format_.get("version")
    dependent = [
        field
        for declared in format_["types"].values()
        for record in declared.get("variants", {"": declared}).values()
        for field in record.get("fields", {}).values()
        if {*KEYS, "const", "checksum", "pad"} & {*field}
    ]
    if dependent and designer.often(0.3):
        _edit_dependency(rng, rng.choice(dependent))
        return format_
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
        options += [("bit_order", "msb")] * ("bits" in declared)
        return toggle(declared, *rng.choice(options))
    if "variants" in declared and designer.often(0.6):
        declared, cases = rng.choice([*cases.values()]), None
        if designer.often(0.05):
            return toggle(declared, "takes", 2)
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
            before, one[0] = one[0], one[0].removesuffix(RENAMED) + RENAMED
            for field in entries.values() if not cases else ():
                for key in {*KEYS} & {*field}:
                    field[key] = re.sub(rf"(?<!\.)\b{before}\b", one[0], field[key])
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


def _edit_dependency(rng, field):
    key = rng.choice(
        [key for key in (*KEYS, "const", "checksum", "pad") if key in field]
    )
    if key == "checksum":
        field[key]["crc32"] = rng.choice([["a"], field[key]["crc32"][::-1]])
    elif key in ("const", "pad"):
        field[key] *= 2
    elif rng.random() < 0.5:  # which may or may not mean the same
        forms = [
            "1 + ({}) - 1",
            "({}) * 1",
            "not not ({})",
            "({}) & 255",
            "abs({})",
            "({}) > 0",
        ]
        field[key] = rng.choice(forms).format(field[key])
    else:
        forms = [
            "({0} + 1)",
            "({0} & 3)",
            "({0} % 256)",
            "({0} << 1 >> 1)",
            "(0 - {0})",
        ]
        field[key] = NAME.sub(
            lambda name: rng.choice(forms).format(name[0]), field[key], 1
        )


def _retyped(rng, type_):
    """A type that is close to this one."""
    if isinstance(type_, str):
        near = type_.replace("32", "64"), f"{type_}be", ("sized", type_), "u5"
        return rng.choice([*near, near[0], (type_, rng.choice([*LENGTHS, "nul"]))])
    at = rng.randrange(1, len(type_))
    if isinstance(type_[at], int) or rng.random() < 0.3:
        return *type_[: 3 if type_[0] == "map" else 2], rng.choice([*LENGTHS, "rest"])
    return *type_[:at], _retyped(rng, type_[at]), *type_[at + 1 :]
