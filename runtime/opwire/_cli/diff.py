"""`opwire diff`."""

from collections import Counter

import click

from _opwire_common.text import printable
from opwire._cli.reporting import echo_json, format_option


@click.command()
@click.argument("old", metavar="A")
@click.argument("new", metavar="B")
@format_option()
def diff(old: str, new: str, style: str) -> None:
    """Show what B adds to A, removes and changes.

    They are graphs, programs, ONNX files or models, or else both Halide pipelines.

    Nodes are matched by the names of their results, whatever their ids and order. The
    exit status is 1 if there is a difference.
    """
    from opwire._formats.hub import locate
    from opwire._inspect.difference import compare
    from opwire._inspect.subject import is_pipeline, open_to_show

    paths = locate(old), locate(new)
    if all(map(is_pipeline, paths)):
        from opwire._halide.files import load_to_show
        from opwire._inspect.pipeline_difference import compare_pipelines

        changes = compare_pipelines(*map(load_to_show, paths))
    else:
        changes = compare(*open_to_show(*paths))
    if style == "json":
        echo_json({"changes": [change._asdict() for change in changes]})
    else:
        for change in changes:
            label = "" if change.part == "nodes" else f"{change.part} {change.name}: "
            if change.part == "weights" and change.change != "changed":
                label = f"use of weight {change.name}: "  # the file may hold it still
            verb: str = change.change
            for sign, text in ("-", change.old), ("+", change.new):
                if text is not None:
                    click.echo(printable(f"{verb:7} {sign} {label}{text}"))
                    verb = ""
        counts = Counter(change.change for change in changes)
        totals = ", ".join(f"{count} {verb}" for verb, count in sorted(counts.items()))
        click.echo(totals or "no differences")
    raise SystemExit(1 if changes else 0)
