"""Choose numbers for a record's variables under which it has a small, valid value."""

import itertools
from collections.abc import Iterator, Mapping

from ..._model.dependencies import fields_along, uses_in
from ..._model.expressions import (
    Absolute,
    Binary,
    Expression,
    Variable,
    evaluate,
    variables,
)
from ..._model.schema import Enum, Field, Record, Schema, Union, cases_of, number_of
from ..._model.types import Integer, present
from ..changes import ARRIVE, Route

_SMALL = range(65)  # the counts, sizes and multiples that a sample may have
_PLAIN = (1, 2, 0, *range(3, 17), -1, -2, 32, 64)
_MOST_TRIALS = 2_000  # in looking ahead to the variables that are not chosen yet


class Variables:
    """Chooses numbers for a record's variables. `hints` suggest further ones."""

    def __init__(self, schema: Schema, record: Record, hints: list[Expression]) -> None:
        self._schema, self._record = schema, record
        uses = [*uses_in(record)]
        self.clauses = [
            (field, key, expression)
            for field in record.stored_fields()
            for key, expression in field.expressions().items()
        ]
        numbers = [
            n for e in (*(e for *_, e in self.clauses), *hints) for n in _numbers(e)
        ]
        self.options: dict[Variable, list[int]] = {}
        for variable in dict.fromkeys(use.variable for use in uses):
            own = [use for use in uses if use.variable == variable]
            trail = fields_along(schema, record, variable.name)
            if len(trail) <= variable.name.count("."):  # this version does not store it
                continue
            field = trail[-1][1]
            is_free = len(own) == 1 and (own[0].line == (1, 0) or own[0].key == "size")
            if not (field.is_derived and is_free):
                tags = [n for u in own if u.key == "tag" for n in self._tags(u.field)]
                self.options[variable] = self._candidates(
                    variable, field, tags + numbers
                )

    def _tags(self, field: Field) -> list[int]:
        union = self._schema.named(present(field.type))
        return [*cases_of(union)] if isinstance(union, Union) else []

    def _candidates(
        self, variable: Variable, field: Field, hints: list[int]
    ) -> list[int]:
        held = self._schema.named(field.type) or field.type
        if isinstance(held, Enum) and not held.is_open:
            return [*cases_of(held)]
        number = held.width if isinstance(held, Enum) else held
        bounds = number.bounds if isinstance(number, Integer) else range(2)
        bounds = _SMALL if variable.is_length else bounds
        near = (n + step for n in hints for step in (0, 1, -1))
        scaled = (n * bounds.step for n in _PLAIN)
        # Two parts that a mask makes present can pass for each other's bytes.
        masks = sorted({n for *_, e in self.clauses for n in _masks(e, variable)})
        pairs = (a | b for a, b in itertools.combinations(masks, 2))
        tried = dict.fromkeys([*scaled, *near, *pairs, bounds[-1], bounds[0]])
        return [each for each in tried if each in bounds]

    def open_options(
        self, variable: Variable, chosen: Mapping[Variable, int], route: Route
    ) -> list[int]:
        """The numbers for `variable` under which its expressions can be valid."""

        def is_possible(
            number: int, field: Field, key: str, expression: Expression
        ) -> bool:
            known = {**chosen, variable: number}
            others = [v for v in dict.fromkeys(variables(expression)) if v not in known]
            if not all(each in self.options for each in others):
                return True
            trials = itertools.product(*(self.options[each] for each in others))
            onward = route[1:] if route[:1] == (field.name,) else ()
            return any(
                self._suits(
                    field,
                    key,
                    expression,
                    known | dict(zip(others, t, strict=True)),
                    onward,
                )
                for t in itertools.islice(trials, _MOST_TRIALS)
            )

        clauses = [c for c in self.clauses if variable in variables(c[2])]
        options = self.options[variable]
        return [n for n in options if all(is_possible(n, *each) for each in clauses)]

    def _suits(
        self,
        field: Field,
        key: str,
        expression: Expression,
        values: Mapping[Variable, int],
        onward: Route,
    ) -> bool:
        condition = field.expressions().get("if", 1)
        if key in ("count", "size", "tag") and result_of(condition, values) == 0:
            return True
        if (result := result_of(expression, values)) is None:
            return False
        if key == "if":
            return bool(result or not onward)
        if key != "tag":
            return result in _SMALL[bool(onward or key in ("pad", "align")) :]
        union = self._schema.named(present(field.type))
        assert isinstance(union, Union)
        if onward[:1] not in ((), (ARRIVE,)):
            wanted = number_of(union, onward[0])
            return result not in cases_of(union) if wanted is None else result == wanted
        return result in cases_of(union) or bool(union.unknown)


def result_of(expression: Expression, values: Mapping[Variable, int]) -> int | None:
    """An expression's result, or None if it fails or reads an unset variable."""
    try:
        return evaluate(expression, values)
    except (ArithmeticError, KeyError):
        return None


def _masks(expression: Expression, variable: Variable) -> Iterator[int]:
    match expression:
        case Binary("&", int(mask), other) | Binary("&", other, int(mask)) if (
            other == variable
        ):
            yield mask
        case Binary(_, left, right):
            yield from _masks(left, variable)
            yield from _masks(right, variable)


def _numbers(expression: Expression) -> Iterator[int]:
    """Its literals, each bit of a mask, and the bit that a shift selects."""
    match expression:
        case int():
            yield expression
            yield from (
                1 << n for n in range(64) if expression > 0 and expression >> n & 1
            )
            yield from [1 << expression] if expression in range(64) else ()
        case Binary(_, left, right):
            yield from _numbers(left)
            yield from _numbers(right)
        case Absolute(operand):
            yield from _numbers(operand)
