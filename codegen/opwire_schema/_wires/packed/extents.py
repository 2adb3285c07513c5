"""Check that a reader can tell where each value ends, and a writer where it starts."""

from collections import defaultdict
from collections.abc import Callable, Iterator

from ..._model.schema import Field, Record, Schema, Union, records_of
from ..._model.types import (
    Array,
    Counted,
    Integer,
    List,
    Map,
    Named,
    Optional,
    Rest,
    Sized,
    Type,
    innermost,
    parts_of_type,
)
from ..interface import Finding
from .sizes import Sizes

_ENCLOSE = "wrap it in sized<...>"


def check_extents(schema: Schema, version: int) -> Iterator[Finding]:
    return _Extents(schema, version).findings()


class _Extents:
    """Finds the open types: those that a `rest` can take to their sized part's end."""

    def __init__(self, schema: Schema, version: int) -> None:
        self._schema, self._version = schema, version
        self._sizes = Sizes(schema, version)
        self._open = self._spread(
            lambda owner, field: not _has_size(owner) and _tail(field.type)
        )
        self._aligned = self._spread(
            lambda owner, field: bool(field.pad_after) or innermost(field.type)
        )
        # Open types that can also be empty, such as a `list<T, rest>` and no more.
        self._bare = self._spread(self._bare_tail)

    def findings(self) -> Iterator[Finding]:
        for at, path, whole in self._schema.written_types():
            for type_ in parts_of_type(whole):
                yield from ((at, path, fault) for fault in self._type_faults(type_))
        for each in self._schema.own_types():
            size = each.size if isinstance(each, Union) else None
            if size and _is_varint(size.type) and each.name in self._aligned:
                yield each.at, each.name, _circular(size.type)
        for record in self._schema.records():
            yield from self._field_findings(record)

    def _field_findings(self, record: Record) -> Iterator[Finding]:
        fields = self._fields(record)
        for field, following in zip(fields, [*fields[1:], None], strict=False):
            path, is_open = f"{record.name}.{field.name}", self._is_open(field.type)
            if is_open and following:
                message = (
                    f"it follows {field.name}, whose {field.type} takes all the bytes "
                    f"that remain; move {field.name} to the end, or {_ENCLOSE}"
                )
                yield following.at, f"{record.name}.{following.name}", message
            elif is_open and field.pad_after:
                message = f"{field.type} would read its own padding; {_ENCLOSE}"
                yield field.at, path, message
            elif field.pad_after and self._sizes.of(field.type) == 0:
                yield field.at, path, "it takes no bytes; align the field before it"
            if field.tag is not None and (empty := self._taken_for_none(field.type)):
                message = f"{empty} may take no bytes, and would read as none"
                yield field.at, path, f"{message}; use `if` in place of `rest`"

    def _taken_for_none(self, type_: Type) -> str | None:
        """In `optional<U, rest>`, a variant that is empty without its tag."""
        for outer in parts_of_type(type_):
            if isinstance(outer, Optional) and outer.is_rest:
                union = self._schema.named(outer.item)
                if isinstance(union, Union) and not (union.size or union.slots):
                    empty = filter(self._is_bare_variant, union.variants)
                    return next((each.name for each in empty), None)
        return None

    def _is_bare_variant(self, variant: Record) -> bool:
        fields = self._fields(variant)
        is_empty = all(f.tag is not None or self._may_be_empty(f.type) for f in fields)
        return is_empty and not variant.bits

    def _type_faults(self, type_: Type) -> Iterator[str]:
        if isinstance(type_, List | Array | Map):
            keys = [type_.key] if isinstance(type_, Map) else []
            for item in (*keys, type_.item):
                if self._is_open(item):
                    yield f"the first {item} would take all that remains; {_ENCLOSE}"
        match type_:
            case List(item, Rest()) if self._sizes.may_be_empty(item):
                yield f"{item} takes no bytes, so `rest` cannot count it; give a length"
            case Optional(
                Sized(_, Counted()) as item, is_rest=True
            ) if self._may_be_empty(item):
                yield "a `size` of 0 would read as none; use `if` in place of `rest`"
            case Optional(item, is_rest=True) if self._may_be_empty(item):
                yield f"an empty {item} would read as none; remove the outer `rest`"
            case Sized(item, Counted()) if str(innermost(item)) in self._aligned:
                yield "a part with `size` cannot hold a field with `align`; use `pad`"
            case Sized(item, Integer() as prefix) if _is_varint(prefix):
                if str(innermost(item)) in self._aligned:
                    yield _circular(prefix)

    def _fields(self, record: Record) -> list[Field]:
        return [each for each in record.stored_fields() if each.is_in(self._version)]

    def _is_open(self, type_: Type) -> bool:
        tail = _tail(type_)
        return tail is True or (isinstance(tail, Named) and tail.name in self._open)

    def _may_be_empty(self, type_: Type) -> bool:
        is_bare = isinstance(type_, Named) and type_.name in self._bare
        return is_bare or _is_rest(type_) or self._sizes.may_be_empty(type_)

    def _bare_tail(self, owner: object, field: Field) -> object:
        if not isinstance(owner, Record) or owner.bits:
            return None
        if not (_is_rest(field.type) or str(field.type) in self._open):
            return None
        others = (each for each in self._fields(owner) if each is not field)
        is_alone = all(
            each.tag is not None or self._sizes.may_be_empty(each.type)
            for each in others
        )
        return is_alone and (_is_rest(field.type) or field.type)

    def _spread(self, cause: Callable[[object, Field], object]) -> set[str]:
        """The types with a field whose `cause` is True, or is a type in the result."""
        holders: defaultdict[str, list[str]] = defaultdict(list)
        found = []
        for name, owner in self._schema.types.items():
            for record in (r for r in records_of(owner) if r.is_in(self._version)):
                for because in (cause(owner, f) for f in self._fields(record)):
                    if because is True:
                        found.append(name)
                    elif isinstance(because, Named):
                        holders[because.name].append(name)
        for name in found:  # which grows meanwhile
            found += holders.pop(name, ())
        return set(found)


def _has_size(owner: object) -> bool:
    return isinstance(owner, Union) and bool(owner.size)


def _is_rest(type_: Type) -> bool:
    if isinstance(type_, Optional):
        return type_.is_rest
    return getattr(type_, "length", None) == Rest()


def _tail(type_: Type) -> bool | Named:
    """Whether a type is open, or the declared type on which that depends."""
    while isinstance(type_, Optional) and not type_.is_rest:
        type_ = type_.item
    return type_ if isinstance(type_, Named) else _is_rest(type_)


def _is_varint(number: Integer) -> bool:
    return not number.encoding.size


def _circular(size: Integer) -> str:
    return (
        f"it holds a field with `align`, whose padding and the width of a {size} size "
        "would depend on each other; use a size of fixed width, or remove `align`"
    )
