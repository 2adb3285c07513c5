"""C++'s words for types and values."""

import math
from collections.abc import Collection
from typing import Any

from ..._model.types import Float, Integer, Number
from ..compiled.names import Names
from ..compiled.plan import shortest
from ..compiled.shapes import Shape, storage_bits

RESERVED_TYPES: Collection[str] = {"DecodeError", "EncodeError", "I"}
# With the lower-case macros of compilers and system headers. Others are in capitals,
# which no name here is.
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
    puts raise rand read remove rename round sin sleep sqrt sync system tan tanh tm
    trunc uint ulong ushort write y0 y1
"""
RESERVED_NAMESPACES = {*KEYWORDS, *_GLOBALS.split()}


def number_type(number: Number) -> str:
    bits = storage_bits(number)
    if isinstance(number, Float):
        return "float" if bits == 32 else "double"
    name = f"{'u' * (not number.is_signed)}int{bits}_t"
    return f"detail::{name}" if bits == 128 else f"std::{name}"


def type(shape: Shape, names: Names, scope: str) -> str:
    if shape.number:
        return number_type(shape.number)
    inner = ", ".join(type(each, names, scope) for each in shape.inner)
    return {
        "bool": "bool",
        "string": "std::string",
        "bytes": "std::vector<std::uint8_t>",
        "list": f"std::vector<{inner}>",
        "array": f"std::array<{inner}, {shape.length}>",
        "map": f"std::vector<std::pair<{inner}>>",
        "optional": f"std::optional<{inner}>",
        "box": f"std::shared_ptr<const {inner}>",
        "named": scope + names.types.get(shape.name, ""),
    }[shape.kind]


def string(raw: bytes) -> str:
    """A `?` could start a trigraph, and a hex escape would run on."""
    spelled = (
        chr(b) if 32 <= b < 127 and b not in b'"\\?' else f"\\{b:03o}" for b in raw
    )
    return f'"{"".join(spelled)}"'


def integer(value: int, number: Integer) -> str:
    if -(2**63) < value < 2**64:
        return f"{value}{'u' * (value >= 2**63)}"
    if value == -(2**63):
        return f"({value + 1} - 1)"
    upper, lower = divmod(value % 2**128, 2**64)
    return f"{number_type(number)}(detail::uint128_t({upper}u) << 64 | {lower}u)"


def scalar(shape: Shape, value: Any) -> str:
    if isinstance(shape.number, Integer):
        return integer(value, shape.number)
    if isinstance(shape.number, Float):
        number, name = shortest(value, shape.number), number_type(shape.number)
        if math.isfinite(number):
            return repr(number) + "f" * (name == "float")
        which = "quiet_NaN" if math.isnan(number) else "infinity"
        return f"{'-' * (number < 0)}std::numeric_limits<{name}>::{which}()"
    if shape.kind == "string":
        raw = value.encode()
        return f"std::string({string(raw)}{f', {len(raw)}' * (0 in raw)})"
    if shape.kind == "bytes":
        return (
            f"std::vector<std::uint8_t>{{{', '.join(map(str, bytes.fromhex(value)))}}}"
        )
    return str(value).lower()


def holding(shape: Shape, items: list[str], type_: str) -> str:
    listed = ", ".join(items)
    if shape.kind == "box":
        return f"{type_.replace('shared_ptr', 'make_shared', 1)}({listed})"
    if shape.kind == "optional":
        return f"{type_}({'std::in_place, ' * bool(items)}{listed})"
    return (
        f"{type_}{{{{{listed}}}}}" if shape.kind == "array" else f"{type_}{{{listed}}}"
    )


def pair(key: str, item: str) -> str:
    return f"{{{key}, {item}}}"


def instance(union: str | None, name: str, fields: dict[str, str], scope: str) -> str:
    record = f"{scope}{name}{{{', '.join(fields.values())}}}"
    return f"{scope}{union}({record})" if union else record
