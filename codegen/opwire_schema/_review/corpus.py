"""Try a user's own stored files under both schemas."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from .._base.problems import UserError
from .._base.text import read_bytes
from .._data.codec import Codec
from .._data.paths import keys_of, spell
from .._data.stored import read_stored
from .witnesses import read_both_ways


@dataclass(frozen=True, slots=True)
class Verdict:
    file: str
    status: Literal["safe", "wire", "silent", "invalid"]
    message: str


def judge_corpus(paths: Iterable[Path], old: Codec, new: Codec) -> list[Verdict]:
    return [_judge(file, old, new) for file in _files(paths)]


def _files(paths: Iterable[Path]) -> Iterator[Path]:
    for path in paths:
        if not path.is_dir():
            yield path
        elif found := sorted(file for file in path.rglob("*") if file.is_file()):
            yield from found
        else:
            raise UserError(f"{path}: this folder holds no files to try")


def _judge(path: Path, old: Codec, new: Codec) -> Verdict:
    file, content = str(path), read_bytes(path)
    try:
        data = read_stored(content, file, old, None).data
        witness, misread = read_both_ways(data, old, new)
    except (ValueError, UserError) as error:
        return Verdict(file, "invalid", f"not valid under the old schema: {error}")
    if witness.error:
        return Verdict(file, "wire", witness.error)
    if not misread:
        return Verdict(file, "safe", "reads the same")
    more = f", and {len(misread) - 1:,} more" * (len(misread) > 1)
    return Verdict(file, "silent", f"misread at {spell(keys_of(misread[0]))}{more}")
