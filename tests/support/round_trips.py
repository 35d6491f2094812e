"""Our own importers as engines, in the form of those in `tests.engines`."""

import numpy as np
import onnx

from ms_opt.exporters.lite import save_lite
from ms_opt.exporters.onnx import save_onnx
from ms_opt.runtime import compile_model
from ms_opt.transforms.specialize import specialize
from tests.engines.engines import result_dtypes


def through_onnx(module, folder, opset=21):
    save_onnx(module, path := folder / "model.onnx", opset)
    onnx.checker.check_model(path, full_check=True)
    return compile_model(path, "numpy", optimize=False)


def through_lite(module, folder):
    def run(*arrays):
        specialize(static := module.clone(), [x.shape for x in arrays])
        save_lite(static, path := folder / "model.ms")
        outputs = compile_model(path, "numpy", optimize=False)(*arrays)
        pairs = zip(outputs, result_dtypes(static), strict=True)
        return [y.astype(to) if (y.dtype, to) == (np.int32, np.int64) else y for y, to in pairs]

    return run


ROUND_TRIPS = {
    "onnx": through_onnx,
    "onnx-13": lambda module, folder: through_onnx(module, folder, 13),
    "onnx-23": lambda module, folder: through_onnx(module, folder, 23),
    "lite": through_lite,
}
