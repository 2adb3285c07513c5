"""Bind each use of a type's name to a definition, as flatc does.

flatc reads once, from top to bottom, each include before the file that names it. A name
means what is declared by then. If nothing is, it means the next table or struct that is
declared under that name, in whatever namespace.
"""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import TypeVar, assert_never

from ..._base.problems import Location
from .syntax import Definition, File, Namespace, Root, Service
from .tokens import Token
from .vocabulary import NESTED, TYPES

_T = TypeVar("_T")


def look_up(known: Mapping[str, _T], name: str, namespace: Namespace) -> _T | None:
    """Look in `namespace`, and then in each one around it."""
    around = (namespace[:depth] for depth in range(len(namespace), -1, -1))
    found = (known.get(".".join((*each, name))) for each in around)
    return next(filter(None, found), None)


def quoted_values(default: Token) -> Iterator[tuple[Token, str]]:
    """Split a default such as "Mode.Read Mode.Write" into each enum and its value."""
    for word in default.text.split():
        enum, _, value = word.rpartition(".")
        yield default._replace(text=enum), value


@dataclass(slots=True)
class _Binding:
    definition: Definition | None = None  # None while it is only used


class Bindings:
    """Resolves names as flatc does, in its order of `files`. `root` is from a flag."""

    def __init__(self, files: Iterable[File], root: Root | None) -> None:
        self._enums: dict[str, _Binding] = {}  # and unions, by full name
        self._records: dict[str, _Binding] = {}  # by full name, or as first used
        self._uses: dict[tuple[Location, str], _Binding | None] = {}
        for statement in (each for file in files for each in file.statements):
            match statement:
                case Definition():
                    self._define(statement)
                case Service(_, messages, namespace):
                    for name in messages:
                        self._use_type(name, namespace)
                case Root():
                    self._use_root(statement)
                case _:
                    assert_never(statement)
        if root:
            self._use_root(root)

    def of(self, name: Token) -> Definition | None:
        """The definition that a name means, or None where flatc would find none."""
        binding = self._uses.get((name.at, name.text))
        return binding.definition if binding else None

    def _define(self, definition: Definition) -> None:
        full, namespace = definition.full_name, definition.namespace
        if definition.kind in ("enum", "union"):
            if base := definition.base:
                self._use_enum(base, namespace)
            self._enums[full] = _Binding(definition)
        else:
            if self._is_awaited(short := definition.name.text):
                self._records[full] = self._records.pop(short)
            self._records.setdefault(full, _Binding()).definition = definition
        for entry in definition.entries:
            if entry.type and entry.type.name is entry.name:  # a union's plain member
                self._use_record(entry.name, namespace)
            elif entry.type:
                self._use_type(entry.type.name, namespace)
            if entry.value and entry.value.kind == "string":
                for enum, _ in quoted_values(entry.value):
                    self._use_enum(enum, namespace)
            if nested := entry.attributes.get(NESTED, (None, None))[1]:
                self._use_record(nested, namespace)

    def _is_awaited(self, name: str) -> bool:
        return name in self._records and not self._records[name].definition

    def _use_type(self, name: Token, namespace: Namespace) -> None:
        if name.text not in TYPES and not self._use_enum(name, namespace):
            self._use_record(name, namespace)

    def _use_enum(self, name: Token, namespace: Namespace) -> bool:
        found = look_up(self._enums, name.text, namespace)
        self._uses[name.at, name.text] = found
        return found is not None

    def _use_record(self, name: Token, namespace: Namespace) -> None:
        found = None
        if not self._is_awaited(name.text):
            found = look_up(self._records, name.text, namespace)
        found = found or self._records.setdefault(name.text, _Binding())
        self._uses[name.at, name.text] = found

    def _use_root(self, root: Root) -> None:
        """Unlike for a field, the global namespace comes first."""
        name, records = root.name, self._records
        full = ".".join((*root.namespace, name.text))
        self._uses[name.at, name.text] = records.get(name.text) or records.get(full)
