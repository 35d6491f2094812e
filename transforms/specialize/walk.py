"""The walk that gives each op, in order, the types that follow from its operands."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import combinations, count

from xdsl.builder import Builder
from xdsl.dialects import scf, tensor
from xdsl.dialects.func import FuncOp
from xdsl.ir import Block, Operation, SSAValue
from xdsl.pattern_rewriter import PatternRewriter
from xdsl.rewriter import InsertPoint, Rewriter
from xdsl.utils.exceptions import VerifyException

from ...dialects import ms
from ...dialects.diagnostics import MsOptError, describe
from ...dialects.ms.builders.arithmetic import summed
from ...dialects.ms.builders.tracing import Unknown, is_traced, traced, unknown_in
from ...dialects.ms.core.types import I64, may_equal
from ...dialects.ms.ops.dynamic import static_range
from ...dialects.ms.ops.symbolic import bound_symbols
from ...dialects.ms.sizes.calls import CallSizes
from ...dialects.ms.sizes.dims import atom_of, name_of, substitute, symbols_in
from ...dialects.ms.sizes.guards import may_hold, noting_guards
from ...support.limits import MAX_FLAGS
from .control_flow import FoldConstantAssert, retype, specialize_control_flow
from .data_sizes import DataSizes, name_changing_sizes
from .positions import fixed_length_slice, guard_positions

_JOINS = scf.YieldOp, scf.WhileOp


class Specializer:
    """Replaces the symbols of `bindings`, and writes what an op's type relies on as guards.

    If it `infers`, it also gives sizes to branches and slices that depend on data. With
    `from_data`, so it does to all other results, by binding symbols as the model runs. If it
    `clamps`, a slice at a run-time position is among those, and not taken to have a fixed length.
    """

    def __init__(
        self,
        bindings: Mapping[str, ms.Dim] = {},
        *,
        infers: bool = False,
        from_data: bool = False,
        clamps: bool = False,
    ) -> None:
        self.assumes = False
        """Whether a guard refuses sizes for which the ops had a meaning."""
        self._bindings, self._infers, self._from_data = dict(bindings), infers, from_data
        self._fixes_slices = infers and not clamps
        self._resolved, self._loop_depth = False, 0
        self._guards: list[ms.Guard] = []
        """Those that hold where the walk is."""
        self._counted: dict[Unknown, ms.Dim] = {}
        """The integers that have been bound to a symbol where the walk is."""
        self._from_sizes = set[SSAValue]()
        self._traced: dict[SSAValue, ms.Array] = {}

    def function(self, function: FuncOp) -> bool:
        """Says whether anything was folded, which leaves dead ops."""
        self._function = function
        self._given = set(CallSizes.of(function).sources if self._infers else ())
        for block in function.body.blocks:
            self._block(block)
        function.update_function_type()
        return self._resolved

    def _block(self, block: Block) -> None:
        outer, counted, ops = len(self._guards), dict(self._counted), list(block.ops)
        try:
            if self._from_data and isinstance(block.parent_op(), scf.WhileOp):
                name_changing_sizes(block, self._unused_names("count"))
            self._ops(ops)
        finally:
            del self._guards[outer:]
            self._counted = counted

    def _ops(self, ops: Iterable[Operation]) -> None:
        for op in ops:
            if isinstance(op, ms.GraphKernelOp):
                retype(op.body.block.args, op.operand_types)
                self._ops(list(op.body.block.ops))
                retype(op.results, op.terminator.operand_types)
            elif isinstance(op, scf.IfOp | scf.WhileOp):
                self._control_flow(op)
            elif op.regions:
                for inner in [inner for region in op.regions for inner in region.blocks]:
                    self._block(inner)
            elif isinstance(op, tensor.CastOp):
                self._cast(op)
            elif isinstance(op, ms.GuardOp):
                self._guard(op, op.guard.substituted(self._bindings))
                Rewriter.erase_op(op)
            elif isinstance(op, ms.AddNOp) and _differ_in_what_is_known(op.operands):
                self._replace(op, summed(_builder(op), op.operands))
            elif isinstance(op, ms.InferredOp) and (op.operands or op.symbolic_attributes()):
                try:
                    self._fold(self._rebuilt(op))
                except VerifyException as error:
                    raise MsOptError(f"with these input shapes, {describe(op)}: {error}") from None

    def _control_flow(self, op: scf.IfOp | scf.WhileOp) -> None:
        """A flag in a loop would make a size change, so it counts as a size from data."""
        self._loop_depth += (is_loop := isinstance(op, scf.WhileOp))
        try:
            names_flags = self._from_data or (self._infers and not self._loop_depth)
            specialize_control_flow(op, self._block, self._new_flag if names_flags else None)
        finally:
            self._loop_depth -= is_loop

    def _cast(self, op: tensor.CastOp) -> None:
        """A cast is needed only where paths meet. All its other users take the source's sizes."""
        x, y = op.source, op.dest
        uses = {use for use in y.uses if not isinstance(use.operation, _JOINS)}
        if not (uses and ms.is_tensor(x) and ms.is_tensor(y) and ms.is_sized(x)):
            return
        for size, stated in zip(ms.dims_of(x), ms.shape_of(y), strict=True):
            if stated != ms.DYNAMIC:
                self._guard(op, ms.Guard(size, "==", stated))
        y.replace_uses_with_if(x, uses.__contains__)
        self._resolved = True

    def _new_flag(self) -> str | None:
        return next(self._unused_names("taken", range(MAX_FLAGS)), None)

    def _unused_names(self, stem: str, numbers: Iterable[int] | None = None) -> Iterator[str]:
        """It looks at the IR each time, so a copy of a loop that was tried leaves no gap."""
        used = {*self._given, *self._bindings, *bound_symbols(self._function)}
        names = (f"{stem}{n or ''}" for n in numbers or count())
        yield from (name for name in names if name not in used)

    def _data_sizes(self, b: ms.GraphBuilder) -> DataSizes:
        return DataSizes(b, lambda: next(self._unused_names("count")), self._counted)

    def _assumes_of_data(self, guards: Mapping[ms.Guard, bool]) -> bool:
        """No other build could serve the calls that break such a guard."""
        open_ = (x.slack for x, assumed in guards.items() if assumed and not self._is_known(x))
        return self._from_data and not self._given.issuperset(symbols_in(*open_))

    def _is_known(self, guard: ms.Guard) -> bool:
        return any(known.implies(guard) for known in self._guards)

    def _rebuilt(self, op: ms.InferredOp) -> Operation:
        attrs: dict[str, ms.Dim | ms.Dims] = {}
        for name, dims in op.symbolic_attributes().items():
            dims = tuple(substitute(dim, self._bindings) for dim in dims)
            attrs[name] = dims if isinstance(getattr(op, name), tuple) else dims[0]
        with noting_guards() as guards:
            new = op.rebuilt(op.operands, **attrs)
            if isinstance(new, ms.GatherOp):
                guard_positions(new)
            elif isinstance(new, ms.ReshapeOp) and self._infers:
                _assume_one_batch(new)
        if isinstance(new, ms.SliceOp) and self._assumes_of_data(guards):
            new.drop_all_references()
            b = _builder(op)
            bounds = b.dim(new.start), b.dim(new.stop)
            y = self._data_sizes(b).slice(op.operands[0], new.axis, *bounds, new.step)
            self._replace(op, y)
            return op
        self._note(op, guards)
        if (operands := _with_equal_sizes(op, guards)) != list(op.operands):
            new.drop_all_references()
            new = op.rebuilt(operands, **attrs)
        Rewriter.replace_op(op, new)
        if attrs and isinstance(new, ms.ReshapeOp) and new.input.type == new.result.type:
            self._replace(new, new.input)
        return new

    def _note(self, before: Operation, guards: Mapping[ms.Guard, bool]) -> None:
        for guard, assumed in guards.items():
            self.assumes |= self._guard(before, guard.simplified()) and assumed

    def _guard(self, before: Operation, guard: ms.Guard) -> bool:
        """Inserts a guard, and says so, unless it is known to hold."""
        if (decided := guard.decided) is False:
            raise MsOptError(f"with these input shapes, {describe(before)}: {guard} is false")
        if decided or self._is_known(guard):
            return False
        self._guards.append(guard)
        if isinstance(kernel := before.parent_op(), ms.GraphKernelOp):
            before = kernel
        _builder(before).results(ms.GuardOp(guard))
        return True

    def _fold(self, op: Operation) -> None:
        if (block := op.parent) is None:
            return
        if isinstance(op, ms.AssertOp):
            return FoldConstantAssert().match_and_rewrite(op, PatternRewriter(op))
        previous = op.prev_op
        with noting_guards() as guards:
            value = self._folded(op, _builder(op))
        if value is None:
            return None if isinstance(op, ms.DynamicOp) else self._note(op, guards)
        built: list[Operation] = []
        while (previous := previous.next_op if previous else block.first_op) and previous is not op:
            built.append(previous)
        if not any(map(bound_symbols, built)):  # Else the walk over them puts each in its place.
            self._note(built[0] if built else op, guards)
        self._replace(op, value)
        if isinstance(op, ms.DynamicOp | ms.NonZeroOp) and (self._infers or self._from_sizes):
            self._ops(built)
        elif any(isinstance(each, ms.DimOp) for each in built):
            self._from_sizes.add(value)

    def _folded(self, op: Operation, b: ms.GraphBuilder) -> SSAValue | None:
        """What to use in place of the op, if anything."""
        match op:
            case ms.DynamicOp():
                value = op.resolve(b)
                if value is None and self._fixes_slices and isinstance(op, ms.DynamicSliceOp):
                    value = fixed_length_slice(op, b)
                    self.assumes |= value is not None
                return value or self._counted_result(op, b)
            case ms.NonZeroOp() if not _may_give_sizes(op):
                return self._counted_result(op, b)
            case ms.DimOp(size=int(size)):
                return b.dim(size)
            case ms.DimOp():
                return self._from_sizes.add(op.result)
            case ms.IotaOp():
                return static_range(b, 0, op.size, 1, I64) if isinstance(op.size, int) else None
            case ms.BindSymbolOp() if (number := ms.constant_array(op.input)) is not None:
                self._bindings[op.symbol] = int(number)
                return op.input
            case _ if not self._from_sizes.isdisjoint(op.operands) and is_traced(op):
                return self._size_arithmetic(op, b)
            case _:
                data = ms.fold(op) if _may_give_sizes(op) else None
                return None if data is None else b(ms.ConstantOp(data))

    def _counted_result(self, op: Operation, b: ms.GraphBuilder) -> SSAValue | None:
        is_ready = self._from_data and all(map(ms.is_sized, op.operands))
        return self._data_sizes(b).resolve(op) if is_ready else None

    def _size_arithmetic(self, op: ms.PrimitiveOp, b: ms.GraphBuilder) -> SSAValue | None:
        elements, dtype = traced(op.result, self._traced), ms.dtype_of(op.result)
        if not unknown_in(elements).any():
            return b.constant(elements.astype(dtype))
        if not elements.ndim and isinstance(size := elements.item(), ms.Symbolic):
            return b.dim(size, dtype)
        return self._from_sizes.add(op.result)

    def _replace(self, op: Operation, value: SSAValue) -> None:
        Rewriter.replace_op(op, (), (value,))
        self._resolved = True


def _builder(before: Operation) -> ms.GraphBuilder:
    return ms.GraphBuilder(Builder(InsertPoint.before(before)), before.location)


def _differ_in_what_is_known(terms: Sequence[SSAValue]) -> bool:
    """They may be equal, but some have become numbers where others follow from data."""
    shapes = set(map(ms.shape_of, terms))
    are_alike = all(may_equal(*pair) for pair in combinations(shapes, 2))
    return len(shapes) > 1 and are_alike and not all(map(ms.is_sized, terms))


def _assume_one_batch(op: ms.ReshapeOp) -> None:
    """In x.reshape(batch, -1, ...), x is taken to have that batch, if nothing else would divide."""
    source, target = ms.dims_of(op.input), ms.dims_of(op.result)
    quotients = [atom for atom in map(atom_of, target) if atom and atom.function == "floordiv"]
    has_two = sum(isinstance(size, ms.Symbolic) for size in source) > 1
    by_batch = any(name_of(target[0]) and x.operands[1] == target[0] for x in quotients)
    if by_batch and has_two and name_of(source[0]):
        may_hold(target[0], "==", source[0], assumed=True)


def _with_equal_sizes(op: Operation, guards: Iterable[ms.Guard]) -> list[SSAValue]:
    """The operands, reshaped so that sizes which a guard makes equal are written alike.

    Later passes can then compare sizes with `==`.
    """
    if isinstance(op, ms.ReshapeOp) or isinstance(op.parent_op(), ms.GraphKernelOp):
        return list(op.operands)
    renamed: dict[ms.Dim, ms.Dim] = {}
    for kept, relation, other in guards:
        if isinstance(other, int) and not isinstance(op, ms.BroadcastOp):
            kept, other = other, kept
        if relation == "==":
            renamed.setdefault(other, kept)
    return [
        _builder(op).reshape(x, [renamed.get(size, size) for size in ms.dims_of(x)])
        if renamed and ms.is_tensor(x) and ms.is_sized(x)
        else x
        for x in op.operands
    ]


def _may_give_sizes(op: Operation) -> bool:
    """Weights are left to the passes. They are the constants that are not written in the IR."""
    return all(
        isinstance(x.owner, ms.ConstantOp) and not isinstance(x.owner.data, ms.Stored)
        for x in op.operands
    )
