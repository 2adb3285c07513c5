"""`opwire plan`."""

import re
from collections import Counter
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING

import click

from opwire._base.errors import ContractViolation, ResourceLimitExceeded
from opwire._base.files import refuse_overwriting, replacing
from opwire._base.tables import table
from opwire._cli.options import (
    PATH,
    POSITIVE,
    backend_option,
    cache_type_option,
    max_memory_option,
)
from opwire._cli.own_ops import ops_option
from opwire._cli.reporting import (
    as_length,
    asking_for,
    echo_json,
    format_option,
    named,
    named_lengths,
)

if TYPE_CHECKING:
    from opwire._plan.reports import Analysis
    from opwire._tensors.spec import TensorSpec

_TOKENS = "tokens"
_COLUMNS = ("step", "op", "runs", "value", "spec", "size", "live", "place")


@click.command()
@click.argument("source", metavar="FILE")
@click.option(
    "--dim",
    "dims",
    metavar="NAME=N",
    multiple=True,
    help="Bind a symbol. A model has one, tokens, which is 1 by default.",
)
@click.option(
    "--input",
    "inputs",
    metavar="NAME=SPEC",
    multiple=True,
    help="For a bare graph: an input's spec, such as 'x=float32[batch,64]'.",
)
@click.option("--weights", type=PATH, help="A GGUF or safetensors file to bind.")
@click.option("--graph", type=PATH, help="Plan this graph on a model's weights.")
@ops_option
@click.option("--context", type=POSITIVE, help="The rows of each cache.")
@cache_type_option
@max_memory_option
@backend_option
@click.option("--no-rewrite", is_flag=True, help="Plan every node as it is written.")
@click.option("--summary", is_flag=True, help="Leave out the table of steps.")
@click.option("--svg", type=PATH, help="Also draw the buffers over time, to this file.")
@format_option()
def plan(
    source: str,
    dims: tuple[str, ...],
    inputs: tuple[str, ...],
    weights: Path | None,
    graph: Path | None,
    context: int | None,
    cache_type: str,
    max_memory: int | None,
    backend: str,
    no_rewrite: bool,
    summary: bool,
    svg: Path | None,
    style: str,
) -> None:
    """Show the steps and the memory of a run.

    FILE is a graph, a program, an ONNX file or a model.
    The exit status is 1 if the memory limit is exceeded, or cannot be checked.

    \b
    opwire plan mlp.opw --dim batch=8
    opwire plan model.graph --input 'x=float32[8,64]' --max-memory 1MB
    """
    from opwire._inspect.subject import open_subject
    from opwire._onnx import data_files
    from opwire._plan.caches import TOKEN_IDS
    from opwire._program.session import plan as analyze

    subject = open_subject(source, graph)
    lengths = named_lengths(dims)
    specs = {name: _spec(text) for name, text in named(inputs, "--input").items()}
    if subject.kind == "model" and not specs:
        specs, lengths = {TOKEN_IDS: _spec(f"int64[{_TOKENS}]")}, {_TOKENS: 1} | lengths
    with asking_for("SPEC, such as 'x=float32[8,64]'"):
        analysis = analyze(
            subject.program or subject.graph,
            lengths,
            inputs=specs,
            weights=weights or subject.weights or None,
            backend=backend,
            context=context or subject.context,
            contract=subject.contract_within(max_memory),
            rewrite=not no_rewrite,
            cache_type=cache_type,
            check=False,
        )
    if svg:
        read = filter(None, (Path(source), graph, weights))
        refuse_overwriting(
            svg,
            chain(read, data_files(Path(source))),
            "the file being planned, or its graph or weights",
        )
        _draw(analysis, source, svg)
    if style == "json":
        echo_json(analysis.to_dict())
    else:
        click.echo(("" if summary else _steps(analysis) + "\n\n") + _totals(analysis))
    try:
        analysis.check()
    except (ContractViolation, ResourceLimitExceeded) as error:
        if isinstance(error, ContractViolation):
            error.remediation = "bind each symbol with --dim NAME=N"
        click.echo(f"opwire: {error}", err=True)
        raise SystemExit(1) from None


def _spec(text: str) -> "TensorSpec":
    from opwire._tensors.spec import TensorSpec

    if not (match := re.fullmatch(r"(\w+)\[(.*)\]", text.replace(" ", ""))):
        problem = f"{text!r} is not a spec such as float32[batch,64]"
        raise click.BadParameter(problem, param_hint="--input")
    lengths = match[2].split(",") if match[2] else []
    return TensorSpec([as_length(n) if n.isdigit() else n for n in lengths], match[1])


def _draw(analysis: "Analysis", source: str, path: Path) -> None:
    from opwire._inspect.timeline import to_svg

    if analysis.arena_bytes is None:
        names = ", ".join(analysis.claim("unbound_dimensions").value)
        raise click.UsageError(f"a picture needs sizes: bind {names} with --dim")
    with replacing(path) as scratch:
        title = analysis.graph_name or Path(source).name
        scratch.write_text(to_svg(analysis, title), encoding="utf-8")


def _steps(analysis: "Analysis") -> str:
    from opwire._inspect.text import size_text

    def row(step: object, op: str, runs: str, name: str) -> list[object]:
        value = analysis.values[name]
        where = value.kind if value.offset is None else f"arena+{value.offset}"
        shared = f" (in {value.buffer})" if value.buffer != name else ""
        size, life = size_text(value.nbytes), f"{value.first_use}-{value.last_use}"
        return [step, op, runs, name, value.spec, size, life, where + shared]

    rows: list[list[object]] = [[*_COLUMNS]]
    for name, value in analysis.values.items():
        if value.kind == "input" and value.first_use == 0:
            rows.append(row(0, "input", "", name))
    for time, step in enumerate(analysis.steps, 1):
        rows.append(row(time, step.op, step.runs, step.outputs[0]))
        rows += [row("", "", "", name) for name in step.outputs[1:]]
    return table(rows)


def _totals(analysis: "Analysis") -> str:
    from opwire._inspect.text import size_text

    def row(label: str, nbytes: int | None, note: str = "") -> list[str]:
        exact = "" if nbytes is None else f"{nbytes:,}"
        return [label, f"{size_text(nbytes):>10}", f"{exact:>14}", note]

    unbound = ", ".join(analysis.claim("unbound_dimensions").value)
    limit = analysis.claim("max_memory_bytes").value
    notes = {"arena": f"the lower bound is {size_text(analysis.lower_bound_bytes)}"}
    rows = [row(k, v, notes.get(k, "")) for k, v in (analysis.usage or {}).items()]
    rows.append(row("peak", analysis.peak_memory_bytes, unbound and f"bind {unbound}"))
    rows += [row("limit", limit)] if limit is not None else []
    rows.append(row("mapped", analysis.mapped_bytes, "stored weights, not in the peak"))
    runs = Counter(step.runs for step in analysis.steps).most_common()
    steps = ", ".join(f"{count} {kind}" for kind, count in runs) or "none"
    count = analysis.reused_buffers
    reused = f"{count} {'value reuses' if count == 1 else 'values reuse'} a buffer"
    return f"{table(rows)}\n\nsteps: {steps}; {reused}"
