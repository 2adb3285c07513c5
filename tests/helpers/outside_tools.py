"""Programs that some tests need. Without one a test is skipped, but fails in CI."""

import os
import shutil
import subprocess
import tarfile
from functools import cache
from pathlib import Path

import pytest

from helpers.locations import ROOT

BUILD = ROOT / "build"
DEBIAN_CRATES = Path("/usr/share/cargo/registry")
SQL_JS = "1.17.0"


def need(is_there, what):
    if not is_there:
        (pytest.fail if os.getenv("OPWIRE_NO_SKIPS") else pytest.skip)(f"needs {what}")


def run(program, *arguments, input=None, cwd=None):
    """The bytes that it prints."""
    need(shutil.which(program), program)
    words = [program, *map(str, arguments)]
    done = subprocess.run(words, input=input, cwd=cwd, capture_output=True)
    assert done.returncode == 0, (done.stdout + done.stderr).decode(errors="replace")
    return done.stdout


def cargo(verb, folder, *arguments, crates=()):
    """Offline, with `crates` from Debian's librust-*-dev packages."""
    for name in crates:
        need(any(DEBIAN_CRATES.glob(f"{name}-[0-9]*")), f"Debian's librust-{name}-dev")
    settings = [f"build.target-dir='{BUILD / 'cargo'}'"]
    if crates:
        settings += ["source.crates-io.replace-with='debian'"]
        settings += [f"source.debian.directory='{DEBIAN_CRATES}'"]
    flags = [flag for each in settings for flag in ("--config", each)]
    return run("cargo", verb, "--offline", "--quiet", *flags, *arguments, cwd=folder)


@cache
def sql_js():
    """The folder of npm's sql.js, whose module is SQLite as Emscripten compiles it."""
    folder = BUILD / f"sql.js-{SQL_JS}"
    if not folder.exists():
        BUILD.mkdir(exist_ok=True)
        name = run("npm", "pack", "--silent", f"sql.js@{SQL_JS}", cwd=BUILD)
        with tarfile.open(BUILD / name.decode().strip()) as archive:
            archive.extractall(folder, filter="data")
    return folder / "package/dist"
