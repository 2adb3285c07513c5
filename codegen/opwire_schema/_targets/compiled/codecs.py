"""Print steps as expressions over the codecs of the support code.

Both languages' support has the same codecs, so `List(Text(U32), U8)` serves both.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import assert_never

from ..._model.expressions import VERSION, Absolute, Binary, Expression, Variable
from ..._model.numbers import BitField, Escaped, Fixed, Mapped, Varint
from ..._model.types import Float, Integer, Rest, Terminator, Until
from ..._wires.steps import (
    Amount,
    Blob,
    Body,
    Boolean,
    Call,
    Constant,
    Flag,
    Frame,
    Lookup,
    Marker,
    Maybe,
    Program,
    Repeat,
    Step,
    Text,
)
from .shapes import Shape, Shapes
from .values import literal

_METHODS = {
    "+": "plus",
    "-": "minus",
    "*": "times",
    "//": "over",
    "%": "modulo",
    "<<": "shifted_left",
    ">>": "shifted_right",
    "&": "bit_and",
    "|": "bit_or",
    "==": "equals",
    "!=": "differs",
    "<": "below",
    "<=": "at_most",
    ">": "above",
    ">=": "at_least",
    "and": "and_also",
    "or": "otherwise",
}


class Codecs:
    """Turns steps into codecs. `local` names the variable that holds a Variable."""

    def __init__(
        self, program: Program, shapes: Shapes, local: Callable[[Variable], str] = str
    ) -> None:
        self._program, self._shapes, self._local = program, shapes, local
        self._language = shapes.language

    def call(self, name: str, *arguments: str | int, declared: str = "") -> str:
        integer = self._language.integer
        spelled = [
            each if isinstance(each, str) else integer(each) for each in arguments
        ]
        return self._language.codec(name, spelled, declared)

    def of(self, step: Step, shape: Shape, framed: str = "") -> str:
        """The codec of a value. `framed` stands in for the item of its outer Frame."""
        if shape.kind in ("tuple", "foreign"):
            stored = self._language.type(shape.inner[0], "t::")
            return self.call(
                "As", self.of(step, shape.inner[0], framed), declared=stored
            )
        if shape.kind == "box":
            return self.call("Boxed", self.of(step, shape.inner[0], framed))
        match step:
            case Integer() | Float():
                return self.number(step)
            case Boolean(number):
                return self.call("Boolean", self.number(number))
            case Blob(length):
                if isinstance(length, Terminator):
                    return self.call("TerminatedBlob", length.byte)
                return self.call("Blob", self.amount(length))
            case Text(Terminator(byte)):
                return self.call("Terminated", byte)
            case Text(int(size), is_filled=True):
                return self.call("Filled", size)
            case Text(length):
                assert not isinstance(length, Terminator)
                return self.call("Text", self.amount(length))
            case Lookup(name, number):
                name = self._shapes.name(name)
                return self.call("Lookup", self.number(number), declared=name)
            case Call():
                return self._declared(step, shape)
            case Repeat():
                return self._repeat(step, shape)
            case Maybe(item, presence):
                held = self.of(item, shape.inner[0], framed)
                return self.call("Maybe", held, self._presence(presence))
            case Frame(item, size):
                held = framed or self.of(item, shape)
                return self.call("Frame", held, self.amount(size))
            case Body():
                raise TypeError("an inner Body is printed as statements")
            case _:
                assert_never(step)

    def number(self, number: Integer | Float) -> str:
        match number.encoding:
            case Fixed():
                return str(number).capitalize().replace("be", "Be")
            case Varint("prefix"):
                return self.call("Prefix")
            case Varint("zigzag", stop):
                return self.call("Zigzag", self.call("VarU", number.bits, stop))
            case Varint(form, stop):
                name = {"varu": "VarU", "vari": "VarI", "vlq": "Vlq"}[form]
                return self.call(name, number.bits, stop)
            case BitField(shift):
                assert isinstance(number, Integer)
                name = "SignedBits" if number.is_signed else "Bits"
                return self.call(name, shift, number.bits)
            case Escaped(first, escapes) as escaped:
                forms = [self._escape(*each) for each in escapes]
                least = self._escape(escaped.least, first)
                return self.call("Escaped", least, self._language.array(forms))
            case Mapped(stored, unit, plus, is_zigzag):
                assert isinstance(number, Integer)
                held, bounds = self.number(stored), number.bounds
                held = self.call("Zigzag", held) if is_zigzag else held
                if (unit, plus) == (1, 0):
                    return held
                return self.call("Scaled", held, unit, plus, bounds[0], bounds[-1])
            case _:
                assert_never(number.encoding)

    def amount(self, amount: Amount | Rest) -> str:
        """A length's codec. A computed one reads as itself, and checks a write."""
        if isinstance(amount, Rest):
            return self.call("Rest")
        if isinstance(amount, Integer):
            return self.number(amount)
        return self.expression(amount)

    def expression(self, expression: Expression) -> str:
        match expression:
            case int():
                return f"Int::of({self._language.integer(expression)})"
            case Variable():
                return self._local(expression)
            case Absolute(operand):
                return f"{self.expression(operand)}.absolute()"
            case Binary(symbol, left, right):
                other = (
                    self._language.integer(right)
                    if isinstance(right, int)
                    else self.expression(right)
                )
                return f"{self.expression(left)}.{_METHODS[symbol]}({other})"
            case _:
                assert_never(expression)

    def in_version(self, condition: Expression | None, stream: str) -> str:
        """A test of the version of `stream`, a reader or a writer; or nothing."""
        match condition:
            case None:
                return ""
            case Binary("and", left, right):
                return " && ".join(self.in_version(c, stream) for c in (left, right))
            case Binary(">=" | "<=" as symbol, left, int(version)) if left == VERSION:
                method = "since" if symbol == ">=" else "until"
                return f"{stream}.{method}({self._language.integer(version)})"
        raise TypeError(f"{condition} is no range of versions")

    def constant(self, constant: Constant) -> str:
        number, value, fault = constant.number, constant.value, f'"{constant.fault}"'
        if isinstance(value, bytes):
            return self.call("Literal", self._language.byte_string(value), fault)
        assert number
        if isinstance(number, Float):  # which compares by its bits
            raw, number = number.pack(value), Integer(
                number.bits, False, number.encoding
            )
            value = number.unpack(raw)
        return self.call("Constant", self.number(number), int(value), fault)

    def _escape(self, number: int, type_: Integer) -> str:
        fixed = type_.encoding
        assert isinstance(fixed, Fixed)
        return self.call("Escape", number, fixed.size, flag(fixed.order == "big"))

    def _presence(self, presence: Flag | Marker | Rest | Expression) -> str:
        if isinstance(presence, Flag):
            return self.call("Flag")
        if isinstance(presence, Marker):
            return self.call("Marker", self._language.byte_string(presence.data))
        return self.amount(presence)

    def _declared(self, step: Call, shape: Shape) -> str:
        if switch := self._program.unions.get(step.name):
            tag = self.amount(switch.tag if step.tag is None else step.tag)
            if switch.word:
                tag = self.call("Peek", self.number(switch.word), tag)
            codec = self.call("Switch", tag, declared=shape.name)
        else:
            codec = self.call("Own", declared=shape.name)
        return self.call("Nested", codec) if step.name in self._shapes.deep else codec

    def _repeat(self, step: Repeat, shape: Shape) -> str:
        held = shape.inner[-1]
        item = self.of(step.item, held)
        if isinstance(step.count, Until):
            return self.call(
                "Until", item, literal(self._shapes, held, step.count.variant)
            )
        if shape.kind == "array":
            return self.call("Array", item, shape.length or 0)
        count = self.amount(step.count)
        if step.key:
            return self.call("Map", self.of(step.key, shape.inner[0]), item, count)
        if isinstance(step.count, Rest):
            return self.call("Remaining", item, count)
        if step.may_be_empty:
            return self.call("Units", item, count)
        if step.most_taken > 1:
            return self.call(
                "Weighted", item, count, step.most_taken, declared=held.name
            )
        return self.call("List", item, count)


def flag(is_true: bool) -> str:
    return str(is_true).lower()


def unframed(step: Step) -> Step:
    """A Frame's item alone. An optional around the Frame stays, and takes no bytes."""
    if isinstance(step, Maybe):
        return replace(step, item=unframed(step.item), presence=Rest())
    assert isinstance(step, Frame)
    return step.item
