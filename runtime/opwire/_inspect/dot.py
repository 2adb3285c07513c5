"""A graph in Graphviz's DOT language."""

import textwrap
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress

from _opwire_common.text import printable
from opwire._base.errors import OpwireError
from opwire._inspect.description import describe
from opwire._inspect.repeats import Repeat, Work, find_repeats, stand_ins
from opwire._inspect.subject import Subject
from opwire._inspect.text import op_text
from opwire._plan.caches import POSITIONS, TOKEN_IDS, Window, cached_names, token_count
from opwire._plan.shapes import infer_known
from opwire._plan.wiring import wire
from opwire._program.program import constant_specs
from opwire._run.unpacking import weight_spec
from opwire._tensors.spec import TensorSpec

_LINE = 52  # characters of a label
INPUT = 'shape=ellipse, fillcolor="#d9ead3"'
OUTPUT = 'shape=ellipse, fillcolor="#fce5cd"'
STEP = 'shape=box, fillcolor="#dbe8f6"'
STORED = 'shape=note, fillcolor="#f3f3f3", fontsize=9'
_REPEATED = 'fontname="Helvetica-Bold", labeljust=l, style=rounded, bgcolor="#fafaf2"'


def to_dot(subject: Subject, fold: bool = True) -> str:
    """A graph in DOT. Identifiers are numbers, so names only ever reach labels."""
    parts, nodes, specs = describe(subject), subject.graph.nodes, _specs(subject)
    work = [
        Work((n.op, *map(specs.get, n.inputs + n.outputs)), n.inputs, n.outputs)
        for n in nodes
    ]
    repeats = find_repeats(work) if fold else []
    drawn = stand_ins(len(nodes), repeats)
    shown = sorted(set(drawn))
    readers = {name: index for index in shown for name in nodes[index].inputs}
    hidden = {name for node in nodes for name in node.inputs} - readers.keys()
    hidden -= {*parts["outputs"], *(parts["inputs"] if subject.program else ())}

    sources: dict[str, str] = {}
    beside = defaultdict(list)  # a weight goes in the box of the node that reads it
    for part, style in ("inputs", INPUT), ("weights", STORED), ("constants", STORED):
        for name, detail in parts.get(part, {}).items():
            if name not in hidden:
                sources[name] = source = f"v{len(sources)}"
                spec = detail.partition(" sha256:")[0] or specs.get(name, "")
                reader = (
                    None if name in specs and part == "inputs" else readers.get(name)
                )
                beside[reader].append(
                    f"{source} [label={label([name, spec])}, {style}]"
                )

    lines = beside[None]
    for index in shown:
        results = [
            t for n in nodes[index].outputs for t in (f"→ {n}", specs.get(n, ""))
        ]
        text = label([op_text(nodes[index].op), *results])
        lines += [_box(n, r) for n, r in enumerate(repeats) if r.start == index]
        lines += [*beside[index], f"n{index} [label={text}, {STEP}]"]
        lines += ["}" for repeat in repeats if repeat.first[-1] == index]
    lines += _edges(work, drawn, sources)
    makers = {n: f"n{drawn[i]}" for i, node in enumerate(nodes) for n in node.outputs}
    for index, (name, detail) in enumerate(parts["outputs"].items()):
        text = label([name, detail or specs.get(name, "")])
        lines.append(f"o{index} [label={text}, {OUTPUT}]")
        if source := makers.get(name, sources.get(name, "")):
            lines.append(f"{source} -> o{index}")
    return digraph(lines)


def _edges(
    nodes: Sequence[Work], drawn: Sequence[int], sources: Mapping[str, str]
) -> list[str]:
    """A hidden node's edges go to its stand-in. Those between copies are dashed."""
    makers = {n: (i, j) for i, w in enumerate(nodes) for j, n in enumerate(w.outputs)}
    edges: dict[tuple[str, int], None] = {}
    for reader, node in enumerate(nodes):
        for operand, name in enumerate(node.inputs):
            if name in sources:
                edges[f"{sources[name]} -> n{drawn[reader]}", operand] = None
            elif name in makers:
                maker, slot = makers[name]
                results, edge = (
                    nodes[drawn[maker]].outputs,
                    f"n{drawn[maker]} -> n{drawn[reader]}",
                )
                if len(results) > 1:
                    edge += f" [label={label([results[slot]])}]"
                if maker < reader and drawn[maker] >= drawn[reader]:
                    edge += " [style=dashed, constraint=false]"
                edges[edge, operand] = None
    return [edge for edge, _ in edges]


def _box(number: int, repeat: Repeat) -> str:
    nodes = f"nodes {repeat.start} to {repeat.hidden[-1]}"
    text = label([f"{repeat.times} times: {nodes}"])
    return f"subgraph cluster{number} {{ graph [label={text}, {_REPEATED}]"


def _specs(subject: Subject) -> dict[str, str]:
    """The known specs of values. A model has T tokens, or one if it takes no more."""
    if program := subject.program:
        given = {**program.inputs, **program.weights, **constant_specs(program)}
        return _inferred(subject, given)
    if subject.kind != "model":
        return {}
    weights = {name: weight_spec(t) for name, t in subject.weights.items()}

    def of_length(tokens: int | str) -> dict[str, str]:
        ids = TensorSpec([tokens], "int64")
        return _inferred(subject, weights | {TOKEN_IDS: ids, POSITIONS: ids})

    # A symbol alone leaves some checks for a run.
    return (of_length(2) and of_length("T")) or of_length(1)


def _inferred(subject: Subject, given: dict[str, TensorSpec]) -> dict[str, str]:
    with suppress(OpwireError):
        steps = wire(subject.graph, subject.weights).steps
        window = Window(token_count(given) if cached_names(steps) else 0, "rows")
        return {k: str(v) for k, v in infer_known(steps, given, window).items()}
    return {}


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
