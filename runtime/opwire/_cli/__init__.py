"""The `opwire` command. Each subcommand imports its work, so --help is quick."""

import gc
from functools import partial

import click

from _opwire_common.commands import Commands
from opwire._base.errors import OpwireError
from opwire._cli.bench import bench
from opwire._cli.chat import chat
from opwire._cli.convert import convert
from opwire._cli.diff import diff
from opwire._cli.embed import embed
from opwire._cli.extract import extract
from opwire._cli.inspect import inspect
from opwire._cli.plan import plan
from opwire._cli.run import run


class _Commands(Commands):
    error = OpwireError
    prefix = "opwire: "


@click.group(
    cls=_Commands,
    commands=[bench, chat, convert, diff, embed, extract, inspect, plan, run],
    context_settings={"help_option_names": ["-h", "--help"], "show_default": True},
)
@click.version_option(package_name="opwire")
def main() -> None:
    """Run graphs and language models.

    Schemas and their codecs have a command of their own, opwire-schema.

    Exit status: 0 fine, 1 a check found something, 2 bad input or usage.
    """
    # Starting makes many objects and little garbage, and the process is the command's.
    click.get_current_context().call_on_close(
        partial(gc.set_threshold, *gc.get_threshold())
    )
    gc.set_threshold(100_000)
