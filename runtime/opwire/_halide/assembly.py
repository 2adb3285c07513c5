"""Gather functions into a pipeline, and take a pipeline apart into functions."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeVar

import opwire_halide as hl
from opwire._base.errors import InvalidGraph
from opwire._base.trees import rewrite, walk
from opwire._halide.checks import SERIALIZATION_VERSION, validate
from opwire._halide.functions import NO_FUNC, Function, output_buffers
from opwire._halide.references import Name, callee, name_of, names_in
from opwire._halide.terms import Term

T = TypeVar("T")

HALIDE_VERSION = "21.0.0"


@dataclass(frozen=True, eq=False)
class _Origin:
    """What the functions of one opened pipeline share."""

    pipeline: hl.Pipeline
    _uses: list[object]


def functions_of(pipeline: hl.Pipeline) -> dict[str, Function]:
    """A pipeline's functions by name, to call, change and `assemble` again."""
    validate(pipeline)
    origin = _Origin(pipeline, [*pipeline.parameters, *pipeline.external_parameters])
    origin._uses.extend(pipeline.buffers)
    functions = {}
    for func in pipeline.funcs:
        functions[func.name] = function = _wrapped(func, origin)
        function._numbering = pipeline.func_names_in_order
        origin._uses.append(function)
    return functions


def assemble(
    *outputs: Function | hl.Func,
    using: Iterable[
        Function | hl.Func | hl.Parameter | hl.ExternalParameter | hl.Buffer
    ] = (),
) -> hl.Pipeline:
    """A valid pipeline with all that `outputs` reach, each part once and by name.

    Its `external_parameters` are the inputs that the caller must bind. `using` has the
    parts that are only named, by expressions that were built without terms.
    """
    parts = _Parts([*outputs, *using])
    names = [_content(output).name for output in outputs]
    reached = parts.reached_from(names)
    order = sorted(name for kind, name in reached if kind == "function")
    numbers = {name: number for number, name in enumerate(order)}
    functions = [reached[Name("function", name)] for name in order]

    def stored(kind: type[T]) -> list[T]:
        return [reached[n] for n in sorted(reached) if isinstance(reached[n], kind)]

    pipeline = hl.Pipeline(
        funcs=[_renumbered(f.func, f._numbering, numbers) for f in functions],
        output_names=names,
        requirements=[_renumbered(each, (), numbers) for each in parts.requirements],
        func_names_in_order=order,
        parameters=stored(hl.Parameter),
        external_parameters=stored(hl.ExternalParameter),
        buffers=stored(hl.Buffer),
        halide_version=HALIDE_VERSION,
        serialization_version=SERIALIZATION_VERSION,
        _unknown=parts.unknown,
    )
    validate(pipeline)
    return pipeline


class _Parts:
    """All that some functions use, by name."""

    def __init__(self, roots: Sequence[object]) -> None:
        self._named: dict[Name, list[Any]] = {}
        self._spares: dict[Name, list[Any]] = {}  # what came with an opened pipeline
        self.requirements: list[hl.Stmt] = []
        self.unknown: object = None  # what an opened file held beyond the schema
        for part, is_spare in _all_used(roots):
            if isinstance(part, _Origin):
                self.requirements += part.pipeline.requirements
                self.unknown = self.unknown or getattr(part.pipeline, "_unknown", None)
            elif not isinstance(part, Term):
                gives_way = is_spare and isinstance(part, hl.Parameter)
                table = self._spares if gives_way else self._named
                table.setdefault(name_of(_content(part)), []).append(part)

    def reached_from(self, outputs: Sequence[str]) -> dict[Name, Any]:
        """Missing parts are skipped, for validation to report where they are used."""
        reached: dict[Name, Any] = {}
        pending = [Name("function", name) for name in outputs]
        pending += _wanted_by(tuple(self.requirements), ())
        while pending:
            name = pending.pop()
            if name not in reached and (part := self._only(name)):
                reached[name] = part
                numbering = getattr(part, "_numbering", ())
                pending += _wanted_by(_content(part), numbering)
        return reached

    def _only(self, name: Name) -> Any:
        """A redefined function brings new output buffers, which replace the spares."""
        first, *others = self._named.get(name) or self._spares.get(name) or [None]
        if any(_content(other) != _content(first) for other in others):
            problem = f"two different {name.kind}s are called {name.name!r}"
            raise InvalidGraph(problem, remediation="rename one")
        return first


def _all_used(roots: Sequence[object]) -> Iterator[tuple[Any, bool]]:
    """Each part once, and whether it came with an opened pipeline."""
    seen, pending = {}, [(root, False) for root in reversed(roots)]
    while pending:
        part, is_spare = pending.pop()
        if id(part) not in seen:
            seen[id(part)] = part
            if isinstance(part, hl.Func):
                part = _wrapped(part)
                pending += [(each, True) for each in output_buffers(part.func)]
            yield part, is_spare
            uses = reversed(getattr(part, "_uses", ()))
            pending += [(each, isinstance(part, _Origin)) for each in uses]


def _content(part: object) -> Any:
    return part.func if isinstance(part, Function) else part


def _wanted_by(part: object, numbering: Sequence[str]) -> Iterator[Name]:
    for node in walk(part):
        yield from names_in(node)
        if name := callee(node, numbering):
            yield Name("function", name)


def _renumbered(part: T, numbering: Sequence[str], numbers: dict[str, int]) -> T:
    def renumber(node: Any) -> Any:
        name = callee(node, numbering)
        if name is None:
            # An index that meant nothing must not come to mean something.
            is_stray = getattr(node, "func_index", NO_FUNC) != NO_FUNC
            return replace(node, func_index=len(numbers)) if is_stray else None
        if node.func_index == NO_FUNC and name == getattr(part, "name", None):
            return None  # as Halide may leave a function's call to itself
        return replace(node, func_index=numbers.get(name, NO_FUNC))

    return rewrite(part, renumber)


def _wrapped(func: hl.Func, *origin: _Origin) -> Function:
    function = Function.__new__(Function)
    function.func, function._origin, function._uses = func, origin, [*origin]
    return function
