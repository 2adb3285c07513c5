"""Run the `opwire` command in this process."""

from click.testing import CliRunner

from opwire._cli import main


def invoke(*arguments, stdin=None):
    words = [*map(str, arguments)]
    return CliRunner().invoke(main, words, input=stdin, catch_exceptions=False)
