"""Facts about fields on the FlatBuffers wire: their slots, and what absence means."""

from ._model import (
    Default,
    Enum,
    Field,
    Named,
    Optional,
    Primitive,
    Schema,
    Type,
    Union,
    innermost,
)

_ZEROS = {"integer": 0, "float": 0.0, "bool": False}


def width_of(schema: Schema, type_: Type) -> int:
    """How many slots a field takes. A union's tag has one of its own."""
    return 2 if isinstance(schema.types.get(str(innermost(type_))), Union) else 1


def slots_of(schema: Schema, field: Field) -> range:
    assert field.slot is not None
    return range(field.slot + 1 - width_of(schema, field.type), field.slot + 1)


def is_scalar(schema: Schema, type_: Type) -> bool:
    """Whether a value lies in its table, and not behind a reference."""
    if isinstance(type_, Named):
        return isinstance(schema.types.get(type_.name), Enum)
    return isinstance(type_, Primitive) and type_.size is not None


def implied_default(schema: Schema, type_: Type) -> Default | None:
    """What an absent slot reads as, where the schema gives no default."""
    match type_:
        case Optional():
            return Default(None)
        case Primitive(kind=kind) if kind in _ZEROS:
            return Default(_ZEROS[kind])
        case Named(name) if isinstance(enum := schema.types.get(name), Enum):
            return next((Default(m.name) for m in enum.members if m.value == 0), None)
    return None
