"""Pair merging, the algorithm under both byte-level BPE and SentencePiece."""

import heapq
from collections.abc import Callable


def merge_pairs(text: str, rank: Callable[[str, str], float | None]) -> list[str]:
    """Starting from characters, join the neighbours of lowest rank until none has one.

    The leftmost pair wins a tie. The time is O(n log n), since SentencePiece merges a
    whole prompt at once.
    """
    size = len(text)
    pieces = list(text)  # by where each starts; empty once joined to its left
    previous = list(range(-1, size))
    candidates: list[tuple[float, int, int, int]] = []  # rank, start, middle, end

    def offer(start: int, middle: int) -> None:
        if start >= 0 and middle < size:
            found = rank(pieces[start], pieces[middle])
            if found is not None:
                end = middle + len(pieces[middle])
                heapq.heappush(candidates, (found, start, middle, end))

    for start in range(size - 1):
        offer(start, start + 1)
    while candidates:
        _, start, middle, end = heapq.heappop(candidates)
        if len(pieces[start]) != middle - start or len(pieces[middle]) != end - middle:
            continue  # one of the two has merged since the offer
        pieces[start], pieces[middle] = text[start:end], ""
        previous[end] = start
        offer(previous[start], start)
        offer(start, end)
    return [piece for piece in pieces if piece]
