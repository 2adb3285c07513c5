"""Spell what steps refer to: numbers, classes, defaults and expressions."""

import re
from collections.abc import Callable
from typing import assert_never

from ..._model.expressions import BOUNDS, Absolute, Binary, Expression, Variable
from ..._model.nesting import deep_types
from ..._model.numbers import BitField, Escaped, Fixed, Mapped, Number, Varint
from ..._model.schema import Record, Schema, records_of
from ..._model.types import innermost
from ..._wires.steps import Body, Case, Omitted, Program
from . import literals
from .classes import accepting
from .names import Names
from .scope import OutsideScope
from .support import numbers

_LARGEST_VARIABLE = 1 << 64


class Spelling:
    """What the modules of one packed codec share. It collects what they define."""

    def __init__(self, schema: Schema, names: Names, program: Program) -> None:
        self.program, self.names = program, names
        self.scope = OutsideScope(schema, names)
        self.deep = deep_types(schema)  # these nest by yielding steps, not by calls
        self.numbers: dict[Number, str] = {}  # the name of each
        self.definitions: dict[str, str] = {}  # of `_numbers.py`, by name
        self.runs: dict[str, list[str]] = {}
        self.defaults: dict[str, str] = {}
        declared = schema.types.values()
        self._records = {r.name: r for each in declared for r in records_of(each)}

    def record(self, body: Body) -> Record:
        return self._records[body.name]

    def attributes(self, body: Body, path: tuple[str, ...]) -> tuple[str, ...]:
        """Python's names for a field of a Body, and for any further ones inside it."""
        record, found = self.record(body), []
        for name in path:
            found.append(self.names.fields(record)[name])
            [held] = (innermost(f.type) for f in record.fields if f.name == name)
            record = self._records.get(str(held), record)
        return tuple(found)

    def default(self, body: Body, field: Omitted) -> str:
        [type_] = (
            f.value_type for f in self.record(body).fields if f.name == field.name
        )
        key = literals.string(f"{body.name}.{field.name}")
        given = self.scope.value(type_, field.default)
        self.defaults[key] = accepting(type_, given, self.scope)
        return f"DEFAULTS[{key}]"

    def defined(self, prefix: str, name: str, module: str, is_here: bool = True) -> str:
        """A type's function or table in `module`, of this package or of an import."""
        if name in self.names.imported:
            package, python = self.names.imported[name]
            return f"{package}.{module}.{prefix}_{python}"
        return f"{module}." * (not is_here) + f"{prefix}_{self.names.classes[name]}"

    def number(self, number: Number) -> str:
        """A number's name in `_numbers.py`, where this also defines it."""
        if number not in self.numbers:
            definition = self._definition(number)
            name = re.sub(r"\W+", "_", str(number).replace("-", "minus ")).strip("_")
            if isinstance(at := getattr(number, "stored", number).encoding, BitField):
                name += f"_at_{at.shift}"
            while (name := name.upper()) in self.definitions:
                name += "_"
            self.numbers[number], self.definitions[name] = name, definition
        return self.numbers[number]

    def _definition(self, number: Number) -> str:
        name, is_signed = literals.string(str(number)), getattr(number, "is_signed", 0)
        match number.encoding:
            case Fixed() if hasattr(numbers, str(number).upper()):
                return f"numbers.{str(number).upper()}"
            case Fixed(size, order):
                return f'numbers.integer({name}, {size}, {is_signed}, "{order}")'
            case Varint("prefix"):
                return f"packed.Prefixed({name})"
            case Varint(form, stop):
                return (
                    f'packed.Varint({name}, {number.bits}, "{form}"{", stop=1" * stop})'
                )
            case Escaped(first, escapes):
                wider = ", ".join(f"{n}: {self.number(each)}" for n, each in escapes)
                return f"packed.Escaped({name}, {self.number(first)}, {{{wider}}})"
            case BitField(shift):
                return f"packed.BitField({name}, {number.bits}, {is_signed}, {shift})"
            case Mapped(stored, _, plus, is_zigzag):
                bounds, held = getattr(number, "bounds", None), self.number(stored)
                return f"packed.Mapped({name}, {bounds}, {held}, {plus}, {is_zigzag})"
            case _:
                assert_never(number.encoding)


def none_at(depth: int | None) -> str:
    """What an absent optional is, inside so many present ones, unless that is None."""
    return f"_values.NestedNone({depth})" if depth else ""


def conditions(cases: tuple[Case, ...]) -> list[str]:
    """The items of a dict that says which versions have each case, if not all do."""
    return [
        f"{case.number}: lambda version: "
        + expression(case.condition, lambda _: "version", lambda _, text: text)
        for case in cases
        if case.condition is not None
    ]


def expression(
    whole: Expression, name: Callable[[Variable], str], guard: Callable[[str, str], str]
) -> str:
    """Spell an expression in Python. `guard` wraps a part that may fail in a check."""

    def spell(part: Expression, is_nested: bool = False) -> tuple[str, int]:
        """The text, and a bound on the magnitude of the result."""
        match part:
            case int():
                return str(part), abs(part)
            case Variable():
                return name(part), _LARGEST_VARIABLE
            case Absolute(operand):
                text, most = spell(operand)
                text, is_nested = f"abs({text})", False
            case Binary(symbol, left, right):
                (a, x), (b, y) = spell(left, True), spell(right, True)
                is_safe = isinstance(right, int)  # and so known now
                if symbol in ("//", "%") and not (is_safe and right):
                    b = guard("divisor", spell(right)[0])
                elif symbol in ("<<", ">>") and not (is_safe and right in range(128)):
                    b = guard("shift", spell(right)[0])
                bounds = {"*": x * y, "<<": x << min(y, 128)}
                text, most = f"{a} {symbol} {b}", bounds.get(symbol, 2 * max(x, y, 1))
            case _:
                assert_never(part)
        if most not in BOUNDS:
            return guard("checked", text), BOUNDS.stop
        return f"({text})" if is_nested else text, most

    return spell(whole)[0]
