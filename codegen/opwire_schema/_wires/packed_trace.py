"""Watch a generated package's packed reader at work."""

import json
from collections.abc import Mapping
from typing import Any

from .wire import Row

_LONGEST_PATH = 40  # levels; spelling all of every path would take quadratic time


def trace(package: Any, data: bytes, lenient: bool, rows: list[Row]) -> None:
    plain = package._deserializer.Reader
    members = {  # the schema's names, which Python may spell otherwise
        member: name
        for form in package._json._TABLE.named.values()
        for member, name in getattr(form, "names", {}).items()
    }

    class Watched(plain):  # type: ignore[misc, valid-type]
        def note(self, start: int, value: str) -> None:
            whole = self.path
            if len(whole) > _LONGEST_PATH:
                half = _LONGEST_PATH // 2
                self.path: list[object] = [*whole[:half], " ... ", *whole[-half:]]
            rows.append(Row(start, self.at, self.where()[0], value))
            self.path = whole

        def number(self, kind: Any) -> Any:
            start, number = self.at, super().number(kind)
            is_single = kind.name == "f32"
            shown = package._values.shortest_f32(number) if is_single else number
            self.note(start, str(shown))
            return number

        def raw(self, size: int) -> Any:
            start, raw = self.at, super().raw(size)
            if raw:
                self.note(start, _quoted(raw))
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

    read_with(Watched, package, data, lenient)


def read_with(reader: type, package: Any, data: bytes, lenient: bool) -> None:
    """Decode with a subclass in the place of the package's own Reader."""
    plain, package._deserializer.Reader = package._deserializer.Reader, reader
    try:
        package.deserialize(data, lenient=lenient)
    finally:
        package._deserializer.Reader = plain


def _quoted(raw: bytes) -> str:
    try:
        return json.dumps(raw.decode(), ensure_ascii=False)
    except UnicodeDecodeError:
        return "(not text)"
