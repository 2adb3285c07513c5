"""Optional packages, which are imported only when they are needed."""

from collections.abc import Iterator
from contextlib import contextmanager

from opwire._base.errors import MissingDependency


@contextmanager
def extra(name: str, purpose: str) -> Iterator[None]:
    """Wrap imports from `opwire[NAME]`, so that a failure says what to install."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise MissingDependency(
            f"{purpose} needs the package {error.name!r}",
            remediation=f"install it with `pip install 'opwire[{name}]'`",
        ) from error
