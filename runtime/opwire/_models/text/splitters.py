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


# Stand-ins for the classes that ASCII lacks. Real ones, which are control characters,
# stand as symbols themselves.
_CASELESS, _MARK = "\x01", "\x02"
_STAND_INS = {"Lu": "X", "Lt": "X", "Ll": "x", "Lm": _CASELESS, "Lo": _CASELESS}
_LETTER = f"A-Za-z{_CASELESS}"

_CONTRACTION = r"'(?:[stmd]|re|ve|ll)"
_SYMBOLS = rf"[^\s{_LETTER}\d]+"
_SPACES = r"\s+(?!\S)|\s+"  # the last space of a run goes with the next word
_LEAD = rf"[^\r\n{_LETTER}\d]?"

_GPT2_WORDS = rf"{_CONTRACTION}| ?[{_LETTER}]+| ?\d+| ?{_SYMBOLS}|{_SPACES}"


def _llama3_words(number: str) -> str:
    return (
        rf"(?i:{_CONTRACTION})|{_LEAD}[{_LETTER}]+|{number}"
        rf"| ?{_SYMBOLS}[\r\n]*|\s*[\r\n]+|{_SPACES}"
    )


def _cased_words(end: str, number: str) -> str:
    """A word ends where lower case turns to upper, and takes combining marks."""
    upper, lower = (f"[{case}{_CASELESS}{_MARK}]" for case in ("A-Z", "a-z"))
    return (
        rf"{_LEAD}{upper}*{lower}+{end}|{_LEAD}{upper}+{lower}*{end}|{number}"
        rf"| ?{_SYMBOLS}[\r\n/]*|\s*[\r\n]+|{_SPACES}"
    )


_DBRX = Splitter((_llama3_words(r"\d{1,3}"),))
_LLAMA3 = _DBRX._replace(whole_words=True, adds_bos=True)
_QWEN2 = Splitter((_llama3_words(r"\d"),))

SPLITTERS = {
    "dbrx": _DBRX,
    "deepseek-r1-qwen": _QWEN2,
    "falcon3": _LLAMA3,
    "gpt-2": Splitter((_GPT2_WORDS,)),
    "gpt-4o": Splitter((_cased_words(f"(?i:{_CONTRACTION})?", r"\d{1,3}"),)),
    "llama-bpe": _LLAMA3,
    "llama-v3": _LLAMA3,
    "llama3": _LLAMA3,
    "qwen2": _QWEN2,
    "smaug-bpe": _DBRX,
    "smollm": Splitter((r"\d|\D+", _GPT2_WORDS)),
    "tekken": Splitter((_cased_words("", r"\d"),), whole_words=True, adds_bos=True),
}


def split_words(text: str, splitter: Splitter) -> list[str]:
    """The words of `text`, which join to give it back."""
    others = {ord(c): _stand_in(c) for c in set(text) if not c.isascii()}
    plain = text.translate(others | {ord(_CASELESS): "!", ord(_MARK): "!"})
    spans = [(0, len(text))]
    for rule in splitter.passes:
        pattern = re.compile(rule, re.ASCII)
        spans = [word.span() for at in spans for word in pattern.finditer(plain, *at)]
    return [text[start:end] for start, end in spans]


def _stand_in(character: str) -> str:
    """An ASCII character of the same class, which no rule mentions by itself."""
    if character.isspace():
        return "\t"
    category = unicodedata.category(character)
    return _STAND_INS.get(category) or {"N": "0", "M": _MARK}.get(category[0], "!")
