"""Work out the text of the generated classes, for `types.py.j2` to lay out."""

from dataclasses import dataclass, replace

from ..._model.schema import (
    Alias,
    Declaration,
    Declared,
    Enum,
    Field,
    Record,
    Schema,
    Signature,
    Union,
    Variant,
    classes_of,
    records_of,
)
from ..._model.types import (
    Array,
    Bool,
    Bytes,
    Fixed,
    Float,
    Integer,
    List,
    Map,
    Named,
    Optional,
    Primitive,
    String,
    Type,
    innermost,
    is_f32,
)
from ..._model.versions import spell_versions
from . import literals
from .formatting import WIDTH
from .names import Names
from .scope import Scope

_MOST_ALTERNATIVES = 1000  # Python and its tools recurse on each `|`


def support_name(primitive: Primitive) -> str:
    """A primitive's name in the support modules, which is alike for any encoding."""
    match primitive:
        case Integer() | Float():
            return str(replace(primitive, encoding=Fixed(primitive.bits // 8)))
    return {Bool: "boolean", String: "string", Bytes: "blob"}[type(primitive)]


@dataclass(frozen=True, slots=True)
class Attribute:
    name: str
    annotation: str
    wire_type: str
    doc: str | None
    stored: str  # what `__init__` makes of its argument
    if_deprecated: list[str]  # the lines that a type checker sees in its place


@dataclass(frozen=True, slots=True)
class Class:
    name: str
    doc: str
    deprecated: str | None  # a decorator
    constants: list[str]
    attributes: list[Attribute]
    receiver: str
    parameters: list[str]


@dataclass(frozen=True, slots=True)
class EnumClass:
    name: str
    base: str
    doc: str
    members: list[tuple[str, str | None]]  # each assignment, and its doc


@dataclass(frozen=True, slots=True)
class Family:
    """A record, or the variants of a union together with their alias."""

    classes: list[Class]
    alias: str | None = None  # its whole declaration
    doc: str | None = None


def in_class_order(schema: Schema) -> list[Declaration]:
    """A union that has records for variants comes after them."""
    return sorted(schema.own_types(), key=lambda d: classes_of(d) != records_of(d))


def describe_classes(schema: Schema, names: Names) -> dict[str, object]:
    scope = Scope(schema, names)
    enums, families = [], []
    for declaration in in_class_order(schema):
        if isinstance(declaration, Enum):
            enums.append(_enum(declaration, names))
        elif isinstance(declaration, Record):
            families.append(Family([_class(declaration, scope)]))
        else:
            families.append(_union(declaration, scope))
    aliases = [_alias(alias, scope) for alias in schema.own_aliases()]
    if enums or families:
        scope.support("values")
    return {
        "enums": enums,
        "families": families,
        "aliases": aliases,
        "final": families and scope.borrowed("final"),
        "has_fields": any(record.fields for record in schema.records()),
        "imports": scope.imports(siblings=False),
        "sibling_imports": scope.imports(siblings=True),
    }


def annotation_imports(schema: Schema, names: Names) -> list[str]:
    """The imports by which `typing.get_type_hints` resolves the types of fields."""
    scope = Scope(schema, names)
    for record in schema.records():
        for field in record.fields:
            scope.inside(record).annotation(field.type)
    lines = [*scope.imports(siblings=False), *scope.imports(siblings=True)]
    return [line for line in lines if not line.startswith("from . ")]


def _doc(declared: Declared, indent: int = 4) -> str | None:
    notes = [declared.doc]
    if declared.is_versioned:
        notes.append(f"Stored in {spell_versions(declared)}.")
    if declared.deprecated is not None:
        notes.append(f"Deprecated: {declared.deprecated}")
    text = "\n\n".join(filter(None, notes))
    return literals.docstring(text, indent) if text else None


def _deprecated(declared: Declared) -> str | None:
    reason = declared.deprecated
    return None if reason is None else f"@_values.deprecated({literals.string(reason)})"


def _alias(alias: Alias, scope: Scope) -> tuple[str, str | None]:
    name, kind = scope.names.classes[alias.name], scope.borrowed("TypeAlias")
    return f"{name}: {kind} = {scope.annotation(alias.type)}", _doc(alias, indent=0)


def _enum(enum: Enum, names: Names) -> EnumClass:
    spelled = names.members(enum)
    return EnumClass(
        name=names.classes[enum.name],
        base="Flags" if enum.is_flags else "OpenEnum" if enum.is_open else "Enum",
        doc=_doc(enum) or f'"""An enum, stored as {enum.width}."""',
        members=[
            (_assignment(spelled[name], member.value), _doc(member))
            for member in enum.members
            if member.name != enum.absent
            for name in (member.name, *member.also)
        ],
    )


def _assignment(member: str, value: int) -> str:
    # Python lets a member be called `name`; mypy takes it for the property.
    waiver = "  # type: ignore[assignment]" if member == "name" else ""
    return f"{member} = {value}{waiver}"


def _union(union: Union, scope: Scope) -> Family:
    classes = [_class(variant, scope) for variant in classes_of(union)]
    members = [scope.names.classes[each.name] for each in records_of(union)]
    name = f"{scope.names.classes[union.name]}: {scope.borrowed('TypeAlias')}"
    alias = f"{name} = {_either(members, len(name), scope)}"
    return Family(classes, alias, _doc(union, indent=0))


def _either(classes: list[str], column: int, scope: Scope) -> str:
    """`A | B`, which a type checker lets `isinstance` take, laid out as black would."""
    if len(classes) > _MOST_ALTERNATIVES:
        lines = "".join(f"    {name},\n" for name in classes)
        return f"{scope.borrowed('Union')}[\n{lines}]"
    line = " | ".join(classes)
    if column + len(f" = {line}") <= WIDTH:
        return line
    inner = line if len(f"    {line}") <= WIDTH else "\n    | ".join(classes)
    return f"(\n    {inner}\n)"


def _class(record: Record, outer: Scope) -> Class:
    scope = outer.inside(record)
    spelled = scope.names.fields(record)
    attributes, parameters = [], []
    after_default = False
    for field in record.fields:
        name = spelled[field.name]
        parameter = f"{name}: {scope.annotation(field.type, accepted=True)}"
        argument = name
        if field.default and field.may_be_left_out:
            default = scope.value(field.type, field.default.value)
            if _builds_a_class(field, scope.schema):
                # That class may not be defined yet when this signature is.
                marker = f"{scope.support('accept')}.DEFAULT"
                argument = f"{default} if {name} is {marker} else {name}"
                default = marker
            parameter += f" = {default}"
            after_default = True
        elif after_default and "*" not in parameters:
            parameters.append("*")
        parameters.append(parameter)
        stored = accepting(field.value_type, argument, scope)
        annotation, shown = scope.annotation(field.type), []
        if decorator := _deprecated(field):
            shown = [
                f"if {scope.borrowed('TYPE_CHECKING')}:\n",
                f"    @{scope.borrowed('property')}",
                f"    {decorator}",
                f"    def {name}(self) -> {annotation}: ...\n",
                "else:",
            ]
        doc = _doc(field, indent=8 if shown else 4)
        attributes.append(
            Attribute(name, annotation, str(field.type), doc, stored, shown)
        )
    kind = "variant" if isinstance(record, Variant) else "record"
    return Class(
        name=scope.names.classes[record.name],
        doc=_doc(record) or f'"""The {kind} {record.name}."""',
        deprecated=_deprecated(record),
        constants=_constants(record, scope),
        attributes=attributes,
        receiver="_self" if "self" in spelled else "self",
        parameters=parameters,
    )


def _builds_a_class(field: Field, schema: Schema) -> bool:
    core = innermost(field.type)
    if not field.default or field.default.value in (None, []):
        return False
    return isinstance(core, Named) and not isinstance(schema.types[core.name], Enum)


def accepting(type_: Type, argument: str, scope: Scope) -> str:
    """An expression that brings `argument` into the form that decoding gives."""
    core, depth = _without_lists(type_)
    if isinstance(core, Map) and not depth:
        both = (str(_acceptor(each, scope)) for each in (core.key, core.item))
        return f"{scope.support('accept')}.mapping({argument}, {', '.join(both)})"
    leaf = _acceptor(core, scope)
    if not depth:
        return f"{leaf}({argument})" if leaf else argument
    arguments = filter(None, [argument, leaf, f"depth={depth}" * (depth > 1)])
    return f"{scope.support('accept')}.items({', '.join(arguments)})"


def _acceptor(type_: Type, scope: Scope) -> str | None:
    """`accepting` as a function, if anything is to be done."""
    core, depth = _without_lists(type_)
    if depth or isinstance(core, Map):
        return f"lambda each: {accepting(type_, 'each', scope)}"
    if not isinstance(core, Primitive):
        return None
    name = "integer" if isinstance(core, Integer) else support_name(core)
    return f"{scope.support('accept')}.{name}"


def _without_lists(type_: Type) -> tuple[Type, int]:
    """What lies inside its lists and optionals, and how many of those are lists."""
    depth = 0
    while isinstance(type_, List | Array | Optional):
        depth += not isinstance(type_, Optional)
        type_ = type_.item
    return type_, depth


def _constants(record: Record, scope: Scope) -> list[str]:
    lines = []
    if isinstance(record, Variant):
        constant = scope.borrowed("ClassVar")
        lines.append(f"TAG: {constant}[{scope.borrowed('int')}] = {record.tag}")
        if record.group is not None:
            group = literals.string(record.group)
            lines.append(f"GROUP: {constant}[{scope.borrowed('str')}] = {group}")
        for name, forms in (("OPERANDS", record.operands), ("RESULTS", record.results)):
            if forms is not None:
                lines.append(f"{name}: {constant}[_values.Forms] = {_forms(forms)}")
        if record.operands is not None and record.fields:
            types = [literals.string(str(field.type)) for field in record.fields]
            lines.append(f"_FIELD_TYPES = {literals.tuple_of(types)}")
    singles = [
        literals.string(scope.names.fields(record)[field.name])
        for field in record.fields
        if is_f32(innermost(field.type))
    ]
    if singles:
        lines.append(f"_F32_FIELDS = {literals.tuple_of(singles)}")
    return lines


def _forms(signature: Signature) -> str:
    return literals.tuple_of(
        [literals.tuple_of([*map(literals.string, form)]) for form in signature]
    )
