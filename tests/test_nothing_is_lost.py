"""Whatever stops a command, the files that were there stay whole."""

import os
import shutil
import signal
import struct
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest

import opwire
from helpers.codecs_for_tests import command, schema_text
from helpers.hf_models import write_model
from helpers.model_samples import DOT_MODEL, LLAMA, edited
from helpers.opwire_command import invoke

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="uses Linux's limits")

NEW = schema_text("Root: {fields: {a: list<u32>}}")
SAVE = """
import numpy, opwire
b = opwire.Builder("p")
b.output(b.relu(b.constant("c", numpy.ones(999, "f4"))), name="y")
b.build().save("out")
"""
WRITERS = {
    "generate": "opwire_schema generate new.yaml -o .",
    "lock": "opwire_schema lock new.yaml",
    "encode": "opwire_schema encode new.yaml a.json -o out",
    "migrate": "opwire_schema migrate old.yaml new.yaml a.bin b.bin --in-place",
    "embed": "opwire embed m.model m.model -o m.model",
    "extract": "opwire extract m.model -o out",
    "convert": "opwire convert hf -o out",
    "save": "save",
}
# Runs a module, and signals itself at the nth call of a function of `os`.
SIGNALLING = """
import os, runpy, sys
_, name, nth, number, *sys.argv = sys.argv
real, calls = getattr(os, name), iter(range(1, 99))
def signalling(*arguments):
    if next(calls) == int(nth):
        os.kill(os.getpid(), int(number))
    return real(*arguments)
setattr(os, name, signalling)
runpy.run_module(sys.argv[0], run_name="__main__")
"""
# Runs a module with a clock so fast that its progress bar is due at once.
FAST_CLOCK = """
import itertools, runpy, sys, tqdm.std
tqdm.std.time = itertools.count().__next__
del sys.argv[0]
runpy.run_module(sys.argv[0], run_name="__main__")
"""


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")
    Path("old.yaml").write_text(NEW.replace("u32", "u8"))
    Path("new.yaml").write_text(NEW)
    Path("a.json").write_text(f'{{"a": {[7] * 99}}}')
    Path("a.bin").write_bytes(b"\1\0\0\0\7")
    Path("b.bin").write_bytes(b"\x63\0\0\0" + b"\7" * 99)
    Path("out").write_text("old")
    Path("save.py").write_text(SAVE)
    shutil.copy(DOT_MODEL, "m.model")


def prepare(writer):
    if writer == "convert":
        write_model(Path("hf"), "llama3-ropefreqs-f32")
    if writer in ("generate", "lock"):
        command(*WRITERS[writer].split()[1:])
        Path("new.yaml").write_text(f"{NEW}  More: {{fields: {{b: u8}}}}\n")
    return WRITERS[writer].split()


def files():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


def python(*arguments, most_bytes=None, **options):
    def limit():
        import resource

        for number in signal.SIGINT, signal.SIGHUP:  # `&` and nohup ignore them
            signal.signal(number, signal.SIG_DFL)
        if most_bytes:
            resource.setrlimit(resource.RLIMIT_FSIZE, (most_bytes, most_bytes))

    words = [sys.executable, *map(str, arguments)]
    options |= {"stderr": subprocess.PIPE, "text": True, "preexec_fn": limit}
    return subprocess.run(words, **options)


@pytest.mark.parametrize("writer", WRITERS)
def test_a_full_disk(writer):
    words, before = prepare(writer), files()
    done = python("-m", *words, most_bytes=100)
    assert files() == before
    assert "File too large" in done.stderr.splitlines()[-1]
    if writer != "save":
        assert done.returncode == 2 and "Traceback" not in done.stderr


def test_a_disk_that_fills_at_the_last_byte_of_a_conversion():
    words, before = prepare("convert"), files()
    invoke("convert", "hf", "-o", "whole")
    size = Path("whole").stat().st_size
    Path("whole").unlink()
    assert python("-m", *words, most_bytes=size - 1).returncode == 2
    assert files() == before


@pytest.mark.parametrize("writer", ["generate", "migrate", "embed", "save"])
def test_being_killed_leaves_only_a_draft(writer):
    words, before = prepare(writer), files()
    done = python("-c", SIGNALLING, "fsync", 1, int(signal.SIGKILL), *words)
    assert done.returncode == -signal.SIGKILL
    assert {k: v for k, v in files().items() if k.suffix != ".part"} == before


@pytest.mark.parametrize(
    ("writer", "number"), [("convert", 15), ("embed", 1), ("extract", 2)]
)
def test_being_asked_to_end_leaves_nothing(writer, number):
    words, before = prepare(writer), files()
    done = python("-c", SIGNALLING, "fsync", 1, number, *words)
    assert (done.returncode, files()) == (128 + number, before)


@pytest.mark.parametrize("number", [2, 15])
def test_a_migration_is_not_stopped_between_two_files(number):
    done = python("-c", SIGNALLING, "replace", 2, number, *prepare("migrate"))
    assert done.returncode == 0
    assert done.stderr == "wrote a.bin\nwrote b.bin\n"
    assert Path("a.bin").read_bytes() == struct.pack("<II", 1, 7)
    assert Path("b.bin").read_bytes() == struct.pack("<100I", 99, *[7] * 99)


@pytest.mark.parametrize("fault", ["full", "closed pipe", "closed"])
def test_the_status_of_a_migration_does_not_depend_on_standard_error(fault):
    def migrate():
        reader, writer = os.pipe()
        os.close(reader)
        words = [sys.executable, "-c", FAST_CLOCK, *prepare("migrate")]
        with Path("/dev/full").open("w") as full, os.fdopen(writer, "w") as pipe:
            close = (lambda: os.close(2)) if fault == "closed" else None
            stderr = full if fault == "full" else pipe
            return subprocess.run(words, stderr=stderr, preexec_fn=close).returncode

    assert migrate() == 0
    assert Path("a.bin").read_bytes() == struct.pack("<II", 1, 7)
    Path("b.bin").write_bytes(b"?")
    before = files()
    assert (migrate(), files()) == (2, before)


def test_a_migration_that_fails_at_its_last_file_is_undone(monkeypatch):
    def replace(source, target, real=os.replace):
        if Path(target).name == "b.bin":
            raise PermissionError(1, "Operation not permitted")
        real(source, target)

    before = files()
    monkeypatch.setattr(Path, "replace", replace)
    result = command(*prepare("migrate")[1:])
    assert (result.exit_code, files()) == (2, before)
    assert "no file was changed" in result.stderr


@pytest.mark.parametrize(
    "line",
    [
        "opwire --help",
        "opwire inspect m.model",
        "opwire diff m.model m.model",
        "opwire plan m.model --format json",
        "opwire_schema --version",
        "opwire_schema decode old.yaml a.bin",
        "opwire_schema diff old.yaml new.yaml",
    ],
)
def test_a_full_standard_output(line):
    with Path("/dev/full").open("w") as full:
        done = python("-m", *line.split(), stdout=full)
    assert (done.returncode, done.stderr.removeprefix("opwire: ")) == (
        2,
        "standard output: cannot write: No space left on device\n",
    )


@pytest.mark.parametrize(
    "line", ["opwire extract m.model", "opwire_schema encode new.yaml a.json"]
)
def test_unbuffered_output_that_is_cut_short(line):
    with Path("out").open("w") as file:
        done = python("-u", "-m", *line.split(), stdout=file, most_bytes=100)
    assert done.returncode == 2 and "File too large" in done.stderr


@pytest.mark.parametrize("link", [None, os.symlink, os.link])
@pytest.mark.parametrize(
    ("line", "victim"),
    [
        ("decode old.yaml a.bin -o", "a.bin"),
        ("decode old.yaml a.bin -o", "old.yaml"),
        ("encode new.yaml a.json -o", "a.json"),
        ("encode new.yaml a.json -o", "new.lock"),
        ("migrate old.yaml new.yaml a.bin -o", "new.yaml"),
        ("reference new.yaml -o", "new.yaml"),
        ("opwire extract m.model -o", "m.model"),
        ("opwire embed m.model g -o", "g"),
        ("opwire plan m.model --graph g --svg", "g"),
    ],
)
def test_an_output_that_is_an_input(line, victim, link):
    command("lock", "new.yaml")
    invoke("extract", "m.model", "-o", "g")
    if link:
        link(victim, victim := "link")
    before, words = files(), [*line.split(), victim]
    is_runtime = words[0] == "opwire"
    result = invoke(*words[1:]) if is_runtime else command(*words)
    assert (result.exit_code, files()) == (2, before)
    assert "name another" in result.stderr or "somewhere else" in result.stderr


def test_a_migrated_file_does_not_take_the_place_of_another():
    Path("new").mkdir()
    Path("new/a.bin").symlink_to("../b.bin")
    before = files()
    result = command("migrate", "old.yaml", "new.yaml", "a.bin", "b.bin", "-o", "new")
    assert "new/a.bin: it is b.bin, which is an input" in result.stderr
    assert files() == before


def test_an_output_that_is_standard_input():
    with Path("a.bin").open("rb") as file:
        line = "opwire_schema decode old.yaml - -o a.bin"
        done = python("-m", *line.split(), stdin=file)
    assert "a.bin: it is standard input" in done.stderr
    assert Path("a.bin").read_bytes() == b"\1\0\0\0\7"


def test_a_program_is_saved_over_the_file_that_it_is_mapped_from():
    exec(SAVE, {})
    before, program = files(), opwire.load_program("out")
    program.save("out")
    assert files() == before
    assert opwire.Session(program).run({})["y"].sum() == 999


def test_migrate_does_not_write_over_comments():
    Path("a.hex").write_text(text := "01000000 07  # one item\n")
    result = command("migrate", "old.yaml", "new.yaml", "a.hex", "--in-place")
    assert "a.hex: its comments would be lost" in result.stderr
    assert Path("a.hex").read_text() == text


def test_a_file_with_the_longest_name():
    assert command("decode", "old.yaml", "a.bin", "-o", "x" * 255).exit_code == 0


@pytest.mark.parametrize(
    ("old", "stored", "new", "migrated", "message"),
    [
        ("f32", "ffc01234", "f32", "ffc01234", ""),
        ("f64", "fff8000000000001", "f64", "fff8000000000001", ""),
        ("f64", "7ff0000000000001", "f64", "7ff0000000000001", ""),
        ("f32", "7f800001", "f32", "7f800001", ""),
        ("f16", "7e55", "f16", "7e55", ""),
        ("f16", "fc01", "f32", "ff802000", ""),
        ("f32", "7fc00001", "bf16", None, "a: NaN does not fit bf16"),
        ("f32", "ffc00001", "f64", "fff8000020000000", ""),
        ("f64", "fff8000020000000", "f32", "ffc00001", ""),
        ("f64", "7ff8000000000001", "f32", None, "a: NaN does not fit f32"),
        ("f32", "7fc00000", "u32", None, "a: NaN does not fit u32"),
    ],
)
def test_migrate_keeps_the_bits_of_a_nan(old, stored, new, migrated, message):
    result = migrate_float(old, stored, new)
    assert result.stdout_bytes[::-1].hex() == (migrated or "")
    assert message in result.stderr if message else not result.stderr


def migrate_float(old, bits, new):
    for name, kind in ("old.yaml", old), ("new.yaml", new):
        Path(name).write_text(schema_text(f"Root: {{fields: {{a: {kind}}}}}"))
    data = bytes.fromhex(bits)[::-1]
    return command("migrate", "old.yaml", "new.yaml", "-", "-o", "-", input=data)


def test_diff_does_not_call_a_weight_removed_that_is_only_unread():
    graph = opwire.extract_graph(LLAMA)
    opwire.embed_graph(LLAMA, edited(graph, swap_norm), "new.gguf")
    report = invoke("diff", LLAMA, "new.gguf").stdout
    assert "removed - use of weight model.norm.weight: F32[" in report


def swap_norm(node):
    other = {"model.norm.weight": "model.layers.0.input_layernorm.weight"}
    return [replace(node, inputs=[other.get(name, name) for name in node.inputs])]
