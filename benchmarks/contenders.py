"""How each contender loads a case. Each imports its engine late, so no process holds another's."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any, Literal

import numpy as np

from benchmarks.cases import input_shapes, read_inputs

Inference = Callable[[], Sequence[np.ndarray]]
Loader = Callable[[Path, int], Inference]


def load_ours(case: Path, threads: int, weights: Literal["f32", "bf16"] = "f32") -> Inference:
    from ms_opt.runtime import compile_model

    shapes = input_shapes(case)
    model = compile_model(case / "model.onnx", "c", threads, input_shapes=shapes, weights=weights)
    inputs = read_inputs(case, [spec.name for spec in model.inputs])
    return partial(model, *inputs.values())


def onnxruntime_session(model: Path, threads: int) -> Any:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_ALL
    options.intra_op_num_threads, options.inter_op_num_threads = threads, 1
    return onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])


def load_onnxruntime(case: Path, threads: int) -> Inference:
    session = onnxruntime_session(case / "model.onnx", threads)
    inputs = read_inputs(case, [spec.name for spec in session.get_inputs()])
    return partial(session.run, None, inputs)


def load_openvino(case: Path, threads: int) -> Inference:
    import openvino

    core = openvino.Core()
    model = core.read_model(case / "model.onnx")
    inputs = read_inputs(case, [port.any_name for port in model.inputs])
    model.reshape({name: list(array.shape) for name, array in inputs.items()})
    attrs = {
        "PERFORMANCE_HINT": "LATENCY",
        "INFERENCE_PRECISION_HINT": "f32",
        "NUM_STREAMS": 1,
        "INFERENCE_NUM_THREADS": threads,
    }
    request = core.compile_model(model, "CPU", attrs).create_infer_request()
    for name, array in inputs.items():
        request.set_tensor(name, openvino.Tensor(array))
    return lambda: request.infer(share_outputs=True).to_tuple()


OURS, OURS_BF16 = "ms-opt", "ms-opt, bf16 weights"
REFERENCE = "ONNX Runtime"
PEERS = (REFERENCE, "OpenVINO")

LOADERS: dict[str, Loader] = {
    OURS: load_ours,
    REFERENCE: load_onnxruntime,
    "OpenVINO": load_openvino,
    OURS_BF16: partial(load_ours, weights="bf16"),
}
