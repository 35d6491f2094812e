PYTHON ?= python3
BIN := .venv/bin
READY := .venv/.ready

.PHONY: test lint types lit pytest onnx-tests-c format docs demo clean

test: lint types lit pytest

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .

types: $(READY)
	$(BIN)/pyright

lit: $(READY)
	PATH="$(CURDIR)/$(BIN):$$PATH" lit --succinct --verbose tests/filecheck

pytest: $(READY)
	PATH="$(CURDIR)/$(BIN):$$PATH" pytest --quiet --numprocesses=auto

onnx-tests-c: $(READY)
	$(BIN)/python tests/importers/onnx_node_cases.py --backend c

format: $(READY)
	$(BIN)/ruff check --fix .
	$(BIN)/ruff format .

docs: $(READY)
	$(BIN)/python docs/reference.py

demo: $(READY)
	$(BIN)/python examples/demo.py

clean:
	rm -rf .venv build *.egg-info

$(READY): pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable '.[dev]'
	touch $@
