"""The keys under `rust:` and `cpp:`."""

import pytest

from opwire_schema._base.problems import SourceError
from opwire_schema._language import parse_schema
from opwire_schema._model.bindings import binding


def field_with(keys):
    text = "package: p\nroot: A\ntypes:\n  A:\n    fields:\n"
    text += f"      x: {{type: u32, rust: {keys}}}"
    return binding(parse_schema(text, "p.yaml").types["A"].fields[0].bindings, "rust")


@pytest.mark.parametrize(
    "text", ["usize", "Vec<(u8, [::a::B; 3])>", "(u8,)", "crate::Map<String, u8>"]
)
def test_a_rust_type_is_parsed_and_printed_back(text):
    assert str(field_with(f"{{type: '{text}'}}").type) == text


def test_a_name_stands_alone_and_attributes_nest():
    assert field_with("other").name == "other"
    attribute = 'cfg_attr(feature = "a, b)", serde(skip))'
    assert field_with(f"{{attributes: '{attribute}'}}").attributes == (attribute,)


@pytest.mark.parametrize(
    "keys, message",
    [
        ("{type: 'u8, pub y: u8'}", "expected a Rust type"),
        ("{type: 'Vec<u8'}", "expected a Rust type"),
        ("{type: '[u8; f()]'}", "expected a Rust type"),
        (f"{{type: '{'(' * 400}u8{')' * 400}'}}", "expected a Rust type"),
        ("{attributes: ['a] fn f() {} #[b']}", "expected an attribute"),
        ("{attributes: ['a(b))']}", "expected an attribute"),
        ("{attributes: ['a // b']}", "expected an attribute"),
        ("{name: a-b}", "expected a name of ASCII letters"),
        ("{derive: [Eq]}", "'derive' is not for this field; its keys are name, views"),
        ("{typ: usize}", "unknown key 'typ'; did you mean 'type'?"),
    ],
)
def test_anything_else_is_refused_with_its_place(keys, message):
    with pytest.raises(SourceError) as caught:
        field_with(keys)
    assert str(caught.value).startswith("p.yaml:6:")
    assert f"A.x: {message}" in str(caught.value)
