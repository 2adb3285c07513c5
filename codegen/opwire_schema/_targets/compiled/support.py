"""Cut the support code down to the parts that a schema's code reaches.

In a support file, a line `//@ A|B c` starts a part that is needed where both `c`, and
`A` or `B`, are used. A bare `//@` starts one that is always needed.
"""

import re
from collections.abc import Iterable
from importlib import resources

_MARK = re.compile(r"^ *//@(.*)\n", re.MULTILINE)
# Strings, comments, and the paths of the schema's own names.
_NOT_CODE = re.compile(r'"(?:[^"\\\n]|\\.)*"|//.*|\bt::[\w:]+')


def needed_support(package: str, files: Iterable[str], code: str) -> str:
    """The parts that `code` needs, of these files in a target's `support/`."""
    folder = resources.files(package) / "support"
    whole = "".join(f"//@\n{(folder / file).read_text('utf-8')}\n" for file in files)
    _, *pieces = _MARK.split(whole)
    parts = [*zip(pieces[::2], pieces[1::2], strict=True)]
    used, waiting = identifiers(code), dict(enumerate(parts))
    while reached := [
        index
        for index, (mark, _) in waiting.items()
        if all(used.intersection(need.split("|")) for need in mark.split())
    ]:
        used |= identifiers("".join(waiting.pop(index)[1] for index in reached))
    kept = "".join(
        text for index, (_, text) in enumerate(parts) if index not in waiting
    )
    return re.sub(
        r"\n\n+( *[}])|\n\n\n+", lambda m: "\n" + (m[1] or "\n"), kept
    ).strip()


def identifiers(code: str) -> set[str]:
    return set(re.findall(r"[^\W\d]\w*", _NOT_CODE.sub("", code)))
