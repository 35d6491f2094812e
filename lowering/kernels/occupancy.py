"""Which bytes of the arena are taken at which steps."""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterator

_MOST_JUMPS = 64
"""After passing this many taken spans, a search gives up on the gaps and goes on top of them all.
It takes thousands of buffers that live at once, and then there are few gaps."""


class _Spans:
    """A set of bytes, as spans that are sorted and do not touch."""

    def __init__(self) -> None:
        self.starts: list[int] = []
        self.stops: list[int] = []

    def add(self, start: int, stop: int) -> None:
        first, last = bisect_left(self.stops, start), bisect_right(self.starts, stop)
        if first < last:
            start, stop = min(start, self.starts[first]), max(stop, self.stops[last - 1])
        self.starts[first:last], self.stops[first:last] = [start], [stop]

    def past(self, offset: int, size: int) -> int:
        """The end of the first span that meets these bytes, or else `offset`."""
        index = bisect_right(self.stops, offset)
        meets = index < len(self.stops) and self.starts[index] < offset + size
        return self.stops[index] if meets else offset


class Occupancy:
    """A segment tree over the steps, so a buffer costs the logarithm of their number.

    Node 1 is the root, and the children of node n are 2n and 2n + 1.
    """

    def __init__(self, steps: int) -> None:
        self._leaves = 1 << steps.bit_length()
        self._throughout = defaultdict[int, _Spans](_Spans)
        """Of the buffers whose lifetimes this node is one of the parts of."""
        self._within = defaultdict[int, _Spans](_Spans)
        """Of those for which it or a node below it is."""

    def take_lowest(self, lifetime: range, size: int) -> int:
        """The lowest offset at which `size` bytes are free for all of `lifetime`."""
        parts = list(self._parts(lifetime))
        above = {node >> up for node in parts for up in range(1, node.bit_length())}
        taken = [self._within[node] for node in parts if node in self._within]
        taken += [self._throughout[node] for node in above if node in self._throughout]
        offset = _lowest_gap(taken, size)
        for node in parts:
            self._throughout[node].add(offset, offset + size)
        for node in (*parts, *above):
            self._within[node].add(offset, offset + size)
        return offset

    def _parts(self, steps: range) -> Iterator[int]:
        """The fewest nodes that cover exactly these steps."""
        low, high = steps.start + self._leaves, steps.stop + self._leaves
        while low < high:
            if low % 2:
                yield low
            if high % 2:
                yield high - 1
            low, high = (low + 1) // 2, high // 2


def _lowest_gap(taken: list[_Spans], size: int) -> int:
    offset = 0
    for _ in range(_MOST_JUMPS):
        past = max((spans.past(offset, size) for spans in taken), default=offset)
        if past == offset:
            return offset
        offset = past
    return max(spans.stops[-1] for spans in taken)
