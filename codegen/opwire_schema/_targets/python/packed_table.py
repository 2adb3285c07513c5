"""Print steps as the engine takes them.

Each is a tuple of its class's name and its fields in order, less trailing defaults.
Where a step names a class, a field or a value, the tuple has Python's in its place.
"""

from dataclasses import fields, is_dataclass
from typing import Any

from ..._model.expressions import Variable
from ..._model.types import Float, Integer, Named, Until
from ..._wires.steps import (
    Body,
    Case,
    Lookup,
    Maybe,
    Measure,
    Members,
    Omitted,
    Store,
    Switch,
)
from . import literals
from .packed_spelling import Spelling, none_at


class Table:
    def __init__(self, spelling: Spelling) -> None:
        self._spelling, self._declared = spelling, spelling.scope.declared
        self.lists: dict[str, list[str]] = {}  # each is printed with an item to a line

    def literal(self, node: Any, owner: Any = None) -> str:
        """Spell a step for the engine. An entry or a Case is given its `owner`."""
        if isinstance(node, Integer | Float):
            return self._spelling.number(node)
        if isinstance(node, Variable | str):
            return literals.string(str(node))
        if isinstance(node, tuple):
            return f"[{', '.join(self.literal(each, owner) for each in node)}]"
        if isinstance(node, float):
            return literals.number(node, "_accept")
        return self.step(node, owner) if is_dataclass(node) else repr(node)

    def step(self, node: Any, owner: Any = None) -> str:
        given, kept = self._in_python(node, owner), [*fields(node)]
        owner = node if isinstance(node, Body) else owner
        while kept and getattr(node, kept[-1].name) == kept[-1].default:
            kept.pop()
        parts = (
            given.get(f.name) or self.literal(getattr(node, f.name), owner)
            for f in kept
        )
        return literals.tuple_of([literals.string(type(node).__name__), *parts])

    def _in_python(self, node: object, owner: Any) -> dict[str, str]:
        """The fields of a step that are not printed as they are."""
        spelling = self._spelling
        match node:
            case Body(name, entries):
                listed = self._list(f"entries_of_{name}", entries, node)
                return {"name": self._declared(name), "entries": listed}
            case Store(name) | Omitted(name):
                given = {"name": self.literal(spelling.attributes(owner, (name,))[0])}
                if isinstance(node, Omitted):
                    given["default"] = spelling.default(owner, node)
                return given
            case Measure(_, path):
                return {"path": self.literal(spelling.attributes(owner, path))}
            case Maybe(depth=depth):
                return {"depth": none_at(depth) or "None"}
            case Lookup(none_depth=none_depth):
                return {"none_depth": none_at(none_depth) or "None"}
            case Until(variant):
                return {"variant": self._declared(variant)}
            case Switch(name) | Members(name):
                return {
                    "name": self._declared(name) * isinstance(node, Members),
                    "cases": self._list(f"cases_of_{name}", node.cases, node),
                    "fallback": repr(node.fallback and node.fallback.number),
                    "absent": repr(
                        getattr(getattr(node, "absent", None), "number", None)
                    ),
                    "unknown": (
                        self._declared(u) if (u := getattr(node, "unknown", "")) else ""
                    ),
                }
            case Case(_, name) if isinstance(owner, Members):
                member = spelling.scope.value(Named(owner.name), name)
                return {"name": "None" if node == owner.absent else member}
        return {}

    def _list(self, name: str, nodes: tuple[Any, ...], owner: object) -> str:
        if not (items := [self.literal(each, owner) for each in nodes]):
            return "[]"
        while self.lists.setdefault(name, items) != items:
            name += "_"
        return name
