"""Write small graphs briefly."""

import opwire
import opwire_graph as ir


def graph(*nodes):
    """Each node is its op, then its inputs and its outputs as space-separated names."""
    return ir.Graph(
        [ir.Node(i, op, a.split(), b.split()) for i, (op, a, b) in enumerate(nodes)]
    )


def run_op(op, *operands, results=1, **options):
    """One op on the NumPy backend. Gives its result, or a list of several."""
    inputs = {f"x{index}": operand for index, operand in enumerate(operands)}
    outputs = [f"y{index}" for index in range(results)]
    nodes = graph((op, " ".join(inputs), " ".join(outputs)))
    found = opwire.Session(nodes, backend="numpy", **options).run(inputs)
    return found["y0"] if results == 1 else [found[name] for name in outputs]
