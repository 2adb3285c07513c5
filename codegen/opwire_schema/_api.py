"""The public functions. They import late, so that the command starts quickly."""

from os import PathLike
from pathlib import Path
from typing import Any

from ._base.problems import UserError

SchemaError = UserError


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


def generate(
    schema: str | PathLike[str], output: str | PathLike[str], target: str = "python"
) -> Path:
    """Write a schema's package, crate or header into `output`, and return its path.

    It updates the lock. A faulty schema, or an edit that the lock refuses, is a
    SchemaError.
    """
    import click

    from ._base.updates import apply_updates
    from ._language import load_schema
    from ._review.lock import lock_path
    from ._review.locking import update_lock
    from ._review.reports import as_text
    from ._review.review import Review
    from ._targets import TARGETS, plan_output

    if target not in TARGETS:
        raise SchemaError(
            f"there is no target {target!r}; choose from {', '.join(TARGETS)}"
        )
    model, language = load_schema(Path(schema)), TARGETS[target]
    locked = update_lock(model, accept=(), reason="")
    if locked.refused:
        raise SchemaError(
            f"{click.unstyle(as_text(Review(locked.refused)))}\n"
            f"{lock_path(model)} refuses this, and nothing was written. To break "
            "stored files on purpose, run `opwire-schema lock` with --accept."
        )
    path, updates = plan_output(model, language, Path(output))
    apply_updates([*updates, *locked.updates])
    return path


def load(schema: str | PathLike[str]) -> Any:
    """A schema's Python package, in memory. Each call gives classes of its own."""
    from ._language import load_schema
    from ._targets.python import import_package

    return import_package(load_schema(Path(schema)))


def diff(old: str | PathLike[str], new: str | PathLike[str]) -> list[Change]:
    """What the edit between two schema files does to stored files and to code."""
    from ._language import load_schema
    from ._review.lock import with_lock_names
    from ._review.reports import change_form
    from ._review.review import review_pair

    before, after = (with_lock_names(load_schema(Path(file))) for file in (old, new))
    forms = map(change_form, review_pair(before, after).changes)
    return [Change(f, witness=f["witness"] and Witness(f["witness"])) for f in forms]
