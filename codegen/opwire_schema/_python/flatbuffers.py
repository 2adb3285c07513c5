"""Work out the table of layouts that the FlatBuffers reader and writer follow."""

from .._model import (
    Declaration,
    Enum,
    Field,
    List,
    Optional,
    Record,
    Schema,
    Union,
    cases_of,
    innermost,
)
from .literals import string
from .names import Names
from .scope import OutsideScope


def describe_flatbuffers(schema: Schema, names: Names) -> dict[str, object]:
    scope = OutsideScope(schema, names)
    head = [f"root={string(str(schema.root))}"]
    if magic := schema.magic:
        head.append(f"identifier={magic.value!r}")
        head.append(f"checks_identifier={not magic.is_optional}")
    return {"head": head, "entries": [_entry(t, scope) for t in schema.own_types()]}


def _entry(declaration: Declaration, scope: OutsideScope) -> str:
    # A last comma has black keep a part to a line, so that one more is one more line.
    name = string(declaration.name)
    if isinstance(declaration, Record):
        spelled = scope.names.fields(declaration)
        fields = "".join(
            f", {_field(field, spelled[field.name], scope)}"
            for field in declaration.fields
        )
        cls = scope.declared(declaration.name)
        return f"flat.Table({name}, {cls}{fields}{',' * bool(fields)})"
    if isinstance(declaration, Enum):
        cls, width = scope.declared(declaration.name), string(declaration.width.name)
        return f"flat.Enum({name}, {cls}, {width}{_fallback(declaration)})"
    variants = "".join(f"{v.tag}: {_entry(v, scope)}," for v in declaration.variants)
    return f"flat.Union({name}, {{{variants}}}{_fallback(declaration)})"


def _fallback(choice: Enum | Union) -> str:
    cases = cases_of(choice).items()
    return "".join(f", fallback={n}" for n, c in cases if c.name == choice.fallback)


def _field(field: Field, attribute: str, scope: OutsideScope) -> str:
    arguments = [
        str(field.slot),
        string(field.name),
        string(innermost(field.type).name),
    ]
    present = field.type.item if isinstance(field.type, Optional) else field.type
    if isinstance(present, List):
        arguments.append("is_list=True")
    if field.default:
        arguments.append(f"default={scope.value(field.type, field.default.value)}")
    if attribute != field.name:
        arguments.append(f"attribute={string(attribute)}")
    return f"flat.Field({', '.join(arguments)})"
