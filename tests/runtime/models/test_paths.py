"""Paths and names that are wrong, and outputs that would destroy an input."""

import shutil

import numpy as np
import pytest

import opwire
from helpers.model_samples import DOT_MODEL, LLAMA, rewrite
from helpers.opwire_command import invoke


@pytest.mark.parametrize("path", [None, 3, "a\0b", "\ud800", "x" * 300 + "/b/c.gguf"])
@pytest.mark.parametrize(
    "call",
    [
        opwire.open_gguf,
        opwire.open_dot_model,
        opwire.load_model,
        opwire.extract_graph,
        lambda path: opwire.embed_graph(LLAMA, path, "unwritten"),
        lambda path: opwire.embed_graph(LLAMA, LLAMA, path),
    ],
)
def test_what_is_no_path(call, path):
    with pytest.raises(opwire.OpwireError, match=r"a path, found|name too long"):
        call(path)


def test_a_name_that_the_file_lacks():
    gguf, dot_model = opwire.open_gguf(LLAMA), opwire.open_dot_model(DOT_MODEL)
    for table in gguf.tensors, gguf.metadata, dot_model.tensors, dot_model.sections:
        assert table.get("absent") is None
        with pytest.raises(opwire.UnknownValue, match=r"has no \w+ 'absent'$") as info:
            table["absent"]
        assert isinstance(info.value, KeyError)


def test_a_hugging_face_folder(tmp_path):
    (tmp_path / "config.json").write_text("{}")
    with pytest.raises(opwire.FileError, match="from it with `opwire convert`"):
        opwire.load_model(tmp_path)


def test_no_input_is_written_over(tmp_path):
    rewrite(LLAMA, tmp_path / "m.gguf", split_max_tensors=12)
    first, second = sorted(tmp_path.glob("m-*"))
    donor = shutil.copy(LLAMA, tmp_path / "donor.gguf")
    weights = tmp_path / "model.safetensors"
    weights.write_bytes(np.arange(4).tobytes())
    (folder := tmp_path / "folder").mkdir()

    def contents():
        return {p: p.read_bytes() for p in tmp_path.iterdir() if p.is_file()}

    before = contents()
    for *arguments, message in [
        ("extract", first, "-o", second, "is the model"),
        ("embed", LLAMA, donor, "-o", donor, "is where the graph comes from"),
        ("embed", first, donor, "-o", folder, "is a folder"),
        ("convert", tmp_path, "-o", weights, "is one of the model's own files"),
    ]:
        result = invoke(*arguments)
        assert (result.exit_code, contents()) == (2, before)
        assert message in result.stderr
