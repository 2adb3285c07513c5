"""Every op against PyTorch's stored results."""

import json
import typing

import numpy as np
import pytest

import opwire
import opwire_graph as ir
from locations import DATA
from opwire._ops import definition_of

LINES = (DATA / "ops/nodes.jsonl").read_text().splitlines()
NODES = [ir.from_dict(json.loads(line), ir.Node) for line in LINES]
with np.load(DATA / "ops/arrays.npz") as stored:
    ARRAYS = dict(stored)

each_node = pytest.mark.parametrize("node", NODES, ids=lambda n: type(n.op).__name__)


def test_every_op_of_the_schema_has_a_rule_and_a_kernel():
    missing = []
    for kind in typing.get_args(ir.Op):
        try:
            definition_of(object.__new__(kind))
        except opwire.Unsupported:
            missing.append(kind.__name__)
    assert missing == ["KvCache"]  # which is the executor's own, as it has state


@pytest.mark.parametrize("backend", ["numpy", "auto"])
@each_node
def test_an_op_agrees_with_pytorch(node, backend):
    session = opwire.Session(ir.Graph([node]), backend=backend)
    results = session.run({name: ARRAYS[name] for name in node.inputs})
    for name in node.outputs:
        np.testing.assert_allclose(
            results[name], ARRAYS[name], rtol=1e-4, atol=1e-4, strict=True
        )
