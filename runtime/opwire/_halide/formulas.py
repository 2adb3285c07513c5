"""Print expressions as formulas, and other parts of a pipeline around them."""

import enum
import json
from collections.abc import Iterable
from typing import Any, TypeAlias

import numpy as np

import opwire_halide as hl
from opwire._base.trees import children, is_node, path_text
from opwire._halide.types import BOOL, INT32, type_name

# Text, or a part and how tightly it must bind to go without parentheses.
_Piece: TypeAlias = str | tuple[Any, int]

_LEVELS: list[dict[type, str]] = [
    {hl.Or: "||"},
    {hl.And: "&&"},
    {hl.EQ: "==", hl.NE: "!="},
    {hl.LT: "<", hl.LE: "<=", hl.GT: ">", hl.GE: ">="},
    {hl.Add: "+", hl.Sub: "-"},
    {hl.Mul: "*", hl.Div: "/", hl.Mod: "%"},
]
_INFIX = {
    cls: (sign, level)
    for level, signs in enumerate(_LEVELS)
    for cls, sign in signs.items()
}
_LONGEST_BYTES = 16


def formula(value: object) -> str:
    """A value as a formula with C's precedence: `uint8(min(f(x) * gain, 255.0f))`.

    Any other part is shown by its class and those of its fields that hold something.
    """
    text = []
    pending: list[_Piece] = [(value, 0)]
    while pending:
        piece = pending.pop()
        if isinstance(piece, str):
            text.append(piece)
        else:
            pending += reversed(_pieces(*piece))
    return "".join(text)


def _pieces(part: Any, tightness: int) -> list[_Piece]:
    if type(part) in _INFIX:
        sign, level = _INFIX[type(part)]
        pieces: list[_Piece] = [(part.a, level), f" {sign} ", (part.b, level + 1)]
        return ["(", *pieces, ")"] if level < tightness else pieces
    match part:
        case hl.IntImm() | hl.UIntImm() | hl.FloatImm():
            return [_constant(part)]
        case hl.StringImm(value=text):
            return [(text, 0)]
        case hl.Variable(name=name):
            return [name]
        case hl.Not(a):
            return ["!", (a, len(_LEVELS))]
        case hl.Let(name, value, body):
            return [f"(let {name} = ", (value, 0), " in ", (body, 0), ")"]
        case hl.Cast(value, type_):
            return _call(type_name(type_), [value])
        case hl.Reinterpret(value, type_):
            return _call(f"reinterpret<{type_name(type_)}>", [value])
        case hl.Call(name=name, args=args, value_index=index):
            return [*_call(name, args), f"[{index}]" if index else ""]
        case hl.Min() | hl.Max() | hl.Select() | hl.Ramp() | hl.Broadcast():
            return _call(type(part).__name__.lower(), [v for _, v in children(part)])
        case hl.UndefinedExpr() | hl.UndefinedStmt():
            return ["undefined"]
        case hl.Type():
            return [type_name(part)]
        case tuple():
            return ["[", *_joined([(item, 0)] for item in part), "]"]
    return _fields(part) if is_node(part) else [_plain(part)]


def _constant(constant: hl.IntImm | hl.UIntImm | hl.FloatImm) -> str:
    value, name = constant.value, type_name(constant.type)
    if constant.type == BOOL and value in (0, 1):
        return "true" if value else "false"
    if name == "float32" and abs(value) <= float(np.finfo(np.float32).max):
        return f"{np.float32(value)!s}f"
    is_plain = constant.type == INT32 or name == "float64"
    return repr(value) if is_plain else f"{name}({value!r})"


def _call(name: str, arguments: Iterable[object]) -> list[_Piece]:
    return [f"{name}(", *_joined([(each, 0)] for each in arguments), ")"]


def _fields(node: object) -> list[_Piece]:
    filled = ((key, part) for key, part in children(node) if not is_blank(part))
    fields = _joined([f"{path_text((None, key))}=", (part, 0)] for key, part in filled)
    return [f"{type(node).__name__}(", *fields, ")"]


def is_blank(part: object) -> bool:
    if isinstance(part, hl.UndefinedExpr | hl.UndefinedStmt):
        return True
    return part is None or part is False or part in ("", ())


def _joined(groups: Iterable[list[_Piece]]) -> list[_Piece]:
    return [piece for group in groups for piece in (", ", *group)][1:]


def _plain(part: object) -> str:
    if isinstance(part, enum.Enum):
        return part.name.removesuffix("_")
    if isinstance(part, bytes):
        more = f"... ({len(part):,} bytes)" * (len(part) > _LONGEST_BYTES)
        return part[:_LONGEST_BYTES].hex() + more
    return json.dumps(part, ensure_ascii=False, default=repr)
