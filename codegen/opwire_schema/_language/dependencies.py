"""Check what fields say of one another: their expressions, tags and checksums."""

from collections.abc import Iterator
from dataclasses import replace
from typing import TypeVar

from .._base.limits import FIELDS, TYPE_NESTING
from .._base.problems import suggest
from .._model.dependencies import Use, fields_along, uses_in
from .._model.expressions import Expression, Variable, substituted, variables
from .._model.numbers import U32, Fixed
from .._model.schema import Enum, Field, Record, Schema, Union, borrows, number_of
from .._model.types import (
    Bytes,
    Exactly,
    Integer,
    List,
    Map,
    Named,
    Optional,
    Sized,
    String,
    present,
)
from .constants import as_number
from .declarations import Declarations

_R = TypeVar("_R", bound=Record)


def with_dependencies(schema: Schema, declarations: Declarations) -> Schema:
    """Report faulty expressions, and put into the others the numbers they name."""
    return schema.with_records(_Dependencies(schema, declarations).checked)


class _Dependencies:
    def __init__(self, schema: Schema, declarations: Declarations) -> None:
        self._schema, self._declarations = schema, declarations
        self._sizes: dict[str, int] = {}

    def checked(self, record: _R) -> _R:
        if borrows(record):
            return record
        fields = [
            self._with_numbers(record, field) if field.expressions() else field
            for field in record.fields
        ]
        for field in fields:
            for key, message in self._faults(record, field):
                self._declarations.field_reader.report(record, field, key, message)
        return replace(record, fields=tuple(fields))

    def _with_numbers(self, record: Record, field: Field) -> Field:
        def number(variable: Variable) -> Expression:
            """The value of a constant field, or of a name such as `Kind.Dense`."""
            trail = fields_along(self._schema, record, variable.name)
            name, _, case = variable.name.partition(".")
            found: object = None
            if len(trail) > variable.name.count("."):
                found = trail[-1][1].constant
            elif isinstance(choice := self._schema.types.get(name), Enum | Union):
                found = None if trail else number_of(choice, case)
            is_number = isinstance(found, int) and not variable.is_length
            return found if is_number and isinstance(found, int) else variable

        return field.with_expressions(lambda each: substituted(each, number))

    def _faults(self, record: Record, field: Field) -> Iterator[tuple[str, str]]:
        for key, expression in field.expressions().items():
            if key in ("if", "tag") and not any(variables(expression)):
                yield key, f"its `{key}` reads no field whose value varies; remove it"
            for variable in dict.fromkeys(variables(expression)):
                if fault := self._path_fault(record, Use(variable, field, key)):
                    yield key, fault
        if field.tag is not None and (fault := self._tag_fault(record, field)):
            yield "tag", fault
        if field.checksum:
            yield from (("checksum", f) for f in _checksum_faults(record, field))

    def _path_fault(self, record: Record, use: Use) -> str | None:
        name, names = use.variable.name, use.variable.name.split(".")
        trail = [field for _, field in fields_along(self._schema, record, name)]
        if len(trail) < len(names):
            holder = self._schema.named(trail[-1].type) if trail else record
            if not isinstance(holder, Record):
                return _dot_fault(trail[-1])
            if holder.name in self._declarations.incomplete:
                return None
            missing, known = names[len(trail)], [f.name for f in holder.stored_fields()]
            return f"unknown field {missing!r}{suggest(missing, known, 'add it')}"
        if trail[0].position >= use.field.position + (use.key == "align"):
            return f"its {use.key}, {name}, must be stored first; move it up"
        if any(field.is_versioned for field in trail[:-1]):
            return f"a dot cannot lead through a field with `since` or `until`: {name}"
        if len(trail) > 1 and self._inlined_size(record) > FIELDS:
            limit = f"{FIELDS:,} fields or {TYPE_NESTING} levels"
            return f"the records that its dots lead into have more than {limit}"
        return self._type_fault(use, trail[-1])

    def _type_fault(self, use: Use, field: Field) -> str | None:
        name, type_ = use.variable.name, field.type
        if field.is_hidden:
            return f"{name} is not in the value, so no expression can read it"
        if use.variable.is_length:
            inner = present(type_)
            has_length = isinstance(inner, String | Bytes | List | Map)
            if has_length and not isinstance(getattr(inner, "length", None), Exactly):
                return None
            return f"len() is for what varies in length, such as a list, not {type_}"
        if isinstance(type_, Optional):
            remedy = "put it in an optional record, with the fields that read it"
            return f"{name} may be absent; {remedy}"
        if isinstance(type_, Sized):
            return f"{name} is a sized part, which no expression reads; remove its size"
        number = as_number(self._schema, field)
        if not isinstance(number, Integer) or number.bits > 64:
            remedy = "make that an integer of up to 64 bits"
            return f"its {use.key}, {name}, is {type_}; {remedy}"
        return None

    def _inlined_size(self, record: Record, depth: int = 0) -> int:
        """Count a record's fields, with those of each record that a dot leads into."""
        if record.name not in self._sizes:
            self._sizes[record.name] = FIELDS + 1  # for a record that holds itself
            entered: dict[tuple[str, ...], Record] = {}
            for path in (use.variable.name for use in uses_in(record)):
                trail = fields_along(self._schema, record, path)
                for level, (held, _) in enumerate(trail[1:], 1):
                    entered[*path.split(".")[:level]] = held
            if all(depth + len(path) <= TYPE_NESTING for path in entered):
                inner = (self._inlined_size(h, depth + 1) for h in entered.values())
                self._sizes[record.name] = len(record.stored_fields()) + sum(inner)
        return self._sizes[record.name]

    def _tag_fault(self, record: Record, field: Field) -> str | None:
        union = self._schema.named(present(field.type))
        if not isinstance(union, Union):
            is_lost = not union and isinstance(present(field.type), Named)
            return None if is_lost else f"`tag` is for a union, not {field.type}"
        if union.bits:
            return f"{union.name} has its tag among its `bits`; remove those, or `tag`"
        is_text = union.name in self._declarations.by_text and union.width.bits > 8
        if is_text and isinstance(field.tag, Variable):
            for _, held in fields_along(self._schema, record, field.tag.name)[-1:]:
                if as_number(self._schema, held) != union.width:
                    remedy = f"give {field.tag} that type"
                    return f"{union.name}'s tags are text in a {union.width}; {remedy}"
        return None


def _dot_fault(field: Field) -> str:
    if isinstance(field.type, Optional | Sized):
        kind = "an optional" if isinstance(field.type, Optional) else "a sized part"
        remedy = "move what reads it into that record"
        return f"a dot cannot lead into {kind}, such as {field.name}; {remedy}"
    return (
        f"a dot leads into a record, and {field.name} is {field.type}; remove the dot"
    )


def _checksum_faults(record: Record, field: Field) -> Iterator[str]:
    if field.type not in (U32, replace(U32, encoding=Fixed(4, "big"))):
        yield f"a CRC-32 is a u32, not {field.type}"
    if field.constant is not None:
        yield "it is a constant or a checksum; remove one"
    earlier = [each.name for each in record.fields[: field.position]]
    for name in field.checksum:
        if name not in earlier:
            hint = suggest(name, earlier, "a checksum follows the fields it covers")
            yield f"no earlier field is called {name!r}{hint}"
    if len({*field.checksum}) < len(field.checksum):
        yield "it covers a field twice; remove one"
