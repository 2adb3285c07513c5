"""Work out a builder method for each op, for `methods.py.j2` to lay out."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from ..._model.schema import Schema, Variant
from . import literals
from .names import BORROWED, Names, spell
from .scope import Scope

_REPEATS = "..."

# A method hides its name from the annotations of those after it.
_METHOD_NAMES = frozenset(
    {*BORROWED, "overload", "_accept", "_node", "_types", "_values"} - {"property"}
)
_PARAMETER_NAMES = frozenset({"self", "name", "op", "_types"})


@dataclass(frozen=True, slots=True)
class Method:
    name: str
    doc: str
    overloads: list[list[str]]  # the parameters of each, where the forms are unlike
    parameters: list[str]
    op: str
    arguments: list[str]
    operands: str
    returns: str
    has_one_result: bool


class _MethodScope(Scope):
    """The scope of `methods`: classes are `_types.Name`, so no operand hides one."""

    def own(self, python: str) -> str:
        return f"{self.sibling('_types')}.{python}"


def ops_of(schema: Schema) -> list[Variant]:
    """The variants that declare their operands."""
    variants = (record for record in schema.records() if isinstance(record, Variant))
    return [variant for variant in variants if variant.operands is not None]


def describe_methods(schema: Schema, names: Names) -> dict[str, object]:
    scope, ops = _MethodScope(schema, names), ops_of(schema)
    spelled = _spell_apart([_snake_case(op.name) for op in ops], _METHOD_NAMES)
    methods = [_method(op, name, scope) for op, name in zip(ops, spelled, strict=True)]
    return {
        "methods": methods,
        "has_overloads": any(method.overloads for method in methods),
        "imports": scope.imports(siblings=False),
        "sibling_imports": scope.imports(siblings=True),
    }


def _snake_case(name: str) -> str:
    return re.sub(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])", "_", name).lower()


def _spell_apart(names: Sequence[str], reserved: frozenset[str]) -> list[str]:
    """Usable and distinct spellings, also for names that are repeated."""
    spelled: list[str] = []
    for name in names:
        spelled.append(spell([name], reserved | {*spelled}, "__")[name])
    return spelled


def _method(op: Variant, name: str, scope: Scope) -> Method:
    forms = sorted(op.operands or (), key=len)
    attributes = list(scope.names.fields(op).values())
    keywords = _spell_apart(attributes, _PARAMETER_NAMES)
    reserved = _PARAMETER_NAMES | {*keywords}

    def signature(operands: list[str]) -> list[str]:
        """The parameters. Attributes are positional only after fixed operands."""
        typed = [
            f"{keyword}: {scope.annotation(field.type, accepted=True)}"
            + (f" = {scope.value(field.type, d.value)}" if (d := field.default) else "")
            for keyword, field in zip(keywords, op.fields, strict=True)
        ]
        has_default = [field.default is not None for field in op.fields]
        if any(operand.startswith("*") for operand in operands):
            return [*operands, *typed]
        if len(forms) == 1 and has_default == sorted(has_default):
            return [*operands, *typed, "*"]
        return [*operands, "*", *typed]

    longest = forms[-1]
    overloads = []
    if all(form == longest[: len(form)] for form in forms):
        parameters, passed = _operands(longest, len(forms[0]), reserved)
    else:
        parameters, passed = _operands(("operands", _REPEATS), 0, reserved)
        for form in forms:
            listed, _ = _operands(form, len(form), reserved)
            fixed = [each for each in listed if not each.startswith("*")]
            overloads.append(signature([*fixed, "/", *listed[len(fixed) :]]))

    results = op.results or (("result",),)
    has_one_result = all(len(form) == 1 for form in results)
    return Method(
        name=name,
        doc=literals.docstring(op.doc or f"Apply {op.name}.", 8),
        overloads=overloads,
        parameters=signature(parameters),
        op=scope.declared(op.name),
        arguments=[*map("{}={}".format, attributes, keywords)],
        operands=literals.tuple_of(passed),
        returns="_Result" if has_one_result else "tuple[_Result, ...]",
        has_one_result=has_one_result,
    )


def _operands(
    form: Sequence[str], required: int, reserved: frozenset[str]
) -> tuple[list[str], list[str]]:
    """The parameters for a form, and how the body passes each on."""
    repeats = _REPEATS in form
    passed = _spell_apart(form[: len(form) - repeats], reserved)
    if repeats:
        passed[-1] = f"*{passed[-1]}"
    parameters = [
        f"{name}: _Operand"
        + (" | None = None" if index >= required and name[0] != "*" else "")
        for index, name in enumerate(passed)
    ]
    return parameters, passed
