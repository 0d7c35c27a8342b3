# Each target builds .venv first, with the versions in requirements.lock.
PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check --constraint requirements.lock --editable

# `test-all` adds PyTorch and the other large packages without which some tests skip.
TESTS ?= test

.PHONY: demo test lint bench lock

demo: .venv/installed
	$(BIN)/crowdweb demo $(if $(PORT),--port $(PORT))

test: .venv/installed-$(TESTS)
	$(BIN)/python -m pytest --numprocesses auto --maxprocesses 4 --dist loadfile --no-loadscope-reorder $(ARGS)

lint: .venv/installed-$(TESTS) .venv/installed-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# CROWDS is a folder of sets, each a folder with votes.csv, truth.csv and expert.csv.
CROWDS ?= ../shared/crowds
bench: .venv/installed-bench
	$(BIN)/python -m benchmarks.accuracy "$(CROWDS)"
	$(BIN)/python -m benchmarks.speed

lock:
	uv pip compile pyproject.toml --all-extras --universal --python-version 3.11 --no-header --no-annotate -o requirements.lock

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit("Crowdweb needs Python 3.11 or newer: set PYTHON=..." if sys.version_info < (3, 11) else 0)'
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml requirements.lock | $(BIN)/python
	@echo "Installing into .venv, which takes a minute the first time."
	$(INSTALL) .
	@touch $@

.venv/installed-%: pyproject.toml requirements.lock | $(BIN)/python
	$(INSTALL) ".[$*]"
	@touch $@ .venv/installed
