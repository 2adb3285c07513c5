"""Define functions and images, filled in with what Halide takes for "nothing"."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Self

import opwire_halide as hl
from opwire._base.errors import InvalidInput, UnknownValue
from opwire._halide.terms import Operand, Term, as_term, variable
from opwire._halide.types import INT32, TypeLike, as_type, item_size

NO_FUNC = -1  # as a `func_index`
OUTERMOST = "__outermost"  # the last of every list of loops

_NOTHING = hl.UndefinedExpr()
_INLINE = hl.LoopLevel("", -1, "")
_ROOT = hl.LoopLevel("", -1, "__root")


class Image:
    """An array to read from: an input that the caller binds, or an embedded buffer."""

    def __init__(self, name: str, type: TypeLike, dimensions: int) -> None:
        self._source: hl.ExternalParameter | hl.Buffer = hl.ExternalParameter(
            is_buffer=True, type=as_type(type), dimensions=dimensions, name=name
        )

    @classmethod
    def embedded(cls, buffer: hl.Buffer) -> Self:
        image = cls(buffer.name, buffer.type, buffer.dimensions)
        image._source = buffer
        return image

    def __call__(self, *coordinates: Operand) -> Term:
        source = self._source
        args = _coordinates(source.name, source.dimensions, coordinates)
        is_embedded = isinstance(source, hl.Buffer)
        call = hl.Call(
            source.name,
            [each.expr for each in args],
            hl.CallType.Image,
            NO_FUNC,
            image_name=source.name if is_embedded else "",
            param_name="" if is_embedded else source.name,
            type=source.type,
        )
        return Term(call, [source, *args], source.type)

    def min(self, dimension: int) -> Term:
        """The first coordinate of a dimension."""
        return self._bound("min", dimension)

    def extent(self, dimension: int) -> Term:
        return self._bound("extent", dimension)

    def _bound(self, which: str, dimension: int) -> Term:
        source = self._source
        if dimension not in range(source.dimensions):
            problem = f"{source.name} has {source.dimensions} dimensions"
            raise InvalidInput(f"{problem}, so no dimension {dimension}")
        if isinstance(source, hl.Buffer):
            return as_term(getattr(source.dims[dimension], which))
        name = f"{source.name}.{which}.{dimension}"
        return Term(variable(name, param_name=source.name), [source], INT32)


class Function:
    """A stage of a pipeline: `Function("f", [x, y], x + y)` is f(x, y) = x + y.

    Its methods change it in place, also for those that call it. So does assigning to
    `func`, which is all that will be stored, but for the numbers of other functions.
    """

    func: hl.Func
    _uses: list[object]
    _origin: Sequence[object] = ()  # the opened pipeline that it came from, if any
    _numbering: Sequence[str] = ()  # the names that its `func_index` fields stand for

    def __init__(self, name: str, args: Sequence[Term], *values: Operand) -> None:
        self._define(name, args, values)

    def redefine(self, args: Sequence[Term], *values: Operand) -> Self:
        """Give it other values, and with them a new, plain schedule."""
        self._define(self.func.name, args, values)
        return self

    def _define(
        self, name: str, args: Sequence[Term], values: Sequence[Operand]
    ) -> None:
        names = [getattr(as_term(arg).expr, "name", "") for arg in args]
        are_vars = [as_term(arg).expr for arg in args] == [*map(variable, names)]
        if not are_vars or len(set(names)) < len(names) or not values:
            problem = f"{name} needs a `var` of its own for each argument, and a value"
            raise InvalidInput(problem)
        terms = [as_term(value) for value in values]
        self.func = _func(name, names, terms)
        self._uses = [*terms, *output_buffers(self.func), *self._origin]

    def __call__(self, *coordinates: Operand) -> Any:
        """A term, or a tuple of them where the function has several values."""
        func = self.func
        args = _coordinates(func.name, len(func.args), coordinates)
        exprs, kind = [each.expr for each in args], hl.CallType.Halide
        unnamed = {"image_name": "", "param_name": ""}
        terms = tuple(
            Term(
                hl.Call(func.name, exprs, kind, NO_FUNC, index, type=type_, **unnamed),
                [self, *args],
                type_,
            )
            for index, type_ in enumerate(func.output_types)
        )
        return terms[0] if len(terms) == 1 else terms

    def compute_root(self) -> Self:
        """Compute all of it once, and not again in each place that calls it."""
        schedule = self.func.func_schedule
        schedule = replace(schedule, store_level=_ROOT, compute_level=_ROOT)
        self.func = replace(self.func, func_schedule=schedule)
        return self

    def split(self, loop: str, outer: str, inner: str, factor: int) -> Self:
        """Make two loops of one, the inner of `factor` steps. Any extent will do."""
        at, stage = self._find(loop), self.func.init_def.stage_schedule
        old = stage.dims[at]
        if factor < 1 or len({outer, inner, *self._loops()}) != len(stage.dims) + 2:
            problem = "a split needs two new names, and a factor of 1 or more"
            raise InvalidInput(f"{self.func.name}: {problem}")
        outer, inner = f"{old.var}.{outer}", f"{old.var}.{inner}"
        steps, tail = as_term(factor, INT32).expr, hl.TailStrategy.GuardWithIf
        both = replace(old, var=inner), replace(old, var=outer)
        return self._schedule(
            splits=(*stage.splits, hl.Split(old.var, outer, inner, steps, tail=tail)),
            dims=(*stage.dims[:at], *both, *stage.dims[at + 1 :]),
        )

    def run_as(self, loop: str, kind: hl.ForType) -> Self:
        """Make a loop parallel, or an inner one of a split vectorized or unrolled."""
        at, dims = self._find(loop), list(self.func.init_def.stage_schedule.dims)
        dims[at] = replace(dims[at], for_type=kind)
        return self._schedule(dims=dims)

    def _loops(self) -> list[str]:
        dims = self.func.init_def.stage_schedule.dims
        return [dim.var.rpartition(".")[2] for dim in dims]

    def _find(self, loop: str) -> int:
        if loop not in (loops := self._loops()[:-1]):
            problem = f"{self.func.name} has no loop {loop!r}"
            raise UnknownValue(problem, remediation=f"it has {', '.join(loops)}")
        return loops.index(loop)

    def _schedule(self, **changes: Any) -> Self:
        first = self.func.init_def
        stage = replace(first.stage_schedule, touched=True, **changes)
        self.func = replace(self.func, init_def=replace(first, stage_schedule=stage))
        return self

    def __repr__(self) -> str:
        return f"<Function {self.func.name}({', '.join(self.func.args)})>"


def output_buffers(func: hl.Func) -> list[hl.Parameter]:
    """Unconstrained, but for a dense innermost dimension."""
    free = hl.BufferConstraint(*[_NOTHING] * 5)
    dense = replace(free, stride=hl.IntImm(1, INT32))
    constraints = tuple(free if n else dense for n in range(len(func.args)))
    return [
        hl.Parameter(
            defined=True,
            is_buffer=True,
            type=type_,
            dimensions=len(func.args),
            name=name,
            host_alignment=item_size(type_),
            buffer_constraints=constraints,
        )
        for name, type_ in zip(  # where they differ in number, `validate` says so
            func.output_buffers_names, func.output_types, strict=False
        )
    ]


def _coordinates(name: str, count: int, given: Sequence[Operand]) -> list[Term]:
    if len(given) != count:
        raise InvalidInput(f"{name} takes {count} coordinates, not {len(given)}")
    return [as_term(each, INT32) for each in given]


def _func(name: str, args: list[str], values: list[Term]) -> hl.Func:
    stage = hl.StageSchedule(
        rvars=(),
        splits=(),
        dims=[hl.Dim(each) for each in (*args, OUTERMOST)],
        prefetches=(),
        fuse_level=hl.FuseLoopLevel(replace(_INLINE, locked=True), (), ()),
        fused_pairs=(),
    )
    definition = hl.Definition(
        is_init=True,
        predicate=as_term(True).expr,
        values=[value.expr for value in values],
        args=map(variable, args),
        stage_schedule=stage,
        specializations=(),
        source_location="",
    )
    schedule = hl.FuncSchedule(
        store_level=_INLINE,
        compute_level=_INLINE,
        hoist_storage_level=_INLINE,
        storage_dims=[hl.StorageDim(arg, _NOTHING, _NOTHING, _NOTHING) for arg in args],
        bounds=(),
        estimates=(),
        wrappers=(),
        ring_buffer=_NOTHING,
        memoize_eviction_key=_NOTHING,
    )
    parts = [f"{name}.{index}" for index in range(len(values))]
    return hl.Func(
        name=name,
        origin_name=name,
        output_types=[value.type for value in values],
        required_types=(),
        required_dims=-1,
        args=args,
        func_schedule=schedule,
        init_def=definition,
        updates=(),
        debug_file="",
        output_buffers_names=parts if len(parts) > 1 else [name],
        extern_arguments=(),
        extern_function_name="",
        extern_function_device_api=hl.DeviceAPI.Host,
        extern_proxy_expr=_NOTHING,
        trace_tags=(),
        frozen=True,
    )
