"""Parse an expression with Python's `ast`. Nothing in it is ever run as code."""

import ast
import re
from functools import reduce

from .._base.limits import EXPRESSION_CHARACTERS, EXPRESSION_NESTING, EXPRESSION_PARTS
from .._model.expressions import (
    BOUNDS,
    Absolute,
    Binary,
    Expression,
    Operator,
    Variable,
    evaluate,
    variables,
)
from .reading import Reading, is_name
from .tree import Node

_TOKEN = re.compile(r"(?:\w|[^\0-\x7f])+|<<|>>|//|\*\*|&&|\|\||[<>=!]=|\S")
_OPERATORS: dict[type, Operator] = {
    ast.Add: "+",
    ast.Sub: "-",
    ast.Mult: "*",
    ast.FloorDiv: "//",
    ast.Mod: "%",
    ast.LShift: "<<",
    ast.RShift: ">>",
    ast.BitAnd: "&",
    ast.BitOr: "|",
    ast.Eq: "==",
    ast.NotEq: "!=",
    ast.Lt: "<",
    ast.LtE: "<=",
    ast.Gt: ">",
    ast.GtE: ">=",
    ast.And: "and",
    ast.Or: "or",
}
_MARKS = {*_OPERATORS.values(), "not", "(", ")", "."}
_ELSEWHERE = {"/": "//", "&&": "and", "||": "or", "!": "not", "=": "=="}
_GRAMMAR = (
    "an expression has integers, earlier fields, + - * // % << >> & |, comparisons, "
    "and, or, not, abs() and len()"
)
_TOO_LARGE = (
    f"an expression may have {EXPRESSION_CHARACTERS:,} characters, {EXPRESSION_PARTS} "
    f"parts and {EXPRESSION_NESTING} levels; make it smaller"
)


def read_expression(reading: Reading, node: Node, owner: str) -> Expression | None:
    if (text := reading.text(node, owner, "an expression, such as length - 4")) is None:
        return None
    try:
        return parse_expression(text)
    except ValueError as error:
        reading.report(node.at, owner, str(error))
        return None


def parse_expression(text: str) -> Expression:
    """Raises ValueError with the message for the user."""
    if is_name(text.strip()):
        return Variable(text.strip())
    tokens = _TOKEN.findall(text[: EXPRESSION_CHARACTERS + 1])
    if len(text) > EXPRESSION_CHARACTERS or len(tokens) > 5 * EXPRESSION_PARTS:
        raise ValueError(_TOO_LARGE)
    try:
        tree = ast.parse(" ".join(map(_as_python, tokens)), mode="eval")
    except SyntaxError:
        raise ValueError(f"cannot read {text!r}; {_GRAMMAR}") from None
    expression = _converted(tree.body, 0)
    if len(str(expression)) > EXPRESSION_CHARACTERS:  # as a lock spells it
        raise ValueError(_TOO_LARGE)
    return expression


def _as_python(token: str) -> str:
    """A name gains an underscore, so that `from` and `True` are names like others."""
    if token in _MARKS:
        return token
    if is_name(token):
        return f"_{token}"
    try:
        return str(int(token, 0))
    except ValueError:
        advice = f"write {_ELSEWHERE[token]}" if token in _ELSEWHERE else _GRAMMAR
        raise ValueError(f"{token!r} has no meaning here; {advice}") from None


def _converted(node: ast.expr, depth: int) -> Expression:
    if depth > EXPRESSION_NESTING + 1:  # a minus sign may add a level
        raise ValueError(_TOO_LARGE)

    def inner(operand: ast.expr) -> Expression:
        return _converted(operand, depth + 1)

    match node:
        case ast.Constant(int(number)):
            return _checked(number)
        case ast.UnaryOp(ast.USub(), ast.Constant(int(number))):
            return _checked(-number)
        case ast.Name() | ast.Attribute():
            return Variable(_path(node))
        case ast.Call(ast.Name("_len"), [field], []):
            return Variable(_path(field), is_length=True)
        case ast.Call(ast.Name("_abs"), [operand], []):
            return _checked(Absolute(inner(operand)))
        case ast.UnaryOp(ast.USub(), operand):
            return _joined("-", 0, inner(operand))
        case ast.UnaryOp(ast.UAdd(), operand):
            return inner(operand)
        case ast.UnaryOp(ast.Not(), operand):
            return _joined("==", inner(operand), 0)
        case ast.BinOp(left, operator, right):
            return _joined(_OPERATORS[type(operator)], inner(left), inner(right))
        case ast.BoolOp(operator, operands):
            word = _OPERATORS[type(operator)]
            return reduce(lambda a, b: _joined(word, a, b), map(inner, operands))
        case ast.Compare(first, operators, others):
            sides = [inner(first), *map(inner, others)]
            symbols = (_OPERATORS[type(each)] for each in operators)
            tests = map(_joined, symbols, sides, sides[1:])
            return reduce(lambda a, b: _joined("and", a, b), tests)
    raise ValueError(_GRAMMAR)


def _path(node: ast.expr) -> str:
    names = []
    while isinstance(node, ast.Attribute):
        names.append(node.attr[1:])
        node = node.value
    if not isinstance(node, ast.Name):
        raise ValueError(f"a dot and len() take the name of a field; {_GRAMMAR}")
    return ".".join([node.id[1:], *reversed(names)])


def _joined(operator: Operator, left: Expression, right: Expression) -> Expression:
    if operator in ("//", "%") and right == 0:
        raise ValueError("it divides by zero")
    return _checked(Binary(operator, left, right))


def _checked(expression: Expression) -> Expression:
    """Apply the limits, and work out an expression that reads no field."""
    parts, levels = _measure(expression)
    if parts > EXPRESSION_PARTS or levels > EXPRESSION_NESTING:
        raise ValueError(_TOO_LARGE)
    if any(variables(expression)):
        return expression
    try:
        if (number := evaluate(expression, {})) not in BOUNDS:
            raise OverflowError("a number of more than 128 bits")
    except OverflowError as error:
        raise ValueError(f"it has {error}; use smaller numbers") from None
    return number


def _measure(expression: Expression) -> tuple[int, int]:
    """Count an expression's parts and its levels."""
    if isinstance(expression, Binary):
        inner = [_measure(expression.left), _measure(expression.right)]
    elif isinstance(expression, Absolute):
        inner = [_measure(expression.operand)]
    else:
        return 1, 1
    return 1 + sum(parts for parts, _ in inner), 1 + max(n for _, n in inner)
