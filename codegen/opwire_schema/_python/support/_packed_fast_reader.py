"""Compile a function that reads a type of the layout table, with no path to keep.

Its one argument is a stream's `read`. For `{name: string, size: u32}` it is, in short:

    def function(read):
        value = Unfrozen()
        value.name = read(lengths[read(4)]).decode()
        (value.size,) = unpack_u32(read(4))
        value.__class__ = Frozen
        return value
"""

from collections.abc import Mapping
from functools import lru_cache
from itertools import groupby
from typing import Any

from ._source import CODES, Function, Source, defer, layout_of, row_of

_U32 = layout_of("u32")
_LENGTHS = {_U32.pack(length): length for length in range(256)}  # faster than `unpack`
_KEPT = 32  # values of each variant
_UNROLLED = 3  # lists of up to this many strings are read without a loop


class Readers:
    def __init__(self, declared: Mapping[str, Any], lenient: bool) -> None:
        self.declared = declared
        self.lenient = lenient
        self.functions: dict[object, Function] = {}
        self.variants: dict[str, dict[bytes, Function]] = {}
        self.clears: list[Function] = []

    def forget(self) -> None:
        """Drop the variants that were kept, so that no two results share one."""
        for clear in self.clears:
            clear()

    def function(self, type_: Any) -> Function:
        if type_ not in self.functions:
            match self.declared.get(type_):
                case {"record": cls, "fields": fields}:
                    self.functions[type_] = self.record(cls, fields)
                case _:
                    source = Source("read")
                    self.read(source, type_, "value")
                    source.add("return value")
                    self.functions[type_] = source.compile()
        return self.functions[type_]

    def record(self, cls: type, fields: Mapping[str, Any]) -> Function:
        source = Source("read")
        self.read_record(source, cls, fields, "value")
        source.add("return value")
        return source.compile()

    def variant(self, cls: type, fields: Mapping[str, Any]) -> Function:
        """A model's ops repeat, so one that is all numbers is kept by its bytes."""
        read_new = self.record(cls, fields)
        if not CODES.keys() >= {*fields.values()}:
            return read_new
        size = layout_of(*fields.values()).size
        known = lru_cache(_KEPT)(lambda raw: read_new(lambda _: raw))
        self.clears.append(known.cache_clear)
        return lambda read: known(read(size))

    def read_record(
        self, source: Source, cls: type, fields: Mapping[str, Any], value: str
    ) -> None:
        # Plain assignment, which a frozen class refuses, is the fastest way to a slot.
        slots = {"__slots__": vars(cls)["__slots__"]}
        source.add(f"{value} = {source.name(type('Unfrozen', cls.__bases__, slots))}()")
        for are_numbers, run in groupby(fields.items(), lambda f: f[1] in CODES):
            targets = {f"{value}.{name}": type_ for name, type_ in run}
            if are_numbers:
                _read_numbers(source, targets)
            else:
                for target, type_ in targets.items():
                    self.read(source, type_, target)
        source.add(f"{value}.__class__ = {source.name(cls)}")

    def read(self, source: Source, type_: Any, target: str) -> None:
        """Add the lines that read a value into `target`."""
        match self.declared.get(type_, type_):
            case "bool":
                source.add(f"{target} = {self.flag(source)}")
            case "string" | "bytes":
                how = ".decode()" if type_ == "string" else ""
                _with_length(source, f"{target} = read(", f"){how}")
            case str(number):
                _read_numbers(source, {target: number})
            case "unused", number, filler:
                wanted = layout_of(number).pack(filler)
                test = f"len(found) != {len(wanted)}" if self.lenient else ""
                source.add(f"found = read({len(wanted)})")
                source.decline_if(test or f"found != {source.name(wanted)}")
            case "optional", item, *none:
                with source.block(f"if {self.flag(source)}"):
                    self.read(source, item, target)
                source.add(f"else: {target} = {source.name(none[0] if none else None)}")
            case "absent", name, none:
                source.add(
                    f"{target} = {self.member(source, name)} or {source.name(none)}"
                )
            case "list", item, *marks:
                _with_length(source, "count = ")
                self.read_items(source, item, target, bool(marks))
            case "array", item, length, *marks:
                source.add(f"count = {length}")
                self.read_items(source, item, target, bool(marks))
            case {"enum": _}:
                source.add(f"{target} = {self.member(source, type_)}")
            case {"union": _}:
                self.read_variant(source, type_, target)
            case _:
                source.add(f"{target} = {source.deferred(self.function, type_)}(read)")

    def read_items(self, source: Source, item: Any, target: str, empty: bool) -> None:
        if empty:  # there is a limit on these, which the careful code keeps
            source.decline_if("count")
        if item in CODES:
            source.add(f"row = {source.name(row_of)}({item!r}, count)")
            source.add(f"{target} = row.unpack(read(row.size))")
        elif item == "string":
            for count in range(1, _UNROLLED + 1):
                with source.block(f"{'el' * (count > 1)}if count == {count}"):
                    names = [f"item_{index}" for index in range(count)]
                    for name in names:
                        self.read(source, item, name)
                    source.add(f"{target} = {', '.join(names)},")
            with source.block("else"):
                self.read_in_loop(source, item, target)
        else:
            self.read_in_loop(source, item, target)

    def read_in_loop(self, source: Source, item: Any, target: str) -> None:
        source.add(f"{(items := source.variable())} = []")
        each = source.variable()
        with source.block("for _ in range(count)"):
            match self.declared.get(item, item):
                case {"record": cls, "fields": fields} if source.may_inline:
                    source.may_inline = False
                    self.read_record(source, cls, fields, each)
                case tuple():  # loops may nest only so far
                    source.add(f"{each} = {source.deferred(self.function, item)}(read)")
                case _:
                    self.read(source, item, each)
            source.add(f"{items}.append({each})")
        source.add(f"{target} = tuple({items})")

    def flag(self, source: Source) -> str:
        flags = {bytes([byte]): byte > 0 for byte in range(256 if self.lenient else 2)}
        return f"{source.name(flags)}[read(1)]"

    def member(self, source: Source, name: str) -> str:
        enum = self.declared[name]
        pack = layout_of(enum["enum"]).pack
        members = {pack(number): member for number, member in enum["values"].items()}
        number = self.number(source, members, enum["enum"], enum.get("fallback"))
        return f"{source.name(members)}[{number}]"

    def read_variant(self, source: Source, name: str, target: str) -> None:
        union = self.declared[name]
        pack, variants = layout_of(union["union"]).pack, union["variants"]
        if name not in self.variants:
            readers: dict[bytes, Function] = {}
            for tag, (cls, fields) in variants.items():
                defer(readers, pack(tag), self.variant, cls, fields)
            self.variants[name] = readers
        readers = self.variants[name]
        tag = self.number(source, readers, union["union"], union.get("fallback"))
        # Values are frozen, so one without fields can stand for them all.
        bare = source.name(
            {pack(n): cls() for n, (cls, f) in variants.items() if not f}
        )
        other = f"{source.name(readers)}[found](read)"
        source.add(f"found = {tag}")
        source.add(f"{target} = {bare}[found] if found in {bare} else {other}")

    def number(
        self,
        source: Source,
        cases: Mapping[bytes, Any],
        width: str,
        fallback: int | None,
    ) -> str:
        """An expression for the bytes of a tag, or of an enum's value."""
        layout = layout_of(width)
        if fallback is None or not self.lenient:
            return f"read({layout.size})"
        source.add(f"found = read({layout.size})")
        source.decline_if(f"len(found) != {layout.size}")
        return f"found if found in {source.name(cases)} else {layout.pack(fallback)!r}"


def _read_numbers(source: Source, kinds: Mapping[str, str]) -> None:
    layout = layout_of(*kinds.values())
    numbers = f"{source.name(layout.unpack)}(read({layout.size}))"
    source.add(f"{', '.join(kinds)}, = {numbers}")


def _with_length(source: Source, before: str, after: str = "") -> None:
    """Add a statement that has a length, which it reads, in the middle."""
    source.add(
        f"try: {before}{source.name(_LENGTHS)}[read(4)]{after}",
        "except KeyError as missing:",
        f" {before}{source.name(_U32.unpack)}(*missing.args)[0]{after}",
    )
