"""Typed metadata: values of the wanted type, or an error that names file and key."""

from pathlib import Path

import pytest

from opwire._base.errors import FileError
from opwire._formats.gguf import GGUFFile
from opwire._formats.metadata import Metadata

VALUES = {"m.n": 3, "m.x": 0.5, "m.s": "a", "m.b": True, "m.ns": [1], "m.ss": ["a"]}
KEYS = Metadata(GGUFFile(Path("f.gguf"), VALUES, {}), "m.")
GETTERS = ["integer", "number", "string", "flag", "integers", "numbers", "strings"]


def test_values():
    assert (KEYS.integer("n"), KEYS.number("x"), KEYS.string("s")) == (3, 0.5, "a")
    assert (KEYS.flag("b"), KEYS.integers("ns"), KEYS.strings("ss")) == (
        True,
        [1],
        ["a"],
    )
    assert repr((KEYS.number("n"), KEYS.numbers("ns"))) == "(3.0, [1.0])"
    assert "n" in KEYS
    assert "m.n" not in KEYS


@pytest.mark.parametrize("getter", GETTERS)
def test_missing_key(getter):
    assert getattr(KEYS, getter)("absent", default=None) is None
    with pytest.raises(FileError, match=r"^f\.gguf: key 'm\.absent' is missing"):
        getattr(KEYS, getter)("absent")


@pytest.mark.parametrize(
    ("getter", "key", "problem"),
    [
        ("integer", "b", "is True, expected an integer"),
        ("integer", "x", "is 0.5, expected an integer"),
        ("number", "s", "is 'a', expected a number"),
        ("string", "ss", "is ['a'], expected a string"),
        ("flag", "n", "is 3, expected true or false"),
        ("integers", "n", "is 3, expected an array of integers"),
        ("strings", "ns", "is [1], expected an array of strings"),
    ],
)
def test_wrong_type_even_with_a_default(getter, key, problem):
    with pytest.raises(FileError) as caught:
        getattr(KEYS, getter)(key, default=None)
    assert str(caught.value).startswith(f"f.gguf: key 'm.{key}' {problem};")
