"""Compares the engines' tokens, then times them in turns."""

import sys
import time
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from itertools import islice

from benchmarks.contenders import OURS, REFERENCE
from benchmarks.generation.cases import GGUF, NEW_TOKENS, ONNX, Task
from benchmarks.generation.engines import ENGINES, LLAMA_CPP, Stream
from benchmarks.processes import Contender, Failure, run, take_turns
from benchmarks.speed import Race
from benchmarks.work import generator_weight_bytes

PEER_TOKENS = 8
"""So many of a peer's tokens must be right. llama.cpp caches in f16, and may stray later."""

_WARM_TOKENS = 8
"""Untimed, they wake the threads of a process that was stopped, and spread them over the cores."""


@dataclass(frozen=True)
class Generation:
    prompt: int
    first: Race
    """The time to the first token."""
    later: Race
    """The mean time of each token after it."""
    weight_bytes: int
    """What a step reads of them."""


def measure_generation(task: Task, threads: int, rounds: int) -> Generation:
    """Quantised engines each choose other tokens. `measure_quality` compares those."""
    if not task.folder.exists():
        run(sys.executable, "-m", f"{__package__}.convert", task.model)
    prompt = task.prompt()
    names = [name for name in ENGINES if name != LLAMA_CPP or (task.folder / GGUF).exists()]
    names = [name for name in names if name != REFERENCE or task.weights == "f32"]
    loaders = {name: partial(ENGINES[name], prompt, task.weights) for name in names}
    with ExitStack() as stack:
        field = {
            name: stack.enter_context(Contender(name, load, task.folder, threads, _token_times))
            for name, load in loaders.items()
        }
        for name, each in field.items() if REFERENCE in field else ():
            count = None if name == OURS else PEER_TOKENS
            if each.outputs[:count] != field[REFERENCE].outputs[:count]:
                raise Failure(f"the tokens of {name} are not those of {REFERENCE}")
        times = take_turns(field, rounds)
        memory = {name: each.memory() for name, each in field.items()}
    title = task.model if task.weights == "f32" else f"{task.model}, {task.weights}"
    first, later = (
        Race(title, threads, {name: [x[i] for x in times[name]] for name in names}, {}, memory)
        for i in range(2)
    )
    streamed = generator_weight_bytes(task.folder / ONNX, task.weights).streamed
    return Generation(len(prompt), first, later, streamed)


def _token_times(stream: Stream) -> tuple[float, float]:
    list(islice(stream(), _WARM_TOKENS))
    start = time.perf_counter()
    ticks = [time.perf_counter() for _ in stream()]
    return ticks[0] - start, (ticks[NEW_TOKENS] - ticks[0]) / NEW_TOKENS
