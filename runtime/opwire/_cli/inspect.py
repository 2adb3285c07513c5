"""`opwire inspect`."""

from collections import Counter
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import click

from _opwire_common.text import printable
from opwire._base.errors import InvalidGraph
from opwire._base.tables import table
from opwire._cli.reporting import echo_json, format_option


@click.command()
@click.argument("source", metavar="FILE")
@click.option("--summary", is_flag=True, help="Leave out nodes, weights and functions.")
@click.option("--no-fold", is_flag=True, help="In a picture, draw each repeated layer.")
@format_option("dot")
def inspect(source: str, summary: bool, no_fold: bool, style: str) -> None:
    """Show what a file holds.

    FILE is a graph, a program, an ONNX file, a model or a Halide pipeline.
    The exit status is 1 if its parts are not joined into something that can run.
    """
    from opwire._formats.hub import locate
    from opwire._inspect.subject import is_pipeline

    path = locate(source)
    if is_pipeline(path):
        check = _show_pipeline(path, summary, style)
    else:
        check = _show_graph(path, summary, style, fold=not no_fold)
    try:
        check()
    except InvalidGraph as error:
        click.echo(f"opwire: {error}", err=True)
        raise SystemExit(1) from None


def _show_graph(
    path: Path, summary: bool, style: str, fold: bool
) -> Callable[[], object]:
    import opwire_graph as ir
    from opwire._inspect.description import describe
    from opwire._inspect.dot import to_dot
    from opwire._inspect.subject import open_to_show
    from opwire._inspect.text import node_text, op_name
    from opwire._plan.wiring import wire

    [subject] = open_to_show(path)
    nodes = subject.graph.nodes
    ops = dict(Counter(op_name(node.op) for node in nodes).most_common())
    parts = {"model": dict(subject.about)} if subject.about else {}
    parts |= {
        part: entries
        for part, entries in describe(subject).items()
        if not (summary and part in ("weights", "constants"))
    }
    if style == "dot":
        click.echo(to_dot(subject, fold).encode(), nl=False)
    elif style == "json":
        listed = {} if summary else ir.to_dict(subject.graph)
        head = {"kind": subject.kind, "node_count": len(nodes), "ops": ops}
        echo_json(head | parts | listed)
    else:
        kind = "ONNX model" if subject.kind == "onnx" else subject.kind
        click.echo(f"{kind} of {len(nodes)} node{'s' * (len(nodes) != 1)}")
        lines = {} if summary else {i: node_text(node) for i, node in enumerate(nodes)}
        _echo_sections({**parts, "ops": ops, "nodes": lines})
    return lambda: subject.kind == "onnx" or wire(subject.graph, subject.weights)


def _show_pipeline(path: Path, summary: bool, style: str) -> Callable[[], object]:
    from opwire._halide.checks import validate
    from opwire._halide.files import load_to_show
    from opwire._inspect.pipelines import (
        describe_pipeline,
        function_lines,
        pipeline_to_dot,
    )

    pipeline = load_to_show(path)
    parts, names = describe_pipeline(pipeline), tuple(f.name for f in pipeline.funcs)
    shown = () if summary else pipeline.funcs
    functions = {func.name: list(function_lines(func, names)) for func in shown}
    if style == "dot":
        click.echo(pipeline_to_dot(pipeline).encode(), nl=False)
    elif style == "json":
        head = {"kind": "pipeline", "function_count": len(names)}
        echo_json(head | parts | ({} if summary else {"functions": functions}))
    else:
        click.echo(f"pipeline of {len(names)} function{'s' * (len(names) != 1)}")
        _echo_sections(parts)
        lines = (f"  {printable(line)}" for each in functions.values() for line in each)
        if functions:
            click.echo("\n".join(["\nfunctions", *lines]))
    return lambda: validate(pipeline)


def _echo_sections(sections: Mapping[str, Mapping[Any, object]]) -> None:
    for part, entries in sections.items():
        if entries:
            click.echo(f"\n{part}\n{table(('', *row) for row in entries.items())}")
