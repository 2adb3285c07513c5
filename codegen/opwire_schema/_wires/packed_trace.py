"""Watch a generated package's packed reader at work."""

import inspect
from collections.abc import Mapping
from typing import Any

from .watching import member_names, quoted, short_path
from .wire import Row


def trace(package: Any, data: bytes, lenient: bool, rows: list[Row]) -> None:
    plain = package._deserializer.Reader
    members = member_names(package)

    class Watched(plain):  # type: ignore[misc, valid-type]
        def note(self, start: int, value: str) -> None:
            rows.append(Row(start, self.at, short_path(self), value))

        def number(self, kind: Any) -> Any:
            start, number = self.at, super().number(kind)
            is_single = kind.name == "f32"
            shown = package._values.shortest_f32(number) if is_single else number
            self.note(start, str(shown))
            return number

        def raw(self, size: int) -> Any:
            start, raw = self.at, super().raw(size)
            if raw:
                self.note(start, quoted(raw))
            return raw

        def flag(self, noun: str = "flag") -> Any:
            is_set = super().flag(noun)
            words = ("false", "true") if noun == "bool" else ("absent", "present")
            rows[-1].value = words[is_set]
            return is_set

        def length(self, noun: str) -> Any:
            try:
                count = super().length(noun)
            except package.DecodeError as error:
                if noun != "items" or error.offset == self.at:
                    raise
                # Too many for the bytes left. Those that are there can still be read.
                rows[-1].fault = error
                count = int(rows[-1].value)
            rows[-1].value = f"{count} {noun.removesuffix('s' * (count == 1))}"
            return count

        def member(
            self, kind: Any, enum: str, values: Mapping[int, Any], **fallback: int
        ) -> Any:
            member = super().member(kind, enum, values, **fallback)
            rows[-1].value = f"{members.get(member, 'absent')} ({rows[-1].value})"
            return member

        def enter_variant(self, name: str) -> None:
            super().enter_variant(name)
            rows[-1].value = f"{name} (tag {rows[-1].value})"

    try:
        read_with(Watched, package, data, lenient)
    except package.DecodeError as error:
        rows[:] = [row for row in rows if row.end <= error.offset]
        raise


def read_with(reader: type, package: Any, data: bytes, lenient: bool) -> None:
    """Decode past the shortcuts, with a subclass in the place of the Reader."""
    plain, package._deserializer.Reader = package._deserializer.Reader, reader
    try:
        inspect.unwrap(package.deserialize)(data, lenient=lenient)
    finally:
        package._deserializer.Reader = plain
