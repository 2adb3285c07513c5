"""Text means the same however it was saved, and in any locale."""

import json
import os
import random
import shutil
import struct
import subprocess
import sys
from pathlib import Path

import pytest

import opwire
from helpers.codecs_for_tests import command, commit, git, schema_text
from helpers.hf_models import edit_json, read, write_model
from helpers.locations import DATA
from helpers.model_samples import DOT_MODEL, LLAMA, assert_logits, expected
from helpers.opwire_command import invoke
from helpers.random_schemas import as_yaml, encode, random_types, random_value
from opwire import convert
from opwire._models.graphs import read_graph
from opwire._models.model import Model

SAVED = {
    "bom": lambda text: text.encode("utf-8-sig"),
    "two boms": lambda text: f"\ufeff{text}".encode("utf-8-sig"),
    "windows": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "utf-16-be": lambda text: f"\ufeff{text}".encode("utf-16-be"),
    "unmarked utf-16": lambda text: text.encode("utf-16-le"),
    "utf-32": lambda text: text.encode("utf-32"),
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "trailing spaces": lambda text: text.replace("\n", " \t \n").encode(),
}
every_way = pytest.mark.parametrize("save", SAVED.values(), ids=SAVED)

SCHEMA = schema_text("""
    Root: {fields: {ops: list<Op>}}
    Op:
      union: u8
      variants:
        Relu: 0
        Rope: {tag: 1, doc: Tourné., fields: {dim: u16, base: f32, name: string}}
    """)
STORED = struct.pack("<IBHfI2sBHfI1s", 2, 1, 64, 0.5, 2, b"\xc3\xa9", 1, 64, 8, 1, b"7")
JSON = """{"ops": [
  {"Rope": {"dim": 64, "base": 0.5, "name": "é"}},
  {"Rope": {"dim": 64, "base": 8, "name": "7"}}
]}
"""
YAML = """ops:  # two of them
- Rope: &first {dim: 64, base: 0.5, name: é}
- Rope:
    <<: *first
    base: '8'
    name: 7
"""
HEX = f"# two ops\n{STORED[:4].hex(' ')}  // how many\n{STORED[4:].hex()}\n"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("s.yaml").write_text(SCHEMA, "utf-8")


@every_way
def test_a_schema_and_its_values(save):
    reference = command("reference", "s.yaml").stdout
    Path("s.yaml").write_bytes(save(SCHEMA))
    assert command("reference", "s.yaml").stdout == reference
    for text in JSON, YAML:
        assert command("encode", "s.yaml", "-", input=save(text)).stdout_bytes == STORED
    decoded = command("decode", "s.yaml", "-", input=save(HEX)).stdout
    assert json.loads(decoded) == json.loads(JSON)


@pytest.mark.parametrize(
    "text",
    [
        JSON.replace("64", '"64"').replace("0.5", '"5e-1"'),
        JSON.replace("64", "64.0"),
        JSON.replace("}}\n", "}},\n").replace('"é"', '"\\u00e9",'),
        "// by hand\n" + JSON.replace(": [", ": /* a\n[ */ [  # b"),
        JSON.replace("  ", "\t"),
    ],
)
def test_json_as_people_write_it(text):
    Path("v.json").write_text(text, "utf-8")
    assert command("encode", "s.yaml", "v.json").stdout_bytes == STORED


@pytest.mark.parametrize("seed", range(4))
def test_a_comment_changes_no_random_value(seed):
    types = random_types(rng := random.Random(seed))
    Path("s.yaml").write_text(as_yaml(types, root := ("list", "T0")))
    value = [random_value(rng, types) for _ in range(8)]
    Path("v.json").write_text(f"// a comment\n{json.dumps(value, indent=seed)}")
    data = command("encode", "s.yaml", "v.json").stdout_bytes
    assert data == encode(types, value, root)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        (
            "v.yaml",
            "ops:\n\t- Relu",
            "v.yaml:2:1: not valid YAML: found character '\\t'",
        ),
        ("v.yaml", "ops:\t\n- Relu\n- a: b: c", "v.yaml:3:7: not valid YAML: mapping"),
        ("v.yaml", "ops:\n- Rope:\n    dim:\xa01\n    a: 1", "no-break space"),
        ("v.yaml", YAML.encode("latin-1"), "v.yaml:2:43: byte 0xe9 is not valid text"),
        ("v.json", '{"ops":\n ["Relu" "Relu"]}', "2:10: not valid JSON: expected ','"),
        ("v.json", '{"ops": [,]}', "1:10: not valid JSON: expected a value, found ','"),
        ("v.json", '{"ops": }', "1:9: not valid JSON: expected a value, found '}'"),
        ("v.json", '{"ops": []} []', "expected the end of the file"),
        ("v.json", '{"ops": ["Relu]}', "1:10: not valid JSON: unterminated string"),
        ("v.json", JSON.replace("64", '"010"'), "expected an integer (u16), found str"),
        (
            "v.json",
            JSON.replace("64", "64.5"),
            "expected an integer (u16), found float",
        ),
    ],
)
def test_the_message_names_the_cause(name, content, message):
    Path(name).write_bytes(content.encode() if isinstance(content, str) else content)
    result = command("encode", "s.yaml", name)
    assert result.exit_code == 2 and message in result.stderr


@every_way
def test_a_lock_still_binds(save):
    command("lock", "s.yaml")
    Path("s.yaml").write_text(SCHEMA.replace("Relu: 0", "Silu: 2"), "utf-8")
    command("lock", "s.yaml")
    lock = Path("s.lock")
    lock.write_bytes(save(lock.read_text("utf-8").rstrip() + "\n"))
    assert command("lock", "s.yaml", "--check").exit_code == 0
    Path("s.yaml").write_text(SCHEMA.replace("Relu: 0", "Gelu: 0"), "utf-8")
    assert "refuses this" in command("lock", "s.yaml").stderr


def test_a_lock_has_no_trailing_space_for_an_editor_to_remove():
    command("lock", "s.yaml")
    Path("s.yaml").write_text(SCHEMA.replace("Relu: 0", "Relu: 0\n      X: 2"), "utf-8")
    command("generate", "s.yaml", "-o", ".")
    text = Path("s.lock").read_text()
    assert "Op.X" in text and " \n" not in text


@every_way
def test_a_graph_in_hex(save):
    binary = DATA / "graph/smollm2-135m.graph"
    lines = binary.read_bytes().hex(" ", -4).upper().replace(" 0", "\n0")
    Path("g").write_bytes(save(f"# SmolLM2\n{lines}\n"))
    assert read_graph("g") == read_graph(binary)


@every_way
def test_a_prompt(save, monkeypatch):
    asked, stream = [], Model.stream

    def record(model, ids, *args, **options):
        asked.append(ids)
        return stream(model, ids, *args, **options)

    monkeypatch.setattr(Model, "stream", record)
    invoke("run", LLAMA, stdin=save("Hi é\n\nthere\n"))
    assert asked == [opwire.load_model(LLAMA).tokenizer.encode("Hi é\n\nthere")]


def dot_model(change):
    text, marker, weights = DOT_MODEL.read_bytes().partition(b"~~~weights\n")
    Path("m.model").write_bytes(change((text + marker).decode()) + weights)
    return "m.model"


@every_way
def test_the_text_of_a_dot_model(save):
    path = dot_model(lambda text: save(f"## {'licence ' * 999}\n{text}"))
    file, plain = opwire.open_dot_model(path), opwire.open_dot_model(DOT_MODEL)
    assert file.metadata == plain.metadata and "\r" not in file.sections["card"]
    opwire.embed_graph(path, DOT_MODEL, path)
    assert_logits(model := opwire.load_model(path), *expected(DOT_MODEL))
    assert model.tokenizer.encode("t1t2") == [1, 2]


def test_quoted_numbers_in_a_dot_model():
    def quote(text):
        for old in "= 64384", "= 64", "= 2", "= 0", "= true", "= 10000":
            assert f" {old}\n" in text
            text = text.replace(f" {old}\n", f' = "{old[2:]}"\n')
        return text.encode()

    file = opwire.open_dot_model(path := dot_model(quote))
    assert file.metadata == opwire.open_dot_model(DOT_MODEL).metadata
    assert_logits(opwire.load_model(path), *expected(DOT_MODEL))


@pytest.mark.parametrize("way", ["bom", "windows"])
def test_a_hugging_face_folder(way):
    hf = write_model(Path("hf"), "llama3-ropefreqs-f32")
    (hf / "chat_template.jinja").write_text("é\n{{ messages }}\n", "utf-8")
    convert("hf", Path("plain.gguf"), "f16", progress=False)
    config = json.loads((hf / "config.json").read_text())
    quoted = {k: json.dumps(v) for k, v in config.items() if isinstance(v, int | float)}
    edit_json(hf / "config.json", **quoted)
    for path in *hf.glob("*.json"), hf / "chat_template.jinja":
        path.write_bytes(SAVED[way](path.read_text("utf-8")))
    convert("hf", Path("saved.gguf"), "f16", progress=False)
    assert Path("saved.gguf").read_bytes() == Path("plain.gguf").read_bytes()
    assert read("saved.gguf")[0]["tokenizer.chat_template"] == "é\n{{ messages }}\n"


@pytest.fixture(params=["C", "en_US.ISO-8859-1"])
def in_locale(request, tmp_path):
    """Runs a module in a locale that is not UTF-8, with Python's remedies off."""
    env = {k: v for k, v in os.environ.items() if k != "PYTHONIOENCODING"}
    env |= {"LC_ALL": request.param, "PYTHONUTF8": "0", "LOCPATH": str(tmp_path)}
    if request.param != "C":
        make = ["localedef", "-i", "en_US", "-f", "ISO-8859-1", f"./{request.param}"]
        if not shutil.which("localedef") or subprocess.run(make).returncode:
            pytest.skip("cannot make a Latin-1 locale")

    def run(line, stdin=b""):
        words = [sys.executable, "-m", *line.split()]
        done = subprocess.run(words, env=env, input=stdin, capture_output=True)
        assert done.returncode == 0, done.stderr
        return done.stdout

    run.locale = request.param
    return run


locales = pytest.mark.skipif(
    sys.platform != "linux" or sys.getfilesystemencoding() != "utf-8",
    reason="compares with UTF-8 on Linux",
)


@locales
def test_schemas_in_another_locale(in_locale):
    Path("模型").mkdir()
    Path("s.yaml").rename("模型/é.yaml")
    Path("模型/ü.yaml").write_text(
        "{package: u, imports: é.yaml, root: Root, types: {}}"
    )
    git("init", "--quiet")
    command("generate", "模型/ü.yaml", "-o", "出")
    command("reference", "模型/ü.yaml", "-o", "出/ü.md")
    commit()
    in_locale("opwire_schema generate 模型/ü.yaml -o 出 --check")
    in_locale("opwire_schema reference 模型/ü.yaml -o 出/ü.md --check")
    in_locale("opwire_schema encode 模型/ü.yaml - -o 出/ß.bin", JSON.encode())
    in_locale("opwire_schema migrate --against HEAD 模型/ü.yaml 出/ß.bin --in-place")
    assert Path("出/ß.bin").read_bytes() == STORED


@locales
def test_models_in_another_locale(in_locale):
    write_model(Path("模型"), "llama-gqa-f32")
    in_locale("opwire convert 模型 -o é.gguf --type f32")
    assert read("é.gguf")[0]["general.name"] == "模型"
    line = "run é.gguf -n 30"
    text = invoke(*line.split(), "-p", "é世").stdout_bytes
    assert not text.isascii()
    assert in_locale(f"opwire {line}", "é世".encode()) == text
    if in_locale.locale == "C":  # in Latin-1, these bytes are other letters
        assert in_locale(f"opwire {line} -p é世") == text
