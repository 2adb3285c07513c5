"""Lower a schema to steps. This is the only code that works out the packed layout."""

from collections.abc import Iterator
from dataclasses import replace
from typing import assert_never

from ..._model.dependencies import Use, fields_along, source_among, uses_in
from ..._model.expressions import VERSION, Binary, Expression, Variable, substituted
from ..._model.flags import number_in
from ..._model.numbers import BitField, Mapped, mapped
from ..._model.schema import Case as ModelCase
from ..._model.schema import (
    Declared,
    Enum,
    Field,
    Pad,
    Record,
    Schema,
    Union,
    Variant,
    cases_of,
)
from ..._model.types import (
    Array,
    Bool,
    Bytes,
    Counted,
    Exactly,
    Float,
    Integer,
    Length,
    List,
    Map,
    Named,
    Optional,
    Rest,
    Sized,
    String,
    Terminator,
    Type,
    Until,
    present,
)
from ..._model.versions import distinct_versions
from ..layout import Around
from ..steps import (
    Amount,
    Blob,
    Body,
    Boolean,
    Call,
    Case,
    Checksum,
    Constant,
    Derived,
    Entry,
    Flag,
    Frame,
    Lookup,
    Mark,
    Marker,
    Maybe,
    Measure,
    Members,
    Omitted,
    Padding,
    Program,
    Repeat,
    Step,
    Store,
    Switch,
    Text,
    When,
    Word,
    inside,
)
from .sizes import Sizes


def program(schema: Schema) -> Program:
    lowering, types = Lowering(schema), schema.types.values()
    magic = schema.magic
    records = (r for r in types if isinstance(r, Record) and not held_derived(r))
    return Program(
        magic=Constant("(magic)", None, magic.value, "wrong_magic") if magic else None,
        version=schema.version,
        root=lowering.step(schema.root),
        roots=tuple(map(Call, schema.roots)),
        records={each.name: lowering.body(each) for each in records},
        unions={u.name: lowering.switch(u) for u in types if isinstance(u, Union)},
        enums={each.name: _members(each) for each in types if isinstance(each, Enum)},
        overlong=schema.overlong,
    )


def held_derived(record: Record) -> list[Field]:
    """A record's derived fields that are computed by the record which holds it."""
    derived = [field for field in record.hidden if field.is_derived]
    used = {use.variable.name for use in uses_in(record)} if derived else set()
    return [field for field in derived if field.name not in used]


def around(field: Field, prefix: str = "") -> Around:
    """The entries that are stored before a field, and those after it."""

    def padding(pad: Pad | None, is_from_file: bool) -> Iterator[Entry]:
        if pad:
            multiple = _renamed(prefix, pad.multiple)
            yield Padding(field.name, multiple, pad.fill, is_from_file)

    return (*padding(field.pad_before, False),), (*padding(field.pad_after, True),)


class Lowering:
    def __init__(self, schema: Schema) -> None:
        self._schema = schema
        self.sizes = [Sizes(schema, each) for each in distinct_versions(schema) or [0]]

    def step(self, type_: Type, tag: Expression | None = None, depth: int = 0) -> Step:
        """Lower a type. `depth` counts the optionals directly around it."""
        match type_:
            case Integer() | Float():
                return type_
            case Bool():
                return Boolean()
            case String(length):
                assert not isinstance(length, Until)
                extent = (
                    length if isinstance(length, Rest | Terminator) else _amount(length)
                )
                return Text(extent, is_filled=isinstance(length, Exactly))
            case Bytes(length):
                return Blob(
                    length if isinstance(length, Rest | Terminator) else _amount(length)
                )
            case Optional(item) if enum := self._schema.absent_enum(item):
                return Lookup(enum.name, enum.width, depth)
            case Optional(item):
                return Maybe(self.step(item, tag, depth + 1), _presence(type_), depth)
            case Sized(item, size):
                return Frame(self.step(item, tag, depth), _amount(size))
            case Array(item, count):
                return Repeat(
                    self.step(item), count, None, True, self._may_be_empty(item)
                )
            case List(item, length) | Map(_, item, length):
                ends = length if isinstance(length, Rest | Until) else _amount(length)
                if isinstance(type_, Map):
                    return Repeat(self.step(item), ends, self.step(type_.key))
                repeat = Repeat(
                    self.step(item), ends, may_be_empty=self._may_be_empty(item)
                )
                union = self._schema.named(item)
                if isinstance(union, Union) and not isinstance(ends, Rest | Until):
                    return replace(
                        repeat, most_taken=max(v.takes for v in union.variants)
                    )
                return repeat
            case Named(name):
                held = self._schema.types[name]
                return (
                    Lookup(name, held.width)
                    if isinstance(held, Enum)
                    else Call(name, tag)
                )
            case _:
                assert_never(type_)

    def _may_be_empty(self, type_: Type) -> bool:
        return any(sizes.may_be_empty(type_) for sizes in self.sizes)

    def switch(self, union: Union) -> Switch:
        cases = {
            v.name: replace(
                _case(v.tag, v), body=self._variant(union, v), takes=v.takes
            )
            for v in union.variants
        }
        size = union.size
        return Switch(
            name=union.name,
            tag=_tag_of(union),
            cases=tuple(cases.values()),
            size=mapped(size.type, size.unit, size.plus) if size else None,
            fallback=cases.get(union.fallback or ""),
            unknown=union.unknown.name if union.unknown else None,
            word=union.bits,
        )

    def _variant(self, union: Union, variant: Variant) -> Body:
        if union.slots:
            used = {field.name for field in variant.fields}
            entries = (
                (
                    Store(slot.name, slot.type)
                    if slot.name in used
                    else Constant(slot.name, slot.type, slot.unused, "unused_slot")
                )
                for slot in union.slots
            )
            return Body(variant.name, tuple(entries))
        tag = Constant("", _tag_of(union), variant.tag) if union.bits else None
        return self.body(variant, tag=tag)

    def body(
        self,
        record: Record,
        prefix: str = "",
        wanted: frozenset[Variable] = frozenset(),
        tag: Constant | None = None,
    ) -> Body:
        """Lower a record.

        Inside another Body, its variables have a `prefix`, and that one has `wanted`
        some of them. A `tag` goes into its word."""
        uses: dict[Variable, list[Use]] = {}
        for use in uses_in(record):
            uses.setdefault(use.variable, []).append(use)
        read = wanted | {_inside(prefix, variable) for variable in uses}
        fields = record.stored_fields()
        covered = {name for field in fields for name in field.checksum}
        entries: list[Entry] = []
        if record.bits:
            bits = [self._entry(record, f, prefix, read) for f in fields if f.bits]
            word: list[Entry] = [_word(record.bits, [*filter(None, [tag]), *bits])]
            is_covered = any(f.bits and f.name in covered for f in fields)
            entries += _marked(word, prefix) if is_covered else word
        for field in (field for field in fields if not field.bits):
            own = prefix + field.name if field.name in covered else None
            entries += self._entries(record, field, prefix, read, own)
        measures = [self._measure(record, prefix, each) for each in uses.values()]
        prelude = sorted(measures, key=lambda measure: measure.is_size)
        return Body(record.name, tuple(entries), tuple(prelude))

    def _entries(
        self,
        record: Record,
        field: Field,
        prefix: str,
        read: frozenset[Variable],
        marked: str | None,
    ) -> Iterator[Entry]:
        """The field with its padding, in the versions that store it."""
        entry = self._entry(record, field, prefix, read)
        stored: list[Entry] = [entry]
        lacking: list[Entry] = []
        if field.default and isinstance(entry, Store):
            number = self.default_number(field) if entry.variable else 0
            lacking = [Omitted(field.name, field.default.value, entry.variable, number)]
        if marked:
            stored, lacking = _marked(stored, marked), _marked(lacking, marked)
        before, after = around(field, prefix)
        stored = [*before, *stored, *after]
        if (condition := _in_versions(field)) is None:
            return iter(stored)
        return iter([When(condition, tuple(stored), tuple(lacking))])

    def _entry(
        self, record: Record, field: Field, prefix: str, read: frozenset[Variable]
    ) -> Store | Derived | Constant | Checksum:
        name, path = field.name, prefix + field.name
        step = self.field_step(field, prefix)
        if field.constant is not None:
            return _constant(name, step, field.constant)
        if field.checksum:
            assert isinstance(step, Integer)
            in_word = {each.name for each in record.stored_fields() if each.bits}
            covered = (prefix + each * (each not in in_word) for each in field.checksum)
            return Checksum(name, step, tuple(map(_span, dict.fromkeys(covered))))
        if field.is_derived:
            assert isinstance(step, Integer)
            uses = (use for use in uses_in(record) if use.variable.name == name)
            is_length = any(use.key != "tag" and use.line == (1, 0) for use in uses)
            return Derived(name, step, Variable(path), is_length)
        if any(variable.name.startswith(f"{path}.") for variable in read):
            held = self._schema.types[str(field.type)]
            assert isinstance(held, Record)
            return Store(name, self.body(held, f"{path}.", read))
        return Store(name, step, next((v for v in read if v.name == path), None))

    def field_step(self, field: Field, prefix: str = "") -> Step:
        if prefix:
            field = field.with_expressions(lambda each: _renamed(prefix, each))
        step = self.step(field.type, field.tag)
        if not field.bits:
            return step
        if isinstance(step, Integer):
            return _placed(step, field.bits)
        assert isinstance(step, Boolean | Lookup)
        return replace(step, number=_placed(step.number, field.bits))

    def constant_bytes(self, field: Field) -> bytes | None:
        if field.constant is None:
            return None
        step = _constant(field.name, self.field_step(field), field.constant)
        if isinstance(step.value, bytes):
            return step.value
        assert step.number
        return step.number.pack(step.value)

    def _measure(self, record: Record, prefix: str, uses: list[Use]) -> Measure:
        variable = uses[0].variable
        field = fields_along(self._schema, record, variable.name)[-1][1]
        if not field.is_derived:
            path, step = tuple(variable.name.split(".")), self.field_step(field)
            return Measure(_inside(prefix, variable), path, step)
        source = source_among(uses)
        assert source and source.line
        return Measure(
            _inside(prefix, variable),
            (source.field.name,),
            self.field_step(source.field, prefix),
            *source.line,
            is_size=source.key == "size",
            condition=_in_versions(source.field),
        )

    def default_number(self, field: Field) -> int:
        """What an expression reads where the field has its default."""
        value = field.default and field.default.value
        type_ = present(field.type)
        if isinstance(enum := self._schema.types.get(str(type_)), Enum):
            return number_in(enum, value if isinstance(value, list) else [value])
        if isinstance(value, str):
            return len(value) // 2 if isinstance(type_, Bytes) else len(value.encode())
        if isinstance(value, list | dict):
            return len(value)
        return int(value) if isinstance(value, int) else 0


def _amount(length: Length) -> Amount:
    if isinstance(length, Counted | Exactly):
        return length.expression if isinstance(length, Counted) else length.size
    assert isinstance(length, Integer)
    return length


def _presence(optional: Optional) -> Flag | Marker | Rest | Expression:
    if optional.null_length:
        prefix = getattr(optional.item, "length", None)
        assert isinstance(prefix, Integer)
        return Marker(prefix.pack(optional.null_length))
    if optional.condition is not None:
        return optional.condition
    return Rest() if optional.is_rest else Flag()


def _inside(prefix: str, variable: Variable) -> Variable:
    return replace(variable, name=prefix + variable.name)


def _renamed(prefix: str, expression: Expression) -> Expression:
    return substituted(expression, lambda variable: _inside(prefix, variable))


def _in_versions(declared: Declared) -> Expression | None:
    since = Binary(">=", VERSION, declared.since or 0)
    if declared.until is None:
        return None if declared.since is None else since
    until = Binary("<=", VERSION, declared.until)
    return Binary("and", since, until) if declared.since else until


def _span(name: str) -> tuple[Variable, Variable]:
    return Variable(f"(start of {name})"), Variable(f"(end of {name})")


def _marked(entries: list[Entry], name: str) -> list[Entry]:
    start, end = _span(name)
    return [Mark(start), *entries, Mark(end)]


def _placed(number: Integer, bits: range) -> Integer:
    stored = Integer(len(bits), number.stored.is_signed, BitField(bits.start))
    if isinstance(number.encoding, Mapped):
        return replace(number, encoding=replace(number.encoding, stored=stored))
    return stored


def _tag_of(union: Union) -> Integer:
    if not union.bits:
        return union.width
    width = union.width.stored.bits
    low = union.bits.bits - width if union.is_msb_first else 0
    return _placed(union.width, range(low, low + width))


def _word(
    number: Integer, entries: list[Store | Derived | Constant | Checksum]
) -> Word:
    fields = tuple(each for each in entries if not isinstance(each, Checksum))
    numbers = (n.stored for f in fields for n in inside(f) if isinstance(n, Integer))
    return Word(number, fields, sum(each.in_word(-1) for each in numbers))


def _constant(name: str, step: Step, value: float | str | bytes) -> Constant:
    if not isinstance(value, str | bytes):
        assert isinstance(step, Integer | Float)
        return Constant(name, step, value)
    assert isinstance(step, Text | Blob)
    raw = value.encode() if isinstance(value, str) else value
    if isinstance(step.length, Integer):
        return Constant(name, None, step.length.pack(len(raw)) + raw)
    if isinstance(step.length, Terminator):
        return Constant(name, None, raw + bytes([step.length.byte]))
    assert isinstance(step.length, int)
    return Constant(name, None, raw.ljust(step.length, b"\0"))


def _case(number: int, case: ModelCase) -> Case:
    return Case(number, case.name, _in_versions(case))


def _members(enum: Enum) -> Members:
    cases = {each.name: _case(number, each) for number, each in cases_of(enum).items()}
    fallback, absent = (cases.get(name or "") for name in (enum.fallback, enum.absent))
    return Members(enum.name, tuple(cases.values()), fallback, absent, enum.is_open)
