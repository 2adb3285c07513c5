"""The text that `decode` prints, against json, PyYAML and NumPy."""

import json
import random
import struct

import numpy as np
import pytest
import yaml

from helpers.codecs_for_tests import command, schema_text
from opwire_schema._data.notation import to_json, to_yaml

TEXTS = [
    "a",
    "a b",
    "a  b",
    "",
    "No",
    "y",
    "null",
    "1e5",
    "%s",
    "é",
    "a\n",
    "- a",
    "a:",
]
TEXTS += ["a #b", "a,b", "[a", "?", "k" * 1100, "\u00a0a", "a\ufeff", "1_0", "_1", "~"]
SCALARS = [*TEXTS, None, True, False, 0, 1, -(2**63), 1.0, -0.0, 1e-5, 1e22, 2.5e-300]


def random_value(rng, room=4):
    kind = rng.choice([list, dict, dict, None]) if room else None
    if kind is list:
        count = rng.choice([0, 1, 3, 3, 40 if room == 1 else 2])
        return [random_value(rng, rng.choice([0, room - 1])) for _ in range(count)]
    if kind is dict:
        keys = rng.sample(rng.choice([TEXTS, TEXTS[:3]]), rng.randint(0, 3))
        return {key: random_value(rng, room - 1) for key in keys}
    return rng.choice(SCALARS)


def test_any_value_prints_as_it_is():
    rng = random.Random(0)
    for _ in range(400):
        value = random_value(rng)
        assert to_json(value) == json.dumps(value, indent=2, ensure_ascii=False)
        assert repr(yaml.safe_load(to_yaml(value))) == repr(value)


def test_yaml_is_laid_out_as_pyyaml_does():
    value = {"nodes": [{"id": 1, "op": {"Add": {"k": 0.5}}, "in": ["a", "b"]}, "Relu"]}
    assert to_yaml(value) == (
        "nodes:\n- id: 1\n  op:\n    Add:\n      k: 0.5\n  in: [a, b]\n- Relu"
    )


@pytest.mark.parametrize("notation", ["json", "yaml"])
@pytest.mark.parametrize("extremes", [[], [1e-45, 1e-40, 3.4028235e38]])
def test_an_f32_has_no_more_digits_than_it_needs(tmp_path, notation, extremes):
    (schema := tmp_path / "s.yaml").write_text(schema_text("{}", "list<f32>"))
    noise = np.random.default_rng(0).normal(size=500) * 10.0 ** np.arange(-25, 25, 0.1)
    numbers = np.array([0.1, -0.0, 1e-5, 16777216, *extremes, *noise], "<f4")
    data = struct.pack("<I", len(numbers)) + numbers.tobytes()
    result = command("decode", schema, "-", "--format", notation, input=data)
    assert "0.1,\n" in result.stdout or "[0.1, " in result.stdout
    load = json.loads if notation == "json" else yaml.safe_load
    assert load(result.stdout) == [float(str(each)) for each in numbers]
    assert command("encode", schema, "-", input=result.stdout).stdout_bytes == data
    assert not result.stderr
