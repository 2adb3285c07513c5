"""Write small graphs briefly."""

import opwire_graph as ir


def graph(*nodes):
    """Each node is its op, then its inputs and its outputs as space-separated names."""
    return ir.Graph(
        [ir.Node(i, op, a.split(), b.split()) for i, (op, a, b) in enumerate(nodes)]
    )
