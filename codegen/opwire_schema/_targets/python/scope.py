"""Spell types and defaults where the schema's own names may hide the ones they need."""

from __future__ import annotations

import re
from collections.abc import Collection
from typing import Any, assert_never

from ..._model.flags import number_in
from ..._model.schema import PRESENT, Enum, Record, Schema, is_wrapped, records_of
from ..._model.types import (
    Array,
    Bool,
    Bytes,
    Float,
    Integer,
    List,
    Map,
    Named,
    Optional,
    Primitive,
    Sized,
    String,
    Type,
    unsized,
)
from . import literals
from .names import BORROWED, Names

_STORED = {Integer: "int", Float: "float", Bool: "bool", String: "str", Bytes: "bytes"}
_ACCEPTED = {Integer: "Int", Float: "Float", Bool: "Bool", Bytes: "Bytes"}

# Above a class's definition, mypy takes its name for the builtin. This is a pattern
# because the list of builtins, unlike our output, differs between Python versions.
_LIKE_A_BUILTIN = re.compile(r"[a-z]+|\w*(Error|Exception|Warning)|Ellipsis")


class Scope:
    """A place in generated code, and the way to name things from there."""

    def __init__(
        self, schema: Schema, names: Names, hidden: Collection[str] = ()
    ) -> None:
        self.schema = schema
        self.names = names
        self.hidden = hidden  # by the fields of the class that is being written
        self.used: set[tuple[str, str, str]] = set()  # (module, name, spelling)

    def inside(self, record: Record) -> Scope:
        inner = Scope(self.schema, self.names, self.names.fields(record).values())
        inner.used = self.used
        return inner

    def borrowed(self, name: str) -> str:
        """A builtin or a name from `typing`, under an alias where it is hidden."""
        is_hidden = name in self.hidden or name in self.names.classes
        spelling = f"_{name}" if is_hidden else name
        self.used.add((BORROWED[name], name, spelling))
        return spelling

    def sibling(self, module: str) -> str:
        self.used.add((".", module, module))
        return module

    def support(self, module: str) -> str:
        self.used.add(("._support", module, f"_{module}"))
        return f"_{module}"

    def declared(self, name: str) -> str:
        if name in self.names.imported:
            module, python = self.names.imported[name]
            return f"{self.sibling(module)}.{python}"
        return self.own(self.names.classes[name])

    def own(self, python: str) -> str:
        if python in self.hidden or _LIKE_A_BUILTIN.fullmatch(python):
            return f"{self.sibling('_types')}.{python}"
        return python

    def imports(self, *, siblings: bool) -> list[str]:
        """The lines that bring in what was used, from outside or from the package."""
        lines: dict[tuple[str, str], list[str]] = {}  # an alias has a line of its own
        for module, name, spelling in sorted(self.used):
            if name != spelling:
                lines[module, name] = [f"{name} as {spelling}"]
            elif module != "builtins":
                lines.setdefault((module, ""), []).append(name)
        return [
            f"from {module} import {', '.join(names)}"
            for (module, _), names in lines.items()
            if module.startswith(".") == siblings
        ]

    def annotation(self, type_: Type, *, accepted: bool = False) -> str:
        """The type of a stored value, or of all that a constructor accepts for one."""
        match type_ := unsized(type_):
            case Named(name):
                return self.declared(name)
            case Map(key, item):
                both = self.annotation(key), self.annotation(item, accepted=accepted)
                return f"{self.borrowed('Mapping')}[{', '.join(both)}]"
            case Optional(item):
                inner = self.annotation(item, accepted=accepted)
                if not isinstance(item, Optional):
                    return f"{inner} | None"
                nested = f"{self.support('values')}.NestedNone | None"
                return (
                    inner if inner.endswith(nested) else inner[: -len("None")] + nested
                )
            case List(item) | Array(item):
                inner = self.annotation(item, accepted=accepted)
                if accepted:
                    return f"{self.borrowed('Iterable')}[{inner}]"
                is_flat = isinstance(item, Primitive | Named)
                if isinstance(type_, Array) and 0 < type_.length <= 4 and is_flat:
                    return (
                        f"{self.borrowed('tuple')}[{', '.join([inner] * type_.length)}]"
                    )
                return f"{self.borrowed('tuple')}[{inner}, ...]"
        if accepted and type(type_) in _ACCEPTED:
            return f"{self.support('accept')}.{_ACCEPTED[type(type_)]}"
        return self.borrowed(_STORED[type(type_)])

    def value(self, type_: Type, data: Any) -> str:
        """An expression for a value that is given in the JSON form."""
        match type_ := unsized(type_):
            case Optional(item):
                depth = 0
                while is_wrapped(type_, data) and isinstance(item, Optional):
                    depth, data, type_, item = depth + 1, data[PRESENT], item, item.item
                if data is not None:
                    return self.value(item, data)
                return (
                    f"{self.support('values')}.NestedNone({depth})" if depth else "None"
                )
            case List(item) | Array(item):
                return literals.tuple_of([self.value(item, each) for each in data])
            case Map(key, item):
                pairs = data.items() if isinstance(data, dict) else data
                entries = (
                    f"{self.value(key, k)}: {self.value(item, v)}" for k, v in pairs
                )
                return f"{self.support('values')}.FrozenMap({{{', '.join(entries)}}})"
            case Sized(item):
                return self.value(item, data)
            case Float():
                return literals.number(float(data), self.support("accept"))
            case String():
                return literals.string(data)
            case Bytes():
                return repr(bytes.fromhex(data))
            case Integer() | Bool():
                return repr(data)
            case Named(name):
                return self._declared_value(name, data)
            case _:
                assert_never(type_)

    def _declared_value(self, name: str, data: Any) -> str:
        declaration = self.schema.types[name]
        if isinstance(declaration, Enum) and not isinstance(data, str):
            number = number_in(declaration, data) if declaration.is_flags else data
            return f"{self.declared(name)}({number})"
        if isinstance(declaration, Enum):
            return f"{self.declared(name)}.{self.names.members(declaration)[data]}"
        if not isinstance(declaration, Record):
            [(name, data)] = data.items() if isinstance(data, dict) else [(data, {})]
            declaration = next(v for v in records_of(declaration) if v.name == name)
        attributes = self.names.fields(declaration)
        arguments = (
            f"{attributes[field.name]}={self.value(field.type, data[field.name])}"
            for field in declaration.fields
        )
        return f"{self.declared(name)}({', '.join(arguments)})"


class OutsideScope(Scope):
    """The scope of any module but `_types`, where a class is spelled `t.Name`."""

    def borrowed(self, name: str) -> str:
        self.used.add((BORROWED[name], name, name))
        return name

    def own(self, python: str) -> str:
        return f"t.{python}"
