"""Work out the text of the generated classes, for `types.py.j2` to lay out."""

from dataclasses import dataclass, replace

from ..._model.schema import (
    Declared,
    Enum,
    Field,
    Record,
    Schema,
    Signature,
    Union,
    Variant,
)
from ..._model.types import (
    Array,
    Bool,
    Bytes,
    Fixed,
    Float,
    Integer,
    List,
    Named,
    Optional,
    Primitive,
    String,
    Type,
    innermost,
    is_f32,
)
from . import literals
from .names import Names
from .scope import Scope


def support_name(primitive: Primitive) -> str:
    """Its name in the support modules, which convert values whatever the encoding."""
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


@dataclass(frozen=True, slots=True)
class Class:
    name: str
    doc: str
    constants: list[str]
    attributes: list[Attribute]
    receiver: str
    parameters: list[str]


@dataclass(frozen=True, slots=True)
class EnumClass:
    name: str
    doc: str
    members: list[tuple[str, str | None]]  # each assignment, and its doc


@dataclass(frozen=True, slots=True)
class Family:
    """A record, or the variants of a union together with their alias."""

    classes: list[Class]
    alias: str | None = None  # its declaration, up to the list of variants
    doc: str | None = None


def describe_classes(schema: Schema, names: Names) -> dict[str, object]:
    scope = Scope(schema, names)
    enums, families = [], []
    for declaration in schema.own_types():
        if isinstance(declaration, Enum):
            enums.append(_enum(declaration, names))
        elif isinstance(declaration, Record):
            families.append(Family([_class(declaration, scope)]))
        else:
            families.append(_union(declaration, scope))
    if enums or families:
        scope.support("values")
    return {
        "enums": enums,
        "families": families,
        "final": families and scope.borrowed("final"),
        "has_fields": any(record.fields for record in schema.records()),
        "imports": scope.imports(siblings=False),
        "sibling_imports": scope.imports(siblings=True),
    }


def _doc(declared: Declared, indent: int = 4) -> str | None:
    return literals.docstring(declared.doc, indent) if declared.doc else None


def _enum(enum: Enum, names: Names) -> EnumClass:
    spelled = names.members(enum)
    return EnumClass(
        name=names.classes[enum.name],
        doc=_doc(enum) or f'"""An enum, stored as {enum.width}."""',
        members=[
            (_assignment(spelled[member.name], member.value), _doc(member))
            for member in enum.members
            if member.name != enum.absent
        ],
    )


def _assignment(member: str, value: int) -> str:
    # Python lets a member be called `name`; mypy takes it for the property.
    waiver = "  # type: ignore[assignment]" if member == "name" else ""
    return f"{member} = {value}{waiver}"


def _union(union: Union, scope: Scope) -> Family:
    classes = [_class(variant, scope) for variant in union.variants]
    alias = (
        f"{scope.names.classes[union.name]}: {scope.borrowed('TypeAlias')} = "
        f"{scope.borrowed('Union')}"
    )
    return Family(classes, alias, _doc(union, indent=0))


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
        stored = _accepting(field.type, argument, scope)
        annotation = scope.annotation(field.type)
        attributes.append(
            Attribute(name, annotation, str(field.type), _doc(field), stored)
        )
    kind = "variant" if isinstance(record, Variant) else "record"
    return Class(
        name=scope.names.classes[record.name],
        doc=_doc(record) or f'"""The {kind} {record.name}."""',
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


def _accepting(type_: Type, argument: str, scope: Scope) -> str:
    depth = 0
    while isinstance(type_, List | Array | Optional):
        depth += not isinstance(type_, Optional)
        type_ = type_.item
    if not depth and isinstance(type_, Named):
        return argument
    accept = scope.support("accept")
    arguments = [argument]
    if isinstance(type_, Primitive):
        leaf = "integer" if isinstance(type_, Integer) else support_name(type_)
        if not depth:
            return f"{accept}.{leaf}({argument})"
        arguments.append(f"{accept}.{leaf}")
    if depth > 1:
        arguments.append(f"depth={depth}")
    return f"{accept}.items({', '.join(arguments)})"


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
