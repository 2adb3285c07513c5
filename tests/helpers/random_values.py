"""Random values for a format of `plain_formats`."""

from contextlib import suppress

from helpers.plain_formats import FLOATS, bounds, is_in, unsized, versions_of
from helpers.random_dependencies import (
    Unwritable,
    hidden,
    result,
    uses,
)


class _BadCount(Exception):
    """The numbers that were chosen give a count that is negative or large."""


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
