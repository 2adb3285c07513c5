"""`opwire inspect`."""

from collections import Counter
from collections.abc import Mapping
from typing import Any

import click

from opwire._commands.reporting import echo_json, format_option
from opwire._errors import InvalidGraph


@click.command()
@click.argument("source", metavar="FILE")
@click.option("--summary", is_flag=True, help="Leave out the nodes and the weights.")
@format_option("dot")
def inspect(source: str, summary: bool, style: str) -> None:
    """Show the contents of a graph, a program or a model.

    The exit status is 1 if the nodes are not joined into a graph that can run.
    """
    import opwire_graph as ir
    from opwire._looks.dot import to_dot
    from opwire._looks.subject import describe, open_subject
    from opwire._looks.text import node_text, table
    from opwire._plan.wiring import wire

    subject = open_subject(source)
    nodes = subject.graph.nodes
    ops = dict(Counter(type(node.op).__name__ for node in nodes).most_common())
    parts = {
        part: entries
        for part, entries in describe(subject).items()
        if not (summary and part in ("weights", "constants"))
    }
    if style == "dot":
        click.echo(to_dot(subject).encode(), nl=False)
    elif style == "json":
        listed = {} if summary else ir.to_dict(subject.graph)
        head = {"kind": subject.kind, "node_count": len(nodes), "ops": ops}
        echo_json(head | parts | listed)
    else:
        click.echo(f"{subject.kind} of {len(nodes)} nodes")
        lines = {} if summary else {i: node_text(node) for i, node in enumerate(nodes)}
        sections: dict[str, Mapping[Any, object]] = {
            **parts,
            "ops": ops,
            "nodes": lines,
        }
        for part, entries in sections.items():
            if entries:
                click.echo(f"\n{part}\n{table(('', *row) for row in entries.items())}")
    try:
        wire(subject.graph, subject.weights)
    except InvalidGraph as error:
        click.echo(f"opwire: {error}", err=True)
        raise SystemExit(1) from None
