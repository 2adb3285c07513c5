"""Schemas. One that loads must give a package that works, a reference and a lock."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from opwire_schema._base.problems import UserError
from opwire_schema._model.schema import Schema
from opwire_schema._review.lock.file import write_lock
from opwire_schema._review.lock.state import Lock
from opwire_schema._review.reference import render_reference
from opwire_schema._targets.python import generate, import_package

from . import _schemas
from ._common import no_refusal, pick

REFUSALS = (UserError,)
RAW_SHARE = 0.25
QUICK = 9
WORDS, parse, write = _schemas.WORDS, _schemas.parse, _schemas.write


def seeds() -> Iterator[bytes]:
    for text in _schemas.texts(3):
        yield text.encode() if text[0] != "{" else write(parse(text.encode()))


def _use(package: Any) -> None:
    with suppress(package.DecodeError):
        value = package.deserialize(bytes(64), lenient=True)
        assert package.from_dict(package.to_dict(value)) == value


def check(data: bytes) -> None:
    check_loaded(_schemas.load(data), data)


def check_loaded(schema: Schema, data: bytes) -> None:
    with no_refusal():
        _use(import_package(schema))
        render_reference(schema).encode()
        lock = Lock.of(write_lock(schema, ()).encode(), "demo.lock")
        assert not lock.breaks_in(lock.compared_with(schema))
        if pick(data, range(32)) == 0:  # black takes longer than all the rest
            for text in generate(schema).values():
                compile(text.encode(), "<formatted>", "exec")
