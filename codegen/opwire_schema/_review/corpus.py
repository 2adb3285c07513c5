"""Try a user's own stored files under both schemas."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path
from typing import Literal, TypeAlias, TypeVar

from .._base.problems import UserError
from .._base.text import read_mapped
from .._data.carrying import split_messages
from .._data.codec import Buffer, Codec
from .._data.nested import NestedCodecs
from .._data.paths import keys_of, spell
from .._data.stored import read_stored
from .._data.translation import Translation
from .._data.unknown import describe_unknown
from .._model.matching import successors
from .._model.schema import Record, Schema
from .._wires.interface import Data
from .lock.names import record_pairs
from .rules.comparison import Comparison
from .witnesses.search import read_both_ways

_R = TypeVar("_R", bound=Record)


@dataclass(frozen=True, slots=True)
class Verdict:
    file: str
    status: Literal["safe", "wire", "silent", "invalid"]
    message: str


# Takes a file's name, its content, and whether that is hex, if known.
Judge: TypeAlias = Callable[[str, Data, bool | None], Verdict]


def judge_corpus(paths: Iterable[Path], old: Codec, new: Codec) -> list[Verdict]:
    judge = judge_for(old, new)
    return [judge(str(file), read_mapped(file), None) for file in _files(paths)]


def judge_for(old: Codec, new: Codec) -> Judge:
    without_appended = cache(lambda: Codec(_without_appended(old, new)))
    nested = NestedCodecs(old.schema, new.schema)
    return partial(_judge, old, new, without_appended, nested)


def _without_appended(old: Codec, new: Codec) -> Schema:
    """The new schema, but for the fields in slots past the end of their old table."""
    appended = set()
    for was, now in record_pairs(Comparison(old.schema, new.schema)):
        end = max((part.slots.stop for part in old.layout.parts_of(was)), default=0)
        kept = {field.name for field in successors(was.fields, now.fields).values()}
        appended |= {
            (now.name, part.field.name)
            for part in new.layout.parts_of(now)
            if part.slots and part.slots[0] >= end and part.field.name not in kept
        }

    def cut(record: _R) -> _R:
        fields = (f for f in record.fields if (record.name, f.name) not in appended)
        return replace(record, fields=tuple(fields))

    return new.schema.with_records(cut, imported=True)


def _files(paths: Iterable[Path]) -> Iterator[Path]:
    for path in paths:
        if not path.is_dir():
            yield path
        elif found := sorted(
            file
            for file in path.rglob("*")
            if file.is_file()
            and not any(part.startswith(".") for part in file.relative_to(path).parts)
        ):
            yield from found
        else:
            raise UserError(f"{path}: this folder holds no files to try")


def _judge_nested(
    file: str, value: object, old: Codec, new: Codec, codecs: NestedCodecs
) -> Verdict | None:
    """The verdict on the first nested FlatBuffer that no longer reads the same."""
    records = (r for each in (new.schema, *new.schema.imports) for r in each.records())
    has_any = any(field.nested for each in records for field in each.fields)
    pending, seen = [("", value, old, new)] if has_any else [], set()
    for outer, value, old, new in pending:  # which grows meanwhile
        translation = Translation(old.schema, new.schema, value)
        for nested, before, after in codecs.changed_in(translation):
            if (key := (before, nested.data)) in seen:
                continue
            seen.add(key)
            place = f"{outer}in {spell(keys_of(nested.trail))}: "
            try:
                witness, misread = read_both_ways(nested.data, before, after)
            except ValueError as error:
                problem = f"not valid under the old schema: {place}{error}"
                return Verdict(file, "invalid", problem)
            if witness.error:
                return Verdict(file, "wire", place + witness.error)
            if misread:
                problem = f"{place}misread at {spell(keys_of(misread[0]))}"
                return Verdict(file, "silent", problem)
            pending.append((place, witness.old, before, after))
    return None


def _judge(
    old: Codec,
    new: Codec,
    without_appended: Callable[[], Codec],
    nested: NestedCodecs,
    file: str,
    content: Data,
    is_hex: bool | None,
) -> Verdict:
    """The verdict on a file. For a stream, that on its first message that breaks."""
    try:
        messages = split_messages(read_stored(content, file, old, is_hex).data, old)
    except UserError as error:
        return Verdict(file, "invalid", f"not valid under the old schema: {error}")
    for number, data in enumerate(messages, 1):
        verdict = _judge_message(old, new, without_appended, nested, file, data)
        if verdict.status != "safe":
            place = f"message {number}: " * (len(messages) > 1)
            return replace(verdict, message=place + verdict.message)
    return verdict


def _judge_message(
    old: Codec,
    new: Codec,
    without_appended: Callable[[], Codec],
    nested: NestedCodecs,
    file: str,
    data: Buffer,
) -> Verdict:
    try:
        witness, misread = read_both_ways(data, old, new)
    except (ValueError, UserError) as error:
        return Verdict(file, "invalid", f"not valid under the old schema: {error}")
    if witness.error:
        return Verdict(file, "wire", witness.error)
    if verdict := _judge_nested(file, witness.old, old, new, nested):
        return verdict
    if not misread:
        return Verdict(file, "safe", "reads the same")
    if unknown := describe_unknown(old.deserialize(data)):
        _, misread = read_both_ways(data, old, without_appended())
        if not misread:
            return Verdict(file, "safe", f"is newer than the old schema ({unknown})")
    more = f", and {len(misread) - 1:,} more" * (len(misread) > 1)
    return Verdict(file, "silent", f"misread at {spell(keys_of(misread[0]))}{more}")
