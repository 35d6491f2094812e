"""Which ops around a conversion should change their layout together.

Each op of a component either stays or moves. A value then costs one conversion for each distinct
layout that its readers want and its producer does not give. That cost is a graph cut, so the
cheapest choice is a minimum cut, however many ops must move before anything is gained.
"""

from collections import defaultdict
from collections.abc import Collection, Container, Hashable, Iterator
from dataclasses import dataclass, field, replace

from xdsl.ir import Block, Operation, OpResult, SSAValue, Use

from ...dialects import ms
from ..rewrite.conversion import Conversion, ConversionOp, permuted
from ..rewrite.fusion import need
from ..rewrite.matcher import Miss
from .crossing import Crossing, cross
from .min_cut import SINK, SOURCE, Network

_IMPOSSIBLE = 1 << 40

_Want = tuple[Conversion, ...]
"""The conversions between a value and one reader, in order."""


@dataclass
class LayoutComponent:
    """The ops of one block that can follow a value into another layout."""

    block: Block | None
    unfused: Container[Operation]
    """Ops that must keep their layout."""
    crossings: dict[Operation, Crossing] = field(default_factory=dict[Operation, Crossing])
    obstacles: list[Miss] = field(default_factory=list[Miss])

    def grow(self, value: SSAValue, layout: Conversion, seen: set[Hashable]) -> "LayoutComponent":
        """Spreads from `value` as far as the next conversions. `seen` keeps components apart."""
        pending = [(value, layout)]
        while pending:
            value, layout = pending.pop()
            key = (value, replace(layout, any_padding=False))
            if key in seen or _is_free(value, layout):
                continue
            seen.add(key)
            ports = [(use.operation, use.index) for use in value.uses]
            if isinstance(value, OpResult):
                ports.append((value.op, len(value.op.operands) + value.index))
            for op, port in ports:
                if op not in self.crossings and not isinstance(op, ConversionOp):
                    pending += self._add(op, port, layout)
        return self

    def _add(
        self, op: Operation, port: int, layout: Conversion
    ) -> list[tuple[SSAValue, Conversion]]:
        try:
            need(op.parent is self.block, op, "is in another block")
            need(op not in self.unfused, op, "must keep its layout")
            crossing = self.crossings[op] = cross(op, port, layout)
        except Miss as miss:
            self.obstacles.append(miss)
            return []
        return [(value, each) for value, each in crossing.ports if each is not None]

    def best_move(self) -> list[Crossing]:
        """The fewest ops whose move leaves the fewest conversions. Empty unless that is a gain."""
        roots = {
            root_of(value): None
            for crossing in self.crossings.values()
            for value, layout in crossing.ports
            if layout is not None and (value.owner is crossing.op or not _is_free(value, layout))
        }
        network = Network()
        for root in roots:
            self._connect(network, root)
        side = network.source_side()
        moved = {op: crossing for op, crossing in self.crossings.items() if op in side}
        # The cut overrates a few rare cases, so the gain is counted again, exactly.
        gain = sum(self._cost(root, ()) - self._cost(root, moved) for root in roots if moved)
        return list(moved.values()) if gain > 0 else []

    def _readers(self, root: SSAValue) -> Iterator[tuple[Operation, _Want, _Want | None]]:
        """Each reader of `root` or of a conversion of it, with its want if it stays or moves."""
        uses: list[tuple[Use, _Want]] = []
        for use in root.uses:
            if isinstance(op := use.operation, ConversionOp):
                uses += ((inner, (Conversion.of(op),)) for inner in op.result.uses)
            else:
                uses.append((use, ()))
        for use, want in uses:
            crossing = self.crossings.get(use.operation)
            layout = crossing and crossing.layouts[use.index]
            if layout is None or _is_free(use.operation.operands[use.index], layout):
                yield use.operation, want, None
            else:
                yield use.operation, want, (*want, layout)

    def _way_back(self, root: SSAValue) -> _Want:
        """What restores `root` if its producer moves."""
        if not isinstance(root, OpResult) or not (crossing := self.crossings.get(root.op)):
            return ()
        layout = crossing.layouts[len(root.op.operands) + root.index]
        return () if layout is None else (layout.inverse(),)

    def _cost(self, root: SSAValue, moved: Collection[Operation]) -> int:
        back = self._way_back(root) if root.owner in moved else ()
        wants = {
            _normal(moving if moving and op in moved else staying)
            for op, staying, moving in self._readers(root)
        }
        return sum(_price(root, back, want) for want in wants)

    def _connect(self, network: Network, root: SSAValue) -> None:
        """Adds the cost of `root`. The source's side moves, and what cannot is the sink."""
        back = self._way_back(root)
        producer = root.owner if back else SINK
        groups = defaultdict[tuple[_Want, bool], list[Hashable]](list)
        for op, staying, moving in self._readers(root):
            groups[_normal(staying), False].append(op if moving else SINK)
            if moving:
                groups[_normal(moving), True].append(op)
        for (want, if_moved), readers in groups.items():
            kept, changed = _price(root, (), want), _price(root, back, want)
            wanted = object()  # Joins the readers, as one conversion serves them all.
            if not if_moved:
                for reader in readers:
                    network.add(wanted, reader, _IMPOSSIBLE)
                network.add(SOURCE, wanted, min(kept, changed))
                network.add(producer, wanted, changed - kept)
                network.add(SOURCE, producer if SINK in readers else wanted, kept - changed)
            elif SINK not in groups.get((want, False), ()):
                for reader in readers:
                    network.add(reader, wanted, _IMPOSSIBLE)
                network.add(wanted, SINK, changed)
                network.add(wanted, producer, kept - changed)


def _is_free(value: SSAValue, layout: Conversion) -> bool:
    return isinstance(value.owner, ms.ConstantOp) or not layout.moves_data(ms.dims_of(value))


def root_of(value: SSAValue) -> SSAValue:
    """The value among whose conversions `value` is priced."""
    op = value.owner
    return op.input if isinstance(op, ConversionOp) else value


def _normal(want: _Want) -> _Want:
    """At most one conversion, unless they do not compose."""
    while len(want) > 1 and (both := want[0].then(want[1])) is not None:
        want = (both, *want[2:])
    return () if len(want) == 1 and want[0].is_identity else want


def _price(root: SSAValue, back: _Want, want: _Want) -> int:
    """The number of conversions from the result of a producer, moved or not, to a reader."""
    if not want and any(each.target and each.target.has_padding for each in back):
        return _IMPOSSIBLE  # The reader would see padding lanes that are no longer computed.
    if not (path := list(_normal(back + want))):
        return 0
    if len(path) > 1 or not path[0].is_one_op:
        return _IMPOSSIBLE
    if not all(each.is_plain for each in (*back, *path)):
        return 1
    shape = ms.dims_of(root)
    for each in back:
        shape = permuted(shape, each.inverse().perm)
    return int(path[0].moves_data(shape))
