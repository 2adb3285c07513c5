"""Convert Einsum to transpositions, sums and matrix products."""

import math
from collections import Counter
from collections.abc import Collection, Sequence
from typing import NamedTuple

from opwire._base.errors import InvalidGraph
from opwire._onnx.graph import Graph
from opwire._onnx.registry import converts
from opwire._onnx.slicing import part
from opwire._ops.checks import broadcast, require
from opwire._program.shaping import Run
from opwire._program.value import Value
from opwire._tensors.symbolic import Dim


class _Term(NamedTuple):
    value: Value
    labels: list[str]  # of its axes; those of an ellipsis are "-1", "-2" and so on

    def lengths(self, labels: Sequence[str]) -> list[Dim]:
        return [self.value.shape[self.labels.index(label)] for label in labels]

    def ordered(self, labels: Sequence[str]) -> Value:
        order = [self.labels.index(label) for label in labels]
        return self.value if order == sorted(order) else self.value.transpose(order)


@converts("Einsum")
def _einsum(b: Graph, *operands: Value, equation: str) -> Value:
    left, arrow, right = "".join(equation.split()).partition("->")
    terms = [
        _Term(x, _labels(text, x.ndim - len(text.replace("...", ""))))
        for x, text in zip(operands, left.split(","), strict=True)
    ]
    counts = Counter(label for term in terms for label in term.labels)
    once = sorted(label for label in counts if label.isalpha() and counts[label] == 1)
    dots = sum(label[0] == "-" for label in counts)
    wanted = _labels(right if arrow else "..." + "".join(once), dots)
    fits = all(len(term.labels) == term.value.ndim for term in terms)
    if not fits or len(set(wanted)) < len(wanted) or set(wanted) - set(counts):
        raise InvalidGraph(f"the equation {equation!r} does not fit its operands")

    result, *rest = (_diagonal(b, term) for term in terms)
    while rest:
        other = rest.pop(0)
        later = {*wanted, *(label for term in rest for label in term.labels)}
        result = _product(b, result, other, later)
    return _summed(result, wanted).ordered(wanted)


def _labels(text: str, dots: int) -> list[str]:
    before, ellipsis, after = text.partition("...")
    return [*before, *map(str, range(-dots if ellipsis else 0, 0)), *after]


def _diagonal(b: Graph, term: _Term) -> _Term:
    """Take a term's diagonals, so that it has each label once."""
    x, labels = term
    for last, label in enumerate(labels):
        if (first := labels.index(label)) < last:
            others, n = [i for i in range(x.ndim) if i not in (first, last)], x.shape[
                last
            ]
            require(x.shape[first] == n, "x", x.spec, f"one length for {label!r}")
            square = x.transpose(*others, first, last)
            flat = square.reshape(*square.shape[:-2], n * n)
            if type(n) is int:
                x = part(b, flat, {len(others): Run(0, n + 1, n)})
            else:
                x = flat[..., b.arange(n) * b.shape_of([n + 1])]
            return _diagonal(b, _Term(x, [*(labels[i] for i in others), label]))
    return term


def _summed(term: _Term, kept: Collection[str]) -> _Term:
    axes = [axis for axis, label in enumerate(term.labels) if label not in kept]
    labels = [label for label in term.labels if label in kept]
    return _Term(term.value.sum(axes), labels) if axes else term


def _product(b: Graph, x: _Term, y: _Term, later: set[str]) -> _Term:
    x, y = _summed(x, {*later, *y.labels}), _summed(y, {*later, *x.labels})
    shared = [label for label in x.labels if label in y.labels]
    batch = [label for label in shared if label in later]
    inner = [label for label in shared if label not in later]
    depth = broadcast(tuple(x.lengths(inner)), tuple(y.lengths(inner)))
    matrices, labels, lengths = [], [*batch], []
    for term in x, y:
        own = [label for label in term.labels if label not in shared]
        value, lead = term.ordered(batch + own + inner), term.lengths(batch)
        if value.shape != (shape := (*lead, *term.lengths(own), *depth)):
            value = b.broadcast_to(value, shape)
        rows = math.prod(term.lengths(own))
        matrices.append(b.reshape(value, (*lead, rows, math.prod(depth))))
        labels += own
        lengths += term.lengths(own)
    product = b.matmul(*matrices)
    return _Term(b.reshape(product, (*product.shape[:-2], *lengths)), labels)
