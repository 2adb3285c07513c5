"""Every command and target, on the example formats whose fields depend on others."""

import json
import random
import shutil

import jsonschema
import pytest
import yaml

from helpers.codecs_for_tests import changes, command, type_check
from helpers.drivers import Subject, answers, in_cpp, in_python, in_rust
from helpers.example_formats import (
    SAMPLES,
    code_attributes,
    java_base,
    package,
    schema_file,
    standard_library,
)
from helpers.locations import DATA

# Each format's sample, and a field of its schema.
FORMATS = {
    "jvm": ("Sample.class", "minor_version"),
    "pyc": ("sample.pyc", "firstlineno"),
    "lua": ("sample.luac", "first_line"),
    "png": ("sample.png", "bit_depth"),
    "gguf": ("sample.gguf", "shape"),
    "mlir": ("sample.mlirbc", "producer"),
}


def output(*arguments):
    result = command(*arguments)
    assert result.exit_code == 0, result.output
    return result.stdout


@pytest.mark.parametrize("name", FORMATS)
def test_the_commands_for_files(tmp_path, name):
    schema, sample = schema_file(name), SAMPLES / FORMATS[name][0]
    field, text, again = FORMATS[name][1], tmp_path / "a.yaml", tmp_path / "again"
    output("decode", schema, sample, "-o", text)
    output("encode", schema, text, "-o", again)
    assert again.read_bytes() == sample.read_bytes()
    assert field in output("explain", schema, sample)
    output("migrate", schema, schema, sample, "-o", tmp_path / "migrated")
    assert (tmp_path / "migrated").read_bytes() == sample.read_bytes()


def test_a_further_root_whose_indices_lead_outside_it(tmp_path):
    code, text, again = tmp_path / "code", tmp_path / "a.yaml", tmp_path / "again"
    _, data, *_ = code_attributes(
        package("jvm"), (SAMPLES / "Sample.class").read_bytes()
    )
    code.write_bytes(data)
    options = schema_file("jvm"), "--root-type", "Code"
    output("decode", *options, code, "-o", text)
    output("check", *options, code)
    output("encode", *options, text, "-o", again)
    assert again.read_bytes() == data and "Tableswitch" in text.read_text()


@pytest.mark.external
@pytest.mark.parametrize("name", FORMATS)
def test_the_commands_for_schemas(tmp_path, name):
    schema, field = shutil.copy(schema_file(name), tmp_path), FORMATS[name][1]
    assert field in output("reference", schema)
    output("lock", schema)
    output("lock", "--check", schema)
    written = yaml.safe_load(schema_file(name).read_text("utf-8"))
    jsonschema.validate(written, json.loads(output("json-schema")))
    output("generate", schema, "-o", tmp_path / "out")
    checked = type_check(tmp_path, "out")
    assert checked.returncode == 0, checked.stdout


@pytest.mark.parametrize(
    ("name", "old", "new", "severity"),
    [
        ("jvm", "high - low + 1", "1 - (low - high)", "safe"),
        ("jvm", "high - low + 1", "high - low", "silent"),
        ("jvm", "type: f64, takes: 2", "type: f64", "silent"),
        ("pyc", "abs(size)", "abs(size) + 1", "wire"),
        ("lua", "plus: 127", "plus: 128", "silent"),
        ("png", "[kind, body]", "[body]", "wire"),
        ("gguf", "and 32", "and 16", "silent"),
        ("mlir", "if: block_count", "if: block_count > 0", "safe"),
        ("mlir", "count: op_count", "count: op_count + 1", "wire"),
    ],
)
def test_the_review(tmp_path, name, old, new, severity):
    text = schema_file(name).read_text("utf-8")
    found, _ = changes(tmp_path, text, text.replace(old, new))
    assert {change["severity"] for change in found} == {severity}
    assert all(bool(change["witness"]) == (severity != "safe") for change in found)


@pytest.fixture(scope="module", params=[in_rust, in_cpp])
def driver(request, tmp_path_factory):
    """For each of FORMATS, and last for the JVM's Code attribute."""
    subjects = [Subject(schema_file(name)) for name in FORMATS]
    subjects.append(Subject(schema_file("jvm"), root="Code"))
    return request.param(tmp_path_factory.mktemp("driver"), subjects)


@pytest.mark.external
def test_the_compiled_targets_rewrite_real_files(driver):
    jvm, classes = package("jvm"), [*java_base().values()][::10]
    codes = [each for data in classes for each in code_attributes(jvm, data)]
    models = [file.read_bytes() for file in (DATA / "gguf").glob("*.gguf")]
    real = {"jvm": classes, "pyc": [*standard_library().values()][::10], "gguf": models}
    cases = [([*FORMATS].index(name), 0, data) for name in real for data in real[name]]
    cases += [(len(FORMATS), 0, data) for data in codes]
    assert len(codes) > 2000 and models
    for (_, _, data), answer in zip(cases, answers(driver, cases), strict=True):
        assert answer == data.hex()


@pytest.mark.external
def test_the_compiled_targets_agree_with_python(driver):
    rng, cases = random.Random(0), []
    for index, (sample, _) in enumerate(FORMATS.values()):
        data = (SAMPLES / sample).read_bytes()
        cases.append((index, 0, data))
        for at in rng.choices(range(len(data)), k=300):
            cases.append((index, 0, data[:at] + rng.randbytes(1) + data[at + 1 :]))
    packages = [*map(package, FORMATS)]
    expected = [in_python(packages[index], data, False) for index, _, data in cases]
    assert answers(driver, cases) == expected
