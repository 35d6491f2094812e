"""An exported graph gives the values that it gave before: read again, or on another engine."""

from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from ms_opt.dialects import ms
from ms_opt.dialects.diagnostics import MsOptError
from ms_opt.dialects.ms.core.types import F16
from ms_opt.transforms.specialize import specialize
from tests.support.graphs import run

from .checks import applied, compare, passes_of


def check_export(case, optimize, engine, backend, tally):
    """`engine` is one of `tests.engines`. It may make what it likes of a NaN or an infinity."""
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
    numerics = "re-rounded" if has_f16 else "reassociated"  # ONNX Runtime skips such roundings.
    tally.add(case, want, compare("the export", numerics, module, case.arrays, got, want))


def _without_places(refusal):
    return str(refusal).split(" (")[0][:90]
