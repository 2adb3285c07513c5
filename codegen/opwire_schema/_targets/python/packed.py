"""Describe a packed codec for its templates: its functions, tables and numbers."""

from typing import Literal, NamedTuple

from ..._model.schema import Schema
from ..._wires.steps import Call, Frame, Maybe, Members, Program, Switch
from .literals import string
from .names import Names
from .packed_calls import Calls, invoke
from .packed_functions import constant, function
from .packed_spelling import Spelling, conditions
from .packed_table import Table


class UnionCodec(NamedTuple):
    """The call that makes the function of a union."""

    name: str
    head: list[str]
    variants: list[str]
    conditions: list[str]
    options: list[str]


class Side(NamedTuple):
    """What a package's reader has, or its writer."""

    magic: str | None
    root: str
    roots: dict[str, str]  # the function for each further root, by a class
    functions: list[str]
    unions: list[UnionCodec]


def describe_packed(
    schema: Schema, names: Names, program: Program
) -> dict[str, object]:
    spelling, own = Spelling(schema, names, program), [
        t.name for t in schema.own_types()
    ]
    table, declared = Table(spelling), {
        **program.records,
        **program.unions,
        **program.enums,
    }
    reads, writes = _roots(spelling)
    version = program.version
    return {
        "reader": _side(spelling, "r", own, reads),
        "writer": _side(spelling, "w", own, writes),
        "members": [
            _members(spelling, program.enums[n]) for n in own if n in program.enums
        ],
        "types": {string(n): table.literal(declared[n]) for n in own if n in declared},
        "head": {
            "magic": table.literal(program.magic),
            "version": table.literal(
                version and (version.width, version.oldest, version.value)
            ),
            "root": table.literal(program.root),
            "overlong": program.overlong,
        },
        "roots": {
            verb: {cls: table.literal(root) for cls, root in roots.items()}
            for verb, roots in (("reads", reads), ("writes", writes))
        },
        "root_classes": [spelling.scope.declared(root.name) for root in program.roots],
        "main_class": isinstance(program.root, Call)
        and spelling.scope.declared(program.root.name),
        "version": version,
        "version_width": version and spelling.number(version.width),
        # The others have filled these by now.
        "number_steps": {name: table.step(n) for n, name in spelling.numbers.items()},
        "lists": table.lists,
        "spelling": spelling,
    }


def _roots(spelling: Spelling) -> tuple[dict[str, Call], dict[str, Call]]:
    """The further roots: by the type that asks to read one, and by a value's class."""
    program, declared = spelling.program, spelling.scope.declared

    def classes(root: Call) -> list[str]:
        if not (union := program.unions.get(root.name)):
            return [root.name]
        return [*(case.name for case in union.cases), *filter(None, [union.unknown])]

    main = program.root
    while isinstance(main, Frame | Maybe):
        main = main.item
    taken = classes(main) if isinstance(main, Call) else []
    records_last = sorted(program.roots, key=lambda root: root.name in program.records)
    writes = {
        declared(n): r for r in records_last for n in classes(r) if n not in taken
    }
    return {declared(root.name): root for root in program.roots}, writes


def _side(
    spelling: Spelling, side: Literal["r", "w"], own: list[str], roots: dict[str, Call]
) -> Side:
    program, calls = spelling.program, Calls(spelling, side)
    functions = [
        function(spelling, side, calls.function(Call(name)), body, name)
        for name in own
        if (body := program.records.get(name))
    ]
    unions = [
        _union(calls, program.unions[n], functions) for n in own if n in program.unions
    ]
    return Side(
        magic=constant(calls, program.magic) if program.magic else None,
        root=calls.function(program.root),
        roots={cls: calls.function(root) for cls, root in roots.items()},
        functions=functions,
        unions=unions,
    )


def _union(calls: Calls, union: Switch, functions: list[str]) -> UnionCodec:
    """Describe a union's codec, and append its variants' to `functions`."""
    spelling, reads, variants = calls.spelling, calls.side == "r", []
    name, declared = calls.function(Call(union.name)), spelling.scope.declared
    for case in union.cases:
        payload = f"{declared(case.name)}()" if reads else "None"
        if case.body and case.body.entries:
            payload = calls.function(Call(case.name))
            if (
                case.name in spelling.scope.schema.types
            ):  # a record, with its own function
                payload = f"_{name}_{case.number}".replace("-", "minus_")
            functions.append(
                function(spelling, calls.side, payload, case.body, union.name)
            )
        variants.append(
            f"{case.number}: ({string(case.name)}, {payload})"
            if reads
            else f"{declared(case.name)}: ({case.number}, {payload})"
        )
    unknown = union.unknown and declared(union.unknown)
    options = {
        "fallback": reads and union.fallback and str(union.fallback.number),
        "unknown": unknown
        and (f"({string(union.unknown or '')}, {unknown})" if reads else unknown),
        "size": union.size and calls.number(union.size),
        "word": union.word and calls.number(union.word),
    }
    head = [calls.number(union.tag), string(union.name)]
    given = [f"{key}={value}" for key, value in options.items() if value]
    return UnionCodec(name, head, variants, conditions(union.cases), given)


def _members(spelling: Spelling, enum: Members) -> str:
    versions = ", ".join(conditions(enum.cases))
    made = invoke(
        "layout.Members",
        spelling.scope.declared(enum.name),
        fallback=enum.fallback and str(enum.fallback.number),
        absent=enum.absent and str(enum.absent.number),
        is_open=enum.is_open,
        conditions=versions and f"{{{versions}}}",
    )
    return f"{spelling.defined('members_of', enum.name, '_tables')} = {made}"
