"""Which codec a generated package runs."""

import gc
import inspect
import os
import subprocess
import sys
from contextlib import suppress

import pytest

import opwire_graph
from helpers.codecs_for_tests import command, schema_text
from helpers.engine_checks import engine, engine_of

SMALL = schema_text("Root: {fields: {x: u8}}")
# Says whether the Python reader or writer ran.
WATCH = """
import sys, {0} as ir
ran = set()
value = ir.from_dict({{"x": 7}} if hasattr(ir, "Root") else {{"root": {{"x": 7}}}})
sys.setprofile(lambda frame, *_: ran.add(frame.f_code.co_name))
assert ir.deserialize(ir.serialize(value)) == value
sys.setprofile(None)
assert ir.uses_engine() == ("whole" not in ran)
print("python" if "whole" in ran else "engine")
"""


def way_taken(folder, package="demo_ir", flags=(), **env):
    env = {k: v for k, v in os.environ.items() if k != "OPWIRE_PURE"} | env
    script = [sys.executable, "-B", *flags, "-c", WATCH.format(package)]
    return subprocess.check_output(script, cwd=folder, env=env, text=True).strip()


def replace(file, old, new):
    assert old in file.read_text()
    file.write_text(file.read_text().replace(old, new))


@pytest.fixture
def folder(tmp_path):
    engine()
    (tmp_path / "s.yaml").write_text(SMALL)
    assert command("generate", tmp_path / "s.yaml", "-o", tmp_path).exit_code == 0
    return tmp_path


def test_a_new_package_uses_the_engine_unless_it_is_off_or_missing(folder):
    assert way_taken(folder) == way_taken(folder, OPWIRE_PURE="0") == "engine"
    assert way_taken(folder, OPWIRE_PURE="1") == "python"
    assert way_taken(folder, flags=["-S"], PYTHONPATH="") == "python"


def test_so_does_a_new_package_of_the_flatbuffers_wire(folder):
    flat = f"wire: flatbuffers\n{SMALL.replace('demo_ir', 'flat')}"
    (folder / "flat.yaml").write_text(flat)
    assert command("generate", folder / "flat.yaml", "-o", folder).exit_code == 0
    assert way_taken(folder, "flat") == "engine"
    assert way_taken(folder, "flat", OPWIRE_PURE="1") == "python"


def test_an_engine_that_was_removed_or_not_compiled_is_passed_over(folder):
    (folder / "opwire_speedups").mkdir()
    assert way_taken(folder, flags=["-S"], PYTHONPATH="") == "python"
    (folder / "opwire_speedups/__init__.py").write_text("from ._engine import Codec")
    assert way_taken(folder) == "python"


def test_a_table_of_another_format_is_left_to_python(folder):
    replace(folder / "demo_ir/_support/engine.py", "FORMAT = ", "FORMAT = -")
    assert way_taken(folder) == "python"


def test_python_never_switches_the_collector_off():
    ir, seen = opwire_graph, set()
    data = ir.serialize(ir.Graph([ir.Node(0, ir.Add(), ["a"], ["b"])] * 1000))
    sys.setprofile(lambda *_: seen.add(gc.isenabled()))
    try:
        inspect.unwrap(ir.deserialize)(data)
    finally:
        sys.setprofile(None)
    assert seen == {True}


@pytest.mark.parametrize("way", ["engine", "python"])
@pytest.mark.parametrize("was_enabled", [True, False])
def test_the_collector_is_left_as_it_was(way, was_enabled):
    ir = opwire_graph
    data = ir.serialize(ir.Graph([ir.Node(0, ir.Add(), ["a"], ["b"])] * 1000))
    in_python = inspect.unwrap(ir.deserialize)
    decode = in_python if way == "python" else lambda d: engine_of(ir).decode(d, False)
    (gc.enable if was_enabled else gc.disable)()
    try:
        for each in data, data[:-1]:
            with suppress(ir.DecodeError):
                decode(each)
            assert gc.isenabled() == was_enabled
    finally:
        gc.enable()
