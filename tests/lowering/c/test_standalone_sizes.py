"""A standalone program that takes its sizes at run time."""

import subprocess

import numpy as np
import pytest

from ms_opt.dialects.diagnostics import MsOptError
from ms_opt.lowering.c import write_c
from ms_opt.runtime import compile_model, load_module
from ms_opt.tools.compile import main as ms_compile
from tests.support.c_sanitizers import MEMORY
from tests.support.c_targets import CC, STRICT, need_sanitizers, run
from tests.support.paths import MODELS, ROOT

BERT = MODELS / "onnx/dynamic-bert-legacy/model.onnx"


def test_the_example_embeds_every_length(tmp_path):
    need_sanitizers()
    reference = compile_model(BERT, "numpy")
    batch, length = reference.inputs[0].dims
    dims = "--dim", f"{batch}=1", "--dim", f"{length}=1:16"
    assert ms_compile([str(BERT), *dims, "-o", str(tmp_path)]) == 0
    flags = "-DMS_PLAIN", f"-fsanitize={MEMORY}", "-fno-sanitize-recover=all", "-pthread", "-I."
    run("clang", *STRICT, *flags, ROOT / "examples/embed.c", "model.c", "-lm", cwd=tmp_path)

    sentences = [np.arange(count)[None] for count in (*range(16, 0, -1), 16, 17)]
    text = "".join(f"{' '.join(map(str, ids[0]))}\n" for ids in sentences)
    options = {"cwd": tmp_path, "env": {"ASAN_OPTIONS": "detect_leaks=0"}, "capture_output": True}
    done = subprocess.run(["./a.out"], input=text, text=True, **options)
    assert done.stderr == f"embed: the size {length} must be from 1 to 16, but is 17\n"
    for line, ids in zip(done.stdout.splitlines(), sentences[:-1], strict=True):
        mean = reference(ids, np.ones_like(ids))[0][0].mean(0)
        np.testing.assert_allclose(np.float32(line.split()), mean / np.linalg.norm(mean), atol=1e-5)


CALLS = r"""
#include <assert.h>
#include <string.h>
#include "model.h"

int allocations;
void *__real_malloc(size_t), *__real_calloc(size_t, size_t);
void *__real_mmap(void *, size_t, int, int, int, long);
void *__wrap_malloc(size_t n) { return allocations++, __real_malloc(n); }
void *__wrap_calloc(size_t n, size_t m) { return allocations++, __real_calloc(n, m); }
void *__wrap_mmap(void *a, size_t n, int p, int f, int d, long o) {
  return allocations++, __real_mmap(a, n, p, f, d, o);
}

int main(void) {
  model_context *c;
  assert(model_create(&c, "model.weights", 1) == MODEL_OK && allocations);
  allocations = 0;
  assert(MODEL_DIM_COUNT == 2 && !strcmp(model_dim(MODEL_SIZE_m)->name, "m") && !model_dim(2));
  assert(model_output(0)->shape[0] == 12 && !strcmp(model_output(0)->name, "output0"));
  assert(!strcmp(model_output(0)->source_name, "all") && !strcmp(model_input(1)->axes[0], "m"));

  float x[9] = {1, 2}, past[3] = {7, 8, 9}, y[12];
  char flag = 0;
  const void *inputs[] = {x, past, &flag};
  assert(model_run(c, inputs, (void *[]){y}) == MODEL_ERROR_SIZE && !model_current_input(c, 0));
  assert(model_resize(c, NULL) == MODEL_ERROR_ARGUMENT);
  assert(model_resize(c, (int64_t[]){2, 4}) == MODEL_ERROR_SIZE);
  assert(model_resize(c, (int64_t[]){9, 3}) == MODEL_ERROR_SIZE);
  assert(strstr(model_last_error(c), "\"x\", axis 0 (n): the model needs n <= 8, but 9 > 8"));

  assert(model_resize(c, (int64_t[]){2, 3}) == MODEL_OK && model_current_output(c, 0)->bytes == 20);
  assert(model_run(c, inputs, (void *[]){y}) == MODEL_OK);
  assert(model_current_output(c, 0)->shape[0] == 2 && y[0] == 1 && y[1] == 2);
  flag = 1;
  assert(model_run(c, inputs, (void *[]){y}) == MODEL_OK);
  assert(model_current_output(c, 0)->shape[0] == 5 && y[2] == 9 && y[4] == 2);

  assert(model_resize(c, (int64_t[]){1, 0}) == MODEL_OK && !model_current_input(c, 1)->bytes);
  assert(model_run(c, (const void *[]){x, NULL, &flag}, (void *[]){y}) == MODEL_OK && y[0] == 1);
  assert(!allocations);
  model_destroy(c);
}
"""


def test_the_interface(parse, tmp_path):
    module = parse("""func.func @main(
      %x: tensor<?xf32, #ms.dims<n>>, %past: tensor<?xf32> {ms.axes = #ms.dims<m>},
      %flag: tensor<i1>
    ) -> tensor<?xf32> attributes {ms.outputs = ["all"]} {
      ms.guard n <= 8
      %c = tensor.extract %flag[] : tensor<i1>
      %y = scf.if %c -> (tensor<?xf32>) {
        %both = ms.concat %past, %x <axis = 0>
        scf.yield %both : tensor<?xf32>
      } else {
        %open = tensor.cast %x : tensor<?xf32, #ms.dims<n>> to tensor<?xf32>
        scf.yield %open : tensor<?xf32>
      }
      func.return %y : tensor<?xf32>
    }""")
    write_c(module, tmp_path, dims={"n": (1, 9), "m": (0, 3)})
    (tmp_path / "calls.c").write_text(CALLS)
    flags = *STRICT, "-DMS_PLAIN", "-pthread"
    run(*CC, *flags, "-c", "model.c", cwd=tmp_path)
    wraps = "-Wl,--wrap=malloc,--wrap=calloc,--wrap=mmap"
    run(*CC, *flags, wraps, "calls.c", "model.o", "-lm", "-o", "calls", cwd=tmp_path)
    run("./calls", cwd=tmp_path)
    run(*CC, *flags, "main.c", "model.o", "-lm", cwd=tmp_path)
    assert "output0 [3] 0 0 0" in run("./a.out", "m=1", "n=3", cwd=tmp_path)


def test_ranges_that_no_memory_could_hold(tmp_path):
    module = load_module(MODELS / "saved/version2.mlir")
    with pytest.raises(MsOptError, match="above the limit"):
        write_c(
            module, tmp_path / "out", dims=dict.fromkeys(["batch", "length", "past"], (0, 2**40))
        )
    assert not (tmp_path / "out").exists()
