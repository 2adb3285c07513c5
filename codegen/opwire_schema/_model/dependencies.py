"""Which fields an expression reads, and which field a derived one is computed from."""

from collections.abc import Iterator
from typing import NamedTuple

from .expressions import Variable, linear, variables
from .schema import Field, Record, Schema
from .types import Optional


class Use(NamedTuple):
    """A variable in the expression that `field` has under `key`."""

    variable: Variable
    field: Field
    key: str

    @property
    def line(self) -> tuple[int, int] | None:
        """The factor and term of a linear use, from which the variable is computed."""
        expression = self.field.expressions()[self.key]
        is_alone = {*variables(expression)} == {self.variable}
        if self.key not in ("count", "size", "tag") or self.variable.is_length:
            return None
        found = linear(expression) if is_alone else None
        return found if found and found[0] else None


def uses_in(record: Record) -> Iterator[Use]:
    for field in record.stored_fields():
        for key, expression in field.expressions().items():
            yield from (
                Use(v, field, key) for v in dict.fromkeys(variables(expression))
            )


def source_among(uses: list[Use]) -> Use | None:
    """The use from which a writer can compute a variable that has all these uses.

    An optional field may be absent, and so is no source. A size is one only where
    all uses are sizes, since a writer needs counts and tags to measure it.
    """
    if not all(use.line for use in uses):
        return None
    others = [use for use in uses if use.key != "size"]
    return next(
        (u for u in others or uses if not isinstance(u.field.type, Optional)), None
    )


def fields_along(
    schema: Schema, record: Record, path: str
) -> list[tuple[Record, Field]]:
    """Each record and field that a dotted path leads through, as far as they exist."""
    found: list[tuple[Record, Field]] = []
    here: object = record
    for name in path.split("."):
        if not isinstance(here, Record):
            break
        if not (
            field := next(
                (f for f in here.fields + here.hidden if f.name == name), None
            )
        ):
            break
        found.append((here, field))
        here = schema.named(field.type)
    return found
