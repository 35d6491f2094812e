"""What quantised weights save, and what they cost: their size, and the divergence from f32."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from benchmarks.contenders import OURS
from benchmarks.generation.cases import ONNX, Task
from benchmarks.generation.engines import LLAMA_CPP, gguf_file, llama_logits, llama_model
from benchmarks.work import generator_weight_bytes
from ms_opt.runtime import compile_generator

_TEXT = """When the river froze, the ferry stopped, and the village had to manage with what it had \
stored. The baker counted her sacks of flour every Monday and posted the number on her door. \
Nobody had asked her to, but people found that they ate less bread when they knew the figure. By \
February the school had moved into the church hall, which was easier to heat, and the children \
learned fractions by dividing firewood.

A vaccine trains the immune system to recognise a germ without causing the disease. Some contain \
a weakened virus, others only a protein from its surface. After the injection, white blood cells \
make antibodies, and a few of those cells survive for years. If the real germ arrives later, they \
respond within days instead of weeks.

To make the soup, soften two onions in butter over a low flame, then add the carrots, a pinch of \
salt and enough stock to cover them. Let it simmer for 25 minutes. "Don't hurry it," my uncle \
used to say, "and taste it before you serve it."

The central bank raised its rate by half a percentage point on Thursday, the third increase this \
year. Economists had expected a smaller step, because prices rose only 3.2% in the twelve months \
to June. Shares in building firms fell sharply, while the currency gained against the dollar."""


@dataclass(frozen=True)
class Quality:
    weight_bytes: int
    divergence: float
    """The mean Kullback-Leibler divergence of the next token's distribution from that in f32."""


def measure_quality(task: Task, threads: int) -> dict[str, Quality]:
    """By engine. The text is fed a token at a time."""
    import gguf

    tokens = Task(task.model, _TEXT).prompt()

    def ours(weights: str) -> np.ndarray:
        session = compile_generator(task.folder / ONNX, "c", threads, weights=weights).start()
        return _log_softmax(session.feed([token]) for token in tokens)

    def divergence(found: np.ndarray) -> float:
        return float((np.exp(exact) * (exact - found)).sum(-1).mean())

    exact, file = ours("f32"), gguf_file(task.folder, task.weights)
    model = llama_model(file, len(tokens), threads)
    theirs = _log_softmax(llama_logits(model, [token]).copy() for token in tokens)
    size = generator_weight_bytes(task.folder / ONNX, task.weights).stored
    return {
        OURS: Quality(size, divergence(ours(task.weights))),
        LLAMA_CPP: Quality(
            sum(int(x.n_bytes) for x in gguf.GGUFReader(file).tensors), divergence(theirs)
        ),
    }


def _log_softmax(logits: Iterable[np.ndarray]) -> np.ndarray:
    rows = np.array(list(logits), np.float64)
    return rows - np.logaddexp.reduce(rows, -1, keepdims=True)
