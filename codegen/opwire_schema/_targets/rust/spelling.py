"""Rust's words for types and values."""

import math
from collections.abc import Collection, Mapping, Sequence
from typing import Any, assert_never

from ..._model.bindings import Language
from ..._model.types import Float, Number
from ..compiled.names import snake_case
from ..compiled.shapes import Attribute, Shape, Struct, storage_bits
from ..compiled.values import float_of

KEY: Language = "rust"
TITLE = "Rust"
NESTS_VARIANTS = True
RESERVED_TYPES: Collection[str] = {
    *("Box", "Option", "Result", "String", "Vec"),
    *("Some", "None", "Ok", "Err", "DecodeError", "EncodeError"),
}
_KEYWORDS = """
    Self _ abstract as async await become box break const continue crate do dyn else
    enum extern false final fn for gen if impl in let loop macro match mod move mut
    override priv pub ref return self static struct super trait true try type typeof
    unsafe unsized use virtual where while yield
"""
KEYWORDS: Collection[str] = {*_KEYWORDS.split()}
_BUILT_IN_CRATES = "alloc", "core", "proc_macro", "serde", "std", "test"
RESERVED_PACKAGES: Collection[str] = {*KEYWORDS, *_BUILT_IN_CRATES}
_LITERAL_WIDTH = 40  # of a struct's fields on one line

package_case = snake_case


def number_type(number: Number) -> str:
    letter = "f" if isinstance(number, Float) else "i" if number.is_signed else "u"
    return f"{letter}{storage_bits(number)}"


def borrows(shape: Shape) -> bool:
    """Whether its type names the lifetime of the input."""
    return any(part.borrows for part in shape.parts())


def type(shape: Shape, scope: str) -> str:
    inner = ", ".join(type(each, scope) for each in shape.inner)
    match shape.kind:
        case "number":
            assert shape.number
            return shape.name or number_type(shape.number)
        case "bool":
            return "bool"
        case "string":
            return "&'a str" if shape.borrows else "String"
        case "bytes":
            return "&'a [u8]" if shape.borrows else "Vec<u8>"
        case "list":
            return f"Vec<{inner}>"
        case "array":
            return f"[{inner}; {shape.length}]"
        case "map":
            return f"Vec<({inner})>"
        case "optional":
            return f"Option<{inner}>"
        case "box":
            return f"Box<{inner}>"
        case "named":
            return scope + shape.name + "<'a>" * shape.borrows
        case "tuple":
            [array] = shape.inner
            return _tuple([type(array.inner[0], scope)] * (array.length or 0))
        case "foreign":
            return shape.name
        case _:
            assert_never(shape.kind)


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


def integer(value: int) -> str:
    return str(value)


def scalar(shape: Shape, value: Any) -> str:
    if isinstance(shape.number, Float):
        number, name = float_of(value, shape.number), number_type(shape.number)
        if math.isfinite(number):
            return repr(number).replace("e+", "e")
        which = "NAN" if math.isnan(number) else "INFINITY"
        return f"{name}::{'NEG_' * (number < 0)}{which}"
    if shape.kind == "string":
        return string(value) if shape.borrows else f"String::from({string(value)})"
    if shape.kind == "bytes":
        method = "as_slice" if shape.borrows else "to_vec"
        return f"{byte_string(bytes.fromhex(value))}.{method}()"
    return str(value).lower()


def holding(shape: Shape, items: Sequence[str], scope: str) -> str:
    listed = ", ".join(items)
    if shape.kind == "foreign":
        stored = type(shape.inner[0], scope)
        converted = f"core::convert::TryFrom::<{stored}>::try_from({listed})"
        return f'{converted}.unwrap_or_else(|_| panic!("the default does not convert"))'
    forms = {
        "optional": f"Some({listed})" if items else "None",
        "box": f"Box::new({listed})",
        "array": f"[{listed}]",
        "tuple": _tuple(items),
    }
    return forms.get(shape.kind, f"vec![{listed}]")


def pair(key: str, item: str) -> str:
    return _tuple([key, item])


def unlisted(enum: str, number: int) -> str:
    return f"{enum}({number})"


def instance(struct: Struct, fields: Mapping[str, str], scope: str) -> str:
    parts = [f"{name}: {value}" for name, value in fields.items()]
    return _braced(struct, [*parts, *_unstored(struct)], scope, width=math.inf)


def built(struct: Struct) -> str:
    """Spell a struct whose fields are in their local variables."""
    return _braced(struct, [*_locals(struct), *_unstored(struct)], "t::")


def pattern(struct: Struct) -> str:
    """Spell the pattern that puts a struct's fields into their local variables."""
    return _braced(struct, _locals(struct) + [".."] * bool(struct.unstored), "t::")


def reader_name(variant: Struct) -> str:
    return f"read_{variant.union}__{variant.name}"


def place(holder: str | None, attribute: Attribute) -> str:
    if holder is None:
        return attribute.local
    return f"&{holder.removeprefix('&')}.{attribute.name}"


def unboxed(place: str) -> str:
    return place


def lent(local: str) -> str:
    return f"&{local}"


def codec(name: str, arguments: Sequence[str], declared: str = "") -> str:
    """Rust infers the declared type, except as the stored side of a conversion."""
    name = f"As::<{declared}, _>::new" if name == "As" else name
    return f"{name}({', '.join(arguments)})" if arguments else name


def array(items: Sequence[str]) -> str:
    return f"[{', '.join(items)}]"


def _tuple(items: Sequence[str]) -> str:
    return f"({', '.join(items)}{',' * (len(items) == 1)})"


def _locals(struct: Struct) -> list[str]:
    return [a.name + f": {a.local}" * (a.local != a.name) for a in struct.attributes]


def _unstored(struct: Struct) -> list[str]:
    return [f"{name}: core::default::Default::default()" for name, _ in struct.unstored]


def _braced(
    struct: Struct, parts: list[str], scope: str, width: float = _LITERAL_WIDTH
) -> str:
    path = scope + "::".join(filter(None, [struct.union, struct.name]))
    text = scope + struct.shared.name if struct.shared else path
    if len(listed := ", ".join(parts)) > width:
        text += " {\n    " + ",\n    ".join(parts) + "," * (parts[-1] != "..") + "\n}"
    elif parts:
        text += f" {{ {listed} }}"
    return f"{path}({text})" if struct.shared else text
