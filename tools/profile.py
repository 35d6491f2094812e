"""`--profile`: where a model's time goes."""

from collections import defaultdict
from collections.abc import Sequence
from math import nan
from typing import NamedTuple

import numpy as np

from ..dialects import kernel, ms
from ..dialects.diagnostics import describe, source_name
from ..dialects.kernel.image import WindowOp
from ..lowering.kernels.cost import bytes_read, flops, has_cost
from ..runtime.backends.c.backend import Profile


class _Work(NamedTuple):
    """What one kernel, or several, did in one run."""

    calls: float
    seconds: float
    flops: float
    bytes: float
    """Both are NaN if they are not known."""

    def cells(self, total: float) -> list[str]:
        def rate(amount: float) -> str:
            return f"{amount / self.seconds / 1e9:.1f}" if amount > 0 and self.seconds else "-"

        share = f"{self.seconds / total if total else 0:.1%}"
        time = f"{1e3 * self.seconds:.3f}"
        return [time, share, rate(self.flops), rate(self.bytes), f"{self.calls:.10g}"]


_FIGURES = ["ms", "share", "GFLOP/s", "GB/s", "calls"]


def profile_report(profile: Profile, runs: int) -> str:
    """Each kernel's median over the last `runs`, in the program's order, and then each kind's."""
    medians = np.median(profile.runs[-runs:], axis=0).tolist()
    works = [
        _Work(calls, nanoseconds / 1e9, *(calls * amount for amount in _cost(op)))
        for op, (nanoseconds, calls) in zip(profile.kernels, medians, strict=True)
    ]
    total = _sum(works)
    rows = [[*_FIGURES, "kernel", "node", "shapes", "weights"]]
    by_kind: dict[str, list[_Work]] = defaultdict(list)
    for op, work in zip(profile.kernels, works, strict=True):
        kind = op.name.removeprefix("kernel.")
        by_kind[kind].append(work)
        rows.append([*work.cells(total.seconds), kind, _node(op), _shapes(op), _weights(op)])
    sums = sorted(((_sum(each), kind) for kind, each in by_kind.items()), key=lambda x: -x[0][1])
    totals = [[*work.cells(total.seconds), kind] for work, kind in [*sums, (total, "total")]]
    return f"{_table(rows)}\n\n{_table([[*_FIGURES, 'kernel'], *totals])}"


def _cost(op: kernel.KernelOp) -> tuple[float, float]:
    return (flops(op), bytes_read(op)) if has_cost(op) else (nan, nan)


def _sum(works: Sequence[_Work]) -> _Work:
    return _Work(*(sum(work[field] for work in works) for field in range(len(_Work._fields))))


def _node(op: kernel.KernelOp) -> str:
    name = source_name(op) or describe(op).removeprefix(op.name).removeprefix(" at ") or "-"
    return "".join(filter(str.isprintable, name))


def _weights(op: kernel.KernelOp) -> str:
    """The stored tensors in its first constant. They tell apart the kernels of a fused layer."""

    def names(data: ms.TensorData) -> list[str]:
        if isinstance(data, ms.Derived):
            return [name for operand in data.operands for name in names(operand)]
        return [data.name] if isinstance(data, ms.Stored) else []

    owners = (kernel.root_of(value).owner for value in op.operands)
    found = (names(each.data) for each in owners if isinstance(each, kernel.ConstantOp))
    first = next(filter(None, found), list[str]())
    return "".join(filter(str.isprintable, ", ".join(dict.fromkeys(first))))


def _shapes(op: kernel.KernelOp) -> str:
    """Of the leading operands and the result. A packed matrix is shown as it was before."""

    def show(*sizes: object) -> str:
        return "x".join(f"({n})" if " " in str(n) else str(n) for n in sizes) or "scalar"

    shapes = [kernel.layout_of(value).shape for value in op.operands]
    parts = [show(*shapes[0])]
    if isinstance(op, kernel.MatMulOp):
        parts.append(show(shapes[0][-1], shapes[-1][-1]))
    elif isinstance(op, kernel.GatherOp):
        parts = [show(*shapes[0][len(shapes[1]) - 1 :])]
    elif isinstance(op, kernel.AttentionOp):
        parts.append(show(*shapes[1]))
    elif isinstance(op, WindowOp):
        parts.append(f"window {show(op.taps_h, op.taps_w)}")
    return ", ".join(parts) + (f" -> {show(*shapes[-1])}" if len(shapes) > 1 else "")


def _table(rows: Sequence[Sequence[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join(
        "  ".join(
            cell.rjust(widths[i]) if i < len(_FIGURES) else cell.ljust(widths[i])
            for i, cell in enumerate(row)
        ).rstrip()
        for row in rows
    )
