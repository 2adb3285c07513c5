"""Programs follow the manual, so the names, arguments and flags that it shows stay.

`public_names.txt` lists them, with a function's arguments: the positional ones in their
order, then the keywords. The classes of a schema are left to its review.
"""

import inspect
import pkgutil
import re
from pathlib import Path

from opwire._cli import main as opwire_command
from opwire_schema._cli import main as schema_command

COMMANDS = {"opwire": opwire_command, "opwire-schema": schema_command}
PINNED = Path(__file__).with_name("public_names.txt").read_text().splitlines()


def lacks_a_flag(line):
    program, name, *words = line.split()
    command = COMMANDS[program].commands[name]
    known = set()
    for option in command.params:
        for flag in option.opts + option.secondary_opts:
            choices = getattr(option.type, "choices", ())
            known |= {flag, *(f"{flag}={choice}" for choice in choices)}
    return not known >= {*words}


def lacks_a_name(line):
    path, arguments = re.fullmatch(r"([\w.:]+)(?:\((.*)\))?", line).groups()
    owner, _, name = path.rpartition(".")
    owner = pkgutil.resolve_name(owner)
    if not hasattr(owner, name):
        return name not in inspect.get_annotations(owner)
    if arguments is None:
        return False
    positional, _, keywords = (re.findall(r"\w+", x) for x in arguments.partition("*,"))
    found = [
        p for p in inspect.signature(getattr(owner, name)).parameters if p != "self"
    ]
    return found[: len(positional)] != positional or not {*keywords} <= {*found}


def test_every_command_and_flag_stays():
    lines = [line for line in PINNED if line.split()[0] in COMMANDS]
    assert lines and [*filter(lacks_a_flag, lines)] == []


def test_every_name_and_argument_stays():
    lines = [line for line in PINNED if line.split()[0] not in COMMANDS]
    assert lines and [*filter(lacks_a_name, lines)] == []
