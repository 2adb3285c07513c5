"""The generated classes as values, and what the encoder refuses."""

import dataclasses
import pickle

import numpy as np
import pytest

import opwire_graph as ir
from helpers.codecs_for_tests import build, schema_text, type_check

NAN = float("nan")


def graph_of(op, inputs=(), id=0):
    return ir.Graph([ir.Node(id, op, inputs, ["y"])])


@pytest.mark.parametrize("eps", [1e-5, -0.0, NAN, float("inf"), 1e-46, 3, 3.4028235e38])
def test_a_value_equals_its_own_round_trip(eps):
    graph = graph_of(ir.RmsNorm(eps=eps))
    for twin in ir.deserialize(ir.serialize(graph)), pickle.loads(pickle.dumps(graph)):
        assert twin == graph and hash(twin) == hash(graph)


def test_equality_goes_by_class_and_bits():
    assert ir.Add() == ir.Add() != ir.Mul()
    assert ir.RmsNorm(1.0) != ir.LayerNorm(1.0)
    assert ir.RmsNorm(0.0) != ir.RmsNorm(-0.0)
    assert len({ir.RmsNorm(NAN), ir.RmsNorm(-NAN)}) == 1
    assert ir.Node(0, ir.Add(), ["a"], []) != ir.Node(0, ir.Add(), [], ["a"])


def test_repr_is_short():
    assert repr(ir.RmsNorm(eps=1e-5)) == "RmsNorm(eps=1e-05)"
    assert repr(ir.Clamp(max=3.4028235e38)) == "Clamp(min=None, max=3.4028235e+38)"
    assert repr(ir.Quantize(ir.DType.Q8_0)) == "Quantize(dtype=DType.Q8_0)"
    assert repr(ir.Split(0, [1, 2])) == "Split(axis=0, sizes=(1, 2))"


def test_numpy_values_are_accepted():
    assert ir.Rope(np.int64(64), np.uint8(32), np.float16(8)) == ir.Rope(64, 32, 8.0)
    assert ir.Gelu(np.True_).approximate is True
    assert ir.Reshape(np.array([-1, 2])).shape == (-1, 2)
    assert type(ir.Reshape([np.int32(2)]).shape[0]) is int
    assert type(ir.Node(0, ir.Add(), [np.str_("a")], []).inputs[0]) is str


def test_values_are_frozen_slotted_and_matchable():
    op = ir.Rope(64, 32, 1e4)
    for name in ("head_dim", "misspelt"):
        with pytest.raises(dataclasses.FrozenInstanceError):
            setattr(op, name, 1)
    assert not hasattr(op, "__dict__")
    assert dataclasses.replace(op, base=0.1) == ir.Rope(64, 32, 0.1)
    assert isinstance(op, ir.Op) and not isinstance(ir.Greedy(), ir.Op)
    match op:
        case ir.Rope(64, rope_dim, base=base):
            assert (rope_dim, base) == (32, 1e4)
        case _:
            pytest.fail("no match")


@pytest.mark.parametrize(
    ("graph", "path", "problem"),
    [
        (graph_of(ir.Concat(-1)), "op.axis", "-1 is out of range for u32"),
        (graph_of(ir.Concat(2**32)), "op.axis", "out of range for u32"),
        (graph_of(ir.Concat(10**5000)), "op.axis", "out of range for u32"),
        (graph_of(ir.Concat(1.0)), "op.axis", "expected an integer (u32), found float"),
        (graph_of(ir.Concat(True)), "op.axis", "found bool"),
        (graph_of(ir.Concat(np.float32(2.5))), "op.axis", "found float 2.5"),
        (graph_of(ir.RmsNorm(1e39)), "op.eps", "1e+39 is out of range for f32"),
        (graph_of(ir.RmsNorm("1")), "op.eps", "expected a number (f32), found str '1'"),
        (graph_of(ir.Gelu(1)), "op.approximate", "expected bool, found int 1"),
        (graph_of(ir.Quantize(6)), "op.dtype", "expected DType, found int 6"),
        (graph_of(ir.Quantize(ir.PoolMode.Max)), "op.dtype", "found PoolMode"),
        (graph_of(ir.Reshape([1, None])), "op.shape[1]", "found None"),
        (graph_of(ir.Sample(ir.TopK(-1, 1))), "op.method.k", "out of range"),
        (graph_of(ir.Greedy()), "op", "expected a variant of Op, found Greedy"),
        (graph_of(ir.Add(), inputs="ab"), "inputs", "expected a list or tuple"),
        (graph_of(ir.Add(), inputs=["\ud800"]), "inputs[0]", "lone surrogate"),
        (
            graph_of(ir.ConvTranspose2d([1, 2, 3], [1, 1], [0, 0])),
            "op.kernel",
            "expected 2 items, found 3",
        ),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
@pytest.mark.parametrize("convert", [ir.serialize, ir.to_dict])
def test_a_misfit_is_refused_with_its_path(convert, graph, path, problem):
    with pytest.raises(ir.EncodeError) as caught:
        convert(graph)
    assert caught.value.path == f"nodes[0].{path}"
    assert problem in str(caught.value)
    assert str(pickle.loads(pickle.dumps(caught.value))) == str(caught.value)


@pytest.mark.parametrize(
    ("op", "message"),
    [
        ("Rleu", "op: Op has no variant 'Rleu'; did you mean 'Relu'?"),
        ("RmsNorm", "op.eps (in RmsNorm): the field is missing, and has no default"),
        ({"RmsNorm": {"esp": 1}}, "RmsNorm has no field 'esp'; did you mean 'eps'?"),
        ({"Concat": {"axis": -1}}, "op.axis (in Concat): -1 is out of range for u32"),
        ({"Quantize": {"dtype": "Q9"}}, "DType has no value 'Q9'"),
        ({"Add": {}, "Mul": {}}, "expected a variant of Op"),
    ],
)
def test_a_faulty_json_form_is_refused(op, message):
    with pytest.raises(ir.EncodeError) as caught:
        ir.from_dict({"id": 0, "op": op, "inputs": [], "outputs": []}, ir.Node)
    assert message in str(caught.value)


def test_mypy_checks_a_match_for_exhaustiveness(tmp_path):
    def matcher(name, ops):
        cases = "".join(f"        case ir.{op.__name__}(): pass\n" for op in ops)
        rest = "        case _: assert_never(op)\n"
        return f"def {name}(op: ir.Op) -> None:\n    match op:\n{cases}{rest}"

    ops = ir.Op.__args__
    (tmp_path / "user.py").write_text(
        "from typing import assert_never, assert_type\n"
        "import opwire_graph as ir\n"
        "node = ir.Node(id=0, op=ir.Reshape([1]), inputs=['x'], outputs=('y',))\n"
        "assert_type(node.inputs, tuple[str, ...])\n"
        "assert_type(ir.from_dict({}, ir.Node), ir.Node)\n"
        "node.id = 1\n"
        + matcher("whole", ops)
        + matcher("short", [op for op in ops if op is not ir.Rope])
    )
    result = type_check(tmp_path, "user.py")
    frozen, missed = [line for line in result.stdout.splitlines() if "error:" in line]
    assert "read-only" in frozen
    assert '"assert_never" has incompatible type "Rope"' in missed


def test_a_class_in_place_of_a_value_and_a_value_of_another_package():
    with pytest.raises(ir.EncodeError, match=r"make a value with Relu\(\.\.\.\)"):
        ir.serialize(ir.Graph([ir.Node(0, ir.Relu, [], [])]))
    other = build(schema_text("Graph: {fields: {}}", root="Graph"))
    with pytest.raises(other.EncodeError, match=r"another package, opwire_graph$"):
        other.serialize(ir.Graph([]))


def test_pickles_name_no_private_module():
    ir = build(schema_text("Root: {fields: {x: optional<optional<u8>>}}"))
    errors = ir.DecodeError("bad", "truncated", 3), ir.EncodeError("bad", "x")
    for each in (ir.Root(ir.NestedNone()), *errors):
        assert b"._" not in (data := pickle.dumps(each))
        assert repr(pickle.loads(data)) == repr(each)
