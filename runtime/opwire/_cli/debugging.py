"""`--check-finite` and `--profile`."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, TypeVar

import click

from _opwire_common.commands import report
from _opwire_common.text import printable
from opwire._base.errors import NotFinite

if TYPE_CHECKING:
    from opwire import Model, Profile, Session

_F = TypeVar("_F", bound=Callable[..., Any])

profile_option = click.option(
    "--profile",
    is_flag=True,
    help="Report the time by node and by op, and which backend ran each.",
)


def debugging_options(command: _F) -> _F:
    check = click.option(
        "--check-finite",
        is_flag=True,
        help="Stop at the first node that gives NaN or infinity, with status 1.",
    )
    return check(profile_option(command))


@contextmanager
def debugging(subject: "Model | Session", profile: bool) -> Iterator["Profile | None"]:
    """Report a profile or a non-finite value on standard error, after the block."""
    try:
        if profile:
            with subject.profile() as times:
                yield times
            report(str(times))
        else:
            yield None
    except NotFinite as error:
        report(printable(f"opwire: {error}"))
        raise SystemExit(1) from None
