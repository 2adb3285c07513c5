"""How byte-level BPE cuts text into words. A GGUF file holds only the rule's name.

The rules speak of Unicode's letters and numbers, which `re` cannot name. So they run
on a copy of the text in which an ASCII character stands in for each of the others.
"""

import re
import unicodedata
from typing import NamedTuple


class Splitter(NamedTuple):
    passes: tuple[str, ...]  # each cuts up the words of the one before
    whole_words: bool = False  # a word that is in the vocabulary skips merging
    adds_bos: bool = False  # where the file does not say


_CONTRACTION = r"'(?:[stmd]|re|ve|ll)"
_LETTERS = r"[A-Za-z]+"
_SYMBOLS = r"[^\sA-Za-z\d]+"
_SPACES = r"\s+(?!\S)|\s+"  # the last space of a run goes with the next word

_GPT2_WORDS = rf"{_CONTRACTION}| ?{_LETTERS}| ?\d+| ?{_SYMBOLS}|{_SPACES}"


def _llama3_words(number: str) -> str:
    return (
        rf"(?i:{_CONTRACTION})|[^\r\nA-Za-z\d]?{_LETTERS}|{number}"
        rf"| ?{_SYMBOLS}[\r\n]*|\s*[\r\n]+|{_SPACES}"
    )


_GPT2 = Splitter((_GPT2_WORDS,))
_LLAMA3 = Splitter((_llama3_words(r"\d{1,3}"),), whole_words=True, adds_bos=True)
_QWEN2 = Splitter((_llama3_words(r"\d"),))

SPLITTERS = {
    "deepseek-r1-qwen": _QWEN2,
    "gpt-2": _GPT2,
    "llama-bpe": _LLAMA3,
    "llama-v3": _LLAMA3,
    "llama3": _LLAMA3,
    "qwen2": _QWEN2,
    "smollm": Splitter((r"\d|\D+", _GPT2_WORDS)),
}


def split_words(text: str, splitter: Splitter) -> list[str]:
    """The words of `text`, which join to give it back."""
    plain = text.translate({ord(c): _stand_in(c) for c in set(text) if not c.isascii()})
    spans = [(0, len(text))]
    for rule in splitter.passes:
        pattern = re.compile(rule, re.ASCII)
        spans = [word.span() for at in spans for word in pattern.finditer(plain, *at)]
    return [text[start:end] for start, end in spans]


def _stand_in(character: str) -> str:
    """An ASCII character of the same class, which no rule mentions by itself."""
    if character.isspace():
        return "\t"
    return {"L": "x", "N": "0"}.get(unicodedata.category(character)[0], "!")
