"""Models that assign parameters: in process, saved, and as standalone code."""

import os
import pickle
import runpy
import shlex
import subprocess
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from ms_opt.dialects.diagnostics import MsOptError
from ms_opt.lowering.c import write_c
from ms_opt.lowering.numpy import write_numpy
from ms_opt.runtime import compile_model, save_module
from tests.support.graphs import parse

START = np.arange(100, dtype=np.float32)

# Adds picked elements of the total to it, and counts its calls. Gives the total from before.
MODEL = f"""
func.func @main(%picks: tensor<?xi64>) -> (tensor<100xf32>, tensor<i32>) {{
  %zero = ms.constant 0 : tensor<i32>
  %calls = ms.parameter %zero "calls"
  %start = ms.constant {START.tolist()} : tensor<100xf32>
  %total = ms.parameter %start "total"
  %u0 = ms.initial_state
  %one = ms.constant 1 : tensor<i32>
  %count = ms.load %calls, %u0
  %more = ms.add %count, %one
  %counted = ms.assign %calls, %more, %u0
  %u1 = ms.update_state %u0, %counted
  %old = ms.load %total, %u1
  %picked = ms.gather %old, %picks <axis = 0>
  %step = ms.reduce_sum %picked [0]
  %new = ms.add %old, %step
  %overwritten = ms.assign %total, %start, %u1
  %unused = ms.assign %total, %new, %u1
  %now = ms.load %calls, %u1
  func.return %old, %now : tensor<100xf32>, tensor<i32>
}}"""
STATIC = MODEL.replace("?", "1")

each_backend = pytest.mark.parametrize("backend", ["numpy", "c"])


def check(results, added, calls):
    total, count = results
    np.testing.assert_array_equal(total, START + added, strict=True)
    assert count == calls


@each_backend
def test_state_is_shared_by_shapes_but_not_by_models(backend):
    module = parse(MODEL)
    model, other = compile_model(module, backend), compile_model(module, backend)
    check(model([2]), 0, 1)
    check(results := model([0, 1]), 2, 2)
    for array in results:
        array[...] = -1
    with pytest.raises(MsOptError, match="100"):
        model([100])
    check(model([0]), 7, 3)
    check(other([0]), 0, 1)


@each_backend
def test_calls_take_turns(backend):
    model = compile_model(parse(MODEL), backend)
    with ThreadPoolExecutor(4) as pool:
        counts = pool.map(lambda i: int(model([0] * (1 + i % 2))[1]), range(400))
    assert sorted(counts) == list(range(1, 401))


def test_a_saved_module_starts_from_its_initial_values(tmp_path):
    save_module(parse(MODEL), path := tmp_path / "model.mlir")
    assert "weight(" in path.read_text()
    model = compile_model(path, "numpy")
    check(model([2]), 0, 1)
    check(model([2]), 2, 2)


def test_standalone_numpy(tmp_path):
    write_numpy(parse(STATIC), tmp_path)
    run, other = (runpy.run_path(tmp_path / "model.py")["run"] for _ in range(2))
    check(run([2]), 0, 1)
    with pytest.raises(IndexError):
        run([100])
    check(run([0]), 2, 2)
    check(other([0]), 0, 1)


CALLER = r"""
#include "model.h"
#include <stdio.h>

static void call(model_context *context, int64_t pick) {
  float total[100];
  int32_t calls;
  if (model_run(context, (const void *[]){&pick}, (void *[]){total, &calls})) puts("failed");
  else printf("%g %d\n", total[99], calls);
}

int main(void) {
  model_context *a, *b;
  if (model_create(&a, "model.weights", 2) || model_create(&b, "model.weights", 1)) return 1;
  printf("%d %d\n", MODEL_INPUT_COUNT, MODEL_OUTPUT_COUNT);
  call(a, 2), call(a, 100), call(a, 1), call(b, 0), call(a, 0);
  model_destroy(a), model_destroy(b);
  return 0;
}
"""


def test_standalone_c(tmp_path):
    write_c(parse(STATIC), tmp_path)
    (tmp_path / "caller.c").write_text(CALLER)
    cc = [*shlex.split(os.environ.get("CC", "cc")), "-Wall", "-Wextra", "-Werror", "-pthread"]
    subprocess.run([*cc, "caller.c", "model.c", "-lm"], cwd=tmp_path, check=True)
    printed = subprocess.check_output("./a.out", cwd=tmp_path, text=True, timeout=300)
    assert printed.splitlines() == ["1 2", "99 1", "failed", "101 2", "99 1", "104 3"]


def test_one_name_cannot_have_two_initial_values():
    with pytest.raises(MsOptError, match='"calls" already has another initial value'):
        compile_model(parse(STATIC.replace('"total"', '"calls"')), "numpy")


def test_a_token_cannot_be_returned():
    text = "func.func @main() -> !ms.state { %u = ms.initial_state func.return %u : !ms.state }"
    with pytest.raises(MsOptError, match=r"func\.return takes !ms\.state"):
        compile_model(parse(text), "numpy")


@each_backend
@pytest.mark.parametrize("text", [MODEL, STATIC], ids=["dynamic", "static"])
def test_a_pickled_model_goes_on_from_the_state_that_it_had(backend, text):
    model = compile_model(parse(text), backend)
    model([3])
    copy = pickle.loads(pickle.dumps(model))
    check(copy([0]), 3, 2)
    check(model([0]), 3, 2)
