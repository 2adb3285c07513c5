"""Work out the text of the packed wire's layout table, for its template."""

from collections.abc import Iterable, Mapping
from typing import assert_never

from .._layout import Layout
from .._model import (
    Array,
    Declaration,
    Enum,
    List,
    Named,
    Optional,
    Primitive,
    Record,
    Schema,
    Slot,
    Type,
    Union,
    cases_of,
)
from . import literals
from .names import Names
from .scope import OutsideScope

# Raise this with any change to what a table means, and likewise in `opwire_speedups`.
FORMAT = 1


def describe_table(schema: Schema, names: Names) -> dict[str, object]:
    entries = _Entries(schema, names)
    version = schema.version
    return {
        "format": FORMAT,
        "magic": repr(schema.magic.value if schema.magic else b""),
        "version": version and (version.width.name, version.oldest, version.value),
        "is_deep": entries.layout.is_deep(schema.root),
        "root": entries.type(schema.root),
        "types": _dict(
            (literals.string(each.name), entries.declaration(each))
            for each in schema.own_types()
        ),
    }


def _dict(pairs: Iterable[tuple[object, object]]) -> str:
    # The last comma has black keep an entry to a line, so one more is one more line.
    return "{" + "".join(f"{key}: {value}," for key, value in pairs) + "}"


def _keyed(entries: Mapping[str, object]) -> str:
    return _dict((f'"{key}"', v) for key, v in entries.items() if v is not None)


class _Entries:
    def __init__(self, schema: Schema, names: Names) -> None:
        self.schema = schema
        self.names = names
        self.scope = OutsideScope(schema, names)
        self.layout = Layout(schema)

    def type(self, type_: Type, optionals: int = 0) -> str:
        """`optionals` counts those directly around it."""
        match type_:
            case Primitive(name) | Named(name):
                return literals.string(name)
            case Optional(item):
                none = [f"_values.NestedNone({optionals})"] if optionals else []
                inner = self.type(item, optionals + 1)
                if not self.schema.absent_enum(item):
                    return literals.tuple_of(['"optional"', inner, *none])
                return literals.tuple_of(['"absent"', inner, *none]) if none else inner
            case List(item) | Array(item):
                parts = ['"list"', self.type(item)]
                if isinstance(type_, Array):
                    parts = ['"array"', parts[1], str(type_.length)]
                if self.layout.size(item) == 0:
                    parts.append('"empty"')
                return literals.tuple_of(parts)
            case _:
                assert_never(type_)

    def declaration(self, declared: Declaration) -> str:
        if isinstance(declared, Record):
            cls = self.scope.declared(declared.name)
            return _keyed({"record": cls, "fields": self.fields(declared)})
        numbers = {case.name: number for number, case in cases_of(declared).items()}
        width = literals.string(declared.width.name)
        fallback = numbers.get(declared.fallback or "")
        if isinstance(declared, Enum):
            values = self.members(declared)
            return _keyed({"enum": width, "fallback": fallback, "values": values})
        variants = self.variants(declared)
        return _keyed({"union": width, "fallback": fallback, "variants": variants})

    def members(self, enum: Enum) -> str:
        def member(name: str) -> str | None:
            is_absent = name == enum.absent
            return None if is_absent else self.scope.value(Named(enum.name), name)

        return _dict((each.value, member(each.name)) for each in enum.members)

    def variants(self, union: Union) -> str:
        return _dict(
            (v.tag, f"({self.scope.declared(v.name)}, {self.fields(v, union.slots)})")
            for v in union.variants
        )

    def fields(self, record: Record, slots: tuple[Slot, ...] = ()) -> str:
        attributes = self.names.fields(record)
        entries = {
            field.name: (literals.string(attributes[field.name]), self.type(field.type))
            for field in record.fields
        }
        pairs = [entries.get(slot.name) or self.unused(slot) for slot in slots]
        listed = ", ".join(
            f"{key}: {type_}" for key, type_ in pairs or entries.values()
        )
        return f"{{{listed}}}"

    def unused(self, slot: Slot) -> tuple[str, str]:
        filler = literals.number(slot.unused, "_accept")
        entry = literals.tuple_of(['"unused"', self.type(slot.type), filler])
        return literals.string(f"({slot.name})"), entry
