"""Open a model of either format, and read or write its embedded graph, as hex."""

import mmap
import re
from collections.abc import Iterable, Mapping
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import TypeAlias

from opwire._base.errors import FileError
from opwire._base.files import map_file, replacing
from opwire._base.limits import PARSED_BYTES, check_size
from opwire._formats.dot_model import DotModel, open_dot_model
from opwire._formats.dot_model_text import declared_sections, is_dot_model, read_layout
from opwire._formats.gguf import (
    GGUFFile,
    open_any_gguf,
    open_gguf,
    shard_paths,
)
from opwire._formats.gguf_editing import later_shard, with_key
from opwire._formats.gguf_header import MAGIC
from opwire._formats.metadata import Metadata
from opwire._tensors.tensor import Tensor

GRAPH_KEY = "opwire.graph"

ModelFile: TypeAlias = GGUFFile | DotModel
_Pieces: TypeAlias = Iterable[bytes | memoryview]

_ENTRY = b'[[files]]\nname = "graph"\nformat = "hex"\n\n'
_TENSORS_ENTRY = re.compile(rb"""(?m)^[ \t]*name[ \t]*=[ \t]*["']tensors["']""")


def is_model(data: mmap.mmap) -> bool:
    return data[: len(MAGIC)] == MAGIC or is_dot_model(data)


def open_model_file(path: Path, *, any_type: bool = False) -> ModelFile:
    """Open a GGUF or `.model` file, detecting the format from its contents.

    `any_type` lets tensors of unknown types through, for a caller that reads none.
    """
    if path.is_dir() and any(path.glob("config.json")):
        raise FileError(
            f"{path}: is a Hugging Face model's folder, expected a file",
            remediation="make a GGUF file from it with `opwire convert`",
        )
    if is_dot_model(map_file(path)):
        return open_dot_model(path)
    return open_any_gguf(path) if any_type else open_gguf(path)


def files_of(file: ModelFile) -> list[Path]:
    if isinstance(file, DotModel):
        return [file.path]
    return shard_paths(file.path, Metadata(file).integer("split.count", 1))


def embedded_graph(file: ModelFile) -> str:
    """The embedded graph's hex, or an empty string."""
    if isinstance(file, DotModel):
        return file.sections.get("graph", "").strip()
    return Metadata(file).string(GRAPH_KEY, "")


def write_with_graph(
    sources: list[Path], graph: str, added: Mapping[str, Tensor], output: Path
) -> list[Path]:
    """Copy a model's files with a graph and `added` tensors. Returns those written.

    Windows replaces no file that is mapped, so the caller must have let go of them.
    """
    if output.is_dir():  # shards would be named after it, and land beside it
        raise FileError(f"{output}: is a folder", remediation="name a file to write")
    first, *others = shard_paths(output, len(sources))
    is_text = is_dot_model(map_file(sources[0]))
    with_graph = _with_section if is_text else partial(with_key, GRAPH_KEY, added)
    copies = {first: partial(with_graph, sources[0], graph.encode())}
    for source, target in zip(sources[1:], others, strict=True):
        if added or source.resolve() != target.resolve():
            copies[target] = partial(later_shard, source, len(added))
    with ExitStack() as stack:  # no shard is replaced until all are written
        for target, pieces in copies.items():
            with stack.enter_context(replacing(target)).open("wb") as out:
                out.writelines(pieces())
    return list(copies)


def _with_section(path: Path, graph: bytes) -> _Pieces:
    data = map_file(path)
    text, spans, weights_start = read_layout(path, data)
    front_end = min(spans.values()).marker
    front = text[:front_end]
    newline = b"\r\n" if front.endswith(b"\r\n") else b"\n"

    if "graph" not in declared_sections(path, front.decode().lstrip("\N{BOM}")):
        following = _TENSORS_ENTRY.search(front)
        at = front.rfind(b"[[files]]", 0, following.start()) if following else -1
        if at < 0 and (at := front.rfind(b"[[files]]")) < 0:
            raise FileError(
                f"{path}: cannot add a section to this front matter",
                remediation="write its list of files as [[files]] tables",
            )
        front = front[:at] + _ENTRY.replace(b"\n", newline) + front[at:]

    if old := spans.get("graph"):
        start, end = old.start, old.end
    else:
        start = end = spans["tensors"].marker
        graph = b"~~~graph" + newline + graph
    new = b"".join([front, text[front_end:start], graph, newline, text[end:]])
    check_size(len(new), PARSED_BYTES, f"{path}: with this graph, the text")
    return [new, memoryview(data)[weights_start:]]
