"""Rewrite a stored file from one schema to another, or refuse."""

from collections.abc import Collection
from dataclasses import replace
from functools import cached_property
from typing import TypeVar

from .._base.limits import BUFFER_NESTING
from .._base.problems import UserError
from .._model.matching import case_successors, successors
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
from .codec import Codec, complaint
from .nested import NestedCodecs
from .paths import keys_of, spell
from .translation import Translation

_MOST_SHOWN = 10
_R = TypeVar("_R", bound=Record)


class Migration:
    """`drop` names the removed fields whose values may go."""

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

    def _is_new(self, data: Data) -> bool:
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
            value = old.decode_exactly(data, lenient=self._lenient)
        except ValueError as error:
            advice = f" (it reads as {new.schema.file}; is it migrated already?)"
            problem = complaint(error) + advice * new.accepts(data)
            raise UserError(f"{file}: {problem}") from None

        translation = Translation(old.schema, self._kept, value)
        problems = self._losses(translation)
        nested_warnings = self._rewrite_nested(translation, file)
        unknown, outside = old.unread(data)
        outside = [] if "outside" in self._drop else outside
        if not self._keeps_outside and not all(each.is_understood for each in outside):
            problems += (each.message for each in outside)
            problems.append(
                "a rewrite would lose those bytes, which may be a header or weights; "
                "--keep-outside leaves them in place, and if nothing needs them, "
                "give --drop outside"
            )
        if unknown and self._lenient:
            warnings.append(f"{unknown}; --lenient drops it, and any others like it")
        elif unknown:
            problems.append(f"{unknown}, and would be lost; --lenient lets it go")
        if not problems:
            if translation.has_single_nan and not old.is_all_of(data, value):
                warnings.append("any signalling NaN in an f32 becomes a quiet one")
            try:
                written = new.encode(translation.value, self._version)
                pieces: Pieces = [written]
                if outside:
                    pieces = new.with_outside(written, old, data)
                return pieces, [f"{file}: {w}" for w in warnings] + nested_warnings
            except ValueError as error:
                advice = "; --drop RECORD.FIELD lets its value go"
                problems.append(
                    f"{error}{advice * ('does not store it' in str(error))}"
                )
        raise UserError("\n".join(f"{file}: {problem}" for problem in problems))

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
        """Its own, if it can be carried over, or else one that the new schema lacks."""
        name = case.name
        if name in taken or fields_of(case):
            name = f"{name}_unread_{len(self._unreadable)}"
            self._unreadable[name] = (
                f"this is the new schema's {case.name}, which --lenient would replace; "
                "add it to the old schema"
            )
        taken.add(name)
        return name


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
