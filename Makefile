PYTHON ?= python3
BIN := .venv/bin
OLDEST := .venv-oldest

.PHONY: install install-dev demo test test-long test-models test-slow-models test-slow test-oldest lint compiled

install: .venv/installed

install-dev: .venv/installed-dev

demo: install
	$(BIN)/d2tctl study run main_table --profile quick
	$(BIN)/d2tctl report main_table-quick

test: compiled
	$(BIN)/pytest --numprocesses 2 --dist loadfile

test-long: compiled
	$(BIN)/pytest --numprocesses 2 --dist worksteal -m 'long and not slow'

test-models: install-dev
	$(BIN)/python -m tests.pretrained

test-slow-models: install-dev
	$(BIN)/python -m tests.pretrained --slow

test-slow: install-dev
	$(BIN)/pytest -m slow

test-oldest: $(OLDEST)/installed
	$(OLDEST)/bin/pytest --numprocesses 2 --dist loadfile -m 'not slow' $(TESTS)

lint: install-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports --no-cache
	$(BIN)/mypy

# Under PYTHONDONTWRITEBYTECODE, each command that a test starts would compile the source again.
compiled: install-dev
	$(BIN)/python -m compileall -q orchestrator trainable

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable .
	touch $@

.venv/installed-dev: .venv/installed
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev]'
	touch $@

$(OLDEST)/installed: pyproject.toml constraints-oldest.txt
	@$(PYTHON) -c 'import sys; sys.version_info[:2] == (3, 11) or sys.exit("The oldest releases need Python 3.11: make test-oldest PYTHON=python3.11")'
	$(PYTHON) -m venv $(OLDEST)
	$(OLDEST)/bin/pip install --quiet --constraint constraints-oldest.txt --editable '.[test]'
	touch $@
