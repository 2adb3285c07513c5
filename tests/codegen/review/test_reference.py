"""The generated reference, and the JSON Schema that editors use."""

import json
import random
import re

import jsonschema
import pytest
import yaml

from helpers.codecs_for_tests import command, schema_text
from helpers.locations import ROOT
from helpers.random_schemas import as_yaml, random_types

SCHEMAS = sorted((ROOT / "schema").glob("*.yaml"))


def test_the_reference_has_offsets_and_keeps_text_as_text(tmp_path):
    types = """
    Root:
      doc: "- <script> | *x*"
      fields:
        a: u16
        b: {type: string, doc: "[x](y)\\n| z"}
        c: {type: u8, default: 1}
    """
    schema, page = tmp_path / "s.yaml", tmp_path / "page.md"
    schema.write_text(schema_text(types))
    assert command("reference", schema, "-o", page, "--check").exit_code == 1
    assert command("reference", schema, "-o", page).exit_code == 0
    assert page.read_text().splitlines()[-7:] == [
        r"\- \<script\> \| \*x\*",
        "",
        "| At | Field | Type | Default | Meaning |",
        "| --- | --- | --- | --- | --- |",
        "| byte 0 | `a` | `u16` |  |  |",
        r"| byte 2 | `b` | `string` |  | \[x\](y) \| z |",
        "| byte 0 after b | `c` | `u8` | 1 |  |",
    ]
    page.write_text("Mine.")
    assert command("reference", schema, "-o", page).exit_code == 2
    assert page.read_text() == "Mine."


@pytest.fixture(scope="module")
def language():
    return json.loads(command("json-schema").stdout)


def test_the_json_schema_takes_valid_schemas_only(language):
    jsonschema.Draft7Validator.check_schema(language)
    validator = jsonschema.Draft7Validator(language)
    texts = [file.read_text("utf-8") for file in SCHEMAS]
    texts += [as_yaml(random_types(random.Random(seed))) for seed in range(10)]
    for text in texts:
        validator.validate(yaml.safe_load(text))
    assert not validator.is_valid(yaml.safe_load(schema_text("Root: {feilds: {}}")))


@pytest.mark.parametrize(
    ("definition", "text"),
    [
        (None, "{package: p, zzz: 1}"),
        ("record", "types: {R: {zzz: 1}}"),
        ("field", "types: {R: {fields: {f: {zzz: 1}}}}"),
        ("union", "types: {R: {union: u8, zzz: 1}}"),
        ("variant", "types: {R: {variants: {V: {zzz: 1}}}}"),
        ("slot", "types: {R: {union: u8, slots: {s: {zzz: 1}}}}"),
        ("enum", "types: {R: {enum: u8, zzz: 1}}"),
        ("member", "types: {R: {values: {M: {zzz: 1}}}}"),
    ],
)
def test_the_json_schema_has_the_keys_of_the_loader(
    tmp_path, language, definition, text
):
    (tmp_path / "s.yaml").write_text(text)
    errors = command("reference", tmp_path / "s.yaml").stderr
    keys = re.search("the keys here are (.*)", errors)[1].split(", ")
    assert {*keys} == {*language["definitions"].get(definition, language)["properties"]}


def test_docs_keep_the_joiners_that_they_are_spelled_with(tmp_path):
    doc = "می\N{ZWNJ}خواهم 👩\N{ZWJ}💻"
    text = schema_text(f'Root: {{fields: {{}}, doc: "{doc} \\u202e"}}')
    (tmp_path / "s.yaml").write_text(text, "utf-8")
    assert f"{doc} \\\\u202e" in command("reference", tmp_path / "s.yaml").stdout
