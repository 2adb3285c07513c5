"""Read SentencePiece's `tokenizer.model`, a protobuf message, for its few fields."""

import struct
from collections import defaultdict
from io import BytesIO
from pathlib import Path
from typing import Any, NamedTuple

from opwire._base.files import parsing
from opwire._convert.reading import read_bytes, refusal
from opwire._models.text.vocabulary import TokenType

# Field numbers of ModelProto and the messages in it.
_PIECES, _TRAINER, _NORMALIZER = 1, 2, 3
_PIECE_TEXT, _PIECE_SCORE, _PIECE_TYPE = 1, 2, 3
_TRAINER_ALGORITHM = 3
_CHARACTER_MAP, _ADDS_SPACE, _COLLAPSES_SPACES = 2, 3, 4

_UNIGRAM, _BPE = 1, 2
_VARINT, _FIXED64, _SIZED, _FIXED32 = 0, 1, 2, 5


class Token(NamedTuple):
    text: str
    type: TokenType  # GGUF took its numbers from SentencePiece
    score: float = 0.0


def read_sentencepiece(path: Path) -> tuple[list[Token], bool]:
    """The pieces, and whether a space is added in front of the text."""
    with parsing(path):
        model: defaultdict[int, list[bytes]] = defaultdict(list)
        for number, value in _fields(read_bytes(path)):
            model[number].append(value)
        pieces = [_piece(dict(_fields(piece))) for piece in model[_PIECES]]
        trainer = dict(_fields(b"".join(model[_TRAINER])))
        normalizer = dict(_fields(b"".join(model[_NORMALIZER])))
        if not (pieces and trainer and normalizer):
            raise ValueError("not a whole SentencePiece model")
    if trainer.get(_TRAINER_ALGORITHM, _UNIGRAM) != _BPE:
        raise refusal(path, "a SentencePiece model that is not BPE")
    if normalizer.get(_CHARACTER_MAP) or normalizer.get(_COLLAPSES_SPACES, True):
        raise refusal(path, "a SentencePiece model that normalizes text")
    return pieces, bool(normalizer.get(_ADDS_SPACE, True))


def _piece(fields: dict[int, Any]) -> Token:
    score = fields.get(_PIECE_SCORE, bytes(4))
    if len(score) != 4:
        raise ValueError("a score is not a float")
    kind = TokenType(fields.get(_PIECE_TYPE, TokenType.NORMAL))
    if kind == TokenType.USER_DEFINED:  # in GGUF, that is for tokens added later
        kind = TokenType.NORMAL
    return Token(fields[_PIECE_TEXT].decode(), kind, *struct.unpack("<f", score))


def _fields(message: bytes) -> list[tuple[int, Any]]:
    """Yield each protobuf field's number, and its value as an integer or as bytes."""
    stream = BytesIO(message)
    fields: list[tuple[int, Any]] = []
    while stream.tell() < len(message):
        number, wire_type = divmod(_varint(stream), 8)
        if wire_type == _VARINT:
            fields.append((number, _varint(stream)))
            continue
        if wire_type not in (_SIZED, _FIXED32, _FIXED64):
            raise ValueError("not a SentencePiece model")
        size = {_FIXED32: 4, _FIXED64: 8}.get(wire_type) or _varint(stream)
        if size > len(message) - stream.tell():
            raise ValueError("not a whole SentencePiece model")
        fields.append((number, stream.read(size)))
    return fields


def _varint(stream: BytesIO) -> int:
    value = shift = 0
    while shift < 64 and (byte := stream.read(1)):
        value |= (byte[0] & 0x7F) << shift
        if byte[0] < 0x80:
            return value
        shift += 7
    raise ValueError("not a whole SentencePiece model")
