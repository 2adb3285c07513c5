"""`walk` and `rewrite` on maps and on programs."""

from dataclasses import replace

import pytest

import opwire
import opwire_graph as ir
from helpers.codecs_for_tests import build, schema_text


def test_the_values_of_a_map():
    s = build(schema_text("""
        Leaf: {fields: {v: u8}}
        Root: {fields: {leaves: 'map<string, Leaf>'}}
        """))
    value = s.Root({"a": s.Leaf(1), "b": s.Leaf(2)})
    assert [leaf.v for leaf in opwire.walk(value, s.Leaf)] == [1, 2]
    edited = opwire.rewrite(value, lambda n: s.Leaf(9) if n == s.Leaf(2) else None)
    assert edited == s.Root({"a": s.Leaf(1), "b": s.Leaf(9)})


def test_a_rewritten_program_runs_and_saves_its_new_graph(tmp_path):
    def reading(name):
        return lambda n: replace(n, inputs=[name]) if n == last else None

    b = opwire.Builder("p")
    b.output(b.relu(b.sigmoid(b.input("x", opwire.TensorSpec((3,))))), name="y")
    _, last = opwire.walk(program := b.build(), ir.Node)
    (edited := opwire.rewrite(program, reading("x"))).save(tmp_path / "p.opw")
    for each in edited, opwire.load_program(tmp_path / "p.opw"):
        assert opwire.Session(each).run({"x": [-1, 0, 1]})["y"].tolist() == [0, 0, 1]
    with pytest.raises(opwire.UnknownValue, match="missing inputs: 'z'"):
        opwire.rewrite(program, reading("z"))
