"""Faults in what a user wrote, and where they are."""

import difflib
from collections.abc import Iterable
from dataclasses import dataclass

# difflib is slow, and more than linearly so in the words' length.
_MOST_COMPARED = 200
_LONGEST_PAIR = 200


class UserError(Exception):
    """A mistake that the command reports without a traceback."""


@dataclass(frozen=True, slots=True, order=True)
class Location:
    """A place in a file. Lines and columns count from 1."""

    file: str
    line: int
    column: int

    def __str__(self) -> str:
        return f"{self.file}:{self.line}:{self.column}"


@dataclass(frozen=True, slots=True, order=True)
class Problem:
    at: Location
    message: str

    def __str__(self) -> str:
        return f"{self.at}: {self.message}"


class SourceError(UserError):
    """All the problems of a file, in the order of its lines."""

    def __init__(self, problems: Iterable[Problem]) -> None:
        self.problems = sorted(set(problems))
        super().__init__("\n".join(map(str, self.problems)))


def suggest(word: str, known: Iterable[str], otherwise: str = "") -> str:
    """A "did you mean" for the end of a message, if a known word is near enough."""

    def likeness(candidate: str) -> float:
        ours, theirs = word.lower(), candidate.lower()
        if ours != theirs and sorted(ours) == sorted(theirs):
            return 0.9  # swapped letters, which difflib rates low in short words
        return difflib.SequenceMatcher(None, ours, theirs).ratio()

    candidates = [each for each in known if len(each) + len(word) <= _LONGEST_PAIR]
    if len(candidates) > _MOST_COMPARED:
        letters = set(word.lower())
        candidates.sort(
            key=lambda each: len(letters.symmetric_difference(each.lower()))
        )
    nearest = max(candidates[:_MOST_COMPARED], key=likeness, default=None)
    if nearest is not None and likeness(nearest) >= 0.65:
        return f"; did you mean {nearest!r}?"
    return f"; {otherwise}" if otherwise else ""
