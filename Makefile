PYTHON ?= python3
BIN := .venv/bin
KERNELS := $(wildcard ext/*.pyx ext/*.pxi ext/*.h)
# Type checkers and editors do not read setup.py. These links show them the package in its installed shape.
LINKS := despur/core despur/tui despur/ext
INSTALL := $(BIN)/pip install --quiet --no-compile --constraint constraints.txt --editable
# pip would compile on one core, and every package's own tests too. Some packages ship files for a newer Python.
COMPILE := $(BIN)/python -m compileall -qq -j 0 -x /tests/ despur core tui ext .venv/lib || true
PYTEST := $(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist loadfile

.PHONY: demo test test-later lint check clean

demo: .venv/installed
	$(BIN)/despur demo

test: .venv/installed-all
	$(PYTEST) -m 'not later'

test-later: .venv/installed-all
	$(PYTEST) -m later

lint: .venv/installed-all $(LINKS)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

check: test lint test-later

clean:
	rm -rf .venv build dist *.egg-info ext/*.so $(LINKS)

$(LINKS):
	ln -s ../$(@F) $@

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml setup.py $(KERNELS) | $(BIN)/pip
	$(INSTALL) .
	$(COMPILE)
	touch $@

.venv/installed-all: pyproject.toml setup.py $(KERNELS) | $(BIN)/pip
	$(INSTALL) ".[hf,openai,vectors,cluster,dev]"
	$(COMPILE)
	touch .venv/installed $@
