"""A converted tokenizer gives the ids that the tokenizers package gives."""

import json
import random

import pytest
import tokenizers

import opwire
from helpers.hf_models import (
    GPT4O_RULE,
    LLAMA3_RULE,
    PREPEND_AND_REPLACE,
    TEKKEN_RULE,
    llama3_tokenizer,
    read,
    sample,
    scored_bpe,
    write_model,
)

SCORED, BYTE_LEVEL = "llama-gqa-f32", "llama3-ropefreqs-f32"
FLAGS = dict.fromkeys(["single_word", "lstrip", "rstrip", "normalized"], False)
PIECES = [*" \n\xa0\u3000aB1/", "  ", "the", " world", "Hello", "Hel", "'s", "é"]
PIECES += ["</s>", "<s>", "<|eot_id|>", "<|end_of_text|>"] * 2


def scored(scheme):
    model = scored_bpe(read(sample(SCORED))[0])
    added = [{"id": model["vocab"][t], "content": t} for t in ("<s>", "</s>")]
    described = {"model": model, "added_tokens": [a | {"special": True} for a in added]}
    if scheme == "prefix":
        steps = {"type": "Sequence", "normalizers": PREPEND_AND_REPLACE}
        return described | {"normalizer": steps}
    step = {"type": "Metaspace", "replacement": "▁", "split": False}
    return described | {"pre_tokenizer": step | {"prepend_scheme": scheme}}


def byte_level(rule, ignore_merges):
    described = llama3_tokenizer(read(sample(BYTE_LEVEL))[0])
    split, spell = described["pre_tokenizer"]["pretokenizers"]
    split["pattern"]["Regex"], spell["trim_offsets"] = rule, False
    # Without these merges, only `ignore_merges` finds the words that they make.
    merges = [m for m in described["model"]["merges"] if "".join(m) != "Ġworld"]
    assert len(merges) < len(described["model"]["merges"])
    described["model"] |= {"ignore_merges": ignore_merges, "merges": merges}
    return described


def converted(tmp_path, name, described, keep_pieces=False, **flags):
    folder = write_model(tmp_path / "model", name)
    if not keep_pieces:
        (folder / "tokenizer.model").unlink(missing_ok=True)
    described["added_tokens"] = [
        FLAGS | entry | (flags if i % 2 else {})
        for i, entry in enumerate(described["added_tokens"])
    ]
    (folder / "tokenizer.json").write_text(json.dumps({"version": "1.0", **described}))
    opwire.convert(folder, tmp_path / "m.gguf", progress=False)
    return opwire.load_model(tmp_path / "m.gguf").tokenizer, folder / "tokenizer.json"


def assert_same_ids(ours, path, pieces=PIECES):
    theirs, rng = tokenizers.Tokenizer.from_file(str(path)), random.Random(0)
    theirs = theirs.compile() if hasattr(theirs, "compile") else theirs
    for _ in range(300):
        text = "".join(rng.choices(pieces, k=rng.randrange(7)))
        assert ours.encode(text, bos=False) == theirs.encode(text).ids, repr(text)


@pytest.mark.parametrize("keep_pieces", [False, True])
@pytest.mark.parametrize("scheme", ["prefix", "first", "always", "never"])
def test_where_a_space_is_added(tmp_path, scheme, keep_pieces):
    assert_same_ids(*converted(tmp_path, SCORED, scored(scheme), keep_pieces))


@pytest.mark.parametrize("ignore_merges", [False, True])
@pytest.mark.parametrize("rule", [LLAMA3_RULE, GPT4O_RULE, TEKKEN_RULE], ids=len)
def test_splitters_and_whole_words(tmp_path, rule, ignore_merges):
    assert_same_ids(*converted(tmp_path, BYTE_LEVEL, byte_level(rule, ignore_merges)))


@pytest.mark.parametrize("side", ["lstrip", "rstrip"])
@pytest.mark.parametrize("name", [SCORED, BYTE_LEVEL])
def test_tokens_that_swallow_white_space(tmp_path, name, side):
    described = scored("first") if name == SCORED else byte_level(LLAMA3_RULE, True)
    assert_same_ids(*converted(tmp_path, name, described, **{side: True}))


def test_tokens_that_are_found_in_the_normalized_text(tmp_path):
    assert_same_ids(*converted(tmp_path, SCORED, scored("prefix"), normalized=True))


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("scheme", ["first", "prefix"])
def test_added_tokens_that_overlap(tmp_path, scheme, seed):
    described, rng = scored(scheme), random.Random(seed)
    model, added = described["model"], described["added_tokens"]
    texts = ["QZ", "ZZQ", "</s>Q", "\n\n", "\n\nZ"]
    # The rows of the last tokens are given up for the new ones.
    for text, old in zip(texts, [*model["vocab"]][-len(texts) :], strict=True):
        added.append({"id": model["vocab"].pop(old), "content": text})
        model["merges"] = [m for m in model["merges"] if old not in m]
    added.append({"id": model["vocab"]["er"], "content": "er"})
    for entry in added[2:]:
        flags = "special", "normalized", "lstrip", "rstrip"
        entry |= {flag: rng.random() < 0.4 for flag in flags}
        entry["normalized"] |= seed == 0
        entry["special"] &= entry["content"] != "er"
    pieces = [*texts, *"QZ \n", "</s>", "her", "ere", "ver"]
    assert_same_ids(*converted(tmp_path, SCORED, described), pieces)


def test_the_neighbours_of_a_byte_with_no_token_merge(tmp_path):
    described = byte_level(LLAMA3_RULE, False)
    model = described["model"]
    model["vocab"]["unused"] = model["vocab"].pop("Z")
    model["merges"] = [m for m in model["merges"] if "Z" not in "".join(m)]
    assert_same_ids(*converted(tmp_path, BYTE_LEVEL, described), [*"Zthe "])


def test_a_token_that_must_be_a_whole_word_is_refused(tmp_path):
    with pytest.raises(opwire.Unsupported, match="'</s>', which have single_word"):
        converted(tmp_path, SCORED, scored("prefix"), single_word=True)


def framed(*tokens):
    single = [
        {"SpecialToken" if token != "A" else "Sequence": {"id": token, "type_id": 0}}
        for token in tokens
    ]
    return scored("first") | {
        "post_processor": {"type": "TemplateProcessing", "single": single}
    }


def test_an_end_token_that_the_tokenizer_appends(tmp_path):
    ours, _ = converted(tmp_path, SCORED, framed("<s>", "A", "</s>"))
    assert ours.encode("Hello") == [1, *ours.encode("Hello", bos=False), 2]
    assert ours.decode(ours.encode("Hello")) == "Hello"


def test_other_tokens_around_a_text_are_refused(tmp_path):
    with pytest.raises(opwire.Unsupported, match="several tokens at one end"):
        converted(tmp_path, SCORED, framed("<s>", "A", "</s>", "<s>"))


def test_gguf_is_not_written_under_another_formats_name(tmp_path):
    with pytest.raises(opwire.InvalidInput, match="under another format's name"):
        opwire.convert(write_model(tmp_path / "m", SCORED), tmp_path / "m.onnx")


def test_a_setting_that_changes_every_word_is_refused(tmp_path):
    described = byte_level(LLAMA3_RULE, True)
    described["model"]["end_of_word_suffix"] = "</w>"
    with pytest.raises(opwire.Unsupported, match="with end_of_word_suffix = '</w>'"):
        converted(tmp_path, BYTE_LEVEL, described)
