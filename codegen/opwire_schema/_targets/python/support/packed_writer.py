"""Write the packed wire's strings, lists, maps, enums and unions."""

from collections.abc import Callable, Mapping
from types import GeneratorType
from typing import Any, TypeAlias

from . import checks
from .cursor import Steps
from .errors import EncodeError
from .numbers import U32, Number
from .packed_layout import ALWAYS, Conditions, Length, Members, has_nan, taken, then
from .packed_output import OUT_OF_RANGE, Output

Encode: TypeAlias = Callable[["Writer", Any], Steps[None] | None]

_SHORT = [U32.layout.pack(size) for size in range(256)]  # faster than `pack`


class Writer(Output):
    __slots__ = ()

    def whole(self, encode: Encode, value: object) -> bytes:
        try:
            self.write_all(encode, value)
        except EncodeError as error:
            raise self.misfit(error.args[0]) from None
        return bytes(self.out)

    def optional(
        self, encode: Encode, value: Any, key: str = "", none: object = None
    ) -> Any:
        self.out.append(is_present := not checks.is_none(value, none))
        return self.field(encode, value, key) if is_present else None

    def trailing(
        self, encode: Encode, value: Any, key: str = "", none: object = None
    ) -> Any:
        """An optional that is present where bytes remain."""
        return None if checks.is_none(value, none) else self.field(encode, value, key)

    def marked(
        self,
        encode: Encode,
        marker: bytes,
        value: Any,
        key: str = "",
        none: object = None,
    ) -> Any:
        """An optional whose absence is stored as `marker`."""
        start = len(self.out)

        def check(_: None) -> None:
            if self.out.startswith(marker, start):
                raise self.refuse(f"its length is the one that stands for {none}", key)

        if not checks.is_none(value, none):
            return then(self.field(encode, value, key), check)
        self.out += marker
        return None

    def conditional(
        self,
        encode: Encode,
        condition: object,
        spelled: str,
        value: Any,
        key: str = "",
        none: object = None,
    ) -> Any:
        """An optional that is present exactly where its condition holds."""
        if checks.is_none(value, none) == bool(condition):
            truth, must = ("true", "cannot") if condition else ("false", "must")
            raise self.refuse(f"`{spelled}` is {truth}, so it {must} be {none}", key)
        return self.field(encode, value, key) if condition else None

    def blob(self, value: object, key: str = "", length: Length = U32) -> None:
        raw = self.field(checks.blob, value, key)
        if not isinstance(length, str | type):
            self.length(length, len(raw), "bytes", key)
        self.out += raw

    def string(self, value: object, key: str = "", length: Length = U32) -> None:
        self.blob(self.field(checks.utf8, value, key), key, length)

    def filled_string(self, value: object, key: str = "", length: int = 0) -> None:
        if (raw := self.field(checks.utf8, value, key)).endswith(b"\0"):
            raise self.refuse("it ends with a zero byte, which would be dropped", key)
        if len(raw) > length:
            raise self.refuse(f"expected at most {length} bytes, found {len(raw)}", key)
        self.out += raw.ljust(length, b"\0")

    def terminated_string(self, value: object, key: str = "", last: int = 0) -> None:
        self.terminated_blob(self.field(checks.utf8, value, key), key, last)

    def terminated_blob(self, value: object, key: str = "", last: int = 0) -> None:
        if last in (raw := bytes(self.field(checks.blob, value, key))):
            byte = f"the byte {last:#04x}" if last else "a zero byte"
            raise self.refuse(f"it holds {byte}, which would end it early", key)
        self.out += raw + bytes([last])

    def begin(
        self, value: Any, length: Length, key: str, empty: bool = False
    ) -> tuple[Any, ...]:
        """Begin a list or an array, and return the items to write."""
        if type(value) is not tuple:
            value = self.field(lambda w, v: checks.sequence(w, v, None), value, key)
        # only with: length=
        if isinstance(length, type):
            if length in (types := [*map(type, value)]):
                self.unwound.append(types.index(length))
                name = length.__name__
                raise self.refuse(f"{name} would end the list early; leave it out", key)
            return *value, length()
        if not isinstance(length, str | type):
            self.length(length, len(value), "items", key)
        # only with: empty=
        if empty and (problem := self.spend_empty_items(len(value))):
            raise self.refuse(problem, key)
        return tuple(value)

    def items(
        self,
        encode: Encode,
        value: object,
        key: str = "",
        length: Length = U32,
        empty: bool = False,
    ) -> None:
        """Write a list or an array. With `empty`, its items may take no bytes."""
        for index, each in enumerate(self.begin(value, length, key, empty)):
            try:
                encode(self, each)
            except Exception:
                self.unwound += index, key
                raise

    def vector(
        self, kind: Number, value: object, key: str = "", length: Number | int = U32
    ) -> None:
        """`items` that are numbers, where `struct` knows them."""
        values = self.begin(value, length, key)
        try:
            if {*map(type, values)} == {kind.type} and not has_nan(values):
                self.out += kind.times(len(values)).pack(*values)
                return
        except OUT_OF_RANGE:
            pass
        self.items(lambda w, each: w.number(kind, each), values, key, len(values))

    def strings(self, value: object, key: str = "") -> None:
        """`items` that are strings, with a fast path for short and valid ones."""
        out, start = self.out, len(self.out)
        try:
            if type(value) is tuple:
                out += _SHORT[len(value)]
                for each in value:
                    if type(each) is not str:
                        break
                    out += _SHORT[len(raw := each.encode())]
                    out += raw
                else:
                    return
        except (IndexError, UnicodeEncodeError):
            pass
        del out[start:]
        self.items(Writer.string, value, key)

    def deep_items(
        self, encode: Encode, value: object, length: Length = U32, empty: bool = False
    ) -> Steps[None]:
        """`items` of a recursive type."""
        for index, each in enumerate(self.begin(value, length, "", empty)):
            yield index, encode, each

    def weighted_items(
        self,
        encode: Encode,
        takes: Mapping[type, int],
        value: object,
        length: Number | int = U32,
    ) -> Steps[None]:
        """`items` of which some variants count as more than one."""
        items = checks.sequence(self, value, None)
        self.length(length, taken(items, takes), "items", "")
        return self.deep_items(encode, items, "rest")

    def mapping(
        self,
        of_key: Encode,
        encode: Encode,
        value: object,
        key: str = "",
        length: Length = U32,
    ) -> None:
        def entry(w: Writer, pair: tuple[object, object]) -> None:
            w.field(of_key, pair[0], "key")
            w.field(encode, pair[1], "value")

        self.items(entry, self.field(checks.pairs, value, key), key, length)

    def deep_mapping(
        self, of_key: Encode, encode: Encode, value: object, length: Length = U32
    ) -> Steps[None]:
        """A `mapping` whose values are of a recursive type."""

        def entry(w: Writer, pair: tuple[object, object]) -> Steps[None]:
            w.field(of_key, pair[0], "key")
            yield "value", encode, pair[1]

        return self.deep_items(entry, checks.pairs(self, value), length)

    def member(
        self,
        kind: Number,
        members: Members,
        value: Any,
        key: str = "",
        none: object = None,
    ) -> None:
        # only with: absent=
        if members.absent is not None and checks.is_none(value, none):
            return self.number(kind, members.absent, key)
        if type(value) is not members.cls:
            raise self.wrong_type(members.cls.__name__, value, key)
        if (number := value._value_) == members.absent:
            raise self.refuse(f"{number} is the number of None; write that", key)
        # only with: conditions=
        if number in members.conditions and not members.is_open:
            self.demand(members.conditions[number], repr(value), key)
        return self.number(kind, number, key)

    def demand(self, condition: Callable[[int], object], name: str, key: str) -> None:
        """Refuse a variant or an enum's value that this version lacks."""
        if not condition(self.version):
            raise self.refuse(f"version {self.version} has no {name}", key)


def union(
    kind: Number,
    name: str,
    variants: Mapping[type, tuple[int, Encode | None]],
    conditions: Conditions = ALWAYS,
    # only with: unknown=
    unknown: type | None = None,
    # only with: size=
    size: Number | None = None,
    word: Number | None = None,
) -> Callable[..., Any]:
    """The function that writes a union. It is given a `tag` that lies elsewhere."""
    # only with: unknown=
    names = {tag: cls.__name__ for cls, (tag, _) in variants.items()}
    always = {cls: each for cls, each in variants.items() if each[0] not in conditions}

    def other(w: Writer, value: Any, key: str) -> tuple[int, Encode | None]:
        # only with: conditions= unknown=
        cls = type(value)
        # only with: conditions=
        if cls in variants:
            w.demand(conditions[variants[cls][0]], cls.__name__, key)
            return variants[cls]
        # only with: unknown=
        if cls is unknown:
            try:
                tag = w.field(kind.check, value.tag, "tag")
                if tag in names and conditions.get(tag, lambda _: True)(w.version):
                    problem = f"{tag} is the tag of {names[tag]}; write that"
                    raise w.refuse(problem, "tag")
            except EncodeError:
                w.unwound.append((key, cls.__name__))
                raise
            return tag, lambda w, value: w.blob(value.payload, "payload", "rest")
        raise w.wrong_type(f"a variant of {name}", value, key)

    def encode(w: Writer, value: object, key: str = "", tag: int | None = None) -> Any:
        own, payload = always.get(type(value)) or other(w, value, key)
        if tag is None:
            if not word:  # or else the variant writes it, among its bit fields
                kind.write(w, own)
        elif tag != own:
            problem = f"{type(value).__name__} has the tag {own}"
            raise w.refuse(f"{problem}, and the earlier fields say {tag:d}", key)
        try:
            # only with: size=
            if size:
                steps = w.sized(payload or (lambda w, value: None), size, value)
            else:
                steps = payload and payload(w, value)
        except Exception:
            w.unwound.append((key, type(value).__name__))
            raise
        if type(steps) is GeneratorType:
            w.enter_variant(type(value).__name__)
        return steps

    return encode
