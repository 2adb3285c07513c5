"""What the reader and the writer share: lengths, enums, runs and expressions."""

import math
from collections.abc import Callable, Mapping
from enum import Enum
from struct import Struct
from types import GeneratorType
from typing import Any, Final, TypeAlias

from .cursor import Cursor, Steps
from .numbers import Number

# A length is the number that holds it, or else is known already. A list can also end
# with the variant of a class, and "rest" reaches to the end of the sized part.
Length: TypeAlias = Number | int | str | type
# The lengths that are no Number. That class is no test: each package has its own.
UNSTORED: Final = int, str, type

# By tag or value: which versions have a case, if not all do.
Conditions: TypeAlias = Mapping[int, Callable[[int], object]]
ALWAYS: Conditions = {}

_LARGEST_MULTIPLE = 65_536  # of padding
_RESULTS = range(-(1 << 127), 1 << 127)  # of an expression, in every language


class Members:
    """The members of an enum by their numbers. The `absent` one is None."""

    def __init__(
        self,
        cls: type[Enum],
        fallback: int | None = None,
        absent: int | None = None,
        is_open: bool = False,
        conditions: Conditions = ALWAYS,
    ) -> None:
        self.cls, self.fallback, self.absent = cls, fallback, absent
        self.is_open, self.conditions = is_open, conditions
        self.listed: dict[int, Any] = {member._value_: member for member in cls}
        self.listed |= {} if absent is None else {absent: None}
        self.always = {n: m for n, m in self.listed.items() if n not in conditions}


class Run:
    """Adjacent fields that are all numbers of one byte order, in one Struct."""

    def __init__(self, *fields: tuple[str, Number]) -> None:
        formats = [number.layout.format for _, number in fields]
        self.fields = fields
        self.layout = Struct(formats[0][0] + "".join(each[1] for each in formats))
        self.types = [number.type for _, number in fields]


def has_nan(numbers: Any) -> bool:
    """Whether any may be a NaN, whose bits one Struct for them all could change."""
    return math.isnan(sum(numbers))


def then(result: Any, finish: Callable[[Any], Any]) -> Any:
    """`finish(result)`, now or else when the Steps that stand for it are done."""
    return _then(result, finish) if type(result) is GeneratorType else finish(result)


def _then(steps: Steps[Any], finish: Callable[[Any], Any]) -> Steps[Any]:
    return finish((yield from steps))


def part(value: object, *path: str) -> Any:
    for name in path:
        value = getattr(value, name, None)
    return value


def measure(value: Any) -> int:
    """What an expression reads of a field: its number, or its length.

    A value of the wrong type is refused when its turn comes to be written.
    """
    if isinstance(value, str):
        return len(value.encode(errors="surrogatepass"))
    if isinstance(value, int | Enum):
        return int(value._value_ if isinstance(value, Enum) else value)
    return (
        len(value)
        if isinstance(value, tuple | list | bytes | memoryview | Mapping)
        else 0
    )


def tag_of(value: Any, shared: Mapping[type, int] = {}) -> int:
    """A variant's tag. The `shared` classes are records, and so do not know theirs."""
    own = getattr(value, "TAG", getattr(value, "tag", 0))
    return shared.get(type(value), own if type(own) is int else 0)


def taken(items: Any, takes: Mapping[type, int]) -> int:
    """The length of a list in which some variants count as more than one."""
    items = items if isinstance(items, tuple | list) else ()
    return sum(takes.get(type(each), 1) for each in items)


class Position(Cursor):
    """Where a reader or a writer stands. `start` is that of the innermost sized part.

    `key` names a part in its record. It joins an error's path as the error passes by.
    """

    __slots__ = ("start", "version", "word")

    def __init__(self) -> None:
        super().__init__()
        self.start = self.version = self.word = 0

    def fault(self, problem: str, kind: str, key: str = "") -> ValueError:
        self.unwound.append(key)
        return self.misfit(problem)

    def gap(self, at: int, multiple: int, key: str, is_from_file: bool) -> int:
        """The bytes of padding that follow offset `at`."""
        if not 1 <= multiple <= _LARGEST_MULTIPLE:
            problem = f"cannot pad to a multiple of {multiple}"
            raise self.fault(problem, "invalid_padding", key)
        return ((0 if is_from_file else self.start) - at) % multiple

    def checked(self, result: int, key: str = "") -> int:
        if result not in _RESULTS:
            raise self.fault("an expression overflows 128 bits", "overflow", key)
        return result

    def divisor(self, number: int, key: str = "") -> int:
        if not number:
            raise self.fault("an expression divides by zero", "division_by_zero", key)
        return number

    def shift(self, bits: int, key: str = "") -> int:
        if not 0 <= bits < 128:
            raise self.fault(f"an expression shifts by {bits} bits", "overflow", key)
        return bits
