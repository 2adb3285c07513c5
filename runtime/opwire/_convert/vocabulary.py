"""Convert a Hugging Face tokenizer to GGUF's `tokenizer.` keys."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import gguf

from opwire._base.errors import FileError
from opwire._base.files import parsing
from opwire._base.text import unquoted
from opwire._convert.reading import read_json, read_text, refusal
from opwire._convert.sentencepiece_model import Token, read_sentencepiece
from opwire._models.text.sentence_pieces import BYTE_TOKENS, SPACE
from opwire._models.text.splitters import SPLITTERS
from opwire._models.text.vocabulary import SPECIAL, TokenType

_LLAMA3_WORDS = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}"
    r"| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)
# GGUF's name for each sequence of pre-tokenizer steps, as `_describe` gives them.
_SPLITTER_NAMES: dict[tuple[str, ...], str] = {
    ("words", "bytes"): "gpt-2",
    ("digits", "words", "bytes"): "smollm",
    (_LLAMA3_WORDS, "bytes"): "llama-bpe",
    (_LLAMA3_WORDS.replace("{1,3}", ""), "bytes"): "qwen2",
}

_READ_BY_GGUF = (
    "additional_chat_templates/*.jinja",
    "chat_template.*",
    "config.json",
    "merges.txt",
    "tokenizer.json",
    "tokenizer_config.json",
)
_NUMERIC = re.compile(r"\w+_token_id|add_\w+_token")

# Models often forget to mark these as special; llama.cpp's converter marks them.
_LOOKS_LIKE_CONTROL = re.compile(r"<[|\uff5c].*[|\uff5c]>|<unused.*>|<pad>|<mask>")

# The scores that llama.cpp's converter gives to tokens that merging never makes.
_ADDED_SCORE = -1_000.0
_PADDING_SCORE = -10_000.0


class _Vocabulary(NamedTuple):
    tokens: dict[int, Token]
    splitter: str | None = None  # None for SentencePiece
    adds_space: bool = False


def add_tokenizer(writer: gguf.GGUFWriter, folder: Path, size: int) -> None:
    """Add the tokenizer in `folder`, padded to the embedding's `size` rows."""
    settings = read_json(folder / "tokenizer_config.json", optional=True)
    if (folder / "tokenizer.model").exists():
        vocabulary = _from_sentencepiece(folder, settings)
    elif (folder / "tokenizer.json").exists():
        vocabulary = _from_json(folder / "tokenizer.json")
    else:
        raise refusal(folder, "a model with no tokenizer.json or tokenizer.model")
    for i, token in vocabulary.tokens.items():
        # A padding token is often added past the embedding's end, and is left out.
        if i not in range(size) and token.type not in SPECIAL:
            raise FileError(
                f"{folder}: token {token.text!r} has the id {i!r}, "
                f"but vocab_size in config.json is {size}"
            )
    tokens = [
        vocabulary.tokens.get(i) or Token(f"[PAD{i}]", TokenType.UNUSED, _PADDING_SCORE)
        for i in range(size)
    ]

    splitter = vocabulary.splitter
    writer.add_tokenizer_model("gpt2" if splitter else "llama")
    writer.add_tokenizer_pre(splitter or "default")
    writer.add_token_list([token.text for token in tokens])
    writer.add_token_types([int(token.type) for token in tokens])
    with parsing(folder):
        special = _special_vocabulary(folder, bool(splitter), size)
        if splitter:
            special.add_special_token.setdefault("bos", SPLITTERS[splitter].adds_bos)
        else:
            writer.add_token_scores([token.score for token in tokens])
            stated = settings.get("add_prefix_space")
            adds_space = (
                vocabulary.adds_space if stated is None else bool(unquoted(stated))
            )
            writer.add_add_space_prefix(adds_space)
        special.add_to_gguf(writer, quiet=True)


def _special_vocabulary(folder: Path, merges: bool, size: int) -> gguf.SpecialVocab:
    """The `gguf` package reads only plain UTF-8, so it is given copies in that."""
    with TemporaryDirectory() as scratch:
        for pattern in _READ_BY_GGUF:
            for path in folder.glob(pattern):
                copy = Path(scratch, path.relative_to(folder))
                copy.parent.mkdir(exist_ok=True)
                copy.write_text(_plain_copy(path), "utf-8")
        return gguf.SpecialVocab(scratch, load_merges=merges, n_vocab=size)


def _plain_copy(path: Path) -> str:
    if not path.name.endswith("config.json"):
        return read_text(path) if path.stat().st_size else ""
    return json.dumps(
        {
            key: unquoted(value) if _NUMERIC.fullmatch(key) else value
            for key, value in read_json(path).items()
        }
    )


def _from_sentencepiece(folder: Path, settings: dict[str, Any]) -> _Vocabulary:
    pieces, adds_space = read_sentencepiece(folder / "tokenizer.model")
    tokens = dict(enumerate(pieces))
    with parsing(path := folder / "added_tokens.json"):
        for text, i in read_json(path, optional=True).items():
            tokens[i] = Token(text, TokenType.USER_DEFINED, _ADDED_SCORE)
    with parsing(folder / "tokenizer_config.json"):
        for i, entry in settings.get("added_tokens_decoder", {}).items():
            tokens[int(i)] = _added_token(entry)
    return _Vocabulary(tokens, adds_space=adds_space)


def _from_json(path: Path) -> _Vocabulary:
    raw = read_json(path)
    with parsing(path):
        model = raw["model"]
        if model.get("type", "BPE") != "BPE":
            raise refusal(path, f"a {model['type']} tokenizer")
        steps = tuple(
            description
            for stage in ("normalizer", "pre_tokenizer")
            for description in _describe(raw.get(stage))
        )
        if model.get("byte_fallback") and set(steps) - {"prefix"} == {"spaces"}:
            vocabulary = _Vocabulary(_scored(model), adds_space="prefix" in steps)
        elif steps in _SPLITTER_NAMES:
            tokens = {i: Token(t, TokenType.NORMAL) for t, i in model["vocab"].items()}
            vocabulary = _Vocabulary(tokens, _SPLITTER_NAMES[steps])
        else:
            raise refusal(path, f"a tokenizer whose steps are {' + '.join(steps)!r}")
        for entry in raw.get("added_tokens", []):
            vocabulary.tokens[entry["id"]] = _added_token(entry)
    return vocabulary


def _describe(step: dict[str, Any] | None) -> Iterator[str]:
    """What a normalizer or pre-tokenizer does to text, in a word for each effect."""
    match step:
        case None:
            pass
        case {"normalizers": steps} | {"pretokenizers": steps}:
            for inner in steps:
                yield from _describe(inner)
        case {"type": "Digits", "individual_digits": True}:
            yield "digits"
        case {"type": "ByteLevel", "add_prefix_space": False}:
            yield from ("words", "bytes") if step.get("use_regex", True) else ("bytes",)
        case {"pattern": {"Regex": rule}, "behavior": "Isolated", "invert": False}:
            yield rule
        case {"type": "Prepend", "prepend": text} if text == SPACE:
            yield "prefix"
        case {"pattern": {"String": " "}, "content": text} if text == SPACE:
            yield "spaces"
        case {"type": "Metaspace", "replacement": text, "split": False} if (
            text == SPACE
        ):
            yield "spaces"
            if step.get("prepend_scheme") != "never":
                yield "prefix"
        case _:
            yield step["type"]


def _scored(model: dict[str, Any]) -> dict[int, Token]:
    """SentencePiece tokens from a list of merges: an earlier merge scores higher."""
    scores: dict[str, float] = {}
    for rank, merge in enumerate(model["merges"]):
        joined = merge.replace(" ", "") if isinstance(merge, str) else "".join(merge)
        scores.setdefault(joined, -float(rank))
    lowest = -float(len(model["merges"]))
    return {
        i: Token(
            text,
            TokenType.BYTE if text in BYTE_TOKENS else TokenType.NORMAL,
            scores.get(text, lowest),
        )
        for text, i in model["vocab"].items()
    }


def _added_token(entry: dict[str, Any]) -> Token:
    text = entry["content"]
    if entry.get("special") or _LOOKS_LIKE_CONTROL.fullmatch(text):
        return Token(text, TokenType.CONTROL, _ADDED_SCORE)
    return Token(text.replace(SPACE, " "), TokenType.USER_DEFINED, _ADDED_SCORE)
