"""Past each limit of docs/limits.md, the refusal names it."""

import multiprocessing
import struct
import subprocess
import sys
from functools import partial
from pathlib import Path
from types import MappingProxyType, SimpleNamespace

import pytest

import opwire
from helpers.codecs_for_tests import command, schema_text
from helpers.gguf_samples import array, key, raw_gguf
from helpers.model_samples import DOT_MODEL, LLAMA
from helpers.opwire_command import invoke
from opwire._base.errors import FileError
from opwire._models.text import chat

MIB = 1 << 20
MESSAGES = [{"role": "user", "content": "Hi"}]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("s.yaml").write_text(schema_text("Root: {fields: {a: list<Root>}}"))


def sparse(start, size, name="big"):
    with Path(name).open("wb") as file:
        file.write(start)
        file.truncate(size)
    return name


def lines(pattern, count):
    return "".join(pattern.format(n=n, next=n + 1) + "\n" for n in range(count))


def laughs(first):
    return f"a0: &a0 {first}\n" + lines("a{next}: &a{next} [*a{n}, *a{n}, *a{n}]", 30)


INHERITED = "{{type: T{next}, default: {{}}}}"
SCHEMAS = {
    "as a schema, it is larger than the limit of 4 MiB": "#" * (4 * MIB),
    "aliases expand to more than 1,000,000": laughs("x"),
    "nested more than 100 levels": "a0: &a0 x\n"
    + lines("a{next}: &a{next} [[[[*a{n}]]]]", 30),
    "types: there are more than 10,000": lines("T{n}: 0", 10_001),
    "T0: it has more than 1,000 fields": "T0:\n fields:\n" + lines("  f{n}: u8", 1001),
    "more than 65,536 values": "T0:\n enum: u32\n values:\n"
    + lines("  v{n}: 0", 65_537),
    "more than 100 problems": lines("T{n}: {{fields: {{a: U{n}}}}}", 300),
    "over 1,000 characters": "T0: {union: u8, variants: {A: {tag: 0, operands: '"
    + lines("a{n}?,", 300).replace("\n", "")
    + "'}}}",
    "it holds no data, in more than 1,000 records": "T40: {fields: {}}\n"
    + lines("T{n}: {{fields: {{a: T{next}, b: T{next}}}}}", 40),
    "the default is nested more than 100": "T300: {fields: {}}\n"
    + lines("T{n}: {{fields: {{a: " + INHERITED + "}}}}", 300),
    "the defaults add up to more than 1,000,000": "T40: {fields: {}}\n"
    + lines("T{n}: {{fields: {{a: " + INHERITED + ", b: " + INHERITED + "}}}}", 40),
}


@pytest.mark.parametrize("message", SCHEMAS)
def test_schemas(message):
    Path("s.yaml").write_text(schema_text(SCHEMAS[message], root="T0"))
    result = command("reference", "s.yaml")
    assert result.exit_code == 2 and message in result.stderr


def test_imports():
    for n in range(101):
        imports = f"imports: {n - 1}.yaml" * (n > 0)
        Path(f"{n}.yaml").write_text(f"package: p{n}\nroot: u8\ntypes:\n{imports}")
    assert command("reference", "99.yaml").exit_code == 0
    assert "may be 100 files" in command("reference", "100.yaml").stderr


def test_a_long_chain_of_types_is_within_the_limits():
    chain = lines("T{n}: {{fields: {{a: T{next}}}}}", 2000) + "T2000: {fields: {a: u8}}"
    Path("s.yaml").write_text(schema_text(chain, root="T0"))
    assert "T2000" in command("reference", "s.yaml").stdout


def test_a_break_too_deep_for_a_witness_is_still_reported():
    chain = lines("T{n}: {{fields: {{a: T{next}}}}}", 1000) + "T1000: {fields: {a: u8}}"
    Path("s.yaml").write_text(text := schema_text(chain, root="T0"))
    Path("new.yaml").write_text(text.replace("u8", "u16"))
    result = command("diff", "s.yaml", "new.yaml")
    assert result.exit_code == 1 and "T1000.a changed from u8 to u16" in result.stdout


VALUES = {
    "aliases expand to more than 1,000,000": laughs("x"),
    "v:2:65: aliases expand": f"a: &a {'x' * MIB}\nb: [{'*a, ' * 99}]",
    "YAML is nested more than 500 levels": "a: " + "[" * 100_000,
}


@pytest.mark.parametrize("message", VALUES)
def test_values(message):
    Path("v").write_text(VALUES[message])
    result = command("encode", "s.yaml", "v")
    assert result.exit_code == 2 and message in result.stderr


def test_deep_json():
    Path("v").write_text('{"a": [' * 5000 + "]}" * 5000)
    assert command("encode", "s.yaml", "v").stdout_bytes == b"\1\0\0\0" * 4999 + bytes(
        4
    )
    Path("v.json").write_text("[" * 400_001)
    assert "more than 400,000 levels" in command("encode", "s.yaml", "v.json").stderr


@pytest.mark.skipif(sys.platform != "linux", reason="uses ulimit and /dev/zero")
@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("opwire_schema decode s.yaml - </dev/zero", "than the limit of 256 MiB"),
        ("opwire_schema lock /dev/zero", "than the limit of 256 MiB"),
        ('opwire run "$1" --threads 1 </dev/zero', "larger than the limit of 16 MiB"),
    ],
)
def test_input_without_end(line, message):
    script = f'ulimit -v 1000000; OPENBLAS_NUM_THREADS=1 "$0" -m {line}'
    words = ["sh", "-c", script, sys.executable, LLAMA]
    done = subprocess.run(words, capture_output=True, text=True)
    assert done.returncode == 2 and message in done.stderr


def gguf_with(*keys):
    return raw_gguf(keys).rstrip(b"\0")


FILES = {
    "the graph is larger than the limit of 128 MiB": b"\1",
    "the program's header is larger than the limit of 128 MiB": b"OPWP"
    + struct.pack("<IQ", 1, 129 * MIB),
    "declares 131073 keys; the limit is 131072": b"GGUF"
    + struct.pack("<IQQ", 3, 0, 131_073),
    "declares 131073 tensors; the limit is 131072": b"GGUF"
    + struct.pack("<IQQ", 3, 131_073, 0),
    "declares 131073 arrays": gguf_with(key("a", 9, array(9, 131_073))),
    "declares 8388609 strings": gguf_with(key("a", 9, array(8, 8_388_609))),
    "the limit is 8388608 elements in a file": gguf_with(
        key("a", 9, array(0, 1, b"\1")), key("b", 9, array(0, 8_388_608))
    ),
    "the header passes its limit of 128 MiB": gguf_with(
        key("a", 9, array(8, 1, struct.pack("<Q", 128 * MIB)))
    ),
    "the text before a line ~~~weights is larger than": (
        b'[cyb]\nformat_version = 2\n[[files]]\nname = "weights"\nsize = 0\n~~~card\n'
    ),
}


@pytest.mark.parametrize("message", FILES)
def test_files(message):
    result = invoke("inspect", sparse(FILES[message], 130 * MIB))
    assert result.exit_code == 2 and message in result.stderr


@pytest.mark.parametrize("words", [["inspect", "big"], ["diff", "big", "big"]])
def test_pipelines(words):
    sparse(b"\x08\0\0\0HLDE", 128 * MIB + 1)
    result = invoke(*words)
    assert result.exit_code == 2
    assert "big: the pipeline is larger than the limit of 128 MiB" in result.stderr


CONFIGS = {
    "config: a key has more than 32 parts": "a." * 50_000 + "a = 1",
    "a key has more than 32 parts": "b = {" + "'a' . " * 33 + "a = 1}",
    "has more than 1,000 characters": f"[{'a' * 1001}]",
    "the TOML is nested too deeply": "a = " + "[" * 5000,
    "the config is larger than the limit of 1 MiB": "#" * MIB,
}


@pytest.mark.parametrize("message", CONFIGS)
def test_the_config_of_a_dot_model(message):
    config = f"~~~config\n{CONFIGS[message]}\n".encode()
    Path("m").write_bytes(DOT_MODEL.read_bytes().replace(b"~~~config\n", config))
    with pytest.raises(FileError, match=message):
        opwire.open_dot_model("m")


def render(template, messages=MESSAGES):
    return chat.render_chat(Path("m.gguf"), template, messages, {})


LOOP = "{% for a in range(99999) %}{% for b in range(99999) %}"
TEMPLATES = [
    (LOOP + "{% endfor %}" * 2, "runs for more than"),
    ("{{ 9 ** (9 ** 9) }}", "runs for more than"),
    (LOOP + "0123456789" * 9 + "{% endfor %}" * 2, "adds more than 1,000,000 char"),
    ("{{ 'a' * 10 ** 10 }}", "needs more than 512 MiB"),
    ("{{ 'a'.center(600 * 2 ** 20) | length }}", "needs more than 512 MiB"),
    ("{% macro m() %}{{ m() }}{% endmacro %}{{ m() }}", "RecursionError"),
    ("{{ " + "(" * 9999 + " }}", "RecursionError"),
    ("a" * 1_000_001, "has more than 1,000,000 characters"),
]


@pytest.mark.skipif(sys.platform != "linux", reason="elsewhere, memory is not capped")
@pytest.mark.parametrize(("template", "message"), TEMPLATES, ids=range(len(TEMPLATES)))
def test_chat_templates(template, message, monkeypatch):
    if message == "runs for more than":
        chat._RENDERER.stop()
        monkeypatch.setattr(chat, "TEMPLATE_SECONDS", 1)
    with pytest.raises(FileError, match=f"m.gguf: the chat template .*{message}"):
        render(template)
    monkeypatch.undo()
    assert render("\ufeff{{ messages[0].content }}") == "Hi"


def test_a_long_conversation_is_not_the_templates_doing():
    text = "é" * 2_000_000
    assert (
        render("{{ messages[0].content }}", [MESSAGES[0] | {"content": text}]) == text
    )


def test_messages_need_not_be_plain_data():
    call = SimpleNamespace(function=MappingProxyType({"name": "f"}))
    message = MappingProxyType({"role": "assistant", "tool_calls": (call,)})
    assert render("{{ messages[0].tool_calls[0].function.name }}", [message]) == "f"


@pytest.mark.skipif(sys.platform != "linux", reason="forks")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_forked_processes_do_not_get_each_others_prompts():
    templates = [str(n) for n in range(200)]
    assert render("before") == "before"
    with multiprocessing.get_context("fork").Pool(2) as pool:
        assert (
            pool.map(
                partial(chat.render_chat, Path(), messages=MESSAGES, variables={}),
                templates,
            )
            == templates
        )
    assert render("after") == "after"
