"""Whatever a schema calls things, and whatever it says of them, stays inert."""

import builtins
import inspect
import json
import keyword
import pickle
import re
from pathlib import Path

import pytest

import opwire_graph
from helpers.codecs_for_tests import (
    build,
    command,
    import_folder,
    schema_text,
    type_check,
)
from helpers.random_schemas import PRIMITIVES, as_yaml, encode


def awkward_names():
    """Keywords, builtins, and every word in the code of a generated package."""
    words = {*keyword.kwlist, *keyword.softkwlist, *dir(builtins), *dir(type)}
    folder = Path(opwire_graph.__file__).parent
    for file in ("__init__", "_types", "_serializer", "_deserializer", "_json"):
        source = (folder / f"{file}.py").read_text()
        words.update(re.findall(r"\b[a-zA-Z_]\w*", re.sub(r'""".*"""', "", source)))
    ours = {op.__name__ for op in opwire_graph.Op.__args__}
    words = {word for word in words if word.rpartition("_")[2] not in ours}
    words = {word for word in words if not word.endswith(("Error", "Warning"))}
    extra = "ValueError DecodeError _ _self _int _x_ from_ name mro x__init__ größe"
    return sorted(words | set(extra.split()))


def round_trip(ir, types, data):
    value = ir.from_dict(data)
    wire = encode(types, data)
    assert ir.serialize(value) == wire
    assert ir.deserialize(wire) == value == pickle.loads(pickle.dumps(value))
    assert ir.to_dict(value) == data


@pytest.mark.parametrize("role", ["field", "value", "variant", "type"])
def test_any_name_in_any_role(role):
    names = awkward_names()
    if role == "field":
        types = {"T0": {"fields": dict.fromkeys(names, ("list", "f32"))}}
        data = {name: [float(i)] for i, name in enumerate(names)}
    elif role == "value":
        values = {name: i for i, name in enumerate(names)}
        types = {"T0": {"fields": {"all": ("list", "E")}}}
        types["E"] = {"enum": "u16", "values": values}
        data = {"all": names}
    elif role == "variant":
        variants = {n: {"tag": i, "fields": {"x": "u8"}} for i, n in enumerate(names)}
        types = {"T0": {"fields": {"all": ("list", "U")}}}
        types["U"] = {"union": "u16", "variants": variants}
        data = {"all": [{name: {"x": 1}} for name in names]}
    else:
        names = [name for name in names if name not in PRIMITIVES]
        types = {name: {"fields": {"x": ("list", "string")}} for name in names}
        types["T0"] = {"fields": {name: name for name in names}}
        data = {name: {"x": [name]} for name in names}
    round_trip(build(as_yaml(types)), types, data)


HIDING = """
Root:
  fields:
    from: u8
    self: u8
    int: u8
    tuple: list<u8>
    type: {type: Mode, default: None}
    Mode: {type: Mode, default: null}
    after: {type: Mode, default: name}
    on: {type: str, default: {final: {no: 3}}}
Mode: {enum: u8, values: {None: 0, null: 1, name: 2, value: 3, yes: 4}}
str:
  union: u8
  variants:
    final: {tag: 0, fields: {no: u8}}
    Union: {tag: 1, fields: {text: string}}
    ClassVar: {tag: 2}
"""


def test_names_are_kept_and_the_code_still_type_checks(tmp_path):
    (tmp_path / "s.yaml").write_text(schema_text(HIDING))
    assert command("generate", tmp_path / "s.yaml", "-o", tmp_path).exit_code == 0
    ir = import_folder(tmp_path / "demo_ir")
    value = ir.Root(from_=1, self=2, int=3, tuple=[4])
    assert (value.type, value.Mode) == (ir.Mode.None_, ir.Mode.null)
    assert value.on == ir.final(no=3)
    assert ir.serialize(value).hex(" ") == "01 02 03 01 00 00 00 04 00 01 02 00 03"
    assert ir.to_dict(value)["from"] == 1 and ir.to_dict(value)["type"] == "None"

    result = type_check(tmp_path, "demo_ir")
    assert result.returncode == 0, result.stdout


TEXTS = [
    'say "hi"',
    '"""; raise SystemExit; """',
    "C:\\new\\table \\N{DASH} \\",
    "{{ 7 * 7 }} {% raw %} {#",
    "two\nlines\n\nraise SystemExit",
    "from os import path  # if used\nnext",
    "nul\0 bell\a return\r here \u2028 \u202e é中🙂 end",
]


def test_text_stays_text(tmp_path):
    variants = {
        f"V{i}": {
            "tag": i,
            "doc": text,
            "group": text,
            "fields": {"x": {"type": "string", "doc": text, "default": text}},
        }
        for i, text in enumerate(TEXTS)
    }
    types = {"Root": {"union": "u8", "doc": TEXTS[1], "variants": variants}}
    schema = {"package": "p", "doc": TEXTS[5], "root": "Root", "types": types}
    file = tmp_path / "coding=utf-7\nraise SystemExit.yaml"
    file.write_text(json.dumps(schema).replace("\\ud83d\\ude42", "🙂"), "utf-8")
    assert command("generate", file, "-o", tmp_path).exit_code == 0
    ir = import_folder(tmp_path / "p")
    assert inspect.getdoc(ir) == TEXTS[5]
    for i, text in enumerate(TEXTS):
        cls = getattr(ir, f"V{i}")
        assert inspect.getdoc(cls).strip() == cls.GROUP == cls().x == text
