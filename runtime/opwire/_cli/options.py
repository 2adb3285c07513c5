"""The options and types of argument that several commands have."""

import math
import re
from pathlib import Path

import click

PATH = click.Path(path_type=Path)
POSITIVE = click.IntRange(min=1)
_SIZE = re.compile(r"(\d{1,20}(?:\.\d+)?) *(?:([KMGT])(I?))?B?")


def _size(text: str) -> int:
    """Bytes from the likes of `500MB` or `1.5GiB`."""
    if not (match := _SIZE.fullmatch(text.strip().upper())):
        raise click.BadParameter(f"{text!r} is not a size, such as 500MB or 1.5GiB")
    number, prefix, binary = match.groups()
    power = " KMGT".index(prefix or " ")
    return round(float(number) * math.pow(1024 if binary else 1000, power))


backend_option = click.option(
    "--backend",
    type=click.Choice(["auto", "native", "numpy"]),
    default="auto",
    help="auto is the native one, where that was built.",
)
cache_type_option = click.option(
    "--cache-type",
    type=click.Choice(["float32", "float16"]),
    default="float32",
    help="float16 halves the cache, and is faster in a long text.",
)
max_memory_option = click.option(
    "--max-memory",
    type=_size,
    help="A limit on the planned peak, such as 500MB or 1.5GiB.",
)
threads_option = click.option(
    "--threads",
    type=POSITIVE,
    help="For the native backend and BLAS.  [default: all cores]",
)
