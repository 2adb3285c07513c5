"""`extract`, `with_graph`, and naming several results."""

import random
from dataclasses import replace

import numpy as np
import pytest

import opwire
import opwire_graph as ir
from helpers.onnx_samples import model, normal, op_names
from helpers.random_graphs import assert_matches, random_program


def chain():
    b = opwire.Builder("chain")
    x = b.input("x", opwire.TensorSpec(("n", 2)))
    for n in range(3):
        x = b.add(x, b.constant(f"c{n}", np.float32([10**n, 0])), name=f"h{n}")
    b.output(x)
    return b.build()


def test_a_part_has_only_the_constants_that_it_reads(tmp_path):
    chain().extract(inputs=["h0"], outputs=["h1"]).save(tmp_path / "part.opw")
    part = opwire.load_program(tmp_path / "part.opw")
    assert (list(part.inputs), list(part.constants)) == (["h0"], ["c1"])
    assert opwire.Session(part).run({"h0": [[1, 2]]})["h1"].tolist() == [[11, 2]]


@pytest.mark.parametrize("seed", range(25))
def test_a_random_program_cut_anywhere_gives_its_results(seed):
    program, inputs, expected = random_program(seed)
    made = [name for node in program.graph.nodes for name in node.outputs]
    cuts = random.Random(seed).sample(made, 4)
    for part in program.extract(outputs=cuts), program.extract(inputs=cuts):
        given = {name: inputs[name] for name in part.inputs}
        inputs |= (results := opwire.Session(part, backend="numpy").run(given))
    assert_matches(results, expected)
    assert not {*cuts} & {n for node in part.graph.nodes for n in node.outputs}


def test_an_input_that_lends_only_its_shape_is_left_out():
    text = """(float[batch, seq, 6] x) => (float y) {
        h = Relu(x)
        lead = Shape<end=2>(x)
        shape = Concat<axis=0>(lead, heads)
        y = Reshape(h, shape)
    }"""
    part = opwire.from_onnx(model(text, heads=[2, 3])).extract(["h"])
    assert list(part.inputs) == ["h"]
    y = opwire.Session(part).run({"h": (h := normal(4, 5, 6))})["y"]
    assert np.array_equal(y, h.reshape(4, 5, 2, 3))


def test_a_derived_length_becomes_a_symbol():
    b = opwire.Builder("halves")
    half = b.relu(b.input("x", opwire.TensorSpec(("n", "m")))[::2], name="half")
    b.output(half.reshape(half.shape[::-1]), "y")
    part = b.build().extract(["half"])
    assert {n: s.shape for n, s in part.inputs.items()} == {"half": ("half_0", "m")}
    y = opwire.Session(part).run({"half": [[1, 2, 3], [4, 5, 6]]})["y"]
    assert y.tolist() == [[1, 2], [3, 4], [5, 6]]


def test_an_unknown_name_is_refused():
    with pytest.raises(opwire.UnknownValue, match="there is no value 'h9'"):
        chain().extract(["h9"])


def test_with_graph_takes_new_constants_and_drops_unread_ones():
    first, _, last = (program := chain()).graph.nodes
    graph = ir.Graph([first, replace(last, op=ir.Mul(), inputs=["h0", "w"])])
    edited = program.with_graph(graph, constants={"w": np.float32([2, 3])})
    assert (op_names(edited), list(edited.constants)) == (["Add", "Mul"], ["c0", "w"])
    assert opwire.Session(edited).run({"x": [[1, 2]]})["h2"].tolist() == [[4, 6]]
    with pytest.raises(opwire.UnknownValue, match="'w'"):
        program.with_graph(graph)
    with pytest.raises(opwire.ShapeMismatch, match=r"nodes\[1\] \(Mul"):
        program.with_graph(graph, constants={"w": np.float32([2, 3, 4])})


def test_apply_names_each_result():
    b = opwire.Builder("named")
    x, op = b.input("x", opwire.TensorSpec([4])), ir.Chunk(0, 2)
    assert [y.name for y in b.apply(op, x, name=["low", "high"])] == ["low", "high"]
    with pytest.raises(opwire.InvalidGraph, match="has 3 names for 2 results"):
        b.apply(op, x, name=["a", "b", "c"])


def test_a_thawed_graph_must_be_frozen_first():
    program = chain()
    with pytest.raises(opwire.InvalidGraph, match="thawed, so freeze it first"):
        program.with_graph(ir.thaw(program.graph))
