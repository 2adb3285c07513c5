"""Rust's words for types and values."""

import math
from collections.abc import Collection
from typing import Any

from ..._model.types import Float, Integer, Number
from ..compiled.names import Names
from ..compiled.plan import shortest
from ..compiled.shapes import Shape, storage_bits

RESERVED_TYPES: Collection[str] = {
    *("Self", "Box", "Option", "Result", "String", "Vec"),
    *("Some", "None", "Ok", "Err", "DecodeError", "EncodeError"),
}
_KEYWORDS = """
    abstract as async await become box break const continue crate do dyn else enum
    extern false final fn for gen if impl in let loop macro match mod move mut override
    priv pub ref return self static struct super trait true try type typeof unsafe
    unsized use virtual where while yield
"""
KEYWORDS: Collection[str] = {*_KEYWORDS.split()}


def number_type(number: Number) -> str:
    letter = "f" if isinstance(number, Float) else "i" if number.is_signed else "u"
    return f"{letter}{storage_bits(number)}"


def type(shape: Shape, names: Names, scope: str) -> str:
    if shape.number:
        return number_type(shape.number)
    inner = ", ".join(type(each, names, scope) for each in shape.inner)
    return {
        "bool": "bool",
        "string": "String",
        "bytes": "Vec<u8>",
        "list": f"Vec<{inner}>",
        "array": f"[{inner}; {shape.length}]",
        "map": f"Vec<({inner})>",
        "optional": f"Option<{inner}>",
        "box": f"Box<{inner}>",
        "named": scope + names.types.get(shape.name, ""),
    }[shape.kind]


def string(text: str) -> str:
    def escaped(char: str) -> str:
        if char in '"\\':
            return f"\\{char}"
        return char if " " <= char <= "~" else f"\\u{{{ord(char):x}}}"

    return f'"{"".join(map(escaped, text))}"'


def byte_string(raw: bytes) -> str:
    spelled = (
        chr(b) if 32 <= b < 127 and b not in b'"\\' else f"\\x{b:02x}" for b in raw
    )
    return f'b"{"".join(spelled)}"'


def integer(value: int, number: Integer) -> str:
    return str(value)


def scalar(shape: Shape, value: Any) -> str:
    if isinstance(shape.number, Float):
        number, name = shortest(value, shape.number), number_type(shape.number)
        if math.isfinite(number):
            return repr(number).replace("e+", "e")
        which = "NAN" if math.isnan(number) else "INFINITY"
        return f"{name}::{'NEG_' * (number < 0)}{which}"
    if shape.kind == "string":
        return f"String::from({string(value)})"
    if shape.kind == "bytes":
        return f"{byte_string(bytes.fromhex(value))}.to_vec()"
    return str(value).lower()


def holding(shape: Shape, items: list[str], type_: str) -> str:
    listed = ", ".join(items)
    if shape.kind == "optional":
        return f"Some({listed})" if items else "None"
    forms = {"box": f"Box::new({listed})", "array": f"[{listed}]"}
    return forms.get(shape.kind, f"vec![{listed}]")


def pair(key: str, item: str) -> str:
    return f"({key}, {item})"


def instance(union: str | None, name: str, fields: dict[str, str], scope: str) -> str:
    path = scope + (f"{union}::{name}" if union else name)
    listed = ", ".join(f"{field}: {value}" for field, value in fields.items())
    return f"{path} {{ {listed} }}" if fields else path
