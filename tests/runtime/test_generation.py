"""A generator gives its framework's tokens, and keeps its cache right whatever it is fed."""

import shutil
from collections import Counter
from functools import cache

import numpy as np
import pytest

from ms_opt.dialects.diagnostics import MsOptError
from ms_opt.runtime import compile_generator, compile_model
from ms_opt.runtime.generation.sampling import Sampler
from ms_opt.support.chunks import CHUNK
from tests.support.graphs import assert_close
from tests.support.paths import MODELS

FOLDERS = MODELS / "generation"
LLAMA, GPT2, T5 = "tiny-llama-optimum", "tiny-gpt2", "tiny-t5-optimum"


@cache
def generator_of(name, backend="numpy"):
    return compile_generator(FOLDERS / name, backend, 2 if backend == "c" else None)


def recorded(name):
    want, source = np.load(FOLDERS / name / "greedy.npz"), FOLDERS / name / "encoder_inputs.npz"
    inputs = dict(np.load(source)) if source.exists() else {}
    return want["prompt"].tolist(), want["tokens"].tolist(), want["logits"], inputs


@pytest.mark.parametrize("backend", ["numpy", "c"])
@pytest.mark.parametrize("name", [LLAMA, GPT2, T5, "tiny-mindspore"])
def test_the_framework_s_tokens(name, backend):
    generator, (prompt, tokens, logits, inputs) = generator_of(name, backend), recorded(name)
    assert list(generator.generate(prompt, len(tokens), end_tokens=(), **inputs)) == tokens

    ids, first, second = prompt + tokens[:-1], generator.start(**inputs), generator.start(**inputs)
    for start, stop in [(0, 3), (3, 4), (4, 20)]:
        first.feed(ids[start:stop])
        second.feed([7])
    assert_close([first.feed(ids[20:])], [logits], 1e-4)
    assert (first.length, second.length) == (len(ids), 3)


def test_a_long_text_needs_no_other_build(tmp_path, monkeypatch):
    """Without its configuration, this model has no limit on its positions."""
    shutil.copy(FOLDERS / LLAMA / "model.onnx", tmp_path)
    generator, whole = compile_generator(tmp_path), compile_model(tmp_path / "model.onnx", "numpy")
    prompt = np.random.default_rng(0).integers(0, 96, 2 * CHUNK + 5).tolist()
    monkeypatch.setattr("subprocess.Popen", None)
    monkeypatch.setattr("ms_opt.runtime.backends.c.backend.CBackend.load", None)
    session = generator.start()
    session.feed(prompt)
    for token in (more := list(range(96)) * 11):
        logits = session.feed([token])
    monkeypatch.undo()

    ids = np.array([prompt + more])
    given = {
        "input_ids": ids,
        "attention_mask": np.ones_like(ids),
        "position_ids": [range(ids.size)],
    }
    empty = {x.name: np.empty((1, 2, 0, 8), np.float32) for x in whole.inputs}
    assert_close([logits], [whole.run(empty | given)["logits"][0, -1]], 1e-4)


@pytest.mark.parametrize("backend", ["numpy", "c"])
@pytest.mark.parametrize("name", [LLAMA, GPT2], ids=["limit in the config", "limit in the graph"])
def test_a_failure_leaves_the_cache_as_it_was(name, backend):
    prompt, tokens, logits, _ = recorded(name)
    session = generator_of(name, backend).start()
    session.feed(prompt)
    for bad, message in [
        ([3, 96], "the token id 96 is not among the model's 96"),
        ([-1], "the token id -1 "),
        ([], "a list of one or more integers"),
        ([1.5], "a list of one or more integers"),
        ([1] * 60, "cannot take a sequence of 65 tokens"),
    ]:
        with pytest.raises(MsOptError, match=message):
            session.feed(bad)
    assert_close([session.feed(tokens[:-1])], [logits], 1e-4)
    session.feed([1] * (64 - session.length))


def test_an_end_token_stops_it():
    generator, (prompt, tokens, _, _) = generator_of(LLAMA), recorded(LLAMA)
    assert generator.end_tokens == (2,)
    assert (
        list(generator.generate(prompt, end_tokens=[tokens[4]]))
        == tokens[: tokens.index(tokens[4])]
    )


def test_a_prompt_goes_to_the_encoder():
    generator = generator_of(T5)
    by_name = generator.generate([1], 6, end_tokens=(), input_ids=[[9, 8, 7]])
    assert list(generator.generate([9, 8, 7], 6, end_tokens=())) == list(by_name)
    with pytest.raises(MsOptError, match="this decoder has no encoder to take input_ids"):
        generator_of(LLAMA).start(input_ids=[1])


def test_a_seed_repeats_a_text():
    def text(seed):
        return list(generator_of(GPT2).generate([5], 20, temperature=2, seed=seed))

    assert text(1) == text(1) != text(2)


@pytest.mark.parametrize(
    ("temperature", "top_k", "top_p", "weights"),
    [
        (0, None, 1, [0, 0, 1, 0]),
        (1, None, 1, [2, 1, 4, 3]),
        (0.5, None, 1, [4, 1, 16, 9]),
        (1, 3, 1, [2, 0, 4, 3]),
        (1, None, 0.75, [2, 0, 4, 3]),
        (1, 3, 0.75, [0, 0, 4, 3]),
        (1, 9, 0.01, [0, 0, 1, 0]),
    ],
)
def test_sampling(temperature, top_k, top_p, weights):
    sample, logits = Sampler(temperature, top_k, top_p, 0), np.log(np.float32([2, 1, 4, 3]))
    counts = Counter(sample(logits) for _ in range(4000))
    assert set(counts) == set(np.flatnonzero(weights))
    found = [counts[token] / 4000 for token in range(4)]
    np.testing.assert_allclose(found, np.divide(weights, sum(weights)), atol=0.025)


@pytest.mark.parametrize("option", [{"temperature": -1}, {"top_k": 0}, {"top_p": 0}, {"seed": -1}])
def test_bad_options(option):
    with pytest.raises(MsOptError, match=f"{next(iter(option))} must be"):
        generator_of(GPT2).generate([5], **option)


def test_what_is_no_decoder(tmp_path):
    with pytest.raises(MsOptError, match="holds no decoder: it needs one of model"):
        compile_generator(tmp_path)
    with pytest.raises(MsOptError, match=r"model.onnx: .*attention.* lets a token see later ones"):
        compile_generator(MODELS / "onnx/dynamic-bert-legacy", "numpy")
    with pytest.raises(MsOptError, match="export the model with a dynamic length"):
        compile_generator(MODELS / "onnx/tiny-t5-decoder", "numpy")
