"""A model carries its graph: `opwire extract` and `opwire embed`."""

import dataclasses
import gc
import re
import shutil
import sys
import tomllib
from pathlib import Path

import gguf
import pytest

import opwire
import opwire_graph as ir
from _opwire_common.files import TemporaryFile
from helpers.codecs_for_tests import import_folder
from helpers.locations import DATA
from helpers.model_samples import (
    DOT_MODEL,
    LLAMA,
    assert_logits,
    edited,
    expected,
    rewrite,
    sample,
)
from helpers.opwire_command import invoke


def doubled(graph):
    """A graph whose logits are twice these."""

    def change(node):
        if node.outputs != ("logits",):
            return [node]
        half = dataclasses.replace(node, outputs=["half"])
        return [half, ir.Node(node.id + 1, ir.Add(), ["half", "half"], ["logits"])]

    return edited(graph, change)


def contents(path):
    reader = gguf.GGUFReader(path)
    keys = {
        name: (field.types, field.contents())
        for name, field in reader.fields.items()
        if name != "GGUF.kv_count"
    }
    return keys, [(t.name, t.tensor_type, t.data.tobytes()) for t in reader.tensors]


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("gemma3", {}),
        ("phi3-longrope-partial", {"alignment": 256}),
        ("qwen2", {"endianess": gguf.GGUFEndian.BIG}),
    ],
)
def test_gguf_gains_one_key_and_runs_it(tmp_path, name, options):
    source = rewrite(sample(name), tmp_path / "in.gguf", **options)
    graph, output = doubled(opwire.extract_graph(source)), tmp_path / "out.gguf"
    opwire.embed_graph(source, opwire.extract_graph(source), output)
    opwire.embed_graph(output, graph, output)

    keys, tensors = contents(output)
    assert keys.pop("opwire.graph")[1] == ir.serialize(graph).hex()
    assert (keys, tensors) == contents(source)
    ids, logits = expected(sample(name))
    assert_logits(opwire.load_model(output, backend="numpy"), ids, 2 * logits)
    assert_logits(opwire.load_model(output, graph=source, backend="numpy"), ids, logits)


def test_shards(tmp_path):
    rewrite(LLAMA, tmp_path / "in.gguf", split_max_tensors=11)
    shard = tmp_path / "in-00002-of-00002.gguf"
    graph = doubled(opwire.extract_graph(shard))
    first, second = opwire.embed_graph(shard, graph, tmp_path / "out.gguf")
    assert first.name == "out-00001-of-00002.gguf"
    assert second.read_bytes() == shard.read_bytes()
    assert opwire.extract_graph(second) == graph
    assert opwire.embed_graph(shard, graph, shard) == [
        tmp_path / "in-00001-of-00002.gguf"
    ]


@pytest.mark.parametrize("newline", [b"\n", b"\r\n"])
def test_a_dot_model_changes_only_in_its_graph(tmp_path, newline):
    text, marker, weights = DOT_MODEL.read_bytes().partition(b"~~~weights\n")
    old = re.search(rb"~~~graph\n(.*)\n", text)
    entry = b'[[files]]\nname = "graph"\nformat = "hex"\n\n'
    graph = doubled(ir.deserialize(bytes.fromhex(old[1].decode())))

    def whole(text):
        return (text + marker).replace(b"\n", newline) + weights

    wanted = whole(text.replace(old[1], ir.serialize(graph).hex().encode()))
    bare = text.replace(old[0], b"").replace(entry, b"")
    assert len(tomllib.loads(bare.partition(b"~~~")[0].decode())["files"]) == 7
    for source in text, bare:
        (path := tmp_path / "m.model").write_bytes(whole(source))
        opwire.embed_graph(path, graph, path)
        assert path.read_bytes() == wanted


def test_the_commands(tmp_path):
    stored = re.search(rb"~~~graph\n(.*\n)", DOT_MODEL.read_bytes())[1].decode()
    assert invoke("extract", DOT_MODEL).stdout == stored
    for options in [], ["--hex"]:
        graph, output = tmp_path / "graph", tmp_path / "out.model"
        assert invoke("extract", DOT_MODEL, "-o", graph, *options).exit_code == 0
        assert graph.read_bytes() == (
            stored.encode() if options else bytes.fromhex(stored)
        )
        assert invoke("embed", DOT_MODEL, graph, "-o", output).exit_code == 0
        assert output.read_bytes() == DOT_MODEL.read_bytes()


def test_what_goes_wrong_leaves_the_model_as_it_was(tmp_path):
    (model := tmp_path / "m.gguf").write_bytes(LLAMA.read_bytes())
    (empty := tmp_path / "empty.graph").write_bytes(bytes(4))
    for arguments, message in [
        (["embed", model, DATA / "graph/smollm2-135m.graph"], "which the file lacks"),
        (["embed", model, sample("llama-linear")], "reads 'rope.divisors', which"),
        (["embed", model, empty], "no node produces 'logits'"),
        (["embed", model, __file__], "not a valid graph"),
        (["extract", model], "is the model; name another file"),
    ]:
        result = invoke(*arguments, "-o", model)
        assert (result.exit_code, message in result.stderr) == (2, True), result.stderr
    assert model.read_bytes() == LLAMA.read_bytes()
    assert sorted(tmp_path.iterdir()) == [empty, model]


@pytest.mark.parametrize(
    "nodes",
    [None, [1], *([ir.Node(0, ir.Relu(), x, ["y"])] for x in (None, [1], [["x"]]))],
)
def test_a_graph_of_what_are_no_nodes(nodes, tmp_path):
    with pytest.raises(opwire.InvalidGraph, match=r"expected a (Graph|Node)"):
        opwire.load_model(LLAMA, graph=ir.Graph(nodes))
    with pytest.raises(opwire.InvalidGraph, match=r"expected a (Graph|Node)"):
        opwire.embed_graph(LLAMA, ir.Graph(nodes), tmp_path / "out")


def test_a_graph_that_runs_but_has_no_bytes(tmp_path):
    first, *rest = opwire.extract_graph(LLAMA).nodes
    graph = ir.Graph([dataclasses.replace(first, id=-1), *rest])
    with pytest.raises(opwire.InvalidGraph, match=r"nodes\[0\].id: -1 is out of range"):
        opwire.embed_graph(LLAMA, graph, tmp_path / "out")
    assert not any(tmp_path.iterdir())


def test_a_model_runs_a_graph_of_a_copied_package():
    mine = import_folder(Path(ir.__file__).parent)
    graph = mine.deserialize(ir.serialize(opwire.extract_graph(LLAMA)))
    assert_logits(opwire.load_model(LLAMA, graph=graph), *expected(LLAMA))


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
@pytest.mark.parametrize(
    "source", [LLAMA, DOT_MODEL, "shards"], ids=["gguf", "model", "shards"]
)
def test_a_model_is_unmapped_before_it_is_replaced(tmp_path, monkeypatch, source):
    """Windows would refuse the rename otherwise."""
    if source == "shards":
        rewrite(LLAMA, tmp_path / "m.gguf", split_max_tensors=11)
        path = tmp_path / "m-00002-of-00002.gguf"
    else:
        path = Path(shutil.copy(source, tmp_path))
    maps, commit = [], TemporaryFile.commit

    def watched(draft):
        maps.append(Path("/proc/self/maps").read_text().count(str(tmp_path)))
        commit(draft)

    monkeypatch.setattr(TemporaryFile, "commit", watched)
    gc.collect()
    gc.disable()
    try:
        assert invoke("embed", path, path, "-o", path).exit_code == 0
        held = opwire.load_model(path)
        opwire.embed_graph(path, held.graph, path)
    finally:
        gc.enable()
    assert maps[0] == 0 < maps[1]
