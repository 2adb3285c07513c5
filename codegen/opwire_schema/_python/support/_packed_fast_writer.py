"""Compile a function that writes a type of the layout table, with no path to keep.

It adds to a list of Latin-1 text, a character for a byte, since an ASCII string can go
there as it is. For `{size: u32, mode: Mode}` it is, in short:

    def function(out, value):
        if type(value) is not Frozen: raise Declined
        size = value.size
        if type(size) is not int: raise Declined
        out.append(pack_u32(size).decode("latin-1"))
        mode = value.mode
        out.append(members[id(mode)])
"""

from collections.abc import Mapping
from itertools import groupby
from typing import Any

from ._source import CODES, Function, Source, defer, layout_of, row_of


def _text(kind: str, number: float) -> str:
    return layout_of(kind).pack(number).decode("latin-1")


_LENGTHS = [chr(length) + "\0\0\0" for length in range(256)]  # faster than `pack`


class Writers:
    def __init__(self, declared: Mapping[str, Any]) -> None:
        self.declared = declared
        self.functions: dict[object, Function] = {}
        self.variants: dict[str, dict[type, Function]] = {}

    def function(self, type_: Any) -> Function:
        if type_ not in self.functions:
            source = Source("out, value")
            match self.declared.get(type_):
                case {"record": cls, "fields": fields}:
                    self.write_record(source, cls, fields, "value")
                case _:
                    self.write(source, type_, "value")
            self.functions[type_] = source.compile()
        return self.functions[type_]

    def variant(self, tag: str, fields: Mapping[str, Any]) -> Function:
        source = Source("out, value")
        source.add(f"out.append({tag!a})")
        self.write_fields(source, fields, "value")
        return source.compile()

    def write(self, source: Source, type_: Any, value: str) -> None:
        """Add the lines that write the variable `value`."""
        match self.declared.get(type_, type_):
            case "bool":
                source.decline_if(f"type({value}) is not bool")
                source.add(f"out.append('\\1' if {value} else '\\0')")
            case "string":
                source.decline_if(f"type({value}) is not str")
                with source.block(f"if not {value}.isascii()"):
                    source.add(f"{value} = {value}.encode().decode('latin-1')")
                _write_length(source, value)
                source.add(f"out.append({value})")
            case "bytes":
                source.decline_if(f"type({value}) is not bytes")
                _write_length(source, value)
                source.add(f"out.append({value}.decode('latin-1'))")
            case str(number):
                _write_numbers(source, {value: number})
            case "unused", number, filler:
                source.add(f"out.append({_text(number, filler)!a})")
            case "optional", item, *none:
                source.add(f"if {_is_none(source, value, *none)}: out.append('\\0')")
                with source.block("else"):
                    source.add("out.append('\\1')")
                    self.write(source, item, value)
            case "absent", name, none:
                source.add(f"if {_is_none(source, value, none)}: {value} = None")
                self.write(source, name, value)
            case "list", item, *marks:
                _check_sequence(source, value, bool(marks))
                _write_length(source, value)
                self.write_items(source, item, value)
            case "array", item, length, *marks:
                _check_sequence(source, value, bool(marks))
                source.decline_if(f"len({value}) != {length}")
                self.write_items(source, item, value)
            case {"enum": width, "values": values}:
                _write_member(source, width, values, value)
            case {"union": _}:
                self.write_variant(source, type_, value)
            case _:
                source.add(f"{source.deferred(self.function, type_)}(out, {value})")

    def write_record(
        self, source: Source, cls: type, fields: Mapping[str, Any], value: str
    ) -> None:
        source.decline_if(f"type({value}) is not {source.name(cls)}")
        self.write_fields(source, fields, value)

    def write_fields(
        self, source: Source, fields: Mapping[str, Any], value: str
    ) -> None:
        for are_numbers, run in groupby(fields.items(), lambda f: f[1] in CODES):
            parts = {}
            for name, type_ in run:
                parts[part := source.variable()] = type_
                source.add(f"{part} = {value}.{name}" if name.isidentifier() else "")
            if are_numbers:
                _write_numbers(source, parts)
            else:
                for part, type_ in parts.items():
                    self.write(source, type_, part)

    def write_items(self, source: Source, item: Any, value: str) -> None:
        each = source.variable()
        with source.block(f"for {each} in {value}"):
            match self.declared.get(item, item):
                case str() if item in CODES:
                    _check_number(source, item, each)
                case {"record": cls, "fields": fields} if source.may_inline:
                    source.may_inline = False
                    self.write_record(source, cls, fields, each)
                case tuple():  # loops may nest only so far
                    source.add(f"{source.deferred(self.function, item)}(out, {each})")
                case _:
                    self.write(source, item, each)
        if item in CODES:
            row = f"{source.name(row_of)}({item!r}, len({value}))"
            source.add(f"out.append({row}.pack(*{value}).decode('latin-1'))")

    def write_variant(self, source: Source, name: str, value: str) -> None:
        width, variants = self.declared[name]["union"], self.declared[name]["variants"]
        if name not in self.variants:
            writers: dict[type, Function] = {}
            for tag, (cls, fields) in variants.items():
                defer(writers, cls, self.variant, _text(width, tag), fields)
            self.variants[name] = writers
        bare = {cls: _text(width, tag) for tag, (cls, f) in variants.items() if not f}
        tags, others = source.name(bare), source.name(self.variants[name])
        source.add(
            f"kind = type({value})",
            f"if kind in {tags}: out.append({tags}[kind])",
            f"else: {others}[kind](out, {value})",
        )


def _check_number(source: Source, kind: str, value: str) -> None:
    no_float = f"type({value}) is not float and " if kind[0] == "f" else ""
    source.decline_if(f"{no_float}type({value}) is not int")


def _write_numbers(source: Source, kinds: Mapping[str, str]) -> None:
    for value, kind in kinds.items():
        _check_number(source, kind, value)
    packer = source.name(layout_of(*kinds.values()).pack)
    source.add(f"out.append({packer}({', '.join(kinds)}).decode('latin-1'))")


def _write_member(
    source: Source, width: str, members: Mapping[int, Any], value: str
) -> None:
    # By `id`, since a member's own hash is a call to Python.
    texts = {id(member): _text(width, number) for number, member in members.items()}
    text = f"{source.name(texts)}[id({value})]"
    if id(None) in texts:
        text = f"{texts[id(None)]!a} if {value} is None else {text}"
    source.add(f"out.append({text})")


def _write_length(source: Source, value: str) -> None:
    source.add(
        f"try: out.append({source.name(_LENGTHS)}[len({value})])",
        f"except IndexError: out.append({source.name(_text)}('u32', len({value})))",
    )


def _is_none(source: Source, value: str, none: Any = None) -> str:
    if none is None:
        return f"{value} is None"
    is_nested = f"type({value}) is {source.name(type(none))}"
    depth = f"{value}.depth"
    return f"{is_nested} and type({depth}) is int and {depth} == {none.depth}"


def _check_sequence(source: Source, value: str, empty: bool) -> None:
    with source.block(f"if type({value}) is not tuple"):
        source.decline_if(f"type({value}) is not list")
        source.add(f"{value} = tuple({value})")  # another thread could change a list
    if empty:  # there is a limit on these items, which the careful code keeps
        source.decline_if(value)
