"""Walk a value of any depth, and know the path to where the walk stands."""

from collections.abc import Callable, Generator
from types import GeneratorType
from typing import Any, TypeAlias, TypeVar

from .errors import EncodeError

T = TypeVar("T")

MAX_DEPTH = 100_000  # records, variants and lists, each inside the last
MAX_EMPTY_ITEMS = 1_000_000  # of no bytes, so that the data's size cannot bound them

Key: TypeAlias = str | int

# A function for a recursive type does not call the next one down, which would use up
# Python's stack. It yields `(key, function, *arguments)` and is sent the result.
Steps: TypeAlias = Generator[tuple[Any, ...], Any, T]


class Cursor:
    __slots__ = ("empty_items", "path", "unwound")

    def __init__(self) -> None:
        # One entry a level. It is paired with a variant's name once that is known.
        self.path: list[Key | tuple[Key, str]] = [""]
        # The further levels that an error has come up through, innermost first.
        self.unwound: list[Key | tuple[Key, str]] = []
        self.empty_items = 0

    def run(self, function: Callable[..., Any], *arguments: Any, limit: int) -> Any:
        """Call `function(self, *arguments)`, and every step that it yields."""
        waiting: list[Steps[Any]] = []
        path = self.path
        result = function(self, *arguments)
        while True:
            if type(result) is GeneratorType:
                if len(waiting) == limit:
                    raise self.too_deep(f"nested more than {limit:,} levels deep")
                waiting.append(result)
                result = None
            elif waiting:
                path.pop()
            else:
                return result
            try:
                key, function, *rest = waiting[-1].send(result)
            except StopIteration as finished:
                waiting.pop()
                result = finished.value
            else:
                path.append(key)
                result = function(self, *rest)

    def descend(self, key: str, function: Callable[..., Any], *arguments: Any) -> Any:
        """`run`, from a function that does not yield."""
        path = self.path
        outside = len(path)
        path.append(key)
        try:
            return self.run(function, *arguments, limit=MAX_DEPTH)
        except Exception:
            self.unwound += reversed(path[outside:])
            raise
        finally:
            del path[outside:]

    def write_all(self, function: Callable[..., Any], *arguments: Any) -> None:
        try:
            self.run(function, *arguments, limit=MAX_DEPTH)
        except AttributeError as error:  # of a value that was made without `__init__`
            raise self.misfit(f"its field {error.name!r} was never set") from None

    def enter_variant(self, name: str) -> None:
        self.path[-1] = self.path[-1], name  # type: ignore[assignment]

    def spend_empty_items(self, count: int) -> str | None:
        """Count list items that take no bytes, and say so if there are too many."""
        self.empty_items += count
        if self.empty_items > MAX_EMPTY_ITEMS:
            return f"more than {MAX_EMPTY_ITEMS:,} list items that take no bytes"
        return None

    def where(self) -> tuple[str, str | None]:
        """The path as text, and the innermost variant on it."""
        parts, variant = [], None
        for key in (*self.path, *reversed(self.unwound)):
            if isinstance(key, tuple):
                key, variant = key
            parts.append(f"[{key}]" if isinstance(key, int) else key and f".{key}")
        return "".join(parts).removeprefix("."), variant

    def misfit(self, problem: str) -> EncodeError:
        return EncodeError(problem, *self.where())

    def too_deep(self, problem: str) -> ValueError:
        return self.misfit(problem)
