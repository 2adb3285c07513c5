"""C++'s words for types and values."""

import math
from collections.abc import Collection, Mapping, Sequence
from typing import Any, assert_never

from ..._model.bindings import Language
from ..._model.schema import Field
from ..._model.types import Float, Integer, Number
from ..compiled.shapes import Attribute, Shape, Struct, storage_bits
from ..compiled.values import float_of

KEY: Language = "cpp"
TITLE = "C++"
NESTS_VARIANTS = False
_OWN = """
    DecodeError EncodeError I deserialize deserialize_as detail max_depth result
    serialize serialize_as try_deserialize try_deserialize_as try_serialize
    try_serialize_as try_version_of version_of
"""
RESERVED_TYPES: Collection[str] = {*_OWN.split()}
# With the lower-case macros of compilers and system headers, which would keep the
# user's own code from naming a field.
_KEYWORDS = """
    si_addr si_fd si_pid si_status si_uid si_value
    alignas alignof and and_eq asm auto bitand bitor bool break case catch char char16_t
    char32_t char8_t class co_await co_return co_yield compl concept const const_cast
    consteval constexpr constinit continue contract_assert decltype default delete do
    double dynamic_cast else enum explicit export extern false float for friend goto if
    inline int long mutable namespace new noexcept not not_eq nullptr operator or or_eq
    private protected public register reinterpret_cast requires return short signed
    sizeof static static_assert static_cast struct switch template this thread_local
    throw true try typedef typeid typename typeof union unsigned using virtual void
    volatile wchar_t while xor xor_eq assert cdecl errno far h_errno i386 interface
    linux math_errhandling near pascal sa_handler sched_priority small st_atime st_ctime
    st_mtime std stderr stdin stdout sun unix
"""
KEYWORDS: Collection[str] = {*_KEYWORDS.split()}
# A namespace cannot have the name of a function or type of the C library either.
_GLOBALS = """
    abort abs access alarm ceil clock close cos crypt detail div dup erf exit exp floor
    fork free gamma index j0 j1 kill link log log2 main nan nice open pause pipe pow
    puts raise rand random read remove rename round select sin sleep sqrt sync system
    tan tanh time tm trunc uint ulong ushort write y0 y1
"""
RESERVED_PACKAGES: Collection[str] = {*KEYWORDS, *_GLOBALS.split()}
_FUNCTIONS = "Checksum", "Lookup", "Switch", "Weighted"  # of the support's codecs


def package_case(name: str) -> str:
    return name


def number_type(number: Number) -> str:
    bits = storage_bits(number)
    if isinstance(number, Float):
        return "float" if bits == 32 else "double"
    name = f"{'u' * (not number.is_signed)}int{bits}_t"
    return f"detail::{name}" if bits == 128 else f"std::{name}"


def type(shape: Shape, scope: str) -> str:
    inner = ", ".join(type(each, scope) for each in shape.inner)
    match shape.kind:
        case "number":
            assert shape.number
            return number_type(shape.number)
        case "bool":
            return "bool"
        case "string":
            return "std::string_view" if shape.borrows else "std::string"
        case "bytes":
            return "std::string_view" if shape.borrows else "std::vector<std::uint8_t>"
        case "list":
            return f"std::vector<{inner}>"
        case "array":
            return f"std::array<{inner}, {shape.length}>"
        case "map":
            return f"std::vector<std::pair<{inner}>>"
        case "optional":
            return f"std::optional<{inner}>"
        case "box":
            return f"std::shared_ptr<const {inner}>"
        case "named":
            return scope + shape.name
        case "tuple" | "foreign":
            raise TypeError("a schema chooses no types for C++")
        case _:
            assert_never(shape.kind)


def string(raw: bytes) -> str:
    """A `?` could start a trigraph, and a hex escape would run on."""
    spelled = (
        chr(b) if 32 <= b < 127 and b not in b'"\\?' else f"\\{b:03o}" for b in raw
    )
    return f'"{"".join(spelled)}"'


def byte_string(raw: bytes) -> str:
    return f"std::string_view({string(raw)}, {len(raw)})"


def integer(value: int) -> str:
    if -(2**63) < value < 2**64:
        return f"{value}{'u' * (value >= 2**63)}"
    if value == -(2**63):
        return f"({value + 1} - 1)"
    upper, lower = divmod(value % 2**128, 2**64)
    bits = f"(detail::uint128_t({upper}u) << 64 | {lower}u)"
    return bits if value >= 2**127 else f"detail::int128_t{bits}"


def scalar(shape: Shape, value: Any) -> str:
    if isinstance(shape.number, Integer):
        return integer(value)
    if isinstance(shape.number, Float):
        number, name = float_of(value, shape.number), number_type(shape.number)
        if math.isfinite(number):
            return repr(number) + "f" * (name == "float")
        which = "quiet_NaN" if math.isnan(number) else "infinity"
        return f"{'-' * (number < 0)}std::numeric_limits<{name}>::{which}()"
    if shape.kind == "bool":
        return str(value).lower()
    raw = value.encode() if shape.kind == "string" else bytes.fromhex(value)
    if shape.kind == "bytes" and not shape.borrows:
        return f"{type(shape, '')}{{{', '.join(map(str, raw))}}}"
    return f"{type(shape, '')}({string(raw)}{f', {len(raw)}' * (0 in raw)})"


def holding(shape: Shape, items: Sequence[str], scope: str) -> str:
    listed, name = ", ".join(items), type(shape, scope)
    if shape.kind == "box":
        return f"{name.replace('shared_ptr', 'make_shared', 1)}({listed})"
    if shape.kind == "optional":
        return f"{name}({'std::in_place, ' * bool(items)}{listed})"
    return f"{name}{{{{{listed}}}}}" if shape.kind == "array" else f"{name}{{{listed}}}"


def pair(key: str, item: str) -> str:
    return f"{{{key}, {item}}}"


def unlisted(enum: str, number: int) -> str:
    return f"static_cast<{enum}>({integer(number)})"


def is_inserted(struct: Struct, attribute: Attribute) -> bool:
    """Whether a version added this field before older ones.

    A marker then goes before it, or older positional initializers would fill it.
    """
    later = struct.attributes[struct.attributes.index(attribute) :]
    return is_newer(attribute.field, [each.field for each in later])


def is_newer(field: Field, others: Sequence[Field]) -> bool:
    """Whether a version stored one of the others before any stored this field."""
    return any((each.since or 0) < (field.since or 0) for each in others)


def instance(struct: Struct, fields: Mapping[str, str], scope: str) -> str:
    values = (
        "std::in_place, " * is_inserted(struct, each) + fields[each.name]
        for each in struct.attributes
    )
    record = f"{scope}{struct.name}{{{', '.join(values)}}}"
    return f"{scope}{struct.union}({record})" if struct.union else record


def place(holder: str | None, attribute: Attribute) -> str:
    return f"{holder or 'value'}.{attribute.name}"


def unboxed(place: str) -> str:
    return f"unboxed({place})"


def lent(local: str) -> str:
    return local


def codec(name: str, arguments: Sequence[str], declared: str = "") -> str:
    listed, named = ", ".join(arguments), name + f"<{declared}Codec>" * bool(declared)
    return f"{named}({listed})" if name in _FUNCTIONS else f"{named}{{{listed}}}"


def array(items: Sequence[str]) -> str:
    return f"std::array{{{', '.join(items)}}}"
