"""Rewrite a stored file from one schema to another, or refuse."""

from collections.abc import Collection
from dataclasses import replace
from functools import cached_property
from typing import TypeVar

from .._base.limits import BUFFER_NESTING
from .._base.problems import UserError
from .._model.matching import case_successors, successors
from .._model.reference_matching import meaning, repointed
from .._model.schema import (
    Case,
    Choice,
    Enum,
    Member,
    Record,
    Schema,
    Variant,
    cases_of,
    fields_of,
    is_absent,
    records_of,
)
from .._wires.interface import Data, Pieces
from . import carrying
from .carrying import Loss
from .codec import Buffer, Codec, complaint
from .nested import NestedCodecs
from .paths import differences, keys_of, spell
from .translation import Translation

_MOST_SHOWN = 10
_R = TypeVar("_R", bound=Record)


class Migration:
    """Converts old files. `drop` names the removed fields and Losses that may go."""

    def __init__(
        self,
        old: Codec,
        new: Codec,
        drop: Collection[str],
        lenient: bool,
        version: int | None = None,
        keeps_outside: bool = False,
    ) -> None:
        self._keeps_outside = keeps_outside
        self._nested = NestedCodecs(old.schema, new.schema)
        self._depth = 0  # of the FlatBuffers around the ones that it rewrites
        self._version = version
        self._old, self._new, self._drop, self._lenient = old, new, drop, lenient
        # The stand-in names of the variants that a lenient reader cannot carry over.
        self._unreadable: dict[str, str] = {}

    def is_done(self, data: Data) -> bool:
        if self._version is None:
            return self._is_new(data)
        is_new = (
            not self._new.fault_in(data)
            if self._old is self._new
            else self._is_new(data)
        )
        return is_new and self._new.version_of(data) == self._version

    def _is_new(self, data: Buffer) -> bool:
        """Whether a file's version or magic shows that the new schema wrote it."""
        old, new = self._old, self._new
        before, after = old.schema.version, new.schema.version
        if after and before and after.value > before.value:
            fault = old.fault_in(data)
            if fault and fault.kind == "newer_version":
                return not new.fault_in(data)
        has_new_magic = new.has_magic(data) and not old.has_magic(data)
        return has_new_magic and not new.fault_in(data)

    def rewrite(self, data: Data, file: str) -> tuple[Pieces, list[str]]:
        """The new bytes, and a warning for each kind of thing that they lack."""
        is_stream = self._new.schema.is_size_prefixed
        *messages, last = (
            carrying.split_messages(data, self._old) if is_stream else [data]
        )
        pieces: Pieces = []
        warnings = []
        for number, message in enumerate([*messages, last], 1):
            place = f"{file}: message {number}" if messages else file
            written, more = self._rewrite_one(message, place)
            pieces += (
                written if message is last else [carrying.padded_like(message, written)]
            )
            warnings += more
        return pieces, warnings

    def _rewrite_one(self, data: Buffer, file: str) -> tuple[Pieces, list[str]]:
        old, new, warnings = self._old, self._new, []
        if self._version is not None and self._is_new(data):
            old = new
        elif self._lenient and old.fault_in(data):
            old = self._widened
            if fault := old.fault_in(data):
                what = str(fault).partition("; lenient=True")[0]
                warnings.append(
                    f"{what}; --lenient replaces it, and any others like it"
                )
            else:
                warnings.append("it has numbers that only the new schema defines; kept")
        try:
            value = old.deserialize(data, self._lenient)
        except ValueError as error:
            advice = f" (it reads as {new.schema.file}; is it migrated already?)"
            problem = complaint(error) + advice * new.accepts(data)
            raise UserError(f"{file}: {problem}") from None

        translation = Translation(old.schema, self._kept, old.exact_form(value))
        if problems := self._losses(translation):
            raise UserError("\n".join(f"{file}: {problem}" for problem in problems))
        nested_warnings = self._rewrite_nested(translation, file)

        losses = [*carrying.carry(translation, old, new)]
        if old is not new:
            losses += self._repointed
        if not self._keeps_outside and old is not new:
            losses += carrying.second_message(value, old)
        if not old.is_written_back(value, data) and not old.fault_in(data):
            problem = "its varints have spare bytes, and what follows them would move"
            losses.append(Loss(None, problem, "spare-bytes", is_in_rewrite=True))
        try:
            migrated = new.from_form(translation.value)
            _refuse_dangling(migrated, new, file)
            losses += carrying.reorderings(migrated, new)
            pieces = new.serialize(migrated, self._version, self._drop)
        except ValueError as error:
            advice = "; --drop RECORD.FIELD lets its value go"
            problem = complaint(error) + advice * ("does not store it" in str(error))
            losses.append(Loss(None, problem, is_in_rewrite=True))
            pieces = []

        losses = [
            each for each in losses if not each.kind or each.kind not in self._drop
        ]
        if losses and self._may_stay(data, translation, losses):
            return [memoryview(data)], []
        lenient = [each for each in losses if self._lenient and each.kind == "unknown"]
        for each in lenient[:1]:
            warnings.append(f"{each}; --lenient drops it, and any others like it")
        # The first of each kind stands for the rest.
        refused = {e.kind or e.problem: e for e in reversed(losses)}
        problems = [
            f"{file}: {each}" + f"; --drop {each.kind} lets that go" * bool(each.kind)
            for each in reversed(refused.values())
            if not (lenient and each.kind == "unknown")
        ]
        if problems:
            raise UserError("\n".join(problems))
        return pieces, [f"{file}: {w}" for w in warnings] + nested_warnings

    @cached_property
    def _repointed(self) -> list[Loss]:
        """A Loss for each reference whose copied numbers would lead elsewhere."""
        return [
            Loss(None, f"{b.name} was {meaning(a)}, and is {meaning(b)}", "references")
            for a, b in repointed(self._old.schema, self._new.schema)
        ]

    def _may_stay(
        self, data: Buffer, translation: Translation, losses: list[Loss]
    ) -> bool:
        """Whether the file as it is has the migrated value, and so loses nothing."""
        new, head = self._new, self._new.schema.version
        if not all(each.is_in_rewrite for each in losses) or self._drop:
            return False
        try:
            meant, found = new.rounded(translation.value), new.decode(data)
        except ValueError:
            return False
        version = head.value if head and self._version is None else self._version
        return new.version_of(data) == version and not any(differences(meant, found))

    def _rewrite_nested(self, translation: Translation, file: str) -> list[str]:
        """Migrate each nested FlatBuffer whose table has changed. Return warnings."""
        warnings = []
        for nested, old, new in self._nested.changed_in(translation):
            place = f"{file}: in {spell(keys_of(nested.trail))}"
            if self._depth == BUFFER_NESTING:
                limit = f"FlatBuffers nest more than {BUFFER_NESTING} levels"
                raise UserError(f"{place}: {limit}, which is the limit")
            inner = Migration(
                old, new, self._drop, self._lenient, keeps_outside=self._keeps_outside
            )
            inner._nested, inner._depth = self._nested, self._depth + 1
            pieces, more = inner.rewrite(nested.data, place)
            nested.holder[nested.name] = b"".join(pieces).hex()
            warnings += more
        return warnings

    def _losses(self, translation: Translation) -> list[str]:
        problems = [
            str(replace(each, problem=self._unreadable.get(each.case, each.problem)))
            for each in translation.mismatches[:_MOST_SHOWN]
        ]
        if (more := len(translation.mismatches) - _MOST_SHOWN) > 0:
            problems.append(f"and {more:,} more values that do not fit")
        return problems + [
            f"{loss}; declare its new name with `was`, or allow it with --drop {path}"
            for path, loss in translation.dropped.items()
            if path not in self._drop
        ]

    @cached_property
    def _kept(self) -> Schema:
        """The new schema, less the dropped fields that the written version lacks."""
        schema = self._new.schema
        newest = schema.version.value if schema.version else 0
        version = newest if self._version is None else self._version

        def kept(record: _R) -> _R:
            gone = (f for f in record.fields if f"{record.name}.{f.name}" in self._drop)
            names = {field.name for field in gone if not field.is_in(version)}
            return replace(
                record, fields=(*(f for f in record.fields if f.name not in names),)
            )

        return schema.with_records(kept, imported=True)

    @cached_property
    def _widened(self) -> Codec:
        """The old schema with the new one's added cases, so that none falls back."""
        old, new = self._old.schema, self._new.schema
        types = dict(old.types)
        taken = {*types, *(r.name for each in types.values() for r in records_of(each))}
        for name, after in successors(old.types.values(), new.types.values()).items():
            before = types[name]
            if isinstance(before, Record) or isinstance(after, Record):
                continue
            if not before.fallback:
                continue
            if isinstance(before, Enum):
                names = {member.name for member in before.members}
                members = (
                    Member(name=self._name(case, names), at=before.at, value=number)
                    for number, case in _added(before, after).items()
                )
                types[name] = replace(before, members=(*before.members, *members))
            else:
                variants = (
                    Variant(
                        name=self._name(case, taken), at=before.at, tag=n, fields=()
                    )
                    for n, case in _added(before, after).items()
                )
                types[name] = replace(before, variants=(*before.variants, *variants))

        imports = tuple(
            replace(each, types={name: types[name] for name in each.types})
            for each in old.imports
        )
        return Codec(replace(old, types=types, imports=imports))

    def _name(self, case: Case, taken: set[str]) -> str:
        """The case's name if it can be kept, or else one that the new schema lacks."""
        name = case.name
        if name in taken or fields_of(case):
            name = f"{name}_unread_{len(self._unreadable)}"
            self._unreadable[name] = (
                f"this is the new schema's {case.name}, which --lenient would replace; "
                "add it to the old schema"
            )
        taken.add(name)
        return name


def _refuse_dangling(value: object, codec: Codec, file: str) -> None:
    try:
        codec.check_references(value)
    except ValueError as error:
        raise UserError(f"{file}: {error}") from None


def _added(old: Choice, new: Choice) -> dict[int, Case]:
    """The new cases whose numbers the old type could hold, but does not know."""
    known = cases_of(old)
    continued = {case.name for case in case_successors(old, new).values()}
    return {
        number: case
        for number, case in cases_of(new).items()
        if number in old.width.bounds and number not in known
        if case.name not in continued and not is_absent(new, case)
    }
