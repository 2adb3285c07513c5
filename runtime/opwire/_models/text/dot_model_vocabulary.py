"""Translate a `.model` file's vocabulary to the GGUF keys that the tokenizer reads."""

import re
from typing import Any

from opwire._base.errors import FileError
from opwire._base.limits import VOCABULARY_ENTRIES
from opwire._formats.dot_model import DotModel
from opwire._formats.dot_model_text import parse_toml
from opwire._formats.metadata import Contents, Metadata
from opwire._formats.names import EMBEDDING
from opwire._models.text.vocabulary import TokenType

_CONTROL = re.compile(r"<.+>|\[.+\]")


def tokenizer_keys(file: DotModel) -> Contents:
    """The vocabulary, the special tokens that the config names, and a chat template."""
    vocab = parse_toml(file.path, "vocab", file.sections.get("vocab", ""))
    if not (tokens := _tokens(file, vocab)):
        return Contents(file.path, {}, {})
    merges = _merges(file, vocab)
    merged = {left + right for left, right in merges}
    is_qwen = Metadata(file).string("model_type", "").startswith("qwen")
    keys = {
        "model": "gpt2",
        "pre": "qwen2" if is_qwen else "gpt-2",  # the format names no splitter
        "tokens": tokens,
        "token_type": [_token_type(text, merged).value for text in tokens],
        "merges": [" ".join(pair) for pair in merges],
        **_special_tokens(file),
    }
    metadata = {f"tokenizer.ggml.{key}": value for key, value in keys.items()}
    if template := _chat_template(file):
        metadata["tokenizer.chat_template"] = template
    return Contents(file.path, metadata, {})


def _tokens(file: DotModel, vocab: dict[str, Any]) -> list[str]:
    """One for each row of the embedding, empty where the file lists none."""
    if not (texts := _numbered(file, vocab, "tokens")):
        return []
    if wrong := [text for text in texts.values() if type(text) is not str]:
        raise FileError(f"{file.path}: vocab: the token {wrong[0]!r} is not a string")
    rows = file.tensors[EMBEDDING].shape[:1] if EMBEDDING in file.tensors else ()
    return [texts.get(token, "") for token in range(max([max(texts) + 1, *rows]))]


def _merges(file: DotModel, vocab: dict[str, Any]) -> list[tuple[str, str]]:
    merges = []
    for pair in _numbered(file, vocab, "merges").values():
        match pair.split(" ") if isinstance(pair, str) else pair:
            case [str(left), str(right)]:
                merges.append((left, right))
            case _:
                problem = f"the merge {pair!r} is not two strings"
                raise FileError(f"{file.path}: vocab: {problem}")
    return merges


def _special_tokens(file: DotModel) -> dict[str, Any]:
    keys: dict[str, Any] = {}
    for key, value in file.metadata.items():
        name = key.rpartition(".")[2]
        if name in ("eos_token_id", "eos_token_ids"):
            for end in value if isinstance(value, list) else [value]:
                keys.setdefault("eos_token_id", end)
                keys.setdefault("eos_token_ids", []).append(end)
        elif name in ("bos_token_id", "add_bos_token"):
            keys[name] = value
    return keys


def _numbered(file: DotModel, vocab: dict[str, Any], name: str) -> dict[int, Any]:
    """A table whose keys are numbers, in their order."""
    table = vocab.get(name, {})
    if not isinstance(table, dict):
        raise FileError(f"{file.path}: vocab: expected [{name}] to be a table")
    for key in table:
        if not (key.isdecimal() and len(key) < 10 and int(key) < VOCABULARY_ENTRIES):
            raise FileError(
                f"{file.path}: vocab: [{name}] has the key {key!r}, expected a number "
                f"below {VOCABULARY_ENTRIES}"
            )
    return {int(key): table[key] for key in sorted(table, key=int)}


def _token_type(text: str, merged: set[str]) -> TokenType:
    """Infer a token's type. One that no merge makes can only match whole."""
    if not text:
        return TokenType.UNUSED
    if len(text) == 1 or text in merged:
        return TokenType.NORMAL
    if _CONTROL.fullmatch(text):
        return TokenType.CONTROL
    return TokenType.USER_DEFINED if text.isascii() else TokenType.NORMAL


def _chat_template(file: DotModel) -> object:
    """The chat template, from a section that is Jinja, or TOML that holds some."""
    text = file.sections.get("chat", "")
    try:
        table = parse_toml(file.path, "chat", text)
    except FileError:
        return text.removesuffix("\n") if "messages" in text else None
    return table.get("template") or table.get("chat_template")
