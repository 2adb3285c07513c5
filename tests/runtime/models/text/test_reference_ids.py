"""Encoding equals llama.cpp's recorded ids, and the tokenizers package's."""

import json
import random

import pytest
import tokenizers

from helpers.hf_models import GPT4O_RULE, LLAMA3_RULE, TEKKEN_RULE
from helpers.locations import DATA, PEERS, SHARED
from helpers.vocabularies import BPE, SENTENCEPIECE, tokenizer
from opwire._formats.gguf import open_gguf

RECORDED = json.loads((DATA / "gguf/tokenizers.expected.json").read_bytes())["files"]
FRAGMENTS = [
    *" \t\n\r\v\x1c\x85\xa0\u2003\u200b\u3000'.!-_aZ019é²٣Ⅷ中\u0301’🙂",
    *["  ", "\r\n", "'s", "'LL", "'re", "the", " there", "Hello", "12345"],
    *["/", "\x01", "\x02", "É", "ǅ", "ʰ", "camelCase", "HTTPServer", "कि"],
]


def byte_level(use_regex):
    options = {"add_prefix_space": False, "trim_offsets": False}
    return {"type": "ByteLevel", "use_regex": use_regex, **options}


def split(rule):
    options = {"behavior": "Isolated", "invert": False}
    return {"type": "Split", "pattern": {"Regex": rule}, **options}


PRE_TOKENIZERS = {
    "gpt-2": [byte_level(True)],
    "smollm": [{"type": "Digits", "individual_digits": True}, byte_level(True)],
    "llama-bpe": [split(LLAMA3_RULE), byte_level(False)],
    "dbrx": [split(LLAMA3_RULE), byte_level(False)],
    "falcon3": [split(LLAMA3_RULE), byte_level(False)],
    "smaug-bpe": [split(LLAMA3_RULE), byte_level(False)],
    "gpt-4o": [split(GPT4O_RULE), byte_level(False)],
    "tekken": [split(TEKKEN_RULE), byte_level(False)],
    "qwen2": [split(LLAMA3_RULE.replace("{1,3}", "")), byte_level(False)],
}


def random_texts(count):
    rng = random.Random(0)
    return ["".join(rng.choices(FRAGMENTS, k=rng.randrange(14))) for _ in range(count)]


def plain_bpe(tokens, splitter="gpt-2", merges=()):
    unset = dict.fromkeys(["token_type", "bos_token_id", "add_bos_token"])
    return tokenizer(BPE, tokens=tokens, pre=splitter, merges=list(merges), **unset)


def reference_tokenizer(description):
    reference = tokenizers.Tokenizer.from_str(description)
    return reference.compile() if hasattr(reference, "compile") else reference


@pytest.mark.parametrize(
    "path",
    [
        SENTENCEPIECE,
        BPE,
        pytest.param(SHARED / "data/gguf/gemma3-f32.gguf", marks=pytest.mark.external),
        pytest.param(SHARED / "data/gguf/qwen2-f32.gguf", marks=pytest.mark.external),
    ],
    ids=lambda path: path.stem,
)
def test_recorded_cases(path):
    ours, recorded = tokenizer(path), RECORDED[path.name]
    for case in recorded["cases"]:
        assert ours.encode(case["text"]) == recorded["bos_prefix"] + case["ids"]
        as_text = case.get("ids_special_as_text", case["ids"])
        assert ours.encode(case["text"], bos=False, special=False) == as_text


@pytest.mark.parametrize("splitter", PRE_TOKENIZERS)
def test_random_text_against_the_tokenizers_package(splitter):
    # Every pair of bytes merges, so that a misplaced word boundary changes the ids.
    alphabet = open_gguf(BPE).metadata["tokenizer.ggml.tokens"][:256]
    used = sorted(set(plain_bpe(alphabet).encode("".join(FRAGMENTS))))
    merges = [f"{alphabet[left]} {alphabet[right]}" for left in used for right in used]
    random.Random(0).shuffle(merges)
    tokens = alphabet + [merge.replace(" ", "") for merge in merges]

    ours = plain_bpe(tokens, splitter, merges)
    model = {"type": "BPE", "vocab": {t: i for i, t in enumerate(tokens)}}
    description = {
        "version": "1.0",
        "added_tokens": [],
        "model": model | {"merges": merges, "ignore_merges": splitter == "llama-bpe"},
        "pre_tokenizer": {
            "type": "Sequence",
            "pretokenizers": PRE_TOKENIZERS[splitter],
        },
    }
    theirs = reference_tokenizer(json.dumps(description))
    for text in random_texts(400):
        assert ours.encode(text) == theirs.encode(text).ids, repr(text)


@pytest.mark.parametrize("path", [SENTENCEPIECE, BPE], ids=lambda path: path.stem)
def test_random_text_round_trips(path):
    ours = tokenizer(path)
    for text in random_texts(200):
        text = f"{text}</s>{text}<|eot_id|>"
        assert ours.decode(ours.encode(text)) == text


@pytest.mark.external
def test_smollm2():
    ours = tokenizer(PEERS / "models/smol-q8_0.gguf")
    recorded = json.loads((SHARED / "data/gguf/smollm2.expected.json").read_bytes())
    for case in recorded["tokenizer_cases"]:
        assert ours.encode(case["text"]) == case["ids"]
        assert ours.decode(case["ids"]) == case["text"]
    for prompt in recorded["prompts"]:
        if prompt["messages"]:
            assert ours.encode_chat(prompt["messages"]) == prompt["ids"]
        assert "".join(ours.stream(prompt["greedy_ids"])) == prompt["greedy_text"]


@pytest.mark.external
@pytest.mark.parametrize("name", ["gpt-2", "llama-bpe", "llama-spm", "phi-3", "qwen2"])
def test_the_real_vocabularies_that_llama_cpp_tests(name):
    (path,) = PEERS.glob(f"*/vendor/llama.cpp/models/ggml-vocab-{name}.gguf")
    texts = path.with_suffix(".gguf.inp").read_bytes().decode()
    lines = path.with_suffix(".gguf.out").read_text().split("\n")
    ours = tokenizer(path)
    for text, line in zip(texts.split("\n__ggml_vocab_test__\n"), lines, strict=True):
        assert ours.encode(text, bos=False, special=False) == [*map(int, line.split())]
