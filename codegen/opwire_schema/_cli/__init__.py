"""The `opwire-schema` command. Each subcommand imports its work, so --help is quick."""

import gc
from functools import partial

import click

from _opwire_common.commands import Commands

from .._base.problems import UserError
from .checking import check, compare
from .converting import export, import_
from .files import decode, encode, explain
from .generating import generate, json_schema, lock, reference, shipped, vectors
from .hooks import hook
from .migrating import migrate
from .reviewing import diff

_OBJECTS_PER_COLLECTION = 200_000


class _Commands(Commands):
    error = UserError


@click.group(
    cls=_Commands,
    commands=[
        generate,
        diff,
        lock,
        migrate,
        decode,
        encode,
        explain,
        check,
        compare,
        import_,
        export,
        reference,
        vectors,
        json_schema,
        shipped,
        hook,
    ],
    context_settings={"help_option_names": ["-h", "--help"]},
)
@click.version_option(package_name="opwire")
def main() -> None:
    """Generate codecs from YAML or .fbs schemas, and review what an edit does to files.

    To run graphs and models, use opwire.

    Exit status: 0 fine, 1 a check found something, 2 bad input or usage.
    """
    # Decoded values and searches have no cycles, and looking for them doubles the time.
    restore = partial(gc.set_threshold, *gc.get_threshold())
    click.get_current_context().call_on_close(restore)
    gc.set_threshold(_OBJECTS_PER_COLLECTION)
