"""ONNX files as they are published: speech models, and one after ONNX Runtime's optimiser."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from importlib.metadata import distribution
from math import inf
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks.contenders import OURS, REFERENCE, onnxruntime_session
from benchmarks.processes import Failure
from benchmarks.serving import Request, load_onnxruntime, load_ours, minilm, sentences
from benchmarks.speed import TOLERANCE, Race, error_of, race

_PIPER = "rhasspy/piper-voices", "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"
_KOKORO = "onnx-community/Kokoro-82M-v1.0-ONNX", "onnx/model.onnx"


def published_races(threads: int, rounds: int) -> Iterator[tuple[str, Callable[[], Race]]]:
    """Each case's name, and what measures it. Each model has one build for all its sizes."""
    from huggingface_hub import hf_hub_download
    from onnxruntime.transformers.optimizer import optimize_model

    def timed(name: str, path: Path, request: Request, tolerance: float = TOLERANCE) -> Race:
        loaders = {OURS: load_ours, REFERENCE: load_onnxruntime}
        bound = {who: partial(load, path, [request]) for who, load in loaders.items()}
        return race(Path(name), bound, threads, rounds, tolerance)

    def timed_kokoro(name: str, request: Request, folder: Path) -> Race:
        error = _error_given_the_spectrum(kokoro, request, folder, threads)
        return replace(timed(name, kokoro, request, inf), errors={OURS: error})

    piper, kokoro = (Path(hf_hub_download(*file)) for file in (_PIPER, _KOKORO))
    vad = Path(str(distribution("silero-vad").locate_file("silero_vad/data/silero_vad.onnx")))
    for count in (20, 150):
        name = f"piper, {count} phonemes"
        yield name, partial(timed, name, piper, _phonemes(count))
    for batch, samples, rate in ((1, 576, 16000), (8, 576, 16000), (1, 288, 8000)):
        name = f"silero-vad, {batch} × {samples}"
        yield name, partial(timed, name, vad, _audio(batch, samples, rate))
    with TemporaryDirectory() as folder:
        fused = Path(folder, "minilm.onnx")
        optimize_model(str(minilm("model")), "bert", 12, 384).save_model_to_file(str(fused))
        shapes = (1, 8), (1, 128), (4, 37)
        for shape, request in zip(shapes, sentences(shapes), strict=True):
            name = "minilm, optimised, {} × {}".format(*shape)
            yield name, partial(timed, name, fused, request)
        for count in (12, 50):
            name = f"kokoro, {count} tokens"
            yield name, partial(timed_kokoro, name, _tokens(count), Path(folder))


def _phonemes(count: int) -> Request:
    """The first and the last scale are those of the noise."""
    ids, scales = np.random.default_rng(0).integers(1, 120, (1, count)), np.float32([0, 1, 0])
    return {"input": ids, "input_lengths": np.array([count]), "scales": scales}


def _tokens(count: int) -> Request:
    rng = np.random.default_rng(0)
    ids, style = rng.integers(16, 120, (1, count)), rng.standard_normal((1, 256), np.float32) / 10
    return {"input_ids": ids, "style": style, "speed": np.ones(1, np.float32)}


def _audio(batch: int, samples: int, rate: int) -> Request:
    noise = partial(np.random.default_rng(0).standard_normal, dtype=np.float32)
    sound, state = noise((batch, samples)) / 9, noise((2, batch, 128)) / 9
    return {"input": sound, "state": state, "sr": np.array(rate)}


def _error_given_the_spectrum(path: Path, request: Request, folder: Path, threads: int) -> float:
    """Kokoro's vocoder reads the phases of a spectrum, and one rounding can turn those by π.

    So two engines agree on its waveform only if they are given the same spectrum.
    """
    import onnx

    model = onnx.load(path)
    (stft,) = (node for node in model.graph.node if node.op_type == "STFT")
    spectrum = onnx.helper.make_tensor_value_info(stft.output[0], 1, [1, "frames", 11, 2])
    model.graph.output.append(spectrum)
    onnx.save(model, shown := folder / "shown.onnx")
    model.graph.input.append(model.graph.output.pop())
    model.graph.node.remove(stft)
    onnx.save(model, given := folder / "given.onnx")
    waveform, source = onnxruntime_session(shown, threads).run(None, request)
    ours = load_ours(given, [request | {spectrum.name: source}], folder, threads)()
    if (error := error_of(ours, [waveform])) > TOLERANCE:
        raise Failure(f"the waveform differs from {REFERENCE}'s by {error:.1e}")
    return error
