"""C agrees with NumPy, with and without `-O`. Many graphs share one build."""

from functools import cache

from xdsl.ir import Block

from ms_opt.dialects import kernel, ms
from ms_opt.dialects.diagnostics import verify_module
from ms_opt.dialects.ms.core.types import F32
from ms_opt.lowering.kernels.absorb import _pays
from ms_opt.runtime.backends.c.backend import CBackend
from ms_opt.transforms.specialize import specialize
from tests.support.graphs import run

from .checks import applied, compare, passes_of
from .drawing import module_of


@cache
def _backend():
    return CBackend(threads=2)


def _side_by_side(modules):
    """One function with the arguments, the ops and the results of them all."""
    block, results = Block(), []
    for module in modules:
        body = ms.entry_function(module).body.block
        values = {x: block.insert_arg(x.type, len(block.args)) for x in body.args}
        *ops, end = body.ops
        block.add_ops([op.clone(values) for op in ops])
        results += [values[x] for x in end.operands]
    return module_of(block, results)


def _sizes_vary(module):
    """Such a graph is built alone: a program has few flags, and a call may need a second build."""
    return any(ms.is_tensor(x) and not ms.is_static(x) for op in module.walk() for x in op.results)


def _special_paths(op):
    """The names of the C's special paths that an op, lowered or not, takes."""
    if isinstance(op, ms.AttentionOp):
        if op.w_kv and ms.dtype_of(op.q) == F32 and _pays(op):
            yield "absorbed projections"
    elif isinstance(op, kernel.MatMulOp):
        yield from (f"epilogue: {x}" for x in ("bias", "gate", "residual") if getattr(op, x))
        if op.activation != "none":
            yield "epilogue: activation"
        if op.transposed:
            yield "absorbed projections on shared panels"
    elif isinstance(op, kernel.AttentionOp):
        queries, keys = (kernel.layout_of(x).shape[-2] for x in (op.q, op.k))
        if (op.mask or op.keep) and queries > 2 and keys > 2 * kernel.PANEL:
            yield "masks over several panels of keys"
    elif isinstance(op, kernel.WinogradConv2dOp):
        yield "winograd"
    elif isinstance(op, kernel.InvertedResidualOp):
        yield "inverted residual"


def check_in_c(cases, tally):
    """Each form of a graph is compared with the same form on NumPy."""
    pipelines = [passes_of("convert-nnrt-to-ms"), passes_of("-O")]
    forms = [[applied(passes, case.module) for passes in pipelines] for case in cases]
    for case, pair in zip(cases, forms, strict=True):
        for module in pair:
            specialize(module, [array.shape for array in case.arrays])
    calls = [
        (module, case.arrays) for case, pair in zip(cases, forms, strict=True) for module in pair
    ]
    shared = [(module, arrays) for module, arrays in calls if not _sizes_vary(module)]
    merged = _side_by_side([module for module, _ in shared])
    program = _backend().load(merged)
    verify_module(merged)
    ops = [op for module in (merged, *(pair[1] for pair in forms)) for op in module.walk()]
    tally.reached.update(path for op in ops for path in _special_paths(op))
    found = iter(program([array for _, arrays in shared for array in arrays]))
    for case, pair in zip(cases, forms, strict=True):
        decided = True
        for name, module in zip(("C", "C after -O"), pair, strict=True):
            want = run(module, *case.arrays)
            if _sizes_vary(module):
                got = run(module, *case.arrays, backend="c")
            else:
                got = [next(found) for _ in want]
            decided &= compare(name, "reassociated", module, case.arrays, got, want)
        tally.add(case, want, decided)
