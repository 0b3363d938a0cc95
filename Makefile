PYTHON ?= python3
BIN := .venv/bin

.PHONY: run test lint speed gpu

run: .venv/installed
	$(BIN)/bench run --benchmark sample --system majority --system tfidf --system chunk-maxpool --profile quick
	@echo
	$(BIN)/bench compare --benchmark sample

test: .venv/installed
	$(BIN)/pytest

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

speed: .venv/installed
	$(BIN)/python benchmarks/speed.py $(if $(OUT),--out "$(OUT)")

gpu: .venv/installed
	$(BIN)/pytest tests/test_runner.py -k cuda
	$(BIN)/python benchmarks/speed.py --device cuda $(if $(OUT),--out "$(OUT)")

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev,llm,ray,tune]'
	touch $@
