"""How many bytes the values of each type take, in one version of a format."""

from ..._model.nesting import inner_types_first
from ..._model.schema import Declaration, Enum, Field, Record, Schema
from ..._model.types import (
    Array,
    Bool,
    Float,
    Integer,
    Named,
    Optional,
    Type,
    mandatory,
)
from ..._model.versions import stored_in


class Sizes:
    """A size is None unless every value takes the same number of bytes."""

    def __init__(self, schema: Schema, version: int) -> None:
        self._schema, self._version = schema, version
        self._declared: dict[str, int | None] = {}
        for name in inner_types_first(stored_in(schema, version), held=mandatory):
            self._declared[name] = self._of_declaration(schema.types[name])

    def of(self, type_: Type) -> int | None:
        match type_:
            case Integer() | Float():
                return type_.encoding.size or None
            case Bool():
                return 1
            case Array(item, length):
                each = self.of(item) if length else 0
                return None if each is None else each * length
            case Optional(item) if self._schema.absent_enum(item):
                return self.of(item)
            case Named(name):
                return self._declared.get(name)
        return None

    def of_field(self, field: Field) -> int | None:
        if not field.is_in(self._version):
            return 0
        return self.of(field.type) if field.align == 1 else None

    def _of_declaration(self, each: Declaration) -> int | None:
        if isinstance(each, Record):
            fields = each.stored_fields()
            sizes = [self.of(each.bits)] if each.bits else [*map(self.of_field, fields)]
        elif isinstance(each, Enum):
            sizes = [self.of(each.width)]
        elif each.slots:
            sizes = [self.of(each.width), *(self.of(slot.type) for slot in each.slots)]
        else:
            return None
        return None if None in sizes else sum(filter(None, sizes))
