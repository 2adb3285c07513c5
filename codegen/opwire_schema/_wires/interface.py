"""The interface that each wire's package implements."""

from collections.abc import Callable, Iterable, Sequence
from mmap import mmap
from typing import NamedTuple, Protocol, TypeAlias

from .._base.problems import Location
from .._model.schema import Choice, Default, Schema, Union
from .._model.types import Type
from .layout import Layout, Part
from .rows import Fault, Row
from .steps import Program

Data: TypeAlias = bytes | mmap  # a stored file; a large one is mapped
Pieces: TypeAlias = list[bytes | memoryview]  # of a file, which joining would copy

# Where a schema has a problem, the path of what has it, and the message.
Finding: TypeAlias = tuple[Location, str, str]

# From a route of field and case names, files that pass along it.
Search: TypeAlias = Callable[[Sequence[str]], Iterable[bytes]]


class Pairing(NamedTuple):
    """An old part and the new one that has its name, or else its place."""

    old: Part | None
    new: Part | None
    by_name: bool = False
    has_moved: bool = False


class Effect(NamedTuple):
    """What an edit does to stored files."""

    is_break: bool
    note: str = ""  # ends the change's message
    rule: str | None = None  # in place of the edit's usual one


class Wire(Protocol):
    # Whether a value has only one encoding, but for its version number.
    HAS_ONE_ENCODING: bool
    # Whether a file may hold what its schema does not name, which values remember.
    IS_EXTENSIBLE: bool
    # Whether values may also be spelled in the JSON dialect of flatc.
    HAS_FLATC_JSON: bool

    def complete(self, schema: Schema) -> Schema:
        """Fill in what the wire implies, before the schema's defaults are read."""

    def implied_default(self, schema: Schema, type_: Type) -> Default | None:
        """The default of a field that is given none."""

    def check(self, schema: Schema) -> Iterable[Finding]:
        """What the wire cannot store."""

    def check_fallback(self, union: Union) -> str | None:
        """Why the union cannot have its fallback, if it cannot."""

    def lower(self, schema: Schema, version: int | None = None) -> Layout:
        """The layout of one version's files, or else of all versions at once."""

    def program(self, schema: Schema) -> Program | None:
        """The steps of a wire that is read in order, or None for one of offsets."""

    def describe(self, schema: Schema) -> Iterable[str]:
        """The reference's paragraphs on the file as a whole, in Markdown."""

    def explain(self, layout: Layout, data: Data, fault: Fault | None) -> list[Row]:
        """Annotate a file's bytes. `fault` is the codec's verdict on them."""

    def shifted(self, layout: Layout, data: bytes) -> Iterable[bytes]:
        """The same file with its parts at other places, and so other alignments."""

    def align(self, old: Sequence[Part], new: Sequence[Part]) -> list[Pairing]:
        """Pair the parts of a record before and after an edit."""

    def adding(self, part: Part) -> Effect: ...

    def removing(self, part: Part) -> Effect: ...

    def may_become_optional(self, part: Part) -> bool:
        """Whether stored files read the same once the field is optional."""

    def may_change_kind(self, old: Choice, new: Choice) -> bool:
        """Whether an enum and a union with the same numbers are stored alike."""

    def may_change_magic(self, new: Schema) -> bool:
        """Whether files with another magic, or none, read the same."""

    def overlap(self, old: Layout, new: Layout) -> Search:
        """A search for files that both layouts accept, where sampling finds none."""
