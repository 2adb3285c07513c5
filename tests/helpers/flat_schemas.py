"""Random FlatBuffers schemas, written and read with Google's `flatbuffers` package.

Types are as in `random_schemas`. A table's `defaults` has those that are declared.
"""

import copy
import json

import flatbuffers
from flatbuffers import number_types

from helpers.random_schemas import (
    CODES,
    FLOATS,
    PRIMITIVES,
    as_yaml,
    bounds,
    random_value,
)

_WORDS = {"u": "Uint", "i": "Int", "f": "Float"}
_FLAGS = {
    name: getattr(number_types, f"{_WORDS[name[0]]}{name[1:]}Flags")
    for name in (*CODES, *FLOATS)
} | {"bool": number_types.BoolFlags}


def random_types(rng):
    """Declarations by name. `T0` is the root, and any may be recursive."""
    names = [f"T{index}" for index in range(rng.randint(1, 6))]

    def some_type(safe):
        kind = rng.choice(["list", "optional", "optional list", "plain", "plain"])
        usable = safe if kind == "plain" else names
        type_ = rng.choice(usable if usable and rng.random() < 0.5 else PRIMITIVES)
        if "list" in kind and type_ != "bytes":
            type_ = "list", type_
        return ("optional", type_) if "optional" in kind else type_

    def table(safe):
        fields = {f"f{n}": some_type(safe) for n in range(rng.randint(0, 5))}
        defaults = {
            name: random_value(rng, {}, type_)
            for name, type_ in fields.items()
            if type_ in PRIMITIVES and rng.random() < 0.4
        }
        return {"fields": fields, "defaults": defaults}

    types = {}
    for index, name in enumerate(names):
        later, width = names[index + 1 :], rng.choice(list(CODES))
        kind = rng.choice(["fields", "union", "enum"]) if index else "fields"
        if kind == "fields":
            types[name] = table(later)
        elif kind == "enum":
            numbers = rng.sample(sorted({*bounds(width), 0, 1, 7}), rng.randint(1, 4))
            values = {f"M{i}": number for i, number in enumerate(numbers)}
            types[name] = {"enum": width, "values": values}
        else:
            variants = {
                f"{name}V{i}": {"tag": tag, **table(names if i else later)}
                for i, tag in enumerate(rng.sample([1, 2, 7, 255], rng.randint(1, 4)))
            }
            types[name] = {"union": "u8", "variants": variants}
    return types


def tables_of(types):
    for declared in types.values():
        if "enum" not in declared:
            yield from declared.get("variants", {"": declared}).values()


def as_flat_yaml(types):
    types = copy.deepcopy(types)
    for table in tables_of(types):
        for name, default in table.pop("defaults", {}).items():
            if name in table["fields"]:
                table["fields"][name] = {
                    "type": table["fields"][name],
                    "default": default,
                }
    schema = json.loads(as_yaml(types)) | {"wire": "flatbuffers"}
    return json.dumps(schema, indent=2, ensure_ascii=False)


def _fields(types, table):
    """Each field's name, slot, item type, whether it is a list, and its default."""
    slot = -1
    for name, whole in table["fields"].items():
        present = whole[1] if whole[0] == "optional" else whole
        item = present[1] if present[0] == "list" else present
        declared = types.get(item, {})
        slot += 2 if "union" in declared else 1
        zeros = (m for m, number in declared.get("values", {}).items() if number == 0)
        zero = {"bool": False, "f32": 0.0, "f64": 0.0, **dict.fromkeys(CODES, 0)}
        implied = zero.get(item, next(zeros, ...)) if whole == item else ...
        default = table.get("defaults", {}).get(name, implied)
        yield name, slot, item, present != item, default if whole == present else None


def _flags(types, item):
    return _FLAGS.get(types.get(item, {}).get("enum", item))


def _variant(types, union, value):
    [(name, payload)] = value.items() if isinstance(value, dict) else [(value, {})]
    return types[union]["variants"][name], payload


def encode(types, value, rng):
    """With Google's builder. Defaults are stored, and strings shared, at random."""
    builder = flatbuffers.Builder()

    def number(item, value):
        if item in types:
            return types[item]["values"][value]
        return float(value) if item in FLOATS else value

    def vector(flags, items):
        size = flags.bytewidth if flags else 4
        builder.StartVector(size, len(items), size)
        for each in reversed(items):
            (
                builder.Prepend(flags, each)
                if flags
                else builder.PrependUOffsetTRelative(each)
            )
        return builder.EndVector()

    def target(item, value):
        if item == "string":
            return rng.choice([builder.CreateString, builder.CreateSharedString])(value)
        if item == "bytes":
            return builder.CreateByteVector(bytes.fromhex(value))
        is_union = "union" in types[item]
        return table(
            *(_variant(types, item, value) if is_union else (types[item], value))
        )

    def table(declared, value):
        cells = []  # a slot, the flags of its number or else None, and what it holds
        for name, slot, item, is_list, default in _fields(types, declared):
            part, flags = value[name], _flags(types, item)
            if part is None or (repr(part) == repr(default) and rng.random() < 0.7):
                continue
            parts = part if is_list else [part]
            stored = [(number if flags else target)(item, each) for each in parts]
            columns = [(slot, flags, stored)]
            if "union" in types.get(item, {}):
                tags = [_variant(types, item, each)[0]["tag"] for each in parts]
                columns.append((slot - 1, _FLAGS["u8"], tags))
            for at, kind, items in columns:
                cells.append(
                    (at, None, vector(kind, items)) if is_list else (at, kind, *items)
                )
        rng.shuffle(cells)
        builder.StartObject(2 * len(declared["fields"]))
        for slot, flags, stored in cells:
            if flags:
                builder.PrependSlot(flags, slot, stored, None)
            else:
                builder.PrependUOffsetTRelativeSlot(slot, stored, None)
        return builder.EndObject()

    builder.Finish(table(types["T0"], value))
    return bytes(builder.Output())


def decode(types, data):
    """The JSON form, by Google's accessors."""
    file = flatbuffers.Table(data, 0)

    def item_at(item, at, tag_at):
        declared = types.get(item, {})
        if flags := _flags(types, item):
            assert at % flags.bytewidth == 0
            number = file.Get(flags, at)
            if declared:
                return next(m for m, n in declared["values"].items() if n == number)
            return number if number - number == 0 else str(number)
        if not declared:
            return (
                file.String(at).decode() if item == "string" else file.String(at).hex()
            )
        if "union" not in declared:
            return table(declared, at)
        variants = declared["variants"].items()
        name, variant = next(v for v in variants if v[1]["tag"] == data[tag_at])
        return {name: table(variant, at)} if variant["fields"] else name

    def table(declared, reference):
        view, value = flatbuffers.Table(data, file.Indirect(reference)), {}
        for name, slot, item, is_list, default in _fields(types, declared):
            offset, tag = view.Offset(4 + 2 * slot), slot and view.Offset(2 + 2 * slot)
            if not offset:
                value[name] = default
            elif not is_list:
                value[name] = item_at(item, view.Pos + offset, view.Pos + tag)
            else:
                size = getattr(_flags(types, item), "bytewidth", 4)
                tags = view.Vector(tag) if "union" in types.get(item, {}) else 0
                value[name] = [
                    item_at(item, view.Vector(offset) + size * index, tags + index)
                    for index in range(view.VectorLen(offset))
                ]
        return value

    return table(types["T0"], 0)
