"""Each kind of edit gets its rule and severity, in each report format."""

import json
import re
import struct
from pathlib import Path

import pytest

from helpers.codecs_for_tests import build, changes, command, schema_text
from helpers.locations import DATA, ROOT
from helpers.random_schemas import as_yaml, encode
from opwire_schema._review.changes import RULES

OLD = """\
package: demo_ir
magic: DEMO
version: {value: 2, type: u8}
root: Graph
types:
  Graph: {fields: {ops: list<Op>}}
  Mode: {enum: u8, values: {Max: 0, Avg: 1}, fallback: Max}
  Hint: {enum: u8, values: {No: 0, Cpu: 1}, absent: No}
  Spare: {fields: {n: u8}}
  Op:
    union: u16
    variants:
      Relu: {tag: 0, operands: x}
      Gelu: {tag: 1}
      Rope: {tag: 2, fields: {dim: u32, turn: u32, base: {type: f32, default: 1e-5}}}
      Pool: {tag: 3, fields: {mode: Mode, kernel: array<u8; 2>, pad: optional<u8>}}
      Fuse: {tag: 4, fields: {tree: Tree, hint: optional<Hint>}}
      Draw: {tag: 5, fields: {how: How}}
  Tree: {fields: {leaf: i8, kids: list<Tree>}}
  How:
    union: u8
    slots: {t: {type: f32, unused: 1}, k: {type: u8, unused: 0}}
    variants: {Best: {tag: 0}, Top: {tag: 1, fields: {k: u8, t: f32}}}
"""
GELU = "      Gelu: {tag: 1}\n"
ALIKE = "  Alike: {enum: u8, values: {Max: 0, Avg: 1}}\n  Spare:"

# What is replaced, by what, and so on; then the changes that this must give. It is
# `break` where only a contrived file could be misread, which the search may not find.
EDITS = [
    (GELU, GELU + "      Silu: {tag: 9}\n", "safe tag-added Op.Silu"),
    (GELU, "", "wire tag-removed Op.Gelu"),
    ("Gelu: {", "Gauss: {was: Gelu, ", "source tag-renamed Op.Gauss"),
    ("Gelu: {", "Gauss: {", "silent tag-reused Op.Gauss"),
    ("Gelu: {tag: 1", "Gelu: {tag: 9", "wire tag-changed Op.Gelu"),
    (
        *("Relu: {tag: 0", "Relu: {tag: 1", "Gelu: {tag: 1", "Gelu: {tag: 0"),
        "silent tag-swapped Op.Relu; silent tag-swapped Op.Gelu",
    ),
    ("union: u16", "union: i16", "safe tag-type-changed Op"),
    ("union: u16", "union: u64", "silent tag-type-changed Op"),
    ("operands: x", "operands: y", "source operands-changed Op.Relu"),
    ("Avg: 1", "Avg: 1, Min: 2", "safe value-added Mode.Min"),
    (", Avg: 1", "", "wire value-removed Mode.Avg"),
    ("Avg: 1", "Mean: {value: 1, was: Avg}", "source value-renamed Mode.Mean"),
    ("Avg: 1", "Mean: 1", "silent value-reused Mode.Mean"),
    ("Avg: 1", "Avg: 2", "wire value-changed Mode.Avg"),
    (
        *("Max: 0, Avg: 1", "Max: 1, Avg: 0"),
        "silent value-swapped Mode.Max; silent value-swapped Mode.Avg",
    ),
    ("Mode: {enum: u8", "Mode: {enum: u16", "break value-type-changed Mode"),
    ("fallback: Max", "fallback: Avg", "source fallback-changed Mode"),
    ("absent: No", "absent: No, fallback: No", "safe fallback-added Hint"),
    (
        *("absent: No", "absent: Cpu"),
        "silent absent-changed Hint.No; silent absent-changed Hint.Cpu",
    ),
    ("turn: u32,", "turn: u32, more: u16,", "break field-added Rope.more"),
    ("dim: u32, ", "", "silent field-removed Rope.dim"),
    ("turn: u32", "spin: {type: u32, was: turn}", "source field-renamed Rope.spin"),
    ("turn: u32", "spin: u32", "silent field-replaced Rope.spin"),
    (
        *("dim: u32, turn: u32", "turn: u32, dim: u32"),
        "silent field-moved Rope.turn; silent field-moved Rope.dim",
    ),
    ("turn: u32", "turn: i32", "silent sign-changed Rope.turn"),
    ("turn: u32", "turn: f32", "silent type-changed Rope.turn"),
    ("turn: u32", "turn: u8", "silent width-changed Rope.turn"),
    ("u8; 2", "u8; 1", "silent length-changed Pool.kernel"),
    ("pad: optional<u8>", "pad: u8", "silent container-changed Pool.pad"),
    ("ops: list<Op>", "ops: array<Op; 3>", "silent container-changed Graph.ops"),
    ("leaf: i8", "leaf: u8", "silent sign-changed Tree.leaf"),
    ("default: 1e-5", "default: 1e-6", "source default-changed Rope.base"),
    ("dim: u32", "dim: {type: u32, default: 1}", "safe default-added Rope.dim"),
    ("Mode", "Kind", "source type-renamed Kind"),
    ("Graph", "Net", "source type-renamed Net"),
    ("  Spare: {fields: {n: u8}}\n", "", "source type-removed Spare"),
    ("{n: u8}", "{n: u16}", "source width-changed Spare.n"),
    (
        *("  Spare:", ALIKE, "mode: Mode", "mode: Alike"),
        "safe type-added Alike; source type-changed Pool.mode",
    ),
    ("root: Graph", "root: list<Op>", "silent root-changed root"),
    ("demo_ir", "other_ir", "source package-renamed package"),
    ("{k: u8, t: f32}", "{t: f32, k: u8}", "source fields-reordered Top"),
    ("unused: 1}", "unused: 2}", "wire slot-changed Best.t"),
    ("Best: {tag: 0", "Best: {tag: 0, fields: {k: u8}", "silent slot-changed Best.k"),
    ("magic: DEMO", "magic: DEMX", "wire magic-changed magic"),
    ("value: 2,", "value: 3,", "safe version-raised version"),
    ("value: 2,", "value: 1,", "wire version-changed version"),
    ("value: 2,", "value: 2, oldest: 1,", "wire version-retired version"),
    ("default: 1e-5", "default: 0.0000099999997, doc: Words.", ""),
    (GELU, "", "      Draw:", "# Moved.\n" + GELU + "      Draw:", ""),
]


def edited(*pairs):
    text = OLD
    for before, after in zip(pairs[::2], pairs[1::2], strict=True):
        assert before in text
        text = text.replace(before, after)
    return text


@pytest.fixture(scope="module")
def old_codec():
    return build(OLD)


@pytest.mark.parametrize("edit", EDITS, ids=[edit[-1] for edit in EDITS])
def test_rule_and_severity(tmp_path, old_codec, edit):
    *pairs, expected = edit
    found, status = changes(tmp_path, OLD, edited(*pairs))
    summary = "; ".join("{severity} {rule} {path}".format(**c) for c in found)
    assert re.fullmatch(expected.replace("break", "(wire|silent)"), summary)
    assert status == bool(re.search("(wire|silent|break) ", expected))
    for change in found:
        witness = change["witness"]
        assert bool(witness) == (change["severity"] in ("wire", "silent"))
        if witness:
            value = old_codec.deserialize(bytes.fromhex(witness["hex"]))
            assert value == old_codec.from_dict(witness["old"])
            assert witness["old"] != witness["new"]
            assert (witness["error"] is None) == (change["severity"] == "silent")


def test_a_change_has_its_line_offsets_and_a_small_witness(tmp_path):
    new = edited("dim: u32, turn: u32", "turn: u32, dim: u32")
    [turn, _], _ = changes(tmp_path, OLD, new)
    assert (turn["line"], turn["old_offset"], turn["new_offset"]) == (15, 4, 0)
    assert turn["message"] == (
        "Rope.turn moved from payload byte 4 to payload byte 0; "
        "stored files would read dim into it"
    )
    data = bytes.fromhex(turn["witness"]["hex"])
    *head, dim, spin, base = struct.unpack("<4sBIHIIf", data)
    assert head == [b"DEMO", 2, 1, 2]
    rope = {"turn": dim, "dim": spin, "base": base}
    assert turn["witness"]["new"] == {"ops": [{"Rope": rope}]}


def test_a_was_from_an_earlier_rename_is_no_change(tmp_path):
    text = edited("turn: u32", "turn: {type: u32, was: dim}")
    assert changes(tmp_path, text, text) == ([], 0)


@pytest.mark.parametrize(
    ("level", "status"), [("source", 1), ("wire", 0), ("never", 0)]
)
def test_fail_on(tmp_path, level, status):
    assert (
        changes(tmp_path, OLD, edited("Mode", "Kind"), "--fail-on", level)[1] == status
    )


def test_inserting_rope_dim_breaks_a_real_decoder(tmp_path):
    new = (ROOT / "schema/graph.yaml").read_text("utf-8")
    [change], _ = changes(tmp_path, re.sub(r" +rope_dim: .*\n", "", new), new)
    assert (change["path"], change["severity"]) == ("Rope.rope_dim", "silent")

    (tmp_path / "empty.hex").write_text("00000000\n")
    (tmp_path / "other.bin").write_bytes(b"\xff")
    stored = DATA / "graph/smollm2-135m.graph", *sorted(tmp_path.glob("[eo][mt]*"))
    schemas = tmp_path / "new.yaml", tmp_path / "old.yaml"
    result = command("diff", *schemas, "--corpus", *stored, "--format", "json")
    statuses = [each["status"] for each in json.loads(result.stdout)["corpus"]]
    assert statuses == ["wire", "safe", "invalid"]


def test_the_corpus_names_the_misread_value(tmp_path):
    changes(tmp_path, OLD, edited("turn: u32", "turn: i32"))
    (folder := tmp_path / "stored").mkdir()
    for name, turn in (("small", 5), ("large", 2**31)):
        (folder / name).write_bytes(
            struct.pack("<4sBIHIIf", b"DEMO", 2, 1, 2, 0, turn, 1)
        )
    schemas = tmp_path / "old.yaml", tmp_path / "new.yaml"
    report = command("diff", *schemas, "--corpus", folder).stdout
    assert "large: silent: misread at ops[0].Rope.turn\n" in report
    assert report.endswith("Stored files: 1 silent, 1 safe.\n")


def test_a_stored_file_that_breaks_fails_a_safe_edit(tmp_path):
    types = "Root: {union: u8, size: u8, unknown: Other, variants: {A: 1%s}}"
    listed = ", B: {tag: 2, fields: {x: u16}}"
    for payload, status in (b"\2\7\7", 0), (b"\1\7", 1):
        (file := tmp_path / "a.bin").write_bytes(b"\2" + payload)
        texts = schema_text(types % ""), schema_text(types % listed)
        [change], found = changes(tmp_path, *texts, "--corpus", file)
        assert (change["severity"], found) == ("safe", status)


def test_a_file_name_stays_text_in_every_format(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    name = "<b>|a,b\x1b[2J\n::error::x.yaml"
    Path("old.yaml").write_text(OLD)
    Path(name).write_text(edited(GELU, ""))

    def report(*flags):
        return command("diff", "old.yaml", name, *flags).stdout

    assert report().startswith("<b>|a,b\\x1b[2J\\n::error::x.yaml:10:3: wire [tag-rem")
    assert "\x1b[31m\x1b[1mwire" in report("--color")
    assert r"at \<b\>\|a,b\\x1b\[2J ::error::x.yaml:10: Op" in report(
        "--format=markdown"
    )
    annotation, _ = report("--format=github").splitlines()
    assert annotation.startswith(
        "::error file=<b>|a%2Cb%1B[2J%0A%3A%3Aerror%3A%3Ax.yaml,line=10,col=3,"
        "title=wire [tag-removed]::Op.Gelu (tag 1) was removed"
    )


def test_the_manual_lists_every_rule():
    manual = (ROOT / "docs/review.md").read_text("utf-8")
    assert [rule for rule in RULES if f"`{rule}`" not in manual] == []


def ops_with(rope):
    variants = {"Relu": {"tag": 0, "fields": {}}, "Rope": {"tag": 26, "fields": rope}}
    return {
        "T0": {"fields": {"ops": ("list", "Op")}},
        "Op": {"union": "u16", "variants": variants},
    }


@pytest.mark.parametrize("step", [1, -1], ids=["inserted", "removed"])
@pytest.mark.parametrize("type_", ["u32", "u64", "string", ("optional", "u8")], ids=str)
def test_a_misreading_that_takes_several_ops_is_found(tmp_path, type_, step):
    """With a u32, three short Ropes fill the bytes of two long ones and a Relu."""
    short = {"head_dim": "u32", "base": "f32"}
    long = {"head_dim": "u32", "rope_dim": type_, "base": "f32"}
    old, new = [ops_with(short), ops_with(long)][::step]
    [change], _ = changes(tmp_path, as_yaml(old), as_yaml(new))
    witness = change["witness"]
    assert change["severity"] == "silent"
    assert encode(old, witness["old"]).hex() == witness["hex"]
    assert encode(new, witness["new"]).hex() == witness["hex"]


@pytest.mark.parametrize("step", [1, -1], ids=["inserted", "removed"])
def test_a_misreading_that_takes_two_nodes_is_found(tmp_path, step):
    """The flag's byte is made up for by a next node that reads as another op."""
    text = (ROOT / "schema/graph.yaml").read_text("utf-8")
    texts = [text, text.replace("{axis: u32}", "{axis: u32, flag: bool}")][::step]
    [change], _ = changes(tmp_path, *texts)
    assert change["severity"] == "silent"


@pytest.mark.parametrize(
    ("old", "new", "verdict"),
    [
        ("fields: {a: u8}", "fields: {a: u8, b: u8}", "wire field-added"),
        ("fields: {a: u8}", "fields: {b: u16}", "silent field-replaced"),
        (
            "union: u8, variants: {A: {tag: 0}}",
            "union: u8, variants: {B: {tag: 0, fields: {x: u8}}}",
            "silent tag-reused",
        ),
    ],
)
def test_where_every_file_is_refused_only_a_reuse_is_silent(
    tmp_path, old, new, verdict
):
    texts = (schema_text(f"Root: {{{each}}}") for each in (old, new))
    found, _ = changes(tmp_path, *texts)
    assert "{severity} {rule}".format(**found[0]) == verdict
    assert found[0]["witness"]["error"]


def test_a_break_among_many_fields_gets_its_witness(tmp_path):
    fields = ", ".join(f"f{n}: u16" for n in range(400))
    old = schema_text(f"Root: {{fields: {{{fields}}}}}")
    [change], _ = changes(tmp_path, old, old.replace("f399: u16", "f399: i16"))
    witness = change["witness"]
    assert witness["old"]["f399"] - witness["new"]["f399"] == 2**16


def test_the_corpus_may_come_before_the_schemas(tmp_path):
    changes(tmp_path, OLD, OLD)
    (file := tmp_path / "a.bin").write_bytes(b"DEMO\2\0\0\0\0")
    schemas = tmp_path / "old.yaml", tmp_path / "new.yaml"
    assert "1 safe" in command("diff", "--corpus", file, *schemas).stdout


def test_a_long_witness_is_shown_where_it_differs(tmp_path):
    old, new = tmp_path / "old.yaml", tmp_path / "new.yaml"
    for file, last in (old, "a: u8, b: u8"), (new, "b: u8, a: u8"):
        file.write_text(schema_text(f"Root: {{fields: {{p: array<u8; 99>, {last}}}}}"))
    _, _, meant, now, *_ = command("diff", old, new).stdout.splitlines()
    assert re.fullmatch(r' +meant +\.\.\..*, "a": \d+, "b": \d+}', meant)
    assert re.fullmatch(r' +now +\.\.\..*, "b": \d+, "a": \d+}', now)
