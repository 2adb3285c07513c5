"""The schemas of examples/formats, and real files of their formats."""

import inspect
import shutil
import sys
import sysconfig
import zipfile
from functools import cache
from pathlib import Path

from helpers.codecs_for_tests import build
from helpers.engine_checks import engine_of
from helpers.locations import DATA, ROOT
from helpers.outside_tools import need

SAMPLES = DATA / "formats"  # each was written by the format's own tool


def schema_file(name):
    return ROOT / f"examples/formats/{name}.yaml"


@cache
def package(name):
    return build(schema_file(name).read_text("utf-8"))


def rewritten(ir, data):
    """By the generated Python, which the engine must agree with."""
    value = inspect.unwrap(ir.deserialize)(data)
    again, codec = inspect.unwrap(ir.serialize)(value), engine_of(ir)
    assert codec.encode(codec.decode(data, False)) == again
    return again


def java_base():
    """The class files of the JDK's module java.base, by name."""
    need(javac := shutil.which("javac"), "a JDK")
    module = Path(javac).resolve().parents[1] / "jmods/java.base.jmod"
    need(module.exists(), "a JDK with its jmods")
    with zipfile.ZipFile(module) as archive:
        names = [name for name in archive.namelist() if name.endswith(".class")]
        return {name: archive.read(name) for name in names}


def texts(ir, file):
    """The texts of a class file's pool, by index."""
    pool = [None]
    for each in file.constants:
        pool += [each] * (2 if isinstance(each, ir.Long | ir.Double) else 1)
    return {i: each.value for i, each in enumerate(pool) if isinstance(each, ir.Utf8)}


def code_attributes(ir, data):
    """The bytes of each in a class file."""
    names = texts(ir, file := ir.deserialize(data))
    attributes = (each for method in file.methods for each in method.attributes)
    return [each.info for each in attributes if names[each.name] == b"Code"]


def standard_library():
    """The .pyc files that were installed with this Python, by name."""
    need(sys.version_info[:2] == (3, 11), "CPython 3.11")
    folder = Path(sysconfig.get_path("stdlib"))
    files = {
        str(file.relative_to(folder)): file.read_bytes()
        for file in sorted(folder.rglob("*.cpython-311.pyc"))
        if "site-packages" not in file.parts
    }
    need(len(files) > 500, "a compiled standard library: run `python -m compileall`")
    return files
