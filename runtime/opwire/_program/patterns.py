"""`replace_pattern`: replace each occurrence of some ops by others."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import islice

import opwire_graph as ir
from opwire._base.errors import DTypeMismatch, ErrorContext, InvalidInput, ShapeMismatch
from opwire._plan.wiring import Step, Wiring
from opwire._program.builder import renaming
from opwire._program.matching import Match, matches, op_class
from opwire._program.operands import NEW
from opwire._program.program import Program, value_specs, with_steps
from opwire._program.tracing import (
    Body,
    Function,
    Pattern,
    Replacer,
    parameter_count,
    trace,
)
from opwire._program.value import Value
from opwire._tensors.spec import TensorSpec

_SKETCH_LENGTH = 720  # which many numbers divide
_SKETCH_SPECS = 64  # of the program's own, beside one of each rank


def replace_pattern(
    program: Program,
    pattern: Function,
    replacement: Function,
    *,
    specs: Sequence[TensorSpec] | None = None,
) -> Program:
    """Replace each match of `pattern(b, *values)` by `replacement(b, *values)`.

    Both are written with the builder `b`, and return a value or a tuple. Matches do not
    overlap, and one whose inner value has another reader is left alone, as is one for
    which `replacement` returns None. `specs` are examples of the pattern's values, for
    a pattern that cannot be built on arbitrary ones.
    """
    edit = _Edit(program, value_specs(program))
    with ErrorContext(program.name):
        count = parameter_count(pattern, "pattern")
        if count < 1 or parameter_count(replacement, "replacement") not in (count, 0):
            raise InvalidInput(
                "both functions must take a builder, then the same number of values"
            )
        finder = _Finder(program, edit.body, pattern, count, specs)
        for step in program._wiring.steps:
            for traced, match in finder.matches_at(step):
                with ErrorContext(None, str(step)):
                    if edit.replace(step, traced, match, replacement):
                        break
        return edit.finish()


class _Finder:
    """Finds the matches of a pattern's function.

    The ops that it adds may depend on its operands' specs, as a kernel size does. So it
    is first traced on made-up specs, for sketches of its wiring. Where one of those
    matches, it is traced again on the specs found, and must then match exactly.
    """

    def __init__(
        self,
        program: Program,
        body: Body,
        function: Function,
        count: int,
        examples: Sequence[TensorSpec] | None,
    ) -> None:
        self._inputs, self._body, self._function = program.inputs, body, function
        self._traced: dict[tuple[TensorSpec, ...], Pattern | None] = {}
        if examples is None:
            made_up = [TensorSpec([_SKETCH_LENGTH] * rank) for rank in (2, 1, 3, 4, 5)]
            own = islice(dict.fromkeys(body.specs.values()), _SKETCH_SPECS)
            trials = [[spec] * count for spec in (*made_up, *own)]
        elif [type(spec) for spec in examples] == [TensorSpec] * count:
            trials = [list(examples)]
        else:
            raise InvalidInput(f"specs must be {count} TensorSpecs, one for each value")
        self._sketches = self._sketch(trials)

    def _sketch(self, trials: list[list[TensorSpec]]) -> dict[type, list[Pattern]]:
        """The distinct sketches, by the class of their last op."""
        distinct, errors = {}, []
        for specs in trials:
            try:
                sketch = trace(self._function, specs, self._inputs, sketch=True)
            except Exception as error:  # the function may assume any rank
                errors.append(error)
                continue
            steps = sketch.body.makers.values()
            distinct[*[(op_class(step.op), step.inputs) for step in steps]] = sketch
        if not distinct:
            if isinstance(errors[0], ShapeMismatch | DTypeMismatch):
                errors[0].remediation = "give replace_pattern example `specs`"
            raise errors[0]
        sketches = defaultdict(list)
        for sketch in distinct.values():
            sketches[op_class(sketch.body.makers[sketch.root].op)].append(sketch)
        return sketches

    def matches_at(self, step: Step) -> Iterator[tuple[Pattern, Match]]:
        for root in step.outputs:
            for specs in self._candidates(step, root):
                if traced := self._trace(specs):
                    for match in matches(traced, self._body, root, exact=True):
                        if self._specs_of(traced, match) == specs:
                            yield traced, match

    def _candidates(self, step: Step, root: str) -> Iterator[tuple[TensorSpec, ...]]:
        seen = set()
        for sketch in self._sketches.get(op_class(step.op), ()):
            for match in matches(sketch, self._body, root, exact=False):
                if (specs := self._specs_of(sketch, match)) and specs not in seen:
                    seen.add(specs)
                    yield specs

    def _specs_of(self, pattern: Pattern, match: Match) -> tuple[TensorSpec, ...]:
        if not match.values.keys() >= {*pattern.parameters}:
            raise InvalidInput("the pattern reads a parameter only for its shape")
        specs = []
        for name in pattern.parameters:
            spec = self._body.specs[match.values[name]]
            shape = (*spec.shape[:-2], *spec.shape[:-3:-1])
            specs.append(
                TensorSpec(shape, spec.dtype) if name in match.transposed else spec
            )
        return tuple(specs)

    def _trace(self, specs: tuple[TensorSpec, ...]) -> Pattern | None:
        if specs not in self._traced:
            self._traced[specs] = None
            with suppress(Exception):  # then the function is not for such values
                self._traced[specs] = trace(self._function, specs, self._inputs)
        return self._traced[specs]


class _Edit:
    """The replacements so far. Each takes the place of its match's last step."""

    def __init__(self, program: Program, specs: dict[str, TensorSpec]) -> None:
        steps = program._wiring.steps
        makers = {name: step for step in steps for name in step.outputs}
        self.body = Body(makers, specs, program.constants)
        self._program = program
        self._readers = defaultdict(list)
        for step in steps:
            for name in step.inputs:
                self._readers[name].append(step)
        self._builder = Replacer(program.name, program.inputs, specs)
        self._replaced: dict[Step, Sequence[Step]] = {}
        self._aliases: dict[str, str] = {}  # for results that were replaced by operands

    def replace(
        self, root: Step, pattern: Pattern, match: Match, function: Function
    ) -> bool:
        makers = self.body.makers
        names = (match.values[n] for n in pattern.body.makers if n in match.values)
        matched = {makers[name] for name in names if name in makers}
        results = [match.values[name] for name in pattern.results]
        operands = [match.values[name] for name in pattern.parameters]
        if not self._is_separable(root, matched, operands, results):
            return False
        b, first = self._builder, len(self._builder._steps)
        values, b.transposed = [b._values[name] for name in operands], {}
        for index, name in enumerate(pattern.parameters):
            if name in match.transposed:
                stored, values[index] = values[index], b.swapaxes(values[index], -1, -2)
                b.transposed[values[index]] = stored
        if (new := b.call(function, values)) is None:
            return False
        self._check(results, new)
        self._replaced |= dict.fromkeys(matched, ())
        self._replaced[root] = self._named(b._steps[first:], results, new)
        return True

    def _is_separable(
        self, root: Step, matched: set[Step], operands: list[str], results: list[str]
    ) -> bool:
        """Whether only the results leave these steps, and none before the last step."""
        if any(step in self._replaced for step in matched) or len({*results}) < len(
            results
        ):
            return False
        for name in (name for step in matched for name in step.outputs):
            outside = (step for step in self._readers[name] if step not in matched)
            if name in operands:
                return False
            if name in results:
                if any(step.index < root.index for step in outside):
                    return False
            elif name in self._program.outputs or any(outside):
                return False
        return True

    def _check(self, results: list[str], new: list[Value]) -> None:
        wanted, found = [self.body.specs[n] for n in results], [x.spec for x in new]
        if found != wanted:
            shapes = [[spec.shape for spec in specs] for specs in (wanted, found)]
            raise (DTypeMismatch if shapes[0] == shapes[1] else ShapeMismatch)(
                f"the replacement gives {', '.join(map(str, found))}, expected "
                + ", ".join(map(str, wanted)),
                expected=wanted,
                actual=found,
            )

    def _named(
        self, steps: list[Step], results: list[str], new: list[Value]
    ) -> list[Step]:
        """The steps that lead to `new`, which takes the names of the `results`."""
        made = {name for step in steps for name in step.outputs}
        renamed, views = dict[str, str](), []
        for name, value in zip(results, new, strict=True):
            if value.name in made and value.name not in renamed:
                renamed[value.name] = name
            elif name in self._program.outputs:
                identity = ir.Permute(range(value.ndim))
                views.append(Step(NEW, identity, (value.name,), (name,)))
            else:
                source = renamed.get(value.name, value.name)
                self._aliases[name] = self._aliases.get(source, source)
        named = tuple(renaming(step, renamed) for step in steps + views)
        needed = Wiring(named, (), ()).needed_for(results)
        return [replace(step, index=NEW) for step in needed]

    def finish(self) -> Program:
        if not self._replaced:
            return self._program
        b, program = self._builder, self._program
        steps: Iterable[Step] = (
            renaming(new, self._aliases)
            for old in program._wiring.steps
            for new in self._replaced.get(old, (old,))
        )
        program = replace(program, weights={**program.weights, **b._weights})
        return with_steps(program, steps, constants=b._constants, inputs=b._inputs)
