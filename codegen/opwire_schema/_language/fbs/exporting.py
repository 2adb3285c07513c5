"""Write a schema as one .fbs file."""

import json
from collections.abc import Iterator

from ..._base.problems import Location, Problem, SourceError, UserError
from ..._model.flags import number_in
from ..._model.nesting import structs_inner_first
from ..._model.schema import (
    Declared,
    Enum,
    Field,
    Record,
    Schema,
    Union,
    Variant,
    classes_of,
)
from ..._model.types import (
    Array,
    Bool,
    Bytes,
    Float,
    Integer,
    List,
    Named,
    Number,
    Optional,
    String,
    Type,
)
from ..._wires import layout_of, wire_of
from ..._wires.layout import Part
from .vocabulary import NESTED, TYPES, UNUSED, WAS, WIRE

_SPELLED = {ours: theirs for theirs, ours in reversed(TYPES.items())}


def as_fbs(schema: Schema) -> tuple[str, list[Problem]]:
    """The text, and a warning for what it leaves out. What changes bytes raises."""
    if schema.wire != WIRE:
        problem = f"a .fbs file cannot describe the {schema.wire} wire"
        raise UserError(f"{schema.file}: {problem}; it needs `wire: {WIRE}`")
    exporter = _Exporter(schema)
    text = "\n\n".join(exporter.blocks())
    if exporter.errors:
        raise SourceError(exporter.errors)
    return text, sorted(exporter.warnings.values())


def _doc(text: str, indent: str = "") -> str:
    return "".join(f"{indent}/// {line}".rstrip() + "\n" for line in text.splitlines())


def _spelled(type_: Type) -> str:
    match type_:
        case Optional(item):
            return _spelled(item)
        case List(item):
            return f"[{_spelled(item)}]"
        case Array(item, length):
            return f"[{_spelled(item)}:{length}]"
        case Bytes():
            return "[ubyte]"
    return type_.name if isinstance(type_, Named) else _SPELLED[str(type_)]


class _Exporter:
    def __init__(self, schema: Schema) -> None:
        self.schema, self.layout = schema, layout_of(schema)
        self.errors: list[Problem] = []
        self.warnings: dict[str, Problem] = {}  # the first of each kind
        self.attributes: set[str] = set()  # of ours, which flatc needs declared

    def leave_out(self, at: Location, what: str) -> None:
        message = f"a .fbs file cannot say {what}; it is left out, here and elsewhere"
        self.warnings.setdefault(what, Problem(at, message))

    def refuse(self, declared: Declared, message: str) -> None:
        self.errors.append(Problem(declared.at, f"{declared.name}: {message}"))

    def blocks(self) -> Iterator[str]:
        """flatc needs an enum, a union or a struct to be declared before its use."""
        schema = self.schema
        declared = sorted(schema.types.values(), key=lambda each: each.at)
        records = [record for each in declared for record in classes_of(each)]
        body = [self.enum(each) for each in declared if isinstance(each, Enum)]
        body += map(self.record, structs_inner_first(schema))
        body += (self.union(each) for each in declared if isinstance(each, Union))
        body += (
            self.record(each)
            for each in records
            if not each.is_struct and not (isinstance(each, Variant) and each.holds)
        )
        if schema.is_size_prefixed:
            yield "// Its files are size-prefixed: read them with --size-prefixed."
        yield f"{_doc(schema.doc)}namespace {schema.package};"
        yield from (f'attribute "{each}";' for each in sorted(self.attributes))
        yield from body
        if magic := schema.magic:
            if magic.is_optional:
                self.leave_out(magic.at, "that the identifier is optional")
            try:
                yield f"file_identifier {json.dumps(magic.value.decode())};"
            except UnicodeDecodeError:
                self.errors.append(
                    Problem(magic.at, "magic: flatc needs it to be UTF-8")
                )
        if schema.is_size_prefixed and not schema.loading.is_size_prefixed:
            message = (
                "size_prefixed: a .fbs file cannot say it, and its readers would take "
                "the size for the root's offset; give --size-prefixed to `export`, and "
                "from then on to flatc and to each command that reads the .fbs file"
            )
            self.errors.append(Problem(schema.package_at, message))
        if schema.has_root:
            yield f"root_type {schema.root};"

    def head(self, kind: str, declared: Declared, base: str = "", *marks: str) -> str:
        if declared.name in TYPES:
            self.refuse(declared, "it is a built-in type of .fbs files; rename it")
        line = f"{kind} {declared.name}{base}{self.marks(declared, *marks)} {{"
        return _doc(declared.doc) + line

    def marks(self, declared: Declared, *given: str) -> str:
        if not declared.name.isascii():
            self.refuse(declared, "a name in a .fbs file is ASCII; rename it")
        marks = [*filter(None, given)]
        if declared.deprecated is not None:
            marks.append("deprecated")
        if declared.was:
            self.attributes.add(WAS)
            marks.append(f"was: {json.dumps(', '.join(declared.was))}")
        return f" ({', '.join(marks)})" if marks else ""

    def choice(self, choice: Enum | Union) -> None:
        if choice.fallback:
            self.leave_out(choice.at, "`fallback`")
        if choice.reserved:
            self.leave_out(choice.at, "`reserved`")

    def enum(self, enum: Enum) -> str:
        self.choice(enum)
        if not enum.is_open:
            self.leave_out(enum.at, "that an enum refuses unlisted numbers")
        base = f" : {_spelled(enum.width)}"
        lines = [self.head("enum", enum, base, "bit_flags" * enum.is_flags)]
        for each in enum.members:
            number = each.value.bit_length() - 1 if enum.is_flags else each.value
            lines.append(
                f"{_doc(each.doc, '  ')}  {each.name} = {number}{self.marks(each)},"
            )
            if each.also and each is enum.members[0]:
                self.leave_out(each.at, "a second name for an enum's lowest value")
            elif all(name.isascii() for name in each.also):
                lines += (f"  {name} = {number}," for name in each.also)
            else:
                self.refuse(each, "a name in a .fbs file is ASCII; rename its `also`")
        return "\n".join([*lines, "}"])

    def union(self, union: Union) -> str:
        self.choice(union)
        lines = [self.head("union", union)]
        for each in union.variants:
            if each.operands is not None or each.group is not None:
                self.leave_out(each.at, "`operands`, `results` or `group`")
            held = f": {each.holds}" if each.holds and not each.is_shared else ""
            doc = _doc(each.doc, "  ") if each.holds else ""  # or else its table has it
            lines.append(f"{doc}  {each.name}{held} = {each.tag}{self.marks(each)},")
        return "\n".join([*lines, "}"])

    def record(self, record: Record) -> str:
        parts = self.layout.parts_of(record)
        slots = [slot for part in parts for slot in part.slots]
        has_ids = slots != list(range(len(slots)))
        align = self.layout.structs[record.name].align if record.align != 1 else None
        kind = "struct" if record.is_struct else "table"
        lines = [self.head(kind, record, "", f"force_align: {align}" if align else "")]
        names = {field.name for field in record.fields}
        for part in parts:
            if len(part.slots) == 2 and (tag := f"{part.field.name}_type") in names:
                self.refuse(part.field, f"flatc calls its tag {tag}; rename that field")
            lines.append(self.field(part, has_ids))
        for slot in sorted(set(range(max(slots, default=0))) - set(slots)):
            name = f"unused_{slot}"
            while name in names:
                name += "_"
            self.attributes.add(UNUSED)
            # The widest scalar, so that not even flatc's JSON cuts a stored one short.
            lines.append(f"  {name}: ulong (id: {slot}, deprecated, {UNUSED});")
        return "\n".join([*lines, "}"]) if parts else f"{lines[0]}}}"

    def field(self, part: Part, has_ids: bool) -> str:
        field = part.field
        held = self.schema.types.get(str(field.type), field.type)
        is_scalar = isinstance(held, Number | Bool | Enum)
        if field.is_explicit:
            self.leave_out(field.at, "`explicit`")
        if isinstance(held, List) and str(held.item) == "u8":
            self.leave_out(field.at, "list<u8> apart from bytes")
        is_required = bool(part.slots) and not field.default
        if is_required and is_scalar:
            self.leave_out(field.at, "that an enum with no value 0 must be stored")
        marks = self.marks(
            field,
            f"id: {part.slots[-1]}" if has_ids else "",
            "required" * (is_required and not is_scalar),
            "key" * field.is_key,
            f"force_align: {field.align}" * (field.align != 1 or bool(field.nested)),
            f'{NESTED}: "{field.nested}"' * bool(field.nested),
        )
        default = " = null" if is_required and is_scalar else self.default(field)
        line = f"  {field.name}: {_spelled(field.type)}{default}{marks};"
        return _doc(field.doc, "  ") + line

    def default(self, field: Field) -> str:
        type_ = field.type.item if isinstance(field.type, Optional) else field.type
        held = self.schema.types.get(str(type_), type_)
        if isinstance(field.type, Optional):
            return " = null" * isinstance(held, Number | Bool | Enum)
        implied = wire_of(self.schema).implied_default(self.schema, field.type)
        if not field.default or repr(field.default) == repr(implied):
            return ""
        match held, value := field.default.value:
            case Enum() as enum, list() as flags:
                return f" = {number_in(enum, flags)}"
            case Integer() | Float() | Enum(), _:
                return f" = {value}"
            case Bool() | String(), _ if value != "0":  # to flatc, "0" is no default
                return f" = {json.dumps(value)}"
            case Bytes() | List(), "" | []:
                return " = []"
        self.refuse(
            field, f"a .fbs file has no such default for {field.type}; make it optional"
        )
        return ""
