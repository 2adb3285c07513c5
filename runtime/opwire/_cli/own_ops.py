"""`--ops`, which imports the modules that define a user's own ops."""

import sys
import traceback
from collections.abc import Iterable
from importlib import import_module
from pathlib import Path

import click

from opwire._base.errors import InvalidInput


def _import_all(context: click.Context, _: object, names: Iterable[str]) -> None:
    for name in () if context.resilient_parsing else names:
        try:
            _import(name)
        except Exception as error:  # the user's code may raise anything
            raise InvalidInput(f"--ops {name}: {_explained(error)}") from None


def _import(name: str) -> None:
    """Import a module from the current folder, a file's own, or Python's path."""
    path = Path(name).absolute() if name.endswith(".py") else None
    folder = str(path.parent if path else Path.cwd())
    sys.path.insert(0, folder)
    try:
        module = import_module(path.stem if path else name)
    finally:  # it stays for the module's later imports, but hides none of ours
        sys.path.append(sys.path.pop(sys.path.index(folder)))
    if path and not (module.__file__ and path.samefile(module.__file__)):
        raise ImportError(f"another module is called {path.stem!r}; rename the file")


def _explained(error: Exception) -> str:
    """Describe an error by the innermost line of a module that was running."""
    frames = traceback.extract_tb(error.__traceback__)
    places = [f"{f.filename}:{f.lineno}: " for f in frames if f.name == "<module>"]
    return f"{''.join(places[-1:])}{type(error).__name__}: {error}"


ops_option = click.option(
    "--ops",
    metavar="MODULE",
    multiple=True,
    expose_value=False,
    callback=_import_all,
    help="Import this module or .py file, which defines your own ops. May be repeated.",
)
