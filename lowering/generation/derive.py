"""`derive-kv-cache`: a decoder of a whole sequence becomes a step that takes only its new tokens.

An axis as long as the sequence runs over positions. If an op treats each position on its own, its
result at any span of them follows from its operands at that span. So the logits are asked for at
the last position, each op asks its operands in turn, and only attention asks for all positions.
What follows from positions alone is then computed for them. What follows from tokens is cached.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, TypeGuard

from xdsl.builder import Builder
from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import FuncOp
from xdsl.ir import Operation, OpResult, SSAValue
from xdsl.passes import ModulePass
from xdsl.rewriter import InsertPoint, Rewriter

from ...dialects import ms
from ...dialects.diagnostics import MsOptError, describe
from ...dialects.ms.core.function import sole_return
from ...dialects.ms.ops.layout import inverse
from ...dialects.ms.ops.movement import Span
from ...dialects.ms.sizes.dims import name_of, symbols_in
from ...transforms.attention_fusion import AttentionFusionPass
from ...transforms.decompose import Decompose
from ...transforms.legalize.sizes import settle_sizes
from ...transforms.positions import Positions
from ...transforms.rewrite.driver import apply_patterns
from ...transforms.simplify import simplify
from ..axes import source_axes
from .causality import is_causal
from .context import split_context

TOTAL = "positions"
"""The symbol for the length of the sequence so far, with the new tokens."""

Spans = Mapping[int, Span]
"""For each axis of a value that runs over positions, those that are wanted."""


@dataclass(frozen=True)
class DeriveKvCachePass(ModulePass):
    """Gives `@main` a cache, and moves to `@start` what it need not compute again.

    It refuses a model in which a token depends on a later one, on an earlier one outside
    attention, or on the length of the sequence.
    """

    name = "derive-kv-cache"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        settle_sizes(op)
        if any(isinstance(each, ms.SoftmaxOp) for each in op.walk()):
            AttentionFusionPass().apply(ctx, op)
        apply_patterns(op, [Decompose(keep=_holds_no_attention)])
        function = ms.entry_function(op)
        context = (step := _Step(function)).context
        step.build()
        simplify(op)
        split_context(function, context, {step.length, TOTAL})


def _holds_no_attention(op: Operation) -> bool:
    is_projected = isinstance(op, ms.AttentionOp) and op.has_projections
    return not is_projected and not isinstance(op, ms.LayerOp | ms.GraphKernelOp)


def _counts_tokens(op: Operation) -> TypeGuard[ms.CumSumOp]:
    """Some models number the tokens that are no padding. Those few integers are cached too."""
    return isinstance(op, ms.CumSumOp) and not op.reverse and ms.dtype_of(op.result).kind == "i"


def _refusal(op: Operation | None, cause: str) -> MsOptError:
    subject = "" if op is None else f"{describe(op)} "
    return MsOptError(f"no key/value cache can be derived: {subject}{cause}")


def _length_of(function: FuncOp) -> str:
    """The last symbol of an input: at best one that a result has too, or else one of integers."""
    inputs = sorted(function.args, key=lambda x: ms.dtype_of(x).kind not in "iu")
    named = [[name for size in ms.dims_of(x) if (name := name_of(size))] for x in inputs]
    shared = {name for x in sole_return(function).operands for name in symbols_in(*ms.dims_of(x))}
    found = sorted((names[-1] for names in named if names), key=lambda name: name not in shared)
    if not found or any(TOTAL in names for names in named):
        raise _refusal(None, "no input has a length of its own")
    return found[0]


class _Step:
    def __init__(self, function: FuncOp) -> None:
        self._function, self._end = function, sole_return(function)
        self.length = _length_of(function)
        self._count, total = ms.symbol(self.length), ms.symbol(TOTAL)
        self._new = Span(total - self._count, self._count)
        self._all, self._last = Span(0, total), Span(total - 1, 1)
        self._from_tokens: set[SSAValue] = {x for x in function.args if self._axes(x)}
        self._varying = set(self._from_tokens)
        """These, and what follows from positions."""
        self._finals: dict[SSAValue, SSAValue] = {}
        """What the model itself computes for the last token alone, and its new form."""
        self.context = [x for x in function.args if x not in self._varying]
        self._built: dict[tuple[SSAValue, tuple[Span, ...]], SSAValue] = {}
        self._names, self._positions = ms.input_names(function), Positions()
        self._b = ms.GraphBuilder(Builder(InsertPoint.before(self._end)))

    def build(self) -> None:
        """Appends the new ops. The old ones are left unused."""
        given, ops = len(self._names), list(self._function.body.block.ops)[:-1]
        self._shared = {x for op in ops for x in op.results if not x.has_one_use()}
        for op in ops:
            if isinstance(op, ms.GuardOp):
                guard = op.guard.substituted({self.length: self._all.length})
                Rewriter.replace_op(op, ms.GuardOp(guard))
            elif self._varies(op):
                self._follow(op)
        self._end.operands = [
            self._finals.get(x) or self._at(x, dict.fromkeys(self._axes(x), self._last))
            for x in self._end.operands
        ]
        if len(self._names) == given:
            raise _refusal(None, "no token attends to others")
        for low, high in ((1, self._count), (self._count, self._all.length)):
            bound = ms.GuardOp(ms.Guard(low, "<=", high))
            Rewriter.insert_op(bound, InsertPoint.at_start(self._function.body.block))
        self._function.update_function_type()
        ms.set_input_names(self._function, self._names)

    def _axes(self, x: SSAValue) -> list[int]:
        sizes = ms.dims_of(x) if ms.is_tensor(x) else ()
        return [axis for axis, size in enumerate(sizes) if self.length in symbols_in(size)]

    def _varies(self, op: Operation) -> bool:
        inner = list(op.walk())
        attrs = (x.symbolic_attributes().values() for x in inner if isinstance(x, ms.InferredOp))
        names = {name for each in attrs for sizes in each for name in symbols_in(*sizes)}
        return self.length in names or any(x in self._varying for y in inner for x in y.operands)

    def _follow(self, op: Operation) -> None:
        """Checks an op, and builds it for the new tokens if it follows from them."""
        if not isinstance(op, ms.TensorOp) or not all(map(ms.is_sized, op.results)):
            raise _refusal(op, "cannot be followed token by token")
        self._varying.update(op.results)
        axes = self._axes(op.result)
        if not self._from_tokens.isdisjoint(op.operands):
            self._from_tokens.update(op.results)
        if not axes:
            return self._follow_final(op)
        if any(ms.dims_of(op.result)[axis] != self._count for axis in axes):
            raise _refusal(op, "shifts the tokens, or merges their axis with another")
        if any(x in self._finals for x in op.operands):
            raise _refusal(op, "lets every token depend on the last one")
        if op.result in self._from_tokens and len(axes) == 1:
            self._at(op.result, {axes[0]: self._new})

    def _follow_final(self, op: ms.TensorOp) -> None:
        mixed = [x for x in op.operands if self._axes(x)]
        if isinstance(op, ms.SliceOp) and mixed and op.span() == Span(self._count - 1, 1):
            self._finals[op.result] = self._at(op.input, {op.axis: self._last})
        elif op.symbolic_attributes() or (mixed and op.result not in self._from_tokens):
            raise _refusal(op, "depends on the length of the whole sequence")
        elif mixed:
            raise _refusal(op, "mixes tokens outside attention")
        else:
            new = self._b.results(op.rebuilt([self._finals.get(x, x) for x in op.operands]))
            self._finals.update(zip(op.results, new, strict=True))

    def _at(self, x: SSAValue, spans: Spans) -> SSAValue:
        if x not in self._varying:
            return x
        key = tuple(spans[axis] for axis in sorted(spans))
        if (x, key) in self._built:
            return self._built[x, key]
        results: dict[SSAValue, SSAValue]
        axis, is_token = next(iter(spans)), x in self._from_tokens and len(spans) == 1
        if is_token and key == (self._all,):
            results = {x: self._cached(self._at(x, {axis: self._new}), axis)}
        elif is_token and key == (self._last,) and self._is_needed_whole(x):
            rows = self._at(x, {axis: self._new})
            results = {x: self._b(ms.SliceOp(rows, axis, self._count - 1, self._count))}
        elif isinstance(x, OpResult):
            results = dict(zip(x.op.results, self._rebuilt(x.op, spans), strict=True))
        elif is_token:
            results = {x: x}
        else:
            raise _refusal(None, f"an input is {x.type}")
        self._built.update(((old, key), new) for old, new in results.items())
        return results[x]

    def _is_needed_whole(self, x: SSAValue) -> bool:
        return not isinstance(x, OpResult) or x in self._shared

    def _cached(self, rows: SSAValue, axis: int) -> SSAValue:
        """The positions come first in a cache, so that its filled part is dense."""
        order = [axis, *(other for other in range(ms.rank_of(rows)) if other != axis)]
        rows, block = self._b.transpose(rows, order), self._function.body.block
        shape = self._all.length, *ms.dims_of(rows)[1:]
        cache = block.insert_arg(ms.tensor(shape, ms.dtype_of(rows)), len(block.args))
        self._names.append(f"cache{sum(isinstance(x, ms.CacheAppendOp) for x in block.ops)}")
        cache.name_hint = "cache"
        whole = self._b(ms.CacheAppendOp(cache, rows))
        return self._b.transpose(whole, inverse(order))

    def _rebuilt(self, op: Operation, spans: Spans) -> list[SSAValue]:
        assert isinstance(op, ms.TensorOp)
        if _counts_tokens(op) and list(spans) == [op.axis]:
            counts = self._b(op.rebuilt([self._at(op.input, {op.axis: self._all})]))
            start, count, _ = spans[op.axis]
            return [self._b(ms.SliceOp(counts, op.axis, start, start + count))]
        attrs: dict[str, Any] = {}
        wanted = self._attention_spans(op, spans) if isinstance(op, ms.AttentionOp) else None
        wanted = wanted or self._operand_spans(op, spans)
        operands = list(map(self._at, op.operands, wanted))
        b = ms.GraphBuilder(self._b.builder, op.location)
        match op:
            case ms.IotaOp():
                return [b(ms.AddOp(b.iota(spans[0].length), b.dim(spans[0].start)))]
            case ms.ReshapeOp() | ms.BroadcastOp():
                sizes = enumerate(ms.dims_of(op.result))
                attrs["shape"] = [spans[axis].length if axis in spans else n for axis, n in sizes]
            case ms.SliceOp() if op.axis in spans:
                (first, _, step), (start, count, _) = op.span(), spans[op.axis]
                if step < 0 or self.length in symbols_in(first):
                    raise _refusal(op, "depends on the length of the whole sequence")
                first += start * step
                attrs = {"start": first, "stop": first + (count - 1) * step + 1}
            case _:
                pass
        results = list(b.results(op.rebuilt(operands, **attrs)))
        for old, new in zip(op.results, results, strict=True):
            new.name_hint = old.name_hint
        return results

    def _operand_spans(self, op: ms.TensorOp, spans: Spans) -> list[Spans]:
        sources = {axis: source_axes(op, axis) for axis in spans}
        wanted: list[Spans] = []
        for index, x in enumerate(op.operands):
            offered = {axes[index]: spans[axis] for axis, axes in sources.items()}
            if not offered.keys() >= set(self._axes(x)):
                what = "tokens" if x in self._from_tokens else "positions"
                raise _refusal(op, f"mixes {what} outside attention")
            wanted.append({axis: offered[axis] for axis in self._axes(x)})
        return wanted

    def _attention_spans(self, op: ms.AttentionOp, spans: Spans) -> list[Spans]:
        attends_to_self = op.sizes()[3] == self._count
        if attends_to_self and not is_causal(op, self._positions):
            raise _refusal(op, "lets a token see later ones")
        if op.causal and not attends_to_self:
            raise _refusal(op, "depends on the length of the whole sequence")
        wanted: list[Spans] = []
        for index, x in enumerate(op.operands):
            rank, queries = ms.rank_of(x), spans.get(2, self._new)
            offered = {2: self._all if index else queries}
            offered = offered if index < 3 else {rank - 2: queries, rank - 1: self._all}
            if list(spans) != [2] or not offered.keys() >= set(self._axes(x)):
                raise _refusal(op, "has tokens along another axis than its queries and keys")
            wanted.append({axis: offered[axis] for axis in self._axes(x)})
        return wanted
