"""Python, Rust and C++ give the same bytes, and the same errors at the same places.

OPWIRE_SEEDS=5 tries five times as many random formats.
"""

import json
import os
import random
import struct
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import NamedTuple

import pytest

import opwire_schema
from helpers.codecs_for_tests import command, schema_text
from helpers.drivers import CXX_FLAGS, Subject, answers, in_cpp, in_python, in_rust
from helpers.engine_checks import damaged
from helpers.format_edits import edited
from helpers.locations import DATA, ROOT, SHARED
from helpers.outside_tools import cargo, run, sql_js
from helpers.plain_formats import as_yaml
from helpers.random_files import usable_format
from opwire_schema._base.problems import SourceError
from opwire_schema._language import parse_schema
from opwire_schema._review.rules.bindings import binding_changes
from opwire_schema._review.rules.comparison import Comparison
from opwire_schema._targets import cpp

AWKWARD = Path(__file__).with_name("awkward.yaml")
CHAIN = "Root: {fields: {next: list<Root>, other: optional<Root>}}"
FORMATS = 4 * int(os.getenv("OPWIRE_SEEDS", 1))
NEW_FIELD = "field-added", "slot-changed"
BINDINGS = {
    "rust": {"views": True, "types": {"u8": "usize", "u32": "u64", "i32": "isize"}},
    "cpp": {"views": True},
}


class Built(NamedTuple):
    driver: Path
    subjects: list
    files: list  # of each random format


@pytest.fixture(scope="module", params=[in_rust, in_cpp])
def built(request, tmp_path_factory):
    """The awkward schema, a recursive one, and then the random ones.

    Every other random one has had safe edits since its values' code was written, and
    one in four has views and chosen types.
    """
    folder, rng = tmp_path_factory.mktemp("targets"), random.Random(0)

    def saved(name, text):
        (folder / f"{name}.yaml").write_text(text, "utf-8")
        return folder / f"{name}.yaml"

    subjects = [
        Subject(saved("awkward", AWKWARD.read_text("utf-8"))),
        Subject(saved("chain", schema_text(CHAIN, package="chain"))),
    ]
    files = []
    while len(files) < FORMATS:
        format_, made = usable_format(rng)
        if sum(len(data) for _, _, data in made) > 400:
            format_["package"] = name = f"random{len(files)}"
            format_ |= BINDINGS if len(files) % 4 == 2 else {}
            old = new = saved(name, as_yaml(format_))
            if len(files) % 2:
                later = safely_edited(rng, format_, request.param is in_cpp)
                new = saved(f"{name}_new", as_yaml(later))
            subjects.append(Subject(new, [each[:2] for each in made[:4]], old))
            files.append(made)
    return Built(request.param(folder, subjects), subjects, files)


def safely_edited(rng, format_, is_cpp):
    """The format after those of many random edits that the review calls safe.

    It gains no field that would keep old code from compiling: none in Rust, and in C++
    none at which positional initializers stop.
    """

    def stops(schema):
        [text] = cpp.generate(schema).values()
        return text.count("Positional initializers stop")

    old = parse_schema(as_yaml(format_), "s.yaml")
    for _ in range(40):
        with suppress(SourceError):
            new = parse_schema(as_yaml(other := edited(rng, format_)), "s.yaml")
            changes = Comparison(old, new).changes
            if any(c.severity for c in (*changes, *binding_changes(old, new, changes))):
                continue
            has_new_field = any(c.rule in NEW_FIELD for c in changes)
            if not has_new_field or (is_cpp and stops(new) == stops(old)):
                format_, old = other, new
    return format_


def assert_agreement(driver, index, ir, inputs):
    cases = [(index, how, data) for data in inputs for how in "01"]
    for (_, how, data), line in zip(cases, answers(driver, cases), strict=True):
        assert line == in_python(ir, data, how == "1"), (data.hex(), how)


def test_values_get_the_bytes_of_an_independent_encoder_also_after_safe_edits(built):
    for index, files in enumerate(built.files, 2):
        cases = [(index, "v", bytes([number])) for number in range(4)]
        assert answers(built.driver, cases) == [data.hex() for _, _, data in files[:4]]


def test_random_files_and_damage(built):
    rng = random.Random(0)
    for index, files in enumerate(built.files, 2):
        valid = [data for _, _, data in files]
        cases = [(index, "0", data) for data in valid]
        assert answers(built.driver, cases) == [data.hex() for data in valid]
        ir = opwire_schema.load(built.subjects[index].file)
        assert_agreement(built.driver, index, ir, [damaged(rng, d) for d in valid * 25])


def test_the_vectors_of_each_schema(built):
    rng = random.Random(0)
    for index, subject in enumerate(built.subjects):
        lines = command("vectors", subject.file).stdout.splitlines()
        vectors = [*map(json.loads, lines)]
        cases = [(index, "0", bytes.fromhex(each["hex"])) for each in vectors]
        assert answers(built.driver, cases) == [
            each["hex"] if "value" in each else "{error} {offset} {path}".format(**each)
            for each in vectors
        ]
        inputs = [damaged(rng, data) for _, _, data in rng.choices(cases, k=300)]
        assert_agreement(built.driver, index, opwire_schema.load(subject.file), inputs)


def test_deep_files_and_false_counts_are_refused(built):
    def chain(levels):
        return struct.pack("<I", 1) * (levels - 1) + bytes(4 + levels)

    boxed = (bytes(4) + b"\1") * 1_000_000
    counts = struct.pack("<I", 1_000_000) * 1_000_000  # each alone would fit
    cases = [(1, "0", data) for data in (chain(500), chain(501), boxed, counts)]
    deepest, *refused = answers(built.driver, cases)
    assert deepest == chain(500).hex()
    assert [line.split()[:2] for line in refused] == [
        ["too_deep", offset] for offset in ("2000", "2500", "2000")
    ]


@pytest.mark.parametrize(("variants", "fields"), [(300, 0), (60, 4), (30, 20)])
def test_the_deepest_wide_union_fits_the_stack_in_rust(tmp_path, variants, fields):
    payload = {f"f{index}": "string" for index in range(fields)}
    listed = {f"V{tag}": {"tag": tag, "fields": payload} for tag in range(1, variants)}
    listed["Block"] = {"tag": 0, "fields": {"body": "list<Root>"}}
    types = f"Root: {json.dumps({'union': 'u16', 'variants': listed})}"
    (file := tmp_path / "wide.yaml").write_text(schema_text(types))
    driver = in_rust(tmp_path, [Subject(file)])

    nested = [b"\0\0\1\0\0\0" * outer + bytes(6) for outer in range(501)]
    lines = answers(driver, [(0, "0", data) for data in nested])
    depth = [line.split()[0] for line in lines].index("too_deep")
    assert depth >= 100
    assert lines[:depth] == [data.hex() for data in nested[:depth]]


@pytest.mark.parametrize("built", [in_rust], indirect=True)
def test_crates_pass_clippy_and_rustfmt(built):
    for subject in built.subjects:
        crate = opwire_schema.generate(subject.file, built.driver.parent, "rust")
        run("cargo", "fmt", "--check", cwd=crate)
        cargo("clippy", crate, "--all-features", "--", "-Dwarnings", crates=["serde"])


# With sanitizers, these large variants take minutes to compile.
@pytest.fixture(scope="module", params=[in_rust, partial(in_cpp, sanitizers=[])])
def real(request, tmp_path_factory):
    """glia's graph, and WebAssembly."""
    folder = tmp_path_factory.mktemp("real")
    for name in "schema/graph", "examples/formats/wasm":
        (folder / f"{Path(name).name}.yaml").write_bytes(
            (ROOT / f"{name}.yaml").read_bytes()
        )
    return request.param(
        folder, [Subject(folder / f"{n}.yaml") for n in ("graph", "wasm")]
    )


@pytest.mark.external
def test_the_verdicts_of_glia(real):
    def lines(name):
        return [
            *map(
                json.loads,
                (SHARED / "data/graph" / name).read_text("utf-8").split("\n")[:-1],
            )
        ]

    valid = [each["hex"] for each in lines("valid.jsonl")]
    valid.append((DATA / "graph/smollm2-135m.graph").read_bytes().hex())
    for how in "01":
        assert answers(real, [(0, how, bytes.fromhex(each)) for each in valid]) == valid

    verdicts = lines("damaged.jsonl")
    inputs = [bytes.fromhex(each["hex"]) for each in verdicts]
    lenient, strict = (answers(real, [(0, how, d) for d in inputs]) for how in "10")
    for verdict, forgiving, exact in zip(verdicts, lenient, strict, strict=True):
        assert forgiving.split(" ")[0] == verdict.get("rewritten", verdict.get("error"))
        assert (exact == verdict["hex"]) == (verdict.get("rewritten") == verdict["hex"])
    assert_agreement(real, 0, opwire_schema.load(ROOT / "schema/graph.yaml"), inputs)


@pytest.mark.external
def test_real_wasm_modules(real, tmp_path):
    run("wat2wasm", ROOT / "tests/examples/sections.wat", "-o", tmp_path / "m.wasm")
    for file in tmp_path / "m.wasm", sql_js() / "sql-wasm.wasm":
        [again] = answers(real, [(1, "0", data := file.read_bytes())])
        texts = (
            run("wasm2wat", "-", input=each) for each in (bytes.fromhex(again), data)
        )
        assert len({*texts}) == 1


@pytest.mark.external
def test_the_examples(tmp_path):
    file = DATA / "graph/smollm2-135m.graph"
    cargo("run", ROOT / "examples/rust", file, tmp_path / "out", crates=["serde"])
    source, program = ROOT / "examples/cpp/stretch_rope.cpp", tmp_path / "a.out"
    run("g++", *CXX_FLAGS, "-I", ROOT / "generated", source, "-o", program)
    data = run(str(program), input=file.read_bytes())
    assert data == (tmp_path / "out").read_bytes()
    assert data == file.read_bytes().replace(
        *(struct.pack("<f", n) for n in (1e5, 4e5))
    )
