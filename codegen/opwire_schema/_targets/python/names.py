"""What the schema's names are called in Python.

A name is kept wherever Python allows it, also when it hides a builtin. It is the
generated code that steps aside: see `scope`.
"""

import keyword
from collections.abc import Collection, Iterable

from ..._model.schema import Enum, Record, Schema, Union, classes_of

# What the classes module borrows, by the module that it comes from.
BORROWED = {
    **dict.fromkeys(("bool", "bytes", "float", "int", "str", "tuple"), "builtins"),
    "property": "builtins",
    **dict.fromkeys(("Iterable", "Mapping"), "collections.abc"),
    **dict.fromkeys(
        ("TYPE_CHECKING", "ClassVar", "TypeAlias", "Union", "final"), "typing"
    ),
}

_PACKAGE_NAMES = frozenset(
    {"DecodeError", "EncodeError", "NestedNone", "annotations", "uses_engine"}
    | {"serialize", "deserialize", "to_dict", "from_dict", "hex_encode", "hex_decode"}
    | {"thawed"}
)
_CLASS_NAMES = frozenset(
    {"TAG", "GROUP", "OPERANDS", "RESULTS", "_F32_FIELDS", "_FIELD_TYPES", "_SETTERS"}
    | {"_accept", "_put", "_self", "_types", "_values", "_unknown", "_HIDDEN"}
    | {f"_{name}" for name in BORROWED}
)
_ENUM_NAMES = frozenset({"mro"})


def import_module_name(imported: Schema) -> str:
    return f"_from_{imported.package}"


class Names:
    def __init__(self, schema: Schema) -> None:
        self._members: dict[str, dict[str, str]] = {}
        self._fields: dict[str, dict[str, str]] = {}
        # Each imported class: the module of ours that brings it, and its name there.
        self.imported: dict[str, tuple[str, str]] = {}
        for other in schema.imports:
            theirs, module = Names(other), import_module_name(other)
            self.imported |= {name: (module, c) for name, c in theirs.classes.items()}
            self._members |= theirs._members
            self._fields |= theirs._fields

        declared = [alias.name for alias in schema.own_aliases()]
        for declaration in schema.own_types():
            declared.append(declaration.name)
            if isinstance(declaration, Union):
                declared += [variant.name for variant in classes_of(declaration)]
            elif isinstance(declaration, Enum):
                names = (n for m in declaration.members for n in (m.name, *m.also))
                self._members[declaration.name] = spell(names, _ENUM_NAMES, "_")
        taken = _PACKAGE_NAMES | ({"version_of"} if schema.version else set())
        self.classes: dict[str, str] = spell(declared, taken, "_")
        reserved = _CLASS_NAMES | {*map(import_module_name, schema.imports)}
        self._fields |= {
            record.name: spell((f.name for f in record.fields), reserved, "__")
            for record in schema.records()
        }

    def fields(self, record: Record) -> dict[str, str]:
        return self._fields[record.name]

    def members(self, enum: Enum) -> dict[str, str]:
        return self._members[enum.name]


def spell(
    names: Iterable[str], reserved: Collection[str], private: str
) -> dict[str, str]:
    """A keyword or `reserved` name gains a `_`, and a `private` prefix an `x`."""

    def is_usable(name: str) -> bool:
        return not (
            keyword.iskeyword(name) or name in reserved or name.startswith(private)
        )

    spelled = {name: name for name in names}
    taken = set(filter(is_usable, spelled))
    for name in sorted(spelled.keys() - taken):
        python = f"x{name}" if name.startswith(private) else f"{name}_"
        while python in taken or not is_usable(python):
            python += "_"
        taken.add(python)
        spelled[name] = python
    return spelled
