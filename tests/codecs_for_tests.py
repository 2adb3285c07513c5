"""Run the generator as its users do, and import what it writes."""

import importlib.util
import itertools
import sys
import textwrap

from click.testing import CliRunner

from opwire_schema._cli import main
from opwire_schema._language import parse_schema
from opwire_schema._python import render_package

_serial = itertools.count()


def command(*arguments):
    return CliRunner().invoke(main, [*map(str, arguments)], catch_exceptions=False)


def schema_text(types, root="Root", package="demo_ir"):
    body = textwrap.indent(textwrap.dedent(types).strip("\n"), "  ")
    return f"package: {package}\nroot: {root}\ntypes:\n{body}\n"


def import_folder(folder):
    """Import a package under a name of its own, so that no two tests share one."""
    name = f"codec_{next(_serial)}"
    spec = importlib.util.spec_from_file_location(name, folder / "__init__.py")
    sys.modules[name] = package = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(package)
    return package


def build(folder, text):
    """The package of a schema. It is left unformatted, which is much quicker."""
    folder = folder / f"package_{next(_serial)}"
    folder.mkdir()
    for name, source in render_package(parse_schema(text, "demo.yaml")).items():
        (folder / name).write_text(source, encoding="utf-8")
    return import_folder(folder)
