"""A schema that uses another's types, and the magic and version before a value."""

import pickle
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from helpers.codecs_for_tests import build, command, schema_text, type_check
from opwire_schema._language import load_schema
from opwire_schema._targets.python import import_package

INNER = """
Expr:
  union: u8
  variants:
    Leaf: {tag: 0, fields: {x: u8, hint: {type: optional<Hint>, default: Cpu}}}
    Neg: {tag: 1, fields: {a: Expr}}
Hint: {enum: u8, values: {No: 0, Cpu: 1}, absent: No}
"""
OUTER = """
Root:
  fields:
    body: {type: Expr, default: {Leaf: {x: 7}}}
    hints: {type: list<optional<Hint>>, default: [Cpu, null]}
"""


def write(outer=OUTER, imports="[inner.yaml]"):
    Path("inner.yaml").write_text(schema_text(INNER, "Expr", "inner"))
    text = schema_text(outer, package="outer")
    Path("outer.yaml").write_text(f"{text}imports: {imports}\n")


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write()


def test_values_and_errors_cross_the_boundary():
    outer = import_package(load_schema(Path("outer.yaml")))
    inner = sys.modules[outer.__name__.replace(".outer", ".inner")]
    assert outer.Root() == outer.Root(inner.Leaf(7), [inner.Hint.Cpu, None])
    assert outer.serialize(outer.Root()).hex(" ") == "00 07 01 02 00 00 00 01 00"
    form = {"body": {"Leaf": {"x": 7, "hint": "Cpu"}}, "hints": ["Cpu", None]}
    assert outer.to_dict(outer.Root()) == form

    with pytest.raises(outer.DecodeError) as caught:
        outer.deserialize(b"\1\0\7\5")
    assert (caught.value.path, caught.value.offset) == ("body.a.hint", 3)
    for convert in (outer.serialize, outer.to_dict):
        with pytest.raises(outer.EncodeError, match=r"body\.a\.x \(in Leaf\): 256"):
            convert(outer.Root(inner.Neg(inner.Leaf(256))))
    with pytest.raises(outer.EncodeError, match="body: Expr has no variant 'Nag'"):
        outer.from_dict({"body": "Nag"})

    data = b"\1" * 10_000 + bytes(7)
    deep = outer.deserialize(data)
    assert outer.serialize(deep) == data
    assert (
        pickle.loads(pickle.dumps(deep)) == outer.from_dict(outer.to_dict(deep)) == deep
    )


def test_the_packages_run_and_type_check_side_by_side():
    for name in ("inner", "outer"):
        assert command("generate", f"{name}.yaml", "-o", ".").exit_code == 0
        shutil.copytree(name, f"app/{name}")
    Path("app/__init__.py").touch()
    for script, start in (("top.py", ""), ("nested.py", "from app ")):
        Path(script).write_text(
            f"{start}import inner, outer\n"
            "from typing import assert_type\n"
            "value = outer.deserialize(outer.serialize(outer.Root(inner.Leaf(3))))\n"
            "assert assert_type(value.body, inner.Expr) == inner.Leaf(3)\n"
        )
        subprocess.run([sys.executable, "-S", script], check=True)
    result = type_check(Path(), "top.py", "nested.py")
    assert result.returncode == 0, result.stdout


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (
            {"imports": "[iner.yaml]"},
            "outer.yaml:8:11: imports: iner.yaml: cannot read",
        ),
        ({"imports": "[outer.yaml]"}, "'outer.yaml' leads back here"),
        ({"outer": OUTER + "Neg: {fields: {}}"}, "of Expr, on line 8 of inner.yaml"),
        ({"outer": "Root: {fields: {}}\nHint: {fields: {}}"}, "it is also a type"),
    ],
)
def test_faulty_imports(edit, message):
    write(**edit)
    result = command("generate", "outer.yaml", "-o", "out")
    assert result.exit_code == 2
    [problem] = result.stderr.splitlines()
    assert message in problem


def test_magic_and_version():
    head = "magic: {hex: 894f50}\nversion: {value: 3, oldest: 2, type: u16}\n"
    ir = build(schema_text("Root: {fields: {x: u8}}") + head)
    assert ir.serialize(ir.Root(7)) == b"\x89OP\3\0\7"
    assert ir.deserialize(b"\x89OP\2\0\7") == ir.Root(7)
    for data, kind, offset in [
        (b"GGUF\3\0\7", "wrong_magic", 0),
        (b"G", "wrong_magic", 0),
        (b"\x89O", "truncated", 0),
        (b"\x89OP\4\0", "newer_version", 3),
        (b"\x89OP\1\0\7", "older_version", 3),
    ]:
        with pytest.raises(ir.DecodeError) as caught:
            ir.deserialize(data, lenient=True)
        assert (caught.value.kind, caught.value.offset) == (kind, offset)


@pytest.mark.parametrize(
    ("head", "message"),
    [
        ("magic: 0x4f50", "expected ASCII text, or {hex: DIGITS}"),
        ("magic: {hex: 4f5}", "expected pairs of hex digits"),
        ("version: 1.2", "expected a whole number"),
        ("version: {value: 1, oldest: 2}", "newer than the version"),
    ],
)
def test_faulty_heads(head, message):
    Path("s.yaml").write_text(schema_text("Root: {fields: {}}") + head)
    assert message in command("generate", "s.yaml", "-o", "out").stderr


def test_a_pruned_package_takes_the_tag_that_its_importer_gives():
    write("Root: {fields: {kind: u8, gap: u8, body: {type: Expr, tag: kind}}}")
    for name in "inner", "outer":
        assert command("generate", f"{name}.yaml", "-o", ".").exit_code == 0
    program = """
import inspect, inner, outer
value, data = outer.Root(9, inner.Leaf(7)), bytes([0, 9, 7, 1])
assert inspect.unwrap(outer.serialize)(value) == data
assert inspect.unwrap(outer.deserialize)(data) == value
"""
    subprocess.run([sys.executable, "-c", program], check=True)
