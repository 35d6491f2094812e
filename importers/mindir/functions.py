"""Which of a MindIR model's functions are loops, as their calls in tail position show."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

CALL = "function call"
"""What stands for the op of a node that calls a function or a closure."""

Steps = Sequence[tuple[str, Any]]
"""Nodes, each after its op."""


def target(node: Any) -> str:
    return node.op_type.removeprefix("REF::")


def node_name(node: Any) -> str:
    """A node's scope, which is what MindSpore's own messages show."""
    return node.domain or node.name


def short_name(name: str) -> str:
    """A parameter's name without that of its graph."""
    return name.split(":", 1)[-1]


@dataclass(frozen=True)
class Function:
    source: Any
    steps: Steps

    @cached_property
    def raised(self) -> Any | None:
        """Its `raise` node. A function has no branches of its own, so it always comes to that."""
        return next((node for op, node in self.steps if op == "raise"), None)

    @cached_property
    def tail(self) -> int | None:
        """The position of the call whose result it returns, if only ordering follows that."""
        wanted = [info.name for info in self.source.output]
        for position, (op, node) in reversed(list(enumerate(self.steps))):
            if op == CALL and list(node.output) == wanted:
                return position
            if op == "Depend" and list(node.output) == wanted:
                wanted = list(node.input[:1])
            elif op not in ("UpdateState", "MakeTuple", "Constant"):
                break
        return None

    @cached_property
    def successors(self) -> list[str]:
        """What that call goes to: a function, or one for each side of a `Switch`."""
        if self.tail is None:
            return []
        made_by = {(op, key): node.input for op, node in self.steps for key in node.output}
        callee = target(self.steps[self.tail][1])
        sides = made_by["Switch", callee][1:] if ("Switch", callee) in made_by else [callee]
        return [key for side in sides for key in made_by.get(("Partial", side), [side])[:1]]


class Functions(dict[str, Function]):
    """By name. `outer` names the loops that are open: a call of one ends an iteration."""

    def is_loop(self, name: str, outer: Collection[str]) -> bool:
        return name in self._reached(self[name].successors, outer)

    def body_side(self, name: str, outer: Collection[str]) -> int | None:
        """The side of a loop's `Switch` that goes round, if the other is the only way out."""
        reached = [self._reached([side], {name, *outer}) for side in self[name].successors]
        repeats = [name in each for each in reached]
        if sorted(repeats) != [False, True]:
            return None
        side = repeats.index(True)
        stays = (
            key in self and key not in outer and (self[key].successors or self[key].raised)
            for key in reached[side]
        )
        return side if all(stays) else None

    def _reached(self, start: Iterable[str], ends: Collection[str]) -> set[str]:
        pending, seen = list(start), set[str]()
        while pending:
            if (name := pending.pop()) not in seen:
                seen.add(name)
                pending += self[name].successors if name in self and name not in ends else ()
        return seen
