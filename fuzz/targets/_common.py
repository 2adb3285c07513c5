"""What several targets do with an input."""

import atexit
import io
import re
import shutil
import tempfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, redirect_stderr, redirect_stdout, suppress
from pathlib import Path
from typing import TypeVar

from helpers.locations import ROOT

T = TypeVar("T")

# A few bytes of a valid graph may ask for any amount, so every run has this limit.
MEMORY_LIMIT = 4 << 20

FOLDER = Path(tempfile.mkdtemp())
atexit.register(shutil.rmtree, FOLDER)


def words_in(*patterns: str) -> list[str]:
    """The one-word strings in these source files, such as the keys that they know."""
    files = [file for pattern in patterns for file in ROOT.glob(pattern)]
    text = "".join(file.read_text("utf-8") for file in files)
    return sorted(set(re.findall(r'"([\w.<|>/-]+)"', text)))


def as_file(data: bytes, name: str) -> Path:
    """The path is absolute, so it is never taken for the name of a model on the hub."""
    (FOLDER / name).unlink(missing_ok=True)  # the last one may still be mapped
    (FOLDER / name).write_bytes(data)
    return FOLDER / name


def pick(data: bytes, choices: Sequence[T]) -> T:
    """A choice that varies between inputs, and is the same whenever one is replayed."""
    return choices[zlib.crc32(data) % len(choices)]


@contextmanager
def no_refusal() -> Iterator[None]:
    """For steps that must work on whatever the earlier ones accepted."""
    try:
        yield
    except Exception as error:
        raise AssertionError("accepted at first, but then this failed") from error


def command(*words: object) -> None:
    """Run a subcommand of `opwire`, with its errors left as exceptions."""
    from opwire._cli import main

    name, *arguments = map(str, words)
    out = io.TextIOWrapper(io.BytesIO(), "utf-8", "backslashreplace")
    with redirect_stdout(out), redirect_stderr(out), suppress(SystemExit):
        main.commands[name].main(arguments, standalone_mode=False)
