"""`inspect --format dot` and `plan --svg`, on graphs with repeated layers."""

import dataclasses
import random
import re
from itertools import combinations
from xml.etree import ElementTree

import pytest

import opwire
import opwire_graph as ir
from helpers.locations import DATA
from helpers.model_samples import DOT_MODEL, LLAMA, edited
from helpers.opwire_command import invoke
from opwire._inspect.repeats import Work, find_repeats, stand_ins

SMOL = DATA / "graph/smollm2-135m.graph"


def dot(path, *options):
    return invoke("inspect", path, "--format", "dot", *options).stdout


def boxes(text):
    return re.findall(r"\d+ times: nodes \d+ to \d+", text)


def drawn_nodes(text):
    found = re.findall(r"^  (\w+) \[label", text, re.M)
    assert set(found) >= {*sum(re.findall(r"^  (\w+) -> (\w+)", text, re.M), ())}
    return [name for name in found if name.startswith("n")]


def test_thirty_layers_are_drawn_once():
    assert boxes(text := dot(SMOL)) == ["30 times: nodes 1 to 630"]
    assert len(drawn_nodes(text)) == 1 + 21 + 2
    assert "layers.0." in text and "layers.1." not in text
    assert text.count("dashed") == 2  # to the next layer's norm, and to its sum
    assert len(drawn_nodes(dot(SMOL, "--no-fold"))) == 633


def test_an_edited_layer_is_not_hidden(tmp_path):
    def change(node):
        if "model.layers.10.input_layernorm.weight" in node.inputs:
            node = dataclasses.replace(node, op=ir.RmsNorm(0.5))
        return [node]

    graph = edited(ir.deserialize(SMOL.read_bytes()), change)
    (path := tmp_path / "edited").write_bytes(ir.serialize(graph))
    assert boxes(dot(path)) == [
        "10 times: nodes 1 to 210",
        "20 times: nodes 212 to 631",
    ]
    assert "RmsNorm(eps=0.5)" in dot(path)


@pytest.mark.parametrize(("path", "tokens"), [(LLAMA, "T"), (DOT_MODEL, "1")])
def test_a_model_has_its_shapes(path, tokens):
    vocab = opwire.load_model(path).logits([0]).size
    assert rf"→ logits\nfloat32[{tokens}, {vocab}]" in dot(path)
    assert len(boxes(dot(path))) == 1


def layered(path):
    """Three groups, each of ten like layers and an odd one."""
    b = opwire.Builder("layered")
    x = b.input("x", opwire.TensorSpec(("n", 64)))
    for layer in range(33):
        w = b.weight(f"layers.{layer}.w", opwire.TensorSpec((64, 64)))
        y = b.matmul(x, w, name=f"layers.{layer}.product")
        x = (b.silu(y) if layer % 11 == 10 else b.relu(y)) + x
    b.output(x, name="y")
    b.build().save(path)
    return path


def test_repeats_nest(tmp_path):
    text = dot(layered(tmp_path / "p"))
    assert boxes(text) == ["3 times: nodes 0 to 98", "10 times: nodes 0 to 29"]
    assert len(drawn_nodes(text)) == 6 and r"float32[n, 64]" in text
    assert text.count("{") == text.count("}") == 3


@pytest.mark.parametrize("seed", range(20))
def test_stand_ins_do_the_same_work_and_are_few(seed):
    rng, nodes = random.Random(seed), []
    for part in range(4):
        length = rng.randint(1, 5)
        block = [((part, rng.choice("ab")), rng.randint(1, 3)) for _ in range(length)]
        for kind, back in block * rng.randint(10, 30):
            nodes.append(Work(kind, (str(len(nodes) - back),), (str(len(nodes)),)))
    drawn = stand_ins(len(nodes), find_repeats(nodes))
    assert len(set(drawn)) <= 4 * (5 + 7)
    for index, twin in enumerate(drawn):
        assert drawn[twin] == twin and nodes[twin].kind == nodes[index].kind


def test_other_wiring_is_no_repeat():
    def nodes(source):
        return [Work("a", (str(source(i)),), (str(i),)) for i in range(1, 40)]

    assert find_repeats(nodes(lambda i: i - 1)) == [(0, 1, 39)]
    assert (
        find_repeats(nodes(lambda i: random.Random(i).randrange(max(0, i - 4), i)))
        == []
    )


def test_the_memory_picture_has_the_whole_peak_and_no_overlap(tmp_path):
    program, svg = layered(tmp_path / "p"), tmp_path / "p.svg"
    table = invoke("plan", program, "--dim", "n=500", "--svg", svg).stdout
    root = ElementTree.parse(svg).getroot()
    texts = [element.text for element in root.findall("{*}text")]
    parts = re.findall(r"^([a-z]+) +([\d.]+ \w*B) +[\d,]+", table, re.M)
    assert len(parts) == 9 and texts[0] == f"layered: peak {dict(parts)['peak']}"
    for part, size in parts[:7]:
        assert texts[texts.index(part) + 1] == size
    assert {"3 times", "10 times", "layers.0.product", "Silu 32"} <= set(texts)

    buffers = [box for box in root.findall("{*}rect") if len(box)]
    places = [[float(b.get(k)) for k in ("x", "y", "width", "height")] for b in buffers]
    assert 3 <= len(places) < 8 and min(min(place[2:]) for place in places) >= 16
    for (x, y, w, h), (x2, y2, w2, h2) in combinations(places, 2):
        assert min(x + w - x2, x2 + w2 - x, y + h - y2, y2 + h2 - y) < 0.02
