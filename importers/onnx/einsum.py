"""ONNX's Einsum, as matrix products from left to right."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from xdsl.ir import SSAValue

from ...dialects import ms
from ...dialects.ms import builders
from ...dialects.ms.builders.sizes import regrouped
from ...dialects.ms.core.base import require
from ...dialects.ms.core.types import may_equal
from ..common.node import Converters, Node

CONVERTERS = Converters()

_WORD = r"[A-Za-z]*(?:\.\.\.[A-Za-z]*)?"
_EQUATION = re.compile(rf"{_WORD}(?:,{_WORD})*(?:->{_WORD})?")


class _Term(NamedTuple):
    value: SSAValue
    labels: list[str]
    """One for each axis. Those under an ellipsis are numbered from its end."""

    def sizes(self, labels: Sequence[str]) -> list[int]:
        return [ms.shape_of(self.value)[self.labels.index(label)] for label in labels]

    def ordered(self, b: ms.GraphBuilder, labels: Sequence[str]) -> SSAValue:
        return b.transpose(self.value, [self.labels.index(label) for label in labels])


@CONVERTERS.register("Einsum")
def einsum(node: Node) -> SSAValue:
    b, operands = node.b, node.tensors()
    equation = str(node.attribute("equation")).replace(" ", "")
    require(node.has("equation") and bool(_EQUATION.fullmatch(equation)), "the equation is invalid")
    left, arrow, right = equation.partition("->")
    words = left.split(",")
    require(len(words) == len(operands), f'"{equation}" does not take {len(operands)} operands')
    terms: list[_Term] = []
    for word, x in zip(words, operands, strict=True):
        labels = _labels(word, ms.rank_of(x) - len(word.replace("...", "")))
        require(len(labels) == ms.rank_of(x), f'"{word}" does not fit {x.type}')
        terms.append(_Term(builders.widened(b, x), labels))

    known = {label for term in terms for label in term.labels}
    if not arrow:
        right = "..." + "".join(sorted(c for c in left if c.isalpha() and left.count(c) == 1))
    wanted = _labels(right, sum(label.isdigit() for label in known))
    require(len(known.intersection(wanted)) == len(wanted), f'"{equation}" has an invalid result')

    result, *rest = (_diagonal(b, term) for term in terms)
    while rest:
        term, *rest = rest
        result = _contracted(b, result, term, set(wanted).union(*(each.labels for each in rest)))
    return b.cast(_summed(b, result, set(wanted)).ordered(b, wanted), ms.dtype_of(operands[0]))


def _labels(word: str, unnamed: int) -> list[str]:
    before, ellipsis, after = word.partition("...")
    return [*before, *map(str, reversed(range(unnamed if ellipsis else 0))), *after]


def _diagonal(b: ms.GraphBuilder, term: _Term) -> _Term:
    """The term with each label once."""
    x, labels = term
    while twice := next((label for label in labels if labels.count(label) > 1), None):
        pair = [axis for axis, label in enumerate(labels) if label == twice][:2]
        others = [axis for axis in range(len(labels)) if axis not in pair]
        x = b.transpose(x, others + pair)
        size = builders.size_along(x, -1)
        require(size == builders.size_along(x, -2), f'the axes "{twice}" differ in size')
        x = b.reshape(x, (*ms.shape_of(x)[:-2], size * size))
        x = b(ms.SliceOp(x, -1, 0, size * size, size + 1))
        labels = [*(labels[axis] for axis in others), twice]
    return _Term(x, labels)


def _summed(b: ms.GraphBuilder, term: _Term, kept: set[str]) -> _Term:
    axes = [axis for axis, label in enumerate(term.labels) if label not in kept]
    value = b(ms.ReduceSumOp(term.value, axes)) if axes else term.value
    return _Term(value, [label for label in term.labels if label in kept])


def _without_stretched(b: ms.GraphBuilder, term: _Term, other: _Term, kept: set[str]) -> _Term:
    """An axis of size 1 that broadcasts along a sum is a factor outside that sum."""
    summed = set(term.labels).intersection(other.labels) - kept
    stretched = {x for x in summed if term.sizes([x]) == [1] != other.sizes([x])}
    return _summed(b, term, set(term.labels) - stretched)


def _contracted(b: ms.GraphBuilder, x: _Term, y: _Term, kept: set[str]) -> _Term:
    x, y = _without_stretched(b, x, y, kept), _without_stretched(b, y, x, kept)
    x, y = _summed(b, x, kept | set(y.labels)), _summed(b, y, kept | set(x.labels))
    shared = [label for label in x.labels if label in y.labels]
    batch = [label for label in shared if label in kept]
    inner = [label for label in shared if label not in kept]
    rows, columns = ([label for label in t.labels if label not in shared] for t in (x, y))
    require(may_equal(x.sizes(inner), y.sizes(inner)), f"the axes {inner} differ in size")

    def matrices(term: _Term, down: list[str], across: list[str]) -> SSAValue:
        order = batch + down + across
        groups = [*([label] for label in batch), down, across]
        return regrouped(b, term.ordered(b, order), [list(map(order.index, g)) for g in groups])

    z = b(ms.MatMulOp(matrices(x, rows, inner), matrices(y, inner, columns)))
    shape = builders.dimensions(b, z)[:-2]
    for term, labels in ((x, rows), (y, columns)):
        shape += (builders.dimension(b, term.value, term.labels.index(label)) for label in labels)
    return _Term(builders.reshape(b, z, shape), batch + rows + columns)
