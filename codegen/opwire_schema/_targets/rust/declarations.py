"""What stands above each Rust declaration: its docs, derives and attributes."""

import re
import textwrap
from collections.abc import Iterable

from ..._base.escapes import markdown
from ..._model.schema import Declaration, Declared, Enum, Schema, records_of
from ..compiled.names import spelled
from ..compiled.plan import notes
from ..compiled.shapes import Attribute, Shape, Shapes, Struct
from . import spelling

_WIDTH = 100
_HASHABLE = re.compile(
    r"[0-9]+|[ui](8|16|32|64|128|size)|bool|char|Box|Option|String|Vec"
    r"|(::)?(alloc|core|std)::(\w+::)*(NonZero\w*|BTreeMap|BTreeSet|VecDeque|PathBuf)"
)


def comment(paragraphs: Iterable[str], mark: str, indent: int) -> list[str]:
    width = _WIDTH - indent - len(mark) - 1
    text = "\n\n".join(textwrap.fill(markdown(each), width) for each in paragraphs)
    return [f"{mark} {line}".rstrip() for line in text.splitlines()]


class Declarations:
    """Lists those lines. Only a crate has the feature `serde`; a module has none."""

    def __init__(self, shapes: Shapes, has_serde: bool) -> None:
        self._shapes, self._has_serde = shapes, has_serde
        # Nothing is known of the traits of the owner's types.
        self._opaque = shapes.holding(
            lambda shape: shape.kind == "foreign" and not _is_hashable(shape.name),
            lambda struct: not all(_is_hashable(str(t)) for _, t in struct.unstored),
        )

    def above_type(self, declared: Declaration) -> list[str]:
        derives = ["Debug", "Clone", "PartialEq"]
        if isinstance(declared, Enum):
            derives += ["Copy", "Eq", "Hash", "PartialOrd", "Ord"]
        elif declared.name not in self._shapes.with_floats | self._opaque:
            derives += ["Eq", "Hash"]
        known = derives + ["Default"] * (not self._marks_default(declared))
        derives += (d for d in self._derives(declared) if _last(d) not in known)
        head = self._shapes.binding(self._shapes.schema)
        return [
            *comment(notes(declared), "///", 0),
            f"#[derive({', '.join(derives)})]",
            *self._if_serde("derive(serde::Serialize, serde::Deserialize)"),
            *(f"#[{each}]" for each in head.attributes),
            *self._attributes(declared),
        ]

    def above_case(self, case: Declared, held: Shape | None = None) -> list[str]:
        return comment(notes(case), "///", 4) + self._attributes(case, held)

    def above_field(self, attribute: Attribute, indent: int) -> list[str]:
        docs = comment(notes(attribute.field), "///", indent)
        return docs + self._attributes(attribute.field, attribute.shape)

    def above_constant(self, declared: Declared, indent: int = 4) -> list[str]:
        """The lines above an alias, or above a value of an open enum."""
        return comment(notes(declared), "///", indent) + self._plain(declared)

    def above_unstored(self) -> list[str]:
        return ["/// Not stored.", *self._if_serde("serde(skip)")]

    def has_default(self, struct: Struct) -> bool:
        """Where the schema derives `Default`, the schema's own defaults still hold."""
        is_derived = "Default" in map(_last, self._derives(struct.record))
        return is_derived or all(each.field.default for each in struct.attributes)

    def has_repr(self, enum: Enum) -> bool:
        """Whether the schema itself says how it lies in memory."""
        attributes = self._shapes.binding(enum).attributes
        return any(each.startswith("repr") for each in attributes)

    def needs_std(self) -> bool:
        """Whether the schema names a type of `std`."""
        shapes = self._shapes
        structs = [s for each in shapes.structs.values() for s in each]
        types = [str(type_) for struct in structs for _, type_ in struct.unstored]
        fields = (each.shape for struct in structs for each in struct.attributes)
        types += (spelling.type(shape, "") for shape in fields)
        return any("std::" in each for each in types)

    def _marks_default(self, declared: Declaration) -> bool:
        """Whether Rust can derive `Default` for it: a case has that attribute."""
        cases = declared.members if isinstance(declared, Enum) else records_of(declared)
        return any("default" in self._shapes.binding(c).attributes for c in cases)

    def _derives(self, declared: Declared) -> list[str]:
        holders: list[Schema | Declared] = [self._shapes.schema, declared]
        found = (d for each in holders for d in self._shapes.binding(each).derive)
        return [*dict.fromkeys(found)]

    def _attributes(self, declared: Declared, shape: Shape | None = None) -> list[str]:
        """serde keeps the schema's own names."""
        lines = self._plain(declared)
        if spelled(declared, spelling) != declared.name:
            lines += self._if_serde(f'serde(rename = "{declared.name}")')
        if shape and spelling.borrows(shape):
            lines += self._if_serde("serde(borrow)")
        return lines

    def _plain(self, declared: Declared) -> list[str]:
        lines = [f"#[{each}]" for each in self._shapes.binding(declared).attributes]
        if declared.deprecated is not None:
            lines.append(f"#[deprecated = {spelling.string(declared.deprecated)}]")
        return lines

    def _if_serde(self, attribute: str) -> list[str]:
        return [f'#[cfg_attr(feature = "serde", {attribute})]'] * self._has_serde


def _is_hashable(type_: str) -> bool:
    """Whether it is built from standard types that are known to have Eq and Hash."""
    return all(map(_HASHABLE.fullmatch, re.findall(r"[\w:]+", type_)))


def _last(path: str) -> str:
    return path.rpartition("::")[2]
