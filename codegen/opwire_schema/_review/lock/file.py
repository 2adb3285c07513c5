"""The text of a lock: a schema's layouts with one line to each, and accepted breaks.

The lines are YAML in the schema language, so a lock is read back into a Schema, and
checked and proven by the code that compares any other two.
"""

import json
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from typing import TypeAlias, TypeVar

from ..._base.problems import Location, SourceError
from ..._data.notation import to_line
from ..._data.translation import Translation
from ..._language import read_schema
from ..._language.reading import Reading
from ..._language.references import NO_INDICES, OPAQUE, read_references
from ..._language.tree import Node, Pairs, Scalar, join_surrogates, parse_tree
from ..._model.expressions import Variable
from ..._model.matching import earlier_names
from ..._model.references import Opaque, Reference
from ..._model.schema import (
    Declaration,
    Declared,
    Enum,
    Field,
    Member,
    Record,
    Schema,
    Slot,
    Union,
    Variant,
    cases_of,
    fields_of,
)
from ..._wires import wire_of
from .names import with_each_changed

BANNER = """\
# Every tag that this schema has given out, and its layout. Commit this file.
# opwire-schema writes it; after a merge conflict, run `opwire-schema generate`.
"""
_TYPE = "type "
_REFERENCE = "reference "
RETIRED = "  # retired"
ACCEPTED = "accepted"
_HEAD = ("root", "roots", "wire", "magic", "version", "overlong", "size_prefixed")
# What the `A.b` lines are, by a key on A's own line.
_HEADINGS = {"union": "variants", "enum": "values", "tag": "fields", "fields": "fields"}
_PAIR_OR_BACKSLASH = re.compile(r"\\ud[89ab]..\\u....|\\\\")
_CONFLICT_MARK = re.compile(r"^([<=>|])\1{6}.*", re.M)

_D = TypeVar("_D", bound=Declared)
_Line: TypeAlias = tuple[str, Declared, str]  # a path, what it names, and the entry


@dataclass(frozen=True, slots=True)
class Acceptance:
    path: str
    change: str
    reason: str


def write_lock(schema: Schema, accepted: Collection[Acceptance]) -> str:
    head = {
        "root": str(schema.root) if schema.has_root else "null",
        "wire": schema.wire,
    }
    if schema.roots:
        head["roots"] = f"[{', '.join(schema.roots)}]"
    if schema.magic:
        optional = "true" if schema.magic.is_optional else None
        head["magic"] = _flow(hex=schema.magic.value.hex(), optional=optional)
    if version := schema.version:
        numbers = {"value": version.value, "oldest": version.oldest}
        head["version"] = _flow(type=_spelled(version.width), **numbers)
    if schema.overlong:
        head["overlong"] = "true"
    if schema.is_size_prefixed:
        head["size_prefixed"] = "true"
    blocks = ["".join(f"{key}: {value}\n" for key, value in head.items())]
    for declaration in schema.types.values():
        blocks.append(
            "".join(
                f"{_TYPE * ('.' not in path)}{path}: {entry}"
                f"{RETIRED * declared.is_retired}\n"
                for path, declared, entry in _entries(schema, declaration)
            )
        )
    if schema.references:
        lines = (f"{_REFERENCE}{e.name}: {_reference(e)}\n" for e in schema.references)
        blocks.append("".join(lines))
    if accepted:
        lines = (f"{ACCEPTED}: {json.dumps(asdict(each))}\n" for each in accepted)
        blocks.append("".join(sorted(lines)))
    return "\n".join([BANNER, *blocks])


def _entries(schema: Schema, declaration: Declaration) -> Iterator[_Line]:
    name, was = declaration.name, _was(declaration)
    if isinstance(declaration, Record):
        yield name, declaration, _flow(
            fields=_fields(declaration) or "{}",
            **_word(declaration),
            struct=_flag(declaration.is_struct),
            align=_align(declaration),
            was=was,
        )
        yield from _field_entries(schema, declaration)
        return
    if isinstance(declaration, Enum):
        entry = _flow(
            enum=_spelled(declaration.width),
            absent=declaration.absent,
            open=_flag(declaration.is_open and not declaration.is_flags),
            flags=_flag(declaration.is_flags),
            was=was,
        )
    else:
        entry = _flow(
            union=_spelled(declaration.width),
            **_word(declaration),
            slots=_slots(declaration),
            size=declaration.size,
            unknown=declaration.unknown and declaration.unknown.name,
            was=was,
        )
    yield name, declaration, entry
    # By name: two branches' new tags are likely neighbours, and their names are not.
    for number, case in sorted(cases_of(declaration).items(), key=lambda c: c[1].name):
        if isinstance(case, Variant) and case.holds:
            yield f"{name}.{case.name}", case, _flow(
                tag=number, type=case.holds, takes=_takes(case), **_history(case)
            )
            continue
        if isinstance(case, Variant):
            entry = _flow(
                tag=number,
                fields=_fields(case),
                **({} if getattr(declaration, "bits", None) else _word(case)),
                takes=_takes(case),
                **_history(case),
            )
        else:
            entry = _flow(value=number, **_history(case))
        yield f"{name}.{case.name}", case, entry
        yield from _field_entries(schema, case)


def _field_entries(schema: Schema, record: Record | Member) -> Iterator[_Line]:
    """A line for each field with a slot, since such a field comes and goes alone."""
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
        entry = _flow(
            slot=slot,
            type=field.type,
            default=given,
            align=_align(field),
            key=_flag(field.is_key),
            nested=field.nested,
            was=_was(field),
        )
        yield f"{record.name}.{field.name}", field, entry


def _reference(entry: Reference | Opaque) -> str:
    """Spell a reference without `keep`, which says nothing of stored files."""
    if isinstance(entry, Opaque):
        holds = ", ".join(f"{_default(t)}: {r or NO_INDICES}" for t, r in entry.holds)
        return _flow(by=".".join(entry.by), holds=f"{{{holds}}}") if holds else OPAQUE
    return _flow(
        to=f"[{', '.join(map(str, entry.to))}]" if entry.to[1:] else entry.to[0],
        via=entry.via,
        first=entry.first or None,
        none=entry.none,
        literals=_flag(entry.has_literals),
    )


def _takes(variant: Variant) -> int | None:
    return variant.takes if variant.takes != 1 else None


def _flag(is_set: bool) -> str | None:
    return "true" if is_set else None


def _align(declared: Field | Record) -> int | None:
    return declared.align if declared.align != 1 else None


def _was(declared: Declared) -> str | None:
    names = earlier_names(declared)
    return f"[{', '.join(names)}]" if len(names) > 1 else next(iter(names), None)


def _history(declared: Declared) -> dict[str, object]:
    return {"since": declared.since, "until": declared.until, "was": _was(declared)}


def _default(value: object) -> str:
    """A default as JSON, without surrogate pairs, which YAML would not join."""

    def joined(match: re.Match[str]) -> str:
        return (
            match[0] if match[0] == "\\\\" else ascii(json.loads(f'"{match[0]}"'))[1:-1]
        )

    return _PAIR_OR_BACKSLASH.sub(joined, to_line(value))


def _flow(**entries: object) -> str:
    given = (f"{key}: {value}" for key, value in entries.items() if value is not None)
    return f"{{{', '.join(given)}}}"


def _fields(record: Record) -> str | None:
    entries = {f.name: _field(f) for f in record.stored_fields() if f.slot is None}
    return _flow(**entries) if entries else None


def _field(field: Field) -> str:
    keys: dict[str, object] = {
        key: (
            each
            if isinstance(each, int | Variable) and "(" not in str(each)
            else f'"{each}"'
        )
        for key, each in field.expressions().items()
    }
    keys |= {"pad": field.pad_before, "align": field.pad_after}
    keys |= {"key": _flag(field.is_key), "const": _constant(field.constant)}
    if field.checksum:
        keys["checksum"] = f"{{crc32: [{', '.join(field.checksum)}]}}"
    if field.is_versioned and field.default:  # which some files then read as
        keys["default"] = _default(field.default.value)
    keys |= {} if field.is_derived else _history(field)
    type_ = str(_spelled(field.type))
    is_bare = all(value is None for value in keys.values())
    return type_ if is_bare else _flow(type=type_, **keys)


def _spelled(type_: object) -> str | None:
    """A type, quoted where its comma would end an entry."""
    return None if type_ is None else f'"{type_}"' if "," in str(type_) else str(type_)


def _constant(value: float | str | bytes | None) -> object:
    if isinstance(value, bytes):
        return _flow(hex=f'"{value.hex()}"')
    return _default(value) if isinstance(value, str) else value


def _word(holder: Record | Union) -> dict[str, object]:
    order = "msb" if holder.is_msb_first else None
    return {"bits": _spelled(holder.bits), "bit_order": order}


def _slots(union: Union) -> str | None:
    entries = {
        s.name: _flow(type=_spelled(s.type), unused=s.unused, was=_was(s))
        for s in union.slots
    }
    return _flow(**entries) if entries else None


def read_acceptances(text: str, file: str) -> list[Acceptance]:
    """The accepted breaks in a lock, even if its other lines are damaged."""
    reading, found = Reading(), []
    for number, line in enumerate(text.split("\n")):
        if not line.startswith(f"{ACCEPTED}:"):
            continue
        for _, node in reading.pairs(parse_tree("\n" * number + line, file), ""):
            names = ["path", "change", "reason"]
            keys = reading.keys(node, ACCEPTED, names)
            texts = (reading.text(keys.get(name), ACCEPTED) or "" for name in names)
            found.append(Acceptance(*map(join_surrogates, texts)))
    if reading.problems:
        raise SourceError(reading.problems)
    return found


def read_layouts(text: str, file: str, package: str) -> list[Schema]:
    """The schema in a lock. With merge conflicts, one schema for each side."""
    tree = parse_tree(_CONFLICT_MARK.sub("", text), file)
    if not isinstance(tree, Pairs):
        reading = Reading()
        reading.expected(tree, "", "the entries of a lock")
        raise SourceError(reading.problems)
    lines = enumerate(text.split("\n"), 1)
    retired = {number for number, line in lines if line.endswith(RETIRED)}
    first, last = (
        _without_conflicts(tree.pairs),
        _without_conflicts(tree.pairs[::-1])[::-1],
    )
    return [
        _with_retired_marked(_read_entries(pairs, tree.at, package), retired)
        for pairs in ([first] if first == last else [first, last])
    ]


def _without_conflicts(
    pairs: Sequence[tuple[Scalar, Node]],
) -> list[tuple[Scalar, Node]]:
    """The lines, less each that repeats an earlier path or number."""
    kept, taken = [], set[object]()
    for key, node in pairs:
        claims: set[object] = {key.text}
        owner, _, part = key.text.partition(".")
        first = node.pairs[0][1] if isinstance(node, Pairs) and node.pairs else node
        if part and isinstance(first, Scalar) and not owner.startswith(_REFERENCE):
            claims.add((owner, first.text))
        if key.text != ACCEPTED and taken.isdisjoint(claims):
            taken |= claims
            kept.append((key, node))
    return kept


def _read_entries(
    pairs: Sequence[tuple[Scalar, Node]], at: Location, package: str
) -> Schema:
    reading = Reading()
    head, types, references = [], [], []
    lines: dict[str, list[tuple[Scalar, Node]]] = {}  # `A.b` lines, by their `A`
    for key, node in pairs:
        name = key.text
        owner, _, part = name.partition(".")
        if name.startswith(_TYPE):
            types.append((replace(key, text=name.removeprefix(_TYPE)), node))
        elif name.startswith(_REFERENCE):
            references.append((replace(key, text=name.removeprefix(_REFERENCE)), node))
        elif part:
            lines.setdefault(owner, []).append((replace(key, text=part), node))
        elif name in _HEAD:
            head.append((key, node))
        else:  # `imports`, for one, would have us read other files
            reading.report(key.at, "", f"a lock has no key {name!r}")
    # These go unchecked, since retired entries may have made one ambiguous.
    found = read_references(reading, Pairs(at, tuple(references)))
    if reading.problems:
        raise SourceError(reading.problems)
    types = [(key, _with_parts(key, node, lines)) for key, node in types]

    def word(text: str) -> Scalar:
        return Scalar(at, text, plain=True)

    head += (word("package"), word(package)), (word("types"), Pairs(at, (*types,)))
    return replace(read_schema(Pairs(at, tuple(head))), references=found)


def _with_retired_marked(schema: Schema, lines: Collection[int]) -> Schema:
    def mark(_: str, declared: _D) -> _D:
        is_inline = isinstance(declared, Slot) or (
            isinstance(declared, Field) and declared.slot is None
        )
        is_retired = declared.at.line in lines and not is_inline
        return replace(declared, is_retired=True) if is_retired else declared

    if not lines:
        return schema
    schema = with_each_changed(schema, mark)
    live = schema.with_cases(lambda case: not case.is_retired)

    def checked(field: Field) -> Field:
        """Drop a default that names a retired variant or enum value.

        Even a field that gives no default can have one: an enum's value 0 is implied.
        """
        if not field.default:
            return field
        types = field.value_type, field.value_type
        is_gone = Translation(schema, live, field.default.value, types).mismatches
        return replace(field, default=None) if is_gone else field

    return schema.with_records(lambda r: replace(r, fields=(*map(checked, r.fields),)))


def _with_parts(
    key: Scalar, node: Node, lines: Mapping[str, list[tuple[Scalar, Node]]]
) -> Node:
    """A type's or variant's own line, with those of its parts put back inside it."""
    if not isinstance(node, Pairs):
        return node
    given = {k.text for k, _ in node.pairs}
    heading = next((_HEADINGS[word] for word in _HEADINGS if word in given), None)
    if (
        not heading
        or "type" in given
        or (heading == "fields" and key.text not in lines)
    ):
        return node
    parts = tuple(
        (name, _with_parts(name, part, lines) if heading == "variants" else part)
        for name, part in lines.get(key.text, ())
    )
    own = (pair for pair in node.pairs if pair[0].text != heading)
    return replace(
        node, pairs=(*own, (replace(key, text=heading), Pairs(node.at, parts)))
    )
