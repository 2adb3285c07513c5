"""Print a Body as the function that reads it, or the one that writes it."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import groupby
from typing import Literal, assert_never

from ..._model.expressions import Variable
from ..._model.types import Float, Integer
from ..._wires.steps import (
    Blob,
    Body,
    Boolean,
    Checksum,
    Constant,
    Derived,
    Entry,
    Frame,
    Mark,
    Maybe,
    Measure,
    Omitted,
    Padding,
    Step,
    Store,
    When,
    Word,
    inside,
)
from . import literals
from .literals import string
from .packed_calls import Calls, invoke, suits_struct
from .packed_spelling import Spelling


def function(
    spelling: Spelling, side: Literal["r", "w"], name: str, body: Body, owner: str
) -> str:
    """The text of the function `name`. `owner` is the record, or a variant's union."""
    stores = (
        each for each in inside(body) if isinstance(each, Store) and each.variable
    )
    measured = [s.variable for s in stores if not isinstance(s.step, Integer | Boolean)]
    calls = Calls(spelling, side, [*filter(None, measured)])
    head, *lines = _Function(calls, body, "", owner).lines(name)
    zeros = [f"    {' = '.join(calls.unset)} = 0"] if calls.unset else []
    text = "\n".join([head, *zeros, *lines])
    return re.sub(r"(?<=:\n)\n|(?<=\n)\n(?=\n)", "", text)  # around nested functions


def constant(calls: Calls, entry: Constant) -> str:
    key = string(entry.name) * bool(entry.name)
    if isinstance(entry.value, bytes) or not entry.number:
        if calls.side == "w":
            return f"w.out += {entry.value!r}"
        fault = string(entry.fault) * (entry.fault != "wrong_constant")
        return calls.call("literal", repr(entry.value), key, fault)
    method = "unused" if entry.fault == "unused_slot" else "constant"
    arguments = calls.number(entry.number), literals.number(entry.value, "_accept"), key
    return calls.call(method if calls.side == "r" else "number", *arguments)


class _Function:
    """A Body's function. An inner one is nested, and its locals have a `prefix`."""

    def __init__(self, calls: Calls, body: Body, prefix: str, owner: str) -> None:
        self.calls, self.spelling, self.reads = calls, calls.spelling, calls.side == "r"
        self.body, self.prefix, self.is_variant = body, prefix, owner != body.name
        stores = (each for each in _flattened(body.entries) if isinstance(each, Store))
        self.yields = owner in self.spelling.deep and any(
            calls.is_deep(each.step) for each in stores
        )
        self.set: dict[str, None] = {}  # the variables that it sets
        self.apart = {each.path[0] for each in body.prelude if each.is_size}

    def lines(self, name: str) -> list[str]:
        body, cls = self.body, self.spelling.scope.declared(self.body.name)
        result = cls if self.reads else "None"
        result = f"Steps[{result}]" if self.yields else result
        if self.reads:
            head = f"def {name}(r: Reader) -> {result}:"
            lines = [*self._entries(body.entries)]
            fields = (self._local(f.name) for f in self.spelling.record(body).fields)
            lines.append(f"return {invoke('new', cls, *fields)}")
        else:
            head = f"def {name}(w: Writer, value: {cls}) -> {result}:"
            refusal = f"    raise w.wrong_type({string(body.name)}, value)"
            lines = [f"if type(value) is not {cls}:", refusal] * (not self.is_variant)
            lines += (line for each in body.prelude for line in self._measure(each))
            lines += self._entries(body.entries)
        if self.prefix and self.set:
            self.calls.unset |= self.set
            lines.insert(0, f"nonlocal {', '.join(self.set)}")
        return [head, *_indented(lines)]

    def _entries(self, entries: tuple[Entry, ...]) -> Iterator[str]:
        for _, group in groupby(entries, _run_of):
            if len(run := list(group)) > 1 and isinstance(_run_of(run[0]), bool):
                yield self._run([each for each in run if isinstance(each, Store)])
            else:
                yield from (line for each in run for line in self._entry(each))

    def _entry(self, entry: Entry) -> Iterator[str]:
        calls, call, key = (
            self.calls,
            self.calls.call,
            string(getattr(entry, "name", "")),
        )
        match entry:
            case Store(name, step, variable):
                yield from self._store(name, step)
                if variable and self.reads:
                    yield from self._note(
                        name, variable, calls.measure(step, self._local(name))
                    )
            case Derived(_, number, variable) if not self.reads:
                yield calls.step(number, calls.use(variable), key)
            case Derived(_, number, variable, is_length):
                is_checked = is_length and number.is_signed
                read = call("length", calls.number(number), key) if is_checked else ""
                read = read or calls.step(number, key=key)
                yield f"{self._assign(variable)} = {read}"
            case Constant():
                yield constant(calls, entry)
            case Omitted(name, _, variable, known):
                default = f"_tables.{self.spelling.default(self.body, entry)}"
                if not self.reads:
                    yield call("omit", self._value(name), default, key)
                    return
                yield f"{self._local(name)} = {default}"
                yield from self._note(name, variable, str(known)) if variable else ()
            case Word(number, entries, mask):
                if self.reads:
                    yield call("begin_word", calls.number(number), f"0x{mask:X}")
                yield from self._entries(entries)
                if not self.reads:
                    yield call("end_word", calls.number(number))
            case Padding(_, multiple, fill, is_from_file):
                amount = calls.expression(multiple, key)
                yield call("padding", amount, key, fill=fill, is_from_file=is_from_file)
            case Mark(variable):
                offset = "r.at" if self.reads else "len(w.out)"
                yield f"{self._assign(variable)} = {offset}"
            case Checksum(_, number, spans):
                pairs = (
                    f"({calls.use(start)}, {calls.use(end)})" for start, end in spans
                )
                yield call("checksum", calls.number(number), key, *pairs)
            case When(condition, then, otherwise):
                branches = self._entries(then), self._entries(otherwise)
                yield from self._branch(calls.expression(condition), *branches)
            case _:
                assert_never(entry)

    def _branch(
        self, test: str, then: Iterable[str], otherwise: Iterable[str] = ()
    ) -> Iterator[str]:
        """An `if`. The lines are made here, to see which variables each side sets."""
        calls, before = self.calls, {*self.calls.assigned}
        yield from (f"if {test}:", *_indented(then))
        in_one, calls.assigned = calls.assigned, before
        if lines := _indented(otherwise):
            yield from ("else:", *lines)
        calls.assigned &= in_one

    def _store(self, name: str, step: Step) -> Iterator[str]:
        value = "" if self.reads else self._value(name)
        if name in self.apart and not self.reads:
            value, step = self._local(name, " bytes"), _as_blob(step)
        if isinstance(step, Body):
            verb, prefix = "read" if self.reads else "write", f"{self.prefix}{name}."
            inner = self.calls.local(f"{verb} {prefix}")
            yield from (
                "",
                *_Function(self.calls, step, prefix, step.name).lines(inner),
                "",
            )
            call = self._nested(step, inner, value, name)
        elif self.calls.is_deep(step):
            call = self._nested(step, self.calls.function(step), value, name)
        else:
            call = self.calls.step(step, value, string(name))
        yield f"{self._local(name)} = {call}" if self.reads else call

    def _nested(self, step: Step, function: str, value: str, name: str) -> str:
        key = string(name)
        if not self.calls.is_deep(step):
            return self.calls.call("field", function, value, key)
        if self.yields:
            return f"yield {', '.join(filter(None, [key, function, value]))}"
        return self.calls.call("descend", key, function, value)

    def _run(self, stores: list[Store]) -> str:
        """Read or write adjacent numbers at once."""
        fields = [
            f"({string(each.name)}, {self.spelling.number(each.step)})"
            for each in stores
            if isinstance(each.step, Integer | Float)
        ]
        name = f"run_of_{self.body.name}"
        while self.spelling.runs.setdefault(name, fields) != fields:
            name += f"_{stores[0].name}"
        if not self.reads:
            return self.calls.call(
                "numbers", f"n.{name}", *(self._value(s.name) for s in stores)
            )
        for variable in filter(None, (each.variable for each in stores)):
            self._assign(variable)
        return f"{', '.join(self._local(s.name) for s in stores)} = r.numbers(n.{name})"

    def _measure(self, measure: Measure) -> Iterator[str]:
        if measure.condition is not None:
            always = self._measure(replace(measure, condition=None))
            yield from self._branch(self.calls.expression(measure.condition), always)
            return
        name, *further = self.spelling.attributes(self.body, measure.path)
        value = f"value.{name}"
        if measure.is_size:
            part = self._local(measure.path[0], " bytes")
            yield f"{part} = {self._encoded(measure.step, value, measure.path[0])}"
            number = (
                f"len({part})"
                if isinstance(measure.step, Frame)
                else f"layout.measure({part})"
            )
        else:
            value = (
                invoke("layout.part", value, *map(string, further))
                if further
                else value
            )
            number = self.calls.measure(measure.step, value)
        if term := measure.term:
            number = f"{number} {'-' if term > 0 else '+'} {abs(term)}"
        if measure.factor != 1:
            number = f"{f'({number})' if term else number} // {measure.factor}"
        yield f"{self._assign(measure.variable)} = {number}"

    def _encoded(self, step: Step, value: str, name: str) -> str:
        """The bytes inside a Frame, or None where it is optional and absent."""
        if isinstance(step, Maybe):
            present = self._encoded(step.item, value, name)
            return f"None if {value} is None else ({present})"
        assert isinstance(step, Frame)
        encode = self.calls.function(step.item)
        if not self.calls.is_deep(step):
            return self.calls.call("apart", encode, value, string(name))
        return self._nested(
            step, f"lambda w, item: w.apart({encode}, item)", value, name
        )

    def _note(self, name: str, variable: Variable, number: str) -> Iterator[str]:
        """Set the variable of a field that has been read, unless it is its local."""
        if (target := self._assign(variable)) != self._local(name):
            yield f"{target} = {number}"

    def _assign(self, variable: Variable) -> str:
        self.set[name := self.calls.variable(variable)] = None
        self.calls.assigned.add(name)
        return name

    def _local(self, name: str, suffix: str = "") -> str:
        return self.calls.local(self.prefix + name + suffix)

    def _value(self, name: str) -> str:
        return f"value.{self.spelling.attributes(self.body, (name,))[0]}"


def _flattened(entries: Iterable[Entry]) -> Iterator[Entry]:
    for each in entries:
        yield from (
            _flattened(each.then + each.otherwise) if isinstance(each, When) else [each]
        )


def _run_of(entry: Entry) -> bool | None:
    """Whether a number that can join a run is big-endian; None for any other entry."""
    is_plain = isinstance(entry, Store) and suits_struct(entry.step)
    return str(getattr(entry, "step", "")).endswith("be") if is_plain else None


def _as_blob(step: Step) -> Step:
    """The step that copies the bytes of a Frame."""
    if isinstance(step, Maybe):
        return replace(step, item=_as_blob(step.item))
    assert isinstance(step, Frame)
    return Blob(step.size)


def _indented(lines: Iterable[str]) -> list[str]:
    return [line and f"    {line}" for line in lines]
