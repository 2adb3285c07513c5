"""The tokenizer's options, decoding, stop tokens and errors."""

import copy
import pickle
import random

import numpy as np
import pytest

from helpers.vocabularies import BPE, SENTENCEPIECE, edited, tokenizer
from opwire._base.errors import FileError, InvalidInput, Unsupported
from opwire._models.text.lengths import fewest_tokens
from opwire._models.text.merging import merge_pairs
from opwire._models.text.tokenizer import end_ids

NORMAL, UNKNOWN, CONTROL, USER_DEFINED, UNUSED = 1, 2, 3, 4, 5
HELLO, WORLD, FIRST_BYTE = 377, 360, 4  # in the SentencePiece sample


def tiny(types, others=None):
    """SentencePiece over a few tokens, each given with its type."""
    return tokenizer(
        SENTENCEPIECE,
        others,
        tokens=list(types),
        token_type=list(types.values()),
        scores=[0.0] * len(types),
        add_bos_token=False,
        add_space_prefix=False,
        bos_token_id=None,
    )


def test_merging_equals_its_definition():
    rng = random.Random(0)
    for _ in range(300):
        words = ["".join(rng.choices("ab", k=rng.randint(2, 4))) for _ in range(12)]
        ranks = {word: rng.randrange(4) for word in words}
        text = "".join(rng.choices("ab", k=rng.randrange(24)))
        pieces = list(text)
        while pairs := [
            (ranks[pair], i)
            for i in range(len(pieces) - 1)
            if (pair := pieces[i] + pieces[i + 1]) in ranks
        ]:
            _, i = min(pairs)
            pieces[i : i + 2] = [pieces[i] + pieces[i + 1]]
        assert merge_pairs(text, lambda a, b, known=ranks: known.get(a + b)) == pieces


def test_bos_follows_the_argument_then_the_file_then_the_family():
    without = tokenizer(SENTENCEPIECE, add_bos_token=False)
    assert without.encode("Hello") == [HELLO]
    assert without.encode("Hello", bos=True) == [1, HELLO]
    assert tokenizer(SENTENCEPIECE, add_bos_token=None).encode("") == [1]
    assert tokenizer(BPE, add_bos_token=None).encode("") == [505]
    assert tokenizer(BPE, add_bos_token=None, pre="qwen2").encode("") == []


def test_the_longest_special_token_is_cut_first():
    ours = tiny({"a": NORMAL, "ab": USER_DEFINED, "bcd": USER_DEFINED})
    assert ours.encode("abcdab", special=False) == [0, 2, 1]


def test_merging_never_forges_a_control_token():
    ours = tiny({"<": NORMAL, ">": NORMAL, "<>": CONTROL})
    assert ours.encode("<>") == [2]
    assert ours.encode("<>", special=False) == [0, 1]


@pytest.mark.parametrize("kind", [NORMAL, USER_DEFINED])
@pytest.mark.parametrize("marker", ["<|im_end|>", "<end_of_turn>", "<|fim_middle|>"])
def test_a_marker_is_a_control_token_whatever_its_type(marker, kind):
    ours = tiny({marker: kind, "<unk>": UNKNOWN})
    assert ours.encode(marker) == [0]
    assert 0 not in ours.encode(marker, special=False)


def test_markup_is_a_marker_only_where_the_file_ends_on_it():
    types = {"<unk>": UNKNOWN, "</s>": NORMAL}
    assert tiny(types, {"tokenizer.ggml.eos_token_id": 1}).encode("</s>") == [1]
    assert tiny(types, {"tokenizer.ggml.eos_token_id": 0}).encode("</s>") == [0] * 4


@pytest.mark.parametrize("path", [SENTENCEPIECE, BPE], ids=lambda path: path.stem)
def test_it_pickles_and_copies(path):
    ours = tokenizer(path, {"opwire.tokenizer.rstrip_tokens": [2, 509]})
    text = "Hello</s> wor<|eot_id|> ld"
    for twin in pickle.loads(pickle.dumps(ours)), copy.deepcopy(ours):
        assert twin.encode(text) == ours.encode(text) != tokenizer(path).encode(text)


def test_phi3_special_tokens_swallow_whitespace():
    types = {"\n": NORMAL, "<|user|>": CONTROL, "<s>": CONTROL}
    text = "<s>\n<|user|>\n"
    assert tiny(types).encode(text) == [2, 0, 1, 0]
    assert tiny(types, {"general.name": "Phi3"}).encode(text) == [2, 0, 1]


def test_a_vocabulary_without_byte_tokens():
    assert tiny({"a": NORMAL, "<unk>": UNKNOWN}).encode("aé") == [0, 1]
    with pytest.raises(InvalidInput, match="vocabulary cannot spell 'é'"):
        tiny({"a": NORMAL}).encode("aé")


def test_decode_drops_the_added_space_and_stream_keeps_it():
    ours = tokenizer(SENTENCEPIECE)
    assert ours.decode(np.array([1, HELLO, WORLD, 2])) == "Hello world</s>"
    assert list(ours.stream([HELLO, WORLD])) == [" Hello", " world"]


def test_padding_has_no_text():
    assert tiny({"a": NORMAL, "[PAD1]": UNUSED}).decode([0, 1, 0]) == "aa"


def test_stream_yields_whole_characters_as_soon_as_it_can():
    ids = iter([FIRST_BYTE + byte for byte in "🙂é中".encode()[:-1]])
    stream = tokenizer(SENTENCEPIECE).stream(ids)
    assert next(stream) == "🙂"
    assert ids.__length_hint__() == 4
    assert list(stream) == ["é"]


def test_bytes_that_are_not_utf8_are_replaced():
    ours, ids = tokenizer(SENTENCEPIECE), [FIRST_BYTE + 0xFF, WORLD]
    assert ours.decode(ids) == "".join(ours.stream(ids)) == "\ufffd world"


def test_end_ids():
    assert end_ids(edited(BPE)) == {506, 509}  # <|end_of_text|> and <|eot_id|>
    assert end_ids(edited(BPE, eom_token_id=7, pre="unheard-of")) == {7, 506, 509}
    assert end_ids(edited(BPE, tokens=None)) == frozenset()
    markup = edited(BPE, tokens=["</s>", "x"], token_type=[NORMAL] * 2, eos_token_id=1)
    assert end_ids(markup) == {1}


@pytest.mark.parametrize(
    ("method", "argument", "message"),
    [
        ("encode", b"hi", "text must be a str, not bytes"),
        ("encode", "a\udc80", r"the lone surrogate U\+DC80 at index 1"),
        ("decode", [512], "token id 512 is not in 0 to 511"),
        ("stream", [-1], "token id -1 is not in 0 to 511"),
        ("decode", [1.0], "token id 1.0 is not an integer"),
        ("decode", 7, "expected a list of token ids, not 7"),
    ],
)
def test_bad_arguments(method, argument, message):
    with pytest.raises(InvalidInput, match=message):
        list(getattr(tokenizer(BPE), method)(argument))


def test_bos_where_there_is_none():
    with pytest.raises(InvalidInput, match="this model has no BOS token"):
        tiny({"a": NORMAL}).encode("a", bos=True)


@pytest.mark.parametrize(
    ("path", "keys", "error", "message"),
    [
        (BPE, {"tokens": None}, Unsupported, "the file has no tokenizer"),
        (BPE, {"model": "bert"}, Unsupported, "tokenizer model 'bert' is not 'gpt2'"),
        (BPE, {"pre": "falcon"}, Unsupported, "splitter 'falcon' is not one of"),
        (BPE, {"pre": None}, FileError, "'tokenizer.ggml.pre' is missing"),
        (BPE, {"bos_token_id": 512}, FileError, "is 512, but there are 512 tokens"),
        (BPE, {"bos_token_id": None}, FileError, "bos_token_id' is missing"),
        (BPE, {"token_type": [1]}, FileError, "token_type' has 1 entries"),
        (SENTENCEPIECE, {"scores": [0.0]}, FileError, "scores' has 1 entries"),
    ],
)
def test_bad_files(path, keys, error, message):
    with pytest.raises(error, match=message):
        tokenizer(path, **keys)


@pytest.mark.parametrize("path", [BPE, SENTENCEPIECE], ids=["bpe", "pieces"])
def test_the_bound_on_a_texts_length_never_passes_the_length(path):
    ours, rng = tokenizer(path), random.Random(0)
    pieces = [ours.decode([token]) for token in range(3, 500)] + [*"é世 \u2581\0"]
    for _ in range(200):
        text = "".join(rng.choices(rng.sample(pieces, 3), k=20))
        length = len(ours.encode(text, bos=False))
        assert fewest_tokens(text, ours._byte_shares) <= length
