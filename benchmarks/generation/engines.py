"""How each engine decodes greedily. No end token stops it."""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.contenders import OURS, REFERENCE, onnxruntime_session
from benchmarks.generation.cases import CTRANSLATE2, GGUF, NEW_TOKENS, ONNX, start_token

Stream = Callable[[], Iterator[int]]
"""Each call reads the prompt anew, and yields the first token and `NEW_TOKENS` more."""

_COUNT = 1 + NEW_TOKENS


def load_ours(prompt: list[int], weights: str, folder: Path, threads: int) -> Stream:
    from ms_opt.runtime import compile_generator

    generator = compile_generator(folder / ONNX, "c", threads, weights=weights)
    return partial(generator.generate, prompt, _COUNT, end_tokens=())


def gguf_file(folder: Path, weights: str) -> Path:
    """Q8_0 and Q4_0 are made by llama.cpp's own quantiser."""
    import llama_cpp

    if not (path := folder / f"{weights}.gguf").exists():
        options, new = llama_cpp.llama_model_quantize_default_params(), path.with_suffix(".new")
        options.ftype = getattr(llama_cpp, f"LLAMA_FTYPE_MOSTLY_Q{weights[-1]}_0")
        if llama_cpp.llama_model_quantize(bytes(folder / GGUF), bytes(new), options):
            raise RuntimeError(f"llama.cpp cannot quantise {folder / GGUF}")
        new.rename(path)
    return path


def llama_model(path: Path, positions: int, threads: int) -> Any:
    import llama_cpp

    options = {"n_threads": threads, "n_threads_batch": threads, "flash_attn": True}
    return llama_cpp.Llama(str(path), n_ctx=positions, verbose=False, **options)


def llama_logits(model: Any, tokens: list[int]) -> np.ndarray:
    import llama_cpp

    model.eval(tokens)
    return np.ctypeslib.as_array(llama_cpp.llama_get_logits_ith(model.ctx, -1), [model.n_vocab()])


def load_llama_cpp(prompt: list[int], weights: str, folder: Path, threads: int) -> Stream:
    model = llama_model(gguf_file(folder, weights), len(prompt) + _COUNT, threads)

    def stream() -> Iterator[int]:
        model.reset()
        tokens = prompt
        for _ in range(_COUNT):
            tokens = [int(llama_logits(model, tokens).argmax())]
            yield tokens[0]

    return stream


def load_ctranslate2(prompt: list[int], weights: str, folder: Path, threads: int) -> Stream:
    import ctranslate2
    from tokenizers import Tokenizer

    kind = ctranslate2.Generator if start_token(folder) is None else ctranslate2.Translator
    narrowest = "float32" if weights == "f32" else "int8"
    model = kind(str(folder / CTRANSLATE2), compute_type=narrowest, intra_threads=threads)
    tokenizer = Tokenizer.from_file(str(folder / ONNX / "tokenizer.json"))
    words, never = list(map(tokenizer.id_to_token, prompt)), [tokenizer.get_vocab_size() - 1]
    limit = {"max_length" if kind is ctranslate2.Generator else "max_decoding_length": _COUNT}
    return lambda: (x.token_id for x in model.generate_tokens(words, end_token=never, **limit))


def load_onnxruntime(prompt: list[int], weights: str, folder: Path, threads: int) -> Stream:
    """Each `present` output is passed back as it is, to the `past_key_values` input of its name."""

    def session(name: str) -> Callable[[dict[str, np.ndarray]], dict[str, np.ndarray]]:
        inner = onnxruntime_session(folder / ONNX / f"{name}.onnx", threads)
        inputs = [x.name for x in inner.get_inputs()]
        outputs = [x.name.replace("present", "past_key_values") for x in inner.get_outputs()]
        empty = {
            x.name: np.empty((1, x.shape[1], 0, x.shape[3]), np.float32)
            for x in inner.get_inputs()
            if x.name.startswith("past")
        }
        return lambda known: dict(
            zip(
                outputs,
                inner.run(None, {x: known[x] if x in known else empty[x] for x in inputs}),
                strict=True,
            )
        )

    if (start := start_token(folder)) is None:
        encoder, first = None, (later := session("model"))
    else:
        encoder, first, later = map(
            session, ("encoder_model", "decoder_model", "decoder_with_past_model")
        )

    def stream() -> Iterator[int]:
        ids, length, known = np.array([prompt]), 0, {}
        if encoder is not None:
            known["encoder_attention_mask"] = mask = np.ones_like(ids)
            [known["encoder_hidden_states"]] = encoder(
                {"input_ids": ids, "attention_mask": mask}
            ).values()
            ids = np.array([[start]])
        for step in [first] + [later] * NEW_TOKENS:
            positions = np.arange(length, length := length + ids.size)[None]
            mask = np.ones((1, length), np.int64)
            known |= {"input_ids": ids, "position_ids": positions, "attention_mask": mask}
            known |= step(known)
            ids = known["logits"][:, -1:].argmax(-1)
            yield ids.item()

    return stream


LLAMA_CPP = "llama.cpp"

ENGINES = {
    OURS: load_ours,
    LLAMA_CPP: load_llama_cpp,
    "CTranslate2": load_ctranslate2,
    REFERENCE: load_onnxruntime,
}
