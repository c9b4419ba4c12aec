PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo check test lint lock reference snapshot

demo: .venv/installed
	$(BIN)/harness eval --system tuples_dmm --alpha 0.2
	$(BIN)/harness eval --system instructblip
	$(BIN)/harness eval --system constant
	$(BIN)/harness leaderboard

check: lint
	HF_HUB_OFFLINE=1 OMP_NUM_THREADS=1 $(BIN)/pytest -n 2 --dist loadfile @tests/quick.txt

# One thread a process: the tests' models are tiny, and two test files run at a time.
# Reordered by their number of tests, the slowest files would come last and leave a core idle.
test: .venv/installed-dev
	OMP_NUM_THREADS=1 $(BIN)/pytest -n 2 --dist loadfile --no-loadscope-reorder

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy harness systems metrics
	$(BIN)/lint-imports --no-cache

# After a change to a built-in or the toolkit: see CONTRIBUTING.md.
lock: .venv/installed-dev
	OMP_NUM_THREADS=1 $(BIN)/python tests/helpers/version_lock.py

reference: .venv/installed-dev
	$(BIN)/python docs/make_reference.py

snapshot: .venv/installed-dev
	$(BIN)/python tests/helpers/snapshot.py

$(BIN)/python:
	$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Needs Python 3.11 or newer: make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install -e .
	touch $@

.venv/installed-dev: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install -e '.[dev]'
	touch $@ .venv/installed
