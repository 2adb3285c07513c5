"""Print a Body's entries as the statements of one reading or writing function."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Literal, assert_never

from ..._model.expressions import Variable
from ..._wires.steps import (
    Body,
    Checksum,
    Constant,
    Derived,
    Entry,
    Mark,
    Measure,
    Omitted,
    Padding,
    Program,
    Store,
    When,
    Word,
    inside,
)
from .codecs import Codecs, flag, unframed
from .names import snake_case, unused_name
from .shapes import CODEC_LOCALS, Attribute, Shapes, Struct
from .values import literal

Kind = Literal[
    "field",  # run the codec `code` on `place`; a reader also sets any `variable`
    "derived",  # run it on `variable`
    "check",  # run it on no value
    "omitted",  # `place` is the default `code`, and any `variable` is `number`
    "inner",  # `statements` run on the record at `place`
    "word",  # `statements` share the word that `code` stores, under the mask `number`
    "when",  # `statements` if `code` holds, and else `otherwise`
    "mark",  # set `variable` to the offset
    "measure",  # set `variable` to `code`
    "buffer",  # declare the empty buffer `variable`
    "aside",  # as a field, but write into that buffer
]


@dataclass(frozen=True, slots=True)
class Statement:
    kind: Kind
    name: str = ""  # for an error's path
    code: str = ""
    attribute: Attribute | None = None
    place: str = ""
    variable: str = ""
    number: str = ""
    struct: Struct | None = None  # of an inner record
    has_floats: bool = False  # in an omitted field, so that `==` does not compare bits
    statements: tuple[Statement, ...] = ()
    otherwise: tuple[Statement, ...] = ()


class Function:
    """The statements that read or write a struct, and the `variables` that they share.

    `stream` is the name of the reader or the writer.
    """

    def __init__(
        self,
        program: Program,
        shapes: Shapes,
        struct: Struct,
        body: Body,
        stream: Literal["r", "w"],
    ) -> None:
        self._shapes, self._stream, self._is_writer = shapes, stream, stream == "w"
        self._codecs = Codecs(program, shapes, self._local)
        self._taken = {*CODEC_LOCALS, *shapes.language.KEYWORDS}
        self._reserve_locals(struct, body)
        self._locals: dict[Variable, str] = {}
        self._marks: dict[Variable, str] = {}
        self._buffers: dict[tuple[str | None, str], str] = {}
        self.statements = tuple(self._body(body, struct, None))
        self.variables = [*self._locals.values()]
        self.marks = [*self._marks.values()]  # those that hold offsets

    def _reserve_locals(self, struct: Struct, body: Body) -> None:
        self._taken |= {each.local for each in struct.attributes}
        for each in inside(body):
            if isinstance(each, Body) and each is not body:
                self._taken |= {
                    a.local for a in self._shapes.struct(each.name).attributes
                }

    def _fresh(self, wanted: str) -> str:
        name = unused_name(snake_case(re.sub(r"\W", "_", wanted)), self._taken)
        self._taken.add(name)
        return name

    def _local(self, variable: Variable) -> str:
        if variable not in self._locals:
            self._locals[variable] = self._fresh(f"n_{variable}")
        return self._locals[variable]

    def _mark(self, variable: Variable) -> str:
        if variable not in self._marks:
            self._marks[variable] = self._fresh(variable.name)
        return self._marks[variable]

    def _body(
        self, body: Body, struct: Struct, holder: str | None
    ) -> Iterator[Statement]:
        for measure in body.prelude if self._is_writer else ():
            if measure.is_size:
                buffer = self._fresh(f"{measure.path[0]}_bytes")
                self._buffers[holder, measure.path[0]] = buffer
                yield Statement("buffer", variable=buffer)
            found = tuple(self._measure(measure, struct, holder))
            condition = self._codecs.in_version(measure.condition, self._stream)
            yield from (
                [Statement("when", code=condition, statements=found)]
                if condition
                else found
            )
        yield from self._entries(body.entries, struct, holder)

    def _measure(
        self, measure: Measure, struct: Struct, holder: str | None
    ) -> Iterator[Statement]:
        language, codecs = self._shapes.language, self._codecs
        *outer, name = measure.path
        for each in outer:
            holder, struct = self._enter(struct.attribute(each), holder)
        attribute = struct.attribute(name)
        place = language.place(holder, attribute)
        if measure.is_size:
            buffer = self._buffers[holder, name]
            codec = codecs.of(unframed(measure.step), attribute.shape)
            yield Statement("aside", name, codec, attribute, place, buffer)
            codec, place = codecs.call("Blob", codecs.call("Rest")), language.lent(
                buffer
            )
        else:
            codec = codecs.of(measure.step, attribute.shape)
        code = f"{self._stream}.measure({codec}, {place})"
        code += f".minus({language.integer(measure.term)})" * bool(measure.term)
        code += f".over({language.integer(measure.factor)})" * (measure.factor != 1)
        yield Statement("measure", code=code, variable=self._local(measure.variable))

    def _enter(self, attribute: Attribute, holder: str | None) -> tuple[str, Struct]:
        """The place and the struct of a field that is a record."""
        language, shape = self._shapes.language, attribute.shape
        place = language.place(holder, attribute)
        if shape.kind == "box":
            place, shape = language.unboxed(place), shape.inner[0]
        return place, self._shapes.struct(shape.declared)

    def _entries(
        self, entries: Iterable[Entry], struct: Struct, holder: str | None
    ) -> tuple[Statement, ...]:
        return tuple(self._entry(each, struct, holder) for each in entries)

    def _entry(self, entry: Entry, struct: Struct, holder: str | None) -> Statement:
        codecs, integer = self._codecs, self._shapes.language.integer
        match entry:
            case Store() | Omitted():
                return self._field(entry, struct.attribute(entry.name), holder)
            case Derived(name, number, variable, is_length):
                code = codecs.call("Derived", codecs.number(number), flag(is_length))
                return Statement("derived", name, code, variable=self._local(variable))
            case Constant(name):
                return Statement("check", name, codecs.constant(entry))
            case Padding(name, multiple, fill, is_from_file):
                arguments = codecs.expression(multiple), fill, flag(is_from_file)
                return Statement("check", name, codecs.call("Padding", *arguments))
            case Checksum(name, number, spans):
                crc = "0"
                for start, end in spans:
                    span = f"{self._mark(start)}, {self._mark(end)}"
                    crc = f"{self._stream}.crc32({crc}, {span})"
                code = codecs.call("Checksum", codecs.number(number), crc)
                return Statement("check", name, code)
            case Mark(variable):
                return Statement("mark", variable=self._mark(variable))
            case Word(number, entries, mask):
                return Statement(
                    "word",
                    code=codecs.number(number),
                    number=integer(mask),
                    statements=self._entries(entries, struct, holder),
                )
            case When(condition, then, otherwise):
                return Statement(
                    "when",
                    code=codecs.in_version(condition, self._stream),
                    statements=self._entries(then, struct, holder),
                    otherwise=self._entries(otherwise, struct, holder),
                )
            case _:
                assert_never(entry)

    def _field(
        self, entry: Store | Omitted, attribute: Attribute, holder: str | None
    ) -> Statement:
        shapes, codecs, shape = self._shapes, self._codecs, attribute.shape
        found = Statement(
            "field",
            entry.name,
            attribute=attribute,
            place=shapes.language.place(holder, attribute),
            variable=self._local(entry.variable) if entry.variable else "",
        )
        if isinstance(entry, Omitted):
            return replace(
                found,
                kind="omitted",
                code=literal(shapes, shape, entry.default),
                number=codecs.expression(entry.number),
                has_floats=any(map(shapes.has_floats, shape.parts())),
            )
        if isinstance(entry.step, Body):
            place, struct = self._enter(attribute, holder)
            statements = tuple(self._body(entry.step, struct, place))
            return replace(found, kind="inner", struct=struct, statements=statements)
        buffer = self._buffers.get((holder, entry.name))
        copy = codecs.call("Copied", shapes.language.lent(buffer)) if buffer else ""
        return replace(found, code=codecs.of(entry.step, shape, copy))
