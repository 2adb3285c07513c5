"""The public functions. They import late, so that the command starts quickly."""

from collections.abc import Iterable
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

from ._base.problems import UserError

if TYPE_CHECKING:
    from ._model.schema import Schema
    from ._wires.interface import Data

SchemaError = UserError
_Path: TypeAlias = str | PathLike[str]


class _Fields(dict[str, Any]):
    """An object of the JSON report, whose keys are also attributes."""

    def __getattr__(self, name: str) -> Any:
        if name not in self:
            raise AttributeError(f"{type(self).__name__} has no field {name!r}")
        return self[name]


class Witness(_Fields):
    """A file of the old schema, with its JSON form there and its fate in the new."""

    hex: str
    old: Any
    new: Any
    error: str | None


class Change(_Fields):
    """One change, with all the fields of `opwire-schema diff --format json`."""

    rule: str
    severity: str
    path: str
    line: int
    message: str
    witness: Witness | None


def _schema(file: _Path, include: Iterable[_Path]) -> "Schema":
    from ._language import load_schema
    from ._model.schema import Loading

    return load_schema(Path(file), how=Loading(tuple(map(Path, include))))


def generate(
    schema: _Path,
    output: _Path,
    target: str = "python",
    *,
    include: Iterable[_Path] = (),
) -> Path:
    """Write a schema's package, crate or header into `output`, and return its path.

    It updates the lock. A faulty schema, or an edit that the lock refuses, is a
    SchemaError. `include` has further folders for what a .fbs file includes.
    """
    import click

    from ._base.updates import apply_updates
    from ._review.lock.state import lock_path
    from ._review.lock.update import afresh_advice, update_lock
    from ._review.reports import as_text
    from ._review.review import Review
    from ._targets import TARGETS, plan_output

    if target not in TARGETS:
        raise SchemaError(
            f"there is no target {target!r}; choose from {', '.join(TARGETS)}"
        )
    model, language = _schema(schema, include), TARGETS[target]
    locked = update_lock(model, accept=(), reason="")
    if locked.refused:
        raise SchemaError(
            f"{click.unstyle(as_text(Review(locked.refused)))}\n"
            f"{lock_path(model)} refuses this, and nothing was written. To break "
            "stored files on purpose, run `opwire-schema lock` with --accept."
            + afresh_advice(model, locked)
        )
    path, updates = plan_output(model, language, Path(output))
    apply_updates([*locked.updates, *updates])
    return path


def load(schema: _Path, *, include: Iterable[_Path] = ()) -> Any:
    """A schema's Python package, in memory. Each call gives classes of its own."""
    from ._targets.python import import_package

    return import_package(_schema(schema, include))


def diff(old: _Path, new: _Path, *, include: Iterable[_Path] = ()) -> list[Change]:
    """What the edit between two schema files does to stored files and to code."""
    from ._review.lock.state import with_lock_names
    from ._review.reports import change_form
    from ._review.review import review_pair

    folders = tuple(include)
    before, after = (with_lock_names(_schema(file, folders)) for file in (old, new))
    forms = map(change_form, review_pair(before, after).changes)
    return [Change(f, witness=f["witness"] and Witness(f["witness"])) for f in forms]


def keep_outside(
    schema: _Path, original: "Data", rewritten: bytes, *, include: Iterable[_Path] = ()
) -> bytes:
    """`rewritten`, with the header and weights that `original` has outside its tables.

    A decoded value keeps them by itself, so this is for one that was built anew. It is
    a ValueError if they cannot be kept, or do not belong with `rewritten`.
    """
    from ._data.codec import Codec
    from ._data.unknown import with_outside_of

    codec = Codec(_schema(schema, include))
    source, value = (codec.deserialize(d, lenient=True) for d in (original, rewritten))
    whole = with_outside_of(source, value, codec.schema)
    return rewritten if whole is value else b"".join(codec.serialize(whole))
