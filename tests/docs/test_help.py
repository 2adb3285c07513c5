"""`--help` is enough to use each command, and imports none of its work."""

import itertools
import re
import shlex
import subprocess
import sys

import click
import pytest
from click.testing import CliRunner

from opwire._cli import main as opwire
from opwire_schema._cli import main as opwire_schema

COMMANDS = [
    each for group in (opwire, opwire_schema) for each in group.commands.values()
]


@pytest.mark.parametrize("group", [opwire, opwire_schema])
def test_no_summary_is_cut_short(group):
    listing = CliRunner().invoke(group, ["--help"], terminal_width=78).stdout
    assert "..." not in listing.partition("Commands:")[2]


@pytest.mark.parametrize("command", COMMANDS, ids=lambda command: command.name)
def test_every_option_and_argument_is_explained(command):
    for parameter in command.params:
        if isinstance(parameter, click.Option):
            assert parameter.help, parameter.opts
        else:
            usage = parameter.metavar or parameter.name.upper()
            first = usage.replace("|", " ").split()[0].removesuffix("...")
            assert first in command.help


def test_each_command_points_to_the_other_for_what_only_that_has():
    groups = {"opwire": opwire, "opwire-schema": opwire_schema}
    for (_, asked), (name, other) in itertools.permutations(groups.items()):
        shown = {word for word, each in other.commands.items() if not each.hidden}
        for word in shown - asked.commands.keys():
            result = CliRunner().invoke(asked, [word])
            assert result.exit_code == 2 and f": {name} {word}\n" in result.stderr


@pytest.mark.parametrize("command", COMMANDS, ids=lambda command: command.name)
def test_the_examples_parse(command):
    for line in re.findall(r"^ *opwire(?:-schema)? (.*)", command.help, re.M):
        name, *arguments = shlex.split(line)
        assert not command.make_context(name, arguments).args and name == command.name


@pytest.mark.parametrize("package", ["opwire", "opwire_schema"])
def test_help_imports_nothing_heavy(package):
    command = [sys.executable, "-X", "importtime", "-m", package, "--help"]
    log = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    imported = {line.rpartition("|")[2].strip() for line in log.splitlines()}
    assert "click" in imported
    assert not imported & {"black", "jinja2", "numpy", "opwire_graph", "yaml"}
