"""Recurrent layers in C, against the NumPy backend."""

import gc
import tracemalloc

import numpy as np
import pytest

import opwire
import opwire_graph as ir
from helpers.native_arguments import each_array_cut
from helpers.random_networks import recurrent_layer


def agree(program, inputs):
    expected = opwire.Session(program, backend="numpy").run(inputs)
    one, three = (opwire.Session(program, threads=n).run(inputs) for n in (1, 3))
    for name, wanted in expected.items():
        np.testing.assert_allclose(one[name], wanted, rtol=1e-5, atol=1e-5)
        assert one[name].tobytes() == three[name].tobytes()


@pytest.mark.parametrize("cell", list(ir.RecurrentCell))
def test_cells_of_any_size(isa, cell):
    agree(*recurrent_layer(ir.Recurrent(cell, False), 1, 1, 1, 1))
    agree(*recurrent_layer(ir.Recurrent(cell, True), 4, 1, 1, 300))
    agree(*recurrent_layer(ir.Recurrent(cell, False), 5, 3, 2, 19, lengths="int32"))
    agree(*recurrent_layer(ir.Recurrent(cell, True), 2, 50, 1, 70, lengths="int64"))


def test_other_activations(on_numpy):
    def layer(function, units):
        op = ir.Recurrent(ir.RecurrentCell.Rnn, False, [ir.GateActivation(function)])
        return recurrent_layer(op, 3, 2, 1, units)

    agree(*layer(ir.GateFunction.Relu, 520))
    on_numpy.update(
        opwire.plan((found := layer(ir.GateFunction.Softsign, 4))[0]).steps[0].outputs
    )
    agree(*found)


@pytest.mark.parametrize("length", [-1, 6])
def test_a_wrong_length_is_refused(length):
    op = ir.Recurrent(ir.RecurrentCell.Lstm, False)
    program, inputs = recurrent_layer(op, 5, 3, 1, 4, lengths="int32")
    inputs["lengths"][1] = length
    with pytest.raises(opwire.InvalidInput, match=f"is {length}, expected 0 to 5"):
        opwire.Session(program).run(inputs)


def test_every_argument_is_checked(engine):
    sizes = 5 * 3 * 16, 4 * 16 * 4, 16, 5 * 12, 12, 12, 12, 12, 3
    curves = (("tanh", 0, 0),) * 3
    arguments = "Lstm", False, 1, 4, curves, *[np.zeros(n, "f4") for n in sizes]
    engine.Program().add("recurrent", arguments)
    for wrong in each_array_cut(arguments):
        with pytest.raises(ValueError):
            engine.Program().add("recurrent", wrong)


def test_packing_many_gates_keeps_the_promise():
    op, sizes = ir.Recurrent(ir.RecurrentCell.Lstm, False), (1, 1, 2)
    agree(*recurrent_layer(op, *sizes, 4))  # imports all that a run needs
    program, inputs = recurrent_layer(op, *sizes, 800)
    promised = opwire.plan(program, threads=1).peak_memory_bytes
    gc.collect()  # which empties the interpreter's free lists
    tracemalloc.start()
    opwire.Session(program, threads=1).run(inputs)
    used = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert used <= promised
