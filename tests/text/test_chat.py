"""Chat templates: Hugging Face's dialect of Jinja, in a sandbox."""

import pytest

from opwire._base.errors import FileError, InvalidInput, Unsupported
from text.vocabularies import BPE, tokenizer

MESSAGES = [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": "<é>"}]
BOS = 505


def chat(template, messages=MESSAGES, **keys):
    return tokenizer(BPE, {"tokenizer.chat_template": template}, **keys).encode_chat(
        messages
    )


@pytest.mark.parametrize(
    ("template", "text"),
    [
        ("{% for m in messages %}\n{{ m.content }}\n  {% endfor %}\n", "Hi\n<é>\n"),
        ("{% if add_generation_prompt %}go{% endif %}", "go"),
        ("{{ eos_token }}{{ pad_token }}{{ tools is none }}", "<|end_of_text|>True"),
        ("{% for m in messages %}{{ m.role }}{% break %}{% endfor %}", "user"),
        ("{{ messages[1] | tojson }}", '{"role": "assistant", "content": "<é>"}'),
        ("{{ [1] | tojson(indent=1) }}", "[\n 1\n]"),
        ("a{% generation %}b{% endgeneration %}c", "abc"),
        ("{{ strftime_now('%Y') | length }}", "4"),
    ],
)
def test_dialect(template, text):
    assert tokenizer(BPE).decode(chat(template)) == text


@pytest.mark.parametrize("start", ["", "{{ bos_token }}"])
def test_one_bos_whoever_writes_it(start):
    assert chat(start + "{{ messages[0].content }}<|eot_id|>") == [BOS, 39, 72, 509]


def test_no_bos_where_neither_file_nor_template_has_one():
    assert chat("Hi", add_bos_token=False) == [39, 72]
    assert chat("{{ bos_token }}Hi", add_bos_token=False) == [BOS, 39, 72]


def test_no_template():
    assert not tokenizer(BPE).has_chat_template
    assert tokenizer(BPE, {"tokenizer.chat_template": "x"}).has_chat_template
    with pytest.raises(Unsupported, match="the model has no chat template"):
        tokenizer(BPE).encode_chat(MESSAGES)


@pytest.mark.parametrize(
    ("template", "error", "message"),
    [
        ("{{ raise_exception('No.') }}", InvalidInput, "refuses these messages: No."),
        ("\n{% if %}", FileError, "chat template, line 2: Expected an expression"),
        ("{{ 1 / 0 }}", FileError, "the chat template failed: ZeroDivisionError"),
        ("{{ messages.__class__.__name__ }}", FileError, "SecurityError"),
        ("{{ messages.clear() }}", FileError, "SecurityError"),
    ],
)
def test_failing_templates(template, error, message):
    with pytest.raises(error, match=message):
        chat(template)


@pytest.mark.parametrize(
    ("messages", "message"),
    [
        ("Hi", "messages must be a list of one or more dicts"),
        ([], "messages must be a list of one or more dicts"),
        (["Hi"], r"messages\[0\] needs a role and content"),
        ([*MESSAGES, {"role": "user"}], r"messages\[2\] needs a role and content"),
    ],
)
def test_bad_messages(messages, message):
    with pytest.raises(InvalidInput, match=message):
        chat("x", messages)
