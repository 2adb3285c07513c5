"""A picture of a plan's memory: the parts of its peak, and its arena over time."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Sequence
from itertools import accumulate, pairwise
from typing import NamedTuple
from xml.etree import ElementTree

from _opwire_common.text import printable
from opwire._inspect.repeats import Repeat, Work, find_repeats, stand_ins
from opwire._inspect.text import size_text
from opwire._plan.reports import Analysis, PlannedValue

_LEFT, _WIDTH, _HEIGHT = 110, 1100, 380  # of the plot, in pixels, unless it needs more
_PARTS_TOP, _TOP = 44, 250
_CHARACTER, _LINE = 6.7, 16  # the room for one, at the font size of 11
_MOST_LINES = 150  # steps or bands of addresses that each get a line's room
_COLORS = {"input": "#b7d7a8", "result": "#9fc5e8", "output": "#f9cb9c"}
_INK, _FAINT, _BOUND = "#333333", "#dddddd", "#c0392b"


class _Canvas:
    def __init__(self, width: float, height: float) -> None:
        self.root = ElementTree.Element(
            "svg",
            {"font-family": "monospace", "font-size": "11"},
            xmlns="http://www.w3.org/2000/svg",
            viewBox=f"0 0 {width:.0f} {height:.0f}",
            width=f"{width:.0f}",
            height=f"{height:.0f}",
        )
        self.add("rect", width=width, height=height, fill="white")

    def add(self, tag: str, **attributes: float | str) -> ElementTree.Element:
        spelled = {
            key.replace("_", "-"): value if isinstance(value, str) else f"{value:.2f}"
            for key, value in attributes.items()
        }
        return ElementTree.SubElement(self.root, tag, spelled)

    def text(
        self, x: float, y: float, text: str, turn: int = 0, **looks: float | str
    ) -> None:
        turned = {"transform": f"rotate({turn} {x:.2f} {y:.2f})"} if turn else {}
        looks = {"fill": _INK, **turned, **looks}
        self.add("text", x=x, y=y, **looks).text = printable(text)


class _Axes(NamedTuple):
    """Steps run from left to right, and addresses upwards."""

    times: Sequence[int]  # the steps that are drawn; inputs are step 0
    step_width: float
    ys: dict[int, float]  # of each address where a buffer starts or ends, in order

    def x(self, time: int) -> float:
        return _LEFT + bisect_left(self.times, time) * self.step_width


def to_svg(analysis: Analysis, title: str) -> str:
    """Draw the arena over time, for an analysis whose symbols are all bound."""
    repeats = _repeats(analysis)
    times = [0, *sorted({i + 1 for i in stand_ins(len(analysis.steps), repeats)})]
    buffers = _buffers(analysis, times)
    bound = analysis.lower_bound_bytes or 0
    edges = {0, bound, analysis.arena_bytes or 0}
    for values in buffers:
        edges.update(_addresses(next(iter(values.values()))))
    least = _LINE if len(times) <= _MOST_LINES else 0
    axes = _Axes(times, max(_WIDTH / len(times), least), _heights(sorted(edges)))

    right = _LEFT + len(times) * axes.step_width
    canvas = _Canvas(right + 24, axes.ys[0] + 150)
    _draw_parts(canvas, analysis, title)
    _draw_frame(canvas, axes, analysis, repeats)
    outputs = analysis.claim("output_spec").value.keys()
    for values in buffers:
        kind = next(iter(values.values())).kind
        _draw_buffer(canvas, axes, values, "output" if outputs & values else kind)
    across = {"x1": _LEFT, "x2": right, "y1": axes.ys[bound], "y2": axes.ys[bound]}
    canvas.add("line", stroke=_BOUND, stroke_dasharray="6 4", **across)
    return ElementTree.tostring(canvas.root, encoding="unicode") + "\n"


def _repeats(analysis: Analysis) -> list[Repeat]:
    values, work = analysis.values, []
    for step in analysis.steps:
        specs = [values[name].spec for name in step.inputs + step.outputs]
        work.append(Work((step.op, *map(str, specs)), step.inputs, step.outputs))
    return find_repeats(work)


def _buffers(analysis: Analysis, times: Sequence[int]) -> list[dict[str, PlannedValue]]:
    """The values in each buffer of the arena that is live at one of the `times`."""
    buffers: defaultdict[str, dict[str, PlannedValue]] = defaultdict(dict)
    for name, value in analysis.values.items():
        is_seen = bisect_left(times, value.first_use) < bisect_left(
            times, value.last_use + 1
        )
        if value.offset is not None and value.nbytes and is_seen:
            buffers[value.buffer][name] = value
    return list(buffers.values())


def _addresses(value: PlannedValue) -> tuple[int, int]:
    start = value.offset or 0
    return start, start + (value.nbytes or 0)


def _heights(edges: Sequence[int]) -> dict[int, float]:
    """Size the bands to scale, but give a narrow one room for its label."""
    least = _LINE if len(edges) <= _MOST_LINES else 0
    bands = [max(_HEIGHT * (b - a) / edges[-1], least) for a, b in pairwise(edges)]
    rises = accumulate(bands, initial=0.0)
    return {edge: _TOP + sum(bands) - y for edge, y in zip(edges, rises, strict=True)}


def _draw_parts(canvas: _Canvas, analysis: Analysis, title: str) -> None:
    """A bar for each part, starting where the one before it ends."""
    peak, x = analysis.peak_memory_bytes or 1, _LEFT + 130.0
    canvas.text(_LEFT, 26, f"{title:.70}: peak {size_text(peak)}", font_size=15)
    for row, (part, nbytes) in enumerate((analysis.usage or {}).items()):
        y, width = _PARTS_TOP + row * _LINE, (_WIDTH - 130) * nbytes / peak
        canvas.text(_LEFT - 8, y + 10, part, text_anchor="end")
        canvas.text(_LEFT + 70, y + 10, size_text(nbytes), text_anchor="end")
        canvas.text(_LEFT + 120, y + 10, f"{nbytes / peak:.1%}", text_anchor="end")
        color = _COLORS["result"] if part == "arena" else "#b4b4b4"
        canvas.add("rect", x=x, y=y, width=max(width, 1), height=12, fill=color)
        x += width


def _draw_frame(
    canvas: _Canvas, axes: _Axes, analysis: Analysis, repeats: Sequence[Repeat]
) -> None:
    arena = f"arena {size_text(analysis.arena_bytes)}"
    canvas.text(_LEFT, _TOP - 56, arena, font_size=15)
    for index, (kind, color) in enumerate(_COLORS.items()):
        x: float = _LEFT + 180 + 80 * index
        canvas.add("rect", x=x, y=_TOP - 66, width=11, height=11, fill=color)
        canvas.text(x + 16, _TOP - 56, kind)
    bound = f"- - lower bound {size_text(analysis.lower_bound_bytes)}"
    canvas.text(_LEFT + 420, _TOP - 56, bound, fill=_BOUND)
    if axes.ys[0] > _TOP + _HEIGHT + 1:
        canvas.text(
            _LEFT + 640, _TOP - 56, "(narrow bands are drawn taller than to scale)"
        )

    right, labelled = axes.x(axes.times[-1] + 1), float("inf")
    for address, y in axes.ys.items():
        if labelled - y >= _LINE - 1:
            canvas.add("line", x1=_LEFT, x2=right, y1=y, y2=y, stroke=_FAINT)
            canvas.text(_LEFT - 8, y + 4, size_text(address), text_anchor="end")
            labelled = y
    for time in axes.times[:: 1 + int((_LINE - 1) / axes.step_width)]:
        op = analysis.steps[time - 1].op if time else "inputs"
        x, y = axes.x(time) + axes.step_width / 2 + 4, axes.ys[0] + 8
        canvas.text(x, y, f"{op:.16} {time}", turn=-60, text_anchor="end")
    outer_end = 0
    for repeat in repeats:
        left, right = axes.x(repeat.start + 1), axes.x(repeat.first.stop + 1)
        level = _TOP - (8 if repeat.start < outer_end else 28)
        canvas.add("line", x1=left + 2, x2=right - 2, y1=level, y2=level, stroke=_INK)
        canvas.text(left + 2, level - 4, f"{repeat.times} times")
        outer_end = max(outer_end, repeat.first.stop)


def _draw_buffer(
    canvas: _Canvas, axes: _Axes, values: dict[str, PlannedValue], kind: str
) -> None:
    """Draw a box with its first value's name if that fits, and all in a tooltip."""
    name, first = next(iter(values.items()))
    bottom, top = map(axes.ys.__getitem__, _addresses(first))
    x = axes.x(first.first_use)
    width = axes.x(max(value.last_use for value in values.values()) + 1) - x
    outline: dict[str, float | str] = {
        "stroke": _INK,
        "stroke_width": min(0.6, width / 8),
    }
    box = canvas.add(
        "rect",
        x=x,
        y=top,
        width=width,
        height=bottom - top,
        fill=_COLORS[kind],
        **outline,
    )
    lines = [printable(f"{name}: {value.spec}") for name, value in values.items()]
    ElementTree.SubElement(box, "title").text = "\n".join(lines)

    label, (short, long) = printable(name), sorted([width, bottom - top])
    is_upright = long > width and width - 6 < _CHARACTER * len(label)
    room = int(((long if is_upright else width) - 4) / _CHARACTER)
    if short >= _LINE - 1 and room >= min(len(label), 4):
        shown = label if len(label) <= room else "…" + label[1 - room :]
        x, y = x + width / 2 + 4 * is_upright, (top + bottom) / 2 + 4 * (not is_upright)
        canvas.text(x, y, shown, -90 * is_upright, text_anchor="middle")
