"""Put a schema's text and numbers into Python source, where they must stay data."""

import math
import re
import textwrap


def _escape(text: str, keep: str = "") -> str:
    # The Unicode tables that say what is printable differ between Python versions, so
    # the ranges that hide, reorder or break text are listed here.
    def spell(char: str) -> str:
        code = ord(char)
        is_unsafe = (
            code < 0x20
            or 0x7F <= code <= 0xA0
            or 0x2000 <= code <= 0x200F
            or 0x2028 <= code <= 0x202F
            or 0x205F <= code <= 0x206F
            or 0xD800 <= code <= 0xDFFF
            or code in (0x061C, 0x1680, 0x3000, 0xFEFF)
        )
        return ascii(char)[1:-1] if is_unsafe and char not in keep else char

    return "".join(map(spell, text.replace("\\", "\\\\")))


def string(text: str) -> str:
    return '"' + _escape(text).replace('"', '\\"') + '"'


def docstring(text: str, indent: int = 0) -> str:
    """A docstring for a place that is indented by `indent` spaces."""
    body = _escape(text, keep="\n")
    if '"""' in body or body.startswith('"') or body.endswith('"'):
        body = body.replace('"', '\\"')
    first, _, more = re.sub(r" +$", "", body, flags=re.M).partition("\n")
    rest = textwrap.dedent(more).split("\n") if more else []
    margin = " " * indent
    lines = [first, *(line and margin + line for line in rest), *[margin] * bool(rest)]
    return '"""' + "\n".join(lines) + '"""'


def number(value: float, accept: str) -> str:
    """A number. `accept` is what the support module of that name is imported as."""
    if isinstance(value, int) or math.isfinite(value):
        return repr(value).replace("e+", "e")
    if math.isnan(value):
        return f"{accept}.NAN"
    return f"{'-' * (value < 0)}{accept}.INF"


def tuple_of(items: list[str]) -> str:
    return f"({', '.join(items)}{',' * (len(items) == 1)})"
