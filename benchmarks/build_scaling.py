"""Times the whole compilation of ONNX graphs of two sizes, from the file to a first result.

The kernel library is built beforehand, as its fixed cost would flatter the ratios.
"""

import argparse
import os
import shutil
import sys
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import onnx
from onnx import helper, numpy_helper

LIMIT = 1.2
"""How many times as long each node of the large graph may take."""

ROWS, WIDTH = 4, 16
RANDOM = np.random.default_rng(0)


class Graph:
    def __init__(self) -> None:
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[onnx.TensorProto] = []

    def __call__(self, op: str, *inputs: str | np.ndarray, **attributes: int) -> str:
        names = [x if isinstance(x, str) else self._constant(x) for x in inputs]
        name = f"n{len(self.nodes)}"
        self.nodes.append(helper.make_node(op, names, [name], name, **attributes))
        return name

    def _constant(self, array: np.ndarray) -> str:
        self.constants.append(numpy_helper.from_array(array, name := f"c{len(self.constants)}"))
        return name


def weight(*shape: int) -> np.ndarray:
    return np.asarray(RANDOM.standard_normal(shape, np.float32) / 4)


def columns(g: Graph, start: int, count: int) -> str:
    return g("Slice", "x", *np.int64([[start], [start + count], [1]]))


def dense_layers(g: Graph, size: int) -> str:
    y = columns(g, 0, WIDTH)
    while len(g.nodes) < size:
        y = g("Tanh", g("Add", g("MatMul", y, weight(WIDTH, WIDTH)), weight(WIDTH)))
    return y


def elementwise_chain(g: Graph, size: int) -> str:
    """No two of its loop bodies are alike."""
    y = "x"
    while len(g.nodes) < size:
        y = g("Tanh", g("Add", g("Mul", y, weight()), weight()))
    return y


def recurrence(g: Graph, size: int) -> str:
    """Every step's state lives to the end."""
    y, matrix, states = columns(g, 0, WIDTH), g("Identity", weight(WIDTH, WIDTH)), []
    while len(g.nodes) < size:
        y = g("Sub", g("Sigmoid", g("MatMul", y, matrix)), columns(g, len(states), WIDTH))
        states.append(y)
    return g("Concat", *states, axis=0)


def slices_into_a_concat(g: Graph, size: int) -> str:
    return g("Concat", *(g("Relu", columns(g, i, 1)) for i in range(size // 2)), axis=1)


def branches_all_alive(g: Graph, size: int) -> str:
    """They differ in size, and none can be computed in the place of its copy."""
    branches = [g("Softmax", columns(g, i, 2 + i * 7 % 61), axis=0) for i in range(size // 2)]
    return g("Concat", *branches, axis=1)


def wide_sum(g: Graph, size: int) -> str:
    terms = (g("MatMul", columns(g, i, WIDTH), weight(WIDTH, WIDTH)) for i in range(size // 2))
    return g("Sum", *terms)


GRAPHS: dict[str, Callable[[Graph, int], str]] = {
    "deep: dense layers": dense_layers,
    "deep: elementwise chain": elementwise_chain,
    "deep and wide: recurrence": recurrence,
    "wide: slices into a concat": slices_into_a_concat,
    "wide: branches all alive": branches_all_alive,
    "wide: sum": wide_sum,
}


def save(graph: str, size: int, path: Path) -> None:
    result = GRAPHS[graph](g := Graph(), size)
    x = helper.make_tensor_value_info("x", onnx.TensorProto.FLOAT, (ROWS, size + 64))
    y = helper.make_empty_tensor_value_info(result)
    body = helper.make_graph(g.nodes, "g", [x], [y], g.constants)
    onnx.save(helper.make_model(body, opset_imports=[helper.make_opsetid("", 18)]), path)


def _time(path: Path, warm_up: Path, cache: Path) -> tuple[float, float]:
    """The seconds in all, and those of the C compiler. A first model imports all that is needed."""
    os.environ["MS_OPT_CACHE_DIR"] = str(cache)
    from ms_opt.runtime import compile_model

    compile_model(warm_up)
    before, start = os.times(), time.perf_counter()
    model = compile_model(path)
    model(np.zeros(model.inputs[0].shape, np.float32))
    after = os.times()
    return time.perf_counter() - start, sum(after[2:4]) - sum(before[2:4])


def one_time(graph: str, size: int, folder: Path) -> tuple[float, float]:
    """In a new process, with a cache that holds only the library."""
    save(graph, size, path := folder / "model.onnx")
    save(graph, 30, warm_up := folder / "small.onnx")
    shutil.rmtree(cache := folder / "cache", ignore_errors=True)
    shutil.copytree(folder / "library", cache)
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(_time, path, warm_up, cache).result()


def mean_times(graph: str, small: int, large: int, runs: int, folder: Path) -> list[float]:
    """The seconds of the small graph, of the large one, and of its C compiler.

    The small one is built for about as long as the large one, before it and after it. A short run
    can fall wholly into a quiet moment of the machine, so the best of each would not compare.
    """
    half = [small] * max(large // small // 2, 1)
    times: dict[int, list[tuple[float, float]]] = {small: [], large: []}
    for size in [*half, large, *half] * runs:
        times[size].append(one_time(graph, size, folder))
    return [np.mean(times[small], 0)[0], *np.mean(times[large], 0)]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--nodes", type=int, nargs=2, default=[600, 6000], help="default: 600 6000")
    parser.add_argument("--runs", type=int, default=1, help="of the large graph; default: 1")
    args = parser.parse_args()
    small, large = args.nodes
    print(f"| Graph | {small:,} nodes | {large:,} nodes | Of which the C compiler | Ratio |")
    print("|---" * 5 + "|")
    ratios: list[float] = []
    with TemporaryDirectory() as scratch:
        from ms_opt.runtime.backends.c.backend import CBackend

        os.environ["MS_OPT_CACHE_DIR"] = str(Path(scratch, "library"))
        CBackend(1).finish_starting()
        for graph in GRAPHS:
            first, second, in_c = mean_times(graph, small, large, args.runs, Path(scratch))
            ratios.append(second / first)
            cells = f"{first:.2f} s | {second:.1f} s | {in_c:.1f} s | {ratios[-1]:.1f}"
            print(f"| {graph} | {cells} |", flush=True)
    return int(max(ratios) > LIMIT * large / small)


if __name__ == "__main__":
    sys.exit(main())
