PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/pip install --quiet $(PIP_FLAGS) --constraint constraints.txt --editable
# What `all` holds, but with the smaller TensorFlow.
RUN_EXTRAS := torch,jax,tensorflow-cpu,sweep
TEST_EXTRAS := $(RUN_EXTRAS),mlx,dev

.PHONY: run test lint pytest quick

run: .venv/runnable
	$(BIN)/opgauge run

test: lint pytest

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

pytest: .venv/installed
	$(BIN)/pytest -n 2

quick: .venv/installed
	$(BIN)/pytest -n 2 -m quick

.venv/runnable: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(INSTALL) '.[$(RUN_EXTRAS)]'
	touch $@

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(INSTALL) '.[$(TEST_EXTRAS)]'
	touch $@ .venv/runnable
