"""`since` and `until`: reading, writing, review, the lock and `migrate`."""

import inspect
from pathlib import Path

import pytest

from helpers.codecs_for_tests import build, changes, command, commit, git

FIRST = """\
package: demo_ir
version: {value: 1, type: u8, oldest: 1}
root: list<Op, u8>
types:
  Mode: {enum: u8, values: {Max: 0}}
  Op:
    union: u8
    variants:
      Pool: {tag: 1, fields: {mode: Mode}}
      Rope:
        tag: 26
        fields:
          dim: u8
          legacy: {type: u8, default: 0}
"""
BASE = "          base: {type: f32, default: 0.1, since: 2}\n"
SECOND = FIRST.replace("value: 1", "value: 2") + BASE
THIRD = (
    SECOND.replace("value: 2", "value: 3")
    .replace("default: 0}", "default: 0, until: 2}")
    .replace("Max: 0", "Max: 0, Avg: {value: 1, since: 3}")
    + "      Silu: {tag: 2, since: 3}\n"
)
MAP = '          m: {type: "map<string, u8>", since: 2, default: {%s}}\n'
ROPES = {1: "01 01 1a 40 00", 2: "02 01 1a 40 00 cdcccc3d", 3: "03 01 1a 40 cdcccc3d"}


@pytest.mark.parametrize("way", [lambda f: f, inspect.unwrap], ids=["engine", "python"])
def test_each_version_has_its_own_layout(way):
    ir = build(THIRD)
    serialize, deserialize = way(ir.serialize), way(ir.deserialize)
    for version, digits in ROPES.items():
        data = bytes.fromhex(digits)
        assert deserialize(data) == (ir.Rope(64),) and ir.version_of(data) == version
        assert serialize([ir.Rope(64)], version=version) == data
    assert serialize([ir.Rope(64)]) == data and ir.version_of(b"\x09") == 9

    for op, version, message in [
        (ir.Silu(), 2, "[0]: version 2 has no Silu"),
        (ir.Pool(ir.Mode.Avg), 1, "[0].mode (in Pool): version 1 has no Mode.Avg"),
        (ir.Rope(64, base=1), 1, "[0].base (in Rope): version 1 does not store it"),
        (ir.Rope(64, legacy=1), 3, "[0].legacy (in Rope): version 3 does not store it"),
        (ir.Silu(), 4, "(version): this schema writes versions 1 to 3, not 4"),
        (ir.Silu(), True, "(version): this schema writes versions 1 to 3, not True"),
    ]:
        with pytest.raises(ir.EncodeError) as caught:
            serialize([op], version=version)
        assert str(caught.value).startswith(message)
    with pytest.raises(ir.DecodeError, match="Op has no tag 2 in version 2"):
        deserialize(b"\2\1\2")


def verdicts(tmp_path, old, new):
    found, _ = changes(tmp_path, old, new)
    return {each["path"]: each for each in found if each["path"] != "version"}


def test_a_field_with_a_new_since_is_safe(tmp_path):
    [change] = verdicts(tmp_path, FIRST, SECOND).values()
    assert (change["rule"], change["severity"]) == ("field-added", "safe")
    found = verdicts(tmp_path, SECOND, THIRD)
    assert {path: each["severity"] for path, each in found.items()} == {
        "Mode.Avg": "safe",
        "Op.Silu": "safe",
        "Rope.legacy": "source",
    }


@pytest.mark.parametrize(
    ("old", "new", "rule", "version"),
    [
        (SECOND, SECOND.replace("0.1", "0.5"), "default-changed", 1),
        (THIRD, THIRD.replace("default: 0,", "default: 1,"), "default-changed", 3),
        (
            SECOND + MAP % "a: 1, b: 2",
            SECOND + MAP % "b: 2, a: 1",
            "default-changed",
            1,
        ),
        (THIRD, THIRD.replace("since: 2", "since: 3"), "versions-changed", 2),
        (THIRD, THIRD.replace(", until: 2", ""), "versions-changed", 3),
        (
            THIRD,
            THIRD.replace("legacy: {type: u8", "legacy: {type: i8"),
            "sign-changed",
            2,
        ),
        (THIRD, THIRD.replace("tag: 1,", "tag: 1, since: 2,"), "versions-changed", 1),
        (SECOND.removesuffix(BASE), SECOND, "field-added", 2),
    ],
)
def test_an_edit_to_a_stored_version_has_a_witness_of_it(
    tmp_path, old, new, rule, version
):
    [change] = verdicts(tmp_path, old, new).values()
    assert change["rule"] == rule and change["severity"] in ("wire", "silent")
    assert rule != "default-changed" or change["severity"] == "silent"
    assert bytes.fromhex(change["witness"]["hex"])[0] == version


@pytest.mark.parametrize(
    ("new", "advice"),
    [
        (
            FIRST + "          base: f32\n",
            "give it a `default` and `since: 2`, and raise",
        ),
        (
            FIRST.replace("          dim: u8\n", ""),
            "keep it, with a `default` and `until: 1`",
        ),
        (FIRST.replace("dim: u8", "dim: u16"), "add a new one with `since: 2`"),
        (FIRST.replace("Pool: {tag: 1, fields: {mode: Mode}}", ""), "with `until: 1`"),
    ],
)
def test_the_way_out_of_a_break_is_suggested(tmp_path, new, advice):
    [change] = verdicts(tmp_path, FIRST, new).values()
    assert advice in change["advice"]


def test_old_versions_may_be_retired_and_their_marks_removed(tmp_path):
    last = THIRD.replace("oldest: 1", "oldest: 3").replace(", since: 2", "")
    last = last.replace("          legacy: {type: u8, default: 0, until: 2}\n", "")
    found, _ = changes(tmp_path, THIRD, last)
    assert [c["rule"] for c in found if c["witness"]] == ["version-retired"]


def test_the_lock_holds_every_version(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    git("init", "--quiet")
    for text in FIRST, SECOND, THIRD:
        Path("s.yaml").write_text(text)
        assert command("lock", "s.yaml").exit_code == 0
        commit()
    for old, new in ("0.1", "0.5"), ("until: 2", "until: 1"), ("since: 2", "since: 1"):
        Path("s.yaml").write_text(THIRD.replace(old, new))
        assert command("lock", "s.yaml").exit_code == 1


def test_migrate_moves_files_up_and_down(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("s.yaml").write_text(THIRD)
    Path("first.yaml").write_text(FIRST)
    file = Path("a.bin")
    file.write_bytes(bytes.fromhex(ROPES[1]))
    for schemas, version in [
        ("first.yaml s.yaml", 2),
        ("first.yaml s.yaml", 3),
        ("s.yaml", 1),
        ("s.yaml s.yaml", 3),
    ]:
        words = f"migrate {schemas} a.bin --in-place --to-version {version}".split()
        assert "wrote a.bin" in command(*words).stderr
        assert "migrated already" in command(*words).stderr
        assert file.read_bytes() == bytes.fromhex(ROPES[version])

    file.write_bytes(b"\3\1\2")
    for version, message in (2, "a.bin: [0]: version 2 has no Silu"), (
        7,
        "versions 1 to 3",
    ):
        result = command(
            "migrate", "s.yaml", file, "--in-place", "--to-version", version
        )
        assert result.exit_code == 2 and message in result.stderr
    assert file.read_bytes() == b"\3\1\2"

    file.write_bytes(bytes.fromhex("01 01 1a 40 05"))
    words = ["migrate", "s.yaml", file, "--in-place", "--to-version", 3]
    assert "must be the default, 0; --drop" in command(*words).stderr
    assert command(*words, "--drop", "Rope.legacy").exit_code == 0
    assert file.read_bytes() == bytes.fromhex(ROPES[3])
