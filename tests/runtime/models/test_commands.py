"""`opwire run` and `opwire chat`."""

import signal
import subprocess
import sys

import pytest

import opwire
from helpers.gguf_samples import write_gguf
from helpers.model_samples import DOT_MODEL, LLAMA, expected
from helpers.opwire_command import invoke
from opwire._models.model import Model

IDS, LOGITS = expected(DOT_MODEL)
PROMPT = "".join(f"t{token}" for token in IDS)  # token n of the sample is spelled tn
NEXT = f"t{LOGITS[-1].argmax()}"


def run(*options):
    result = invoke("run", DOT_MODEL, "-p", PROMPT, "-n", 12, *options)
    assert result.exit_code == 0, result.stderr
    return result.stdout


def test_greedy_by_default_and_with_the_tightest_filters():
    assert run("-n", 1) == NEXT + "\n"
    for option, value in ("--top-k", 1), ("--top-p", 0), ("--min-p", 1):
        assert run("--temperature", 9, option, value) == run()


@pytest.mark.parametrize("options", [("--temperature", 2), ("--top-k", 50)])
def test_a_seed_repeats_a_draw(options):
    assert run(*options, "--seed", 1) == run(*options, "--seed", 1)
    assert run(*options, "--seed", 1) != run(*options, "--seed", 2)


def test_stops():
    text = run()
    across_tokens = text[len(NEXT) - 1 : len(NEXT) + 2]
    assert run("--stop", "?", "--stop", across_tokens) == NEXT[:-1] + "\n"
    assert run("--stop-token", NEXT[1:]) == "\n"


@pytest.mark.parametrize(
    ("ending", "encoding"),
    [("", "utf-8"), ("\n", "utf-8"), ("\r\n", "utf-8-sig"), ("\r\n", "utf-16")],
)
def test_a_prompt_from_standard_input(ending, encoding):
    piped = invoke("run", LLAMA, "-n", 5, stdin=f"Héllo{ending}".encode(encoding))
    assert piped.stdout == invoke("run", LLAMA, "-n", 5, "-p", "Héllo").stdout != ""


def test_a_full_context_ends_the_text_and_says_so():
    result = invoke("run", DOT_MODEL, "-p", PROMPT, "--context", len(IDS) + 1)
    assert (result.exit_code, result.stdout) == (0, NEXT + "\n")
    assert f"the context of {len(IDS) + 1} tokens is full" in result.stderr


@pytest.mark.parametrize(
    ("arguments", "stdin", "message"),
    [
        (["run", LLAMA, "-p", "a", "--graph", __file__], None, "not a valid graph"),
        (["run", LLAMA, "-p", "a b c d", "--context", 2], None, "do not fit a context"),
        (["run", LLAMA, "-p", "a", "--stop", ""], None, "--stop is empty"),
        (["run", LLAMA, "-p", "a", "--temperature", "nan"], None, "temperature is nan"),
        (["run", LLAMA, "--max-memory", "1.5KiB"], "a", "memory limit of 1,536;"),
        (["chat", LLAMA, "--max-memory", "20kb"], "a", "memory limit of 20,000;"),
        (["run", LLAMA, "--max-memory", "lots"], "a", "'lots' is not a size"),
        (["run", LLAMA], b"caf\xe9", "standard input is not UTF-8 at byte 3"),
        (["run", LLAMA], "", "standard input is empty"),
        (["run", DOT_MODEL, "-p", ""], None, "the prompt is empty"),
        (["run", DOT_MODEL, "-p", "?"], None, "can spell no part of the prompt"),
        (["run", "absent.gguf", "-p", "a"], None, "absent.gguf: cannot read"),
        (["run", "x" * 300, "-p", "a"], None, "name too long"),
        (["run", LLAMA, "Hello"], None, "a prompt goes in quotes after -p"),
        (["run", LLAMA, "-p", "a", "-o", "a.txt"], None, "goes to standard output"),
        (["chat", "Some/Model-0.5B"], "", "`opwire convert Some/Model-0.5B -o"),
        (["run", "gone/a.opw", "-p", "a"], None, "No such file or directory\n"),
        (["chat", DOT_MODEL], "", "the model has no chat template"),
    ],
)
def test_mistakes(arguments, stdin, message):
    result = invoke(*arguments, stdin=stdin)
    assert (result.exit_code, result.stdout) == (2, "")
    assert message in result.stderr


@pytest.mark.skipif(sys.platform == "win32", reason="sends a POSIX signal")
def test_ctrl_c():
    options = ["-p", "t1", "-n", "99999", "--context", "99999"]
    with subprocess.Popen(
        [sys.executable, "-m", "opwire", "run", DOT_MODEL, *options],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        # A shell that runs the tests in the background has them ignore this signal.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        process.stdout.read(1)
        process.send_signal(signal.SIGINT)
        output, errors = process.communicate(timeout=60)
    assert (process.returncode, output[-1:]) == (130, b"\n")
    assert len(errors.splitlines()) == 1  # the warning about the context


@pytest.mark.skipif(sys.platform != "linux", reason="writes to /dev/full")
@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("run {} -p t1 >/dev/full", "standard output: cannot write: No space left"),
        ("extract {} >/dev/full", "standard output: cannot write: No space left"),
        ("run {} <&-", "standard input is empty"),
    ],
)
def test_streams_that_fail(command, message):
    script = '"$0" -m opwire ' + command.format('"$1"')
    shell = ["sh", "-c", script, sys.executable, DOT_MODEL]
    result = subprocess.run(shell, capture_output=True, text=True)
    assert (result.returncode, result.stderr.count("\n")) == (2, 1)
    assert message in result.stderr


def test_a_context_beyond_the_models_own_gets_a_warning():
    at, past = (
        invoke("run", DOT_MODEL, "-p", "t1", "--context", n) for n in (256, 257)
    )
    assert (at.stderr, past.exit_code) == ("", 0)
    assert "beyond the model's 256" in past.stderr


@pytest.fixture
def chat(tmp_path, monkeypatch):
    """Runs a chat, and gives its result and each prompt that the model was asked."""
    file = opwire.open_gguf(LLAMA)
    keys = {k: v for k, v in file.metadata.items() if not k.startswith("general.")}
    keys["tokenizer.chat_template"] = (
        "{% for m in messages %}{{ m.role[0] }}:{{ m.content }}|{% endfor %}"
    )
    tensors = {name: tensor.to_numpy() for name, tensor in file.tensors.items()}
    path = write_gguf(tmp_path / "chat.gguf", keys, tensors)
    prompts, generate = [], Model.stream

    def spy(self, ids, *args, **options):
        assert options["reuse_cache"]
        prompts.append(self.tokenizer.decode(ids))
        return generate(self, ids, *args, **options)

    monkeypatch.setattr(Model, "stream", spy)
    return lambda stdin, *options, command="chat": (
        invoke(command, path, *options, stdin=stdin),
        prompts,
    )


def test_chat_keeps_the_conversation(chat):
    typed = "one\r\n\ntwo\n/clear\nthree\n/exit\nfour\n"
    result, prompts = chat(typed, "-n", 2, "--system", "be")
    first, _, _ = result.stdout.split("\n")[:-1]
    assert prompts == ["s:be|u:one|", f"s:be|u:one|a:{first}|u:two|", "s:be|u:three|"]


def test_the_commands_of_other_chats_do_not_reach_the_model(chat):
    result, prompts = chat("/help\n/usr\n/quit\none\n", "-n", 0)
    assert prompts == ["u:/usr|"] and "/clear starts again" in result.stderr


def test_run_takes_a_system_message(chat):
    assert chat("one", "-n", 1, "--system", "be", command="run")[1] == ["s:be|u:one|"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be"])
def test_chat_reads_each_encoding(chat, encoding):
    _, prompts = chat("\N{BOM}one\r\n上\n".encode(encoding), "-n", 0)  # U+4E0A
    assert prompts == ["u:one|", "u:one|a:|u:上|"]


def test_chat_forgets_old_turns_but_not_the_system_message(chat):
    result, prompts = chat("a\nb\nc\nd\n", "-n", 0, "--system", "be", "--context", 20)
    assert prompts[-1] == "s:be|u:c|a:|u:d|"
    assert "forgetting the 2 oldest messages" in result.stderr


def test_a_message_that_cannot_fit(chat):
    result, _ = chat("word " * 40, "--context", 26)
    assert result.exit_code == 2
    assert "leaves no room in a context of 26" in result.stderr


def test_a_graph_with_a_model_as_its_weights_takes_a_prompt(tmp_path):
    invoke("extract", DOT_MODEL, "-o", graph := tmp_path / "graph")
    options = "-p", PROMPT, "-n", 3
    result = invoke("run", graph, "--weights", DOT_MODEL, *options)
    assert result.stdout == invoke("run", DOT_MODEL, *options).stdout != ""
