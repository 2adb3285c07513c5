"""thaw, freeze, users, redirect, prune and walk in generated packages."""

import copy
import dataclasses
import subprocess
import sys
from textwrap import dedent

import pytest

import opwire
import opwire_graph
import opwire_schema
from helpers.codecs_for_tests import build, schema_text, type_check
from helpers.edited_models import FLAT_SCHEMA, SCHEMA, model, package, without_relu


@pytest.fixture(params=[SCHEMA, FLAT_SCHEMA], ids=["packed", "flatbuffers"])
def ir(request):
    return package(request.param)


def test_a_reference_holds_its_target(ir):
    thawed = ir.thaw(value := ir.deserialize(ir.serialize(model(ir))))
    [graph], [signature] = thawed.graphs, thawed.signatures
    x, w, a, _, y = graph.tensors
    assert graph.ops[0].inputs == [x, w, None]
    assert signature.graph is graph and signature.ports[0].tensor is y
    assert len({*thawed.buffers}) == 6
    assert ir.users(thawed, a) == graph.ops[:2]
    assert ir.users(value, value.graphs[0].tensors[1]) == [*value.graphs[0].ops[::2]]
    assert ir.freeze(thawed) == value


def test_a_pass_renumbers_everything(ir):
    value = ir.freeze(without_relu(ir, model(ir)))
    [graph] = value.graphs
    assert [(t.name, t.buffer) for t in graph.tensors] == [
        *zip("xway", (1, 2, 3, 4), strict=True)
    ]
    assert graph.ops == (
        ir.Op(ir.Conv(), [0, 1, -1], [2]),
        ir.Op(ir.Conv(stride=2), [2, 1, -1], [3]),
    )
    assert value.signatures[0].ports == (ir.Port(3),) and len(value.buffers) == 5


def test_thawed_objects_are_mutable_and_only_equal_to_themselves(ir):
    thawed = ir.thaw(value := model(ir))
    first, second = ir.walk(thawed, ir.Conv)
    match second:
        case ir.Conv(stride):
            assert stride == 2 and isinstance(second, ir.Kind)
        case _:
            raise AssertionError
    second.stride, second.scale = 1, 0.1
    assert first != second and first != ir.Conv() and ir.Conv() != first
    with pytest.raises(AttributeError, match="strid"):
        second.strid = 2
    tensor = thawed.graphs[0].tensors[0]
    assert repr(tensor) == "<thawed Tensor name='x'>"
    tensor.shape.append(3)
    thawed.graphs[0].tensors += copy.copy(tensor), dataclasses.replace(tensor, name="z")
    [graph] = ir.freeze(thawed).graphs
    assert graph.ops[2].kind == ir.Conv(scale=0.1)
    assert graph.tensors[5:] == (ir.Tensor("x", [4, 3], 1), ir.Tensor("z", [4, 3], 1))
    assert value == model(ir) and type(tensor) is ir.thawed.Tensor
    with pytest.raises(ir.EncodeError, match="a thawed Model; freeze it first"):
        ir.serialize(thawed)
    with pytest.raises(TypeError, match="thawed"):
        opwire.rewrite(thawed, lambda _: None)


def test_frozen_values_and_numbers_may_be_put_anywhere(ir):
    thawed = ir.thaw(model(ir))
    [graph] = thawed.graphs
    graph.ops.append(
        ir.Op(ir.Relu(), [graph.tensors[4], 0], [new := ir.Tensor("z", [1])])
    )
    graph.tensors.insert(0, new)
    assert ir.freeze(thawed).graphs[0].ops[3] == ir.Op(ir.Relu(), [5, 0], [0])
    assert ir.users(thawed, new) == graph.ops[3:]
    assert "<thawed Tensor name='y'>" in repr(graph.ops[3])

    graph.ops[3:] = [ir.Op(ir.Relu(), [0], [5])]
    del graph.ops[:3]
    assert [each.name for each in ir.prune(thawed) if isinstance(each, ir.Tensor)] == [
        *"xwab"
    ]
    thawed.signatures[0].ports[0].tensor = new  # which prune has thawed meanwhile
    value = ir.freeze(thawed)
    assert value.graphs[0].ops == (ir.Op(ir.Relu(), [0], [1]),)
    assert value.signatures[0].ports == (ir.Port(0),)


def test_a_part_keeps_the_numbers_that_lead_out_of_it(ir):
    graph = ir.thaw(part := model(ir).graphs[0])
    assert graph.ops[1].inputs[0].name == "a" and graph.tensors[2].buffer == 3
    assert ir.freeze(graph) == part
    assert ir.freeze(ir.thaw(part.ops)) == part.ops


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (
            lambda graph: graph.tensors.pop(3),
            "graphs[0].ops[2].inputs[0]: "
            "<thawed Tensor name='b'> is not in Graph.tensors",
        ),
        (
            lambda graph: graph.ops[1].inputs.append(5),
            "graphs[0].ops[1].inputs[1]: there is no entry 5: "
            "Graph.tensors has the entries 0 to 4",
        ),
        (
            lambda graph: graph.ops[1].outputs.append(None),
            "graphs[0].ops[1].outputs[1]: "
            "it refers to nothing, and the schema has no `none` for it",
        ),
        (lambda graph: graph.ops.append(graph), "graphs[0]: it contains itself"),
    ],
)
def test_freeze_says_which_reference_leads_nowhere(ir, edit, message):
    edit((thawed := ir.thaw(model(ir))).graphs[0])
    with pytest.raises(ir.EncodeError) as caught:
        ir.freeze(thawed)
    assert str(caught.value) == message


@pytest.mark.parametrize("number", [5, -2])
def test_thaw_refuses_an_index_out_of_range(ir, number):
    value = opwire.rewrite(
        model(ir),
        lambda e: (
            ir.Op(e.kind, [0, number], []) if e == model(ir).graphs[0].ops[1] else None
        ),
    )
    with pytest.raises(ir.DecodeError, match=f"there is no entry {number}") as caught:
        ir.thaw(value)
    assert caught.value.kind == "dangling_reference"
    assert caught.value.path == "graphs[0].ops[1].inputs[1]"


def test_weights_are_not_copied():
    ir = package(FLAT_SCHEMA)
    value = ir.deserialize(ir.serialize(model(ir)), copy=False)
    thawed = ir.thaw(value)
    thawed.buffers[3].data = view = value.buffers[2].data
    assert type(view) is memoryview
    assert all(each.data is view for each in ir.freeze(thawed).buffers[2:4])


def test_a_newer_writers_slots_are_kept_and_never_renumbered_around():
    old = package(FLAT_SCHEMA)
    new = build(
        FLAT_SCHEMA.replace(
            "{tensor: u32}", "{tensor: u32, spare: {type: u8, default: 0}}"
        )
    )
    newer = new.thaw(model(new))
    newer.signatures[0].ports[0].spare = 4
    value = old.deserialize(new.serialize(new.freeze(newer)))

    def spare(frozen):
        return new.deserialize(old.serialize(frozen)).signatures[0].ports[0].spare

    thawed = old.thaw(value)
    thawed.graphs[0].tensors.append(last := old.Tensor("z", []))
    thawed.signatures[0].ports[0].tensor = last
    assert spare(old.freeze(thawed)) == 4
    thawed = without_relu(old, value)
    for root in thawed, dataclasses.replace(thawed):
        with pytest.raises(
            old.EncodeError, match=r'renumbered.*unknown="drop"'
        ) as caught:
            old.freeze(root)
        assert caught.value.path == "signatures[0].ports[0]"
    assert spare(old.freeze(thawed, unknown="keep")) == 4
    assert spare(old.freeze(thawed, unknown="drop")) == 0


POOL = """
package: pool
root: File
roots: [Uses]
references:
  Index: {to: File.pool, first: 1, none: 0}
  Note.data: {by: name.text, holds: {uses: Uses, plain: bytes}}
types:
  File: {fields: {pool: "list<Constant, u8>", notes: list<Note>}}
  Index: {alias: u8}
  Constant:
    union: u8
    size: u8
    unknown: Other
    variants:
      Text: {tag: 1, fields: {text: string}}
      Wide: {tag: 2, takes: 2}
  Note: {fields: {name: Index, data: bytes}}
  Uses: {fields: {constants: "list<Index, u8>", count: u8}}
"""


def test_indices_inside_bytes_and_entries_that_take_two():
    ir = package(POOL)
    pool = [ir.Wide(), ir.Text("unused"), ir.Text("uses"), ir.Wide(), ir.Text("plain")]
    value = ir.File(pool, [ir.Note(4, bytes([3, 5, 0, 7, 7])), ir.Note(7, b"\7")])
    thawed = ir.thaw(value)
    assert thawed.notes[0].data.constants == [thawed.pool[3], None, thawed.pool[4]]
    assert ir.freeze(thawed) == value
    assert len(ir.prune(thawed)) == 2
    notes = [ir.Note(1, bytes([3, 2, 0, 4, 7])), ir.Note(4, b"\7")]
    assert ir.freeze(thawed) == ir.File(pool[2:], notes)
    with pytest.raises(ir.DecodeError, match=r"notes\[0\].name: .* before it takes"):
        ir.thaw(ir.File(pool, [ir.Note(2, b"")]))


@pytest.mark.parametrize("kind", ["unlisted", "damaged", "variant"])
def test_opaque_bytes_are_never_renumbered_around(kind):
    ir = package(POOL)
    last = (
        ir.Other(9, b"\1")
        if kind == "variant"
        else ir.Text(kind.replace("damaged", "uses"))
    )
    value = ir.File(
        [ir.Text("unused"), last], [ir.Note(2, b"\1" * (kind != "variant"))]
    )
    thawed = ir.thaw(value)
    assert ir.freeze(thawed) == value
    ir.prune(thawed)
    with pytest.raises(ir.EncodeError, match=r"File.pool was renumbered.*Remove it"):
        ir.freeze(thawed)
    assert ir.freeze(thawed, unknown="keep").pool == (last,)


def test_a_table_of_strings_has_boxes():
    types = "Root: {fields: {strings: list<string>, from: 'map<string, u8>'}}"
    ir = build(schema_text(types) + "references: {Root.from: Root.strings}")
    thawed = ir.thaw(ir.Root(["a", "b", "a"], {"k": 2}))
    thawed.from_["k"].value = "c"
    thawed.strings.append(text := "d")
    thawed.from_["l"] = text
    ir.prune(thawed)
    assert ir.freeze(thawed) == ir.Root(["c", "d"], {"k": 0, "l": 1})
    thawed.strings.clear()
    with pytest.raises(ir.EncodeError, match=r"^from\['k'\]"):
        ir.freeze(thawed)


def test_a_list_that_the_writer_would_sort_is_refused():
    ir = build(FLAT_SCHEMA.replace("name: string", "name: {type: string, key: true}"))
    thawed = ir.thaw(model(ir))
    with pytest.raises(ir.EncodeError, match=r"graphs\[0\].tensors: a writer sorts it"):
        ir.freeze(thawed)
    thawed.graphs[0].tensors.sort(key=lambda each: each.name)
    again = ir.thaw(ir.deserialize(ir.serialize(ir.freeze(thawed))))
    assert again.graphs[0].ops[0].inputs[0].name == "x"


def test_references_may_lead_in_a_circle():
    types = "Root: {fields: {nodes: list<Node>, start: u8}}\nNode: {fields: {next: u8}}"
    references = "references: {Node.next: Root.nodes, Root.start: Root.nodes}"
    ir = build(schema_text(types) + references)
    thawed = ir.thaw(ir.Root([*map(ir.Node, (1, 0, 3, 2))], 2))
    thawed.start = new = ir.Node(thawed.start)
    assert new == ir.Node(new.next) != ir.Node(new.next.next)
    thawed.nodes.append(new)
    assert len(ir.prune(thawed)) == 2
    assert ir.freeze(thawed) == ir.Root([*map(ir.Node, (1, 0, 0))], 2)


def test_a_list_stays_while_one_of_its_entries_is_in_use():
    types = """
    Root: {fields: {sections: list<Section>, section: u8, name: u8}}
    Section:
      union: u8
      variants: {Empty: 0, Names: {tag: 1, fields: {all: list<Name>}}}
    Name: {fields: {text: string}}
    """
    references = "references: {Root.section: Root.sections, Root.name: Names.all}"
    ir = build(schema_text(dedent(types)) + references)
    names = ir.Names([ir.Name("a"), ir.Name("b")])
    thawed = ir.thaw(ir.Root([ir.Empty(), names, ir.Empty()], 2, 1))
    ir.prune(thawed)
    assert ir.freeze(thawed) == ir.Root([ir.Names([ir.Name("b")]), ir.Empty()], 1, 0)


def test_a_target_whose_number_would_mean_none_is_refused():
    ir = build(SCHEMA.replace("none: -1", "none: 5"))
    graph = ir.thaw(ir.Graph([ir.Tensor("t", [])] * 6, [ir.Op(ir.Relu(), [0, 5], [])]))
    assert graph.ops[0].inputs == [graph.tensors[0], None]
    graph.tensors.reverse()
    with pytest.raises(ir.EncodeError, match="entry 5, which stands for none"):
        ir.freeze(graph)


def test_a_class_keeps_the_name_of_a_function():
    ir = build(schema_text("Root: {fields: {u: users}}\nusers: {fields: {n: u8}}"))
    thawed = ir.thaw(ir.Root(ir.users(1)))
    assert ir.thawed.users(thawed, thawed.u) == [] and thawed.u.n == 1


def test_any_depth():
    types = (
        "Root: {fields: {leaves: list<Leaf>, tree: Tree}}\nLeaf: {fields: {n: u8}}\n"
    )
    types += "Tree: {fields: {leaf: u8, below: optional<Tree>}}"
    ir, tree = build(schema_text(types) + "references: {Tree.leaf: Root.leaves}"), None
    for _ in range(10_000):
        tree = ir.Tree(1, tree)
    thawed = ir.thaw(ir.Root([ir.Leaf(0), ir.Leaf(1)], tree))
    ir.prune(thawed)
    assert [each.leaf for each in ir.walk(ir.freeze(thawed), ir.Tree)] == [0] * 10_000


def test_a_package_without_references_imports_none_of_this_until_it_is_used():
    code = """if True:
        import sys, opwire_graph as ir, opwire_program
        assert not [m for m in sys.modules if m.endswith(("thawed", "thawing"))]
        assert "thaw" in dir(ir) and ir.freeze(ir.thaw(ir.Graph([]))) == ir.Graph([])
    """
    subprocess.run([sys.executable, "-c", code], check=True)
    ir = opwire_graph
    graph = ir.thaw(ir.Graph([ir.Node(0, ir.Rope(64, 64, 1e4), ["q"], ["y"])]))
    graph.nodes[0].op.base = 0.1
    assert ir.freeze(graph).nodes[0].op == ir.Rope(64, 64, 0.1)


def test_references_come_with_an_imported_schema(tmp_path):
    (tmp_path / "net.yaml").write_text(SCHEMA)
    text = "package: zoo\nimports: net.yaml\nroot: list<Model>\ntypes:\n"
    (tmp_path / "zoo.yaml").write_text(text)
    zoo = opwire_schema.load(tmp_path / "zoo.yaml")
    net = zoo._from_net
    models = zoo.thaw((model(net), model(net)))
    models[1].graphs[0].tensors.reverse()
    assert [m.signatures[0].ports[0].tensor for m in zoo.freeze(models)] == [4, 0]


TYPED = """
from typing import assert_type
import net as ir

model = ir.thaw(ir.deserialize(b""))
op = model.graphs[0].ops[0]
assert_type(op.outputs[0].buffer.data, bytes)
assert_type(op.inputs, list[ir.thawed.Tensor | None])
if isinstance(op.kind, ir.Conv):
    op.kind.stride = 2
for conv in ir.walk(model, ir.Conv):
    conv.scale = 0.5
assert_type(frozen := ir.freeze(model), ir.Model)
assert_type(next(ir.walk(frozen, ir.Conv)), ir.Conv)
op.outputs[0].nmae  # type: ignore[attr-defined]
op.outputs[0].name = 7  # type: ignore[assignment]
ir.thwa  # type: ignore[attr-defined]
"""


def test_mypy_knows_the_fields_of_thawed_objects(tmp_path):
    (tmp_path / "net.yaml").write_text(SCHEMA)
    opwire_schema.generate(tmp_path / "net.yaml", tmp_path)
    (tmp_path / "use.py").write_text(TYPED)
    done = type_check(tmp_path, "use.py", "net")
    assert done.returncode == 0, done.stdout


def test_the_runtimes_walk_never_follows_a_reference(ir):
    thawed = ir.thaw(value := model(ir))
    for each in thawed, dataclasses.replace(value, graphs=thawed.graphs):
        with pytest.raises(TypeError, match="is thawed; freeze it first"):
            list(opwire.walk(each))
        with pytest.raises(TypeError, match="is thawed; freeze it first"):
            opwire.rewrite(each, lambda _: None)


def test_a_frozen_target_at_several_positions_is_refused(ir):
    empty = (value := model(ir)).buffers[0]
    thawed = ir.thaw(value := dataclasses.replace(value, buffers=[empty] * 6))
    with pytest.raises(ValueError, match="stands at 6 positions"):
        ir.users(value, empty)
    with pytest.raises(ValueError, match="stands at 6 positions"):
        ir.redirect(thawed, empty, thawed.buffers[1])
    assert ir.freeze(thawed) == value
