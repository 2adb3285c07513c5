"""The ops that users have registered, and their stored form: the op Custom.

A file only ever names an op. It is found among those that `define_op` was given, so
reading a file imports nothing.
"""

import json
from importlib import import_module
from types import ModuleType
from typing import Any, NoReturn

import opwire_graph as ir
from opwire._base.errors import InvalidGraph, InvalidInput, Unsupported
from opwire._ops.registry import define_view, definition_of

_PACKAGES: dict[type, ModuleType] = {}
_CLASSES: dict[str, type] = {}  # by the name that Custom gives them; the latest wins


def register(kind: type) -> None:
    """Remember an op's class, with the generated package that converts its values."""
    package = import_module(kind.__module__)
    if not hasattr(package, "__path__"):  # older packages name their module `types`
        package = import_module(package.__package__ or package.__name__)
    if not hasattr(package, "from_dict"):
        raise InvalidInput(
            f"{kind.__name__} is not in a generated package",
            remediation="declare the op in a schema, and run `opwire-schema generate`",
        )
    if package is not ir:
        _PACKAGES[kind] = package
        _CLASSES[_name(kind)] = kind


def package_of(op: object) -> ModuleType | None:
    """The package of a user's op. None for opwire's own, and an unregistered one."""
    return _PACKAGES.get(type(op))


def has_unknown_scratch(op: object) -> bool:
    """Whether this is a user's op that does not say what its kernel allocates."""
    return type(op) in _PACKAGES and definition_of(op).scratch is None


def registered_packages() -> list[ModuleType]:
    return list(dict.fromkeys(map(_PACKAGES.__getitem__, _CLASSES.values())))


def to_custom(op: object) -> ir.Custom:
    definition_of(op)  # raises unless it is registered
    form = _PACKAGES[type(op)].to_dict(op)
    [attributes] = form.values() if isinstance(form, dict) else [{}]
    text = json.dumps(attributes, ensure_ascii=False)
    return ir.Custom(_name(type(op)), _declaration(type(op)), text)


def from_custom(custom: ir.Custom) -> Any:
    """The op that was stored. Raises `Unsupported` if it is missing or has changed."""
    if not (kind := _CLASSES.get(custom.op)):
        raise Unsupported(
            f"the op {custom.op} has no rule and kernel",
            actual=custom.op,
            remediation="first import the module that gives them to opwire.define_op, "
            "or name that module with --ops",
        )
    if custom.declaration not in (_declaration(kind), _declaration(kind, typed=False)):
        _refuse_changed(custom, f"was {custom.declaration} and is {_declaration(kind)}")
    package, attributes = _PACKAGES[kind], attributes_of(custom)
    form = {kind.__name__: attributes} if attributes else kind.__name__
    try:
        op = package.from_dict(form, kind)
    except package.EncodeError as error:
        _refuse_changed(custom, f"cannot hold what was stored: {error}")
    if package.to_dict(op) != form:  # a type inside one of its fields has changed
        _refuse_changed(custom, f"would read {custom.attributes} as {op!r}")
    return op


def attributes_of(custom: ir.Custom) -> dict[str, Any]:
    try:
        attributes = json.loads(custom.attributes)
    except (ValueError, RecursionError):
        attributes = None
    if not isinstance(attributes, dict):
        raise InvalidGraph(f"the attributes of {custom.op} are not a JSON object")
    return attributes


def _refuse_changed(custom: ir.Custom, how: str) -> NoReturn:
    raise Unsupported(
        f"the op {custom.op} has changed since it was saved: it {how}",
        expected=custom.declaration,
        remediation="restore it and add the change as a new op, or save this again",
    )


def _name(kind: type) -> str:
    """The op's stored name. It omits the package's parents, as those may change."""
    return f"{_PACKAGES[kind].__name__.rpartition('.')[2]}.{kind.__name__}"


def _declaration(kind: Any, typed: bool = True) -> str:
    """The op's tag, operands, results and fields, as one line of text."""
    fields = kind.__match_args__
    if typed and hasattr(kind, "_FIELD_TYPES"):  # which release 0.1 did not generate
        fields = map("{}: {}".format, fields, kind._FIELD_TYPES)
    operands, results = (
        " | ".join(f"({', '.join(form)})" for form in forms)
        for forms in (kind.OPERANDS, kind.RESULTS)
    )
    return (
        f"{{tag: {kind.TAG}, operands: {operands}, results: {results}, "
        f"fields: {{{', '.join(fields)}}}}}"
    )


def _refuse_custom(custom: ir.Custom, *operands: object) -> NoReturn:
    """Custom's rule, which is reached only if its op was missing at load."""
    from_custom(custom)
    raise Unsupported(f"the op {custom.op} was registered after its graph was opened")


define_view(ir.Custom, rule=_refuse_custom)
