PYTHON ?= python3
BIN := .venv/bin

.PHONY: run test lint oldest speed gpu

run: .venv/installed
	$(BIN)/bench run --benchmark sample --system majority --system tfidf --system chunk-maxpool --profile quick
	@echo
	$(BIN)/bench compare --benchmark sample

test: .venv/installed
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2 --dist loadfile

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# A part of the tests, with the oldest version of each library that pyproject.toml allows.
oldest: .venv/installed
	$(BIN)/python .ci/oldest.py

speed: .venv/installed
	$(BIN)/python benchmarks/speed.py $(if $(OUT),--out "$(OUT)")
	$(BIN)/python benchmarks/frozen_layers.py

# It installs nothing: without .venv, it takes the Python that has this package and pytest.
gpu:
	$(if $(wildcard .venv/installed),$(BIN)/python,$(PYTHON)) benchmarks/gpu.py $(if $(OUT),"$(OUT)")

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev,llm,lora,ray,tune]'
	touch $@
