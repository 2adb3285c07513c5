"""Short ways to write bare graphs, and to run one op."""

import opwire
import opwire_graph as ir


def graph(*nodes):
    """Each node is (op, "its inputs", "its outputs")."""
    return ir.Graph(
        [ir.Node(i, op, a.split(), b.split()) for i, (op, a, b) in enumerate(nodes)]
    )


def run_op(op, *operands, results=1, **options):
    inputs = {f"x{index}": operand for index, operand in enumerate(operands)}
    outputs = [f"y{index}" for index in range(results)]
    nodes = graph((op, " ".join(inputs), " ".join(outputs)))
    found = opwire.Session(nodes, backend="numpy", **options).run(inputs)
    return found["y0"] if results == 1 else [found[name] for name in outputs]
