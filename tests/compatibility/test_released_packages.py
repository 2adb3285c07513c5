"""Released packages run on their own Python, and their pickles open in today's."""

import pickle
import pickletools
import shutil
import subprocess
import sys
import typing

import pytest

import opwire_graph
from helpers.codecs_for_tests import build, schema_text
from helpers.locations import DATA, ROOT
from helpers.outside_tools import run

GRAPH = DATA / "graph/smollm2-135m.graph"
USE = """
import pickle, sys
import opwire_graph as ir

assert ir.__file__.startswith(sys.argv[2]) and not ir.uses_engine()
data = open(sys.argv[1], "rb").read()
graph = ir.deserialize(data)
assert ir.serialize(graph) == data
sys.stdout.buffer.write(pickle.dumps([graph, ir.Quantize(ir.DType.Q8_0)]))
"""


@pytest.fixture(params=["387c860", "ede37a3"])
def released(request, tmp_path):
    command = ["git", "archive", request.param, "generated/opwire_graph"]
    found = subprocess.run(command, cwd=ROOT, capture_output=True)
    if found.returncode:
        pytest.skip(f"this copy lacks the commit {request.param}")
    run("tar", "-x", input=found.stdout, cwd=tmp_path)
    return tmp_path / "generated"


def test_they_read_write_and_pickle(released):
    ir, pickled = opwire_graph, run(
        sys.executable, "-c", USE, GRAPH, released, cwd=released
    )
    graph = ir.deserialize(GRAPH.read_bytes())
    assert pickle.loads(pickled) == [graph, ir.Quantize(ir.DType.Q8_0)]


def test_a_new_package_refuses_to_import_one(released):
    shutil.copytree(ROOT / "generated/opwire_program", released / "opwire_program")
    command = [sys.executable, "-c", "import opwire_program"]
    error = subprocess.run(command, cwd=released, capture_output=True, text=True).stderr
    assert error.endswith("different releases of opwire-schema; generate both again\n")


def test_new_pickles_name_only_the_package():
    types = """
    Root: {fields: {int: 'map<u8, Mode>', n: u8}}
    Mode: {enum: u8, values: {A: 0}}
    """
    ir = build(schema_text(types))
    pickled = pickle.dumps(value := ir.Root({1: ir.Mode.A}, 2), protocol=2)
    modules = {
        argument.split()[0]
        for code, argument, _ in pickletools.genops(pickled)
        if code.name == "GLOBAL"
    }
    assert modules == {ir.__name__, "__builtin__"} and pickle.loads(pickled) == value
    assert typing.get_type_hints(ir.Root)["int"].__args__ == (int, ir.Mode)
