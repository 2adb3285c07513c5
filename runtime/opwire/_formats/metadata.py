"""Typed access to a file's metadata, with every value checked."""

import reprlib
from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import Enum
from pathlib import Path
from types import MappingProxyType
from typing import Any, NoReturn, TypeAlias, TypeVar, cast

from opwire._base.errors import TRY_LLAMA_CPP, FileError, UnknownValue, Unsupported
from opwire._tensors.tensor import Tensor

_D = TypeVar("_D")

# Keys that would change the numbers: what each asks for, and the values that do not.
Refusals: TypeAlias = dict[str, tuple[str, tuple[object, ...]]]


@dataclass(frozen=True, slots=True, eq=False)
class Contents:
    """What a model's file holds."""

    path: Path
    metadata: Mapping[str, Any] = field(repr=False)
    tensors: Mapping[str, Tensor] = field(repr=False)


class _UnknownName(UnknownValue, KeyError):
    """A missing key's error. It is also a KeyError, as a mapping's must be."""


class _Table(dict[str, _D]):
    lack: str

    def __missing__(self, name: str) -> NoReturn:
        raise _UnknownName(f"{self.lack} {name!r}", actual=name)


def read_only(path: Path, kind: str, items: Mapping[str, _D]) -> Mapping[str, _D]:
    """A read-only mapping whose error for a missing key names the file."""
    table = _Table(items)
    table.lack = f"{path}: has no {kind}"
    return MappingProxyType(table)


class _Required(Enum):
    KEY = "required"


@dataclass(frozen=True, slots=True)
class Metadata:
    """The keys of `file` under `prefix`, which includes its dot: `"llama."`.

    A value of the wrong type is a FileError, as is a missing key without a default.
    """

    file: Contents
    prefix: str = ""

    def __contains__(self, key: str) -> bool:
        return self.prefix + key in self.file.metadata

    def integer(self, key: str, default: _D | _Required = _Required.KEY) -> int | _D:
        return cast("int | _D", self._scalar(key, default, "an integer", int))

    def count(self, key: str, default: int | _Required = _Required.KEY) -> int:
        """An integer that is positive, and fits an op's field."""
        value = self.integer(key, default)
        if not 0 < value < 2**32:
            raise self.error(key, f"is {value}, expected a positive 32-bit integer")
        return value

    def check_limit(self, key: str, value: int, most: int) -> None:
        """Check the key's `value`, or its default, against a limit."""
        if value > most:
            raise self.error(key, f"is {value}; the limit is {most:,}")

    def number(self, key: str, default: _D | _Required = _Required.KEY) -> float | _D:
        value = self._scalar(key, default, "a number", float, int)
        return float(value) if key in self else cast("_D", value)

    def string(self, key: str, default: _D | _Required = _Required.KEY) -> str | _D:
        return cast("str | _D", self._scalar(key, default, "a string", str))

    def flag(self, key: str, default: _D | _Required = _Required.KEY) -> bool | _D:
        return cast("bool | _D", self._scalar(key, default, "true or false", bool))

    def integers(
        self, key: str, default: _D | _Required = _Required.KEY
    ) -> list[int] | _D:
        return cast("list[int] | _D", self._array(key, default, "integers", int))

    def numbers(
        self, key: str, default: _D | _Required = _Required.KEY
    ) -> list[float] | _D:
        values = self._array(key, default, "numbers", float, int)
        return list(map(float, values)) if key in self else cast("_D", values)

    def strings(
        self, key: str, default: _D | _Required = _Required.KEY
    ) -> list[str] | _D:
        return cast("list[str] | _D", self._array(key, default, "strings", str))

    def error(self, key: str, problem: str) -> FileError:
        """An error about a key, whose text is its name followed by `problem`."""
        return FileError(
            f"{self.file.path}: key {self.prefix + key!r} {problem}",
            remediation="convert the model again, or use another copy",
        )

    def refuse(self, features: Refusals) -> None:
        for key, (feature, harmless) in features.items():
            if key in self and self.file.metadata[self.prefix + key] not in harmless:
                raise self.refusal(key, feature)

    def refusal(self, key: str, feature: str) -> Unsupported:
        """The error for a key that asks for a `feature` that opwire lacks."""
        found = self.file.metadata[self.prefix + key]
        return Unsupported(
            f"{self.file.path}: key {self.prefix + key!r} is {reprlib.repr(found)}, "
            f"and opwire does not run {feature}",
            actual=found,
            remediation=TRY_LLAMA_CPP,
        )

    def _scalar(self, key: str, default: object, wanted: str, *types: type) -> Any:
        if key not in self:
            if default is _Required.KEY:
                raise self.error(key, "is missing")
            return default
        value = self.file.metadata[self.prefix + key]
        if type(value) not in types:  # not isinstance: a bool is no integer here
            raise self.error(key, f"is {reprlib.repr(value)}, expected {wanted}")
        return value

    def _array(self, key: str, default: object, items: str, *types: type) -> Any:
        wanted = f"an array of {items}"
        values = self._scalar(key, default, wanted, list)
        if key in self and not set(map(type, values)).issubset(types):
            raise self.error(key, f"is {reprlib.repr(values)}, expected {wanted}")
        return values
