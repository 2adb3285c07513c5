"""What all generated classes share: frozen fields, equality, hash, repr and pickling.

Nothing here recurses, so a value may be nested to any depth.
"""

import enum
import math
from array import array
from collections.abc import Callable
from itertools import chain
from typing import (
    TYPE_CHECKING,
    Any,
    ClassVar,
    NoReturn,
    Self,
    TypeAlias,
    TypeVar,
    cast,
    dataclass_transform,
)

if TYPE_CHECKING:
    from typing_extensions import deprecated as deprecated
else:

    def deprecated(reason):
        """Mark a name for type checkers alone, so that decoding never warns."""
        return lambda marked: marked


K = TypeVar("K")
T = TypeVar("T")

# Each way to name an op's operands or results. A last "..." repeats the name before it.
Forms: TypeAlias = tuple[tuple[str, ...], ...]

Hidden: TypeAlias = object  # which a field may not shadow, as it may `object`

put = object.__setattr__
_blank = object.__new__


def _public(module: str) -> str:
    """The package that exports the classes of `module`, by which pickles name them."""
    return module.removesuffix("._types").removesuffix("._support.values")


class _Public(enum.Enum):
    def __init_subclass__(cls) -> None:
        cls.__module__ = _public(cls.__module__)


class Enum(_Public):
    __hash__ = object.__hash__  # as a map's key, it then runs no Python

    def __repr__(self) -> str:
        return f"{type(self).__name__}.{self._name_}"


class OpenEnum(_Public):
    """An enum that takes any number: `Kind(250)`. Digits name an unlisted one."""

    @classmethod
    def _missing_(cls, value: object) -> Self | None:
        if type(value) is not int:
            return None
        unlisted = object.__new__(cls)  # as the engine makes one
        unlisted._value_, unlisted._name_ = value, str(value)
        return unlisted

    def __eq__(self, other: Any) -> bool:
        return type(other) is type(self) and other._value_ == self._value_

    def __hash__(self) -> int:
        return hash(self._value_)

    def __reduce_ex__(self, _: object) -> tuple[Any, ...]:
        return type(self), (self._value_,)

    def __repr__(self) -> str:
        kind, name = type(self).__name__, self._name_
        return f"{kind}.{name}" if name.isidentifier() else f"{kind}({name})"

    __str__ = __repr__


class Flags(OpenEnum, enum.Flag):
    """An enum of bits, in any set: `Color.Red | Color.Blue`, or `Color(0)` for none."""

    def __repr__(self) -> str:
        members = [each for each in type(self) if each in self]
        if len(members) > 1 and sum(each._value_ for each in members) == self._value_:
            return " | ".join(map(repr, members))
        return super().__repr__()

    __str__ = __repr__


class Value:
    __slots__ = ()
    __match_args__: ClassVar[tuple[str, ...]]
    __thawed__: ClassVar[bool] = False  # whether it is a mutable subclass
    _F32_FIELDS: ClassVar[tuple[str, ...]] = ()
    # Attributes that are no fields. Copies keep them, and comparisons ignore them.
    _HIDDEN: ClassVar[tuple[str, ...]] = ()

    def __eq__(self, other: object) -> bool:
        if type(other) is not type(self):
            return NotImplemented
        return self is other or _identity(self) == _identity(other)

    def __hash__(self) -> int:
        return hash(_identity(self))

    def __repr__(self) -> str:
        return _show(self)

    def __reduce__(self) -> tuple[Any, ...]:
        return self.__assemble__, _flatten(self, with_hidden=True)

    @classmethod
    def __assemble__(cls, kinds: list[Any], details: list[Any]) -> Any:
        return _assemble(kinds, details)

    def __replace__(self, /, **changes: Any) -> Self:
        return type(self)(**_arguments(self) | changes)


class Extensible(Value):
    """A record that remembers, in `_unknown`, what its file held beyond the schema."""

    __slots__ = ()
    _HIDDEN = ("_unknown",)

    def __init__(self, *, _unknown: object = None) -> None:
        put(self, "_unknown", _unknown)


def _arguments(value: Value) -> dict[str, Any]:
    """What its class would make it from."""
    return {n: getattr(value, n) for n in (*value.__match_args__, *value._HIDDEN)}


class _FromDataclass:
    """An attribute by which `dataclasses` knows a class, worked out on first use.

    Importing that module, and calling it for each class, would double the import time.
    """

    def __set_name__(self, _: type, name: str) -> None:
        self.name = name

    def __get__(self, _: object, cls: type[Value]) -> object:
        from dataclasses import InitVar, make_dataclass

        fields: list[Any] = [(n, cls.__annotations__[n]) for n in cls.__match_args__]
        # `replace` passes these on, and `fields` does not list them.
        fields += [(name, InitVar, None) for name in cls._HIDDEN]
        twin = make_dataclass(
            "_", fields, init=False, repr=False, eq=False, frozen=True
        )
        setattr(cls, self.name, found := getattr(twin, self.name))
        return found


@dataclass_transform(eq_default=False, frozen_default=True)
def frozen(cls: type[T]) -> type[T]:
    """Make a frozen, slotted dataclass, keeping its `__init__` and Value's methods."""
    body = {k: v for k, v in vars(cls).items() if k not in ("__dict__", "__weakref__")}
    fields = tuple(name for name in cls.__annotations__ if name not in body)
    body |= {
        "__module__": _public(cls.__module__),
        "__annotations__": {name: cls.__annotations__[name] for name in fields},
        "__slots__": fields + getattr(cls, "_HIDDEN", ()),
        "__match_args__": fields,
        "__setattr__": _refuse_change,
        "__delattr__": _refuse_change,
        "__dataclass_fields__": _FromDataclass(),
        "__dataclass_params__": _FromDataclass(),
    }
    made: Any = type(cls.__name__, cls.__bases__, body)
    made._SETTERS = [vars(made)[name].__set__ for name in fields]  # faster than `put`
    return cast(type[T], made)


def _refuse_change(self: Value, name: str, *_: object) -> NoReturn:
    from dataclasses import FrozenInstanceError

    raise FrozenInstanceError(
        f"cannot change {name!r}: {type(self).__name__} is frozen; "
        "dataclasses.replace makes a changed copy"
    )


@frozen
class NestedNone(Value):
    """The None inside `depth` present optionals, in an `optional<optional<T>>`."""

    depth: int

    def __init__(self, depth: int = 1) -> None:
        put(self, "depth", depth)


class FrozenMap(dict[K, T]):
    """The value of a `map<K, V>`: a dict that cannot be changed."""

    __slots__ = ()

    def _refuse(self, *_: object, **__: object) -> NoReturn:
        raise TypeError("a map is frozen; `{**map, key: value}` makes a changed copy")

    __setitem__ = __delitem__ = __ior__ = _refuse
    clear = pop = popitem = setdefault = update = _refuse

    def __hash__(self) -> int:  # type: ignore[override]
        return hash(frozenset(self.items()))

    def __reduce__(self) -> tuple[Any, ...]:
        return _assemble, _flatten(self)


def new(cls: type[T], *fields: object) -> T:
    """A value of fields that need no converting, as a decoder has them."""
    value = _blank(cls)
    for at, set_field in enumerate(cls._SETTERS):  # type: ignore[attr-defined]
        set_field(value, fields[at])
    return value


def with_views(cls: type[T], fields: dict[str, Any]) -> T:
    """`cls(**fields)`, but a memoryview stays one, and is not copied into bytes."""
    views = {name: part for name, part in fields.items() if type(part) is memoryview}
    value = cls(**fields | dict.fromkeys(views, b""))
    for name, view in views.items():
        put(value, name, view)
    return value


def replaced(value: Any, changes: dict[str, Any]) -> Any:
    """`dataclasses.replace`, but a memoryview stays one."""
    return with_views(type(value), _arguments(value) | changes)


def _flatten(value: object, with_hidden: bool = False) -> tuple[list[Any], list[Any]]:
    """Each part, parents first: its class and child count, or None and itself."""
    kinds: list[Any] = []
    details: list[Any] = []
    pending = [value]
    while pending:
        part = pending.pop()
        if isinstance(part, Value) and not part.__thawed__:
            names = part.__match_args__
            # only with: Extensible
            if with_hidden and any(getattr(part, name) for name in part._HIDDEN):
                names += part._HIDDEN
            kinds.append(type(part))
            details.append(len(names))
            pending += [getattr(part, name) for name in names]
        elif type(part) is tuple:
            kinds.append(tuple)
            details.append(len(part))
            pending += part
        elif isinstance(part, dict):  # an importing package has its own FrozenMap
            kinds.append(dict)
            details.append(2 * len(part))
            pending += chain.from_iterable(part.items())
        else:
            kinds.append(None)
            details.append(bytes(part) if type(part) is memoryview else part)
    return kinds, details


def _assemble(kinds: list[Any], details: list[Any]) -> Any:
    """Undo `_flatten`. Pickles name this function."""
    built: list[Any] = []
    for kind, detail in zip(reversed(kinds), reversed(details), strict=True):
        if kind is None:
            built.append(detail)
            continue
        start = len(built) - detail
        children = built[start:]
        if kind is tuple:
            built[start:] = [tuple(children)]
        elif issubclass(kind, dict):
            built[start:] = [FrozenMap(zip(children[::2], children[1::2], strict=True))]
        else:
            names = kind.__match_args__
            # only with: Extensible
            if children and isinstance(children[-1], dict):
                names += kind._HIDDEN  # where there are any, no field is a dict
            built[start:] = [kind(**dict(zip(names, children, strict=True)))]
    return built[0]


def _identity(value: object) -> tuple[Any, ...]:
    kinds, details = _flatten(value)
    # `hex` tells -0.0 from 0.0, and spells every NaN alike.
    return *kinds, *[(d.hex(),) if type(d) is float else d for d in details]


def are_same(one: object, other: object) -> bool:
    """Whether two values would be stored alike."""
    if isinstance(one, int) and type(one) is not type(other):
        return False
    return one is other or _identity(one) == _identity(other)


def _show(value: object) -> str:
    text: list[str] = []
    # Each entry is text to write, or a part and whether its floats are f32.
    pending: list[str | tuple[object, bool]] = [(value, False)]
    while pending:
        entry = pending.pop()
        if isinstance(entry, str):
            text.append(entry)
            continue
        part, single = entry
        if isinstance(part, Value) and not part.__thawed__:
            text.append(f"{type(part).__name__}(")
            pending.append(")")
            for index, name in reversed(list(enumerate(part.__match_args__))):
                pending.append((getattr(part, name), name in part._F32_FIELDS))
                pending.append(f", {name}=" if index else f"{name}=")
        elif type(part) is tuple:
            text.append("(")
            pending.append(",)" if len(part) == 1 else ")")
            for index in reversed(range(len(part))):
                pending += (part[index], single), ", " if index else ""
        elif isinstance(part, dict):
            text.append("{")
            pending.append("}")
            for index, (key, item) in reversed(list(enumerate(part.items()))):
                pending += (item, single), f"{', ' * bool(index)}{key!r}: "
        # only with: _F32_FIELDS
        elif single and type(part) is float:
            text.append(repr(shortest(part)))
        else:
            text.append(repr(part))
    return "".join(text)


def _as_f32(value: float) -> float:
    return array("f", [value])[0]


def shortest(value: float, rounded: Callable[[float], float] = _as_f32) -> float:
    """The number with the fewest digits that is `rounded` to the same float."""
    stored = rounded(value)
    if math.isfinite(stored) and rounded(math.nextafter(stored, 0)) == stored:
        for digits in range(1, 10):  # an f32 needs 9 at most; an f64 is its own answer
            if rounded(candidate := float(f"{stored:.{digits}g}")) == stored:
                return candidate
    return value
