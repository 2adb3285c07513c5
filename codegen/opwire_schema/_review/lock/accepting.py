"""Find the breaks that the PATH of an `--accept` names."""

from collections.abc import Iterable, Sequence

from ..._base.problems import UserError, suggest
from ..._model.schema import Schema, Union
from ..changes import Change


def named_by(
    given: str, breaks: Sequence[Change], schemas: Iterable[Schema]
) -> list[Change]:
    """The breaks that `given` covers, among those found between `schemas`.

    `Rope` and `Op.Rope` each name that variant and its fields, such as `Rope.base`.
    The last part of a path is enough where it fits only one.
    """
    types, unions, shared = set[str](), dict[str, set[str]](), set[str]()
    for schema in schemas:
        types |= schema.types.keys()
        for union in (
            each for each in schema.types.values() if isinstance(each, Union)
        ):
            for variant in union.variants:
                if not variant.holds or variant.is_shared:
                    unions.setdefault(variant.name, set()).add(union.name)
                if variant.holds:
                    shared.add(f"{union.name}.{variant.name}")

    owner, _, rest = given.partition(".")
    variant_name, _, field = rest.partition(".")
    wanted = {given, *(f"{union}.{given}" for union in unions.get(given, ()))}
    if owner in unions.get(variant_name, ()) and (field or given not in shared):
        wanted.add(rest)
    found = [
        change
        for change in breaks
        if change.path in wanted or change.path.partition(".")[0] in wanted
    ]
    if not found and given not in types:
        found = [change for change in breaks if change.path.endswith(f".{given}")]
        if len(paths := sorted({change.path for change in found})) > 1:
            problem = f"that may be {' or '.join(paths)}; give the whole path"
            raise UserError(f"--accept {given}: {problem}")
    if not found:
        paths = [change.path for change in breaks if not change.is_removal]
        otherwise = f"it finds them at {', '.join(paths)}" if paths else "leave it out"
        hint = suggest(given, [change.path for change in breaks], otherwise)
        raise UserError(f"--accept {given}: the lock finds no break there{hint}")
    return found
