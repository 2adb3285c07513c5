"""A graph in Graphviz's DOT language."""

import textwrap
from collections.abc import Iterable

from _opwire_common.text import printable
from opwire._inspect.description import describe
from opwire._inspect.subject import Subject
from opwire._inspect.text import op_text

_LINE = 44  # characters of a label
INPUT = 'shape=ellipse, fillcolor="#d9ead3"'
OUTPUT = 'shape=ellipse, fillcolor="#fce5cd"'
STEP = 'shape=box, fillcolor="#dbe8f6"'
STORED = 'shape=note, fillcolor="#f3f3f3", fontsize=9'


def to_dot(subject: Subject) -> str:
    """Identifiers are numbers of ours, so a name can only ever be part of a label."""
    parts, nodes = describe(subject), subject.graph.nodes
    lines = []
    sources: dict[str, str] = {}
    for part, style in ("inputs", INPUT), ("weights", STORED), ("constants", STORED):
        for name, detail in parts.get(part, {}).items():
            sources[name] = source = f"v{len(sources)}"
            spec = detail.partition(" sha256:")[0]
            lines.append(f"{source} [label={label([name, spec])}, {style}]")
    for index, node in enumerate(nodes):
        sources.update(dict.fromkeys(node.outputs, f"n{index}"))
        text = label([op_text(node.op), "→ " + ", ".join(node.outputs)])
        lines.append(f"n{index} [label={text}, {STEP}]")

    several = {name for node in nodes if len(node.outputs) > 1 for name in node.outputs}
    for index, node in enumerate(nodes):
        for name in node.inputs:
            which = f" [label={label([f' {name}'])}]" if name in several else ""
            lines.append(f"{sources[name]} -> n{index}{which}")
    for index, (name, detail) in enumerate(parts["outputs"].items()):
        lines.append(f"o{index} [label={label([name, detail])}, {OUTPUT}]")
        lines.append(f"{sources[name]} -> o{index}")
    return digraph(lines)


def digraph(statements: Iterable[str]) -> str:
    lines = [
        'node [fontname="Helvetica", fontsize=11, style=filled]',
        'edge [fontname="Helvetica", fontsize=9, color="#666666"]',
        *statements,
    ]
    return "digraph {\n" + "".join(f"  {line};\n" for line in lines) + "}\n"


def label(texts: Iterable[str]) -> str:
    """Graphviz gives a meaning to backslashes, quotes and HTML's entities."""
    escapes = str.maketrans({"\\": "\\\\", '"': '\\"', "&": "&amp;"})
    lines = [line for text in texts for line in textwrap.wrap(printable(text), _LINE)]
    return '"' + "\\n".join(line.translate(escapes) for line in lines) + '"'
