"""A decoder as a step with a key/value cache, and the sequences that it is continuing."""

import os
from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from ... import support
from ...support.arrays import Array
from ...support.chunks import CHUNK
from ...support.places import place
from ..inputs import Input
from ..model import Backend, CompiledModel, new_backend
from ..model_file import ModelFile
from .folder import ModelFolder
from .sampling import Sampler


def compile_generator(
    model: str | os.PathLike[str],
    backend: str = "c",
    threads: int | None = None,
    *,
    weights: str = "f32",
) -> "Generator":
    """Compiles the decoder in a folder or a file, with its encoder if it has one.

    It may have been exported with a cache or without. The other arguments are `compile_model`'s.
    """
    return Generator(ModelFolder.at(model), new_backend(backend, threads, weights))


class _Step(CompiledModel):
    """It has one build, and takes its arrays on trust."""

    def __init__(self, decoder: Path, backend: Backend) -> None:
        super().__init__(file := ModelFile(decoder, {}, part="main"), backend, optimize=False)
        with place(decoder):
            self._run = self._builds.general()
        file.close()

    def step(self, arrays: Sequence[Array]) -> Array:
        self._files.check()
        return self._run(arrays)[0].reshape(-1)


class Generator:
    """What `compile_generator` returns. Its sessions are independent, and share its weights."""

    inputs: tuple[Input, ...]
    """What `start` takes: the inputs of the encoder, if there is one."""
    end_tokens: tuple[int, ...]
    """Those of the folder's configuration."""

    def __init__(self, files: ModelFolder, backend: Backend) -> None:
        self._files, self.end_tokens = files, files.end_tokens
        self._step = step = _Step(files.decoder, backend)
        self._encoder = self._context = None
        if any(spec.name.startswith("context") for spec in step.inputs):
            start = ModelFile(files.decoder, {}, part="start")
            self._context = CompiledModel(start, backend, optimize=False)
            if files.encoder is not None:
                self._encoder = CompiledModel(ModelFile(files.encoder, {}), backend, optimize=True)
        first = self._encoder or self._context
        self.inputs = first.inputs if first else ()

    def start(self, **inputs: ArrayLike) -> "Session":
        """Begins a sequence. An `attention_mask` for the encoder may be left out."""
        if self._context is None:
            if inputs:
                raise support.MsOptError(f"this decoder has no encoder to take {', '.join(inputs)}")
            return Session(self._step, (), self._files)
        if self._encoder is not None:
            inputs = self._encoded(self._encoder, self._context, inputs)
        return Session(self._step, tuple(self._context.run(inputs).values()), self._files)

    def _encoded(
        self, encoder: CompiledModel, context: CompiledModel, given: Mapping[str, ArrayLike]
    ) -> dict[str, ArrayLike]:
        inputs = {name: np.atleast_2d(x) for name, x in given.items()}
        for spec in encoder.inputs:
            if spec.name == "attention_mask" and "input_ids" in inputs:
                inputs.setdefault(spec.name, np.ones(inputs["input_ids"].shape, spec.dtype))
        states = next(iter(encoder.run(inputs).values()))
        mask = inputs.get("attention_mask", np.ones(states.shape[:2]))
        return {
            x.name: mask.astype(x.dtype) if "mask" in x.name else states for x in context.inputs
        }

    def generate(
        self,
        prompt: Sequence[int],
        max_new_tokens: int = 256,
        *,
        temperature: float = 0,
        top_k: int | None = None,
        top_p: float = 1,
        seed: int | None = None,
        end_tokens: Collection[int] | None = None,
        **inputs: ArrayLike,
    ) -> Iterator[int]:
        """Yields each token as it is chosen. An end token stops it, and is not yielded.

        `inputs` are those of `start`. Without them, the prompt of a model that has an encoder is
        that encoder's, and the decoder begins with its start token.
        """
        sampler = Sampler(temperature, top_k, top_p, seed)
        if self._encoder is not None and not inputs:
            if (first := self._files.start_token) is None:
                raise support.MsOptError(
                    f"{self._files.folder} states no decoder_start_token_id: "
                    "give the encoder's inputs by name, and the decoder's first token as the prompt"
                )
            inputs, prompt = {"input_ids": prompt}, [first]
        ends = self.end_tokens if end_tokens is None else end_tokens
        return _continued(self.start(**inputs), prompt, max_new_tokens, sampler, ends)


def _continued(
    session: "Session", tokens: Sequence[int], count: int, sampler: Sampler, ends: Collection[int]
) -> Iterator[int]:
    for _ in range(count):
        if (token := sampler(session.feed(tokens))) in ends:
            return
        yield token
        tokens = [token]


def _too_long(length: int, cause: str) -> Exception:
    return support.MsOptError(f"cannot take a sequence of {length} tokens: {cause}")


class Session:
    """One sequence, with its cache. Use it from one thread at a time."""

    length: int
    """How many tokens it has been fed."""

    def __init__(self, step: _Step, context: Sequence[Array], files: ModelFolder) -> None:
        self._step, self._context, self._files, self.length = step, context, files, 0
        self._tokens, *others = step.inputs
        self._caches = [
            np.empty((0, *(size or 0 for size in spec.shape[1:])), spec.dtype)
            for spec in others[len(context) :]
        ]

    def feed(self, tokens: Sequence[int] | ArrayLike) -> Array:
        """Appends tokens, and gives the logits that follow the last. A failure appends none."""
        with place(self._files.decoder):
            ids, length = self._checked(np.asarray(tokens)), self.length
            self._reserve(length + ids.shape[-1])
            # Equal chunks keep the products as tall as they can be.
            for chunk in np.array_split(ids, -(-ids.shape[-1] // CHUNK), -1):
                length += chunk.shape[-1]
                logits = self._run(chunk, length, self.length + ids.shape[-1])
        self.length = length
        return logits  # pyright: ignore[reportPossiblyUnboundVariable]

    def _run(self, chunk: Array, length: int, wanted: int) -> Array:
        try:
            return self._step.step([chunk, *self._context, *[x[:length] for x in self._caches]])
        except support.InputSizeError as error:
            raise _too_long(wanted, str(error).rpartition(": ")[2]) from None

    def _checked(self, ids: Array) -> Array:
        if ids.ndim != 1 or not ids.size or ids.dtype.kind not in "iu":
            raise support.MsOptError(
                f"tokens must be a list of one or more integers, not {ids.dtype}{list(ids.shape)}"
            )
        known = self._step.outputs[0].shape[-1] or 0
        if (outside := ids[(ids < 0) | (ids >= known)]).size:
            raise support.MsOptError(f"the token id {outside[0]} is not among the model's {known}")
        if (limit := self._files.positions) and self.length + len(ids) > limit:
            raise _too_long(self.length + len(ids), f"the model has {limit} positions")
        return ids.astype(self._tokens.dtype).reshape(*[1] * (len(self._tokens.shape) - 1), -1)

    def _reserve(self, length: int) -> None:
        """Rows that are not filled yet take no memory, as nothing has touched their pages."""
        for index, old in enumerate(self._caches if length > len(self._caches[-1]) else ()):
            new = np.empty((2 * length + CHUNK, *old.shape[1:]), old.dtype)
            new[: self.length] = old[: self.length]
            self._caches[index] = new
