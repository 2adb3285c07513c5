"""A generated name depends on its declaration alone, and the review guards it."""

import pytest

import opwire_schema
from helpers.codecs_for_tests import changes, command, schema_text
from opwire_schema._targets.compiled.names import camel_case

OPS = """
    Root: {union: u8, variants: {Gelu: {tag: 0, fields: {kind: Kind, dim: u8}}}}
    Kind: {enum: u8, values: {Q4_0: 2}}
    """


@pytest.mark.parametrize(
    "name, spelled",
    [
        ("Q4_0", "Q4_0"),
        ("Q40", "Q40"),
        ("Q4_K", "Q4_K"),
        ("AdaLN", "AdaLN"),
        ("EOF", "Eof"),
        ("local_get", "LocalGet"),
        ("IQ4_1", "Iq4_1"),
    ],
)
def test_a_spelling_keeps_what_tells_names_apart(name, spelled):
    assert camel_case(name) == spelled


@pytest.mark.parametrize("target", ["rust", "cpp"])
def test_a_collision_names_both_and_the_key_that_ends_it(tmp_path, target):
    file = tmp_path / "s.yaml"
    file.write_text(schema_text(OPS.replace("{Gelu:", "{GELU: 1, Gelu:")))
    result = command("generate", file, "-o", tmp_path, "--target", target)
    assert result.exit_code == 2
    assert all(w in result.stderr for w in ("GELU", "Gelu: it is Gelu", f"`{target}:"))

    chosen = f"{{GELU: {{tag: 1, {target}: Exact}}, Gelu:"
    file.write_text(schema_text(OPS.replace("{Gelu:", chosen)))
    assert opwire_schema.generate(file, tmp_path, target).exists()


@pytest.mark.parametrize(
    "old, new, reported",
    [
        ("Q4_0: 2", "Q4_0: {value: 2, cpp: Q}", ["spelling-changed Kind.Q4_0"]),
        ("Q4_0: 2", "Q4_0: {value: 2, rust: Q4_0}", []),
        ("tag: 0", "tag: 0, rust: Exact", ["spelling-changed Root.Gelu"]),
        ("enum: u8", "enum: u8, rust: K", ["spelling-changed Kind"]),
        (
            "dim: u8",
            "dim: {type: u8, rust: {type: usize}}",
            ["binding-changed Root.Gelu.dim"],
        ),
        ("root:", "cpp: other\nroot:", ["spelling-changed package"]),
        ("root:", "rust: {views: true}\nroot:", ["binding-changed package"]),
    ],
)
def test_the_review_calls_another_spelling_source(tmp_path, old, new, reported):
    text = schema_text(OPS)
    for pair in (text, text.replace(old, new)), (text.replace(old, new), text):
        found, _ = changes(tmp_path, *pair)
        assert [f"{c['rule']} {c['path']}" for c in found] == reported
        assert all(c["severity"] == "source" for c in found)


@pytest.mark.parametrize(
    "head, worst",
    [("", "safe"), ("cpp: {}", "source"), ("rust: {derive: [Default]}", "source")],
)
def test_a_first_default_replaces_the_zero_of_compiled_code(tmp_path, head, worst):
    text = f"{head}\n" + schema_text("Root: {fields: {dim: u8}}")
    found, _ = changes(tmp_path, text, text.replace("u8", "{type: u8, default: 3}"))
    assert max(c["severity"] for c in found) == worst


@pytest.mark.parametrize(
    "fields, reported",
    [
        ("{t: u8, p: {type: u8, default: 0}}", ["safe slot-changed"]),
        (
            "{p: {type: u8, default: 0}, t: u8}",
            ["safe slot-changed", "source fields-reordered"],
        ),
        ("{p: u8, t: u8}", ["silent slot-changed"]),
    ],
)
def test_a_new_field_that_takes_an_old_position_is_source(tmp_path, fields, reported):
    text = schema_text("""
    Root:
      union: u8
      slots: {t: {type: u8, unused: 1}, p: {type: u8, unused: 0}}
      variants: {Top: {tag: 0, fields: {t: u8}}}
    """)
    found, _ = changes(tmp_path, text, text.replace("{t: u8}", fields))
    assert sorted(f"{c['severity']} {c['rule']}" for c in found) == reported
