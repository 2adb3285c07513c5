"""Changes to how one value is stored: its encoding, its length and its wrappers."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from ..._model.equivalence import Domains, are_equivalent
from ..._model.expressions import Expression, Variable, substituted
from ..._model.numbers import BitField, Escaped, Mapped, Varint
from ..._model.schema import Field, Schema, Union, number_of
from ..._model.types import Float, Integer, Rest, Until
from ..._wires.layout import Part
from ..._wires.steps import Blob, Boolean, Call, Frame, Maybe, Repeat, Step, Text

Wrapper = Repeat | Maybe | Frame


def widens(old: object, new: object) -> bool:
    """Whether `new` is `old`, or a number that reads all of its bytes the same."""
    if not isinstance(old, Integer) or not isinstance(new, Integer):
        return old == new
    holds_all = old.bounds[0] in new.bounds and old.bounds[-1] in new.bounds
    match old.encoding, new.encoding:
        case Varint(), Varint():
            return old.encoding == new.encoding and holds_all
        case BitField(), BitField():  # if it grows, the next bits were zero
            return holds_all and (not old.is_signed or old.bits == new.bits)
        case Escaped(first, escapes) as was, Escaped() as now:
            is_extended = now.escapes[: len(escapes)] == escapes
            return is_extended and (first, was.least) == (now.first, now.least)
        case Mapped(stored, unit, plus, is_zigzag), Mapped(wider):
            is_same = new.encoding == Mapped(wider, unit, plus, is_zigzag)
            return is_same and holds_all and widens(stored, wider)
    return old == new


@dataclass(frozen=True, slots=True)
class Scope:
    """Compares the steps of one record, whose expressions may read its fields."""

    old: Schema
    new: Schema
    # What each new variable is in an old file: an old one, or a number.
    origins: Mapping[Variable, Expression] = field(default_factory=dict)
    domains: Domains = field(default_factory=dict)  # of the old ones

    def are_alike(self, old: Step, new: Step) -> bool:
        """Whether `new` reads what `old` stores, apart from any items."""
        match old, new:
            case Repeat(item, Until(before)), Repeat(other, Until(after)):
                return _tag(self.old, item, before) == _tag(self.new, other, after)
            case Repeat(), Repeat():
                is_same_kind = (old.key is None) == (new.key is None)
                if old.is_array != new.is_array:  # only a list heeds `takes`
                    is_same_kind &= old.most_taken == new.most_taken
                return is_same_kind and self.agree(old.count, new.count)
            case Text(), Text() if old.is_filled != new.is_filled:
                return False
            case (Text(a), Text(b)) | (Blob(a), Blob(b)):
                return self.agree(a, b)
            case Maybe(), Maybe():
                return self.agree(old.presence, new.presence, as_truth=True)
            case Frame(), Frame():
                return self.agree(old.size, new.size)
            case Boolean(), Boolean():
                return True  # a bit is told from a byte by its word
        return widens(old, new)

    def is_respelled(self, old: Field, new: Field) -> bool:
        """Whether their expressions differ in more than the names of fields."""
        now = new.with_expressions(self._in_old_names)
        return old.expressions() != now.expressions()

    def _in_old_names(self, expression: Expression) -> Expression:
        unknown = Variable("(in no old file)")
        return substituted(expression, lambda each: self.origins.get(each, unknown))

    def agree(self, old: object, new: object, as_truth: bool = False) -> bool:
        """Compare two lengths, sizes, tags or conditions, stored or computed."""
        if not isinstance(old, Expression) or not isinstance(new, Expression):
            return widens(old, new)
        return are_equivalent(old, self._in_old_names(new), self.domains, as_truth)


def _tag(schema: Schema, union: Step, variant: str) -> int | None:
    assert isinstance(union, Call)
    declared = schema.types[union.name]
    assert isinstance(declared, Union)
    return number_of(declared, variant)


def unframed(old: Step, new: Step) -> tuple[Step, Step]:
    """Take text or bytes out of a sized part that they fill, if the other has none."""

    def plain(step: Step, other: Step) -> Step:
        match step, other:
            case Frame((Text(Rest()) | Blob(Rest())) as run, size), Text() | Blob():
                return replace(run, length=size)
        return step

    return plain(old, new), plain(new, old)


def is_same_constant(old: Part, new: Part) -> bool:
    """Whether both are constants with the same bytes, whatever their types."""
    return old.constant is not None and old.constant == new.constant


def rule_for(old: Step, new: Step) -> str:
    match old, new:
        case (Integer(), Integer()) if {type(old.encoding), type(new.encoding)} & {
            Mapped,
            Escaped,
        }:
            return "encoding-changed"
        case (Integer(a), Integer(b)) | (Float(a), Float(b)) if a != b:
            return "width-changed"
        case Integer(), Integer() if old.is_signed != new.is_signed:
            return "sign-changed"
        case (Integer(), Integer()) | (Float(), Float()) | (Boolean(), Boolean()):
            return "encoding-changed"
        case (Text(), Text()) | (Blob(), Blob()) | (Frame(), Frame()):
            return "length-changed"
        case Repeat(), Repeat() if old.is_array == new.is_array:
            is_same_kind = (old.key is None) == (new.key is None)
            return "length-changed" if is_same_kind else "container-changed"
        case Maybe(_, was), Maybe(_, now) if isinstance(was, Expression) or isinstance(
            now, Expression
        ):
            return "condition-changed"
    is_wrapped = isinstance(old, Wrapper) or isinstance(new, Wrapper)
    return "container-changed" if is_wrapped else "type-changed"


def spelled(part: Part) -> str:
    """A field's type, with what else decides how it is stored."""
    type_, given = part.field.type, part.field.expressions()
    if part.word:
        return f"{type_} in a {part.word}"
    if part.field.is_derived:
        return f"a derived {type_}"
    words = {"count": "counted by", "size": "of size", "tag": "tagged by", "if": "if"}
    clauses = (f"{word} {given[key]}" for key, word in words.items() if key in given)
    return " ".join([str(type_), *clauses])
