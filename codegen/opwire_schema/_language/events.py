"""Run a YAML parser, and say what is wrong with a text that it refuses."""

from collections.abc import Callable, Iterator
from typing import Any, TypeVar

import yaml

from .._base.problems import Location, Problem, SourceError
from .._base.text import location_after

_T = TypeVar("_T")

_LIBYAML = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
_READ_TWICE_UP_TO = 1 << 18  # characters
_TAB = r"'\t'"


def read_events(text: str, file: str, read: Callable[[Iterator[yaml.Event]], _T]) -> _T:
    """What `read` makes of the events of `text`.

    libyaml is ten times as fast as PyYAML's own parser, and takes a tab after a value.
    That one gets a second try, since it takes `{a:[1]}` and explains faults better.
    """
    if stray := yaml.reader.Reader.NON_PRINTABLE.search(text):
        message = (
            f"character U+{ord(stray[0]):04X} is not allowed in YAML; "
            "remove it, or save the file as UTF-8"
        )
        at = location_after(text[: stray.start()], file)
        raise SourceError([Problem(at, message)])
    problems: list[Problem] = []
    for parser in _LIBYAML, yaml.SafeLoader:
        try:
            return read(_events(parser(text)))
        except yaml.MarkedYAMLError as error:
            at = location_of(error.problem_mark or error.context_mark, file)
            if (
                problems
                and _TAB in str(error.problem)
                and at.line < problems[0].at.line
            ):
                break  # that tab was harmless
            nearby = text.split("\n", at.line)[max(at.line - 2, 0) : at.line]
            advice = _advice(error, "".join(nearby))
            problems = [Problem(at, f"not valid YAML: {error.problem}{advice}")]
        if len(text) > _READ_TWICE_UP_TO:
            break
    raise SourceError(problems)


def location_of(mark: Any, file: str) -> Location:
    return Location(file, mark.line + 1, mark.column + 1)


def _events(parser: Any) -> Iterator[yaml.Event]:
    try:
        yield from iter(parser.get_event, None)
    except (ValueError, OverflowError):  # PyYAML leaves these to `chr` and `int`
        problem = "this number is too large for an escape or a directive"
        raise yaml.MarkedYAMLError(None, None, problem, parser.get_mark()) from None


def _advice(error: yaml.MarkedYAMLError, nearby: str) -> str:
    problem = error.problem or ""
    if _TAB in problem or "tab character" in problem:
        return "; YAML does not take tabs, so indent with spaces"
    if "\N{NO-BREAK SPACE}" in nearby:
        return "; this line or the last has a no-break space; type a plain one"
    if "cannot start any token" in problem:
        return "; indent with spaces, and quote text that starts with @, ` or %"
    if "mapping values are not allowed" in problem:
        return "; check the indentation, and quote text that holds ': '"
    if "but got '?'" in problem:
        return "; inside { } or [ ], quote text that holds '?'"
    if error.context and error.context_mark:
        return f" ({error.context} from line {error.context_mark.line + 1})"
    return ""
