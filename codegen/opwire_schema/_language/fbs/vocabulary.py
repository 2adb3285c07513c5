"""The built-in types and attributes of the .fbs language."""

import math
from collections.abc import Callable

WIRE = "flatbuffers"  # of every schema in this language

# Our name for each type. `export` writes the first of those that mean the same.
TYPES = {
    "bool": "bool",
    "string": "string",
    "byte": "i8",
    "short": "i16",
    "int": "i32",
    "long": "i64",
    "ubyte": "u8",
    "ushort": "u16",
    "uint": "u32",
    "ulong": "u64",
    "float": "f32",
    "double": "f64",
    "float32": "f32",
    "float64": "f64",
    **{f"int{bits}": f"i{bits}" for bits in (8, 16, 32, 64)},
    **{f"uint{bits}": f"u{bits}" for bits in (8, 16, 32, 64)},
}

# What a float's default may be wrapped in, as in `rad(90)`.
FUNCTIONS: dict[str, Callable[[float], float]] = {
    "deg": lambda x: x / math.pi * 180,
    "rad": lambda x: x * math.pi / 180,
    **{f: getattr(math, f) for f in ("sin", "cos", "tan", "asin", "acos", "atan")},
}

NESTED = "nested_flatbuffer"
# Attributes of ours. flatc takes them only once they are declared.
WAS = "was"
UNUSED = "opwire_unused"  # the field only fills a gap between ids, and has no type

# A vector with one of these holds a buffer of its own, whose numbers must be aligned.
NESTED_ALIGNMENT = {NESTED: 16, "flexbuffer": 8}
UNSUPPORTED = "offset64", "vector64"
ATTRIBUTES = {
    *("bit_flags", "deprecated", "force_align", "id", "key", "required"),
    *NESTED_ALIGNMENT,
    *UNSUPPORTED,
    # These only steer flatc's generators, or its reading of JSON.
    *("csharp_partial", "hash", "idempotent", "original_order", "private", "shared"),
    *("cpp_ptr_type", "cpp_ptr_type_get", "cpp_str_flex_ctor", "cpp_str_type"),
    *("cpp_type", "native_custom_alloc", "native_default", "native_inline"),
    *("native_type", "native_type_pack_name", "streaming"),
}
