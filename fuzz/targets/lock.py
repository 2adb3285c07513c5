"""Lock files, held against a schema. The lock that comes of one must hold too."""

import json
import re
from collections.abc import Iterator
from functools import cache
from typing import Any

from opwire_schema._base.problems import UserError
from opwire_schema._model.schema import Schema
from opwire_schema._review.lock.file import BANNER, Acceptance, write_lock
from opwire_schema._review.lock.update import update_lock
from opwire_schema._review.reports import as_text
from opwire_schema._review.review import Review

from . import _schemas
from ._common import as_file, no_refusal

REFUSALS = (UserError,)
RAW_SHARE = 0.3
QUICK = 6
WORDS = _schemas.WORDS


@cache
def _schema(is_flat: bool) -> Schema:
    return _schemas.load((_schemas.FLAT if is_flat else _schemas.PACKED).encode())


def parse(data: bytes) -> Any:
    lines = re.findall(r"(?m)^([^#:\n]+): (.*?)(  # retired)?$", data.decode())
    return [
        {"path": path, "entry": _schemas.parse(entry.encode()), "retired": bool(mark)}
        for path, entry, mark in lines
    ]


def write(tree: Any) -> bytes:
    return BANNER.encode() + b"".join(
        b"%s: %s%s\n"
        % (
            line["path"].encode(),
            _schemas.write(line["entry"]),
            b"  # retired" * bool(line["retired"]),
        )
        for line in tree
    )


def seeds() -> Iterator[bytes]:
    accepted = [Acceptance("Rope.base", "it was f64", "no files yet")]
    for schema in map(_schema, (False, True)):
        yield (text := write_lock(schema, accepted)).encode()
        gone = "Shape.Gone" if schema.wire == "flatbuffers" else "Op.Gone"
        retired = f"{gone}: {json.dumps({'tag': 9})}  # retired"
        yield f"{text}<<<<<<< ours\n{retired}\n=======\n>>>>>>> theirs\n".encode()


def check(data: bytes) -> None:
    schema = _schema(b"flatbuffers" in data)
    as_file(data, "demo.lock")
    outcome = update_lock(schema, (), "")
    if outcome.refused:
        as_text(Review(outcome.refused))
        paths = [change.path for change in outcome.refused]
        outcome = update_lock(schema, paths, "fuzzing")
    with no_refusal():
        assert not outcome.refused
        for update in outcome.updates:
            as_file(update.new.encode(), "demo.lock")
            assert not update_lock(schema, (), "").refused
