"""The benchmarks' own arithmetic and checks. Nothing here depends on how long anything takes."""

import math
import sys
from functools import partial
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import onnx
import pytest

from benchmarks import chart, tables
from benchmarks.contenders import OURS, OURS_BF16, PEERS, REFERENCE
from benchmarks.machine import Limits, build_c
from benchmarks.processes import Failure, memory_of, run
from benchmarks.speed import Race, error_of, race, transformer_mean
from benchmarks.work import Work, work_of
from tests.support.paths import ROOT


def made_up(case, threads, *seconds):
    names = (OURS, *PEERS)
    return Race(case, threads, dict(zip(names, seconds, strict=True)), {OURS: 1e-6}, {})


RACES = [
    made_up("minilm", 1, [1, 2, 4], [9, 9, 9], [3, 4, 4]),
    made_up("minilm", 2, [1], [8], [9]),
    made_up("resnet-50", 1, [2], [1], [3]),
]


def test_speed_is_the_median_ratio_to_the_faster_peer():
    assert [each.speedup() for each in RACES] == [(1.5, 2, 2.5), (8, 8, 8), (0.5, 0.5, 0.5)]
    assert transformer_mean(RACES) == pytest.approx(4)
    assert transformer_mean(RACES[2:]) is None


@pytest.mark.parametrize(("flops", "weight_bytes", "share"), [(15, 1, "75%"), (1, 2, "20%")])
def test_the_tighter_limit_counts(flops, weight_bytes, share):
    work = {"minilm": {OURS: Work(flops, weight_bytes, 0, 0)}}
    table = tables.speed_table(RACES[:1], {1: Limits(1, 10, 5)}, work)
    assert f"| 4000.0 ms | 2.00× | 1.50 to 2.50 | {share} |" in table


def test_each_limit_is_the_best_that_was_measured():
    assert Limits(2, 38, 20).best(Limits(2, 73, 15)) == Limits(2, 73, 20)


def test_bars_are_in_proportion():
    boxes = ElementTree.fromstring(chart.draw(RACES)).findall("{*}rect")
    *bars, peer = boxes[2:]
    unit = float(peer.get("x")) + float(peer.get("width")) / 2 - float(bars[0].get("x"))
    lengths = [float(bar.get("width")) / unit for bar in bars]
    assert lengths == pytest.approx([2, 8, 0.5], rel=0.01)


@pytest.mark.parametrize(
    ("got", "want", "error"),
    [
        ([1.5, -4.0], [1.0, -4.0], 0.125),
        ([3.0, math.inf, math.nan], [2.0, math.inf, math.nan], 0.5),
        ([0.0], [0.0], 0),
        ([1e-9], [0.0], math.inf),
        ([1.0, math.nan], [1.0, 1.0], math.inf),
        ([1.0, -math.inf], [1.0, math.inf], math.inf),
        ([1, 10**9], [2, 10**9], math.inf),
        ([1], [1.0], math.inf),
        ([[1.0]], [1.0], math.inf),
    ],
)
def test_error(got, want, error):
    assert error_of([np.array(got)], [np.array(want)]) == error


@pytest.fixture
def giving(tmp_path, monkeypatch):
    """Makes loaders that a new process can import."""
    (tmp_path / "stand_in.py").write_text(
        "import numpy\n"
        "def load(value, case, threads):\n"
        "    return lambda: [numpy.array([float(value)])]\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.delitem(sys.modules, "stand_in", raising=False)
    return partial(partial, __import__("stand_in").load)


def test_only_bf16_may_stray_from_the_reference(giving):
    result = race(Path("case"), {REFERENCE: giving(4), OURS_BF16: giving(5)}, 1, 2)
    assert result.errors == {REFERENCE: 0, OURS_BF16: 0.25}
    assert [len(each) for each in result.seconds.values()] == [2, 2]
    with pytest.raises(Failure, match="outputs of ms-opt differ"):
        race(Path("case"), {REFERENCE: giving(4), OURS: giving(4.001)}, 1, 2)


def test_a_contender_that_fails_is_named(giving):
    with pytest.raises(Failure, match="ms-opt: could not convert"):
        race(Path("case"), {OURS: giving("nothing")}, 1, 1)


def test_work_counts_products_and_the_rows_taken_from_a_table(tmp_path):
    model = onnx.parser.parse_model("""
        <ir_version: 8, opset_import: ["": 18]>
        embed (int64[3] ids) => (float[3, 32] y) {
            rows = Gather(table, ids)
            y = MatMul(rows, matrix)
        }""")
    random = np.random.default_rng(0)
    for name, shape in {"table": (1000, 16), "matrix": (16, 32)}.items():
        array = random.random(shape, np.float32)
        model.graph.initializer.append(onnx.numpy_helper.from_array(array, name))
    onnx.save(model, tmp_path / "model.onnx")
    np.savez(tmp_path / "inputs.npz", ids=np.arange(3))
    work = work_of(tmp_path)
    assert work.flops == 2 * 3 * 16 * 32
    assert work.weight_bytes == pytest.approx(4 * (3 * 16 + 16 * 32), abs=3 * 8)  # The indices.
    assert 4 * 3 * 16 <= work.live_bytes <= work.arena_bytes


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_the_peak_is_the_program_s_own_and_outlasts_a_free(tmp_path):
    (source := tmp_path / "main.c").write_text("""
        #include <stdlib.h>
        int main(void) {
          volatile char *memory = malloc(8 << 20);
          for (int i = 0; i < 8 << 20; i += 1024) memory[i] = 1;
          free((void *)memory);
        }""")
    program = build_c(tmp_path / "program", source, ROOT / "benchmarks" / "print_status.c")
    assert 7 << 20 < memory_of(run(program))["peak"] < 16 << 20
