PYTHON ?= python3
BIN := .venv/bin
READY := .venv/.ready
BENCH_ENV := build/bench/venv
ENGINES := build/engines
OPTIMUM_ENV := build/bench/optimum
MARKS := not slow

.PHONY: test lint bytecode types lit pytest slow-tests onnx-tests-c fuzz-graphs fuzz-files sanitize faults
.PHONY: engines format docs demo bench clean

# pyright takes one core, so lit runs beside it.
test: lint bytecode
	$(MAKE) --jobs=2 --output-sync --no-print-directory types lit
	$(MAKE) --no-print-directory pytest

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .

# The tests start hundreds of processes. Under PYTHONDONTWRITEBYTECODE each would compile us again.
bytecode: $(READY)
	$(BIN)/python -m compileall -q dialects exporters importers lowering runtime support tools transforms

types: $(READY)
	$(BIN)/pyright

lit: $(READY)
	PATH="$(CURDIR)/$(BIN):$$PATH" lit --succinct --verbose tests/filecheck

pytest: $(READY)
	OPENBLAS_NUM_THREADS=1 PATH="$(CURDIR)/$(BIN):$$PATH" pytest --quiet --numprocesses=auto -m "$(MARKS)"

slow-tests:
	$(MAKE) --no-print-directory pytest MARKS=slow

onnx-tests-c: $(READY)
	$(BIN)/python -m tests.support.onnx_node_cases --backend c

# Long runs of what `make test` samples. Each takes ARGS.
fuzz-graphs: $(READY)
	$(BIN)/python -m tests.properties.long_run $(ARGS)

fuzz-files: $(READY)
	$(BIN)/python -m tests.mutation.long_run $(ARGS)

sanitize: $(READY)
	PATH="$(CURDIR)/$(BIN):$$PATH" MS_OPT_SANITIZE=1 pytest --quiet tests/lowering/c $(ARGS)

faults: $(READY)
	$(BIN)/python -m tests.planted_faults $(ARGS)

# Runs exported models on ONNX Runtime, MindSpore Lite and IREE.
engines: $(ENGINES)/venv/.ready $(ENGINES)/lite_runner
	$(ENGINES)/venv/bin/python -m tests.engines $(ARGS)

format: $(READY)
	$(BIN)/ruff check --fix .
	$(BIN)/ruff format .

docs: $(READY)
	$(BIN)/python docs/reference.py

demo: $(READY)
	$(BIN)/python examples/demo.py

bench: $(BENCH_ENV)/.ready $(OPTIMUM_ENV)/.ready
	$(BENCH_ENV)/bin/python -m benchmarks $(ARGS)

clean:
	rm -rf .venv build *.egg-info

$(READY): pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable '.[dev]'
	touch $@

# With dead stores removed, GCC 12 drops the AMX configuration of llama.cpp, which then crashes.
$(BENCH_ENV)/.ready: pyproject.toml
	$(PYTHON) -m venv $(BENCH_ENV)
	$(BENCH_ENV)/bin/pip install --quiet --editable '.[bench]'
	$(BENCH_ENV)/bin/pip install --quiet --no-deps openvino==2026.5.1 silero-vad==6.3
	CXXFLAGS="-fno-tree-dse -fno-dse" CMAKE_ARGS="-DGGML_NATIVE=ON -DLLAVA_BUILD=OFF" \
	  $(BENCH_ENV)/bin/pip install --quiet --no-binary llama-cpp-python llama-cpp-python==0.3.38
	touch $@

$(OPTIMUM_ENV)/.ready:
	$(PYTHON) -m venv $(OPTIMUM_ENV)
	$(OPTIMUM_ENV)/bin/pip install --quiet 'optimum-onnx[onnxruntime]==0.1.0' torch==2.13.0 onnxscript
	touch $@

$(ENGINES)/venv/.ready: pyproject.toml
	$(PYTHON) -m venv $(ENGINES)/venv
	$(ENGINES)/venv/bin/pip install --quiet --editable '.[dev,engines]'
	touch $@

# Lite's last wheel is for Python 3.7. Only its libraries and headers are used.
LITE := $(abspath $(ENGINES))/lite/mindspore_lite
$(ENGINES)/lite_runner: tests/engines/lite_runner.cc | $(ENGINES)/venv/.ready
	$(ENGINES)/venv/bin/pip install --quiet --upgrade --no-deps --python-version 3.7 \
	  --platform manylinux1_x86_64 --target $(ENGINES)/lite mindspore-lite==2.0.0
	$(CXX) -std=c++17 -O1 -D_GLIBCXX_USE_CXX11_ABI=0 -I$(LITE) -I$(LITE)/include $< -o $@ \
	  -L$(LITE)/lib -lmindspore_converter -l:libmindspore_core.so \
	  -Wl,--disable-new-dtags,-rpath,$(LITE)/lib
