PYTHON ?= python3
BIN := .venv/bin
KERNELS := $(wildcard ext/*.pyx ext/*.pxi ext/*.h)
# Type checkers and editors do not read setup.py. These links show them the package in its installed shape.
LINKS := despur/core despur/tui despur/ext
INSTALL := $(BIN)/pip install --quiet --no-compile --constraint constraints.txt --editable
# pip would compile on one core, and every package's own tests too. Some packages ship files for a newer Python.
COMPILE := $(BIN)/python -m compileall -qq -j 0 -x /tests/ despur core tui ext .venv/lib || true
DEVICE ?= cuda
IS_INSTALLED := $(wildcard .venv/installed-all)
GPU_PYTHON := $(if $(IS_INSTALLED),$(BIN)/python,$(PYTHON))

.PHONY: demo test test-later lint gpu-check check clean

demo: .venv/installed
	$(BIN)/despur demo

# Tests of the app mostly wait for its timers, so a third worker fills two cores.
test: .venv/installed-all
	$(BIN)/pytest --numprocesses 3 --dist loadfile -m 'not later and not gpu'

test-later: .venv/installed-all
	$(BIN)/pytest --numprocesses 2 --dist worksteal -m later

lint: .venv/installed-all $(LINKS)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

# With DEVICE=cpu it is a rehearsal. Without a .venv it installs nothing, and uses the packages that $(PYTHON) has.
gpu-check: export DESPUR_TEST_DEVICE = $(DEVICE)
gpu-check: export PYTHONPATH := $(CURDIR)$(if $(PYTHONPATH),:$(PYTHONPATH))
gpu-check: $(LINKS)
	$(if $(IS_INSTALLED),,$(PYTHON) setup.py --quiet egg_info build_ext --inplace)
	$(GPU_PYTHON) -m pytest --quiet tests/unit/models/test_cnn.py tests/gpu
	$(GPU_PYTHON) -m benchmarks.gpu $(DEVICE)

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
