"""Run the generator as its users do, and import what it writes."""

import importlib.util
import itertools
import json
import os
import subprocess
import sys
import textwrap

from click.testing import CliRunner

from opwire_schema import generate
from opwire_schema._cli import main
from opwire_schema._language import parse_schema
from opwire_schema._targets.python import import_package

_serial = itertools.count()


def command(*arguments, input=None):
    words = [*map(str, arguments)]
    return CliRunner().invoke(main, words, input=input, catch_exceptions=False)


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


def build(text):
    """The package of a schema, unformatted and in memory, which is much quicker."""
    return import_package(parse_schema(text, "demo.yaml"))


def generated(text, folder):
    """The package as `generate` writes it, with only the support that it uses."""
    (file := folder / "demo.yaml").write_text(text, "utf-8")
    return import_folder(generate(file, folder))


def changes(folder, old, new, *flags):
    """What `diff` reports between two schema texts, and its exit status."""
    files = folder / "old.yaml", folder / "new.yaml"
    for file, text in zip(files, (old, new), strict=True):
        file.write_text(text, "utf-8")
    result = command("diff", *files, "--format", "json", *flags)
    assert result.exit_code < 2, result.stderr
    return json.loads(result.stdout)["changes"], result.exit_code


def type_check(folder, *paths):
    command = [sys.executable, "-m", "mypy", "--strict", *paths]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True)


def git(*arguments):
    """Run git in the current folder, untouched by the user's own settings."""
    settings = ["-c", "user.name=Test", "-c", "user.email=test@example.com"]
    env = {k: v for k, v in os.environ.items() if not k.startswith("GIT_")}
    env |= {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}
    return subprocess.check_output(["git", *settings, *arguments], env=env, text=True)


def commit():
    git("add", "--all")
    git("commit", "--quiet", "--message", "Edit")
