"""Large weights stay in their file, at any alignment, and transposed or not."""

import pickle
import random
import tracemalloc

import onnx
import pytest
from google.protobuf.message import DecodeError

import opwire
from helpers.onnx_samples import assert_agrees, model, normal
from opwire._onnx.mapping import parse_apart

X = normal(3, 200)


def layers(width=300):
    text = """(float[n, 200] x) => (float y) {
        a = MatMul(x, v)  b = Gemm<transB=1>(a, w)
        c = Gather(table, rows)  y = Add(b, c)
    }"""
    weights = {"v": normal(200, width) / 9, "w": normal(100, width) / 9}
    return model(text, **weights, table=normal(500, 100), rows=[7])


@pytest.mark.parametrize("backend", ["auto", "numpy"])
@pytest.mark.parametrize("external", [False, True])
@pytest.mark.parametrize("shift", range(4))
def test_results(tmp_path, backend, external, shift):
    source, path = layers(), tmp_path / "layers.onnx"
    source.producer_name = "p" * (1 + shift)
    onnx.save(source, path, save_as_external_data=external)
    (program := opwire.from_onnx(path)).save(tmp_path / "saved.opw")
    saved = opwire.load_program(tmp_path / "saved.opw")
    for each in program, saved, pickle.loads(pickle.dumps(program)):
        for rewrite in True, False:
            session = opwire.Session(each, backend=backend, rewrite=rewrite)
            assert_agrees(session, layers(), x=X)


@pytest.mark.parametrize("backend", ["auto", "numpy"])
@pytest.mark.parametrize("shift", range(2))
def test_the_promise_covers_the_import(tmp_path, backend, shift):
    source, path = layers(4000), tmp_path / "layers.onnx"
    source.producer_name = "p" * (1 + shift)
    onnx.save(source, path)
    plan = opwire.plan(opwire.from_onnx(path), {"n": 3}, backend=backend)
    opwire.Session(opwire.from_onnx(path), backend=backend).run({"x": X})
    tracemalloc.start()
    try:
        opwire.Session(opwire.from_onnx(path), backend=backend).run({"x": X})
        used = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert used <= plan.peak_memory_bytes + 100_000 < 1.2 * path.stat().st_size


def test_a_file_that_is_written_over_is_noticed(tmp_path):
    onnx.save(layers(), path := tmp_path / "layers.onnx")
    session = opwire.Session(opwire.from_onnx(path))
    session.run({"x": X})
    onnx.save(layers(100), path)
    with pytest.raises(opwire.FileError, match=r"layers\.onnx: the file has shrunk"):
        session.run({"x": X})


def test_a_damaged_file_is_parsed_as_protobuf_would():
    whole, rng = layers().SerializeToString(), random.Random(0)
    weights = [whole.find(each.raw_data) for each in layers().graph.initializer]
    for _ in range(300):
        data = bytearray(whole)
        at = rng.choice([rng.randrange(40), rng.choice(weights) - rng.randrange(24)])
        data[at] = rng.randrange(256)
        data = data[: rng.choice([None, None, None, at])] * rng.choice([1, 1, 2])
        found = onnx.ModelProto()
        try:
            expected = onnx.ModelProto.FromString(bytes(data))
        except DecodeError:
            with pytest.raises(DecodeError):
                parse_apart(memoryview(data), found)
            continue
        for index, raw_data in parse_apart(memoryview(data), found).items():
            found.graph.initializer[index].raw_data = bytes(raw_data)
        assert found.SerializeToString() == expected.SerializeToString()
