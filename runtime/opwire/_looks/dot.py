"""A graph in Graphviz's DOT language."""

import textwrap
from collections.abc import Iterable

from opwire._looks.subject import Subject, describe
from opwire._looks.text import op_text, printable

_LINE = 44  # characters of a label
_INPUT = 'shape=ellipse, fillcolor="#d9ead3"'
_OUTPUT = 'shape=ellipse, fillcolor="#fce5cd"'
_STORED = 'shape=note, fillcolor="#f3f3f3", fontsize=9'


def to_dot(subject: Subject) -> str:
    """Identifiers are numbers of ours, so a name can only ever be part of a label."""
    parts, nodes = describe(subject), subject.graph.nodes
    lines = ['node [fontname="Helvetica", fontsize=11, style=filled]']
    lines.append('edge [fontname="Helvetica", fontsize=9, color="#666666"]')

    sources: dict[str, str] = {}
    for part, style in ("inputs", _INPUT), ("weights", _STORED), ("constants", _STORED):
        for name, detail in parts.get(part, {}).items():
            sources[name] = source = f"v{len(sources)}"
            spec = detail.partition(" sha256:")[0]
            lines.append(f"{source} [label={_label([name, spec])}, {style}]")
    for index, node in enumerate(nodes):
        sources.update(dict.fromkeys(node.outputs, f"n{index}"))
        label = _label([op_text(node.op), "→ " + ", ".join(node.outputs)])
        lines.append(f'n{index} [label={label}, shape=box, fillcolor="#dbe8f6"]')

    several = {name for node in nodes if len(node.outputs) > 1 for name in node.outputs}
    for index, node in enumerate(nodes):
        for name in node.inputs:
            which = f" [label={_label([f' {name}'])}]" if name in several else ""
            lines.append(f"{sources[name]} -> n{index}{which}")
    for index, (name, detail) in enumerate(parts["outputs"].items()):
        lines.append(f"o{index} [label={_label([name, detail])}, {_OUTPUT}]")
        lines.append(f"{sources[name]} -> o{index}")
    return "digraph {\n" + "".join(f"  {line};\n" for line in lines) + "}\n"


def _label(texts: Iterable[str]) -> str:
    """Graphviz gives a meaning to backslashes, quotes and HTML's entities."""
    escapes = str.maketrans({"\\": "\\\\", '"': '\\"', "&": "&amp;"})
    lines = [line for text in texts for line in textwrap.wrap(printable(text), _LINE)]
    return '"' + "\\n".join(line.translate(escapes) for line in lines) + '"'
