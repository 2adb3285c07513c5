"""Find what would crash Halide, or load silently and fail later."""

from collections import Counter
from collections.abc import Iterator, Sequence
from graphlib import CycleError, TopologicalSorter
from itertools import islice
from typing import Any

import opwire_halide as hl
from opwire._base.errors import InvalidGraph
from opwire._base.trees import path_text, trails, walk
from opwire._halide.buffers import buffer_fault
from opwire._halide.functions import NO_FUNC, OUTERMOST
from opwire._halide.references import INDEXED, Name, callee, name_of, names_in
from opwire._halide.type_checks import type_faults
from opwire._halide.types import Types, type_name

SERIALIZATION_VERSION = "18.0.1"

_MOST_SHOWN = 20
_SCALAR_FIELDS = "scalar_default", "scalar_min", "scalar_max", "scalar_estimate"
_ARGUMENT_FIELDS = {
    hl.ExternFuncArgumentType.BufferArg: "buffer_name",
    hl.ExternFuncArgumentType.ExprArg: "expr",
    hl.ExternFuncArgumentType.ImageParamArg: "image_param_name",
}


def validate(pipeline: hl.Pipeline) -> None:
    """Raise InvalidGraph, with a line for each fault and its path."""
    try:
        # The checks below trust the fields' types.
        hl.serialize(pipeline, drop=("unknown", "outside"))
    except hl.EncodeError as error:
        raise InvalidGraph(str(error)) from None
    if faults := list(islice(_Checks(pipeline).faults(), _MOST_SHOWN + 1)):
        faults[_MOST_SHOWN:] = ["and more"] * (len(faults) > _MOST_SHOWN)
        raise InvalidGraph("\n".join(faults))


class _Checks:
    def __init__(self, pipeline: hl.Pipeline) -> None:
        self.pipeline = p = pipeline
        self.parts: list[Any] = [
            *p.funcs,
            *p.parameters,
            *p.external_parameters,
            *p.buffers,
        ]
        self.named: dict[Name, Any] = {name_of(part): part for part in self.parts}
        self.outputs = {name for func in p.funcs for name in func.output_buffers_names}
        self.types = Types(pipeline)

    def faults(self) -> Iterator[str]:
        yield from self.of_pipeline(self.pipeline)
        for field in (
            "funcs",
            "requirements",
            "parameters",
            "external_parameters",
            "buffers",
        ):
            for index, part in enumerate(getattr(self.pipeline, field)):
                owner = part.name if isinstance(part, hl.Func) else None
                for node, trail in trails(part, ((None, field), index)):
                    for fault in self.of_node(node, owner):
                        inside = f" (in {owner})" if owner else ""
                        yield f"{path_text(trail)}{inside}: {fault}"

    def of_pipeline(self, pipeline: hl.Pipeline) -> Iterator[str]:
        if (version := pipeline.serialization_version) != SERIALIZATION_VERSION:
            yield (
                f"serialization_version: is {version!r}, and Halide 21 loads only "
                f"{SERIALIZATION_VERSION!r}"
            )
        if pipeline.func_names_in_order != tuple(f.name for f in pipeline.funcs):
            yield "func_names_in_order: must have the name of each of funcs, in order"
        if not pipeline.output_names:
            yield "output_names: is empty; a pipeline needs an output"
        for index, output in enumerate(pipeline.output_names):
            for fault in self.of_name(Name("function", output)):
                yield f"output_names[{index}]: {fault}"
        for (kind, name), count in Counter(map(name_of, self.parts)).items():
            if count > 1:
                yield f"{count} {kind}s are called {name!r}; rename all but one"
        yield from _cycles(pipeline)

    def of_node(self, node: Any, owner: str | None) -> Iterator[str]:
        for wanted in names_in(node):
            yield from self.of_name(wanted)
        for field in _demanded(node):
            if getattr(node, field) is None:
                yield f"the required field {field} is missing"
        if isinstance(node, INDEXED):
            yield from self.of_index(node, owner)
        yield from type_faults(node, self.types)
        match node:
            case hl.Func():
                yield from self.of_func(node)
            case hl.Call(call_type=hl.CallType.Image):
                yield from self.of_read(node)
            case hl.Variable(name=name, param_name=stored) if name == stored:
                found = self.named.get(Name("parameter", stored))
                if found and not found.is_buffer:
                    yield from _same_type(name, node.type, found.type)
            case hl.LoopLevel(func_name=name) if name:
                yield from self.of_name(Name("function", name))
            case hl.PrefetchDirective(param_name=name):
                found = self.named.get(Name("parameter", name))
                if isinstance(found, hl.ExternalParameter):
                    yield f"Halide does not look for {name!r} among external parameters"
            case hl.StageSchedule(dims=dims) if not dims or dims[-1].var != OUTERMOST:
                yield f"dims must end with {OUTERMOST!r}"
            case hl.FuseLoopLevel(align_dimension_names=names):
                yield from _count("align_strategies", node.align_strategies, len(names))
            case hl.Parameter(defined=False) | hl.Buffer(defined=False):
                yield "it is stored, so it must be `defined`"
            case hl.Parameter(is_buffer=True, buffer_constraints=[*constraints]):
                yield from _count("buffer_constraints", constraints, node.dimensions)
            case hl.ExternalParameter(dimensions=count) if count < 0:
                yield f"it cannot have {count} dimensions"
            case hl.ExternalParameter(is_buffer=False, dimensions=count) if count:
                yield f"a scalar cannot have {count} dimensions"
            case hl.Buffer() if fault := buffer_fault(node):
                yield fault

    def of_name(self, name: Name) -> Iterator[str]:
        if name not in self.named:
            yield f"unknown {name.kind} {name.name!r}"

    def of_index(
        self, node: hl.Call | hl.WrapperRef | hl.ExternFuncArgument, owner: str | None
    ) -> Iterator[str]:
        funcs, index = self.pipeline.funcs, node.func_index
        is_call = isinstance(node, hl.Call) and node.call_type == hl.CallType.Halide
        is_needed = is_call or isinstance(node, hl.WrapperRef)
        is_needed |= (
            getattr(node, "arg_type", None) == hl.ExternFuncArgumentType.FuncArg
        )
        if index not in range(len(funcs)) and (index != NO_FUNC or is_needed):
            name = Name("function", getattr(node, "name", ""))
            if is_call and name not in self.named:
                yield from self.of_name(name)
            elif index != NO_FUNC or name.name != owner:  # a call to itself needs none
                yield f"func_index {index} dangles: there are {len(funcs)} functions"
        elif is_call and isinstance(node, hl.Call):
            yield from _of_call(node, funcs[index])

    def of_read(self, call: hl.Call) -> Iterator[str]:
        if not (names := list(names_in(call))):
            yield f"the image {call.name!r} has neither an image_name nor a param_name"
        elif call.param_name in self.outputs:
            yield f"an output buffer and an input are called {call.name!r}; rename one"
        elif source := self.named.get(names[0]):
            yield from _count("args", call.args, source.dimensions)
            yield from _same_type(call.name, call.type, source.type)

    def of_func(self, func: hl.Func) -> Iterator[str]:
        if "." in func.name:
            yield "Halide refuses a function's name that has a '.'"
        yield from self.of_output_buffers(func)
        count = len(func.output_types)
        stages = () if func.extern_function_name else (func.init_def, *func.updates)
        for stage in walk(stages, hl.Definition):
            yield from _count("a definition's args", stage.args, len(func.args))
            yield from _count("a definition's values", stage.values, count)
            for value, wanted in zip(stage.values, func.output_types, strict=False):
                yield from _same_type("a value", self.types.of(value), wanted)
            bound = {*func.args, *(let.name for let in walk(stage.values, hl.Let))}
            bound |= {each.var for each in stage.stage_schedule.rvars}
            for name in sorted(_plain_variables(stage.values) - bound):
                yield f"unknown variable {name!r}; the arguments are {list(func.args)}"

    def of_output_buffers(self, func: hl.Func) -> Iterator[str]:
        names, types = func.output_buffers_names, func.output_types
        yield from _count("output_buffers_names", names, len(types))
        for name, type_ in zip(names, types, strict=False):
            # Halide lists it as external once an expression uses its bounds.
            found = self.named.get(Name("parameter", name))
            if found and not found.is_buffer:
                yield f"its output buffer and a scalar are called {name!r}; rename one"
            elif found:
                yield from _same_type(f"the output {name!r}", type_, found.type)
                yield from _count(f"args for {name!r}", func.args, found.dimensions)


def _cycles(pipeline: hl.Pipeline) -> Iterator[str]:
    """Report functions that call themselves other than in an update."""
    names, calls = [func.name for func in pipeline.funcs], {}
    for func in pipeline.funcs:
        first, later = (
            dict.fromkeys(callee(node, names) for node in walk(part))
            for part in ((func.init_def, func.extern_arguments), func.updates)
        )
        later.pop(func.name, None)
        calls[func.name] = [name for name in first | later if name]
    try:
        TopologicalSorter(calls).prepare()
    except CycleError as error:
        chain = " calls ".join(reversed(error.args[1]))
        yield f"funcs: {chain}; a function cannot be defined by itself"


def _demanded(node: object) -> Sequence[str]:
    """The fields that the schema calls optional, and this node cannot do without."""
    match node:
        case hl.ReductionDomain(defined=True):
            return "domain", "predicate"
        case hl.Parameter(is_buffer=is_buffer):
            return ["buffer_constraints"] if is_buffer else _SCALAR_FIELDS
        case hl.ExternFuncArgument(arg_type=kind) if kind in _ARGUMENT_FIELDS:
            return [_ARGUMENT_FIELDS[kind]]
    return ()


def _of_call(call: hl.Call, func: hl.Func) -> Iterator[str]:
    if call.name != func.name:
        yield f"func_index {call.func_index} is {func.name!r}, not {call.name!r}"
    elif call.value_index not in range(count := len(func.output_types)):
        yield f"value_index {call.value_index} dangles: {func.name} has {count} values"
    else:
        yield from _count("args", call.args, len(func.args))
        yield from _same_type(call.name, call.type, func.output_types[call.value_index])


def _plain_variables(values: object) -> set[str]:
    return {
        each.name
        for each in walk(values, hl.Variable)
        if not (each.param_name or each.image_name or each.reduction_domain.defined)
    }


def _count(what: str, items: Sequence[object], wanted: int) -> Iterator[str]:
    if len(items) != wanted:
        yield f"{what}: expected {wanted}, found {len(items)}"


def _same_type(what: str, found: hl.Type | None, wanted: hl.Type) -> Iterator[str]:
    if found != wanted:
        shown = type_name(found) if found else "undefined"
        yield f"{what} is {shown} here, but is declared as {type_name(wanted)}"
