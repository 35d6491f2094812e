"""Files that ONNX Runtime's tools have quantised, against that engine."""

import shutil
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks.cases import read_inputs
from benchmarks.contenders import LOADERS, OURS, REFERENCE
from benchmarks.serving import forty_shapes, load_onnxruntime, load_ours, minilm, sentences
from benchmarks.speed import Race, error_of, race


def measure_quantised(resnet: Path, threads: int, rounds: int) -> list[Race]:
    """One flipped rounding spreads, so outputs may differ by what the quantisation itself costs."""
    requests, dynamic = sentences(forty_shapes()), minilm("model_quantized")
    serving = {OURS: load_ours, REFERENCE: load_onnxruntime}
    served = (load_onnxruntime(x, requests, x, threads)() for x in (dynamic, minilm("model")))
    static = _in_qdq(resnet)
    classified = (LOADERS[REFERENCE](case, threads)() for case in (static, resnet))
    return [
        race(
            Path("minilm, dynamic, 40 requests"),
            {who: partial(load, dynamic, requests) for who, load in serving.items()},
            threads,
            rounds,
            error_of(*served),
        ),
        race(static, {x: LOADERS[x] for x in serving}, threads, rounds, error_of(*classified)),
    ]


def _in_qdq(case: Path) -> Path:
    """Unsigned activations, and signed weights by channel: ONNX Runtime's fastest form on x86."""
    from onnxruntime import quantization

    class Reader(quantization.CalibrationDataReader):
        left = iter([read_inputs(case)])

        def get_next(self) -> dict[str, np.ndarray] | None:
            return next(self.left, None)

    if not (folder := case.with_name(f"{case.name}-qdq")).exists():
        with TemporaryDirectory(prefix=".new-", dir=case.parent) as scratch:
            (new := Path(scratch, "case")).mkdir()
            shutil.copy(case / "inputs.npz", new)
            options = {"per_channel": True, "activation_type": quantization.QuantType.QUInt8}
            quantization.quantize_static(
                case / "model.onnx", new / "model.onnx", Reader(), **options
            )
            new.rename(folder)
    return folder
