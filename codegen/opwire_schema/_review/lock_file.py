"""The text of a lock: a schema's layouts with one line to each, and accepted breaks.

The lines are YAML in the schema language, so a lock is read back into a Schema, and
checked and proven by the code that compares any other two.
"""

import json
import re
from collections.abc import Collection, Iterator, Mapping
from dataclasses import asdict, dataclass, replace

from .._base.problems import SourceError
from .._data.notation import to_line
from .._language import read_schema
from .._language.reading import Reading
from .._language.tree import Node, Pairs, Scalar, join_surrogates, parse_tree
from .._model.schema import (
    Declaration,
    Enum,
    Field,
    Member,
    Record,
    Schema,
    Union,
    Variant,
    cases_of,
    fields_of,
)
from .._wires import wire_of

BANNER = """\
# Every tag that this schema has given out, and its layout. Commit this file.
# opwire-schema writes it; after a merge conflict, run `opwire-schema generate`.
"""
_TYPE = "type "
_RETIRED = "  # retired"
_ACCEPTED = "accepted"
_HEAD = ("root", "wire", "magic", "version")
# What the `A.b` lines are, by a key on A's own line.
_HEADINGS = {"union": "variants", "enum": "values", "tag": "fields", "fields": "fields"}
_PAIR_OR_BACKSLASH = re.compile(r"\\ud[89ab]..\\u....|\\\\")
_CONFLICT_MARK = re.compile(r"^([<=>|])\1{6}.*", re.M)


@dataclass(frozen=True, slots=True)
class Acceptance:
    path: str
    change: str
    reason: str


def write_lock(
    schema: Schema, retired: Collection[str], accepted: Collection[Acceptance]
) -> str:
    """`retired` has the paths of the types, cases and fields that are gone."""
    head = {"root": str(schema.root), "wire": schema.wire}
    if schema.magic:
        optional = "true" if schema.magic.is_optional else None
        head["magic"] = _flow(hex=schema.magic.value.hex(), optional=optional)
    if version := schema.version:
        numbers = {"value": version.value, "oldest": version.oldest}
        head["version"] = _flow(type=version.width, **numbers)
    blocks = ["".join(f"{key}: {value}\n" for key, value in head.items())]
    for declaration in schema.types.values():
        blocks.append(
            "".join(
                f"{_TYPE * ('.' not in path)}{path}: {entry}"
                f"{_RETIRED * (path in retired)}\n"
                for path, entry in _entries(schema, declaration)
            )
        )
    if accepted:
        lines = (f"{_ACCEPTED}: {json.dumps(asdict(each))}\n" for each in accepted)
        blocks.append("".join(sorted(lines)))
    return "\n".join([BANNER, *blocks])


def _entries(schema: Schema, declaration: Declaration) -> Iterator[tuple[str, str]]:
    name, was = declaration.name, declaration.was
    if isinstance(declaration, Record):
        yield name, _flow(fields=_fields(declaration.fields) or "{}", was=was)
        yield from _field_entries(schema, declaration)
        return
    if isinstance(declaration, Enum):
        yield name, _flow(enum=declaration.width, absent=declaration.absent, was=was)
    else:
        yield name, _flow(union=declaration.width, slots=_slots(declaration), was=was)
    # By name: two branches' new tags are likely neighbours, and their names are not.
    for number, case in sorted(cases_of(declaration).items(), key=lambda c: c[1].name):
        if isinstance(case, Variant):
            entry = _flow(tag=number, fields=_fields(case.fields), was=case.was)
        else:
            entry = _flow(value=number, was=case.was)
        yield f"{name}.{case.name}", entry
        yield from _field_entries(schema, case)


def _field_entries(
    schema: Schema, record: Record | Member
) -> Iterator[tuple[str, str]]:
    """A field with a slot can come and go by itself, so it has a line to itself."""
    numbered = {f.slot: f for f in fields_of(record) if f.slot is not None}
    for slot, field in sorted(numbered.items()):
        default, implied = (
            each and _default(each.value)
            for each in (
                field.default,
                wire_of(schema).implied_default(schema, field.type),
            )
        )
        given = None if default == implied else default
        entry = _flow(slot=slot, type=field.type, default=given, was=field.was)
        yield f"{record.name}.{field.name}", entry


def _default(value: object) -> str:
    """As JSON, but for the surrogate pairs, which YAML would leave as two halves."""

    def joined(match: re.Match[str]) -> str:
        return (
            match[0] if match[0] == "\\\\" else ascii(json.loads(f'"{match[0]}"'))[1:-1]
        )

    return _PAIR_OR_BACKSLASH.sub(joined, to_line(value))


def _flow(**entries: object) -> str:
    given = (f"{key}: {value}" for key, value in entries.items() if value is not None)
    return f"{{{', '.join(given)}}}"


def _fields(fields: tuple[Field, ...]) -> str | None:
    entries = {
        f.name: _flow(type=f.type, was=f.was) if f.was else f.type
        for f in fields
        if f.slot is None
    }
    return _flow(**entries) if entries else None


def _slots(union: Union) -> str | None:
    entries = {
        s.name: _flow(type=s.type, unused=s.unused, was=s.was) for s in union.slots
    }
    return _flow(**entries) if entries else None


def read_retired(text: str) -> set[str]:
    """The paths of the cases and fields that only the lock still has."""
    return set(re.findall(rf"^([^\s:]+): .*{_RETIRED}$", text, re.M))


def read_acceptances(text: str, file: str) -> list[Acceptance]:
    """These lines stand alone, so they survive whatever happens to the others."""
    reading, found = Reading(), []
    for number, line in enumerate(text.split("\n")):
        if not line.startswith(f"{_ACCEPTED}:"):
            continue
        for _, node in reading.pairs(parse_tree("\n" * number + line, file), ""):
            names = ["path", "change", "reason"]
            keys = reading.keys(node, _ACCEPTED, names)
            texts = (reading.text(keys.get(name), _ACCEPTED) or "" for name in names)
            found.append(Acceptance(*map(join_surrogates, texts)))
    if reading.problems:
        raise SourceError(reading.problems)
    return found


def read_layouts(text: str, file: str, package: str) -> Schema:
    """The schema in a lock. Of two lines that a merge left at odds, the first holds."""
    reading = Reading()
    tree = parse_tree(_CONFLICT_MARK.sub("", text), file)
    if not isinstance(tree, Pairs):
        reading.expected(tree, "", "the entries of a lock")
        raise SourceError(reading.problems)

    entries: dict[str, tuple[Scalar, Node]] = {}
    for key, node in tree.pairs:
        entries.setdefault(key.text, (key, node))
    head, types = [], []
    lines: dict[str, list[tuple[Scalar, Node]]] = {}  # `A.b` lines, by their `A`
    for name, (key, node) in entries.items():
        owner, _, part = name.partition(".")
        if name.startswith(_TYPE):
            types.append((replace(key, text=name.removeprefix(_TYPE)), node))
        elif part:
            lines.setdefault(owner, []).append((replace(key, text=part), node))
        elif name in _HEAD:
            head.append((key, node))
        elif name != _ACCEPTED:  # `imports`, for one, would have us read other files
            reading.report(key.at, "", f"a lock has no key {name!r}")
    if reading.problems:
        raise SourceError(reading.problems)
    types = [(key, _with_parts(key, node, lines)) for key, node in types]

    def word(text: str) -> Scalar:
        return Scalar(tree.at, text, plain=True)

    head += (word("package"), word(package)), (word("types"), Pairs(tree.at, (*types,)))
    schema = read_schema(Pairs(tree.at, tuple(head)))
    return _without_retired_defaults(schema, read_retired(text))


def _without_retired_defaults(schema: Schema, retired: Collection[str]) -> Schema:
    """An enum's value 0 is implied as a default, but no longer once it is retired."""

    def checked(field: Field) -> Field:
        is_gone = field.default and f"{field.type}.{field.default.value}" in retired
        is_enum = isinstance(schema.types.get(str(field.type)), Enum)
        return replace(field, default=None) if is_enum and is_gone else field

    return schema.with_records(lambda r: replace(r, fields=(*map(checked, r.fields),)))


def _with_parts(
    key: Scalar, node: Node, lines: Mapping[str, list[tuple[Scalar, Node]]]
) -> Node:
    """A type's or variant's own line, with those of its parts put back inside it."""
    if not isinstance(node, Pairs):
        return node
    given = {k.text for k, _ in node.pairs}
    heading = next((_HEADINGS[word] for word in _HEADINGS if word in given), None)
    if not heading or (heading == "fields" and key.text not in lines):
        return node
    by_number: dict[object, tuple[Scalar, Node]] = {}
    for name, part in lines.get(key.text, ()):
        first = part.pairs[0][1] if isinstance(part, Pairs) and part.pairs else part
        number = first.text if isinstance(first, Scalar) else first
        if heading == "variants":
            part = _with_parts(name, part, lines)
        by_number.setdefault(number, (name, part))
    own = (pair for pair in node.pairs if pair[0].text != heading)
    parts = Pairs(node.at, tuple(by_number.values()))
    return replace(node, pairs=(*own, (replace(key, text=heading), parts)))
