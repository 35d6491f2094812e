"""One build of the published MiniLM, on requests of many sizes."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.contenders import OURS, REFERENCE, Inference, onnxruntime_session
from benchmarks.speed import Race, race

STATIC = "ms-opt, static"
SHAPES = ((1, 8), (1, 128), (8, 32), (3, 301))
"""The batch and the length at which the one build is compared with a static one."""

Shape = tuple[int, int]
Request = dict[str, np.ndarray]


def forty_shapes() -> list[Shape]:
    rng = np.random.default_rng(0)
    batches, lengths = rng.choice([1, 1, 2, 4, 8], 40), rng.permutation(np.arange(4, 129))[:40]
    return list(zip(batches.tolist(), lengths.tolist(), strict=True))


def minilm(name: str) -> Path:
    from huggingface_hub import hf_hub_download

    return Path(hf_hub_download("Xenova/all-MiniLM-L6-v2", f"onnx/{name}.onnx"))


def measure_serving(threads: int, rounds: int) -> list[Race]:
    """All the requests in a row, and then each of `SHAPES` alone."""
    model = minilm("model")
    general = {OURS: load_ours, REFERENCE: load_onnxruntime}
    both = general | {STATIC: partial(load_ours, is_static=True)}
    fields = [("40 requests", general, forty_shapes(), -(-rounds // 2))]
    fields += [("{} × {}".format(*shape), both, [shape], 2 * rounds) for shape in SHAPES]
    return [
        race(
            Path(name),
            {who: partial(load, model, sentences(shapes)) for who, load in loaders.items()},
            threads,
            count,
        )
        for name, loaders, shapes, count in fields
    ]


def sentences(shapes: Sequence[Shape]) -> list[Request]:
    """The first sentence of a batch fills it, and the others are padded."""
    rng, requests = np.random.default_rng(0), []
    for batch, length in shapes:
        lengths = np.array([length, *rng.integers(1, length + 1, batch - 1)])
        mask = (np.arange(length) < lengths[:, None]).astype(np.int64)
        ids = rng.integers(1000, 30000, mask.shape) * mask
        requests.append({"input_ids": ids, "attention_mask": mask, "token_type_ids": 0 * mask})
    return requests


def load_ours(
    path: Path, requests: Sequence[Request], _: Path, threads: int, is_static: bool = False
) -> Inference:
    from ms_opt.runtime import compile_model

    shapes = {name: array.shape for name, array in requests[0].items()}
    model = compile_model(path, "c", threads, input_shapes=shapes if is_static else None)

    def infer() -> list[np.ndarray]:
        return [output for request in requests for output in model.run(request).values()]

    infer()
    if model.exact_builds:
        raise RuntimeError(f"one build was not enough: {model.exact_builds}")
    return infer


def load_onnxruntime(path: Path, requests: Sequence[Request], _: Path, threads: int) -> Inference:
    session = onnxruntime_session(path, threads)
    return lambda: [output for request in requests for output in session.run(None, request)]
