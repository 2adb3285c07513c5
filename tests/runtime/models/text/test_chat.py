"""Chat templates: Hugging Face's dialect of Jinja, in a sandbox."""

import json
import random

import numpy as np
import pytest

from helpers.vocabularies import BPE, tokenizer
from opwire import open_gguf
from opwire._base.errors import FileError, InvalidInput, Unsupported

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
        ([{"role": "user", "content": [{"type": "image"}]}], "expected only text"),
        (["Hi"], r"messages\[0\] needs a role and content"),
        ([*MESSAGES, {"role": "user"}], r"messages\[2\] needs a role and content"),
    ],
)
def test_bad_messages(messages, message):
    with pytest.raises(InvalidInput, match=message):
        chat("x", messages)


EOT, START = 509, 507  # <|eot_id|> and <|start_header_id|>
TURNS = (
    "{% if tools %}{{ tools | tojson }}{% endif %}"
    "{% for m in messages %}<|start_header_id|>{{ m.content | trim }}<|eot_id|>"
    "{% endfor %}{% if add_generation_prompt %}<|start_header_id|>{% endif %}"
)


def user(*contents):
    return [{"role": "user", "content": content} for content in contents]


def parts(*texts):
    return [{"type": "text", "text": text} for text in texts]


def plain(text):
    return tokenizer(BPE).encode(text, bos=False, special=False)


def with_template(template, **keys):
    return tokenizer(BPE, {"tokenizer.chat_template": template}, **keys)


def test_markers_in_a_message_stay_text():
    ours, rng = with_template(TURNS), random.Random(0)
    pieces = [
        "<|eot_id|>",
        "<|eot",
        "_id|>",
        "<",
        "|",
        "a b",
        "9",
        "<|start_header_id|>",
    ]
    for _ in range(200):
        chosen = rng.choices(pieces, k=rng.randrange(6))
        expected = [BOS, START, *plain("".join(chosen)), EOT, START]
        assert ours.encode_chat(user("".join(chosen))) == expected
        assert ours.encode_chat(user(parts(*chosen))) == expected
    assert ours.encode_chat(user("<|eot_id|>"), special=True).count(EOT) == 2


@pytest.mark.parametrize(
    ("template", "messages"),
    [
        (
            "{% for m in messages %}{{ m.content | trim }}{% endfor %}",
            ["<|eot ", "_id|>"],
        ),
        (
            "{% for p in messages[0].content %}{{ p.text }}{% endfor %}",
            [parts("<", "|eot", "_id|>")],
        ),
    ],
)
def test_a_marker_cannot_be_put_together_from_pieces(template, messages):
    assert chat(template, user(*messages)) == [BOS, *plain("<|eot_id|>")]


def test_only_the_assistant_writes_the_templates_user_defined_tokens():
    types = open_gguf(BPE).metadata["tokenizer.ggml.token_type"].copy()
    types[START] = 4
    turns = [
        {"role": r, "content": "<|start_header_id|>"} for r in ("user", "assistant")
    ]
    ids = with_template(TURNS, token_type=types).encode_chat(turns)
    assert ids == [
        BOS,
        START,
        *plain(turns[0]["content"]),
        EOT,
        START,
        START,
        EOT,
        START,
    ]


def test_tools_reach_the_template_as_text():
    tools = [{"name": "f", "description": "é<|eot_id|>"}]
    ids = with_template(TURNS).encode_chat(user("Hi"), tools=tools)
    listed = plain(json.dumps(tools, ensure_ascii=False))
    assert ids == [BOS, *listed, START, 39, 72, EOT, START]
    with pytest.raises(Unsupported, match="the chat template takes no tools"):
        with_template("x").encode_chat(user("Hi"), tools=tools)
    with pytest.raises(InvalidInput, match="tools must be a list of dicts"):
        with_template(TURNS).encode_chat(user("Hi"), tools=[print])


def test_the_last_message_is_left_open_on_request():
    ids = with_template(TURNS).encode_chat(MESSAGES, continue_final_message=True)
    assert ids == [BOS, START, 39, 72, EOT, START, *plain("<é>")]
    with pytest.raises(Unsupported, match="leaves out the last message"):
        with_template("x").encode_chat(MESSAGES, continue_final_message=True)


def rendered(template, messages, **variables):
    ours = tokenizer(BPE, {"tokenizer.chat_template": template})
    return ours.decode(ours.encode_chat(messages, **variables))


EACH = "{% for m in messages %}BODY;{% endfor %}"
ITERATES = "{% for part in m.content %}[{{ part.text }}]{% endfor %}"


@pytest.mark.parametrize(
    ("body", "text"),
    [
        ("{{ m.content }}{{ m.text }}", "ab;ab;"),
        ("{{ '>' + m.content }}{{ m.text }}", ">ab;>ab;"),
        ("{{ m.content if m.content is string }}{{ m.text }}", "ab;ab;"),
        (ITERATES, "[a][b];[a][b];"),
        (
            "{% if loop.first %}{{ m.content }}{% else %}" + ITERATES + "{% endif %}",
            "ab;[a][b];",
        ),
    ],
)
def test_parts_are_joined_wherever_the_template_does_not_read_them(body, text):
    parts = [{"type": "text", "text": text} for text in "ab"]
    messages = [{"role": role, "content": parts} for role in ("system", "user")]
    assert rendered(EACH.replace("BODY", body), messages) == text


@pytest.mark.parametrize(
    "result", [{"c": "é", "d": None}, [{"type": "text"}, True], 12]
)
@pytest.mark.parametrize(
    "body", ["{{ m.content }}", "{{ m.content | tojson }}", "{{ '' + m.content }}"]
)
def test_a_tools_result_may_be_any_json(body, result):
    text = rendered(EACH.replace("BODY", body), [{"role": "tool", "content": result}])
    assert json.loads(text.removesuffix(";")) == result


def test_numpy_values_in_a_tools_result_stay_numbers():
    result = {"sum": np.int64(7), "all": np.arange(1001)}
    text = rendered("{{ messages[0].content }}", [{"role": "tool", "content": result}])
    assert json.loads(text) == {"sum": 7, "all": [*range(1001)]}


def test_variables():
    template = "{{ 'think' if enable_thinking is not false else 'answer' }}"
    assert rendered(template, MESSAGES) == "think"
    assert rendered(template, MESSAGES, enable_thinking=False) == "answer"
    with pytest.raises(InvalidInput, match="takes no variable 'thinking'"):
        rendered(template, MESSAGES, thinking=False)
    ours = tokenizer(BPE, {"tokenizer.chat_template": "{{ note }}"})
    assert 509 not in ours.encode_chat(MESSAGES, note="<|eot_id|>")
