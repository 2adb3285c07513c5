"""A Halide pipeline for people: its inputs, its formulas and its schedules."""

from collections.abc import Iterator

import opwire_halide as hl
from opwire._base.trees import children, path_text, walk
from opwire._halide.formulas import formula, is_blank
from opwire._halide.references import callee, names_in
from opwire._halide.types import type_name
from opwire._inspect.dot import INPUT, OUTPUT, STEP, STORED, digraph, label

# What Halide writes where no schedule says otherwise.
_USUAL = "Serial", "None_", "PureVar", "Auto"
_DEEPEST_INDENT = 16


def describe_pipeline(pipeline: hl.Pipeline) -> dict[str, dict[str, str]]:
    """Describe a pipeline apart from its functions, in sections of named texts."""
    funcs = {func.name: func for func in pipeline.funcs}
    return {
        "pipeline": {
            "halide_version": pipeline.halide_version,
            "serialization_version": pipeline.serialization_version,
        },
        "inputs": {each.name: _input(each) for each in pipeline.external_parameters},
        "outputs": {
            name: _results(funcs[name]) if name in funcs else "missing"
            for name in pipeline.output_names
        },
        "buffers": {each.name: _buffer(each) for each in pipeline.buffers},
        "requirements": {
            str(index): formula(getattr(each, "condition", each))
            for index, each in enumerate(pipeline.requirements)
        },
    }


def _input(given: hl.ExternalParameter) -> str:
    return type_name(given.type) + f", {given.dimensions}-dimensional" * given.is_buffer


def _results(func: hl.Func) -> str:
    types = ", ".join(map(type_name, func.output_types))
    return f"{types} over ({', '.join(func.args)})"


def _buffer(buffer: hl.Buffer) -> str:
    spans = (f"{dim.min}..{dim.min + dim.extent - 1}" for dim in buffer.dims)
    return f"{type_name(buffer.type)}[{', '.join(spans)}]"


def function_lines(func: hl.Func, numbering: tuple[str, ...]) -> Iterator[str]:
    """List a function's definitions, each with its schedule indented below it."""
    if func.extern_function_name:
        given = ", ".join(_argument(each, numbering) for each in func.extern_arguments)
        head = f"{func.name}({', '.join(func.args)})"
        yield f"{head} = extern {func.extern_function_name}({given})"
    else:
        yield _definition(func.name, func.init_def)
    yield from (f"  {line}" for line in _placement(func.func_schedule, numbering))
    yield from (f"  {line}" for line in _stage(func.init_def))
    for update in func.updates:
        yield _definition(func.name, update)
        yield from (f"  {line}" for line in _stage(update))


def _argument(argument: hl.ExternFuncArgument, numbering: tuple[str, ...]) -> str:
    named = callee(argument, numbering) or argument.buffer_name
    return named or argument.image_param_name or formula(argument.expr)


def _definition(name: str, definition: hl.Definition) -> str:
    args, values = formula(definition.args)[1:-1], formula(definition.values)[1:-1]
    values = f"({values})" if len(definition.values) > 1 else values
    where = formula(definition.predicate)
    return f"{name}({args}) = {values}" + f" where {where}" * (where != "true")


def _placement(schedule: hl.FuncSchedule, numbering: tuple[str, ...]) -> Iterator[str]:
    for field, part in children(schedule):
        word = path_text((None, field)).removesuffix("_level")
        if isinstance(part, hl.LoopLevel):
            if part.var_name:
                loop = f"{part.func_name}.{part.var_name}".replace(".__root", "root")
                yield f"{word} at {loop}"
        elif field == "wrappers":
            for wrapper in part:
                user = wrapper.func_name or "all"
                yield f"wrapped by {callee(wrapper, numbering)} for {user}"
        elif type(part) is tuple:  # of which an entry with only its `var` says nothing
            said = (e for e in part if sum(not is_blank(v) for _, v in children(e)) > 1)
            yield from (f"{word} {formula(each)}" for each in said)
        elif not is_blank(part) and part != hl.MemoryType.Auto:
            yield word if part is True else f"{word} {formula(part)}"


def _stage(definition: hl.Definition) -> Iterator[str]:
    """List a definition's loops, then each specialization with its loops indented."""
    yield from _loops(definition.stage_schedule)
    pending = [(each, 0) for each in reversed(definition.specializations)]
    while pending:
        special, depth = pending.pop()
        inner, indent = special.definition, "  " * min(depth, _DEEPEST_INDENT)
        if special.failure_message:
            yield f"{indent}otherwise fail with {formula(special.failure_message)}"
            continue
        yield f"{indent}specialize {formula(special.condition)}"
        yield from (f"{indent}  {line}" for line in _loops(inner.stage_schedule))
        pending += [(each, depth + 1) for each in reversed(inner.specializations)]


def _loops(stage: hl.StageSchedule) -> Iterator[str]:
    for each in stage.rvars:
        yield f"{each.var} from {formula(each.min)}, extent {formula(each.extent)}"
    yield from map(_split, stage.splits)
    if stage.touched and len(stage.dims) > 1:
        yield "loops " + ", ".join(map(_loop, reversed(stage.dims[:-1])))
    if (level := stage.fuse_level.fuse_level).func_name:
        yield f"fused with {level.func_name} at {level.var_name}"
    yield from (f"prefetch {each.name} at {each.at}" for each in stage.prefetches)


def _split(split: hl.Split) -> str:
    if split.split_type == hl.SplitType.RenameVar:
        return f"rename {split.old_var} to {split.outer}"
    if split.split_type == hl.SplitType.FuseVars:
        return f"fuse {split.outer} and {split.inner} into {split.old_var}"
    into = f"{split.outer} and {split.inner} by {formula(split.factor)}"
    return f"split {split.old_var} into {into}, {split.tail.name}"


def _loop(dim: hl.Dim) -> str:
    unusual = [m.name for _, m in children(dim)[1:] if m.name not in _USUAL]
    return f"{dim.var} ({', '.join(unusual)})" if unusual else dim.var


def pipeline_to_dot(pipeline: hl.Pipeline) -> str:
    """The graph of which function reads which, in DOT."""
    parts = describe_pipeline(pipeline)
    lines: list[str] = []
    ids: dict[tuple[str, str | None], str] = {}

    def add(kind: str, name: str, detail: str, style: str) -> None:
        ids[kind, name] = f"v{len(lines)}"
        lines.append(f"{ids[kind, name]} [label={label([name, detail])}, {style}]")

    for name, detail in parts["inputs"].items():
        add("parameter", name, detail, INPUT)
    for name, detail in parts["buffers"].items():
        add("buffer", name, detail, STORED)
    for func in pipeline.funcs:
        style = OUTPUT if func.name in parts["outputs"] else STEP
        add("function", func.name, _results(func), style)
    for func in pipeline.funcs:
        nodes = list(walk((func.init_def, func.updates, func.extern_arguments)))
        read = [("function", callee(n, pipeline.func_names_in_order)) for n in nodes]
        read += [name for node in nodes for name in names_in(node)]
        target = ids["function", func.name]
        lines += [f"{ids[n]} -> {target}" for n in dict.fromkeys(read) if n in ids]
    return digraph(lines)
