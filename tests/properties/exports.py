"""An exported graph gives the values that it gave before: read again, or on another engine."""

from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from ms_opt.dialects import ms
from ms_opt.dialects.diagnostics import MsOptError
from ms_opt.dialects.ms.core.types import F16, FLOATS
from ms_opt.transforms.specialize import specialize
from tests.support.graphs import run

from .checks import applied, compare, passes_of


def check_export(case, optimize, engine, backend, tally, reference=None):
    """`engine` is one of `tests.engines`. It may make what it likes of a NaN or an infinity.

    `reference` runs the engine's file by its format's definition, to tell whose a mismatch is.
    """
    module = applied(passes_of("-O" if optimize else "convert-nnrt-to-ms"), case.module)
    want = run(module, *case.arrays)
    if not all(np.isfinite(x.astype(float)).all() for x in (*case.arrays, *want)):
        return tally.reached.update(["left out: not finite"])
    with TemporaryDirectory() as scratch:
        try:
            got = engine(module, Path(scratch))(*case.arrays)
            if backend == "c":
                specialize(static := module.clone(), [x.shape for x in case.arrays])
                want = run(static, *case.arrays, backend="c")
        except (MsOptError, NotImplementedError) as refusal:
            return tally.reached.update([f"refused: {_without_places(refusal)}"])
        has_f16 = any(
            ms.dtype_of(x) == F16 for op in module.walk() for x in op.operands if ms.is_tensor(x)
        )
        # ONNX Runtime skips the roundings of f16.
        numerics = "re-rounded" if has_f16 else "reassociated"
        agrees = partial(compare, "the export", numerics, module, case.arrays, want=want)
        try:
            tally.add(case, want, agrees(got))
        except AssertionError as mismatch:
            if reference is None or not _only_floats_differ(got, want):
                raise
            if (
                doubt := _doubt(partial(reference, Path(scratch), case.arrays), agrees)
            ) is not None:
                mismatch.add_note(f"The reference evaluator does not clear the file: {doubt}")
                raise
            tally.add_inaccuracy(case, str(mismatch))


def _only_floats_differ(got, want):
    """Another type, shape or integer, or a float that is not finite, is no mere inaccuracy."""
    if [(x.shape, x.dtype) for x in got] != [(y.shape, y.dtype) for y in want]:
        return False
    return all(
        np.isfinite(x.astype(float)).all() if x.dtype in FLOATS else np.array_equal(x, y)
        for x, y in zip(got, want, strict=True)
    )


def _doubt(evaluate, agrees):
    """None only if the reference meets the very tolerance that the engine has missed."""
    try:
        return None if agrees(evaluate()) else "it misses the tolerance too"
    except Exception as error:
        return repr(error)


def _without_places(refusal):
    return str(refusal).split(" (")[0][:90]
