"""Put a function together line by line and compile it, as `dataclasses` does."""

from collections.abc import Callable, Iterator, MutableMapping
from contextlib import contextmanager
from functools import lru_cache
from struct import Struct, error
from typing import Any, TypeAlias

Function: TypeAlias = Callable[..., Any]

CODES = {"u8": "B", "u16": "H", "u32": "I", "u64": "Q", "f32": "f", "f64": "d"}
CODES |= {"i8": "b", "i16": "h", "i32": "i", "i64": "q"}


class Declined(Exception):
    """The input is for the careful code to judge."""


# What such a function raises where its input is wrong, or nested too far for the stack.
DECLINING = (
    Declined,
    AttributeError,
    KeyError,
    OverflowError,
    RecursionError,
    UnicodeError,
    error,
)


def layout_of(*numbers: str) -> Struct:
    return Struct("<" + "".join(CODES[number] for number in numbers))


@lru_cache
def row_of(number: str, count: int) -> Struct:
    return Struct(f"<{count}{CODES[number]}")


def defer(
    holder: MutableMapping[Any, Any], key: Any, make: Function, *args: Any
) -> None:
    """Put a function in `holder` that is only made if it is called."""

    def first_call(*arguments: Any) -> Any:
        function = holder[key] = make(*args)
        return function(*arguments)

    holder[key] = first_call


class Source:
    """No text of a schema's gets in but the attributes of its classes."""

    def __init__(self, parameters: str) -> None:
        self.lines = [f"def function({parameters}):"]
        self.names: dict[str, Any] = {"Declined": Declined}
        self.indent = " "
        self.may_inline = True  # one record, to save a call for each item of a list

    def name(self, value: object) -> str:
        """A name by which the function can refer to `value`."""
        self.names[name := f"known_{len(self.names)}"] = value
        return name

    def variable(self) -> str:
        return f"local_{len(self.lines)}"

    def deferred(self, make: Function, *arguments: Any) -> str:
        defer(self.names, name := self.name(None), make, *arguments)
        return name

    def add(self, *lines: str) -> None:
        self.lines += [self.indent + line for line in lines]

    def decline_if(self, condition: str) -> None:
        self.add(f"if {condition}: raise Declined")

    @contextmanager
    def block(self, head: str) -> Iterator[None]:
        self.add(f"{head}:")
        self.indent += " "
        yield
        self.indent = self.indent[:-1]

    def compile(self) -> Function:
        exec("\n".join(self.lines), self.names)
        function: Function = self.names["function"]
        return function
