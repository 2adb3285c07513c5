"""The targets of `make fuzz`, on every case that was found and on edited seeds."""

from contextlib import suppress
from importlib import import_module
from itertools import islice
from pathlib import Path
from random import Random

import pytest

from helpers.locations import ROOT
from mutations import Mutator, damaged
from targets import TARGETS

CASES = ROOT / "fuzz/cases"

# What each case is refused with, or None where it is valid.
OUTCOMES = {
    "dot_model/head-of-2-billion": "head_dim' is 2147483648; the limit is 4,096",
    "dot_model/integer-beyond-floats": "config: an integer has more than 128 bits",
    "flatbuffers/equal-tables-are-one-object": None,
    "gguf/head-as-long-as-an-empty-tensor": "key_length' is 2147483648; the limit",
    "graph/cache-rows-are-half-a-key": "24 values so far, expected whole tokens",
    "graph/size-squared-16-times": r"nodes\[7\] .* 2\^256 elements or more",
    "halide/broadcasts-multiply-lanes": "Broadcast makes int32x2147483647, which",
    "halide/more-types-than-buffers": "output_buffers_names: expected 24, found 1",
    "lock/samples-misread-as-many-empty-items": None,
    "lock/default-is-retired": None,
    "lock/imports": "demo.lock:2:1: a lock has no key 'imports'",
    "packed/variant-of-an-older-version": None,
    "program/divisions-70-deep": r"nodes\[64\] .* more than 64 deep",
    "program/sum-squared-12-times": "formula has more than 4,000 characters",
    "program/symbol-squared-30-times": "formula has more than 4,000 characters",
    "schema/holds-a-faulty-type": "T1: expected",
    "schema/unknown-variant-in-flatbuffers": "'unknown' belongs to the packed wire",
}


@pytest.mark.parametrize(
    "case", sorted(f"{path.parent.name}/{path.name}" for path in CASES.glob("*/*"))
)
def test_a_case_that_was_found(case):
    target = import_module(f"targets.{Path(case).parent}")
    if OUTCOMES[case] is None:
        target.check((CASES / case).read_bytes())
        return
    with pytest.raises(target.REFUSALS, match=OUTCOMES[case]):
        target.check((CASES / case).read_bytes())


@pytest.mark.parametrize("name", TARGETS)
def test_edited_seeds_raise_only_our_own_errors(name):
    target, rng = import_module(f"targets.{name}"), Random(0)
    seeds = list(islice(target.seeds(), target.QUICK // 3))
    target.check(seeds[0])  # so the target does get past the door
    mutator = Mutator(target, seeds)
    for _ in range(target.QUICK):
        data = mutator.mutate(rng.choice(seeds), rng, lambda data: damaged(data, rng))
        with suppress(*target.REFUSALS):
            target.check(data)
