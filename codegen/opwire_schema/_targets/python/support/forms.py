"""Convert values to and from the JSON form, guided by a table of the schema's types."""

import math
import re
import struct
from collections.abc import Callable, Collection, Iterable, Mapping
from enum import Enum as PythonEnum
from reprlib import repr as brief
from typing import Any, NamedTuple, Protocol

from . import accept, checks, numbers
from .cursor import MAX_DEPTH, Cursor, Steps
from .errors import EncodeError
from .values import FrozenMap, NestedNone, with_views

LARGE = 1024  # bytes
_NON_FINITE = ("nan", "inf", "-inf")
_PRESENT = "?"  # {"?": null} is NestedNone(1). No name in a schema can look like it.


class Form(Protocol):
    """How one type converts. Either method may return Steps in place of its result."""

    def dump(self, at: "Walk", value: Any, /) -> Any: ...

    def load(self, at: "Walk", data: Any, /) -> Any: ...


class Walk(Cursor):
    __slots__ = ("keeps_unknown", "keeps_views", "named", "show_float")

    def __init__(
        self,
        named: Mapping[str, Form],
        keeps_views: bool = False,
        keeps_unknown: bool = True,
        show_float: Callable[[float, Callable[[float], float]], Any] | None = None,
    ) -> None:
        super().__init__()
        self.named = named
        self.keeps_unknown = keeps_unknown  # what a record holds beyond its fields
        self.show_float = show_float  # is given a float, and its type's rounding
        self.keeps_views = keeps_views  # of large bytes, in place of their hex

    def unknown(self, noun: str, word: object, known: Collection[str]) -> EncodeError:
        import difflib  # slow to import

        near = difflib.get_close_matches(word, known, 1) if type(word) is str else []
        advice = f"; did you mean {near[0]!r}?" if near else ""
        return self.misfit(f"{noun} {brief(word)}{advice}")


class _Number(NamedTuple):
    kind: numbers.Number
    settle: Callable[[Any], Any]

    def dump(self, at: Walk, value: Any) -> Any:
        value = self.kind.check(at, self.settle(value))
        if at.show_float and type(value) is float:
            return at.show_float(value, self.settle)
        return value if math.isfinite(value) else str(value)

    def load(self, at: Walk, data: Any) -> Any:
        if self.kind.bounds is None and type(data) is str:
            if data in _NON_FINITE:
                return float(data)
            if bits := re.fullmatch("nan:0x([7f]ff[0-9a-f]{13})", data):
                [data] = struct.unpack(">d", bytes.fromhex(bits[1]))
        return self.kind.check(at, self.settle(data))


class _Boolean:
    def dump(self, at: Walk, value: Any) -> bool:
        return checks.instance(at, bool, accept.boolean(value))

    load = dump


class _String:
    def dump(self, at: Walk, value: Any) -> str:
        return checks.utf8(at, accept.string(value)).decode()

    load = dump


class _Blob:
    def dump(self, at: Walk, value: Any) -> Any:
        raw = checks.blob(at, value)
        is_large = type(raw) is memoryview and len(raw) >= LARGE
        return raw if is_large and at.keeps_views else raw.hex()

    def load(self, at: Walk, data: Any) -> bytes | memoryview:
        if type(data) is memoryview and at.keeps_views:
            return data
        try:
            return bytes.fromhex(data)
        except (TypeError, ValueError):
            raise checks.wrong_type(at, "pairs of hex digits", data) from None


u8 = _Number(numbers.U8, accept.integer)
u16 = _Number(numbers.U16, accept.integer)
u32 = _Number(numbers.U32, accept.integer)
u64 = _Number(numbers.U64, accept.integer)
i8 = _Number(numbers.I8, accept.integer)
i16 = _Number(numbers.I16, accept.integer)
i32 = _Number(numbers.I32, accept.integer)
i64 = _Number(numbers.I64, accept.integer)
u128 = _Number(numbers.U128, accept.integer)
i128 = _Number(numbers.I128, accept.integer)
f16 = _Number(numbers.F16, accept.f16)
bf16 = _Number(numbers.BF16, accept.bf16)
f32 = _Number(numbers.F32, accept.f32)
f64 = _Number(numbers.F64, accept.f64)
boolean = _Boolean()
string = _String()
blob = _Blob()


def integer(name: str, bounds: range) -> Form:
    return _Number(numbers.ranged(name, bounds), accept.integer)


class Named(NamedTuple):
    name: str

    def dump(self, at: Walk, value: Any) -> Any:
        return at.named[self.name].dump(at, value)

    def load(self, at: Walk, data: Any) -> Any:
        return at.named[self.name].load(at, data)


class Optional(NamedTuple):
    item: Form

    def dump(self, at: Walk, value: Any) -> Any:
        if isinstance(value, NestedNone) and isinstance(self.item, Optional):
            return {_PRESENT: self.item.dump(at, checks.unwrap(at, value))}
        if isinstance(self.item, Optional) and _is_single(value) and _PRESENT in value:
            return self._wrapped(value)  # a map, which would read as a NestedNone
        return None if value is None else self.item.dump(at, value)

    def _wrapped(self, value: Any) -> Steps[Any]:
        return {_PRESENT: (yield "", self.item.dump, value)}

    def load(self, at: Walk, data: Any) -> Any:
        if isinstance(self.item, Optional) and _is_single(data) and _PRESENT in data:
            inner = self.item.load(at, data[_PRESENT])
            if isinstance(inner, NestedNone):
                return NestedNone(inner.depth + 1)
            return NestedNone(1) if inner is None else inner
        return None if data is None else self.item.load(at, data)


class Items(NamedTuple):
    item: Form
    length: int | None = None

    def dump(self, at: Walk, value: Any) -> Steps[list[Any]]:
        return self._each(at, self.item.dump, value)

    def load(self, at: Walk, data: Any) -> Steps[tuple[Any, ...]]:
        return tuple((yield from self._each(at, self.item.load, data)))

    def _each(self, at: Walk, convert: object, values: Any) -> Steps[list[Any]]:
        converted = []
        for index, value in enumerate(checks.sequence(at, values, self.length)):
            converted.append((yield index, convert, value))
        return converted


class Map(NamedTuple):
    """An object where the keys are strings, and otherwise a list of pairs."""

    key: Form
    item: Form

    def dump(self, at: Walk, value: Any) -> Steps[Any]:
        pairs = checks.pairs(at, value)
        found = yield from self._each(at, pairs, self.key.dump, self.item.dump)
        return found if self.key is string else [*map(list, found.items())]

    def load(self, at: Walk, data: Any) -> Steps[Any]:
        if self.key is string and not isinstance(data, Mapping):
            raise checks.wrong_type(at, "an object", data)
        pairs = data.items() if self.key is string else checks.sequence(at, data, None)
        return FrozenMap(
            (yield from self._each(at, pairs, self.key.load, self.item.load))
        )

    def _each(
        self, at: Walk, pairs: Iterable[Any], of_key: object, of_item: object
    ) -> Steps[dict[Any, Any]]:
        found: dict[Any, Any] = {}

        def entry(at: Walk, pair: Any) -> Steps[None]:
            key, item = checks.sequence(at, pair, 2)
            if (key := (yield "key", of_key, key)) in found:
                raise at.misfit(f"the key {brief(key)} is repeated")
            found[key] = yield "value", of_item, item

        for index, pair in enumerate(pairs):
            yield index, entry, pair
        return found


class Field(NamedTuple):
    name: str
    form: Form
    has_default: bool = False
    attribute: str = ""  # its name in Python, where that differs


class Record:
    def __init__(self, name: str, cls: type, *fields: Field) -> None:
        self.name = name
        self.cls = cls
        self.fields = {field.name: field for field in fields}

    def dump(self, at: Walk, value: Any) -> Steps[Any]:
        checks.instance(at, self.cls, value)
        data = {}
        for name, field in self.fields.items():
            part = getattr(value, field.attribute or name)
            data[name] = yield name, field.form.dump, part
        return data

    def load(self, at: Walk, data: Any) -> Steps[Any]:
        if not isinstance(data, Mapping):
            wanted = f"an object with the fields of {self.name}"
            raise checks.wrong_type(at, wanted, data)
        for key in data:
            if key not in self.fields:
                raise at.unknown(f"{self.name} has no field", key, self.fields)
        values = {}
        for name, field in self.fields.items():
            if name in data:
                part = yield name, field.form.load, data[name]
                values[field.attribute or name] = part
            elif not field.has_default:
                at.path.append(name)
                raise at.misfit("the field is missing, and has no default")
        return with_views(self.cls, values) if at.keeps_views else self.cls(**values)


class Union:
    def __init__(self, name: str, cls: object, *variants: Record) -> None:
        self.name = name
        self.cls = cls
        self.by_name = {variant.name: variant for variant in variants}
        self.by_class = {variant.cls: variant for variant in variants}

    def dump(self, at: Walk, value: Any) -> Steps[Any]:
        if not (variant := self.by_class.get(type(value))):
            raise checks.wrong_type(at, f"a variant of {self.name}", value)
        at.enter_variant(variant.name)
        fields = yield from variant.dump(at, value)
        return {variant.name: fields} if fields else variant.name

    def load(self, at: Walk, data: Any) -> Steps[Any]:
        if isinstance(data, str):
            data = {data: {}}
        if not _is_single(data):
            wanted = f'a variant of {self.name}, as "Name" or {{"Name": {{...}}}}'
            raise checks.wrong_type(at, wanted, data)
        [(name, fields)] = data.items()
        if name not in self.by_name:
            raise at.unknown(f"{self.name} has no variant", name, self.by_name)
        at.enter_variant(name)
        return self.by_name[name].load(at, fields)


class Enum:
    def __init__(
        self, name: str, cls: type[PythonEnum], renamed: Mapping[str, str] = {}
    ) -> None:
        """`renamed` has the schema's name for members that Python spells otherwise."""
        self.name = name
        self.cls = cls
        self.names = {m: renamed.get(m._name_, m._name_) for m in cls}
        self.members = {renamed.get(n, n): m for n, m in cls.__members__.items()}

    def dump(self, at: Walk, value: Any) -> Any:
        return self.names[checks.instance(at, self.cls, value)]

    def load(self, at: Walk, data: Any) -> PythonEnum:
        if not isinstance(data, str):
            raise checks.wrong_type(at, f"the name of a {self.name}", data)
        if data not in self.members:
            raise at.unknown(f"{self.name} has no value", data, self.members)
        return self.members[data]


class Open(Enum):
    """A name, or else the number."""

    def __init__(
        self,
        name: str,
        cls: type[PythonEnum],
        width: Form,
        renamed: Mapping[str, str] = {},
    ) -> None:
        super().__init__(name, cls, renamed)
        self.width = width

    def dump(self, at: Walk, value: Any) -> Any:
        name = self.names.get(checks.instance(at, self.cls, value))
        return name or self.width.dump(at, value._value_)

    def load(self, at: Walk, data: Any) -> PythonEnum:
        if type(data) is int:
            return self.cls(self.width.load(at, data))
        return super().load(at, data)


class Flags(Open):
    """A list of names, and then a number for any other bits."""

    def dump(self, at: Walk, value: Any) -> Any:
        bits = self.width.dump(at, checks.instance(at, self.cls, value)._value_)
        names = [name for flag, name in self.names.items() if flag._value_ & bits]
        rest = bits & ~sum(flag._value_ for flag in self.names)
        return [*names, rest] if rest else names

    def load(self, at: Walk, data: Any) -> PythonEnum:
        bits = 0
        for each in data if isinstance(data, list | tuple) else [data]:
            bits |= super().load(at, each)._value_
        return self.cls(bits)


def _is_single(data: object) -> bool:
    return isinstance(data, Mapping) and len(data) == 1


class Table:
    """The forms of all the types of a schema."""

    # Every record counts as a level here, and on a wire only those of recursive types.
    _LIMIT = 2 * MAX_DEPTH

    def __init__(self, root: Form, *declared: Any, imported: Any = ()) -> None:
        """Each type's form is `declared`, or is in one of the `imported` tables."""
        self.root = root
        self.named: dict[str, Form] = {form.name: form for form in declared}
        self.by_class: dict[object, Form] = {form.cls: form for form in declared}
        # only with: form.Union(
        for union in declared:
            if isinstance(union, Union):
                for cls, variant in union.by_class.items():
                    is_record = variant.name in self.named
                    alone = variant if is_record else Union(union.name, cls, variant)
                    self.by_class[cls] = alone
        # only with: imported=
        for table in imported:
            self.named |= table.named
            self.by_class |= table.by_class

    def dump(self, value: object, **options: Any) -> Any:
        """The JSON form of a value. The `options` are those of a Walk."""
        form = self.by_class.get(type(value), self.root)
        return Walk(self.named, **options).run(form.dump, value, limit=self._LIMIT)

    def load(self, data: object, kind: object, keeps_views: bool = False) -> Any:
        if kind is not None and kind not in self.by_class:
            raise TypeError(f"{kind!r} is not a type of this package")
        form = self.root if kind is None else self.by_class[kind]
        return Walk(self.named, keeps_views).run(form.load, data, limit=self._LIMIT)
