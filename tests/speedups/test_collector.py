"""With the engine, the user's garbage is collected as it is without."""

import gc
import weakref
import zipfile

import pytest

import opwire_graph
import opwire_halide
from helpers.codecs_for_tests import build, schema_text
from helpers.engine_checks import engine_of
from helpers.locations import DATA

GRAPH = (DATA / "graph/smollm2-135m.graph").read_bytes()
TEN_GRAPHS = opwire_graph.Graph(opwire_graph.deserialize(GRAPH).nodes * 10)
FILES = {
    "graph": (opwire_graph, GRAPH),
    "large graph": (opwire_graph, opwire_graph.serialize(TEN_GRAPHS)),
    "pipeline": (
        opwire_halide,
        zipfile.Path(DATA / "halide.zip", "blur.hlpipe").read_bytes(),
    ),
}


class Cycle:
    def __init__(self, held=None):
        self.itself, self.held = self, held


@pytest.fixture
def threshold():
    """Allocations between collections: fewer than any of the files takes."""
    before = gc.get_threshold()
    gc.collect()
    gc.set_threshold(50)
    yield 50
    gc.set_threshold(*before)


@pytest.mark.parametrize("name", FILES)
@pytest.mark.parametrize("action", ["decode", "decline", "encode"])
def test_garbage_made_between_calls_is_collected(threshold, name, action):
    ir, data = FILES[name]
    codec, alive = engine_of(ir), weakref.WeakSet()
    value, cut = codec.decode(data, False), data[: len(data) * 3 // 4]
    work = {
        "decode": lambda: codec.decode(data, False) is not NotImplemented,
        "decline": lambda: codec.decode(cut, False) is NotImplemented,
        "encode": lambda: codec.encode(value) is not NotImplemented,
    }[action]
    for _ in range(10 * threshold):
        alive.add(cycle := Cycle())  # in use during the call, and garbage after it
        assert work() and cycle
    assert len(alive) < 2 * threshold


@pytest.mark.parametrize("name", FILES)
def test_decoded_objects_count_toward_the_next_collection(threshold, name):
    ir, data = FILES[name]
    codec = engine_of(ir)
    gc.set_threshold(0)
    gc.collect()
    value = codec.decode(data, False)
    assert gc.get_count()[0] > threshold and value is not NotImplemented


def test_a_cycle_that_holds_a_decoded_value_frees_it():
    ir = build(schema_text("Root: {fields: {next: list<Root>}}"))
    value, freed = engine_of(ir).decode(b"\1\0\0\0" + bytes(4), False), []
    ir.Root.__del__ = lambda self: freed.append(len(self.next))
    Cycle(value)
    del value
    gc.collect()
    assert freed == [1, 0]


def test_a_finalizer_never_sees_a_half_filled_record():
    ir, seen = build(schema_text("Root: {fields: {x: u8, y: u8}}")), []
    codec = engine_of(ir)
    ir.Root.__del__ = lambda self: seen.append(hasattr(self, "y"))
    assert codec.decode(b"\1", False) is NotImplemented and not seen
