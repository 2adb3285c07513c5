"""`references` in the language, the review and the lock."""

import json

import jsonschema
import pytest
import yaml

import opwire_schema
from helpers.codecs_for_tests import changes, command
from helpers.edited_models import FLAT_SCHEMA, SCHEMA, model, package
from helpers.locations import ROOT

LINE = "Op.outputs: Graph.tensors"


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        (
            "Op.output: Graph.tensors",
            "Op has no field 'output'; did you mean 'outputs'?",
        ),
        ("Op.outputs: Graf.tensors", "there is no record or variant 'Graf'"),
        ("Op.outputs: Graph.tensor", "did you mean 'tensors'?"),
        ("Op.outputs: Tensor.name", "Tensor.name is not a list, but string"),
        ("Op.outputs: Op.inputs", "Op.inputs holds references"),
        ("Op.outputs: Relu in Graph.tensors", "no entry of Graph.tensors is or holds"),
        (
            "Op.outputs: Signature.ports",
            "it is ambiguous: no Signature is around every Op",
        ),
        (
            "Op.outputs: {to: Graph.tensors, via: Signature.graph}",
            "no Signature is around",
        ),
        (
            "Op.outputs: {to: Graph.tensors, via: Op.inputs}",
            "a single reference to a Graph",
        ),
        ("Op.outputs: {to: Graph.tensors, keep: -1}", "expected a count, or all"),
        ("Op.outputs: {to: Graph.tensors, nome: 0}", "did you mean 'none'?"),
        ("Op.outputs: tensors", "expected the name of a list, as Record.field"),
        (
            "Conv.stride: {to: Graph.ops, none: -1}",
            "'none' is -1, which is out of range",
        ),
        (
            "Tensor.name: Model.buffers",
            "an integer or a list of them, and this is string",
        ),
        ("Tensor: Model.buffers", "or the alias of an integer"),
        ("Tensor.name: opaque", "only bytes can be opaque"),
        (
            "Buffer.data: {by: x, holds: {a: Relu}}",
            "Relu is not among the schema's `roots`",
        ),
        ("Buffer.data: {by: x, holds: {a: bytes}}", "'by' names a field of text"),
    ],
)
def test_a_faulty_reference_is_an_error_with_its_place(tmp_path, entry, message):
    (file := tmp_path / "s.yaml").write_text(SCHEMA.replace(LINE, entry))
    done = command("lock", file)
    assert done.exit_code == 2 and len(done.stderr.splitlines()) == 1
    assert f"{file}:6:" in done.stderr and message in done.stderr


@pytest.mark.parametrize("head", ["", "references:\n"])
def test_those_of_a_fbs_file_lie_beside_it(tmp_path, head):
    fbs, references = tmp_path / "s.fbs", tmp_path / "s.refs.yaml"
    fbs.write_text("table A {} table R { a: [A]; i: int; } root_type R;")
    references.write_text(f"{head}  R.i: R.a\n")
    ir = opwire_schema.load(fbs)
    assert (thawed := ir.thaw(ir.R([ir.A()], 0))).i is thawed.a[0]
    assert yaml.safe_load(command("import", fbs).stdout)["references"] == {"R.i": "R.a"}
    references.write_text(f"{head}  R.i: R.b\n")
    assert f"{references}:{1 + bool(head)}:3: R.i" in command("lock", fbs).stderr
    assert "name the .fbs file" in command("lock", references).stderr


@pytest.mark.parametrize("schema", [SCHEMA, FLAT_SCHEMA], ids=["packed", "flatbuffers"])
@pytest.mark.parametrize(
    "entry",
    ["Model.buffers", "{to: Graph.tensors, first: 1}", "{to: Graph.tensors, none: 0}"],
)
def test_pointing_one_elsewhere_is_silent(tmp_path, schema, entry):
    [change], status = changes(
        tmp_path, schema, schema.replace(LINE, f"Op.outputs: {entry}")
    )
    found = change["rule"], change["severity"], change["path"], change["line"], status
    assert found == ("reference-changed", "silent", "Op.outputs", 6, 1)
    ir = opwire_schema.load(tmp_path / "old.yaml")
    witness = ir.thaw(ir.deserialize(bytes.fromhex(change["witness"]["hex"])))
    assert witness.graphs[0].ops[0].outputs == witness.graphs[0].tensors[:1] != []


def test_other_edits_break_no_file(tmp_path):
    def rules(old, new):
        return {(c["rule"], c["severity"]) for c in changes(tmp_path, old, new)[0]}

    bare = SCHEMA.replace(LINE, "")
    assert rules(bare, SCHEMA) == {("reference-added", "safe")}
    assert rules(SCHEMA, bare) == {("reference-removed", "source")}
    assert rules(SCHEMA, SCHEMA.replace("keep: 1", "keep: all")) == set()
    renamed = SCHEMA.replace("Graph.tensors", "Graph.values").replace(
        "tensors: list<Tensor>", "values: {type: list<Tensor>, was: tensors}"
    )
    assert rules(SCHEMA, renamed) == {("field-renamed", "source")}


def test_the_lock_refuses_it_until_it_is_accepted(tmp_path):
    (file := tmp_path / "s.yaml").write_text(SCHEMA)
    assert command("lock", file).exit_code == 0
    lock = file.with_suffix(".lock").read_text()
    assert "reference Op.inputs: {to: Graph.tensors, none: -1}\n" in lock
    assert command("lock", file, "--check").exit_code == 0
    file.write_text(SCHEMA.replace(LINE, "Op.outputs: Model.buffers"))
    done = command("lock", file)
    assert done.exit_code == 1 and "silent [reference-changed]" in done.output
    assert (
        command("lock", file, "--accept", "Op.outputs", "--reason", "x").exit_code == 0
    )
    assert command("lock", file, "--check").exit_code == 0


@pytest.mark.parametrize("name", ["jvm", "wasm"])
def test_the_examples_read_back_from_their_locks(tmp_path, name):
    text = (ROOT / f"examples/formats/{name}.yaml").read_text()
    jsonschema.validate(yaml.safe_load(text), json.loads(command("json-schema").stdout))
    (file := tmp_path / "s.yaml").write_text(text)
    assert (
        command("lock", file).exit_code
        == command("lock", file, "--check").exit_code
        == 0
    )


def test_migrate_refuses_numbers_that_would_lead_elsewhere(tmp_path):
    old, new, file = (tmp_path / name for name in ("old.yaml", "new.yaml", "a"))
    old.write_text(SCHEMA)
    file.write_bytes(data := package(SCHEMA).serialize(model(package(SCHEMA))))
    words = "migrate", old, new, file, "-o"
    new.write_text(SCHEMA.replace("Graph", "Subgraph"))
    assert command(*words, tmp_path / "b").exit_code == 0
    new.write_text(SCHEMA.replace(LINE, "Op.outputs: Model.buffers"))
    done = command(*words, tmp_path / "c")
    assert done.exit_code == 2 and "was an index into Graph.tensors" in done.stderr
    assert command(*words, tmp_path / "c", "--drop", "references").exit_code == 0
    assert (tmp_path / "c").read_bytes() == data


def test_the_format_reference_lists_them(tmp_path):
    (file := tmp_path / "s.yaml").write_text(SCHEMA)
    row = "| `Op.outputs` | an index into Graph.tensors |"
    assert row in command("reference", file).stdout
