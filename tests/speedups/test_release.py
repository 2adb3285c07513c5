"""The engine's destructor does all that Python's own would."""

import gc
import weakref

import pytest

from codecs_for_tests import build, schema_text
from shortcuts import on_a_small_stack, shortcut


class Witness:
    pass


@pytest.fixture
def root():
    """A class of this test's own, which the engine has adopted."""
    ir = build(schema_text("Root: {fields: {left: list<Root>, right: list<Root>}}"))
    shortcut(ir, "engine")
    return ir.Root


def holding(cls, **parts):
    record = object.__new__(cls)
    for name, part in parts.items():
        object.__setattr__(record, name, part)
    return record


def test_parts_end_with_the_record_unless_another_holds_them(root):
    alive = weakref.WeakSet(parts := [Witness() for _ in range(3)])
    shared = (parts.pop(),)
    records = [
        holding(root, left=parts.pop(), right=shared),
        holding(root, right=(parts.pop(),)),
    ]
    assert len(alive) == 3
    records.clear()
    assert [*alive] == [*shared]


def test_a_subclass_frees_its_own_slots_and_dictionary_too(root):
    class Larger(root):
        __slots__ = ("__dict__", "__weakref__", "extra")

    alive = weakref.WeakSet(parts := [Witness() for _ in range(3)])
    record = holding(Larger, left=parts.pop(), extra=parts.pop(), other=parts.pop())
    reference = weakref.ref(record)
    assert len(alive) == 3
    del record
    assert not alive
    assert reference() is None


@pytest.mark.parametrize("subclass", [False, True])
def test_a_finalizer_runs_once_and_may_keep_the_record(root, subclass):
    cls, kept = type("Sub", (root,), {}) if subclass else root, []
    cls.__del__ = lambda self: kept.append(self)
    alive = weakref.WeakSet(parts := [Witness()])
    holding(cls, left=(parts.pop(),))
    assert [record.left for record in kept] == [(*alive,)]
    kept.clear()
    assert not kept
    assert not alive


@pytest.mark.parametrize("subclass", [False, True])
def test_a_finalizer_may_change_the_class(root, subclass):
    twin = type("Twin", root.__bases__, {"__slots__": root.__slots__})
    cls = type("Sub", (root,), {"__slots__": ()}) if subclass else root
    cls.__del__ = lambda self: object.__setattr__(self, "__class__", twin)
    alive = weakref.WeakSet(parts := [Witness()])
    holding(cls, left=(parts.pop(),))
    assert not alive


def test_a_cycle_is_collected(root):
    alive = weakref.WeakSet(parts := [Witness()])
    parts[0].record = holding(root, left=(parts[0],))
    parts.clear()
    gc.collect()
    assert not alive


@pytest.mark.parametrize("wrap", [lambda x: x, lambda x: (x,), lambda x: [(x,)]])
def test_a_chain_of_any_length_is_freed_on_a_small_stack(root, wrap):
    alive = weakref.WeakSet(chain := [Witness()])
    for _ in range(200_000):
        chain.append(holding(root, right=wrap(chain.pop())))
    on_a_small_stack(chain.clear)
    assert not alive
