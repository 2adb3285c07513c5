"""Good GGUF files, read as the gguf package wrote them."""

import random
import struct
import subprocess
import sys

import gguf
import numpy as np
import pytest

from helpers.gguf_samples import array, entry, key, raw_gguf, write_gguf
from helpers.locations import DATA, PEERS, SHARED
from opwire._base.errors import FileError
from opwire._formats.gguf import open_gguf

SCALARS = [
    (0, "B", 255),
    (1, "b", -128),
    (2, "H", 65535),
    (3, "h", -32768),
    (4, "I", 2**32 - 1),
    (5, "i", -(2**31)),
    (6, "f", 0.15625),
    (7, "?", True),
    (10, "Q", 2**64 - 1),
    (11, "q", -(2**63)),
    (12, "d", 0.1),
]
METADATA = {"text": "héllo", "texts": ["", "🙂"], "nested": [[1, 2], ["a"], [[0.5]]]}
TENSORS = {f"t{i}": np.arange(6, dtype="f4").reshape(2, 3) + i for i in range(3)}


def assert_same_as_reference(path):
    ours, theirs = open_gguf(path), gguf.GGUFReader(path)
    fields = {k: f for k, f in theirs.fields.items() if not k.startswith("GGUF.")}
    assert ours.metadata == {name: field.contents() for name, field in fields.items()}
    assert list(ours.tensors) == [tensor.name for tensor in theirs.tensors]
    for expected in theirs.tensors:
        tensor = ours.tensors[expected.name]
        assert tensor.type == expected.tensor_type.name
        assert tensor.nbytes == expected.n_bytes
        values = gguf.quants.dequantize(expected.data, expected.tensor_type)
        np.testing.assert_array_equal(tensor.to_numpy(), values, strict=True)


def assert_holds(file, tensors):
    found = {name: tensor.to_numpy().tolist() for name, tensor in file.tensors.items()}
    assert found == {name: values.tolist() for name, values in tensors.items()}


@pytest.mark.parametrize("name", ["llama-tied-f16", "llama3-ropefreqs-f32"])
def test_converted_models(name):
    assert_same_as_reference(DATA / "gguf" / f"{name}.gguf")


@pytest.mark.external
@pytest.mark.parametrize("recipe", ["q4_0", "q4_k_m", "q5_k_m", "q6_k", "q8_0"])
def test_quantized_models(recipe):
    assert_same_as_reference(SHARED / f"data/gguf/llama256-{recipe}.gguf")


@pytest.mark.external
def test_real_model():
    assert_same_as_reference(PEERS / "models/smol-q4_k_m.gguf")


@pytest.mark.external
def test_shards_made_by_llama_cpp():
    paths = [SHARED / f"data/gguf/llama256-split-0000{i}-of-00003.gguf" for i in "123"]
    names = [tensor.name for path in paths for tensor in gguf.GGUFReader(path).tensors]
    assert list(open_gguf(paths[2]).tensors) == names


@pytest.mark.parametrize("version", [2, 3])
@pytest.mark.parametrize(("kind", "code", "value"), SCALARS)
def test_every_scalar_type(tmp_path, version, kind, code, value):
    packed = struct.pack(f"<{code}", value)
    keys = [key("one", kind, packed), key("two", 9, array(kind, 2, packed * 2))]
    keys.append(key("none", 9, array(kind, 0)))
    (tmp_path / "m.gguf").write_bytes(raw_gguf(keys, version=version))
    metadata = open_gguf(tmp_path / "m.gguf").metadata
    assert metadata == {"one": value, "two": [value, value], "none": []}
    assert type(metadata["one"]) is type(metadata["two"][0]) is type(value)


@pytest.mark.parametrize("endianess", list(gguf.GGUFEndian))
@pytest.mark.parametrize("alignment", [None, 1, 8, 4096])
def test_byte_order_and_alignment(tmp_path, endianess, alignment):
    path = tmp_path / "m.gguf"
    file = open_gguf(
        write_gguf(path, METADATA, TENSORS, alignment, endianess=endianess)
    )
    assert file.path == path
    assert {name: file.metadata[name] for name in METADATA} == METADATA
    assert_holds(file, TENSORS)


def test_data_in_another_order_and_no_final_padding(tmp_path):
    entries = [
        entry("scalar", [], offset=32),
        entry("pair", [2]),
        entry("none", [0, 3]),
    ]
    data = struct.pack("<2f24xf", 1, 2, 3)
    (tmp_path / "m.gguf").write_bytes(raw_gguf(entries=entries, data=data))
    expected = {
        "scalar": np.array(3),
        "pair": np.array([1, 2]),
        "none": np.ones((3, 0)),
    }
    assert_holds(open_gguf(tmp_path / "m.gguf"), expected)


def test_opening_does_not_import_the_gguf_package():
    program = (
        "import sys; from opwire._formats.gguf import open_gguf;"
        "open_gguf(sys.argv[1]); print('gguf' in sys.modules)"
    )
    command = [sys.executable, "-c", program, DATA / "gguf/llama-tied-f16.gguf"]
    assert subprocess.check_output(command, text=True).strip() == "False"


@pytest.fixture
def shards(tmp_path):
    write_gguf(tmp_path / "m.gguf", METADATA, TENSORS, split_max_tensors=1)
    return [tmp_path / f"m-0000{i}-of-00003.gguf" for i in "123"]


@pytest.mark.parametrize("given", range(3))
def test_any_shard_opens_the_model(shards, given):
    file = open_gguf(shards[given])
    assert file.metadata["text"] == "héllo"
    assert_holds(file, TENSORS)


def test_missing_shard(shards):
    shards[1].unlink()
    with pytest.raises(FileError) as caught:
        open_gguf(shards[0])
    assert str(caught.value) == (
        f"{shards[1]}: shard 2 of 3 is missing; put all the shards in one folder"
    )


def test_renamed_shard(shards):
    with pytest.raises(
        FileError, match="is one of 3 shards, but is not named like one"
    ):
        open_gguf(shards[0].rename(shards[0].with_name("model.gguf")))


def test_shard_in_the_wrong_place(shards):
    shards[1].write_bytes(shards[2].read_bytes())
    with pytest.raises(FileError, match="is shard 3 of 3, expected 2 of 3"):
        open_gguf(shards[0])


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (b"t2", b"t0", "tensor 't0' is also in an earlier shard"),
        (
            key("split.tensors.count", 5, b"\3"),
            key("split.tensors.count", 5, b"\4"),
            "declares 4 tensors in all, but the shards hold 3",
        ),
    ],
)
def test_shard_of_another_model(shards, old, new, message):
    shards[2].write_bytes(shards[2].read_bytes().replace(old, new))
    with pytest.raises(FileError, match=message):
        open_gguf(shards[0])


@pytest.mark.parametrize("order", list(gguf.GGUFEndian))
@pytest.mark.parametrize("odd", [0, 0.002, 0.3])
def test_many_strings_with_odd_ones_among_them(tmp_path, order, odd):
    rng = random.Random(0)
    lookalikes = [
        "a" + "\0" * 7 + "b",
        "\0" * 7 + "\1b",
        "\0",
        "x" * 256,
        "y" * 70_000,
        "",
    ]
    texts = [
        (
            rng.choices(lookalikes, [50, 50, 50, 50, 1, 50])[0]
            if rng.random() < odd
            else "".join(rng.choices("a\1é世🙂", k=rng.choice([1, 2, 5, 63])))
        )
        for _ in range(5000)
    ]
    keys = {"texts": texts, "next": ["z"] * 200, "last": "end"}
    path = write_gguf(tmp_path / "m.gguf", keys, {}, endianess=order)
    assert {key: open_gguf(path).metadata[key] for key in keys} == keys

    path.write_bytes(path.read_bytes().replace("é世🙂a".encode(), b"\xff" * 10, 1))
    with pytest.raises(FileError, match=r"'texts'.* not UTF-8"):
        open_gguf(path)
