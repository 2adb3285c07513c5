"""The two ways in which a codec refuses."""

_LONGEST_PATH = 200  # characters in a message; `.path` is always whole
_PACKAGE = __name__.removesuffix("._support.errors")  # by which pickles name the errors


def shortened(path: str) -> str:
    if len(path) <= _LONGEST_PATH:
        return path
    return f"{path[: _LONGEST_PATH // 2]} ... {path[-_LONGEST_PATH // 2 :]}"


def _place(path: str, variant: str | None) -> str:
    path = shortened(path)
    return f"{path} (in {variant})".lstrip() if variant else path


class DecodeError(ValueError):
    """Bytes that do not follow the schema.

    `kind` is a stable word for the fault, `offset` the byte where it lies, and `path`
    the value being read, such as `nodes[3].op.rope_dim`.
    """

    __module__ = _PACKAGE

    def __init__(
        self,
        problem: str,
        kind: str,
        offset: int,
        path: str = "",
        variant: str | None = None,
    ) -> None:
        super().__init__(problem, kind, offset, path, variant)
        self.kind = kind
        self.offset = offset
        self.path = path

    def __str__(self) -> str:
        problem, *_, variant = self.args
        place = _place(self.path, variant)
        return f"{place} at byte {self.offset}: {problem}".lstrip()

    def __repr__(self) -> str:
        return f"DecodeError({str(self)!r})"


class EncodeError(ValueError):
    """A value that does not fit the schema. `path` says which."""

    __module__ = _PACKAGE

    def __init__(self, problem: str, path: str, variant: str | None = None) -> None:
        super().__init__(problem, path, variant)
        self.path = path

    def __str__(self) -> str:
        problem, _, variant = self.args
        return f"{_place(self.path, variant) or 'the value'}: {problem}"

    def __repr__(self) -> str:
        return f"EncodeError({str(self)!r})"
