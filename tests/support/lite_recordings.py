"""One-node `.ms` files with Lite's outputs, as an `ops.npz` holds them."""

from collections import defaultdict

import numpy as np

from ms_opt.dialects import ms
from ms_opt.importers import import_model
from ms_opt.runtime import compile_model
from tests.support.graphs import build
from tests.support.model_files import ops_of


def recordings(path):
    """The arrays of each case."""
    cases = defaultdict(dict)
    for key, array in np.load(path).items():
        case, _, part = key.partition("/")
        cases[case][part] = array
    return dict(cases)


def recorded(cases, name, folder):
    """The module, the inputs and the outputs of a case."""
    parts = cases[name]
    (path := folder / f"{name}.ms").write_bytes(parts["model"].tobytes())
    arrays = (
        [parts[f"{side}{i}"] for i in range(len(parts)) if f"{side}{i}" in parts]
        for side in ("input", "output")
    )
    return import_model(path), *arrays


def run_together(calls, backend):
    """The results of each module on its inputs. All are put in one function, to share a build."""
    blocks = [ms.entry_function(module).body.block for module, _ in calls]

    def body(b, *arguments):
        results, remaining = [], iter(arguments)
        for (module, _), block in zip(calls, blocks, strict=True):
            values = {argument: next(remaining) for argument in block.args}
            for op in ops_of(module):
                if isinstance(op, ms.ConstantOp) and (files := ms.weights_files(module)):
                    values[op.result] = b.constant(op.data.array(files))
                else:
                    b.results(op.clone(values))
            results += [values[result] for result in block.last_op.operands]
        return results

    inputs = [array for _, arrays in calls for array in arrays]
    found = iter(compile_model(build(body, *inputs), backend=backend)(*inputs))
    return [[next(found) for _ in block.last_op.operands] for block in blocks]
