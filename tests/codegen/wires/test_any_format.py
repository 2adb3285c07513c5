"""Random formats with every feature of the packed wire, in every command.

OPWIRE_SEEDS=20 runs twenty times as many.
"""

import inspect
import json
import os
import pickle
import random
import re
import subprocess
import sys
from contextlib import suppress

import pytest

from helpers.codecs_for_tests import build, changes, command, generated, type_check
from helpers.engine_checks import (
    damaged,
)
from helpers.format_edits import edited
from helpers.plain_formats import RENAMED, as_yaml, is_valid
from helpers.random_files import encode, usable_format, written
from helpers.random_formats import random_format
from opwire_schema._language import parse_schema
from opwire_schema._review.lock import check as locking
from opwire_schema._review.lock.file import read_layouts, write_lock
from opwire_schema._review.rules.comparison import Comparison

RESHAPING = ("field-removed", "field-shown", "field-hidden")


def seeds(count):
    return pytest.mark.parametrize(
        "seed", range(count * int(os.getenv("OPWIRE_SEEDS", 1)))
    )


def in_version(version):
    return {"version": version} if version else {}


@seeds(40)
def test_python_agrees_with_an_independent_encoder(seed, tmp_path):
    rng = random.Random(seed)
    format_, files = usable_format(rng)
    ir = build(as_yaml(format_)) if seed % 4 else generated(as_yaml(format_), tmp_path)
    serialize, deserialize = map(inspect.unwrap, (ir.serialize, ir.deserialize))
    for form, version, data in files:
        value = ir.from_dict(form)
        assert serialize(value, **in_version(version)) == data
        decoded = deserialize(data)
        assert json.dumps(ir.to_dict(decoded)) == json.dumps(form)
        assert decoded == value == pickle.loads(pickle.dumps(value))
        assert hash(decoded) == hash(value)
        assert not version or ir.version_of(data) == version


@seeds(20)
def test_a_further_root_is_stored_by_itself(seed):
    rng = random.Random(seed)
    while "roots" not in (format_ := usable_format(rng)[0]):
        pass
    ir, [name] = build(as_yaml(format_)), format_["roots"]
    alone = {key: each for key, each in format_.items() if key != "magic"} | {
        "root": name
    }
    form, _, data = written(rng, alone)
    value = ir.deserialize(data, getattr(ir, name))
    assert json.dumps(ir.to_dict(value)) == json.dumps(form)
    assert ir.serialize(value) == data


@seeds(20)
def test_what_strict_reading_accepts_is_written_back_the_same(seed):
    rng = random.Random(seed)
    format_, files = usable_format(rng)
    format_.pop("overlong", None)
    ir = build(as_yaml(format_))
    accepted = 0
    for _, version, data in files * 10:
        for given in data, damaged(rng, data):
            with suppress(ir.DecodeError):
                value = ir.deserialize(given)
                options = in_version(version and ir.version_of(given))
                assert ir.serialize(value, **options) == given
                accepted += 1
    assert accepted >= 10 * len(files)


@seeds(10)
def test_every_command(seed, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    format_, files = usable_format(random.Random(seed))
    (tmp_path / "s.yaml").write_text(as_yaml(format_), "utf-8")
    assert command("reference", "s.yaml").exit_code == 0
    for _, version, data in files[:3]:
        (tmp_path / "a.bin").write_bytes(data)
        flags = ["--to-version", version] * bool(version)
        for text in "a.yaml", "a.json":
            assert not command(
                "decode", "s.yaml", "a.bin", "--binary", "-o", text
            ).exit_code
            assert command("encode", "s.yaml", text, *flags).stdout_bytes == data

        result = command("explain", "s.yaml", "a.bin", "--binary", "--format", "json")
        rows = json.loads(result.stdout)["rows"]
        assert result.exit_code == 0
        assert "".join(row["hex"] for row in rows) == data.hex()

        (tmp_path / "t.yaml").write_text(as_yaml(format_), "utf-8")
        result = command(
            "migrate", "s.yaml", "t.yaml", "a.bin", "--binary", "-o", "-", *flags
        )
        assert result.stdout_bytes == data, result.stderr


@seeds(30)
def test_a_lock_holds_the_whole_layout(seed):
    schema = parse_schema(as_yaml(random_format(random.Random(seed))), "s.yaml")
    [locked] = read_layouts(text := write_lock(schema, ()), "s.lock", "demo_ir")
    assert write_lock(locked, ()) == text
    unlocked = [f"{name} was added" for name in schema.aliases]  # spelled out in a lock
    assert sorted(c.message for c in Comparison(locked, schema).changes) == sorted(
        unlocked
    )


def test_generated_packages_pass_strict_typing(tmp_path):
    for seed in range(3 * int(os.getenv("OPWIRE_SEEDS", 1))):
        format_ = random_format(random.Random(seed)) | {"package": f"demo_{seed}"}
        (tmp_path / f"s{seed}.yaml").write_text(as_yaml(format_), "utf-8")
        result = command("generate", tmp_path / f"s{seed}.yaml", "-o", tmp_path)
        assert result.exit_code == 0
    black = [sys.executable, "-m", "black", "--check", "--quiet", "--diff", "."]
    assert subprocess.run(black, cwd=tmp_path).returncode == 0
    result = type_check(tmp_path, ".")
    assert result.returncode == 0, result.stdout


def edited_pair(rng, breaks):
    """A format, its files, and an edit of it that the review finds to break or not."""
    while True:
        old, files = usable_format(rng)
        before = parse_schema(as_yaml(old), "old.yaml")
        for _ in range(4):
            if is_valid(new := edited(rng, old)):
                found = Comparison(
                    before, parse_schema(as_yaml(new), "new.yaml")
                ).changes
                if new != old and any(c.is_break for c in found) == breaks:
                    return old, files, new


def without_additions(now, before):
    """`now`, under the old names, and without the fields that `before` lacks."""
    if isinstance(now, str):
        return now.removesuffix(RENAMED)
    if isinstance(now, list) and isinstance(before, list) and len(now) == len(before):
        return [*map(without_additions, now, before)]
    if not isinstance(now, dict):
        return now
    now = {key.removesuffix(RENAMED): each for key, each in now.items()}
    if "Other" in now:  # which holds only a tag and bytes
        return now
    if isinstance(before, str):  # a variant that had no fields
        return next(iter(now))
    return {
        key: without_additions(each, before.get(key))
        for key, each in now.items()
        if not re.fullmatch(r"N\d+", key)
    }


def facts(value):
    return re.sub(r"T\dOther", "Other", json.dumps(value, sort_keys=True))


@seeds(50)
def test_what_passes_reads_the_same(seed):
    old, files, new = edited_pair(random.Random(seed), breaks=False)
    ir = build(as_yaml(new))
    removed = [c for c in changes_between(old, new) if c.rule in RESHAPING]
    for form, _, data in files:
        now = without_additions(ir.to_dict(ir.deserialize(data)), form)
        if removed:  # the value has other fields, for the same bytes
            version = ir.version_of(data) if "version" in new else 0
            assert encode(new, ir.to_dict(ir.deserialize(data)), version) == data
        else:
            assert facts(now) == facts(form)


def changes_between(old, new):
    return Comparison(*(parse_schema(as_yaml(f), "s.yaml") for f in (old, new))).changes


@seeds(8)
def test_every_witness_is_true(tmp_path, seed):
    old, _, new = edited_pair(random.Random(seed), breaks=True)
    found, status = changes(tmp_path, as_yaml(old), as_yaml(new))
    assert status == 1
    before, after = build(as_yaml(old)), build(as_yaml(new))
    breaks = [each for each in found if each["severity"] in ("wire", "silent")]
    assert any(each["witness"] for each in breaks), breaks
    for change in (each for each in breaks if each["witness"]):
        witness = change["witness"]
        data = bytes.fromhex(witness["hex"])
        format_, roots = old, ([], [])
        if "by itself" in change["message"]:
            [name], [now] = old["roots"], new["roots"]
            format_ = {k: v for k, v in old.items() if k not in ("magic", "version")}
            format_["root"], roots = name, (
                [getattr(before, name)],
                [getattr(after, now)],
            )
        version = before.version_of(data) if "version" in format_ else 0
        assert before.deserialize(data, *roots[0]) == before.from_dict(
            witness["old"], *roots[0]
        )
        if not old.get("overlong"):
            assert encode(format_, witness["old"], version) == data
        if witness["error"]:
            with pytest.raises(after.DecodeError) as caught:
                after.deserialize(data, *roots[1])
            assert str(caught.value) == witness["error"]
        else:
            assert after.deserialize(data, *roots[1]) == after.from_dict(
                witness["new"], *roots[1]
            )
            assert facts(witness["new"]) != facts(witness["old"])


@seeds(6)
def test_no_chain_of_locked_edits_misreads_a_file(tmp_path, monkeypatch, seed):
    monkeypatch.setattr(locking, "prove", lambda changes, *_: changes)  # for speed
    rng, schema = random.Random(seed), tmp_path / "s.yaml"
    format_, files = usable_format(rng)
    new, read = format_, 0
    for _ in range(25):
        schema.write_text(as_yaml(new), "utf-8")
        if is_valid(new) and (status := command("lock", schema).exit_code) != 1:
            assert status == 0 == command("lock", schema, "--check").exit_code
            format_, ir = new, build(as_yaml(new))
            for form, _, data in files:
                with suppress(ir.DecodeError):
                    now = ir.to_dict(ir.deserialize(data))
                    assert scalars(form) <= scalars(now) or "Other" in facts(form)
                    read += 1
        new = edited(rng, format_)
    assert read > len(files)  # so not only under the first schema


def scalars(value, path=""):
    """Each with its path, under the names from before any `was`."""
    if isinstance(value, list):
        value = dict(enumerate(value))
    if isinstance(value, dict):
        return set().union(*(scalars(v, f"{path}.{k}") for k, v in value.items()))
    is_variant = isinstance(value, str) and re.match(r"T\dV", value)
    return set() if is_variant else {f"{path} = {value!r}".replace(RENAMED, "")}
