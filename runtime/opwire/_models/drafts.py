"""Guess how a text goes on, from where its last few tokens occurred before."""

_KEY = 2  # tokens by which earlier places are found
_CANDIDATES = 8  # of those places, the latest that are compared
_LONGEST = 16  # beyond which a match is no better a sign
_MATCH_FOR = {7: 6, 3: 3}  # the match, in tokens, that makes a draft of a size pay


class Drafter:
    """Follows one text, which only grows."""

    def __init__(self, text: list[int]) -> None:
        self._text = text
        self._ends: dict[tuple[int, ...], list[int]] = {}  # of each key's occurrences
        self._indexed = _KEY
        self._doubt = 0  # tokens that a match needs besides, after wrong guesses
        self._last: tuple[int, int] | None = None  # a draft's place and first token

    def draft(self, room: int) -> list[int]:
        """Up to `room` tokens, or none where a guess is unlikely to pay."""
        text = self._text
        if self._last:
            (at, guess), self._last = self._last, None
            self._doubt = (
                0 if text[at] == guess else min(self._doubt + 1, _LONGEST // 2)
            )
        for end in range(self._indexed, len(text)):
            self._ends.setdefault(tuple(text[end - _KEY : end]), []).append(end)
        self._indexed = max(self._indexed, len(text))

        ends = self._ends.get(tuple(text[-_KEY:]), [])[-_CANDIDATES:]
        length, end = max(((self._match(end), end) for end in ends), default=(0, 0))
        for size, needed in _MATCH_FOR.items():
            if size <= room and length >= needed + self._doubt:
                self._last = len(text), text[end]
                return (text[end : end + size] * size)[:size]  # a loop goes round again
        return []

    def _match(self, end: int) -> int:
        """How many tokens before `end` are the text's last ones."""
        text, most = self._text, min(end, _LONGEST)
        return next((n for n in range(most) if text[end - 1 - n] != text[-1 - n]), most)
