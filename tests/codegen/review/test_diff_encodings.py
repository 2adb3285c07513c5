"""The review and the lock on edits to the packed wire's encodings."""

from pathlib import Path

import pytest

from helpers.codecs_for_tests import changes, command, commit, git, schema_text

OP = "Op: {union: u8, variants: {End: 0, Stop: 1}}\n"
OP += "Key: {enum: u8, values: {A: 0, B: 1}}"
SIZED = "Root: {union: u8, size: u8, unknown: Other, variants: {A: 0, B: 1}}"
ONE = "Root: {union: u16, size: u8, unknown: Other, variants: {A: 0}}"
BITS = "Root: {bits: u8, fields: {a: u3, b: u2}}"
COUNTS = "a: {type: bytes, count: n}, b: {type: bytes, count: m}"
COUNTS = f"Root: {{fields: {{n: u8, m: u8, {COUNTS}}}}}"


def typed(type_, more=""):
    return f'Root: {{fields: {{x: {{type: "{type_}"{more}}}, y: u8}}}}\n{OP}'


def last(type_):
    return f'Root: {{fields: {{y: u8, x: "{type_}"}}}}'


EDITS = [
    (typed("u16"), typed("u16be"), "encoding-changed", "silent"),
    (typed("f16"), typed("bf16"), "encoding-changed", "silent"),
    (typed("vari32"), typed("zigzag32"), "encoding-changed", "silent"),
    (typed("varu32"), typed("varu64"), "width-changed", "safe"),
    (typed("varu64"), typed("varu32"), "width-changed", "wire"),
    (typed("string<u8>"), typed("string<nul>"), "length-changed", "silent"),
    (typed("bytes<nul>"), typed("bytes<until 0x0a>"), "length-changed", "wire"),
    (typed("bytes<varu32>"), typed("bytes<varu64>"), "length-changed", "safe"),
    (
        typed("list<Op, until End>"),
        typed("list<Op, until Stop>"),
        "length-changed",
        "wire",
    ),
    (typed("u8"), typed("sized<u8, u8>"), "container-changed", "wire"),
    (typed("map<u8, u8>"), typed("map<i8, u8>"), "sign-changed", "silent"),
    (
        typed("map<Key, u8>"),
        typed("map<Key, u8>").replace("B: 1", "B: 2"),
        "value-changed",
        "wire",
    ),
    (typed("u8"), typed("u8", ", align: 2"), "align-changed", "wire"),
    (last("optional<u8>"), last("optional<u8, rest>"), "container-changed", "silent"),
    ("Root: {fields: {y: u8}}", last("optional<u8, rest>"), "field-added", "source"),
    (
        BITS,
        BITS.replace("u2", "u2, c: {type: bool, default: false}"),
        "field-added",
        "safe",
    ),
    (
        BITS,
        BITS.replace("u2", "u2, c: {type: bool, default: true}"),
        "field-added",
        "silent",
    ),
    (BITS, BITS.replace("u2", "u4"), "width-changed", "safe"),
    (BITS, BITS.replace("u2", "i2"), "sign-changed", "silent"),
    (BITS, BITS.replace("u3", "u4"), "field-moved", "silent"),
    (SIZED, SIZED.replace("B: 1", "B: 1, C: 2"), "tag-added", "safe"),
    (SIZED, SIZED.replace(", B: 1", ""), "tag-unlisted", "silent"),
    (SIZED, SIZED.replace("unknown: Other, ", ""), "unknown-removed", "wire"),
    (SIZED, SIZED.replace("union: u8", "union: i8"), "tag-type-changed", "silent"),
    (
        ONE.replace("u16", "varu64"),
        ONE.replace("u16", "varu32"),
        "tag-type-changed",
        "wire",
    ),
    (
        ONE.replace("u16", "varu32"),
        ONE.replace("u16", "varu64"),
        "tag-type-changed",
        "safe",
    ),
    (ONE, ONE.replace("u16", "u16be"), "tag-type-changed", "silent"),
    (typed("bytes<u8>"), typed("bytes<i8>"), "length-changed", "wire"),
    (last("list<u8>"), last("map<u8, u8>"), "container-changed", "wire"),
    (SIZED, SIZED.replace("Other", "Rest"), "unknown-renamed", "source"),
    (SIZED, SIZED.replace("size: u8", "size: u16"), "size-changed", "wire"),
    (COUNTS, COUNTS.replace("n: u8, m: u8", "m: u8, n: u8"), "field-moved", "silent"),
    (typed("u8") + "\nByte: {alias: u8}", typed("u8"), "type-removed", "source"),
]


@pytest.mark.parametrize(
    ("old", "new", "rule", "severity"), EDITS, ids=lambda x: x[:18]
)
def test_verdicts(tmp_path, old, new, rule, severity):
    found, _ = changes(tmp_path, schema_text(old), schema_text(new))
    worst = max(
        found, key=lambda c: ["safe", "source", "wire", "silent"].index(c["severity"])
    )
    assert (worst["rule"], worst["severity"]) == (rule, severity)
    assert bool(worst["witness"]) == (severity in ("wire", "silent"))


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (typed("u8"), typed("Byte") + "\nByte: {alias: u8}"),
        (typed("u8"), typed("u8", ", deprecated: No use.")),
        (COUNTS, COUNTS.replace("n:", "k:").replace("count: n", "count: k")),
        (
            "Root: {fields: {x: bytes<u8>}}",
            "Root: {fields: {n: u8, x: {type: bytes, count: n}}}",
        ),
    ],
)
def test_other_spellings_of_the_same_bytes(tmp_path, old, new):
    found, _ = changes(tmp_path, schema_text(old), schema_text(new))
    assert {change["severity"] for change in found} <= {"safe"}


@pytest.mark.parametrize("union", ["union: u16", "union: u16, size: u32"])
def test_settings_at_the_top(tmp_path, union):
    text = schema_text(
        f"Root: {{{union}, variants: {{A: {{tag: 1, fields: {{x: varu32}}}}, B: 256}}}}"
    )
    found, status = changes(tmp_path, text, f"endian: big\n{text}")
    assert status == 1 and all(change["witness"] for change in found)
    [change], _ = changes(tmp_path, f"overlong: true\n{text}", text)
    assert "more bytes than it needs" in change["witness"]["error"]
    [change], _ = changes(tmp_path, text, f"overlong: true\n{text}")
    assert change["severity"] == "safe"


def test_a_file_with_a_tag_that_is_listed_later_is_not_misread(tmp_path):
    (tmp_path / "a.bin").write_bytes(b"\2\0")
    for name, text in ("old", SIZED), ("new", SIZED.replace("B: 1", "B: 1, C: 2")):
        (tmp_path / f"{name}.yaml").write_text(schema_text(text))
    files = tmp_path / "old.yaml", tmp_path / "new.yaml"
    assert (
        "1 safe"
        in command("diff", *files, "--corpus", tmp_path / "a.bin").stdout.split(
            "Stored"
        )[1]
    )


def test_a_retired_layout_that_is_no_longer_possible_keeps_its_tag(
    tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    git("init", "--quiet")

    def lock(union, *flags):
        Path("s.yaml").write_text(
            schema_text(f"Op: {{union: u8, {union}}}", "list<Op>")
        )
        status = command("lock", "s.yaml", *flags).exit_code
        if not status:
            commit()
        return status

    assert (
        lock("size: u8, variants: {A: 0, B: {tag: 1, fields: {x: bytes<rest>}}}") == 0
    )
    assert lock("size: u8, variants: {A: 0}") == 0
    assert lock("size: u8, unknown: Other, variants: {A: 0}") == 1
    assert (
        lock("variants: {A: 0}", "--accept", "Op", "--reason", "None is stored.") == 0
    )
    assert lock("variants: {A: 0, B: 1}") == lock("variants: {A: 0, C: 1}") == 1
    assert lock("variants: {A: 0, C: 2}") == 0
