"""The minimum cut of a graph, by Dinic's algorithm, with no recursion."""

from collections import defaultdict, deque
from collections.abc import Hashable
from itertools import pairwise

SOURCE, SINK = "source", "sink"


class Network:
    def __init__(self) -> None:
        self._room: defaultdict[Hashable, dict[Hashable, float]] = defaultdict(dict)

    def add(self, tail: Hashable, head: Hashable, cost: float) -> None:
        """Charges `cost` if `tail` is on the source's side of the cut and `head` is not."""
        if cost > 0 and tail is not head:
            self._room[tail][head] = self._room[tail].get(head, 0) + cost
            self._room[head].setdefault(tail, 0)

    def source_side(self) -> set[Hashable]:
        """The smallest source side among those of the cheapest cuts."""
        while SINK in (levels := self._levels()):
            self._saturate(levels)
        return set(levels)

    def _levels(self) -> dict[Hashable, int]:
        levels: dict[Hashable, int] = {SOURCE: 0}
        queue = deque[Hashable]([SOURCE])
        while queue:
            tail = queue.popleft()
            for head, room in self._room[tail].items():
                if room > 0 and head not in levels:
                    levels[head] = levels[tail] + 1
                    queue.append(head)
        return levels

    def _saturate(self, levels: dict[Hashable, int]) -> None:
        """Sends flow along shortest paths until each of them has a full edge."""
        onward = {
            tail: [head for head in self._room[tail] if levels.get(head) == level + 1]
            for tail, level in levels.items()
        }
        path: list[Hashable] = [SOURCE]
        while path:
            tail, heads = path[-1], onward[path[-1]]
            if tail is SINK:
                edges = list(pairwise(path))
                flow = min(self._room[a][b] for a, b in edges)
                for a, b in edges:
                    self._room[a][b] -= flow
                    self._room[b][a] += flow
                path = [SOURCE]
            elif not heads:
                path.pop()
                if path:
                    onward[path[-1]].pop()
            elif self._room[tail][heads[-1]] > 0:
                path.append(heads[-1])
            else:
                heads.pop()
