"""Saved programs."""

import hashlib
import struct
from dataclasses import replace

import gguf
import numpy as np
import pytest
import safetensors.numpy

import opwire
import opwire_graph as ir
import opwire_program as stored
from helpers.graphs import graph
from helpers.random_graphs import assert_matches, random_program
from opwire import TensorSpec


@pytest.fixture
def path(tmp_path):
    return tmp_path / "program.opw"


def sealed(header, *blobs):
    """A file put together as the schema's comment says."""
    data = stored.serialize(header)
    data = (
        data[:8]
        + struct.pack("<Q", len(data))
        + hashlib.sha256(data[48:]).digest()
        + data[48:]
    )
    for blob in blobs:
        data += bytes(-len(data) % 64) + blob
    return data


HALVES = struct.pack("<2e", 0.5, 4)
HEADER = stored.Header(
    length=0,
    sha256=bytes(32),
    name="tiny",
    max_memory_bytes=1 << 20,
    deterministic=True,
    inputs=[
        stored.Declaration("x", "float16", [stored.Symbol("n"), stored.Fixed(2)], "in")
    ],
    outputs=["y"],
    weights=[],
    constants=[
        stored.Constant(
            stored.Declaration("c", "float16", [stored.Fixed(2)], "constant"), 0
        )
    ],
    blobs=[stored.Blob(4, hashlib.sha256(HALVES).digest())],
    graph=graph((ir.Mul(), "x c", "y")),
)


def test_the_file_is_as_the_schema_describes(path):
    b = opwire.Builder("tiny", opwire.Contract(1 << 20, deterministic=True))
    x = b.input("x", TensorSpec(("n", 2), "float16", role="in"))
    b.output(x * b.constant("c", np.array([0.5, 4], "f2")), name="y")
    b.build().save(path)
    assert path.read_bytes() == sealed(HEADER, HALVES)
    assert path.read_bytes().startswith(b"OPWP\x02\0\0\0")
    program = opwire.load_program(path)
    assert program.outputs == {"y": TensorSpec(("n", 2), "float16")}
    assert program.contract == b.contract
    assert opwire.Session(program).run({"x": [2, 2]})["y"].tolist() == [[1, 8]]


def test_random_programs_survive_being_saved_over_their_own_file(path):
    for seed in range(10):
        program, inputs, expected = random_program(seed)
        program.save(path)
        opwire.load_program(path).save(path)
        digests = set()
        for each in program, opwire.load_program(path):
            results, record = opwire.Session(each).run_recorded(inputs)
            assert_matches(results, expected)
            digests.add(record.graph_sha256)
        assert len(digests) == 1


def test_equal_constants_are_stored_once_and_mapped(path):
    values = np.arange(10_000, dtype="f4")
    b = opwire.Builder("twice")
    b.output(b.constant("empty", values[:0]))
    x = b.input("x", TensorSpec(())) + b.constant("a", values)
    b.output(x * b.constant("b", values[None]) + b.relu(x - b.constant("c", 1.0)))
    b.build().save(path)
    assert path.stat().st_size < values.nbytes + 1000
    program = opwire.load_program(path)
    first, second = (program.constants[name].to_numpy() for name in "ab")
    assert first.ctypes.data == second.ctypes.data and first.ctypes.data % 64 == 0
    assert opwire.plan(program).usage["weights"] == 0


def test_any_changed_missing_or_extra_byte_is_refused(path):
    data = sealed(HEADER, HALVES)
    flipped = [
        data[:n] + bytes([data[n] ^ 1]) + data[n + 1 :] for n in range(len(data))
    ]
    for damaged in [*flipped, *[data[:n] for n in range(len(data))], data + b"\0"]:
        path.write_bytes(damaged)
        with pytest.raises(opwire.OpwireError, match=r"program\.opw: "):
            opwire.load_program(path)
    path.write_bytes(flipped[-1])
    with pytest.raises(opwire.FileError, match=r"constant 'c' at byte \d+ is damaged"):
        opwire.load_program(path)
    path.write_bytes(b"OPWP\x03\0\0\0whatever comes next")
    with pytest.raises(opwire.Unsupported, match=r"version 3 is newer.*update opwire"):
        opwire.load_program(path)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"outputs": ["z"]}, "no node produces the output 'z'"),
        ({"weights": HEADER.inputs}, "'x' is declared twice"),
        ({"constants": [replace(HEADER.constants[0], blob=1)]}, "unlike its blob"),
        ({"graph": graph((ir.Mul(), "x d", "y"))}, "missing inputs: 'd'"),
        ({"graph": graph((ir.Matmul(), "x c", "y"))}, "w is float16[2]"),
    ],
)
def test_a_whole_file_of_a_faulty_program_is_refused(path, changes, message):
    path.write_bytes(sealed(replace(HEADER, **changes), HALVES))
    with pytest.raises(opwire.FileError) as caught:
        opwire.load_program(path)
    assert message in str(caught.value)


def test_weights_are_bound_from_gguf_safetensors_or_a_dict(path, tmp_path):
    b = opwire.Builder("external")
    w = b.weight("w", TensorSpec((2, 32)))
    b.output(b.token_embed(b.input("ids", TensorSpec(["n"], "int64")), w), name="y")
    b.build().save(path)
    table = np.tile(np.array([[127], [-254]], "f4"), 32)
    safetensors.numpy.save_file(
        {"w": table.astype("f2"), "steps": np.array(3)}, tmp_path / "s"
    )
    writer, q8 = gguf.GGUFWriter(tmp_path / "g", "none"), gguf.GGMLQuantizationType.Q8_0
    writer.add_tensor("w", gguf.quantize(table, q8), raw_dtype=q8)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()

    unbound = opwire.load_program(path)
    for source in (
        tmp_path / "s",
        tmp_path / "g",
        opwire.open_gguf(tmp_path / "g"),
        {"w": table},
    ):
        for session in (
            opwire.Session(opwire.load_program(path, weights=source)),
            opwire.Session(unbound, weights=source, backend="numpy"),
        ):
            np.testing.assert_array_equal(
                session.run({"ids": [1, 0]})["y"], table[::-1]
            )
    assert opwire.plan(unbound, {"n": 1}).mapped_bytes == table.nbytes
    with pytest.raises(opwire.UnknownValue, match="missing weights: 'w'"):
        opwire.Session(unbound)
    with pytest.raises(opwire.ShapeMismatch, match=r"'w' is \[32, 2\], expected"):
        opwire.load_program(path, weights={"w": table.T})


def with_weights(*names):
    b = opwire.Builder("weighted")
    for name in names:
        b.output(b.relu(b.weight(name, TensorSpec([2]))), name=f"{name}+")
    return b.build()


def test_a_tensor_of_another_type_matters_only_where_it_is_needed(path):
    arrays = {"mask": np.ones(3, "u2"), "u": np.ones(2, "u4"), "w": np.float16([3, -1])}
    safetensors.numpy.save_file(arrays, path)
    session = opwire.Session(with_weights("w"), weights=path)
    assert session.run({})["w+"].tolist() == [3, 0]
    with pytest.raises(opwire.Unsupported, match="'mask' is U16, expected one of F16"):
        opwire.Session(with_weights("w", "mask"), weights=path)
    with pytest.raises(opwire.Unsupported, match="'u' is U32, expected one of F16"):
        opwire.Session(graph((ir.Relu(), "u", "y")), weights=path)


@pytest.mark.parametrize("path", [None, 3, "a\0b", "\ud800"])
def test_what_is_no_path(path):
    program = with_weights("w")
    for call in opwire.load_program, program.save:
        with pytest.raises(opwire.InvalidInput, match="expected a path, found"):
            call(path)
    if isinstance(path, str):
        with pytest.raises(opwire.InvalidInput, match="expected a path, found"):
            opwire.Session(program, weights=path)
