"""Packages that `opwire_schema.load` imports in memory."""

import gc
import pickle
import sys
import typing
import weakref

import pytest

import opwire_schema
from helpers.codecs_for_tests import command

SCHEMA = "package: p\nwire: %s\nroot: R\ntypes: {R: {fields: {next: optional<R>}}}"


@pytest.fixture(params=["packed", "flatbuffers"])
def schema(request, tmp_path):
    (path := tmp_path / "s.yaml").write_text(SCHEMA % request.param)
    return path


def test_a_package_lives_as_long_as_its_values_and_no_longer(schema):
    ir = opwire_schema.load(schema)
    value = ir.deserialize(ir.serialize(ir.R(ir.R(None))))
    name, cls = ir.__name__, weakref.ref(ir.R)
    del ir
    gc.collect()
    assert pickle.loads(pickle.dumps(value)) == value
    assert typing.get_type_hints(cls())["next"] == cls() | None
    opwire_schema.load(schema)
    del value
    gc.collect()
    assert cls() is None
    opwire_schema.load(schema)
    assert not [each for each in sys.modules if each.startswith(name)]


def test_a_long_path_is_shortened_wherever_it_is_shown(tmp_path):
    (schema := tmp_path / "s.yaml").write_text(SCHEMA % "packed")
    data, path = b"\1" * 200, ".".join(["next"] * 201)
    with pytest.raises(ValueError) as caught:
        opwire_schema.load(schema).deserialize(data)
    assert caught.value.path == path
    listing = command("explain", schema, "-", "--binary", input=data).stdout
    for text in str(caught.value), repr(caught.value), listing:
        assert f"{path[:100]} ... {path[-100:]}" in text and path[:300] not in text
