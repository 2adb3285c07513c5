"""Format rendered Python as black would, without running black on all of it.

Black takes a second for a few thousand lines. The templates are written in its style,
with a trailing comma wherever a list may grow, so it is only needed for the blocks in
which a schema's names make a line too long, or its text needs other quotes.
"""

import re
import textwrap

WIDTH = 88
_DOCSTRING = r'"""(?:[^"\\]++|\\.|"(?!""))*+"""'
_METHOD = r"    def (?!\w+\([rw]: [RW])"  # and not a function inside a codec's
# Up to a blank line before a top-level statement or a method.
_BLOCK = re.compile(
    rf'(?!\n)(?:[^\n"]++|{_DOCSTRING}|"|\n(?!\n+(?:\S|{_METHOD}|    @)|\Z))++', re.S
)
_UNUSUAL = re.compile(rf"^.{{{WIDTH + 1}}}|['\\\x80-\U0010ffff]", re.M)


def formatted(source: str) -> str:
    return _BLOCK.sub(lambda match: _formatted_block(match[0]), source)


def _formatted_block(block: str) -> str:
    if not _UNUSUAL.search(re.sub(_DOCSTRING, "", block, flags=re.S)):
        return block
    from black import format_str  # slow to import
    from black.mode import Mode, TargetVersion

    indent = "    " if block.startswith(" ") else ""
    mode = Mode({TargetVersion.PY311}, line_length=WIDTH - len(indent))
    text = format_str(textwrap.dedent(block), mode=mode)
    return textwrap.indent(text, indent).rstrip("\n")
