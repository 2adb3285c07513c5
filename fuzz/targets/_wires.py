"""What the targets of the two wires share.

The first byte of an input chooses a schema. Its package's Python codec and the C engine
must agree on every value and every error.
"""

import dataclasses
import importlib
import os
import pickle
import sys
from collections.abc import Callable, Iterator
from functools import cached_property, partial
from random import Random
from typing import Any
from unittest import mock

import opwire
from helpers.locations import ROOT
from opwire_schema._data.codec import Codec
from opwire_schema._data.listing import list_bytes, listing_as_text
from opwire_schema._language import load_schema
from opwire_schema._model.schema import Schema
from opwire_schema._targets.python import render_package

from . import _schemas
from ._common import FOLDER, no_refusal, pick

# So that the fuzzer gets past each limit, and spends no time just below it.
_LOW_LIMITS = {
    "_support/cursor.py": "MAX_DEPTH = 64\nMAX_EMPTY_ITEMS = 500\n",
    "_support/flat_reader.py": "BUDGET = 2000\n",
}
_STRANGERS = [
    None,
    True,
    -1,
    256,
    2**32,
    2**64,
    0.5,
    1e300,
    "",
    "\ud800",
    b"x",
    (),
    [1],
]


class Format:
    def __init__(self, name: str, load: Callable[[], Schema]) -> None:
        self.name, self.load = name, load

    @cached_property
    def codec(self) -> Codec:
        """With the package that has no engine."""
        codec = Codec(self.load())
        for each in (*codec.schema.imports, codec.schema):
            for file, text in render_package(each).items():
                for parent in "watched", "unwatched":
                    path = FOLDER / parent / self.name / each.package / file
                    path.parent.mkdir(parents=True, exist_ok=True)
                    path.write_text(text + _LOW_LIMITS.get(file, ""), "utf-8")
        codec.package = self._import("watched", codec.schema, OPWIRE_PURE="1")
        return codec

    @cached_property
    def with_engine(self) -> Any:
        return self._import("unwatched", self.codec.schema, OPWIRE_PURE="")

    def _import(self, parent: str, schema: Schema, **settings: str) -> Any:
        """The fuzzer follows the Python under `watched`."""
        importlib.invalidate_caches()
        path = mock.patch.object(sys, "path", [str(FOLDER), *sys.path])
        with path, mock.patch.dict(os.environ, settings):
            return importlib.import_module(f"{parent}.{self.name}.{schema.package}")


def formats(prefix: str, shipped: str, texts: list[str]) -> list[Format]:
    """One of the project's own schemas, by its path, and then one for each text."""
    loads = [partial(load_schema, ROOT / shipped)]
    loads += [partial(_schemas.load, text.encode()) for text in texts]
    return [Format(f"{prefix}{n}", load) for n, load in enumerate(loads)]


def _outcome(package: Any, call: Callable[[], Any]) -> tuple[Any, object]:
    """The result, and a form of it or of its error that two packages can agree on."""
    try:
        result = call()
    except (package.DecodeError, package.EncodeError) as error:
        return error, (type(error).__name__, str(error))
    return result, repr(result)


def _codecs(format_: Format) -> Iterator[tuple[Any, Any, Any]]:
    pure, fast = format_.codec.package, format_.with_engine
    yield pure, pure.deserialize, pure.serialize
    yield fast, fast.deserialize, fast.serialize


def _spoiled(value: Any, rng: Random) -> Any:
    """With something else in one field, which may or may not be valid there."""
    nodes = [node for node in opwire.walk(value) if dataclasses.fields(node)]
    if not nodes:
        return rng.choice(_STRANGERS)
    chosen = rng.choice(nodes)
    stranger = rng.choice(rng.choice([_STRANGERS, _STRANGERS, nodes]))
    field = rng.choice(dataclasses.fields(chosen)).name
    if (
        stranger == chosen
    ):  # not `is`, here or below: only some codecs share equal parts
        return value
    changed = dataclasses.replace(
        chosen, **{field: rng.choice([stranger, (stranger,)])}
    )
    return opwire.rewrite(value, lambda node: changed if node == chosen else None)


def check(formats: list[Format], data: bytes) -> None:
    format_, data = formats[sum(data[:1]) % len(formats)], data[1:]
    lenient = pick(data, [False, False, True])
    reports = []
    for package, decode, encode in _codecs(format_):
        value, report = _outcome(package, partial(decode, data, lenient=lenient))
        if not isinstance(value, Exception):
            # Write the version that was read, since a later one may lack a variant.
            if format_.codec.schema.version:
                encode = partial(encode, version=package.version_of(data))
            if format_.codec.is_extensible:
                # Keeping what the schema lacks may be refused, but alike by each codec.
                report = report, _outcome(package, partial(encode, value))[1]
                encode = partial(encode, drop=("unknown", "outside"))
            with no_refusal():
                written = encode(value)
                again = decode(written)
                # Lenient reading takes unsorted keys, which writing sorts.
                assert again == value or (lenient and encode(again) == written)
            spoiled = _spoiled(value, Random(data))
            report = report, written, _outcome(package, partial(encode, spoiled))[1]
        reports.append(report)
    assert reports.count(reports[0]) == len(reports), reports

    if pick(data, range(8)) == 0:
        listing = list_bytes(format_.codec, data, lenient)
        listing_as_text(listing)
        assert bool(listing.error) == isinstance(value, Exception)
    if isinstance(value, Exception):
        raise Refused(str(value))
    if pick(data, range(8)) == 1:
        with no_refusal():
            again = package.from_dict(package.to_dict(value))
            assert again == value == pickle.loads(pickle.dumps(value))
            assert hash(again) == hash(value)


class Refused(Exception):
    """Stands for the DecodeError of any package."""
