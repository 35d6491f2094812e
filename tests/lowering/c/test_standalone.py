"""The folder that `write_c` makes, built and run as its user would."""

import os
import re
import shlex
import subprocess

import numpy as np
import pytest

from ms_opt.dialects import ms
from ms_opt.dialects.diagnostics import MsOptError, named_location
from ms_opt.lowering.c import write_c
from tests.support.graphs import COUNTING, parse

CC = [*shlex.split(os.environ.get("CC", "cc")), "-Wall", "-Wextra", "-Werror"]


def run(folder, *command):
    return subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=300)


def build(folder, *arguments):
    done = run(folder, *CC, *arguments, "-lm")
    assert done.returncode == 0, done.stderr


def embedding_model(g):
    g.location = named_location('*/ #error "??/\n$name')
    x = g(ms.GatherOp(g.weight(9, 20), g.input(np.array([3, -1, 0], np.int64))))
    g.case(ms.SoftmaxOp(g(ms.GeluOp(g(ms.LinearOp(x, g.weight(20, 19), g.weight(19))))), 1))
    module = g.module()
    ms.set_input_names(ms.entry_function(module), ['ids */ "\\\n词'])
    return module


def test_the_example_program(g, tmp_path):
    write_c(embedding_model(g), tmp_path)
    build(tmp_path, "-O2", "-march=native", "-DMS_NO_AVX512", "-pthread", "main.c", "model.c")
    g.arrays[0].tofile(tmp_path / "ids")
    assert run(tmp_path, "./a.out", "model.weights", "ids", "out").returncode == 0
    g.compare([np.fromfile(tmp_path / "out", np.float32).reshape(3, 19)], g.expected())

    np.array([0, 9, 0], np.int64).tofile(tmp_path / "bad-ids")
    weights = (tmp_path / "model.weights").read_bytes()
    (tmp_path / "short").write_bytes(weights[:-1])
    (tmp_path / "other").write_bytes(weights[:16] + bytes(32) + weights[48:])
    for arguments, message in [
        (["model.weights", "bad-ids"], '$name": index 9 is out of range for an axis of size 9'),
        (["missing"], "cannot be read"),
        (["short"], "do not belong"),
        (["other"], "do not belong"),
    ]:
        done = run(tmp_path, "./a.out", *arguments)
        assert done.returncode == 1
        assert message in done.stderr


NAMES = [
    '"',
    "*/",
    "/*",
    "??/",
    "??)",
    "end\\",
    "%n%s",
    "a\n#error",
    "a\rb",
    "$prefix",
    "${",
    "\t7",
    "词",
]


def test_names_stay_text(g, tmp_path):
    """Strict C11 reads trigraphs. Each name is an input's, and that of a node that can fail."""
    table = g.weight(2, 3)
    for name in NAMES:
        g.location = named_location(name)
        g.case(ms.GatherOp(table, g.input(np.array(0, np.int64))))
    ms.set_input_names(ms.entry_function(module := g.module()), NAMES)
    write_c(module, tmp_path)
    (tmp_path / "main.c").write_text(PRINT_NAMES)
    build(tmp_path, "-std=c11", "-DMS_NO_THREADS", "main.c", "model.c")
    printed = subprocess.run("./a.out", cwd=tmp_path, capture_output=True, check=True).stdout
    cause = "index 2 is out of range for an axis of size 2"
    assert printed.decode() == "".join(f'{name}|node "{name}": {cause}|' for name in NAMES)


PRINT_NAMES = """
#include "model.h"
#include <stdio.h>
int main(void) {
  model_context *context;
  if (model_create(&context, "model.weights", 0)) return 1;
  for (int bad = 0; bad < MODEL_INPUT_COUNT; bad++) {
    const void *inputs[MODEL_INPUT_COUNT];
    void *outputs[MODEL_OUTPUT_COUNT];
    int64_t ids[] = {0, 2};
    float rows[MODEL_OUTPUT_COUNT][3];
    for (int i = 0; i < MODEL_INPUT_COUNT; i++) inputs[i] = ids + (i == bad), outputs[i] = rows[i];
    if (model_run(context, inputs, outputs) != MODEL_ERROR_INDEX) return 2;
    printf("%s|%s|", model_input(bad)->name, model_last_error(context));
  }
}
"""


def test_the_header_of_another_model_is_refused(g, tmp_path):
    write_c(module := embedding_model(g), tmp_path)
    write_c(module, tmp_path / "other", weights="bf16")
    (tmp_path / "other/model.h").replace(tmp_path / "model.h")
    assert "belongs to another" in run(tmp_path, *CC, "-fsyntax-only", "model.c").stderr


TWO_MODELS = """
#include "first/model.h"
#include "second/model.h"
#include <stdio.h>
int main(void) {
  static _Alignas(64) char weights[FIRST_WEIGHTS_BYTES];
  if (!fread(weights, sizeof weights, 1, fopen("first/model.weights", "rb"))) return 1;
  first_context *a;
  second_context *b;
  if (first_create_from_memory(&a, weights, sizeof weights, 2)) return 2;
  if (second_create(&b, "second/model.weights", 0)) return 3;
  int64_t ids[] = {3, -1, 0};
  float y[2][3 * 19];
  if (first_run(a, (const void *[]){ids}, (void *[]){NULL}) != FIRST_ERROR_ARGUMENT) return 4;
  if (first_run(a, (const void *[]){ids}, (void *[]){y[0]})) return 5;
  if (second_run(b, (const void *[]){ids}, (void *[]){y[1]})) return 6;
  first_destroy(a);
  second_destroy(b);
  return !fwrite(y, sizeof y, 1, fopen("out", "wb"));
}
"""


def test_two_models_in_one_program_without_threads(g, tmp_path):
    module = embedding_model(g)
    for prefix in ("first", "second"):
        write_c(module, tmp_path / prefix, prefix)
    (tmp_path / "main.c").write_text(TWO_MODELS)
    build(tmp_path, "-std=c11", "-DMS_NO_THREADS", "main.c", "first/model.c", "second/model.c")
    assert run(tmp_path, "./a.out").returncode == 0
    for found in np.fromfile(tmp_path / "out", np.float32).reshape(2, 3, 19):
        g.compare([found], g.expected())


@pytest.mark.parametrize("prefix", ["", "2d", "a-b", "ms", "MS_net"])
def test_bad_prefix(g, tmp_path, prefix):
    with pytest.raises(MsOptError, match="prefix"):
        write_c(embedding_model(g), tmp_path, prefix)


INTERRUPTING = """
#include <assert.h>
#include <signal.h>
#include <sys/time.h>
#include "model.h"

static model_context *context;
static void stop(int number) { (void)number; model_interrupt(context); }

int main(void) {
  int64_t limit = INT64_MAX, count = 0;
  const void *inputs[] = {&limit};
  void *outputs[] = {&count};
  assert(model_create(&context, "model.weights", 3) == MODEL_OK);
  signal(SIGALRM, stop);
  setitimer(ITIMER_REAL, &(struct itimerval){{0, 50000}, {0, 50000}}, NULL);
  assert(model_run(context, inputs, outputs) == MODEL_ERROR_INTERRUPTED);
  signal(SIGALRM, SIG_IGN);
  model_interrupt(context); /* No run is under way, so this is forgotten. */
  limit = 7;
  assert(model_run(context, inputs, outputs) == MODEL_OK);
  model_destroy(context);
  return count;
}
"""


def test_a_signal_handler_interrupts_a_run(tmp_path):
    write_c(parse(COUNTING), tmp_path)
    (tmp_path / "main.c").write_text(INTERRUPTING)
    build(tmp_path, "-DMS_PLAIN", "-pthread", "main.c", "model.c")
    done = run(tmp_path, "./a.out")
    assert done.returncode == 7, done.stderr


def test_only_the_kernels_that_are_called_are_in_the_tables(parse, tmp_path):
    text = """func.func @main(%x: tensor<2x3xf32>) -> tensor<2x3xf32> {
      %y = ms.softmax %x <axis = 1>
      func.return %y : tensor<2x3xf32>
    }"""
    write_c(parse(text), tmp_path / "out")
    tables = re.findall(r"\.kernels = \{(.*?)\}", (tmp_path / "out/model.c").read_text(), re.DOTALL)
    assert [re.findall(r"\[(\w+)\]", table) for table in tables] == [["MS_SOFTMAX"]] * 3
