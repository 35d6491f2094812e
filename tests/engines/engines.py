"""Each takes a module and a scratch folder, exports it, and gives a function of arrays.

Only a refusal to export is an `MsOptError`.
"""

import ctypes
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx

from ms_opt.dialects import ms
from ms_opt.dialects.ms.core.types import BF16
from ms_opt.exporters.lite import save_lite
from ms_opt.exporters.onnx import DEFAULT_OPSET, save_onnx
from ms_opt.importers.common.type_ids import dtype_with_id
from ms_opt.lowering.linalg import ConvertMsToLinalgPass
from ms_opt.runtime import save_module
from ms_opt.transforms.specialize import specialize
from tests.support.graphs import context
from tests.support.paths import ROOT


def output_of(*command, seconds=300):
    options = {"capture_output": True, "text": True, "errors": "replace", "timeout": seconds}
    done = subprocess.run(list(map(str, command)), **options)
    if done.returncode:
        log = re.sub(r"\[WARNING\].*\n|\[ERROR\] \S+ \S+", "", done.stderr)
        raise RuntimeError(f"{Path(command[0]).name} ended with {done.returncode}: {log[:1500]}")
    return done.stdout


def result_dtypes(module):
    return list(map(ms.dtype_of, ms.entry_function(module).function_type.outputs))


def on_onnxruntime(module, folder, opset=DEFAULT_OPSET, optimize=True):
    import onnxruntime as ort

    save_onnx(module, path := folder / "model.onnx", opset)
    onnx.checker.check_model(path, full_check=True)
    options = ort.SessionOptions()
    options.log_severity_level, options.intra_op_num_threads = 4, 1
    if not optimize:
        options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
    crashing = ["MatmulTransposeFusion"]  # It does on some casts between a transpose and a product.
    try:
        session = ort.InferenceSession(path, options, disabled_optimizers=crashing)
    except ort.capi.onnxruntime_pybind11_state.NotImplemented as error:
        raise NotImplementedError(str(error).partition("NOT_IMPLEMENTED : ")[2]) from None

    def given(x):
        if x.dtype != BF16:
            return ort.OrtValue.ortvalue_from_numpy(x)
        return ort.OrtValue.ortvalue_from_numpy_with_onnx_type(
            x.view("u2"), onnx.TensorProto.BFLOAT16
        )

    def taken(y):
        if y.element_type() != onnx.TensorProto.BFLOAT16:
            return y.numpy()
        content = ctypes.string_at(y.data_ptr(), y.tensor_size_in_bytes())
        return np.frombuffer(content, BF16).reshape(y.shape())

    def run(*arrays):
        arrays = [np.array(x, order="C") for x in arrays]
        feed = {spec.name: given(x) for spec, x in zip(session.get_inputs(), arrays, strict=True)}
        return list(map(taken, session.run_with_ort_values(None, feed)))

    return run


def onnx_reference(folder, arrays):
    """What ONNX's reference evaluator gives for the file that `on_onnxruntime` has written."""
    from onnx.reference import ReferenceEvaluator

    evaluator = ReferenceEvaluator(onnx.load(folder / "model.onnx"))
    feed = dict(zip(evaluator.input_names, map(np.asarray, arrays), strict=True))
    with np.errstate(all="ignore"):
        return list(map(np.asarray, evaluator.run(None, feed)))


def run_lite_file(path, arrays, folder, runs=1):
    """Gives the outputs, and the least time of a run."""
    for index, x in enumerate(arrays):
        x.astype(np.int32 if x.dtype == np.int64 else x.dtype).tofile(folder / f"input{index}")
    command = ROOT / "build/engines/lite_runner", path, folder, runs
    seconds, *lines = output_of(*command, seconds=10 + runs).splitlines()  # It can hang on a fault.
    outputs = []
    for index, (type_id, *shape) in enumerate(map(int, line.split()) for line in lines):
        outputs.append(
            np.fromfile(folder / f"output{index}", dtype_with_id(type_id)).reshape(shape)
        )
    return outputs, float(seconds)


def on_lite(module, folder, weights="f32"):
    """A file is written for the shapes of each call. Its 32-bit integers stand for 64-bit ones."""

    def run(*arrays):
        specialize(static := module.clone(), [x.shape for x in arrays])
        save_lite(static, path := folder / "model.ms", weights=weights)
        outputs = zip(run_lite_file(path, arrays, folder)[0], result_dtypes(static), strict=True)
        return [y.astype(to) if (y.dtype, to) == (np.int32, np.int64) else y for y, to in outputs]

    return run


def on_iree(module, folder):
    """Its tools read and write raw elements, which serves for every element type."""
    dtypes, tools = result_dtypes(module), Path(sys.executable).parent
    ConvertMsToLinalgPass().apply(context(), module := module.clone())
    save_module(module, text := folder / "model.mlir")
    output_of(
        *(tools / "iree-compile", text, "-o", binary := folder / "model.vmfb"),
        *("--iree-hal-target-device=local", "--iree-hal-local-target-device-backends=llvm-cpu"),
        *("--iree-llvmcpu-target-cpu=host", "--iree-input-demote-f64-to-f32=false"),
    )
    function = ms.entry_function(module)

    def run(*arrays):
        command = [
            tools / "iree-run-module",
            f"--module={binary}",
            f"--function={function.sym_name.data}",
        ]
        for index, (x, argument) in enumerate(zip(arrays, function.args, strict=True)):
            x.tofile(path := folder / f"input{index}.bin")
            kind = "x".join(map(str, [*x.shape, argument.type.element_type]))
            command.append(f"--input={kind}=@{path}")
        paths = [folder / f"output{index}.bin" for index in range(len(dtypes))]
        described = output_of(*command, "--output_max_element_count=1")
        kinds = [line.partition("=")[0] for line in described.splitlines() if "=" in line]
        output_of(*command, *(f"--output=@{path}" for path in paths))
        shapes = (list(map(int, kind.split("x")[:-1])) for kind in kinds)
        return [np.fromfile(x, t).reshape(s) for x, t, s in zip(paths, dtypes, shapes, strict=True)]

    return run


ENGINES = {
    "onnxruntime": on_onnxruntime,
    "onnxruntime-13": lambda module, folder: on_onnxruntime(module, folder, 13),
    "onnxruntime-23": lambda module, folder: on_onnxruntime(module, folder, 23),
    # Its own fusions round the inputs of quantised products, and break a GELU of a scalar.
    "onnxruntime-unoptimised": lambda module, folder: on_onnxruntime(
        module, folder, optimize=False
    ),
    "lite": on_lite,
    "iree": on_iree,
}

REFERENCES = {name: onnx_reference for name in ENGINES if name.startswith("onnxruntime")}
"""For the engines whose format has a reference implementation, which is neither theirs nor ours."""
