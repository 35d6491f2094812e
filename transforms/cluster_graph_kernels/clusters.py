"""Partitioning a run of ops into clusters that can each be contracted to one op.

Every op gets a level that never falls along an edge: even for the ops that may be clustered, and
odd for the others. A cluster is a connected set of ops on one even level. A path that leaves it
can only rise, and so never comes back: no cycle has to be searched for.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from heapq import heapify, heappop, heappush

from xdsl.ir import Operation
from xdsl.traits import MemoryEffectKind, is_side_effect_free, only_has_effect
from xdsl.utils.disjoint_set import DisjointSet

_Users = dict[Operation, list[Operation]]


def partition(
    ops: Sequence[Operation], may_cluster: Callable[[Operation], bool]
) -> Iterator[list[Operation]]:
    """The clusters, and every other op alone, in an order that respects every dependency.

    `ops` must be in such an order, which is kept as far as possible.
    """
    users: _Users = {op: [] for op in ops}
    levels = dict.fromkeys(ops, -1)
    for op, producers in _dependencies(ops):
        producers = [producer for producer in producers if producer in users]
        for producer in producers:
            users[producer].append(op)
        level = max((levels[producer] for producer in producers), default=-1)
        levels[op] = level + level % 2 if may_cluster(op) else level | 1

    sets = DisjointSet(ops)

    def join_users(members: Sequence[Operation]) -> None:
        for op in members:
            for user in users[op]:
                if levels[op] == levels[user] and levels[op] % 2 == 0:
                    sets.union(op, user)

    def groups() -> list[list[Operation]]:
        found: defaultdict[Operation, list[Operation]] = defaultdict(list)
        for op in ops:
            found[sets.find(op)].append(op)
        return list(found.values())

    join_users(ops)
    # So far each op is as early as it can be. A cluster may also wait, and join its first users.
    for group in sorted(groups(), key=lambda group: -levels[group[0]]):
        level = levels[group[0]]
        later = (levels[user] for op in group for user in users[op] if levels[user] > level)
        if level % 2 == 0 and (first := min(later, default=-1)) % 2 == 0:
            levels.update(dict.fromkeys(group, first))
            join_users(group)
    return _in_order(groups(), ops, users)


def _dependencies(ops: Sequence[Operation]) -> Iterator[tuple[Operation, list[Operation]]]:
    """What each op must follow: its operands, the last write and, if it writes, the reads since."""
    write: list[Operation] = []
    reads: list[Operation] = []
    for op in ops:
        before = [x.owner for x in op.operands if isinstance(x.owner, Operation)]
        if is_side_effect_free(op):
            yield op, before
        elif only_has_effect(op, MemoryEffectKind.READ):
            yield op, before + write
            reads.append(op)
        else:
            yield op, before + write + reads
            write, reads = [op], []


def _in_order(
    groups: Sequence[list[Operation]], ops: Sequence[Operation], users: _Users
) -> Iterator[list[Operation]]:
    """A group stands where its last op did, or as soon after as its operands are ready."""
    position = {op: index for index, op in enumerate(ops)}
    by_place = {position[group[-1]]: group for group in groups}
    place_of = {op: place for place, group in by_place.items() for op in group}
    successors = {
        place: {place_of[user] for op in group for user in users[op]} - {place}
        for place, group in by_place.items()
    }
    waiting = Counter(place for places in successors.values() for place in places)
    ready = [place for place in by_place if not waiting[place]]
    heapify(ready)
    while ready:
        yield by_place[place := heappop(ready)]
        for successor in successors[place]:
            waiting[successor] -= 1
            if not waiting[successor]:
                heappush(ready, successor)
