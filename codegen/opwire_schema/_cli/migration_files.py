"""Choose the files that `migrate` reads, and where each one's new form goes."""

import os
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from fnmatch import fnmatch
from pathlib import Path

import click

from _opwire_common.text import decode_text

from .._base.problems import UserError
from .common import STANDARD, tell

_DOCUMENT_SUFFIXES = "", ".md", ".rst", ".txt"
_START = 4096  # bytes, by which a file is told to be text


class Strays:
    """Tells which files of a folder may be something else, even though they decode."""

    def __init__(self, files: Collection[Path], has_magic: bool) -> None:
        starts = {file: _start_as_text(file) for file in files}
        self._texts = {f for f, text in starts.items() if text and _has_words(text)}
        suffixes = Counter(sorted(file.suffix.lower() for file in files))
        del suffixes[".hex"]
        self._binary = {f.suffix.lower() for f, text in starts.items() if text is None}
        wordless = {f.suffix.lower() for f in files if f not in self._texts}
        self._usual = max(
            suffixes,
            key=lambda each: (each in wordless, suffixes[each], each in self._binary),
            default="",
        )
        self._has_magic = has_magic

    def doubt(self, file: Path, is_hex: bool) -> str | None:
        """Why a file may be no stored file."""
        suffix = file.suffix.lower()
        is_odd = suffix not in (self._usual, ".hex")
        is_vouched_for = self._has_magic or suffix in self._binary
        may_be_text = is_vouched_for and not is_odd and suffix not in _DOCUMENT_SUFFIXES
        if file in self._texts and not is_hex and not may_be_text:
            return "it decodes, but looks like a text file"
        if is_odd and not self._has_magic:
            return "it decodes, but is not named like the others, and has no magic"
        return None


def _start_as_text(file: Path) -> str | None:
    """The start of a file, unless it has control characters."""
    start = b""
    with suppress(OSError), file.open("rb") as opened:  # the migration reports that
        start = opened.read(_START)
    text = start.decode("latin-1")
    with suppress(UnicodeDecodeError):
        text = decode_text(start)
    has_controls = any(c < " " and not c.isspace() for c in text)
    return None if has_controls else text


def _has_words(text: str) -> bool:
    return sum(map(str.isalpha, text)) >= 4


def targets_of(
    given: Sequence[Path],
    output: str | None,
    patterns: Sequence[str],
    sources: Sequence[Path],
) -> dict[Path, Path]:
    """Each file, by where its new form goes."""
    is_single = len(given) == 1 and not given[0].is_dir()
    if output and not Path(output).is_dir() and not output.endswith(("/", os.sep)):
        if is_single:
            return {Path(output): given[0]}
        if Path(output) == STANDARD:
            raise click.UsageError("standard output takes one FILE; give -o a folder")

    left_out = {
        path.resolve() for path in [*sources, *map(Path, filter(None, [output]))]
    }
    targets: dict[Path, Path] = {}
    for path in given:
        names = {path: Path(path.name)}
        if path.is_dir():
            # Among several arguments, a folder keeps its own name too, as with `cp -r`.
            top = Path(path.resolve().name if len(given) > 1 else "")
            files = _files_in(path, patterns or ["*"], left_out)
            if not (names := {file: top / file.relative_to(path) for file in files}):
                raise UserError(f"{path}: this folder holds no files to migrate")
        for file, name in names.items():
            target = Path(output, name) if output else file
            if (other := targets.setdefault(target, file)) != file:
                raise UserError(f"{other} and {file} would both become {target}")
    return targets


def _files_in(
    folder: Path, patterns: Sequence[str], left_out: set[Path]
) -> Iterator[Path]:
    """The matching files at any depth, without hidden files and folders."""
    for path in sorted(folder.iterdir()):
        if path.name.startswith(".") or path.resolve() in left_out:
            continue
        if not path.is_dir():
            if path.is_file() and any(fnmatch(path.name, each) for each in patterns):
                yield path
        elif path.is_symlink():
            tell(f"{path}: a link to a folder is not followed; name it to migrate it")
        else:
            yield from _files_in(path, patterns, left_out)
