"""Expressions. One that parses can be spelled again, compared and evaluated."""

from collections.abc import Iterator
from contextlib import suppress

from helpers.random_dependencies import CONDITIONS, LINEAR, OTHER
from opwire_schema._language.expressions import parse_expression
from opwire_schema._model.equivalence import are_equivalent
from opwire_schema._model.expressions import Binary, evaluate, linear, variables

from ._common import no_refusal

REFUSALS = (ValueError,)
QUICK = 300


def seeds() -> Iterator[bytes]:
    for text in (*LINEAR, *OTHER, *CONDITIONS, "len(a.b) > -0x10 and not from"):
        yield text.encode()


def check(data: bytes) -> None:
    expression = parse_expression(data.decode())
    with no_refusal():
        assert parse_expression(str(expression)) == expression
        names = [*variables(expression)]
        assert are_equivalent(
            Binary("+", expression, 0), expression, dict.fromkeys(names, range(1))
        )
        for number in 0, 3, -(2**63):
            with suppress(ZeroDivisionError, OverflowError):
                result = evaluate(expression, dict.fromkeys(names, number))
                if len({*names}) == 1 and (line := linear(expression)):
                    assert result == line[0] * number + line[1]
