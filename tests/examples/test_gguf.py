"""examples/formats/gguf.yaml, judged by the `gguf` package."""

import mmap
import tracemalloc
from dataclasses import replace
from typing import get_args

import gguf
import pytest

from helpers.example_formats import SAMPLES, package, rewritten
from helpers.locations import DATA, SHARED


def plain(value):
    """A metadata value, as the package's reader gives it."""
    return [*value.value.value] if type(value).__name__ == "Array" else value.value


def assert_agrees(ir, file):
    with file.open("rb") as stream:
        mapped = mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ)
    model, theirs = ir.deserialize(mapped, copy=False), gguf.GGUFReader(file)
    assert model.data.obj is mapped
    assert ir.serialize(model) == file.read_bytes()
    assert {key: plain(value) for key, value in model.metadata.items()} == {
        key: field.contents()
        for key, field in theirs.fields.items()
        if not key.startswith("GGUF.")
    }
    for ours, tensor in zip(model.tensors, theirs.tensors, strict=True):
        assert (ours.name, ours.type.name) == (tensor.name, tensor.tensor_type.name)
        assert ours.shape == (*tensor.shape,)
        assert model.data[ours.offset :][: tensor.n_bytes] == tensor.data.tobytes()


def test_every_type_of_metadata():
    ir, file = package("gguf"), SAMPLES / "sample.gguf"
    assert rewritten(ir, file.read_bytes()) == file.read_bytes()
    assert_agrees(ir, file)
    values = ir.deserialize(file.read_bytes()).metadata.values()
    assert {*map(type, values)} == {*get_args(ir.Value)}
    arrays = {type(each.value) for each in values if isinstance(each, ir.Array)}
    assert arrays == {*get_args(ir.Items)} - {ir.Arrays}


def test_the_package_reads_an_edit(tmp_path):
    ir, file = package("gguf"), tmp_path / "a.gguf"
    model = ir.deserialize((SAMPLES / "sample.gguf").read_bytes())
    metadata = {**model.metadata, "general.name": ir.String("good morning")}
    for edited in replace(model, metadata=metadata), ir.Model(metadata, [], b""):
        file.write_bytes(ir.serialize(edited))
        assert gguf.GGUFReader(file).fields["general.name"].contents() == "good morning"
        assert_agrees(ir, file)


def test_tensors_are_not_copied():
    ir, data = package("gguf"), (DATA / "gguf/llama-gqa-f32.gguf").read_bytes()
    ir.deserialize(data, copy=False)  # the first call loads the codec
    tracemalloc.start()
    model = ir.deserialize(data, copy=False)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < len(model.data) / 4


@pytest.mark.external
def test_the_reference_models():
    files = sorted((SHARED / "data/gguf").glob("*.gguf"))
    assert len(files) > 10
    for file in files:
        assert_agrees(package("gguf"), file)
