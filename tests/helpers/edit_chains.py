"""A format's life as random edits and merges, with files stored along the way.

A format is {"version": ..., "types": ...}, with types as in `random_schemas` and each
table's `slots` by field. A name is an identity and a serial, such as `c12_3`: a rename
changes only the serial, so a value's meaning can be told without the generator's help.
"""

import copy
import itertools
import json

from helpers import flat_schemas, random_schemas

NUMBERS = (1, 2, 3, 255)  # few, so that they are soon reused
PLAIN = ("u8", "i8", "u16")


def tables_of(types):
    return list(flat_schemas.tables_of(types))


def cases_of(declared):
    return declared.get("variants", declared.get("values", {}))


def number_of(case):
    return case["tag"] if isinstance(case, dict) else case


def core_of(type_):
    return type_ if isinstance(type_, str) else type_[1]


def identity(name):
    return name.partition("_")[0]


class Editor:
    """Edits formats in place. It remembers what it removed, to bring it back."""

    def __init__(self, rng, is_flat):
        self.rng, self.is_flat = rng, is_flat
        self.serial = itertools.count(1)
        self.was = {}  # the renames of the edit at hand
        self.removed_cases, self.removed_fields = [], []

    def first(self):
        types = {"T0": {"fields": {}, "slots": {}}}
        for kind in "enum", "union", "union":
            self.add_field(types, types["T0"], ("list", self.add_type(types, kind)))
        return {"version": None if self.is_flat else (1, 0), "types": types}

    def edit(self, format_):
        format_, self.was = copy.deepcopy(format_), {}
        edits = [self.add_case] * 4 + [self.remove_case] * 3
        edits += [self.restore_case, self.rename, self.renumber, self.flip_sign]
        edits += [self.copy_type, self.swap_type, self.retype, self.drop_unused]
        if self.is_flat:
            edits += [self.add_field, self.remove_field] * 3 + [self.restore_field]
        else:
            edits += [self.flip_kind] * 2
        for _ in range(self.rng.choice([1, 1, 2])):
            self.rng.choice(edits)(format_["types"])
        if format_["version"] and self.rng.random() < 0.15:
            value, oldest = format_["version"]
            format_["version"] = value + 1, self.rng.choice([oldest, 0])
        return format_

    def with_rival(self, format_, number):
        """A copy in which each choice has a new case with this number."""
        format_, self.was = copy.deepcopy(format_), {}
        for declared in format_["types"].values():
            case = {"tag": number, "fields": {}, "slots": {}}
            if "fields" not in declared:
                cases_of(declared)[self.name("c")] = (
                    case if "union" in declared else number
                )
        return format_

    def name(self, letter):
        return f"{letter}{next(self.serial)}"

    def renamed(self, name):
        self.was[new := f"{identity(name)}_{next(self.serial)}"] = name
        return new

    def choice_of(self, types):
        return self.rng.choice([t for t in types.values() if "fields" not in t])

    def field_of(self, types):
        tables = [table for table in tables_of(types) if table["fields"]]
        table = self.rng.choice(tables)
        return table, self.rng.choice(list(table["fields"]))

    def number_for(self, declared):
        number = self.rng.choice(NUMBERS)
        return -1 if number == 255 and "i8" in declared.values() else number

    def add_type(self, types, kind):
        key = {"enum": "values", "union": "variants"}[kind]
        types[name := self.name("T")] = declared = {kind: "u8", key: {}}
        while len(declared[key]) < 2:
            self.add_case(types, declared)
        return name

    def add_case(self, types, declared=None):
        declared = declared or self.choice_of(types)
        case = number = self.number_for(declared)
        if number in map(number_of, cases_of(declared).values()):
            return
        if "union" in declared:
            case = {"tag": number, "fields": {}, "slots": {}}
            if self.rng.random() < 0.4:
                is_new = len(types) < 8 and self.rng.random() < 0.5
                held = is_new and ("list", self.add_type(types, "enum"))
                self.add_field(types, case, held)
        cases_of(declared)[self.name("c")] = case

    def remove_case(self, types):
        if len(cases := cases_of(self.choice_of(types))) > 1:
            name = self.rng.choice(list(cases))
            self.removed_cases.append((name, cases.pop(name)))

    def restore_case(self, types):
        if self.removed_cases:
            name, case = copy.deepcopy(self.rng.choice(self.removed_cases))
            declared = self.choice_of(types)
            if "enum" in declared:
                case = number_of(case)
            elif not isinstance(case, dict):
                case = {"tag": case, "fields": {}, "slots": {}}
            cases_of(declared).setdefault(name, case)

    def renumber(self, types):
        cases = cases_of(declared := self.choice_of(types))
        name, number = self.rng.choice(list(cases)), self.number_for(declared)
        cases[name] = cases[name] | {"tag": number} if "union" in declared else number

    def rename(self, types):
        table, name = self.field_of(types)
        holders = [table["fields"], table["slots"]]
        if self.rng.random() < 0.5:
            holders = [cases_of(self.choice_of(types))]
            name = self.rng.choice(list(holders[0]))
        new = self.renamed(name)
        for holder in holders:
            pairs = [(new if key == name else key, v) for key, v in holder.items()]
            holder.clear()
            holder.update(pairs)

    def flip_sign(self, types):
        declared = self.choice_of(types)
        key, cases = "enum" if "enum" in declared else "union", cases_of(declared)
        declared[key] = "i8" if declared[key] == "u8" else "u8"
        for name, case in cases.items():
            number = {255: -1, -1: 255}.get(number_of(case), number_of(case))
            cases[name] = case | {"tag": number} if key == "union" else number

    def flip_kind(self, types):
        cases = cases_of(declared := self.choice_of(types)).items()
        if "enum" in declared:
            variants = {k: {"tag": n, "fields": {}, "slots": {}} for k, n in cases}
            flipped = {"union": declared["enum"], "variants": variants}
        else:
            values = {name: case["tag"] for name, case in cases}
            flipped = {"enum": declared["union"], "values": values}
        declared.clear()
        declared.update(flipped)

    def copy_type(self, types):
        table, field = self.field_of(types)
        if original := types.get(core_of(table["fields"][field])):
            types[name := self.name("T")] = twin = copy.deepcopy(original)
            if "union" in twin:  # variants share one namespace
                cases = twin["variants"].items()
                twin["variants"] = {self.renamed(key): case for key, case in cases}
            table["fields"][field] = "list", name

    def swap_type(self, types):
        table, field = self.field_of(types)
        table["fields"][field] = "list", self.rng.choice(list(types))

    def retype(self, types):
        table, field = self.field_of(types)
        table["fields"][field] = self.rng.choice(PLAIN)

    def drop_unused(self, types):
        used = {
            core_of(t) for each in tables_of(types) for t in each["fields"].values()
        }
        for name in [name for name in list(types)[2:] if name not in used]:
            del types[name]

    def add_field(self, types, table=None, type_=None):
        table = table or self.rng.choice(tables_of(types))
        named = "optional" if self.is_flat else "list", self.rng.choice(list(types))
        type_ = type_ or self.rng.choice([*PLAIN, named])
        last = max(table["slots"].values(), default=-1)
        name, is_union = self.name("f"), "union" in types.get(core_of(type_), {})
        table["fields"][name] = type_
        table["slots"][name] = last + 1 + is_union + (self.rng.random() < 0.2)

    def remove_field(self, types):
        table, name = self.field_of(types)
        if table is not types["T0"] or len(table["fields"]) > 2:
            field = name, table["fields"].pop(name), table["slots"].pop(name)
            self.removed_fields.append(field)

    def restore_field(self, types):
        if self.removed_fields:
            name, type_, slot = self.rng.choice(self.removed_fields)
            table = self.rng.choice(tables_of(types))
            table["fields"][name], table["slots"][name] = type_, slot

    def merged(self, base, ours, theirs):
        """As a person would: both sides' edits, renumbered where they clash."""
        format_, self.was = copy.deepcopy(self.three_way(base, ours, theirs)), {}
        for declared in format_["types"].values():
            cases, taken = cases_of(declared), set()
            for name in self.rng.sample(list(cases), len(cases)):
                number = number_of(case := cases[name])
                number = 9 if number in taken else number
                cases[name] = case | {"tag": number} if "union" in declared else number
                taken.add(number)
        for table in tables_of(format_["types"]):
            slots, taken = table["slots"], set()
            for name in self.rng.sample(list(slots), len(slots)):
                slots[name] += 10 * (slots[name] in taken)
                taken.add(slots[name])
        return format_

    def three_way(self, base, ours, theirs):
        if base in (ours, theirs):
            return theirs if base == ours else ours
        shapes = [
            isinstance(each, dict) and {"enum", "union"} & each.keys()
            for each in (base, ours, theirs)
        ]
        if False in shapes or shapes.count(shapes[0]) < 3:
            return self.rng.choice([ours, theirs])
        parts = {
            key: self.three_way(*(each.get(key, ...) for each in (base, ours, theirs)))
            for key in ours | theirs
        }
        return {key: part for key, part in parts.items() if part is not ...}

    def as_yaml(self, format_):
        types = copy.deepcopy(format_["types"])
        for table in tables_of(types):
            slots = table.pop("slots")
            for name, type_ in table["fields"].items():
                slot = {"slot": slots[name]} if self.is_flat else {}
                table["fields"][name] = {"type": type_, **slot}
        for declared in types.values():
            for name, number in declared.get("values", {}).items():
                declared["values"][name] = {"value": number}
        holders = [*map(cases_of, types.values())]
        for holder in holders + [table["fields"] for table in tables_of(types)]:
            for name in holder.keys() & self.was:
                holder[name]["was"] = self.was[name]
        schema = json.loads(random_schemas.as_yaml(types))
        if self.is_flat:
            return json.dumps(schema | {"wire": "flatbuffers"}, indent=1)
        value, oldest = format_["version"]
        version = {"value": value, "type": "u8", "oldest": oldest}
        return json.dumps(schema | {"version": version}, indent=1)

    def stored(self, format_):
        """A random file of the format, and its value."""
        types = format_["types"]
        value = random_schemas.random_value(self.rng, types, room=4)
        if not self.is_flat:
            head = bytes(format_["version"][:1])
            return head + random_schemas.encode(types, value), value
        types = _with_gaps_filled(types)
        return flat_schemas.encode(types, _padded(value), self.rng), value


def _with_gaps_filled(types):
    """`flat_schemas` numbers slots in order, so an unused one needs an absent field."""
    types = copy.deepcopy(types)
    for table in tables_of(types):
        fields, following = {}, 0
        for name in sorted(table["fields"], key=table["slots"].get):
            type_, slot = table["fields"][name], table["slots"][name]
            first = slot - ("union" in types.get(core_of(type_), {}))
            fields |= {f"gap{n}": ("optional", "u8") for n in range(following, first)}
            fields[name], following = type_, slot + 1
        table["fields"] = fields
    return types


class _Padded(dict):
    def __missing__(self, gap):
        return None


def _padded(value):
    if isinstance(value, dict):
        return _Padded({key: _padded(each) for key, each in value.items()})
    return [*map(_padded, value)] if isinstance(value, list) else value


def reads_the_same(meant, now):
    """By identity. A table may have lost fields, and gained empty ones."""
    meant, now = ({v: {}} if isinstance(v, str) else v for v in (meant, now))
    if isinstance(meant, list) and isinstance(now, list):
        return len(meant) == len(now) and all(map(reads_the_same, meant, now))
    if not isinstance(meant, dict) or not isinstance(now, dict):
        return meant == now
    meant, now = ({identity(k): v for k, v in each.items()} for each in (meant, now))
    if any(key.startswith("c") for key in meant | now) and meant.keys() != now.keys():
        return False
    return all(
        reads_the_same(meant[key], each) if key in meant else each in (0, None)
        for key, each in now.items()
    )
