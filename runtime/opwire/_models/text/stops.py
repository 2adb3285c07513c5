"""End a stream of text at the first of some strings."""

from collections.abc import Collection, Iterable, Iterator


def until(pieces: Iterable[str], stops: Collection[str]) -> Iterator[str]:
    """The text before the first stop. A possible start of a stop is held back."""
    held = ""
    for piece in pieces:
        held += piece
        found = [at for stop in stops if (at := held.find(stop)) >= 0]
        if found:
            held = held[: min(found)]
            break
        certain = _start_of_partial_stop(held, stops)
        if certain:
            yield held[:certain]
        held = held[certain:]
    if held:
        yield held


def _start_of_partial_stop(text: str, stops: Collection[str]) -> int:
    starts = (i for i in range(len(text)) for s in stops if s.startswith(text[i:]))
    return next(starts, len(text))
