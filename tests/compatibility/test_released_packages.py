"""Packages that the first release generated keep working beside today's."""

import pickle
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import opwire_graph
from helpers.locations import DATA, ROOT
from helpers.outside_tools import run

RELEASE = "387c860"
USE = """
import pickle, sys
import opwire_graph as ir, opwire_program as program

assert "old" in program.__file__
data = open(sys.argv[1], "rb").read()
graph = ir.deserialize(data)
header = program.Header(9, range(32), "p", None, True, [], [], [], [], [], graph)
assert program.deserialize(program.serialize(header)).graph == graph
assert ir.serialize(graph) == data
sys.stdout.buffer.write(pickle.dumps(graph))
"""


@pytest.mark.parametrize("pure", ["0", "1"])
@pytest.mark.parametrize("graph_is_old", [True, False])
def test_they_read_write_and_pickle(tmp_path, monkeypatch, graph_is_old, pure):
    found = subprocess.run(
        ["git", "archive", RELEASE, "generated"], cwd=ROOT, capture_output=True
    )
    if found.returncode:
        pytest.skip(f"this copy lacks the commit {RELEASE}")
    run("tar", "-x", input=found.stdout, cwd=tmp_path)
    old = Path(tmp_path, "generated").rename(tmp_path / "old")
    if not graph_is_old:
        shutil.rmtree(old / "opwire_graph")
    monkeypatch.setenv("OPWIRE_PURE", pure)
    file = DATA / "graph/smollm2-135m.graph"
    pickled = run(sys.executable, "-c", USE, file, cwd=old)
    assert pickle.loads(pickled) == opwire_graph.deserialize(file.read_bytes())
