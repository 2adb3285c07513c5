"""Rewrite a stored file from one schema to another, or refuse."""

from collections.abc import Callable, Collection

from .._base.problems import UserError
from .codec import Codec, complaint
from .translation import Translation

_MOST_SHOWN = 10


def migrate(
    data: bytes,
    file: str,
    old: Codec,
    new: Codec,
    drop: Collection[str],
    lenient: bool,
    warn: Callable[[str], None],
) -> bytes:
    """`drop` names the removed fields whose values may go."""
    try:
        value = old.decode_exactly(data, lenient=lenient)
    except ValueError as error:
        advice = f" (it reads as {new.schema.file}; is it migrated already?)"
        problem = complaint(error) + advice * new.accepts(data)
        raise UserError(f"{file}: {problem}") from None

    translation = Translation(old.schema, new.schema, value)
    problems = [str(mismatch) for mismatch in translation.mismatches[:_MOST_SHOWN]]
    if (more := len(translation.mismatches) - _MOST_SHOWN) > 0:
        problems.append(f"and {more:,} more values that do not fit")
    problems += [
        f"{loss}; declare its new name with `was`, or allow it with --drop {path}"
        for path, loss in translation.dropped.items()
        if path not in drop
    ]
    unknown, outside = old.unread(data)
    if outside and "outside" not in drop:
        problems += outside
        problems.append(
            "a rewrite would lose those bytes, which may be a header or weights; if "
            "nothing needs them, give --drop outside"
        )
    if unknown and not lenient:
        problems.append(f"{unknown}, and would be lost; --lenient lets it go")
    if not problems:
        if translation.has_single_nan and not old.is_all_of(data, value):
            warn(f"{file}: any signalling NaN in an f32 becomes a quiet one")
        try:
            return new.encode(translation.value)
        except ValueError as error:
            problems.append(str(error))
    raise UserError("\n".join(f"{file}: {problem}" for problem in problems))
