PYTHON ?= python3
BIN := .venv/bin

.PHONY: run test quick

run: .venv/installed
	$(BIN)/opgauge run

test: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/pytest -n 2

quick: .venv/installed
	$(BIN)/pytest -n 2 -m quick

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[all,dev]'
	touch $@
