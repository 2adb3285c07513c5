"""Split the text of a .fbs file into located tokens."""

import re
from collections.abc import Iterator
from typing import NamedTuple, NoReturn

from ..._base.problems import Location, Problem, SourceError

_TOKEN = re.compile(
    r"""(?P<space>[ \t\n]+|/\*.*?\*/)
    |(?P<comment>//[^\n]*)
    |(?P<number>[-+]?(?:\.?[0-9](?:[eEpP][-+]|[\w.])*+|(?<=[-+])[a-zA-Z]+))
    |(?P<name>[a-zA-Z_]\w*+)
    |(?P<string>"(?:[^"\\\n]|\\[^\n])*+"|'(?:[^'\\\n]|\\[^\n])*+')
    |(?P<mark>[][{}():;,=.])""",
    re.X | re.S | re.A,
)
_WHOLE = re.compile(r"[-+]?(?:(0[xX][0-9a-fA-F]{1,64})|[0-9]{1,64})")
_ESCAPE = re.compile(r"((?:\\x[0-9a-fA-F]{2})++)|((?:\\u[0-9a-fA-F]{4})++)|\\(.)")
_STRAY_BYTE = re.compile("[\udc80-\udcff]")  # as "surrogateescape" decodes one
_ESCAPED = dict(zip("ntrbf\"'\\/", "\n\t\r\b\f\"'\\/", strict=True))


class Token(NamedTuple):
    kind: str  # name, number, string, mark or end
    text: str  # of a string, what it stands for
    at: Location
    doc: str = ""  # the `///` lines before it

    def __str__(self) -> str:
        return "the end of the file" if self.kind == "end" else repr(self.text)


def fail(at: Location, message: str) -> NoReturn:
    raise SourceError([Problem(at, message)])


def whole_number(text: str) -> int | None:
    """Parse an integer. Unlike in C, a leading zero does not make it octal."""
    match = _WHOLE.fullmatch(text)
    return int(text, 16 if match[1] else 10) if match else None


def tokens_of(text: str, file: str) -> Iterator[Token]:
    position, line, line_start, last_line = 0, 1, 0, 0
    doc: list[str] = []
    while True:
        at = Location(file, line, position - line_start + 1)
        if position == len(text):
            yield Token("end", "", at)
            return
        if not (match := _TOKEN.match(text, position)):
            fail(at, _stray(text[position : position + 2]))
        word, kind, position = match[0], str(match.lastgroup), match.end()
        if kind == "space":
            if "\n" in word:
                line += word.count("\n")
                line_start = match.start() + word.rindex("\n") + 1
        elif kind == "comment":
            if word.startswith("///") and line != last_line:
                readable = _STRAY_BYTE.sub("\N{REPLACEMENT CHARACTER}", word[3:])
                doc.append(readable.removeprefix(" ").rstrip())
        else:
            word = _unescaped(word[1:-1], at) if kind == "string" else word
            yield Token(kind, word, at, "\n".join(doc).strip())
            doc, last_line = [], line


def _stray(start: str) -> str:
    if _STRAY_BYTE.match(start):
        byte = start[0].encode(errors="surrogateescape")[0]
        return f"byte {byte:#04x} is not valid text here; save the file as UTF-8"
    if start == "/*":
        return "this comment never ends; close it with */"
    if start[0] in "\"'":
        return f"this string does not end on its line; close it with {start[0]}"
    return (
        f"{start[0]!r} has no meaning here; names are ASCII, and comments start with //"
    )


def _unescaped(text: str, at: Location) -> str:
    """Undo escapes. `\\xNN` is one byte of UTF-8, and `\\uNNNN` one unit of UTF-16."""

    def replaced(match: re.Match[str]) -> str:
        octets, units, letter = match.groups()
        if octets:
            raw = bytes.fromhex(octets.replace("\\x", ""))
            return raw.decode(errors="surrogateescape")
        if units:
            try:
                return bytes.fromhex(units.replace("\\u", "")).decode("utf-16-be")
            except UnicodeDecodeError:
                fail(at, "the string has half of a surrogate pair")
        return _ESCAPED.get(letter) or fail(
            at, f"unknown escape {match[0]}; write \\\\"
        )

    try:
        return _ESCAPE.sub(replaced, text).encode(errors="surrogateescape").decode()
    except UnicodeDecodeError as error:
        problem = f"byte {error.object[error.start]:#04x} of the string is not UTF-8"
        fail(at, f"{problem}; save the file so, or write a character as \\uNNNN")
