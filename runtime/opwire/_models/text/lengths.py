"""Bound a text's number of tokens from below, far sooner than it can be encoded."""

from collections.abc import Iterable

import numpy as np

from opwire._models.text.sentence_pieces import SPACE
from opwire._tensors.spec import Array

_CHARACTER_BYTES = 4  # at most, which is what the token for an unknown one covers


def byte_shares(spellings: Iterable[bytes]) -> Array:
    """The least part of a token that each byte takes: 0 for one that no token has."""
    tokens = list(spellings)
    lengths = np.array([len(token) for token in tokens])
    longest = np.zeros(256, lengths.dtype)
    spelled = np.frombuffer(b"".join(tokens), np.uint8)
    np.maximum.at(longest, spelled, lengths.repeat(lengths))
    return np.asarray((longest > 0) / np.maximum(longest, _CHARACTER_BYTES))


def fewest_tokens(text: str, shares: Array) -> int:
    data = text.replace(SPACE, "").encode()  # which SentencePiece reads as a space
    return int(sum(data.count(byte) * shares[byte] for byte in set(data)))
