"""Convert a Hugging Face tokenizer to GGUF's `tokenizer.` keys."""

import re
from pathlib import Path
from typing import Any

import gguf

from opwire._base.errors import FileError, listing
from opwire._base.files import parsing
from opwire._base.text import unquoted
from opwire._convert.reading import read_json, refusal
from opwire._convert.sentencepiece_model import Token, read_sentencepiece
from opwire._convert.special_tokens import add_chat_templates, add_special_tokens
from opwire._convert.tokenizer_steps import (
    SPACE_RULES,
    SPLITTER_NAMES,
    framing_tokens,
    steps_of,
)
from opwire._models.text.sentence_pieces import BYTE_TOKENS, SPACE
from opwire._models.text.splitters import SPLITTERS
from opwire._models.text.vocabulary import OWN_KEYS, SPECIAL, TokenType

# Settings of a BPE model that change its ids, and that GGUF has no key for.
_REFUSED = "dropout", "continuing_subword_prefix", "end_of_word_suffix"

# Models often forget to mark these as special; llama.cpp's converter marks them.
_LOOKS_LIKE_CONTROL = re.compile(r"<[|\uff5c].*[|\uff5c]>|<unused.*>|<pad>|<mask>")

# The scores that llama.cpp's converter gives to tokens that merging never makes.
_ADDED_SCORE = -1_000.0
_PADDING_SCORE = -10_000.0

_Json = dict[str, Any]


def add_tokenizer(writer: gguf.GGUFWriter, folder: Path, size: int) -> None:
    """Add the tokenizer in `folder`, padded to the embedding's `size` rows."""
    settings = read_json(folder / "tokenizer_config.json", optional=True)
    described = read_json(path := folder / "tokenizer.json", optional=True)
    with parsing(path):
        splitter, framing = None, framing_tokens(path, described)
        if (folder / "tokenizer.model").exists():
            tokens = _from_sentencepiece(writer, folder, settings, described)
        elif described:
            tokens, splitter = _from_json(writer, path, described)
        else:
            raise refusal(folder, "a model with no tokenizer.json or tokenizer.model")
    with parsing(folder / "tokenizer_config.json"):
        listed = {} if splitter else settings.get("added_tokens_decoder", {})
        added = {int(i): entry for i, entry in listed.items()}
        later = {i: _added_token(entry) for i, entry in added.items()}
    with parsing(path):
        added |= {entry["id"]: entry for entry in _added_entries(described)}
        later |= {i: _added_token(entry) for i, entry in added.items()}
        normalized = _add_matching(writer, path, described, added, size)
    # Where these do not start a word, the text is merged as if they had not been added.
    merged = {i for i in normalized if i in tokens and tokens[i].type not in SPECIAL}
    for i in merged:
        later[i] = later[i]._replace(score=tokens[i].score)
    if unmerged := [i for i in normalized if i not in merged]:
        writer.add_array(f"{OWN_KEYS}unmerged_tokens", unmerged)
    tokens |= later

    padded = _padded(folder, tokens, size)
    texts = [token.text for token in padded]
    writer.add_tokenizer_model("gpt2" if splitter else "llama")
    writer.add_tokenizer_pre(splitter or "default")
    writer.add_token_list(texts)
    writer.add_token_types([int(token.type) for token in padded])
    if not splitter:
        writer.add_token_scores([token.score for token in padded])
    roles = add_special_tokens(writer, folder, settings, texts)
    usual = {"bos": SPLITTERS[splitter].adds_bos} if splitter else {}
    for role, token in zip(("bos", "eos"), framing or (None, None), strict=True):
        stated = unquoted(settings.get(key := f"add_{role}_token"))
        if not isinstance(stated, bool):
            stated = usual.get(role) if framing is None else token is not None
            if token is not None and token != roles.get(role):
                raise refusal(
                    path, f"a tokenizer that adds {token!r}, not its {role}_token"
                )
            if role == "eos" and not stated:
                continue
        if stated is not None:
            writer.add_bool(f"tokenizer.ggml.{key}", stated)
    add_chat_templates(writer, folder, settings)


def _added_entries(described: _Json) -> list[_Json]:
    entries: list[_Json] = described.get("added_tokens", [])
    return [entry for entry in entries if entry["content"]]


def _padded(folder: Path, tokens: dict[int, Token], size: int) -> list[Token]:
    for i, token in tokens.items():
        # A padding token is often added past the embedding's end, and is left out.
        if i not in range(size) and token.type not in SPECIAL:
            raise FileError(
                f"{folder}: token {token.text!r} has the id {i!r}, "
                f"but vocab_size in config.json is {size}"
            )
    return [
        tokens.get(i) or Token(f"[PAD{i}]", TokenType.UNUSED, _PADDING_SCORE)
        for i in range(size)
    ]


def _from_sentencepiece(
    writer: gguf.GGUFWriter, folder: Path, settings: _Json, described: _Json
) -> dict[int, Token]:
    """Read `tokenizer.model`. A `tokenizer.json` beside it says where spaces go."""
    pieces, adds_space = read_sentencepiece(folder / "tokenizer.model")
    tokens = dict(enumerate(pieces))
    with parsing(path := folder / "added_tokens.json"):
        for text, i in read_json(path, optional=True).items():
            tokens[i] = Token(text, TokenType.USER_DEFINED, _ADDED_SCORE)
    if (stated := settings.get("add_prefix_space")) is not None:
        adds_space = bool(unquoted(stated))
    rule = SPACE_RULES.get(steps_of(described), "prefix" if adds_space else "never")
    _add_space_rule(writer, rule)
    return tokens


def _from_json(
    writer: gguf.GGUFWriter, path: Path, described: _Json
) -> tuple[dict[int, Token], str | None]:
    """The tokens, and the splitter's name, which is None for SentencePiece."""
    model, steps = described["model"], steps_of(described)
    if model.get("type", "BPE") != "BPE":
        raise refusal(path, f"a {model['type']} tokenizer")
    is_scored = model.get("byte_fallback") and steps in SPACE_RULES
    for key in (*_REFUSED, *["ignore_merges"] * bool(is_scored)):
        if model.get(key):
            raise refusal(path, f"a tokenizer with {key} = {model[key]!r:.60}")
    merges = [m if isinstance(m, str) else " ".join(m) for m in model["merges"]]
    if is_scored:
        _add_space_rule(writer, SPACE_RULES[steps])
        return _scored(model["vocab"], merges), None
    if not (splitter := SPLITTER_NAMES.get(steps)):
        raise refusal(path, f"a tokenizer whose steps are {' + '.join(steps)!r}")
    writer.add_token_merges(merges)
    whole_words = bool(model.get("ignore_merges"))
    if whole_words != SPLITTERS[splitter].whole_words:
        writer.add_bool(f"{OWN_KEYS}ignore_merges", whole_words)
    return {i: Token(t, TokenType.NORMAL) for t, i in model["vocab"].items()}, splitter


def _add_space_rule(writer: gguf.GGUFWriter, rule: str) -> None:
    writer.add_add_space_prefix(rule != "never")
    if rule in ("always", "first"):
        writer.add_string("tokenizer.ggml.metaspace.prepend_scheme", rule)


def _add_matching(
    writer: gguf.GGUFWriter,
    path: Path,
    described: _Json,
    added: dict[int, _Json],
    size: int,
) -> list[int]:
    """Store how added tokens are found, or refuse. Return those that need a space."""
    added = {i: entry for i, entry in added.items() if i in range(size)}
    for side in "lstrip", "rstrip":
        if ids := [i for i, entry in added.items() if entry.get(side)]:
            writer.add_array(f"{OWN_KEYS}{side}_tokens", ids)
    if texts := [e["content"] for e in added.values() if e.get("single_word")]:
        raise refusal(
            path, f"the tokens {listing(texts)}, which have single_word = true"
        )
    writer.add_bool(f"{OWN_KEYS}follows_tokenizers", True)
    if ids := [i for i, entry in added.items() if entry.get("normalized")]:
        writer.add_array(f"{OWN_KEYS}late_tokens", ids)
        steps = steps_of({"normalizer": described.get("normalizer")})
        if unknown := sorted({*steps} - {"prefix", "spaces"}):
            raise refusal(path, f"added tokens that pass through {listing(unknown)}")
        if "prefix" in steps:
            writer.add_array(f"{OWN_KEYS}normalized_tokens", ids)
            return ids
        if steps and any(added[i].get("lstrip") or added[i].get("rstrip") for i in ids):
            raise refusal(path, "normalized tokens with lstrip or rstrip")
    return []


def _scored(vocab: dict[str, int], merges: list[str]) -> dict[int, Token]:
    """SentencePiece tokens from a list of merges: an earlier merge scores higher."""
    scores: dict[str, float] = {}
    for rank, merge in enumerate(merges):
        scores.setdefault(merge.replace(" ", ""), -float(rank))
    return {
        i: Token(
            text,
            TokenType.BYTE if text in BYTE_TOKENS else TokenType.NORMAL,
            scores.get(text, -float(len(merges))),
        )
        for text, i in vocab.items()
    }


def _added_token(entry: _Json) -> Token:
    text = entry["content"]
    if entry.get("special") or _LOOKS_LIKE_CONTROL.fullmatch(text):
        return Token(text, TokenType.CONTROL, _ADDED_SCORE)
    return Token(text.replace(SPACE, " "), TokenType.USER_DEFINED, _ADDED_SCORE)
