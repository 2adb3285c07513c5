"""How many bytes the values of each type take, in one version of a format."""

from typing import assert_never

from ..._model.nesting import inner_types_first
from ..._model.schema import Declaration, Enum, Field, Record, Schema
from ..._model.types import (
    Array,
    Bool,
    Bytes,
    Counted,
    Exactly,
    Float,
    Integer,
    List,
    Map,
    Named,
    Optional,
    Sized,
    String,
    Type,
)
from ..._model.versions import stored_in


def _in_place(type_: Type) -> Type:
    """The declared type, if any, on whose size this one's depends."""
    match type_:
        case Sized():
            return Bool()
        case Array(item, length) | List(item, Counted(int(length))) if length:
            return _in_place(item)
    return type_


class Sizes:
    """The bytes that each type takes, or None where its values differ in size."""

    def __init__(self, schema: Schema, version: int) -> None:
        self._schema, self._version = schema, version
        self._declared: dict[str, int | None] = {}
        self._empty: set[str] = set()
        for name in inner_types_first(stored_in(schema, version), held=_in_place):
            self._declared[name] = self._of_declaration(each := schema.types[name])
            if isinstance(each, Record) and not each.bits:
                fields = (f for f in each.stored_fields() if f.is_in(version))
                if all(f.tag is not None or self.may_be_empty(f.type) for f in fields):
                    self._empty.add(name)

    def may_be_empty(self, type_: Type) -> bool:
        """Whether some value may take no bytes, other than by a `rest`."""
        match type_:
            case Array(item, length):
                return not length or self.may_be_empty(item)
            case Optional():
                return type_.condition is not None
            case Named(name):
                return name in self._empty
            case String(Counted()) | Bytes(Counted()) | Sized(_, Counted()):
                return not self.of(type_)
            case List(item, Counted(int(count))):
                return not count or self.may_be_empty(item)
            case List(_, Counted()) | Map(_, _, Counted()):
                return True
            case (
                Integer()
                | Float()
                | Bool()
                | String()
                | Bytes()
                | Sized()
                | List()
                | Map()
            ):
                return self.of(type_) == 0
            case _:
                assert_never(type_)

    def of(self, type_: Type) -> int | None:
        match type_:
            case Integer() | Float():
                return type_.encoding.size or None
            case Bool():
                return 1
            case String(Exactly(size)) | Bytes(Exactly(size)):
                return size
            case (
                String(Counted(int(size)))
                | Bytes(Counted(int(size)))
                | Sized(_, Counted(int(size)))
            ):
                return size
            case Array(item, length):
                each = self.of(item) if length else 0
                return None if each is None else each * length
            case Optional(item) if self._schema.absent_enum(item):
                return self.of(item)
            case Named(name):
                return self._declared.get(name)
            case String() | Bytes() | Sized() | List() | Map() | Optional():
                return None
            case _:
                assert_never(type_)

    def of_field(self, field: Field) -> int | None:
        if not field.is_in(self._version):
            return 0
        if field.pad_before or field.pad_after or field.tag is not None:
            return None
        return 0 if field.bits else self.of(field.type)

    def _of_declaration(self, each: Declaration) -> int | None:
        if isinstance(each, Record):
            sizes = [*map(self.of_field, each.stored_fields())]
            sizes += [self.of(each.bits)] if each.bits else []
        elif isinstance(each, Enum):
            sizes = [self.of(each.width)]
        elif each.slots:
            sizes = [self.of(each.width), *(self.of(slot.type) for slot in each.slots)]
        else:
            return None
        return None if None in sizes else sum(filter(None, sizes))
