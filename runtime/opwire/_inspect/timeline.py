"""A picture of the arena: steps from left to right, and addresses upwards."""

from collections import defaultdict
from xml.etree import ElementTree

from _opwire_common.text import printable
from opwire._inspect.text import size_text
from opwire._plan.reports import Analysis, PlannedValue

_LEFT, _TOP, _WIDTH, _HEIGHT = 84, 60, 1000, 440  # of the plot, in pixels
_CHARACTER = 6.7  # the width of one, at the font size of 11
_COLORS = {"input": "#b7d7a8", "result": "#9fc5e8", "output": "#f9cb9c"}
_INK, _BOUND = "#333333", "#c0392b"


class _Canvas:
    def __init__(self, steps: int, nbytes: int) -> None:
        self.step_width = _WIDTH / (steps + 1)
        self.byte_height = _HEIGHT / (nbytes or 1)
        width, height = _LEFT + _WIDTH + 24, _TOP + _HEIGHT + 48
        self.root = ElementTree.Element(
            "svg",
            {"font-family": "monospace", "font-size": "11"},
            xmlns="http://www.w3.org/2000/svg",
            viewBox=f"0 0 {width} {height}",
        )
        self.add("rect", width=width, height=height, fill="white")

    def x(self, step: float) -> float:
        return _LEFT + step * self.step_width

    def y(self, offset: float) -> float:
        return _TOP + _HEIGHT - offset * self.byte_height

    def add(self, tag: str, **attributes: float | str) -> ElementTree.Element:
        spelled = {
            key.replace("_", "-"): value if isinstance(value, str) else f"{value:.2f}"
            for key, value in attributes.items()
        }
        return ElementTree.SubElement(self.root, tag, spelled)

    def text(self, x: float, y: float, text: str, **attributes: float | str) -> None:
        attributes = {"fill": _INK} | attributes
        self.add("text", x=x, y=y, **attributes).text = printable(text)


def to_svg(analysis: Analysis, title: str) -> str:
    """For an analysis whose symbols are all bound."""
    canvas = _Canvas(len(analysis.steps), analysis.arena_bytes or 0)
    _draw_frame(canvas, analysis, title)
    buffers: defaultdict[str, dict[str, PlannedValue]] = defaultdict(dict)
    for name, value in analysis.values.items():
        if value.offset is not None and value.nbytes:
            buffers[value.buffer][name] = value
    outputs = analysis.claim("output_spec").value.keys()
    for owner, values in buffers.items():
        is_output = not outputs.isdisjoint(values)
        _draw_buffer(canvas, values, "output" if is_output else values[owner].kind)
    bound = canvas.y(analysis.lower_bound_bytes or 0)
    across = {"x1": _LEFT, "x2": _LEFT + _WIDTH, "y1": bound, "y2": bound}
    canvas.add("line", stroke=_BOUND, stroke_dasharray="6 4", **across)
    return ElementTree.tostring(canvas.root, encoding="unicode") + "\n"


def _draw_frame(canvas: _Canvas, analysis: Analysis, title: str) -> None:
    arena, steps = analysis.arena_bytes or 0, len(analysis.steps)
    sizes = f"arena {size_text(arena)}, peak {size_text(analysis.peak_memory_bytes)}"
    canvas.text(_LEFT, 24, f"{title:.70}: {sizes}", font_size=15)
    for index, (kind, color) in enumerate(_COLORS.items()):
        canvas.add("rect", x=_LEFT + 80 * index, y=37, width=11, height=11, fill=color)
        canvas.text(_LEFT + 80 * index + 16, 47, kind)
    bound = f"- - lower bound {size_text(analysis.lower_bound_bytes)}"
    canvas.text(_LEFT + 80 * len(_COLORS), 47, bound, fill=_BOUND)

    for offset in {arena * quarter // 4 for quarter in range(5)}:
        y = canvas.y(offset)
        canvas.add("line", x1=_LEFT, x2=_LEFT + _WIDTH, y1=y, y2=y, stroke="#dddddd")
        canvas.text(_LEFT - 8, y + 4, size_text(offset), text_anchor="end")
    strides = (n * 10**power for power in range(9) for n in (1, 2, 5))
    for step in range(0, steps + 1, next(n for n in strides if steps <= 20 * n)):
        canvas.text(
            canvas.x(step + 0.5), canvas.y(0) + 16, str(step), text_anchor="middle"
        )
    canvas.text(_LEFT + _WIDTH / 2, canvas.y(0) + 36, "step", text_anchor="middle")


def _draw_buffer(canvas: _Canvas, values: dict[str, PlannedValue], kind: str) -> None:
    """Its first value is written on it if there is room. Its tooltip has them all."""
    name, first = next(iter(values.items()))
    offset, nbytes = first.offset or 0, first.nbytes or 0
    end = max(value.last_use for value in values.values()) + 1
    x, y = canvas.x(first.first_use), canvas.y(offset + nbytes)
    width, height = canvas.x(end) - x, nbytes * canvas.byte_height
    box = canvas.add(
        "rect",
        x=x,
        y=y,
        width=width,
        height=height,
        fill=_COLORS[kind],
        stroke=_INK,
        stroke_width=min(0.6, width / 8),
    )
    lines = [printable(f"{name}: {value.spec}") for name, value in values.items()]
    ElementTree.SubElement(box, "title").text = "\n".join(lines)
    label, room = printable(name), int((width - 6) / _CHARACTER)
    if height >= 13 and room >= min(len(label), 5):
        shown = label if len(label) <= room else "…" + label[1 - room :]
        canvas.text(x + width / 2, y + height / 2 + 4, shown, text_anchor="middle")
