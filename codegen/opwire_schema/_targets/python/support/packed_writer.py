"""Write the packed wire's strings, lists, maps, enums and unions."""

from collections.abc import Callable, Mapping
from collections.abc import Sized as HasLength
from enum import Enum
from typing import Any, TypeAlias

from . import checks
from .cursor import Steps
from .errors import EncodeError
from .numbers import U32, Number, has_nan
from .packed_layout import ALWAYS, UNSTORED, Length, Size, Versions, is_stored
from .packed_output import OUT_OF_RANGE, Output

Encode: TypeAlias = Callable[["Writer", Any], Steps[None] | None]

_SHORT = [f"{size:c}\0\0\0" for size in range(128)]  # faster than `pack`


class Writer(Output):
    __slots__ = ()

    def whole(self, encode: Encode, value: object) -> bytes:
        try:
            self.write_all(encode, value)
        except EncodeError as error:
            raise self.misfit(error.args[0]) from None
        return "".join(self.out).encode("latin-1")

    def optional(
        self,
        encode: Encode,
        value: Any,
        key: str = "",
        none: object = None,
        rest: bool = False,
    ) -> Any:
        is_present = not checks.is_none(value, none)
        self.out.append("" if rest else "\1" if is_present else "\0")
        return self.field(encode, value, key) if is_present else None

    def count(self, kind: Number, value: object, key: str) -> int:
        """Write the length of a field that comes later, where its type is checked."""
        if isinstance(value, str):
            value = self.field(checks.utf8, value, key)
        self.length(
            kind, count := len(value) if isinstance(value, HasLength) else 0, key
        )
        return count

    def blob(self, value: object, key: str = "", length: Length = U32) -> None:
        if type(value) is not bytes:
            raise self.wrong_type("bytes", value, key)
        if not isinstance(length, UNSTORED):
            self.length(length, len(value), key)
        elif isinstance(length, int) and len(value) != length:
            raise self.refuse(f"expected {length} bytes, found {len(value)}", key)
        elif length == "nul" and 0 in value:
            raise self.refuse("it holds a zero byte, which would end it early", key)
        self.raw(value + b"\0" if length == "nul" else value)

    def string(self, value: object, key: str = "", length: Length = U32) -> None:
        self.blob(self.field(checks.utf8, value, key), key, length)

    def begin(
        self, value: object, length: Length, key: str, empty: bool = False
    ) -> tuple[Any, ...]:
        """Begin a list or an array, and return the items to write."""
        wanted = length if isinstance(length, int) else None
        if type(value) is not tuple or wanted not in (None, len(value)):
            value = self.field(lambda w, v: checks.sequence(w, v, wanted), value, key)
        assert isinstance(value, tuple)
        if not isinstance(length, UNSTORED):
            self.length(length, len(value), key)
        elif isinstance(length, type):
            if length in (types := [*map(type, value)]):
                self.unwound.append(types.index(length))
                name = length.__name__
                raise self.refuse(f"{name} would end the list early; leave it out", key)
            return *value, length()
        if empty and (problem := self.spend_empty_items(len(value))):
            raise self.refuse(problem, key)
        return value

    def items(
        self,
        encode: Encode,
        value: object,
        key: str = "",
        length: Length = U32,
        empty: bool = False,
    ) -> None:
        """With `empty`, they may take no bytes."""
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
        if length is U32 and type(value) is tuple and len(value) < len(_SHORT):
            self.out.append(_SHORT[len(values := value)])
        else:
            values = self.begin(value, length, key)
        if {*map(type, values)} == {kind.type} and (kind.bounds or not has_nan(values)):
            try:
                self.out.append(kind.times(len(values)).pack(*values).decode("latin-1"))
                return
            except OUT_OF_RANGE:
                pass
        self.items(lambda w, each: w.number(kind, each), values, key, len(values))

    def strings(self, value: object, key: str = "") -> None:
        """`items` that are strings, with a fast path for a few short ASCII ones."""
        if type(value) is tuple:
            try:
                text = _SHORT[len(value)]
                for each in value:
                    if type(each) is not str:
                        break
                    text = f"{text}{_SHORT[len(each)]}{each}"
                else:
                    if text.isascii():
                        self.out.append(text)
                        return
            except IndexError:
                pass
        self.items(Writer.string, value, key)

    def deep_items(
        self, encode: Encode, value: object, length: Length = U32, empty: bool = False
    ) -> Steps[None]:
        """`items` of a recursive type."""
        for index, each in enumerate(self.begin(value, length, "", empty)):
            yield index, encode, each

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

    def demand(self, versions: Versions, number: int, name: str, key: str) -> None:
        """Refuse a variant or an enum's value that this version lacks."""
        if not is_stored(versions, number, self.version):
            raise self.refuse(f"version {self.version} has no {name}", key)


def _text(kind: Number, number: int) -> str:
    raw: bytes = kind.layout.pack(number)
    return raw.decode("latin-1")


def enum(
    kind: Number,
    cls: type[Enum],
    absent: int | None = None,
    versions: Versions = ALWAYS,
) -> Callable[..., None]:
    """Where the enum has an `absent` number, that stands for None."""
    known = {id(m): _text(kind, m._value_) for m in cls if m._value_ not in versions}
    if absent is not None:
        known[id(None)] = _text(kind, absent)

    def encode(w: Writer, value: Any, key: str = "", none: object = None) -> None:
        if none is not None and checks.is_none(value, none):
            value = None
        try:
            w.out.append(known[id(value)])
        except KeyError:
            if type(value) is not cls:
                raise w.wrong_type(cls.__name__, value, key) from None
            w.demand(versions, value._value_, repr(value), key)
            w.number(kind, value._value_)

    return encode


def union(
    kind: Number,
    name: str,
    variants: Mapping[type, tuple[int, Encode | None]],
    versions: Versions = ALWAYS,
    size: Size | None = None,
    unknown: type | None = None,
) -> Callable[..., Any]:
    """A variant with no payload has no function."""
    names = {tag: cls.__name__ for cls, (tag, _) in variants.items()}
    payloads = {
        cls: (_text(kind, tag), _sized(f, size) if size else f)
        for cls, (tag, f) in variants.items()
    }
    known = {c: payloads[c] for c, (tag, _) in variants.items() if tag not in versions}

    def other(w: Writer, value: Any, key: str) -> tuple[str, Encode | None]:
        if (cls := type(value)) in variants:
            w.demand(versions, variants[cls][0], cls.__name__, key)
            return payloads[cls]
        if cls is not unknown:
            raise w.wrong_type(f"a variant of {name}", value, key)
        return "", as_stored

    def as_stored(w: Writer, value: Any) -> None:
        w.number(kind, tag := value.tag, "tag")
        if tag in names and is_stored(versions, tag, w.version):
            raise w.refuse(f"{tag} is the tag of {names[tag]}; write that", "tag")
        assert size
        w.sized(
            lambda w, raw: w.blob(raw, length="rest"), size, value.payload, "payload"
        )

    def encode(w: Writer, value: object, key: str = "") -> Any:
        tag, payload = known.get(type(value)) or other(w, value, key)
        w.out.append(tag)
        try:
            return payload and payload(w, value)
        except Exception:
            w.unwound.append((key, type(value).__name__))
            raise

    return encode


def _sized(payload: Encode | None, size: Size) -> Encode:
    return lambda w, value: w.sized(payload or (lambda w, value: None), size, value)
