"""The table by which a target both says what it has, and converts it."""

from collections.abc import Callable, Set
from functools import partial
from typing import Any, Generic, NamedTuple, TypeVar

from xdsl.ir import Operation

from ...dialects import ms
from ...dialects.ms.core.types import ALL_DTYPES

Graph = TypeVar("Graph")
Result = TypeVar("Result")
Function = TypeVar("Function", bound=Callable[..., Any])


def data_type(op: Operation) -> ms.DType | None:
    """The element type that an op works on: not that of a condition, nor of indices."""
    values = [*op.operands[isinstance(op, ms.SelectOp) :], *op.results]
    return next((ms.dtype_of(x) for x in values if ms.is_tensor(x)), None)


def _add_alike(name: str, graph: Callable[..., Any], op: ms.InferredOp) -> Any:
    return graph(name, *op.operands, **op.attribute_values())


class _Entry(NamedTuple):
    convert: Callable[[Any, Any], Any]
    dtypes: Set[ms.DType]
    when: Callable[[Any, Any], bool] | None


class Converters(Generic[Graph, Result]):
    """A converter adds an op to the target's graph, and gives what stands for its results."""

    def __init__(self) -> None:
        self._entries: dict[type[Operation], list[_Entry]] = {}

    def register(
        self,
        *op_types: type[Operation],
        dtypes: Set[ms.DType] = ALL_DTYPES,
        when: Callable[[Graph, Any], bool] | None = None,
    ) -> Callable[[Function], Function]:
        def add(convert: Function) -> Function:
            for op_type in op_types:
                self._entries.setdefault(op_type, []).append(_Entry(convert, dtypes, when))
            return convert

        return add

    def register_alike(
        self, dtypes: Set[ms.DType], names: str, when: Callable[[Graph, Any], bool] | None = None
    ) -> None:
        """Ops that have the same operands and attributes in the target, as `Ours` or `Ours:Theirs`.

        The graph must add a node when it is called with its name, operands and attributes.
        """
        for name in names.split():
            ours, _, theirs = name.partition(":")
            convert = partial(_add_alike, theirs or ours)
            self.register(getattr(ms, f"{ours}Op"), dtypes=dtypes, when=when)(convert)

    def find(self, graph: Graph, op: Operation) -> Callable[[Graph, Any], Result] | None:
        dtype = data_type(op)
        for convert, dtypes, when in self._entries.get(type(op), ()):
            if (dtype is None or dtype in dtypes) and (when is None or when(graph, op)):
                return convert
        return None

    def convert(self, graph: Graph, op: Operation) -> Result:
        convert = self.find(graph, op)
        assert convert is not None, "legalize leaves no other op"
        return convert(graph, op)
