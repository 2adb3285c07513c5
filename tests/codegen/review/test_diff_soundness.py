"""Over random schemas and edits, every verdict holds against an independent encoder."""

import json
import random
import re

import pytest

from helpers.codecs_for_tests import build, changes
from helpers.random_schemas import (
    RENAMED,
    as_yaml,
    encode,
    random_edit,
    random_types,
    random_value,
    with_was,
)
from opwire_schema._base.problems import SourceError
from opwire_schema._language import parse_schema
from opwire_schema._review.rules.comparison import Comparison

VARIANT = re.compile(r"T\dV\d")


def edited_pair(rng):
    """Declarations before and after one or two edits, both valid, and their texts."""
    while True:
        old = new = random_types(rng)
        for _ in range(rng.randint(1, 2)):
            new = random_edit(rng, new)
        texts = as_yaml(old), as_yaml(with_was(new))
        try:
            schemas = [parse_schema(text, "s.yaml") for text in texts]
        except SourceError:
            continue
        if found := Comparison(*schemas).changes:
            return old, new, texts, any(change.is_break for change in found)


def meaning(value, path=""):
    """Each variant and scalar with its path, under the names from before any `was`."""
    if isinstance(value, list):
        value = dict(enumerate(value))
    elif VARIANT.match(str(value)):
        value = {value: {}}
    if not isinstance(value, dict):
        return {f"{path} = {value!r}".replace(RENAMED, "")}
    facts = {
        f"{path} is {key}".replace(RENAMED, "")
        for key in value
        if VARIANT.match(str(key))
    }
    return facts.union(*(meaning(each, f"{path}.{key}") for key, each in value.items()))


@pytest.mark.parametrize("seed", range(40))
def test_what_passes_reads_the_same(seed):
    rng = random.Random(seed)
    is_break = True
    while is_break:
        old, _, texts, is_break = edited_pair(rng)
    ir = build(texts[1])
    for _ in range(25):
        value = random_value(rng, old)
        assert meaning(ir.to_dict(ir.deserialize(encode(old, value)))) == meaning(value)


@pytest.mark.parametrize("seed", range(12))
def test_every_break_has_a_true_witness(tmp_path, seed):
    rng = random.Random(seed)
    is_break = False
    while not is_break:
        old, new, texts, is_break = edited_pair(rng)
    found, status = changes(tmp_path, *texts)
    assert status == 1
    ir = build(texts[1])
    for change in (c for c in found if c["severity"] in ("wire", "silent")):
        witness = change["witness"]
        data = bytes.fromhex(witness["hex"])
        assert encode(old, witness["old"]) == data
        if change["severity"] == "silent":
            assert encode(new, witness["new"]) == data
            assert json.dumps(witness["new"]) != json.dumps(witness["old"])
        else:
            with pytest.raises(ir.DecodeError) as caught:
                ir.deserialize(data)
            assert str(caught.value) == witness["error"]
