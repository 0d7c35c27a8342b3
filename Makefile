# Each target builds .venv first, with the versions in requirements.lock.
PYTHON ?= python3
BIN := .venv/bin
INSTALLER ?= $(BIN)/python -m pip
INSTALL := $(INSTALLER) install --quiet --disable-pip-version-check --constraint requirements.lock --editable
# The processes fill every core, so more threads for NumPy and PyTorch would only wait for each other.
PYTEST := env OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 $(BIN)/python -m pytest \
	--numprocesses auto --maxprocesses 4 --dist loadgroup --no-loadscope-reorder
ON_POSTGRES := $(BIN)/python -m tests.services postgres --

# The tests start hundreds of processes, and each would compile what it imports anew.
unexport PYTHONDONTWRITEBYTECODE

# `test-all` adds PyTorch and the other large packages without which some tests skip.
TESTS ?= test

.PHONY: demo test test-postgres test-release lint bench lock

demo: .venv/installed
	$(BIN)/crowdweb demo $(if $(PORT),--port $(PORT))

test: .venv/installed-$(TESTS)
	$(PYTEST) -m "not release and not postgres_only" $(ARGS)

test-postgres: .venv/installed-$(TESTS)
	$(ON_POSTGRES) $(PYTEST) -m "(postgres or postgres_only) and not release" $(ARGS)

test-release: .venv/installed-test-all
	$(ON_POSTGRES) $(PYTEST) -m "release or not system" tests/install/check_install.py tests/system tests/web $(ARGS)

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
