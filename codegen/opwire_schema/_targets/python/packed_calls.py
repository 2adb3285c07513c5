"""Print a step as a call of the reader, `r`, or of the writer, `w`."""

import keyword
import re
from collections.abc import Collection
from typing import Literal, assert_never

from ..._model.expressions import VERSION, Expression, Variable
from ..._model.numbers import BitField
from ..._model.types import U8, U32, Fixed, Float, Integer, Rest, Terminator, Until
from ..._wires.steps import (
    Amount,
    Blob,
    Body,
    Boolean,
    Call,
    Flag,
    Frame,
    Lookup,
    Marker,
    Maybe,
    Repeat,
    Step,
    Text,
    inside,
)
from .literals import string
from .packed_spelling import Spelling, expression, none_at

_RESERVED = {"r", "w", "t", "n", "wire", "layout", "new", "value", "item"}
_RESERVED |= {"abs", "len", "type", "l", "I", "O"}


class Calls:
    """The calls in one function, and the names of its local variables."""

    def __init__(
        self,
        spelling: Spelling,
        side: Literal["r", "w"],
        measured: Collection[Variable] = (),
    ) -> None:
        """A `measured` variable is not its field's value, so it has its own local."""
        self.spelling, self.side, self._measured = spelling, side, measured
        self._locals: dict[str, str] = {}
        self.assigned: set[str] = set()  # so far, whatever the version
        self.unset: dict[str, None] = {}  # the variables that have to start as 0

    def local(self, label: str) -> str:
        if label not in self._locals:
            name = re.sub(r"\W+", " ", label).strip().replace(" ", "_")
            name = "x" * name.startswith(("_", "decode_", "encode_")) + name
            while keyword.iskeyword(name) or name in {
                *_RESERVED,
                *self._locals.values(),
            }:
                name += "_"
            self._locals[label] = name
        return self._locals[label]

    def variable(self, variable: Variable) -> str:
        noun = " length" if variable.is_length else " number"
        return self.local(variable.name + noun * (variable in self._measured))

    def use(self, variable: Variable) -> str:
        if variable == VERSION:
            return f"{self.side}.version"
        if (name := self.variable(variable)) not in self.assigned:
            self.unset[name] = None
        return name

    def expression(self, whole: Expression, key: str = "") -> str:
        return expression(whole, self.use, lambda check, x: self.call(check, x, key))

    def call(self, method: str, *arguments: str, **options: object) -> str:
        return invoke(f"{self.side}.{method}", *arguments, **options)

    def number(self, number: Integer | Float) -> str:
        return f"n.{self.spelling.number(number)}"

    def is_deep(self, step: Step) -> bool:
        """Whether its call may give Steps to run, in place of a result."""
        if isinstance(step, Call | Body):
            return step.name in self.spelling.deep
        if isinstance(step, Repeat | Maybe | Frame):
            return getattr(step, "most_taken", 1) > 1 or self.is_deep(step.item)
        return False

    def function(self, step: Step) -> str:
        """A function that reads or writes a whole value: an item, or the root."""
        if isinstance(step, Call) and step.tag is None:
            return self._codec(step.name)
        if self.side == "r":
            return f"lambda r: {self.step(step)}"
        return f"lambda w, item: {self.step(step, 'item')}"

    def step(self, step: Step, value: str = "", key: str = "") -> str:
        """The call that reads a value, or writes `value`. A deep one has no `key`."""
        call, number = self.call, self.number
        match step:
            case Integer(bits, False, BitField(shift)) if self.side == "r":
                return f"r.word{f' >> {shift}' * bool(shift)} & 0x{(1 << bits) - 1:X}"
            case Integer() | Float():
                return call("number", number(step), value, key)
            case Boolean(kind):
                return call("boolean", value, key, kind=kind != U8 and number(kind))
            case Blob(length):
                if isinstance(length, Terminator):
                    return call("terminated_blob", value, key, last=length.byte)
                return call("blob", value, key, length=self._length(length, key))
            case Text(length, is_filled):
                if isinstance(length, Terminator):
                    return call("terminated_string", value, key, last=length.byte)
                method = "filled_string" if is_filled else "string"
                return call(method, value, key, length=self._length(length, key))
            case Lookup(name, kind, depth):
                members = self.spelling.defined("members_of", name, "_tables", False)
                return call(
                    "member", number(kind), members, value, key, none=none_at(depth)
                )
            case Call(name) if name in self.spelling.program.records:
                return call("field", self._codec(name), value, key or '""')
            case Call(name, tag):
                given = tag is not None and self.expression(tag, key)
                return invoke(self._codec(name), self.side, value, key, tag=given)
            case Repeat():
                return self._repeat(step, value, key)
            case Maybe():
                return self._maybe(step, value, key)
            case Frame(item, size):
                amount = self._amount(size, key)
                return call("sized", self.function(item), amount, value, key)
            case Body():
                raise ValueError(f"{step.name} can only be a field of its own")
            case _:
                assert_never(step)

    def _repeat(self, step: Repeat, value: str, key: str) -> str:
        item, empty, length = (
            step.item,
            step.may_be_empty,
            self._length(step.count, key),
        )
        deep = "deep_" * self.is_deep(item)
        if step.key:
            both = self.function(step.key), self.function(item)
            return self.call(f"{deep}mapping", *both, value, key, length=length)
        if step.most_taken > 1:
            both = self.function(item), self._takes(item)
            return self.call("weighted_items", *both, value, length=length)
        is_counted = not isinstance(step.count, Rest | Until)
        if isinstance(item, Integer | Float) and suits_struct(item) and is_counted:
            return self.call("vector", self.number(item), value, key, length=length)
        if item == Text(U32) and not length:
            return self.call("strings", value, key)
        if empty and not deep and self.side == "r":
            return self.call("repeated", self.function(item), key, length=length)
        each = self.function(item)
        return self.call(f"{deep}items", each, value, key, length=length, empty=empty)

    def _maybe(self, step: Maybe, value: str, key: str) -> str:
        none, arguments = none_at(step.depth), list[str]()
        match presence := step.presence:
            case Flag():
                test, method = self.call("flag", key), "optional"
            case Rest():
                test, method = "r.left()", "trailing"
            case Marker(data):
                test, method = f"not r.skip({data!r})", "marked"
                arguments = [repr(data)]
            case _:
                test, method = self.expression(presence, key), "conditional"
                arguments = [test, string(str(presence))]
        if self.side == "w":
            each = self.function(step.item)
            return self.call(method, each, *arguments, value, key, none=none)
        item = self.step(step.item, key=key)
        item = f"({item})" if isinstance(step.item, Maybe) else item
        return f"{item} if {test} else {none or None}"

    def measure(self, step: Step, value: str) -> str:
        """The number that an expression reads of a field's value."""
        while isinstance(step, Frame | Maybe):
            step = step.item
        program, declared = self.spelling.program, self.spelling.scope.declared
        if isinstance(step, Call):
            cases = program.unions[step.name].cases
            shared = [c for c in cases if c.name in self.spelling.scope.schema.types]
            tags = ", ".join(f"{declared(case.name)}: {case.number}" for case in shared)
            return invoke("layout.tag_of", value, tags and f"{{{tags}}}")
        if isinstance(step, Repeat) and step.most_taken > 1:
            return f"layout.taken({value}, {self._takes(step.item)})"
        if isinstance(step, Lookup) and (absent := program.enums[step.name].absent):
            none = f"== {none_at(step.none_depth)}" if step.none_depth else "is None"
            return f"({absent.number} if {value} {none} else layout.measure({value}))"
        return f"layout.measure({value})"

    def _takes(self, item: Step) -> str:
        [union] = (each.name for each in inside(item) if isinstance(each, Call))
        cases = [c for c in self.spelling.program.unions[union].cases if c.takes > 1]
        declared = self.spelling.scope.declared
        return f"{{{', '.join(f'{declared(c.name)}: {c.takes}' for c in cases)}}}"

    def _codec(self, name: str) -> str:
        if self.side == "r":
            return self.spelling.defined("decode", name, "_deserializer")
        return self.spelling.defined("encode", name, "_serializer")

    def _amount(self, amount: Amount, key: str) -> str:
        return (
            self.number(amount)
            if isinstance(amount, Integer)
            else self.expression(amount, key)
        )

    def _length(self, length: Amount | Rest | Until, key: str) -> str:
        """The `length` argument of a call, which is empty for the default."""
        if isinstance(length, Until):
            return self.spelling.scope.declared(length.variant)
        if isinstance(length, Rest):
            return '"rest"'
        return self._amount(length, key) * (length != U32)


def invoke(function: str, *arguments: str, **options: object) -> str:
    """A call, without the arguments that are empty or false."""
    named = (f"{key}={value}" for key, value in options.items() if value)
    return f"{function}({', '.join([*filter(None, arguments), *named])})"


def suits_struct(step: Step) -> bool:
    """Whether Python's `struct` has a code for it."""
    if isinstance(step, Float):
        return not step.is_bfloat
    is_fixed = isinstance(step, Integer) and isinstance(step.encoding, Fixed)
    return is_fixed and isinstance(step, Integer) and step.bits in (8, 16, 32, 64)
