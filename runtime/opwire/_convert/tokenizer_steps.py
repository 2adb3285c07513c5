"""Recognise the steps that a `tokenizer.json` puts text through before it merges."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from opwire._convert.reading import refusal
from opwire._models.text.sentence_pieces import SPACE

_CONTRACTION = r"(?i:'s|'t|'re|'ve|'m|'ll|'d)"
_LEAD = r"[^\r\n\p{L}\p{N}]?"
_UPPER, _LOWER = r"[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]", r"[\p{Ll}\p{Lm}\p{Lo}\p{M}]"


def _rule(words: str, number: str, after_symbols: str = "") -> tuple[str, str]:
    symbols = rf" ?[^\s\p{{L}}\p{{N}}]+[\r\n{after_symbols}]*"
    return rf"{words}|\p{{N}}{number}|{symbols}|\s*[\r\n]+|\s+(?!\S)|\s+", "bytes"


def _cased(end: str) -> str:
    return f"{_LEAD}{_UPPER}*{_LOWER}+{end}|{_LEAD}{_UPPER}+{_LOWER}*{end}"


_WORDS = rf"{_CONTRACTION}|{_LEAD}\p{{L}}+"

# GGUF's name for the splitter that each sequence of steps amounts to.
SPLITTER_NAMES: dict[tuple[str, ...], str] = {
    ("words", "bytes"): "gpt-2",
    ("digits", "words", "bytes"): "smollm",
    _rule(_WORDS, "{1,3}"): "llama-bpe",
    _rule(_WORDS, ""): "qwen2",
    _rule(_cased(f"{_CONTRACTION}?"), "{1,3}", "/"): "gpt-4o",
    _rule(_cased(""), "", "/"): "tekken",
}
# For SentencePiece: where a space is put in front of the text. `Prepend` always puts
# one; Metaspace's schemes do so only where there is none.
SPACE_RULES: dict[tuple[str, ...], str] = {
    ("spaces",): "never",
    ("prefix", "spaces"): "prefix",
    ("spaces", "prefix"): "prefix",
    ("spaces", "always"): "always",
    ("spaces", "first"): "first",
}


def steps_of(tokenizer: Mapping[str, Any]) -> tuple[str, ...]:
    stages = tokenizer.get("normalizer"), tokenizer.get("pre_tokenizer")
    return tuple(effect for stage in stages for effect in _describe(stage))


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
        case {"pattern": {"Regex": rule}, "behavior": "Removed", "invert": True}:
            yield rule  # the same, for rules that match all text
        case {"type": "Prepend", "prepend": text} if text == SPACE:
            yield "prefix"
        case {"pattern": {"String": " "}, "content": text} if text == SPACE:
            yield "spaces"
        case {"type": "Metaspace", "replacement": text, "split": False} if (
            text == SPACE
        ):
            yield "spaces"
            scheme = step.get("prepend_scheme", "always")
            if scheme != "never" and step.get("add_prefix_space", True):
                yield scheme
        case _:
            yield step["type"]


def framing_tokens(
    path: Path, tokenizer: Mapping[str, Any]
) -> tuple[str | None, str | None] | None:
    """The tokens that the post-processor, if any, puts before and after a text."""
    if not (processor := tokenizer.get("post_processor")):
        return None
    pieces: list[str | None] = [None]  # None stands for the text
    for step in processor.get("processors", [processor]):
        if step["type"] in ("RobertaProcessing", "BertProcessing"):
            pieces = [step["cls"][0], *pieces, step["sep"][0]]
        elif step["type"] == "TemplateProcessing":
            pieces = [
                piece
                for item in step["single"]
                for piece in (
                    pieces if "Sequence" in item else [item["SpecialToken"]["id"]]
                )
            ]
    at = pieces.index(None)
    before, after = pieces[:at] or [None], pieces[at + 1 :] or [None]
    if len(before) > 1 or len(after) > 1:
        raise refusal(path, "a tokenizer that adds several tokens at one end of a text")
    return before[0], after[0]
